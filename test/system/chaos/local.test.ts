import { expect, it } from "vitest";
import { NO_FINDINGS, runScenario, SEED } from "./run.ts";
import { SHORT_LOCAL } from "./scenarios.ts";

// The limit leaves room to wait out a stuck operation, and then to report it.
it("keeps the promise through faults, with the local runner", { timeout: 400_000 }, async () => {
  const { findings, stages } = await runScenario(SHORT_LOCAL);
  expect(findings, `CHAOS_SEED=${SEED}`).toEqual(NO_FINDINGS);
  expect(stages).toBeGreaterThanOrEqual(7);
});
