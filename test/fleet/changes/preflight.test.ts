import { describe, expect, test } from "vitest";
import type { Survey } from "../../../src/actions/lifecycle/survey.ts";
import { readInventory } from "../../../src/clusters/inventory/read.ts";
import { resolveInventory } from "../../../src/clusters/inventory/resolve.ts";
import type { Defined } from "../../../src/fleet/changes/definition.ts";
import { downloadChecksOf, leftAlone, preflightFindings } from "../../../src/fleet/changes/preflight.ts";
import { planOf } from "./planner/expect-sound.ts";
import { DEAD, inputsOf, OLDER, OUTDATED, OWN, peerUrlOf, type Situation } from "./planner/situation.ts";

type Case = Situation & { found?: Partial<Survey>; vars?: string };

const API = { budgets: [], apiServers: {} };
const UPGRADE = { is: "c1 c2 c3 w1 w2", to: "1.34.3" };

/** The stages are the planner's own. */
function judgedOf({ found, vars = "", ...situation }: Case) {
  const inputs = inputsOf(situation);
  const { cluster, definition } = inputs;
  const { controlPlanes, etcd, nodes } = definition;
  const groups = {
    kube_control_plane: controlPlanes,
    etcd,
    kube_node: nodes.filter((host) => !controlPlanes.includes(host)),
    ...situation.groups,
  };
  const text = Object.entries(groups).map(([name, hosts]) => `[${name}]\n${hosts.join("\n")}\n`);
  const inventory = resolveInventory(readInventory(`${text.join("")}[all:vars]\n${vars}\n`));
  const survey: Survey = {
    operation: "preflight",
    unreachable: [],
    fullDisks: [],
    hasCluster: cluster !== undefined,
    ...(cluster && { api: API, ...etcdWith() }),
    deprecatedApis: [],
    workloads: [],
    ...found,
  };
  const { stages, fault } = planOf(inputs);
  expect(fault).toBeUndefined();
  const defined: Defined = { definition, inventory, hash: "", former: async () => new Map() };
  return { survey, cluster, defined, stages };
}

function etcdWith(down?: string, errors: string[] = []) {
  const members = ["c1", "c2", "c3"].map((host) => ({ host, peerUrl: peerUrlOf(host), isHealthy: host !== down }));
  return { etcd: { members, errors } };
}

const unreachable = (host: string) => ({ unreachable: [{ host, cause: "No route to host" }] });
const full = (host: string) => ({ fullDisks: [{ host, mount: "/var", freeMiB: 12 }] });
const budget = (node: string, isPermanent = true) => ({
  api: { ...API, budgets: [{ name: "shop/web", nodes: [node], isPermanent }] },
});
const used = (removedIn: string) => ({
  deprecatedApis: [1, 2].map(() => ({ name: "example.io/v1beta1 things", removedIn })),
});

test.each<[string, Case, ...RegExp[]]>([
  ["a healthy cluster", UPGRADE],
  ["hosts with no cluster", { wants: "c1 w1" }],
  [
    "a dead host",
    { ...UPGRADE, hosts: { w1: DEAD }, found: unreachable("w1") },
    /^danger HostUnreachable: Cannot log in to w1\..* w1: No route to host$/,
  ],
  ["a dead host of a new cluster", { wants: "c1 w1", found: unreachable("w1") }, /^danger HostUnreachable/],
  [
    "a dead host where there is nothing to do",
    { is: "c1 w1", hosts: { w1: DEAD }, found: unreachable("w1") },
    /^warning HostUnreachable/,
  ],
  [
    "a dead member that has left",
    { is: "c1 c2 c3", wants: "c2 c3 c4", hosts: { c1: DEAD }, found: { ...unreachable("c1"), ...etcdWith("c1") } },
  ],
  [
    "a worker that has left, and is Ready but refuses the login",
    { is: "c1 w1", wants: "c1", hosts: { w1: { ...DEAD, isReady: true } }, found: unreachable("w1") },
    /^danger HostUnreachable: .* w1, which is leaving and still Ready/,
  ],
  [
    "a member of etcd that has left and is down, before its node shows it",
    {
      is: "c1 c2 c3",
      wants: "c2 c3 c4",
      hosts: { c1: { ...DEAD, isReady: true } },
      found: { ...unreachable("c1"), ...etcdWith("c1") },
    },
  ],
  ["a full disk", { ...UPGRADE, found: full("w2") }, /^danger DiskFull: .* \/var on w2 \(12 MiB\)/],
  ["a full disk on a host that has left", { is: "c1 w1", wants: "c1", found: full("w1") }],
  [
    "no API",
    { is: "c1", found: { api: undefined, apiFault: "c1: refused" } },
    /^danger ApiUnreachable: .* c1: refused$/,
  ],
  [
    "an unhealthy member of etcd",
    { ...UPGRADE, hosts: { c2: DEAD }, found: etcdWith("c2") },
    /^danger EtcdUnhealthy: .*: c2\.$/,
  ],
  ["an alarm of etcd", { ...UPGRADE, found: etcdWith(undefined, ["NOSPACE"]) }, /^danger EtcdUnhealthy: .* NOSPACE/],
  [
    "no etcd",
    { ...UPGRADE, hosts: { c1: DEAD }, found: { etcd: undefined, etcdFault: "c1: timed out" } },
    /^danger EtcdUnhealthy: .* c1: timed out$/,
  ],
  [
    "no API and no etcd before a restore",
    { is: "c1", restores: true, found: { api: undefined, etcd: undefined } },
    /^warning ApiUnreachable/,
    /^warning EtcdUnhealthy/,
  ],
  ["no cluster to restore into", { wants: "c1", restores: true }, /^danger ApiUnreachable: .* Install one first/],
  [
    "nodes that are not Ready",
    { ...UPGRADE, hosts: { c2: DEAD, w1: DEAD } },
    /^danger NodesNotReady: Not Ready: c2, w1\.$/,
  ],
  ["a node that its upgrade left so", { ...UPGRADE, hosts: { c1: { ...DEAD, interruptedAt: "1.33.7" } } }],
  ["a node that cluster.yml may mend", { is: "c1 w1", hosts: { w1: DEAD }, cluster: { isStale: true } }],
  [
    "a node that cluster.yml does not reach",
    { is: "c1 w1 w2", hosts: { w1: { ...DEAD, ...OUTDATED }, w2: DEAD } },
    /^danger NodesNotReady: Not Ready: w2\.$/,
  ],
  [
    "a budget that never allows an eviction",
    { ...UPGRADE, found: budget("w1") },
    /^danger DrainBlocked: .* shop\/web .* w1 .* It never will/,
  ],
  ["a budget that is spent", { ...UPGRADE, found: budget("w1", false) }, /^danger DrainBlocked: .* not ready/],
  [
    "a budget that is spent while a node is out",
    { ...UPGRADE, hosts: { c1: { interruptedAt: "1.33.7" } }, found: budget("w1", false) },
    /^warning DrainBlocked/,
  ],
  [
    "a budget on a node with a name of its own",
    { ...UPGRADE, nodeNames: { w1: "web" }, found: budget("web") },
    /^danger DrainBlocked: .* web cannot/,
  ],
  [
    "a budget on a node that leaves",
    { is: "c1 w1", wants: "c1", vars: "drain_nodes=false", found: budget("w1") },
    /^danger DrainBlocked/,
  ],
  ["a budget on a dead node that leaves", { is: "c1 w1", wants: "c1", hosts: { w1: DEAD }, found: budget("w1") }],
  ["a budget where nothing is drained", { is: "c1 w1", wants: "c1 w1 w2", found: budget("w1") }],
  [
    "a budget on a node that someone has cordoned",
    { ...UPGRADE, hosts: { w1: { isCordoned: true } }, found: budget("w1") },
  ],
  [
    "a budget on a node that an upgrade has cordoned",
    { ...UPGRADE, hosts: { w1: { isCordoned: true, interruptedAt: "1.32.3" } }, found: budget("w1") },
    /^danger DrainBlocked/,
  ],
  ["a budget, with drains turned off", { ...UPGRADE, vars: "drain_nodes=false", found: budget("w1") }],
  ["a budget, with Kubespray's fallback", { ...UPGRADE, vars: "drain_fallback_enabled=true", found: budget("w1") }],
  [
    "a budget, where a drain may fail",
    { ...UPGRADE, vars: "upgrade_node_fail_if_drain_fails=false", found: budget("w1") },
  ],
  [
    "a budget, where a template decides",
    { ...UPGRADE, vars: 'drain_nodes="{{ a or b }}"', found: budget("w1") },
    /^danger DrainBlocked/,
  ],
  [
    "an API that the last hop removes",
    { ...UPGRADE, found: used("1.34") },
    /^danger RemovedApiInUse: .* 1\.34\.3 no longer serves: example\S+ things \(gone in 1\.34\)\. /,
  ],
  ["an API that an earlier hop removes", { ...UPGRADE, found: used("1.33") }, /^danger RemovedApiInUse/],
  ["an API that goes later", { ...UPGRADE, found: used("1.35") }],
  ["an old API and no upgrade", { is: "c1", wants: "c1 w1", found: used("1.33") }],
])("the findings for %s", (_name, given, ...expected) => {
  const findings = preflightFindings(judgedOf(given)).map(
    ({ severity, code, message }) => `${severity} ${code}: ${message}`,
  );
  expect(findings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("a plan names what it leaves alone, but no cordon that it ends", () => {
  const cordoned = { isCordoned: true };
  const { cluster, stages } = judgedOf({
    is: "c1 w1 w2 w3",
    wants: "c1 w1 w2",
    hosts: { w1: cordoned, w2: { ...cordoned, interruptedAt: "1.32.3" }, w3: cordoned },
    cluster: { strangers: [{ node: "x", isControlPlane: false }] },
  });
  expect(leftAlone(cluster, stages)).toMatchObject([
    { severity: "warning", code: "NodesUnlisted", message: expect.stringContaining("listed x,") },
    { severity: "warning", code: "NodesCordoned", message: expect.stringContaining("cordoned w1.") },
  ]);
  expect(leftAlone(undefined)).toEqual([]);
});

describe("the downloads that are checked", () => {
  const workers = Array.from({ length: 12 }, (_, at) => `w${at + 10}`);
  test.each<[string, Case, string[]]>([
    [
      "each hop's, by one host of each kind",
      { ...UPGRADE, groups: { gpu: ["w2"] } },
      ["1.33.7 c1,w1,w2", "1.34.3 c1,w1,w2"],
    ],
    [
      "with each hop's installer",
      { is: "c1", at: "1.30.1", to: "1.32.3", via: ["1.31.4"], offers: [OWN, ...OLDER] },
      ["v1.31.4 ks:2.27 c1", "1.32.3 ks:2.28 c1"],
    ],
    ["those of separate members of etcd", { is: "p1 e1 e2 e3", to: "1.33.7" }, ["1.33.7 e1,p1"]],
    ["those of new hosts", { is: "c1 w1", wants: "c1 w1 w2" }, ["1.32.3 w2"]],
    ["none for a removal", { is: "c1 w1", wants: "c1" }, []],
    ["none by a host that has left", { is: "c1", wants: "c2" }, ["1.32.3 c2"]],
    [
      "every role's, among many groups",
      {
        wants: `p1 ${workers.join(" ")} e1`,
        groups: Object.fromEntries(workers.map((host) => [`rack_${host}`, [host]])),
      },
      [`1.34.3 e1,p1,${workers.slice(0, 8).join()}`],
    ],
  ])("%s", (_name, given, expected) => {
    const { stages, defined } = judgedOf(given);
    const checks = downloadChecksOf(stages, defined);
    expect(
      checks.map(({ kubeVersion, image, hosts }) => [kubeVersion, image, hosts.join()].filter(Boolean).join(" ")),
    ).toEqual(expected);
  });
});
