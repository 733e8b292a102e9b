import { afterAll, beforeAll, describe } from "vitest";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { sending } from "./sending.ts";

describe.skipIf(!hasAnsible)("reports on the local runner", () => {
  const rig = {} as Rig;
  beforeAll(async () => void Object.assign(rig, await startRig("local")));
  afterAll(() => rig.stop());
  describe.concurrent("sending", () => sending(rig));
});
