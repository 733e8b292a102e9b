import { expect, test } from "vitest";
import { ACTIONS } from "../../../src/actions/catalog.ts";
import { chooseLimit } from "../../../src/engine/lanes/retry-limit.ts";
import type { Attempt } from "../../../src/engine/record/state.ts";
import { type AttemptReports, shownOf, take } from "../../../src/engine/reports/attempt-reports.ts";
import { hostResultSchema } from "../../../src/engine/reports/schemas.ts";

const STAGES = ["preHook", "main", "postHook", "failureHook"];
const stepsOf = (phases: string) =>
  phases.split(" ").map((phase, at) => ({ stage: STAGES[at], actionType: "playbook", action: "a.yml", phase }));
const attemptOf = (phases: string, more = {}) => ({ steps: stepsOf(phases), ...more }) as Attempt;
const hostsOf = (states: string) =>
  states.split(" ").map((status, at) => hostResultSchema.parse({ name: `n${at}`, status, ok: 1 }));
const found = (step: number, states: string, hasGap = false): AttemptReports => ({
  marks: {},
  steps: { [step]: { hosts: hostsOf(states), hasGap } },
});

const NOTHING: AttemptReports = { marks: {}, steps: {} };
const EVERY_STATE = "Succeeded Skipped PartlyDone NotStarted Running Unfinished Failed Unreachable";
const EARLIER = { limits: [{ step: 1, hostCount: 1, text: "hash" }] };
const refusal = (words: string) => ({ refusal: expect.stringContaining(words) });

test.each<[string, Attempt, AttemptReports, Attempt["from"], object]>([
  [
    "every host that is not done",
    attemptOf("Succeeded Failed"),
    found(1, EVERY_STATE),
    undefined,
    { kept: [], added: { step: 1, hosts: ["n2", "n3", "n4", "n5", "n6", "n7"] } },
  ],
  ["all are done", attemptOf("Succeeded Failed"), found(1, "Succeeded Skipped"), undefined, refusal("left no host")],
  ["none is known", attemptOf("Succeeded Failed"), NOTHING, undefined, refusal("did not report")],
  ["some output is lost", attemptOf("Succeeded Failed"), found(1, "Failed", true), undefined, refusal("lost some")],
  [
    "the main step would run again on all",
    attemptOf("Succeeded Succeeded Failed"),
    found(2, "Failed"),
    "start",
    refusal("only a retry from the failed step"),
  ],
  [
    "a post hook alone",
    attemptOf("Succeeded Succeeded Failed"),
    found(2, "Failed"),
    "failedStep",
    { kept: [], added: { step: 2, hosts: ["n0"] } },
  ],
  [
    "a limited step was not reached",
    attemptOf("Failed Skipped", EARLIER),
    NOTHING,
    undefined,
    { kept: EARLIER.limits },
  ],
  [
    "a hook failed before a limited step",
    attemptOf("Failed Skipped", EARLIER),
    found(0, "Failed"),
    undefined,
    { kept: EARLIER.limits, added: { step: 0, hosts: ["n0"] } },
  ],
  [
    "a limited step narrows again",
    attemptOf("Succeeded Failed", EARLIER),
    found(1, "Succeeded Failed"),
    undefined,
    { kept: [], added: { step: 1, hosts: ["n1"] } },
  ],
])("the limit when %s", (_, last, findings, from, choice) => {
  expect(chooseLimit(ACTIONS, last, findings, from)).toEqual(choice);
});

test("a status sums a host over its steps, but for failure hooks", () => {
  const steps = {
    0: { hosts: hostsOf("Succeeded") },
    1: { hosts: hostsOf("Running") },
    3: { hosts: hostsOf("Failed") },
  };
  const { hosts } = shownOf({ marks: {}, steps }, attemptOf("Succeeded Failed Skipped Failed"));
  expect(hosts).toMatchObject([{ status: "Unfinished", ok: 2 }]);
});

test("of many hosts a status shows those that fared worst, and counts all", () => {
  const shown = shownOf(found(0, `${"Succeeded ".repeat(999)}Failed`), attemptOf("Failed"));
  expect(shown.hosts).toHaveLength(250);
  expect(shown.hosts?.at(-1)).toMatchObject({ name: "n999", status: "Failed" });
  expect(shown.hostCounts).toEqual({ Succeeded: 999, Failed: 1 });
});

test("a report that comes again or after a gap is noticed", () => {
  const marks = {};
  const orders = [1, 2, 1, 2, 4, 3].map((number) => take(marks, { writer: "ab", number, step: 0, type: "", data: 0 }));
  expect(orders).toEqual(["next", "next", "again", "again", "afterGap", "again"]);
});
