// What Kubespray's playbooks and the service's own would do to a simulated cluster, and what they would report.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { LifecycleOptions } from "../../../src/actions/lifecycle/schema.ts";
import { apiOf, hasQuorum, isReady, type Run, type SimulatedNode, type World, writeWhole } from "./world.ts";

export interface Play extends Run {
  world: World;
  /** The kube_version that it runs with. */
  version: string;
  /** A rule's. It strikes half-way, where a playbook has a half-way. */
  failure?: string;
  kubeconfig: string;
}

const { AUTH_DIR = "", CONF_DIR = "", ARTIFACTS_DIR = "", INPUTS_DIR = "", CLUSTEROPS_OPTIONS = "" } = process.env;

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));
const options = (): LifecycleOptions & { file: string } => readJson(CLUSTEROPS_OPTIONS);
const planesOf = ({ groups }: Play) => groups.kube_control_plane ?? [];
const etcdOf = (play: Play) => (play.groups.etcd?.length ? play.groups.etcd : planesOf(play));
const isNode = (play: Play, host: string) => planesOf(play).includes(host) || play.groups.kube_node?.includes(host);
const addressOf = ({ hostVariables }: Play, host: string) => hostVariables[host]?.ansible_host ?? host;

export function post(kind: string, name: string, data: unknown): void {
  writeWhole(join(AUTH_DIR, "outbox", kind, `${name}.json`), JSON.stringify(data));
}

function failIf(fault: unknown, message = String(fault)): void {
  if (fault) throw new Error(message);
}

function reach({ world }: Play, hosts: string[]): void {
  const dead = hosts.filter((host) => world.dead.includes(host));
  failIf(dead.length, `Cannot log in to ${dead.join(", ")}.`);
}

function observe({ world, variables }: Play): void {
  const api = apiOf(world);
  if (api) post("observation", "cluster", { ...api, hasPassed: variables.clusterops_has_passed === "true" });
}

function drain({ world }: Play, hosts: string[]): void {
  for (const host of hosts) if (world.nodes[host]) world.nodes[host].isCordoned = true;
  const budget = world.budgets.find(({ nodes }) => nodes.some((node) => hosts.includes(node)));
  failIf(budget, `Cannot evict a pod of ${budget?.name}.`);
}

function install(play: Play, hosts: string[]): void {
  const { world, version } = play;
  reach(play, play.hosts);
  failIf(play.failure);
  for (const host of hosts) {
    const address = addressOf(play, host);
    if (etcdOf(play).includes(host)) world.etcd[host] = address;
    if (!isNode(play, host)) continue;
    world.nodes[host] = { ...world.nodes[host], version, address, isControlPlane: planesOf(play).includes(host) };
  }
}

function renew(node: SimulatedNode | undefined): void {
  if (node?.isControlPlane) node.renewals = (node.renewals ?? 0) + 1;
}

function upgrade(play: Play): void {
  const { world, version, variables } = play;
  const minorOf = (text: string) => Number(text.split(".")[1]);
  reach(play, play.hosts);
  for (const host of play.hosts) {
    const node = world.nodes[host];
    if (!node) continue;
    const drains = !node.isCordoned || variables.upgrade_node_always_cordon === true;
    if (drains) drain(play, [host]);
    failIf(play.failure);
    failIf(minorOf(version) > minorOf(node.version) + 1, `${host} cannot go from ${node.version} to ${version}.`);
    Object.assign(node, { version, isCordoned: !drains });
    renew(node);
  }
}

function remove(play: Play): void {
  const { world, hosts, variables, groups } = play;
  failIf(!hosts.every((host) => groups.all?.includes(host)), "The inventory lacks a host that is to be removed.");
  reach(play, [...planesOf(play).slice(0, 1), ...(variables.reset_nodes === false ? [] : hosts)]);
  failIf(!hasQuorum(world), "etcd has no quorum.");
  if (!variables.allow_ungraceful_removal) drain(play, hosts);
  failIf(play.failure);
  for (const host of hosts) {
    delete world.nodes[host];
    delete world.etcd[host];
  }
}

function surveyOf(play: Play, name: string): object {
  const { nodes, etcd, dead, fullDisks, workloads, budgets, deprecatedApis } = play.world;
  if (dead.includes(name)) return { name, fault: "ssh: connect to host: No route to host" };
  const members = Object.entries(etcd).map(([host, address]) => ({
    peerUrl: `https://${address}:2380`,
    isHealthy: !dead.includes(host),
    isLocal: host === name,
  }));
  const planes = Object.entries(nodes).filter(([, node]) => node.isControlPlane);
  const api = {
    workloads: Object.keys(workloads).filter((workload) => workloads[workload]),
    budgets,
    apiServers: Object.fromEntries(planes.map(([host, { version }]) => [host, version])),
  };
  const hasCluster = nodes[name]?.isControlPlane ?? false;
  const isWell = etcd[name] !== undefined && hasQuorum(play.world);
  return {
    name,
    hasCluster,
    fullDisks: fullDisks.includes(name) ? [{ mount: "/var/lib", freeMiB: 12 }] : [],
    ...(etcdOf(play).includes(name) && { etcd: isWell ? { members, errors: [] } : { fault: "etcdctl failed." } }),
    ...(hasCluster && (apiOf(play.world) ? { api, deprecatedApis } : { api: { fault: "kubectl failed." } })),
  };
}

function problemsOf(world: World): string[] {
  const { nodes: wanted = [], gone = [], excused = [], cordoned = [], kubeVersion, ...etcd } = options();
  const judged = Object.keys(world.nodes).filter((name) => !excused.includes(name));
  const members = Object.keys(world.etcd);
  const down = members.filter((host) => world.dead.includes(host));
  const wereReady: string[] = readJson(join(CONF_DIR, "clusterops-keep", "were-ready.json"));
  const isOther = (name: string) => kubeVersion && judged.includes(name) && world.nodes[name]?.version !== kubeVersion;
  return Object.entries({
    "Other members of etcd than expected": etcd.etcdMembers && etcd.etcdMembers !== members.length ? members : [],
    "Unhealthy members of etcd": down.length > (etcd.etcdMembersDown ?? 0) ? down : [],
    "Not in the cluster": wanted.filter((name) => !world.nodes[name]),
    "Still in the cluster": gone.filter((name) => world.nodes[name]),
    "Not Ready": judged.filter((name) => !isReady(world, name)),
    [`Not at ${kubeVersion}`]: wanted.filter(isOther),
    Cordoned: judged.filter((name) => world.nodes[name]?.isCordoned && !cordoned.includes(name)),
    "Ready before, but not now": wereReady.filter((name) => world.workloads[name] === false),
  }).flatMap(([title, names]) => (names.length > 0 ? `${title}: ${names.join(", ")}.` : []));
}

/** These fail at their own moment. A rule fails any other before it has done anything. */
export const KUBESPRAY: Record<string, (play: Play) => void> = {
  "cluster.yml": (play) => install(play, play.hosts),
  "scale.yml": (play) =>
    install(
      play,
      play.hosts.filter((host) => ![...planesOf(play), ...etcdOf(play)].includes(host)),
    ),
  "upgrade-cluster.yml": upgrade,
  "remove-node.yml": remove,
};

export const OTHERS: Record<string, (play: Play) => void> = {
  "observe.yml": observe,
  "preflight.yml"(play) {
    for (const [index, host] of play.hosts.entries()) post("survey", `${1e5 + index}`, surveyOf(play, host));
    observe(play);
  },
  "downloads.yml"({ world, version }) {
    failIf(world.missingDownloads.includes(version), `Missing for ${version}: kubeadm (HTTP 404)`);
  },
  "health.yml"(play) {
    reach(play, [...planesOf(play).slice(0, 1), ...etcdOf(play).slice(0, 1)]);
    observe(play);
    failIf(problemsOf(play.world).join(" "));
  },
  "snapshot.yml"(play) {
    reach(play, etcdOf(play).slice(0, 1));
    writeWhole(join(ARTIFACTS_DIR, options().file), JSON.stringify(play.world));
  },
  "restore.yml"(play) {
    reach(play, play.hosts);
    const [{ world }, { file, keepsNodes }] = [play, options()];
    const saved: World = readJson(join(INPUTS_DIR, file));
    world.workloads = saved.workloads;
    for (const [name, node] of Object.entries(saved.nodes))
      if (keepsNodes?.includes(name) ?? true) world.nodes[name] ??= { ...node, isNotReady: true };
  },
  "kubeconfig.yml"(play) {
    reach(play, planesOf(play).slice(0, 1));
    const text = `${play.kubeconfig}# Renewals: ${play.world.nodes[planesOf(play)[0] ?? ""]?.renewals ?? 0}\n`;
    post("kubeconfig", "kubeconfig", { text, replaces: process.env.CLUSTEROPS_REPLACES });
  },
  "prepare-join.yml": (play) => reach(play, planesOf(play).slice(0, 1)),
  "sync-control-plane.yml": (play) => reach(play, planesOf(play)),
  "renew-certificates.yml"(play) {
    reach(play, planesOf(play));
    for (const host of planesOf(play)) renew(play.world.nodes[host]);
  },
};
