// The suites share one API server and one service. Those that stop either come last, one test at a time.
import { describe } from "vitest";
import { hasTestbed } from "../support/testbed.ts";
import { describeConventions } from "./conventions.ts";
import { describeCrashes } from "./crashes.ts";
import { describeSafety } from "./safety.ts";
import { useSite } from "./site.ts";
import { describeTakeover } from "./takeover.ts";

describe.skipIf(!hasTestbed)("custom resources", { timeout: 300_000 }, () => {
  const site = useSite();
  describe.concurrent("in use", () => {
    describeConventions(site);
    describeSafety(site);
  });
  describe("taking over from kubean", () => describeTakeover(site));
  describe("through crashes and restores", () => describeCrashes(site));
});
