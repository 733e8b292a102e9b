import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import {
  type Applied,
  afterFailure,
  afterSuccess,
  applicationOf,
  fingerprintsOf,
} from "../../../src/actions/kubespray/applied.ts";
import { effectsOf } from "../../../src/actions/kubespray/playbook-rules.ts";
import { type LifecycleRun, readPlaybookRuns } from "../../../src/actions/kubespray/playbook-run.ts";
import { readInventory } from "../../../src/clusters/inventory/read.ts";
import { resolveInventory } from "../../../src/clusters/inventory/resolve.ts";

const GROUPS = "[kube_control_plane]\nc1\nc2\n[etcd:children]\nkube_control_plane\n[kube_node]\nw1\nw2\n";

describe("a host's fingerprint", () => {
  const store = { hash: (text: string) => createHash("sha256").update(text).digest("hex") };
  const fingerprints = (more: string, files = {}) => {
    const inventory = resolveInventory(readInventory(GROUPS + more), files);
    return fingerprintsOf(store, { inventory, version: JSON.stringify([more, files]) });
  };
  const USUAL = "[all:vars]\na=1\nb=2\n";
  const ALL = ["c1", "c2", "w1", "w2"];

  it.each([
    ["a value", "[all:vars]\na=1\nb=3", {}, ALL],
    ["a value's type", "[all:vars]\na=1\nb='2'", {}, ALL],
    ["two values that are swapped", "[all:vars]\na=2\nb=1", {}, ALL],
    ["a variable that is deleted", "[all:vars]\na=1", {}, ALL],
    ["one host's file", USUAL, { "host_vars/w2.yml": "c: 1" }, ["w2"]],
    ["a group's file", USUAL, { "group_vars/etcd.yml": "a: 2" }, ["c1", "c2"]],
    ["the file of a group that Kubespray makes", USUAL, { "group_vars/k8s_cluster/x.yml": "c: 1" }, ALL],
    ["the order, and a comment", "[all:vars]\n# Two.\nb=2\na=1", {}, []],
    ["a move to a file", "[all:vars]\na=1", { "group_vars/all.yml": "b: 2" }, []],
    ["a value that another overrides", "[all:vars]\na=1\nb=9", { "group_vars/all.yml": "b: 2" }, []],
    ["a login", `${USUAL}ansible_user=ops\nansible_password=x`, {}, []],
    ["the version, and how to drain", `${USUAL}kube_version=1.34.3\ndrain_timeout=1s\nserial=2`, {}, []],
    ["a name that only begins like those", `${USUAL}node_labels=x`, {}, ALL],
    ["another host", `w3\n${USUAL}`, {}, []],
  ])("after an edit of %s", (_edit, more, files, changed) => {
    const [before, after] = [fingerprints(USUAL), fingerprints(more, files)];
    expect([...before.keys()].filter((host) => before.get(host) !== after.get(host)).toSorted()).toEqual(changed);
  });
});

describe("what is recorded", () => {
  const inventory = resolveInventory(readInventory(`${GROUPS}[all:vars]\nkube_version=1.34.3`));
  const given = (value: string, ...hosts: string[]) => Object.fromEntries(hosts.map((host) => [host, value]));
  const [OLD, NEW] = [given("old", "c1", "c2", "w1", "w2"), given("new", "c1", "c2", "w1", "w2")];
  const left = (isCertain: boolean, ...hosts: string[]) =>
    Object.fromEntries(hosts.map((host) => [host, { version: "1.34.3", isCertain }]));

  function effectOf(command: string, cordonedBefore: string[] = []) {
    const [action = "", ...words] = command.split(" ");
    const step = { step: 0, path: "spec", action, words, followsOwnCode: false };
    const [run] = readPlaybookRuns(step, { inventory, opened: inventory }) as [LifecycleRun];
    return { ...effectsOf(run)[0], application: applicationOf(run, new Map(Object.entries(NEW)), cordonedBefore) };
  }
  const whole = ({ variables = {}, isStale = false, interrupted = {} }: Applied) => ({
    variables,
    isStale,
    interrupted,
  });

  it.each<[string, Applied, Applied]>([
    ["cluster.yml", {}, { variables: NEW }],
    ["cluster.yml", { variables: OLD, isStale: true }, { variables: NEW }],
    ["cluster.yml", { interrupted: left(true, "w1") }, { variables: NEW, interrupted: left(true, "w1") }],
    ["cluster.yml --limit w1", { variables: OLD, isStale: true }, { variables: { ...OLD, w1: "new" }, isStale: true }],
    ["scale.yml", { variables: OLD }, { variables: { ...OLD, w1: "new", w2: "new" } }],
    ["upgrade-cluster.yml", { isStale: true }, { variables: NEW, isStale: true }],
    [
      "upgrade-cluster.yml --limit w1",
      { interrupted: left(true, "w1", "w2") },
      { variables: { w1: "new" }, interrupted: left(true, "w2") },
    ],
    [
      "remove-node.yml -e node=w1",
      { variables: OLD, interrupted: left(true, "w1") },
      { variables: given("old", "c1", "c2", "w2") },
    ],
    ["remove-node.yml -e node=c2", { variables: OLD }, { variables: given("old", "c1", "w1", "w2"), isStale: true }],
    ["reset.yml", { variables: OLD, isStale: true, interrupted: left(true, "w1") }, {}],
  ])("after %s succeeds on %j", (command, before, after) => {
    expect(whole(afterSuccess(before, effectOf(command)))).toEqual(whole(after));
  });

  it.each<[string, Applied, { isCertain?: boolean; cordoned?: string[] }, Applied]>([
    ["cluster.yml", {}, {}, { isStale: true }],
    ["cluster.yml", { variables: NEW }, {}, { variables: NEW, isStale: true }],
    ["cluster.yml --limit w1", { variables: OLD }, {}, { variables: { ...OLD, w1: "" } }],
    ["scale.yml --limit w2", { variables: { w1: "new" } }, {}, { variables: { w1: "new", w2: "" } }],
    ["remove-node.yml -e node=w1", { variables: OLD }, {}, { variables: OLD }],
    ["remove-node.yml -e node=c2", { variables: OLD }, {}, { variables: OLD, isStale: true }],
    ["upgrade-cluster.yml", {}, {}, { interrupted: left(false, "c1", "c2", "w1", "w2") }],
    ["upgrade-cluster.yml", {}, { cordoned: ["w1"] }, { interrupted: left(false, "w1") }],
    ["upgrade-cluster.yml --limit w2", {}, { isCertain: true, cordoned: [] }, { interrupted: left(true, "w2") }],
  ])("after %s fails on %j, with %j", (command, before, failure, after) => {
    expect(whole(afterFailure(before, effectOf(command), { isCertain: false, ...failure }))).toEqual(whole(after));
  });

  it("does not blame a failed upgrade for a node that was cordoned before it", () => {
    const after = afterFailure({}, effectOf("upgrade-cluster.yml", ["w1"]), {
      isCertain: false,
      cordoned: ["w1", "w2"],
    });
    expect(after.interrupted).toEqual(left(false, "w2"));
  });
});
