// What is known of a cluster, in the planner's terms.

import { type Applied, readApplied } from "../../actions/kubespray/applied.ts";
import { type Installed, readInstallation } from "../../actions/kubespray/installed.ts";
import type { Survey } from "../../actions/lifecycle/survey.ts";
import { isControlPlane, type ObservedNode, withHosts } from "../../clusters/health/nodes.ts";
import { readHealth, readObservation } from "../../clusters/health/observed.ts";
import { connectionOf } from "../../clusters/hosts/connection.ts";
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { own } from "../../model/json.ts";
import { invalid } from "../../model/problem.ts";
import { compareVersions, plainVersion } from "../../platform/kubespray/versions.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Defined } from "./definition.ts";
import type { Member, ObservedCluster } from "./planner/model.ts";
import { oldestOf } from "./planner/versions.ts";

export interface Evidence {
  /** Undefined if no cluster is known to exist. */
  cluster?: ObservedCluster;
  /** The nodes have been seen, and are not only presumed. */
  isObserved: boolean;
}

interface Known {
  defined: Defined;
  former: Map<string, ResolvedInventory>;
  installed?: Installed;
  applied: Applied;
  survey?: Survey;
}

/** `survey` is that of a preflight which has just run. It overrides what was known before. */
export async function readEvidence(
  tx: Transaction,
  id: ResourceId,
  defined: Defined,
  survey?: Survey,
): Promise<Evidence> {
  const [{ installed }, applied, observation, probe, former] = await Promise.all([
    readInstallation(tx, id),
    readApplied(tx, id),
    readObservation(tx, id),
    readHealth(tx, id),
    defined.former(),
  ]);
  const known: Known = { defined, former, installed, applied, survey };
  const { nodes: seen = [], apiVersion } = observation ?? {};
  const isSeen = seen.length > 0;
  if (!exists(known, isSeen)) return { isObserved: survey !== undefined };
  return {
    cluster: clusterOf(isSeen ? matched(seen, known) : presumed(known), known, plainVersion(apiVersion)),
    // What was last seen of a cluster whose API no longer answers may be of any age.
    isObserved: survey !== undefined || (isSeen && probe?.reachable !== false),
  };
}

function exists({ installed, applied, survey }: Known, isSeen: boolean): boolean {
  const isInstalled = isSeen || (installed !== undefined && !installed.isAssumed);
  // An install that stopped before any node was seen counts as no cluster, so that it starts over.
  return survey ? survey.hasCluster && (isInstalled || !applied.isStale) : isInstalled;
}

/** `served` is the version that the API last gave. */
function clusterOf(nodes: ObservedNode[], known: Known, served: string | undefined): ObservedCluster {
  const { defined, installed, applied, survey } = known;
  const members = nodes.flatMap(({ host, ...node }) => (host === undefined ? [] : memberOf(host, node, known)));
  // Kubespray upgrades a control plane's kubelet before kubeadm runs, so the API may be all that is behind.
  const planes = members.filter((member) => member.isControlPlane);
  const isBehindAll = served && planes.every(({ version = served }) => compareVersions(served, version) < 0);
  if (planes[0] && isBehindAll && !survey?.api) planes[0].version = served;
  const unknownEtcdMembers = addEtcd(members, known);
  for (const member of members)
    member.variables = own(applied.variables, member.host) ?? defined.definition.variables.get(member.host);
  const strangers = nodes
    .filter(({ host }) => host === undefined)
    .map((node) => ({ node: node.name, version: plainVersion(node.version), isControlPlane: isControlPlane(node) }));
  const firstOf = (hosts: string[] = []): string | undefined =>
    hosts.find((host) => members.some((each) => each.host === host));
  const first = { controlPlane: firstOf(installed?.controlPlanes), etcd: firstOf(installed?.etcd) };
  return {
    members,
    strangers,
    unknownEtcdMembers,
    first,
    isStale: applied.isStale ?? false,
    release: installed?.release,
  };
}

/** A node that has a former host's name is that host, even if a new host has taken over its address. */
function matched(nodes: ObservedNode[], { defined, former }: Known): ObservedNode[] {
  const byFormer = new Map<string, string>();
  for (const inventory of new Set(former.values())) {
    for (const { name, host = "" } of withHosts(nodes, inventory))
      if (former.get(host) === inventory) byFormer.set(name, host);
  }
  return withHosts(nodes, defined.inventory).map((node) => {
    const was = byFormer.get(node.name);
    if (was === undefined || (node.host !== undefined && was !== node.name)) return node;
    if (node.host !== undefined && node.host !== was && node.ready) {
      const message = `${node.host} has the address of the node ${node.name}, which still runs. Kubespray cannot rename a node: remove ${was} in one change, and add ${node.host} in another.`;
      throw invalid([{ path: "spec.cluster", code: "DuplicateAddress", message }]);
    }
    return { ...node, host: was };
  });
}

/** What the service's own runs have left, or else the definition, until the nodes are seen. */
function presumed({ defined: { definition }, former, installed, applied }: Known): ObservedNode[] {
  const formerNodes = [...former].flatMap(([host, past]) =>
    membersOf(past, "k8s_cluster").includes(host) ? host : [],
  );
  const recorded = Object.keys(installed?.nodes ?? applied.variables ?? {});
  const hosts = [...definition.nodes, ...formerNodes].filter((host) =>
    recorded.length > 0 ? recorded.includes(host) : !former.has(host) && !installed?.removed?.includes(host),
  );
  return hosts.map((host) => ({
    name: definition.nodeNames.get(host) ?? host,
    host,
    version: own(installed?.nodes, host) ?? installed?.version ?? "",
    roles: (installed ?? definition).controlPlanes.includes(host) ? ["control-plane"] : [],
    ready: true,
    cordoned: false,
    addresses: [],
  }));
}

function isReachable(host: string, survey: Survey | undefined): boolean {
  return !survey?.unreachable.some((each) => each.host === host);
}

function memberOf(host: string, node: ObservedNode, { applied, survey }: Known): Member {
  const interrupted = own(applied.interrupted, host);
  return {
    host,
    node: node.name,
    version: oldestOf([plainVersion(node.version), own(survey?.api?.apiServers, node.name)]),
    isControlPlane: isControlPlane(node),
    isEtcd: false,
    isAlive: node.ready && isReachable(host, survey),
    isReady: node.ready,
    addresses: node.addresses,
    isCordoned: node.cordoned,
    interruptedAt: interrupted && (interrupted.isCertain || node.cordoned) ? interrupted.version : undefined,
  };
}

/** Marks etcd's members, and adds those that are no nodes. Returns how many members are no known host. */
function addEtcd(members: Member[], known: Known): number {
  const listed = known.survey?.etcd?.members.map((each) => ({
    ...each,
    host: each.host ?? hostAt(each.peerUrl, members, known),
  }));
  const found =
    listed ?? presumedEtcd(members, known).map((host) => ({ host, peerUrl: undefined, isHealthy: !known.survey }));
  for (const { host, peerUrl, isHealthy } of found) {
    if (host === undefined) continue;
    const member = members.find((each) => each.host === host);
    const isAlive = (member?.isAlive ?? isReachable(host, known.survey)) && isHealthy;
    if (member) Object.assign(member, { isEtcd: true, peerUrl, isAlive });
    else members.push({ host, isControlPlane: false, isEtcd: true, peerUrl, isAlive });
  }
  return found.filter(({ host }) => host === undefined).length;
}

/** The API knows a node's addresses best. Otherwise a former host comes first, since a new one may have taken over its address. */
function hostAt(peerUrl: string, members: Member[], { defined, former }: Known): string | undefined {
  const address = new URL(peerUrl).hostname.replace(/^\[|\]$/g, "");
  const node = members.find(({ addresses }) => addresses?.includes(address));
  if (node) return node.host;
  const candidates = [...former, ...defined.definition.etcd.map((host) => [host, defined.inventory] as const)];
  return candidates.find(([host, inventory]) => {
    const { address: login, ipv4, ipv6 } = connectionOf(inventory, host);
    return [login, ipv4, ipv6, inventory.variableOf(host, "access_ip")].includes(address);
  })?.[0];
}

/** The API does not show etcd's members. */
function presumedEtcd(members: Member[], { defined: { definition }, former, installed }: Known): string[] {
  const nodes = new Set(members.map(({ host }) => host));
  const isKnown = (host: string): boolean => former.has(host) || definition.variables.has(host);
  if (installed && !installed.isAssumed && installed.etcd.length > 0) return installed.etcd.filter(isKnown);
  const wasMember = ([host, past]: [string, ResolvedInventory]): boolean =>
    nodes.has(host) && membersOf(past, past.groups.get("etcd")?.length ? "etcd" : "kube_control_plane").includes(host);
  const staying = definition.etcd.filter((host) => nodes.has(host) || !definition.nodes.includes(host));
  return [...staying, ...[...former].filter(wasMember).map(([host]) => host)];
}
