// Judges what a preflight has found, against the stages that are to follow.

import type { Survey } from "../../actions/lifecycle/survey.ts";
import { isYes, OPAQUE, variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import { asWarnings, danger, type Finding, warning } from "../../model/findings.ts";
import { listed, listSome } from "../../model/text.ts";
import { minorsAhead } from "../../platform/kubespray/versions.ts";
import type { Defined } from "./definition.ts";
import { hostsOf, nodesOf } from "./planner/course.ts";
import type { Member, ObservedCluster, PlannedStage } from "./planner/model.ts";
import { type DownloadCheck, isWork } from "./record.ts";

export interface PreflightResult {
  survey: Survey;
  cluster: ObservedCluster | undefined;
  defined: Defined;
  stages: PlannedStage[];
}

const PATH = "spec.cluster";

const isCordonedByOthers = ({ isCordoned, interruptedAt }: Member): boolean => !!isCordoned && !interruptedAt;

/** Without stages there is nothing to fail later, so only a cluster that could not be seen is a danger. */
export function preflightFindings(result: PreflightResult): Finding[] {
  const restores = result.stages.some(({ type }) => type === "Restore");
  const ofCluster = result.cluster ? [...etcdFindings(result), ...nodeFindings(result)] : [];
  const ofWork = [
    ...hostFindings(result),
    ...lockedOutFindings(result),
    ...(restores ? asWarnings(ofCluster) : ofCluster),
    ...budgetFindings(result),
    ...apiFindings(result),
  ];
  return [...reachFindings(result, restores), ...(result.stages.length > 0 ? ofWork : asWarnings(ofWork))];
}

function reachFindings({ survey, cluster }: PreflightResult, restores: boolean): Finding[] {
  if (!cluster)
    return restores
      ? [danger("ApiUnreachable", PATH, "The hosts have no cluster to restore into. Install one first.")]
      : [];
  const message = `The hosts have a cluster, but no control plane's API answers. ${survey.apiFault ?? ""}`.trim();
  return survey.api ? [] : [(restores ? warning : danger)("ApiUnreachable", PATH, message)];
}

/** A host that is leaving may be dead or full. */
function hostFindings({ survey, defined: { definition } }: PreflightResult): Finding[] {
  const dead = survey.unreachable.filter(({ host }) => definition.variables.has(host));
  const full = survey.fullDisks.filter(({ host }) => definition.variables.has(host));
  const findings: Finding[] = [];
  if (dead[0]) {
    const advice = "Bring each back, or take it out of the inventory so that the change removes it.";
    const message = `Cannot log in to ${listed(dead.map(({ host }) => host))}. ${advice} ${dead[0].host}: ${dead[0].cause}`;
    findings.push(danger("HostUnreachable", PATH, message));
  }
  const disks = full.map(({ host, mount, freeMiB }) => `${mount} on ${host} (${freeMiB} MiB)`);
  if (disks.length > 0) findings.push(danger("DiskFull", PATH, `Too little space is free in ${listSome(disks)}.`));
  return findings;
}

/** A leaving host that only refuses the login would be removed as a dead one, while it still runs its pods. */
function lockedOutFindings({ survey, cluster, defined: { definition } }: PreflightResult): Finding[] {
  const isRunning = ({ isReady, isEtcd, peerUrl }: Member): boolean =>
    !!isReady && (!isEtcd || !!survey.etcd?.members.some((each) => each.peerUrl === peerUrl && each.isHealthy));
  const running = new Set(hostsOf(cluster?.members.filter(isRunning) ?? []));
  const locked = survey.unreachable.filter(({ host }) => running.has(host) && !definition.variables.has(host));
  if (!locked[0]) return [];
  const cause = `Cannot log in to ${listed(locked.map(({ host }) => host))}, which is leaving and still Ready.`;
  const advice = "It would be removed at once, and not wiped. If it has just gone down, retry in a minute.";
  return [danger("HostUnreachable", PATH, `${cause} ${advice} ${locked[0].host}: ${locked[0].cause}`)];
}

function etcdFindings({ survey: { etcd, etcdFault }, cluster, defined: { definition } }: PreflightResult): Finding[] {
  const leaving = cluster?.members.filter(({ host }) => !definition.variables.has(host)).map(({ peerUrl }) => peerUrl);
  const down = etcd?.members.filter(({ isHealthy, peerUrl }) => !isHealthy && !leaving?.includes(peerUrl)) ?? [];
  const messages = [
    !etcd && `No member of etcd answers. ${etcdFault ?? ""}`.trim(),
    down.length > 0 &&
      `These members of etcd are unhealthy: ${listed(down.map(({ host, peerUrl }) => host ?? peerUrl))}.`,
    etcd?.errors.length && `etcd reports: ${listSome(etcd.errors)}.`,
  ];
  return messages.flatMap((message) => (message ? danger("EtcdUnhealthy", PATH, message) : []));
}

/** A node that the first run reaches may be mended by it. Any other would fail that run's gate. */
function nodeFindings({ survey, cluster, defined: { definition }, stages }: PreflightResult): Finding[] {
  const first = stages.find(isWork)?.run;
  const mended = new Set(first?.playbook === "cluster.yml" ? (first.limit ?? definition.nodes) : []);
  const unreachable = new Set(survey.unreachable.map(({ host }) => host));
  // Such a member is down for a reason that another finding gives, and its node may well be Ready.
  const isExplained = ({ host, isEtcd, peerUrl }: Member): boolean =>
    unreachable.has(host) ||
    (isEtcd && !survey.etcd?.members.some((each) => each.peerUrl === peerUrl && each.isHealthy));
  const down = (cluster?.members ?? [])
    .filter(({ host, node, isAlive }) => node !== undefined && !isAlive && definition.variables.has(host))
    .filter((member) => member.interruptedAt === undefined && !mended.has(member.host) && !isExplained(member));
  return survey.api && down.length > 0 ? [danger("NodesNotReady", PATH, `Not Ready: ${listed(hostsOf(down))}.`)] : [];
}

/** The nodes on which a drain that is refused would fail the stage. */
function drainedNodes({ cluster, defined, stages }: PreflightResult): Set<string | undefined> {
  const read = variablesIn(defined.inventory);
  const isOn = (host: string, name: string): boolean => {
    const value = read(host, name);
    return value === undefined || value === OPAQUE || isYes(value);
  };
  const upgraded = new Set(stages.flatMap(({ type, hosts }) => (type === "Upgrade" ? hosts : [])));
  const removed = new Set(
    stages.flatMap(({ type, hosts, run }) =>
      type === "RemoveNodes" && !run?.variables.allow_ungraceful_removal ? hosts : [],
    ),
  );
  const mustEvict = (host: string): boolean =>
    isOn(host, "drain_nodes") &&
    isOn(host, "upgrade_node_fail_if_drain_fails") &&
    !isYes(read(host, "drain_fallback_enabled"));
  const isDrained = (member: Member): boolean =>
    removed.has(member.host) || (upgraded.has(member.host) && !isCordonedByOthers(member) && mustEvict(member.host));
  return new Set(cluster?.members.filter(isDrained).map(({ node }) => node));
}

function budgetFindings(result: PreflightResult): Finding[] {
  const { survey, cluster } = result;
  const [members, nodes] = [cluster?.members ?? [], drainedNodes(result)];
  // While a node is out, a budget may be spent only for now. The gate waits for its pods before the next drain.
  const isNodeOut = members.some(({ isAlive, interruptedAt }) => !isAlive || interruptedAt !== undefined);
  return (survey.api?.budgets ?? []).flatMap(({ name, nodes: used, isPermanent }) => {
    const blocked = used.filter((node) => nodes.has(node));
    const why = isPermanent
      ? "It never will: lower its minAvailable, or add a replica."
      : "Some of its pods are not ready.";
    const message = `The disruption budget ${name} allows no eviction, so ${listed(blocked)} cannot be drained. ${why}`;
    return blocked.length > 0 ? (isPermanent || !isNodeOut ? danger : warning)("DrainBlocked", PATH, message) : [];
  });
}

function apiFindings({ survey, stages }: PreflightResult): Finding[] {
  const target = stages.findLast(({ type }) => type === "Upgrade")?.version;
  const removed = survey.deprecatedApis.filter(({ removedIn }) => target && minorsAhead(target, removedIn) >= 0);
  const names = [...new Set(removed.map(({ name, removedIn }) => `${name} (gone in ${removedIn})`))];
  const message = `Clients have used APIs that ${target} no longer serves: ${listSome(names, 10)}. The API server's audit log names them.`;
  return names.length > 0 ? [danger("RemovedApiInUse", PATH, message)] : [];
}

/** What the plan leaves as it is, though a person might expect otherwise. It needs no preflight. */
export function leftAlone(cluster: ObservedCluster | undefined, stages: PlannedStage[] = []): Finding[] {
  const { members = [], strangers = [] } = cluster ?? {};
  const removed = new Set(stages.flatMap(({ type, hosts }) => (type === "RemoveNodes" ? hosts : [])));
  const cordoned = nodesOf(members.filter((member) => isCordonedByOthers(member) && !removed.has(member.host)));
  const findings: Finding[] = [];
  if (strangers.length > 0) {
    const message = `No inventory of the cluster has listed ${listed(strangers.map(({ node }) => node))}, so the change leaves them alone.`;
    findings.push(warning("NodesUnlisted", PATH, message));
  }
  if (cordoned.length > 0) {
    const message = `Someone else has cordoned ${listed(cordoned)}. Each stays so, and an upgrade does not drain it.`;
    findings.push(warning("NodesCordoned", PATH, message));
  }
  return findings;
}

const MOST_ASKING_HOSTS = 10;

/** One check for each version and installer. Hosts with the same groups download the same, so one of them asks. */
export function downloadChecksOf(stages: PlannedStage[], { inventory, definition }: Defined): DownloadCheck[] {
  const checks = new Map<string, DownloadCheck>();
  for (const { type, hosts, image, run } of stages) {
    const kubeVersion = run?.variables.kube_version;
    if (typeof kubeVersion !== "string" || type === "RemoveNodes") continue;
    const key = JSON.stringify([kubeVersion, image]);
    const check = checks.get(key) ?? { kubeVersion, image, hosts: [] };
    // An upgrade's limit also has the members of etcd that are no nodes.
    check.hosts.push(...(run?.limit ?? hosts).filter((host) => definition.variables.has(host)));
    checks.set(key, check);
  }
  const oneOfEach = (hosts: string[], kindOf: (host: string) => unknown[]): string[] =>
    [...new Map(hosts.toReversed().map((host) => [String(kindOf(host)), host])).values()].sort();
  const rolesOf = (host: string): boolean[] => [
    definition.controlPlanes.includes(host),
    definition.etcd.includes(host),
  ];
  const groupsOf = (host: string): string[] => inventory.groupsOf(host).map(({ name }) => name);
  return [...checks.values()].flatMap(({ hosts, ...check }) => {
    // Roles come first, so that many groups of workers cannot crowd one out.
    const asking = new Set([...oneOfEach(hosts, rolesOf), ...oneOfEach(hosts, groupsOf)]);
    return asking.size > 0 ? { ...check, hosts: [...asking].slice(0, MOST_ASKING_HOSTS) } : [];
  });
}
