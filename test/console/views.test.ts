import { expect, test } from "vitest";
import { parse } from "yaml";
import type { Cluster, ClusterChange, Operation, Rollout } from "../../src/client/index.ts";
import { BLANK_CHANGE, specOf } from "../../src/console/changes/request.ts";
import { blockingCodes, countStages } from "../../src/console/changes/state.ts";
import { whatNeedsAPerson } from "../../src/console/fleet/survey.ts";
import { BLANK_FORM, manifestOf } from "../../src/console/submit/manifest.ts";

const CALM = {
  clusters: [],
  running: [],
  stalled: [],
  recent: [],
  changes: [],
  rollouts: [],
  automations: [],
  resourceVersion: "1",
  time: 0,
};

test("a roll-out needs a person when a restore paused it, and not when a person did", () => {
  const paused = (name: string, reason?: string) =>
    ({ metadata: { namespace: "default", name }, status: { phase: "Paused", reason } }) as Rollout;
  const rollouts = [paused("by-hand"), paused("restored", "Restored")];
  expect(whatNeedsAPerson({ ...CALM, rollouts })).toMatchObject([
    { word: "Restored", plural: "rollouts", id: { name: "restored" } },
  ]);
});

test("the form takes a chart from a ConfigMap, and forgets a playbook's", () => {
  const fields = { actionType: "helm", action: "install", release: "web", chartRef: "charts/web ", configMap: "plays" };
  expect(parse(manifestOf({ ...BLANK_FORM, cluster: "default/edge", ...fields })).spec).toEqual({
    cluster: "edge",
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

test("a change needs a person in place of its operations, unless one is Lost", () => {
  const changes = [
    changeWith({ phase: "Halted", stages: [{ operations: ["failed"] }] }, "halted"),
    changeWith({ phase: "Running", reason: "AwaitingApproval", approval: { digest: "a" } }, "replanned"),
    changeWith({ phase: "Running", reason: "AwaitingApproval", approval: { digest: "b" } }, "approved"),
    changeWith({ phase: "Running", reason: "OperationLost", stages: [{ operations: ["lost"] }] }),
    changeWith({ phase: "Paused" }),
    changeWith({ phase: "Paused", reason: "Restored" }, "restored"),
  ];
  const status = { conditions: [], latestOperation: { name: "failed", phase: "Failed" } };
  const clusters = [{ metadata: named("edge"), status } as unknown as Cluster];
  const stalled = [{ metadata: named("lost"), spec: {}, status: { phase: "Lost" } } as Operation];
  const needs = whatNeedsAPerson({ ...CALM, changes, clusters, stalled });
  expect(needs.map(({ id }) => id.name)).toEqual(["lost", "halted", "replanned", "restored"]);
});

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

test("a cluster that follows its definition needs a person when it is blocked or has stopped", () => {
  const clusters = ["Converged", "Changing", "Waiting", "Blocked", "Stopped"].map(
    (phase) => ({ metadata: named(phase), status: { conditions: [], follow: { phase } } }) as unknown as Cluster,
  );
  expect(whatNeedsAPerson({ ...CALM, clusters }).map(({ id }) => id.name)).toEqual(["Blocked", "Stopped"]);
});
