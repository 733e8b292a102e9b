import { expect, test } from "vitest";
import { parse } from "yaml";
import type { ClusterChange } from "../../src/client/index.ts";
import { BLANK_CHANGE, specOf } from "../../src/console/changes/request.ts";
import { blockingCodes, countStages } from "../../src/console/changes/state.ts";
import { labelSelectorOf, meantBy } from "../../src/console/data/filters.ts";
import { manifestOf } from "../../src/console/forms/manifest.ts";
import { BLANK_OPERATION, specOfOperation } from "../../src/console/submit/request.ts";

test("the form takes a chart from a ConfigMap, and forgets a playbook's", () => {
  const fields = { actionType: "helm", action: "install", release: "web", chartRef: "charts/web ", configMap: "plays" };
  expect(parse(manifestOf(specOfOperation({ ...BLANK_OPERATION, ...fields })).text)).toEqual({
    actionType: "helm",
    action: "install",
    helm: { release: "web", chartRef: { namespace: "charts", name: "web" } },
  });
});

const named = (name: string) => ({ namespace: "default", name });

const changeWith = (status: object, name = "up") =>
  ({
    metadata: named(name),
    spec: { cluster: "edge" },
    status: { stages: [], findings: [], digest: "b", ...status },
  }) as unknown as ClusterChange;

test.each([
  [{}, {}],
  [
    { kubeVersion: " 1.30 ", via: "1.28.9, 1.29.2", batchSize: "3" },
    { kubeVersion: "1.30", via: ["1.28.9", "1.29.2"], batchSize: 3 },
  ],
  [
    { batchSize: "gpu = 1, all=10%", renewCertificates: true },
    { batchSize: { gpu: 1, all: "10%" }, renewCertificates: true },
  ],
  [{ batchSize: "1 2" }, { batchSize: "1 2" }],
  [
    { kubeVersion: "1.30", restoreFrom: "backup/etcd/a.db" },
    { restoreFrom: { operation: "backup", path: "etcd/a.db" } },
  ],
])("the form of a change reads %j", (typed, spec) => {
  expect(specOf("edge", { ...BLANK_CHANGE, ...typed })).toEqual({ cluster: "edge", ...spec });
});

test.each([
  [{ reason: "StageFailed", findings: [{ code: "DiskFull", severity: "danger", acknowledged: true }] }, []],
  [
    {
      findings: [
        { code: "DiskFull", severity: "danger" },
        { code: "DiskFull", severity: "danger" },
        { code: "NotChecked", severity: "warning" },
      ],
    },
    ["DiskFull"],
  ],
])("a retry after %j offers to acknowledge %j", (status, codes) => {
  expect(blockingCodes(changeWith(status).status)).toEqual(codes);
});

test("a stage that failed counts only until a retry has gone past it", () => {
  const counted = (...phases: string[]) =>
    countStages(
      changeWith({ stages: phases.map((phase) => ({ phase, startTime: phase === "Pending" ? undefined : "then" })) })
        .status,
    );
  expect(counted("Succeeded", "Failed", "Pending")).toEqual({ total: 3, succeeded: 1, failed: 1, running: 0 });
  expect(counted("Succeeded", "Failed", "Running")).toEqual({ total: 2, succeeded: 1, failed: 0, running: 1 });
});

test.each([
  ["edge-1", ["edge-1"]],
  ["edge", ["edge-1", "edge-10"]],
  ["mars", []],
])("the filter %j means %j", (part, meant) => {
  expect(meantBy(part, ["edge-1", "edge-10", "core", "edge-1"])).toEqual(meant);
});

test.each([
  [" team = edge ", "team=edge"],
  ["team=edge tier!=core,", "team=edge,tier!=core"],
  ["tier in (a, b), !old", "tier in (a,b),!old"],
])("the labels %j select %j", (typed, selector) => {
  expect(labelSelectorOf(typed)).toBe(selector);
});
