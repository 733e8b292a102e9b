// `npm run chaos`. It stops the testbed's API server and kubelet, so nothing else may use the testbed meanwhile.
import { expect, it } from "vitest";
import { hasTestbed } from "../support/testbed.ts";
import { reportOf } from "./report.ts";
import { allEnded } from "./rig/rig.ts";
import { NO_FINDINGS, runScenario } from "./run.ts";
import { LONG_KUBERNETES, LONG_LOCAL } from "./scenarios.ts";

const TAKEOVER_LIMIT_MS = 15_000;

it("keeps the promise through 1,000 operations and 200 faults", { timeout: 3_600_000 }, async () => {
  expect(hasTestbed, "The long run needs the testbed: npm run testbed").toBe(true);
  const runs = [runScenario(LONG_LOCAL), runScenario(LONG_KUBERNETES)] as const;
  await allEnded([...runs]);
  const [local, kubernetes] = await Promise.all(runs);
  console.log(reportOf([local, kubernetes]));

  for (const { findings, takeoversMs } of [local, kubernetes]) {
    expect(findings).toEqual(NO_FINDINGS);
    expect(takeoversMs).not.toEqual([]);
    expect(Math.max(...takeoversMs)).toBeLessThanOrEqual(TAKEOVER_LIMIT_MS);
  }
  expect(kubernetes.operations).toBeGreaterThanOrEqual(200);
  expect(local.operations + kubernetes.operations).toBeGreaterThanOrEqual(1000);
  expect(local.faults.length + kubernetes.faults.length).toBeGreaterThanOrEqual(200);
});
