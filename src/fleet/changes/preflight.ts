// Judges what a preflight has found, against the stages that are to follow.

import type { Survey } from "../../actions/lifecycle/survey.ts";
import { isYes, resetsNodes, variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import { asWarnings, danger, type Finding, warning } from "../../model/findings.ts";
import { listed, listSome } from "../../model/text.ts";
import { minorsAhead } from "../../platform/kubespray/versions.ts";
import type { Defined } from "./definition.ts";
import type { Member, ObservedCluster, PlannedStage } from "./planner/model.ts";
import { type DownloadCheck, isWork } from "./record.ts";

export interface Judged {
  survey: Survey;
  cluster: ObservedCluster | undefined;
  defined: Defined;
  stages: PlannedStage[];
}

const PATH = "spec.cluster";

/** Without stages there is nothing to fail later, so only a cluster that could not be seen is a danger. */
export function preflightFindings(judged: Judged): Finding[] {
  const restores = judged.stages.some(({ type }) => type === "Restore");
  const ofCluster = judged.cluster ? [...etcdFindings(judged), ...nodeFindings(judged)] : [];
  const ofWork = [
    ...hostFindings(judged),
    ...(restores ? asWarnings(ofCluster) : ofCluster),
    ...budgetFindings(judged),
    ...apiFindings(judged),
  ];
  return [...reachFindings(judged, restores), ...(judged.stages.length > 0 ? ofWork : asWarnings(ofWork))];
}

function reachFindings({ survey, cluster }: Judged, restores: boolean): Finding[] {
  if (!cluster)
    return restores
      ? [danger("ApiUnreachable", PATH, "The hosts have no cluster to restore into. Install one first.")]
      : [];
  const message = `The hosts have a cluster, but no control plane's API answers. ${survey.apiFault ?? ""}`.trim();
  return survey.api ? [] : [(restores ? warning : danger)("ApiUnreachable", PATH, message)];
}

function hostFindings({ survey, defined: { definition } }: Judged): Finding[] {
  const dead = survey.unreachable.filter(({ host }) => definition.variables.has(host));
  const full = survey.fullDisks.filter(({ host }) => definition.variables.has(host));
  const advice = "Bring each back, or take it out of the inventory so that the change removes it.";
  const disks = listSome(full.map(({ host, mount, freeMiB }) => `${mount} on ${host} (${freeMiB} MiB)`));
  return [
    ...(dead[0]
      ? [
          danger(
            "HostUnreachable",
            PATH,
            `Cannot log in to ${listed(dead.map(({ host }) => host))}. ${advice} ${dead[0].host}: ${dead[0].cause}`,
          ),
        ]
      : []),
    ...(full.length > 0 ? [danger("DiskFull", PATH, `Too little space is free in ${disks}.`)] : []),
  ];
}

function etcdFindings({ survey: { etcd, etcdFault }, cluster, defined: { definition } }: Judged): Finding[] {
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
function nodeFindings({ survey, cluster, defined: { definition }, stages }: Judged): Finding[] {
  const first = stages.find(isWork)?.run;
  const isMended = ({ host, interruptedAt }: Member): boolean =>
    interruptedAt !== undefined || (first?.playbook === "cluster.yml" && (first.limit?.includes(host) ?? true));
  const isReached = ({ host }: Member): boolean => !survey.unreachable.some((each) => each.host === host);
  const down = (cluster?.members ?? []).filter(
    (member) =>
      member.node && !member.isAlive && definition.variables.has(member.host) && isReached(member) && !isMended(member),
  );
  return survey.api && down.length > 0
    ? [danger("NodesNotReady", PATH, `Not Ready: ${listed(down.map(({ host }) => host))}.`)]
    : [];
}

function budgetFindings({ survey, cluster, defined, stages }: Judged): Finding[] {
  const members = cluster?.members ?? [];
  const read = variablesIn(defined.inventory);
  const evicts = (host: string): boolean =>
    resetsNodes(read(host, "drain_nodes")) && !isYes(read(host, "drain_fallback_enabled"));
  const drained = new Set(
    stages.flatMap(({ type, hosts, run }) => {
      if (type === "Upgrade") return hosts.filter(evicts);
      return type === "RemoveNodes" && !run?.variables.allow_ungraceful_removal ? hosts : [];
    }),
  );
  const nodes = new Set(members.flatMap(({ host, node }) => (drained.has(host) ? [node] : [])));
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

function apiFindings({ survey, stages }: Judged): Finding[] {
  const target = stages.findLast(({ type }) => type === "Upgrade")?.version;
  const removed = survey.deprecatedApis.filter(({ removedIn }) => target && minorsAhead(target, removedIn) >= 0);
  const names = [...new Set(removed.map(({ name, removedIn }) => `${name} (gone in ${removedIn})`))];
  const message = `Clients have used APIs that ${target} no longer serves: ${listSome(names, 10)}. The API server's audit log names them.`;
  return names.length > 0 ? [danger("RemovedApiInUse", PATH, message)] : [];
}

/** What the plan leaves as it is, though a person might expect otherwise. It needs no preflight. */
export function leftAlone(cluster: ObservedCluster | undefined): Finding[] {
  const strangers = cluster?.strangers.map(({ node }) => node) ?? [];
  const cordoned =
    cluster?.members.flatMap(({ node, isCordoned, interruptedAt }) =>
      node && isCordoned && !interruptedAt ? node : [],
    ) ?? [];
  return [
    ...(strangers.length > 0
      ? [
          warning(
            "NodesUnlisted",
            PATH,
            `No inventory of the cluster has listed ${listed(strangers)}, so the change leaves them alone.`,
          ),
        ]
      : []),
    ...(cordoned.length > 0
      ? [
          warning(
            "NodesCordoned",
            PATH,
            `Someone else has cordoned ${listed(cordoned)}. Each stays so, and an upgrade does not drain it.`,
          ),
        ]
      : []),
  ];
}

const MOST_ASKING_HOSTS = 10;

/** One check for each version and installer. Hosts with the same groups download the same, so one of them asks. */
export function downloadChecksOf(stages: PlannedStage[], { inventory }: Defined): DownloadCheck[] {
  const checks = new Map<string, Omit<DownloadCheck, "hosts"> & { byGroups: Map<string, string> }>();
  for (const { type, hosts, image, run } of stages) {
    const kubeVersion = run?.variables.kube_version;
    if (typeof kubeVersion !== "string" || type === "RemoveNodes") continue;
    const key = JSON.stringify([kubeVersion, image]);
    const check = checks.get(key) ?? { kubeVersion, image, byGroups: new Map() };
    checks.set(key, check);
    for (const host of hosts.filter((each) => inventory.groupsOf(each).length > 0)) {
      check.byGroups.set(String(inventory.groupsOf(host).map(({ name }) => name)), host);
    }
  }
  return [...checks.values()].flatMap(({ byGroups, ...check }) =>
    byGroups.size > 0 ? { ...check, hosts: [...byGroups.values()].slice(0, MOST_ASKING_HOSTS) } : [],
  );
}
