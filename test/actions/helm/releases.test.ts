import { afterAll, beforeAll, describe } from "vitest";
import { hasTestbed } from "../../support/testbed.ts";
import { actions } from "./actions.ts";
import { reading } from "./reading.ts";
import { repeats } from "./repeats.ts";
import { type Site, startSite } from "./site.ts";

describe.skipIf(!hasTestbed)("releases on the local runner", () => {
  let site: Site;
  beforeAll(async () => {
    site = await startSite("local");
  });
  afterAll(() => site.stop());

  // `reading` stands between the two concurrent suites, which would otherwise run at once.
  for (const suite of [repeats, reading, actions]) suite(() => site);
});
