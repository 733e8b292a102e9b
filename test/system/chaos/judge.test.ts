import { describe, expect, it } from "vitest";
import { judgeRuns } from "./changes.ts";
import { type Accepted, judge, type Verdicts } from "./judge.ts";
import type { Run } from "./ledger.ts";
import { LONG_LOCAL } from "./scenarios.ts";
import { scheduleOf } from "./schedule.ts";

function run(operation: string, start: number, stop: number | undefined, rest: Partial<Run> = {}): Run {
  return { cluster: "edge", operation, attempt: `${operation}-1`, start, stop, exitCode: 0, ...rest };
}

function shown(id: string, status: Partial<Accepted["status"]> = {}, excuse?: Accepted["excuse"]): Accepted {
  return { id, excuse, status: { phase: "Succeeded", attempt: 1, ...status } };
}

const KILLED = { exitCode: undefined };
const FAILED = { exitCode: 1 };
const SECOND = { attempt: "a-2" };

const OUTDATED = { phase: "Failed", reason: "Outdated" } as const;

/** As if each was asked for once the one before was accepted. */
const inOrder = (...operations: Accepted[]) =>
  operations.map((each, index) => ({ ...each, cluster: "edge", askedAt: index - 10, acceptedAt: index - 9.5 }));

const LEFT = { left: { one: "1", two: "2" } };

const CASES: [string, Accepted[], Run[], (keyof Verdicts)[]][] = [
  ["one after the other", [shown("a"), shown("b")], [run("a", 1, 2), run("b", 3, 4)], []],
  ["two clusters at once", [shown("a"), shown("b")], [run("a", 1, 4), run("b", 2, 3, { cluster: "core" })], []],
  [
    "two releases at once",
    [shown("a"), shown("b")],
    [run("a", 1, 4, { release: "x" }), run("b", 2, 3, { release: "y" })],
    [],
  ],
  [
    "one release twice at once",
    [shown("a"), shown("b")],
    [run("a", 1, 4, { release: "x" }), run("b", 2, 3, { release: "x" })],
    ["overlapping"],
  ],
  [
    "a release inside an upgrade",
    [shown("a"), shown("b")],
    [run("a", 1, 4), run("b", 2, 3, { release: "x" })],
    ["overlapping"],
  ],
  ["a retry", [shown("a", { attempt: 2 })], [run("a", 1, 2, FAILED), run("a", 3, 4, SECOND)], []],
  ["a cancel before the start", [shown("a", { phase: "Cancelled" }, "Cancelled")], [], []],
  ["an evicted pod", [shown("a", { phase: "Failed" }, "Failed")], [run("a", 1, 2, KILLED)], []],
  ["an overtaken one that never ran", inOrder(shown("a", OUTDATED), shown("b")), [run("b", 1, 2)], []],
  ["an overtaken one that ran", inOrder(shown("a"), shown("b")), [run("b", 1, 2), run("a", 3, 4)], ["outOfDate"]],
  ["one that is outdated by nothing", inOrder(shown("b"), shown("a", OUTDATED)), [run("b", 1, 2)], ["lost"]],
  [
    "two clusters on one machine",
    [shown("a"), shown("b")],
    [run("a", 1, 4, { machine: "m" }), run("b", 2, 3, { machine: "m", cluster: "core" })],
    ["overlapping"],
  ],
  [
    "a retry of an unknown result",
    [shown("a", { attempt: 2, attempts: [{ resultUnknown: true }] })],
    [run("a", 1, 2, KILLED), run("a", 3, 4, SECOND)],
    ["startedTwice"],
  ],
  ["artifacts that were kept", [{ ...shown("a"), ...LEFT, kept: LEFT.left }], [run("a", 1, 2)], []],
  ["success without an artifact", [{ ...shown("a"), ...LEFT, kept: { one: "1" } }], [run("a", 1, 2)], ["damaged"]],
  ["wrong bytes", [{ ...shown("a"), ...LEFT, kept: { one: "1", two: "3" } }], [run("a", 1, 2)], ["damaged"]],
  [
    "files that went with their pod",
    [{ ...shown("a", { phase: "Failed" }, "Failed"), ...LEFT, input: "1" }],
    [run("a", 1, 2, KILLED)],
    [],
  ],
  ["a whole input", [{ ...shown("a"), input: "1" }], [run("a", 1, 2, { input: "1" })], []],
  ["a wrong input", [{ ...shown("a"), input: "1" }], [run("a", 1, 2, { input: "2" })], ["damaged"]],
  ["a missing input", [{ ...shown("a"), input: "1" }], [run("a", 1, 2)], ["damaged"]],
  ["a missing record", [{ id: "a" }], [run("a", 1, 2)], ["lost"]],
  ["success without a run", [shown("a")], [], ["lost"]],
  ["success of a killed step", [shown("a")], [run("a", 1, 2, KILLED)], ["lost"]],
  ["a failure with no cause", [shown("a", { phase: "Failed" })], [run("a", 1, 2)], ["lost"]],
  ["one attempt twice", [shown("a", { attempt: 2 })], [run("a", 1, 2, KILLED), run("a", 3, 4)], ["startedTwice"]],
  ["a retry of a success", [shown("a", { attempt: 2 })], [run("a", 1, 2), run("a", 3, 4, SECOND)], ["startedTwice"]],
  ["an attempt off the record", [shown("a")], [run("a", 1, 2, FAILED), run("a", 3, 4, SECOND)], ["startedTwice"]],
  ["a start before a stop", [shown("a"), shown("b")], [run("a", 1, 3), run("b", 2, 4)], ["overlapping"]],
  ["a run inside another", [shown("a"), shown("b")], [run("a", 1, 4), run("b", 2, 3)], ["overlapping"]],
  ["an operation that stays queued", [shown("a", { phase: "Queued" })], [], ["stuck"]],
  ["an operation that stays Lost", [shown("a", { phase: "Lost" }, "Failed")], [run("a", 1, 2, KILLED)], ["stuck"]],
  [
    "a step that outlives its operation",
    [shown("a", { phase: "Failed" }, "Failed"), shown("b")],
    [run("a", 1, undefined, KILLED), run("b", 2, 3)],
    ["overlapping", "stuck"],
  ],
];

describe("the judge", () => {
  it.each(CASES)("on %s", (_name, accepted, runs, expected) => {
    const found = Object.entries(judge(accepted, runs)).filter(([, findings]) => findings.length > 0);
    expect(found.map(([verdict]) => verdict)).toEqual(expected);
  });
});

it("has one schedule for each seed", () => {
  expect(scheduleOf("1", LONG_LOCAL)).toEqual(scheduleOf("1", LONG_LOCAL));
  expect(scheduleOf("1", LONG_LOCAL)).not.toEqual(scheduleOf("2", LONG_LOCAL));
});

it("finds a stage of a change that was lost, repeated or out of order", () => {
  const none = { lost: [], startedTwice: [], outOfDate: [] };
  const wanted = ["a", "gate", "b", "gate"];
  expect(judgeRuns(wanted, wanted)).toEqual(none);
  expect(judgeRuns(wanted, ["a", "b", "gate"])).toEqual({ ...none, lost: ["gate ran 1 times in changes, and not 2"] });
  expect(judgeRuns(wanted, ["a", ...wanted]).startedTwice).toEqual(["a ran 2 times in changes, and not 1"]);
  expect(judgeRuns(wanted, ["a", "b", "gate", "gate"]).outOfDate).toHaveLength(1);
});
