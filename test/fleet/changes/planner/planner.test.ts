import { describe, expect, test } from "vitest";
import type { Offer, PlannedStage } from "../../../../src/fleet/changes/planner/model.ts";
import { expectSound, planOf } from "./expect-sound.ts";
import { DEAD, inputsOf, OLDER, OUTDATED, OWN, type Situation } from "./situation.ts";

const plan = (situation: Situation) => planOf(inputsOf(situation));
const work = (situation: Situation) => plan(situation).stages.filter(({ gate }) => gate);
const lineOf = ({ type, hosts, version, image }: PlannedStage) =>
  type === "Snapshot" ? type : [type, hosts.join(), type === "Upgrade" && version, image].filter(Boolean).join(" ");

const hop = (version: string, ...batches: string[]) => [
  "Snapshot",
  ...batches.map((hosts) => `Upgrade ${hosts} ${version}`),
];
const add = (hosts: string) => ["Snapshot", `AddNodes ${hosts}`];
const remove = (...batches: string[]) => ["Snapshot", ...batches.map((hosts) => `RemoveNodes ${hosts}`)];
const configure = (hosts: string) => ["Snapshot", `Install ${hosts}`];
const at = (version: string) => ({ version });
const interrupted = (version: string, interruptedAt: string) => ({ version, interruptedAt, isCordoned: true });

const FIVE = { is: "c1 w1 w2 w3 w4 w5", to: "1.33.7" };
const UNREAD: Offer = { versionPrefix: "", isUnread: true };

/** The stages that follow the preflight. */
const SITUATIONS: Record<string, Record<string, [Situation, ...string[][]]>> = {
  "nothing to do": {
    "a cluster as it should be": [{ is: "c1 c2 c3 w1", to: "1.32.3" }],
    "an adopted cluster with no kube_version": [{ is: "c1 w1", cluster: { first: {} } }],
    "a version that no installer offers any more": [{ is: "c1", at: "1.28.4", to: "1.28.4" }],
    "a minor version of which it has a newer patch than any installer": [{ is: "c1", at: "1.34.9", to: "1.34" }],
    "an even number of etcd's members that it has already": [{ is: "c1 c2" }],
    "a first control plane that is down": [{ is: "c1 c2 c3", hosts: { c1: DEAD } }],
    "workers in another order": [{ is: "c1 w1 w2", wants: "c1 w2 w1" }],
  },
  installing: {
    "a new cluster": [{ wants: "p1 w1 e1", to: "1.32.3" }, ["Install p1,w1,e1"]],
    "an older version": [{ wants: "c1", to: "1.30.2", offers: [OWN, ...OLDER] }, ["Install c1 ks:2.27"]],
    "an install that stopped after etcd and the first control plane": [
      {
        is: "c1 c2 c3",
        wants: "c1 c2 c3 w1",
        cluster: { isStale: true },
        hosts: Object.fromEntries(
          ["c2", "c3"].map((host) => [host, { node: undefined, version: undefined, isControlPlane: false }]),
        ),
      },
      add("c2,c3,w1"),
    ],
  },
  members: {
    "new workers": [{ is: "c1 w1", wants: "c1 w1 w2 w3" }, add("w2,w3")],
    "new control planes": [{ is: "c1 w1", wants: "c1 c2 c3 w1" }, add("c2,c3")],
    "a new control plane that is listed first": [{ is: "p1 e1", wants: "p2 p1 e1" }, add("p2"), configure("p2,p1,e1")],
    "workers that left": [{ is: "c1 w1 w2 w3", wants: "c1 w2" }, remove("w1", "w3")],
    "workers that left, in batches": [{ is: "c1 w1 w2 w3", wants: "c1", batchSize: 2 }, remove("w1,w2", "w3")],
    "a worker replaced": [{ is: "c1 w1", wants: "c1 w2" }, add("w2"), remove("w1")],
    "dead workers beside a live one": [
      { is: "c1 w1 w2 w3", wants: "c1 w4", hosts: { w1: DEAD, w3: DEAD } },
      remove("w1,w3"),
      add("w4"),
      remove("w2"),
    ],
    "the third control plane replaced": [
      { is: "c1 c2 c3", wants: "c1 c2 c4" },
      add("c4"),
      remove("c3"),
      configure("c1,c2,c4"),
    ],
    "the first control plane replaced": [
      { is: "c1 c2 c3", wants: "c2 c3 c4" },
      add("c4"),
      remove("c1"),
      configure("c2,c3,c4"),
    ],
    "the first control plane replaced after it died": [
      { is: "c1 c2 c3 w1", wants: "c2 c3 c4 w1", hosts: { c1: DEAD } },
      remove("c1"),
      add("c4"),
    ],
    "the only control plane replaced": [
      { is: "c1", wants: "c2" },
      add("c2"),
      configure("c2,c1"),
      remove("c1"),
      configure("c2"),
    ],
    "every host replaced": [
      { is: "c1 c2 c3 w1", wants: "c4 c5 c6 w2" },
      add("c4,c5,c6,w2"),
      remove("w1"),
      configure("c4,c5,c6,w2,c1,c2,c3"),
      remove("c1"),
      remove("c2"),
      remove("c3"),
      configure("c4,c5,c6,w2"),
    ],
    "three control planes down to the last": [
      { is: "c1 c2 c3", wants: "c3" },
      configure("c3,c1,c2"),
      remove("c1"),
      remove("c2"),
      configure("c3"),
    ],
    "two of five members dead": [
      { is: "c1 c2 c3 c4 c5", wants: "c2 c3 c5", hosts: { c1: DEAD, c4: DEAD } },
      remove("c1"),
      remove("c4"),
      configure("c2,c3,c5"),
    ],
    "a separate member of etcd replaced": [
      { is: "p1 e1 e2 e3", wants: "p1 e2 e3 e4" },
      add("e4"),
      remove("e1"),
      configure("p1,e2,e3,e4"),
    ],
    "a separate member of etcd replaced after it died": [
      { is: "p1 e1 e2 e3", wants: "p1 e2 e3 e4", hosts: { e1: DEAD } },
      remove("e1"),
      add("e4"),
    ],
    "control planes in another order": [{ is: "c1 c2 c3", wants: "c2 c1 c3" }, configure("c2,c1,c3")],
    "a worker that left, at a version that no installer offers": [
      { is: "c1 w1", wants: "c1", at: "1.31.4" },
      remove("w1"),
    ],
    "members and the version at once": [
      { is: "c1 w1", wants: "c1 w2", to: "1.33.7" },
      add("w2"),
      remove("w1"),
      hop("1.33.7", "c1", "w2"),
    ],
  },
  upgrading: {
    "a patch": [{ is: "c1 w1", to: "1.32.9" }, hop("1.32.9", "c1", "w1")],
    "two minor versions": [
      { is: "c1 c2 c3 w1", to: "1.34.3" },
      hop("1.33.7", "c1", "c2", "c3", "w1"),
      hop("1.34.3", "c1", "c2", "c3", "w1"),
    ],
    "the change's version in place of the definition's": [
      { is: "c1", to: "1.34.3", kubeVersion: "1.33.1" },
      hop("1.33.1", "c1"),
    ],
    "a minor version with no patch": [{ is: "c1", kubeVersion: "1.33" }, hop("1.33.7", "c1")],
    "via a version": [{ is: "c1", to: "1.34.3", via: ["1.33.2"] }, hop("1.33.2", "c1"), hop("1.34.3", "c1")],
    "via versions in any order, one of which it has passed": [
      { is: "c1", to: "1.34.3", via: ["1.34.1", "1.32.9", "1.32.1"] },
      hop("1.32.9", "c1"),
      hop("1.33.7", "c1"),
      hop("1.34.1", "c1"),
      hop("1.34.3", "c1"),
    ],
    "batches by count": [{ ...FIVE, batchSize: 2 }, hop("1.33.7", "c1", "w1,w2", "w3,w4", "w5")],
    "batches by percentage, rounded down": [{ ...FIVE, batchSize: "70%" }, hop("1.33.7", "c1", "w1,w2,w3", "w4,w5")],
    "a percentage that is less than one worker": [
      { ...FIVE, batchSize: "1%" },
      hop("1.33.7", "c1", "w1", "w2", "w3", "w4", "w5"),
    ],
    "batches by group": [
      { ...FIVE, groups: { gpu: ["c1", "w4", "w5"] }, batchSize: { all: "100%", gpu: "50%" } },
      hop("1.33.7", "c1", "w4", "w5", "w1,w2,w3"),
    ],
    "groups that overlap": [
      { ...FIVE, groups: { a: ["w1", "w2"], b: ["w2", "w3", "w4"] }, batchSize: { a: 2, b: 3 } },
      hop("1.33.7", "c1", "w1,w2", "w3,w4", "w5"),
    ],
    "several installers": [
      { is: "c1", at: "1.30.1", to: "1.33.7", offers: [OWN, ...OLDER] },
      hop("1.31.9 ks:2.28", "c1"),
      hop("1.32.11", "c1"),
      hop("1.33.7", "c1"),
    ],
    "the oldest release that offers the version": [
      { is: "c1", at: "1.30.1", to: "1.31.4", offers: [OWN, ...OLDER] },
      hop("1.31.4 ks:2.27", "c1"),
    ],
    "no release older than the last": [
      { is: "c1", at: "1.30.1", to: "1.31.4", offers: [OWN, ...OLDER], cluster: { release: "2.28.0" } },
      hop("1.31.4 ks:2.28", "c1"),
    ],
    "as little older as there is": [
      { is: "c1", at: "1.30.1", to: "1.31.4", offers: [OWN, ...OLDER], cluster: { release: "2.30.0" } },
      hop("1.31.4 ks:2.28", "c1"),
    ],
    "no release skipped, and one release for a whole hop": [
      {
        is: "c1 w1",
        to: "1.34.3",
        offers: [OWN, { ...OWN, image: "ks:2.29", release: "2.29.0" }],
        cluster: { release: "2.28.0" },
      },
      hop("1.33.7 ks:2.29", "c1", "w1"),
      hop("1.34.3", "c1", "w1"),
    ],
    "an installer that lists no versions": [
      { is: "c1", to: "1.34.3", via: ["1.33.1"], offers: [{ versionPrefix: "" }] },
      hop("1.33.1", "c1"),
      hop("1.34.3", "c1"),
    ],
  },
  "half-way": {
    "among the control planes": [
      { is: "c1 c2 c3 w1", to: "1.33.7", hosts: { c1: at("1.33.7") } },
      hop("1.33.7", "c2", "c3", "w1"),
    ],
    "out of a version that it was to pass through": [
      { is: "c1 w1", at: "1.33.2", to: "1.34.3", via: ["1.33.2"], hosts: { c1: interrupted("1.33.2", "1.34.3") } },
      hop("1.34.3", "c1", "w1"),
    ],
    "with no kube_version": [{ is: "c1 w1", hosts: { c1: at("1.33.2") } }, hop("1.33.2", "w1")],
    "through a hop that was begun by hand": [
      { is: "c1 w1", to: "1.34.3", hosts: { c1: at("1.33.2") } },
      hop("1.33.2", "w1"),
      hop("1.34.3", "c1", "w1"),
    ],
    "with a worker two minor versions behind": [
      { is: "c1 w1", at: "1.34.3", hosts: { w1: at("1.32.3") } },
      hop("1.33.7", "w1"),
      hop("1.34.3", "w1"),
    ],
    "with a worker that lacks only a patch on the way": [
      { is: "c1 w1 w2", at: "1.33.5", to: "1.34.3", hosts: { w1: at("1.33.1"), w2: at("1.32.3") } },
      hop("1.33.5", "w2"),
      hop("1.34.3", "c1", "w1", "w2"),
    ],
    "through a worker's upgrade": [
      { is: "c1 w1 w2", to: "1.33.7", batchSize: 2, hosts: { c1: at("1.33.7"), w2: interrupted("1.32.3", "1.33.7") } },
      hop("1.33.7", "w2", "w1"),
    ],
    "after a node got its new kubelet": [
      { is: "c1", to: "1.34.3", hosts: { c1: interrupted("1.33.2", "1.33.2") } },
      hop("1.33.2", "c1"),
      hop("1.34.3", "c1"),
    ],
    "after that, towards a later patch": [
      { is: "c1 w1", to: "1.33.7", hosts: { c1: interrupted("1.33.2", "1.33.2") } },
      hop("1.33.7", "c1", "w1"),
    ],
    "with a control plane that its upgrade left down": [
      {
        is: "c1 c2 c3",
        to: "1.33.7",
        hosts: { c1: at("1.33.7"), c3: { ...interrupted("1.32.3", "1.33.7"), ...DEAD } },
      },
      hop("1.33.7", "c3", "c2"),
    ],
    "with a new worker, which helps the others drain": [
      { is: "c1 w1", wants: "c1 w1 w2", hosts: { c1: at("1.33.7") } },
      add("w2"),
      hop("1.33.7", "w1"),
    ],
    "with new control planes, which wait for the hop": [
      { is: "c1 w1", wants: "c1 c2 c3 w1", hosts: { c1: at("1.33.7") } },
      hop("1.33.7", "w1"),
      add("c2,c3"),
    ],
    "with new control planes, where the first has only its new kubelet": [
      { is: "c1", wants: "c1 c2 c3", to: "1.33.7", hosts: { c1: interrupted("1.32.3", "1.33.7") } },
      hop("1.33.7", "c1"),
      add("c2,c3"),
    ],
    "through a replacement": [{ is: "c2 c3 c1 c4", wants: "c2 c3 c4" }, remove("c1"), configure("c2,c3,c4")],
    "after a removal": [{ is: "c1 w1", cluster: { isStale: true } }, configure("c1,w1")],
  },
  "variables and certificates": {
    "a worker's variables": [{ is: "c1 w1 w2", hosts: { w2: OUTDATED } }, configure("w2")],
    "a control plane's variables": [{ is: "c1 w1", hosts: { c1: OUTDATED } }, configure("c1,w1")],
    "variables that an upgrade brings anyway": [
      { is: "c1 w1", to: "1.33.7", hosts: { c1: OUTDATED, w1: OUTDATED } },
      hop("1.33.7", "c1", "w1"),
    ],
    "a renewal": [{ is: "c1 c2 c3 w1", renewCertificates: true }, ["RenewCertificates c1,c2,c3"]],
    "a renewal after an upgrade": [
      { is: "c1", to: "1.33.7", renewCertificates: true },
      hop("1.33.7", "c1"),
      ["RenewCertificates c1"],
    ],
  },
};

describe.each(Object.entries(SITUATIONS))("%s", (_topic, situations) => {
  test.each(Object.entries(situations))("%s", (_name, [situation, ...parts]) => {
    const planned = plan(situation);
    expect(planned.fault).toBeUndefined();
    expect(planned.stages.map(lineOf)).toEqual(parts.length > 0 ? ["Preflight", ...parts.flat()] : []);
    for (const { reason } of planned.stages) expect(reason).toMatch(/^\w(?!.*undefined).*\.$/);
    expectSound(inputsOf(situation), planned);
  });
});

describe("a restore", () => {
  test.each<[string, Situation, string[]]>([
    [
      "follows a snapshot, and changes nothing else",
      { is: "c1 w1", wants: "c1 w2", to: "1.34.3" },
      ["Snapshot", "Restore c1"],
    ],
    ["follows one while etcd has a quorum", { is: "c1 c2 c3", hosts: { c3: DEAD } }, ["Snapshot", "Restore c1,c2,c3"]],
    ["needs none from an etcd that is down", { is: "c1 c2 c3", hosts: { c2: DEAD, c3: DEAD } }, ["Restore c1,c2,c3"]],
    [
      "leaves out dead members that have left",
      { is: "c1 c2 c3", wants: "c3 c4", hosts: { c1: DEAD, c2: DEAD } },
      ["Restore c3"],
    ],
    ["is left to the preflight where no cluster is known", { wants: "c1" }, ["Restore c1"]],
  ])("%s", (_name, situation, stages) => {
    expect(plan({ ...situation, restores: true }).stages.map(lineOf)).toEqual(["Preflight", ...stages]);
  });

  test("keeps every node that the cluster has, and its gate expects those of the inventory", () => {
    const cluster = { strangers: [{ node: "x", isControlPlane: false }] };
    const [stage] = work({ is: "c1 w1 w2", wants: "c1 w1 w3", nodeNames: { w1: "web" }, cluster, restores: true });
    expect(stage).toMatchObject({ keepsNodes: ["c1", "web", "w2", "x"], gate: { expected: { nodes: ["c1", "web"] } } });
  });
});

test.each<[string, Situation, string, string]>([
  ["no control plane", { wants: "w1 e1" }, "GroupMissing spec.cluster", "kube_control_plane"],
  [
    "an unknown group",
    { ...FIVE, groups: { gpu: [] }, batchSize: { gpus: 1 } },
    "GroupMissing spec.batchSize.gpus",
    'Did you mean "gpu"?',
  ],
  [
    "an even number of members",
    { is: "c1 c2 c3", wants: "c1 c2" },
    "EtcdMembersEven spec.cluster",
    "2 members (c1, c2)",
  ],
  ["a new cluster with an even number", { wants: "c1 c2" }, "EtcdMembersEven spec.cluster", "2 members"],
  [
    "a worker made a control plane",
    { is: "p1 p2 e1", hosts: { p2: { isControlPlane: false } } },
    "RolesDiffer spec.cluster",
    "p2",
  ],
  ["a worker taken out of etcd", { is: "c1 w1", hosts: { w1: { isEtcd: true } } }, "RolesDiffer spec.cluster", "w1"],
  [
    "control planes that were never listed",
    { is: "w1", wants: "c1 w1" },
    "FirstControlPlaneChanged spec.cluster",
    "control planes",
  ],
  [
    "members of etcd that were never listed",
    { is: "p1", wants: "p1 e1" },
    "FirstControlPlaneChanged spec.cluster",
    "members of etcd",
  ],
  [
    "two of three members dead",
    { is: "c1 c2 c3", wants: "c3", hosts: { c1: DEAD, c2: DEAD } },
    "EtcdQuorumLost spec.cluster",
    "down: c1, c2.",
  ],
  [
    "a live member removed while another is down",
    { is: "c1 c2 c3", wants: "c1", hosts: { c1: DEAD } },
    "EtcdQuorumLost spec.cluster",
    "Without c2",
  ],
  [
    "the only control plane dead",
    { is: "p1 e1", wants: "p2 e1", hosts: { p1: DEAD } },
    "RemovesFirstControlPlane spec.cluster",
    "p1",
  ],
  ["an older kube_version", { is: "c1", to: "1.32.1" }, "VersionDowngraded spec.cluster", "1.32.3 or later"],
  [
    "an older minor version",
    { is: "c1", at: "1.33.1", kubeVersion: "1.32" },
    "VersionDowngraded spec.kubeVersion",
    "1.33.1 or later",
  ],
  [
    "via a version past the end",
    { is: "c1", to: "1.33.1", via: ["1.34.0"] },
    "VersionDowngraded spec.via",
    "later than 1.33.1",
  ],
  [
    "a version that is not offered",
    { is: "c1", kubeVersion: "1.33.9" },
    "VersionNotOffered spec.kubeVersion",
    "1.33.0 to 1.33.7",
  ],
  [
    "a minor version that is not offered",
    { is: "c1", kubeVersion: "1.35" },
    "VersionNotOffered spec.kubeVersion",
    "Kubernetes 1.35,",
  ],
  [
    "via a version that is not offered",
    { is: "c1", to: "1.34.3", via: ["1.33.9"] },
    "VersionNotOffered spec.via",
    "1.33.9",
  ],
  ["a gap on the way", { is: "c1", at: "1.30.1", to: "1.32.3" }, "VersionNotOffered spec.via", "Kubernetes 1.31,"],
  [
    "a worker that would join at a version that is not offered",
    { is: "c1", wants: "c1 w1", at: "1.31.4" },
    "VersionNotOffered spec.kubeVersion",
    "1.31.4",
  ],
  [
    "an unlisted worker left too far behind",
    { is: "c1", to: "1.34.3", cluster: { strangers: [{ node: "x", version: "1.30.1", isControlPlane: false }] } },
    "VersionSkew spec.cluster",
    "x would be too far behind 1.34.3",
  ],
  [
    "an unlisted control plane left behind",
    { is: "c1 w1", to: "1.33.7", cluster: { strangers: [{ node: "x", version: "1.32.3", isControlPlane: true }] } },
    "VersionSkew spec.cluster",
    "x would be",
  ],
])("it refuses %s", (_name, situation, where, words) => {
  const { stages, fault } = plan(situation);
  expect([stages, `${fault?.code} ${fault?.path}`, fault?.message]).toEqual([
    [],
    where,
    expect.stringContaining(words),
  ]);
});

test("a new cluster gets its installer's default version", () => {
  expect(plan({ wants: "c1" })).toMatchObject({
    kubeVersion: "1.34.3",
    stages: [{}, { isNew: true, version: "1.34.3" }],
  });
});

test("the plan stops where it depends on an installer that has never run", () => {
  const { stages, isIncomplete } = plan({ is: "c1", wants: "c1 w1", to: "1.34.3", offers: [UNREAD] });
  expect([stages.map(lineOf), isIncomplete]).toEqual([["Preflight", ...add("w1")], true]);
});

test("a dead first control plane is removed through the second, and its successor joins last", () => {
  const [removal, joining] = work({ is: "c1 c2 c3", wants: "c4 c2 c3", hosts: { c1: DEAD } });
  expect(removal).toMatchObject({
    members: { without: ["c4"], former: ["c1"], controlPlanes: ["c2", "c3", "c1"], etcd: ["c2", "c3", "c1"] },
    run: {
      variables: { node: "c1", reset_nodes: false, allow_ungraceful_removal: true, etcd_peer_url: "https://c1:2380" },
    },
    gate: { expected: { gone: ["c1"], etcdMembers: 2, etcdMembersDown: 0 } },
  });
  expect(joining).toMatchObject({ members: { controlPlanes: ["c2", "c3", "c4"] }, run: { playbook: "cluster.yml" } });
});

test("only the removal of the second to last member acknowledges the loss of a quorum", () => {
  const removals = work({ is: "c1 c2 c3", wants: "c1" }).filter(({ type }) => type === "RemoveNodes");
  expect(removals.map(({ run }) => run?.acknowledge.includes("EtcdQuorumLost"))).toEqual([false, true]);
});

test.each<[string, Situation, string | undefined]>([
  ["the only member is replaced", { is: "c1", wants: "c2" }, "c1 is etcd's only member"],
  ["one member becomes three", { is: "c1", wants: "c1 c2 c3" }, "c1 is etcd's only member"],
  ["two members are upgraded", { is: "c1 c2", to: "1.33.7" }, "two members while upgrade-cluster.yml runs"],
  ["two members get a worker", { is: "c1 c2", wants: "c1 c2 w1" }, undefined],
  ["one of three is replaced", { is: "c1 c2 c3", wants: "c4 c2 c3" }, undefined],
  ["one of three is replaced after it died", { is: "c1 c2 c3", wants: "c4 c2 c3", hosts: { c1: DEAD } }, undefined],
  ["three members become one", { is: "c1 c2 c3", wants: "c3" }, undefined],
  ["three members are installed", { wants: "c1 c2 c3" }, undefined],
])("the risk to etcd's quorum when %s", (_name, situation, cause) => {
  const finding = { code: "EtcdQuorumAtRisk", severity: "danger", message: expect.stringContaining(cause ?? "") };
  expect(plan(situation).quorumRisk).toEqual(cause && expect.objectContaining(finding));
});

test("separate members of etcd are upgraded with the first control plane", () => {
  const limits = work({ is: "p1 p2 w1 e1 e2 e3", to: "1.33.7" }).map(({ run }) => run?.limit?.join());
  expect(limits).toEqual(["p1,e1,e2,e3", "p2", "w1"]);
});

test("a gate knows nodes by their own names, and allows for what others have done", () => {
  const strangers = [{ node: "x", version: "1.32.3", isControlPlane: false }];
  const stages = work({
    is: "c1 w1",
    to: "1.33.7",
    nodeNames: { w1: "web" },
    hosts: { w1: { isCordoned: true } },
    cluster: { strangers, unknownEtcdMembers: 2 },
  });
  expect(stages[1]?.gate?.expected).toEqual({
    nodes: ["web"],
    kubeVersion: "1.33.7",
    excused: ["x"],
    cordoned: ["web"],
    etcdMembers: 3,
    etcdMembersDown: 0,
  });
});
