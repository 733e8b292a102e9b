import fc from "fast-check";
import { expect, test } from "vitest";
import { acknowledging, ENTRIES, manifestOf, placed, typedYaml } from "../../src/console/forms/manifest.ts";
import { lineOfFailure } from "../../src/console/log/failure.ts";
import { Folding, LogLines } from "../../src/console/log/lines.ts";
import { BLANK_OPERATION, specOfOperation } from "../../src/console/submit/request.ts";
import { readDocuments } from "../../src/platform/yaml/documents.ts";
import { awkwardPassword, SEEDED } from "../support/properties.ts";

const step = (lines: string[], code?: number) => [
  '[clusterops] main step "x" started',
  ...lines,
  ...(code === undefined ? [] : [`[clusterops] main step "x" exited with code ${code}`]),
];

function logOf(...steps: string[][]) {
  const log = new LogLines();
  log.append(`${steps.flat().join("\n")}\n`);
  return log;
}

const blamed = { name: "a", task: "t" };

test.each([
  ["none in a step that passed", [step(["error: retrying"], 0)], undefined, undefined],
  [
    "not one that Ansible ignores",
    [step(["TASK [s]", "fatal: [a]", "...ignoring", "TASK [t]", "\x1b[0;31mfatal: [a]"], 2)],
    blamed,
    5,
  ],
  [
    "not one that is rescued, in a task of the same name",
    [step(["TASK [t]", "fatal: [a]", "TASK [t]", "fatal: [a -> b]"], 2)],
    blamed,
    4,
  ],
  [
    "not one that comes later",
    [step(["TASK [t]", "fatal: [ab]", "fatal: [a]", "TASK [always]", "fatal: [a]"], 2)],
    blamed,
    3,
  ],
  ["a loop's first item", [step(["TASK [t]", "failed: [a] (item=1)", "failed: [a] (item=2)"], 2)], blamed, 2],
  ["one in a step that still runs", [step(["ok", "failed: [a]"])], blamed, 2],
  [
    "a script's last words",
    [step(["error: harmless", ...Array(6).fill("more"), "disk full"], 1), step(["error: in the hook"], 1)],
    undefined,
    8,
  ],
  ["the end of a step that failed without a word", [step([], 1)], undefined, 1],
])("the first failure is %s", (_, steps, host, line) => {
  expect(lineOfFailure(logOf(...steps), host)).toBe(line);
});

test("folding shows just the lines outside the folded steps, and their first lines", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(4), fc.boolean(), fc.boolean()), { minLength: 1 }), (shapes) => {
      const steps = shapes.map(([length, hasEnded]) => step(Array(length).fill("out"), hasEnded ? 0 : undefined));
      const log = logOf(...steps);
      const folded = new Set(log.steps.flatMap(({ first }, index) => (shapes[index]?.[2] ? first : [])));
      const shown = log.steps.flatMap(({ first }, index) =>
        folded.has(first) ? first : (steps[index]?.map((_, at) => first + at) ?? []),
      );
      const folding = new Folding(log, folded);
      expect(Array.from({ length: folding.rowCount }, (_, row) => folding.lineAt(row))).toEqual(shown);
      expect(shown.map((line) => folding.rowOf(line))).toEqual(shown.map((_, row) => row));
    }),
    SEEDED,
  );
});

const read = (document: object) => readDocuments(manifestOf(document).text, "yaml")[0]?.value;

test("what is typed into the form reaches the service as it was typed", () => {
  fc.assert(
    fc.property(fc.array(awkwardPassword, { minLength: 1, maxLength: 3 }), (lines) => {
      const action = lines.join("\n");
      const form = { ...BLANK_OPERATION, actionType: "shell", action, vars: "a: 1\nb: [x]", hosts: "unused" };
      expect(read({ metadata: { namespace: "no" }, spec: { cluster: "012", ...specOfOperation(form) } })).toEqual({
        metadata: { namespace: "no" },
        spec: { cluster: "012", actionType: "shell", action, vars: { a: 1, b: ["x"] } },
      });
    }),
    SEEDED,
  );
  const release = {
    ...BLANK_OPERATION,
    actionType: "helm",
    action: "install",
    release: "web",
    version: "1.10",
    values: "a:\n  b: 1",
  };
  expect(read(specOfOperation(release))).toMatchObject({ helm: { version: "1.10", values: { a: { b: 1 } } } });
});

test.each([
  "---\na: 1",
  "\uFEFF---\r\na: 1\r\n...\r\n",
  "# Ours\n%YAML 1.1\n--- # here\n\n  a: 1\n---\n",
  "--- {a: 1}",
])("typed YAML may be a whole file: %j", (text) => {
  expect(read({ list: [{ vars: typedYaml(text), b: 2 }] })).toEqual({ list: [{ vars: { a: 1 }, b: 2 }] });
});

test("typed YAML may add entries to a mapping, and a text of comments adds nothing", () => {
  expect(read({ spec: { a: 1, [ENTRIES]: typedYaml("b: |\n  ---\n  c\n"), vars: typedYaml("---\n# none") } })).toEqual({
    spec: { a: 1, b: "---\nc\n" },
  });
});

test("a fault gets the line that it has in the typed text", () => {
  const manifest = manifestOf({ spec: { action: "one\ntwo", vars: typedYaml("---\na: 1\nb: [") } });
  const line = manifest.text.split("\n").findIndex((each) => each.includes("b: [")) + 1;
  expect(
    placed(
      [
        { path: "", message: "", line },
        { path: "spec.action", message: "", line: 2 },
      ],
      manifest,
    ),
  ).toEqual([
    { path: "spec.vars", message: "", textLine: 3 },
    { path: "spec.action", message: "" },
  ]);
});

test("acknowledging keeps how every value is spelled", () => {
  const text = "spec:\n  operation:\n    vars: {a: 1.30, b: 012, c: 'yes', d: no, e: }\n";
  const paths = [
    ["spec", "operation"],
    ["spec", "change"],
  ];
  const changed = acknowledging(acknowledging(text, paths, ["LimitUnknown"]), paths, ["DiskFull"]);
  expect(changed).toContain("a: 1.30");
  expect(readDocuments(changed, "yaml")[0]?.value).toEqual({
    spec: {
      operation: { vars: { a: 1.3, b: 10, c: "yes", d: false, e: null }, acknowledge: ["LimitUnknown", "DiskFull"] },
    },
  });
});
