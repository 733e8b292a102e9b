import { afterAll, beforeAll, describe } from "vitest";
import type { ServiceProcess } from "../../support/process.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { artifacts } from "./artifacts.ts";
import { housekeeping } from "./housekeeping.ts";
import { lanes } from "./lanes.ts";
import { logs } from "./logs.ts";
import { restarts } from "./restarts.ts";
import { retries } from "./retries.ts";
import { steps } from "./steps.ts";
import { stopping } from "./stopping.ts";

/** What a user may expect of either runner. It goes through the API, with real Redis and two workers. */
export function contract(runner: "local" | "kubernetes") {
  describe("with two workers", () => {
    // Filled in before any test runs.
    const rig = {} as Rig;
    let secondWorker: ServiceProcess;
    beforeAll(async () => {
      Object.assign(rig, await startRig(runner, ["--stop-grace-seconds", "8"]));
      secondWorker = await rig.service.addWorker();
    });
    afterAll(async () => {
      await secondWorker.stop();
      await rig.stop();
    });
    // Housekeeping polls all that is stored, so it begins before the others have stored much.
    for (const suite of [housekeeping, lanes, steps, retries, stopping, logs, artifacts]) {
      describe.concurrent(suite.name, () => suite(rig));
    }
  });
  describe("restarts", () => restarts(runner));
}
