// The stages that add and remove hosts, and that bring their configuration up to date.

import { listed } from "../../../model/text.ts";
import { batchesOf } from "./batches.ts";
import { type Course, hostsOf, isWorker, nodesOf, type Roster } from "./course.ts";
import type { Member, PlanRequest } from "./model.ts";
import { requireRemovable, requireSkew } from "./refusals.ts";
import { nearestOffered } from "./versions.ts";

/** A drain waits for pods to end, which they never do on a dead node. */
const UNGRACEFUL = { reset_nodes: false, allow_ungraceful_removal: true, drain_grace_period: 0, drain_timeout: "30s" };

const before = (hosts: string[], what: string): string =>
  `Before ${listed(hosts)} ${hosts.length > 1 ? "are" : "is"} ${what}.`;

/** Whether cluster.yml must run on every host, whatever else is to be done. */
export function needsWholeRun(course: Course): boolean {
  return course.cluster.isStale || course.hasOtherFirst;
}

/** scale.yml can add only workers. */
export function addsCore({ joining, definition }: Course): boolean {
  const core = new Set([...definition.controlPlanes, ...definition.etcd]);
  return joining.some((host) => core.has(host));
}

/** Notes that cluster.yml has run on every host. */
function configureAll(course: Course, { controlPlanes, etcd }: Roster): void {
  course.configure(course.active);
  course.cluster.isStale = false;
  course.cluster.first = { controlPlane: controlPlanes[0], etcd: etcd[0] };
}

export function install(course: Course, version: string | undefined): void {
  const hosts = course.joining;
  const roster = course.roster({ adding: hosts });
  const run = course.run(version, roster, { playbook: "cluster.yml" });
  const nodes = nodesOf(course.join(version));
  configureAll(course, roster);
  const reason = "No cluster has been seen on these hosts.";
  course.add({ type: "Install", hosts, reason, isNew: true, ...run }, { nodes, kubeVersion: version });
}

/** New hosts join at the version that the cluster has. */
export function addHosts(course: Course): void {
  const { joining: hosts, version } = course;
  if (hosts.length === 0) return;
  if (version) requireSkew(course, version);
  const isWhole = addsCore(course) || needsWholeRun(course);
  const roster = course.roster({ adding: hosts, reorders: isWhole });
  course.snapshot(before(hosts, "added"));
  // Each new member of etcd must wait until the one before it has caught up.
  const run = isWhole
    ? course.run(version, roster, { playbook: "cluster.yml", variables: { etcd_retries: 10 } })
    : course.run(version, roster, { playbook: "scale.yml", limit: hosts });
  const nodes = nodesOf(course.join(version));
  if (isWhole) configureAll(course, roster);
  const reason = `The inventory lists ${listed(hosts)}, which the cluster lacks.`;
  course.add({ type: "AddNodes", hosts, reason, ...run }, { nodes, kubeVersion: version });
}

/** Kubespray needs every host that it is given, and etcd takes no new member while one is down. So these go first. */
export function removeDead(course: Course): void {
  const dead = course.leaving.filter(({ isAlive }) => !isAlive);
  const workers = dead.filter(isWorker);
  for (const member of dead.filter((each) => !isWorker(each))) removeCore(course, member);
  if (workers.length === 0) return;
  course.snapshot(before(hostsOf(workers), "removed"));
  remove(course, workers, course.version);
}

/** Workers go first: they know only of the control planes that were there, and cannot be drained without those. */
export function removeLive(course: Course, { batchSize }: PlanRequest): void {
  const { leaving, version, definition } = course;
  const workers = leaving.filter(isWorker);
  if (workers.length > 0) {
    course.snapshot(before(hostsOf(workers), "removed"));
    for (const batch of batchesOf(workers, batchSize, definition)) remove(course, batch, version);
  }
  for (const member of leaving.filter((each) => !isWorker(each))) {
    // Kubespray's recipe: cluster.yml makes another host the first, and only then is the old one removed.
    if (course.hasOtherFirst) reconfigure(course);
    removeCore(course, member);
  }
}

/** Control planes and members of etcd go one at a time, each after a snapshot. */
function removeCore(course: Course, member: Member): void {
  requireRemovable(course, member);
  course.snapshot(before([member.host], "removed"));
  course.cluster.isStale = true;
  remove(course, [member], course.version);
}

/** The members of a batch are all alive, or all dead. */
function remove(course: Course, batch: Member[], version: string | undefined): void {
  const [{ isAlive, isEtcd, peerUrl }] = batch as [Member];
  const [hosts, roster] = [hostsOf(batch), course.roster({ removing: batch })];
  // It installs nothing, so any installer will do. But Kubespray refuses a kube_version that it does not know.
  const run = course.run(nearestOffered(course.offers, version), roster, {
    playbook: "remove-node.yml",
    // Kubespray works out a member's address from its facts, which a dead host cannot give.
    variables: {
      node: hosts.join(),
      ...(!isAlive && UNGRACEFUL),
      ...(isEtcd && peerUrl && { etcd_peer_url: peerUrl }),
    },
    // The guard rails refuse to go from two members to one. That is safe while both are healthy.
    acknowledge: isEtcd && roster.etcd.length === 2 ? ["EtcdQuorumLost"] : [],
  });
  course.drop(batch);
  const left = `The inventory no longer lists ${listed(hosts)}.`;
  const reason = isAlive ? left : `${left} ${hosts.length > 1 ? "They are" : "It is"} down, and so not wiped.`;
  course.add({ type: "RemoveNodes", hosts, reason, ...run, version }, { gone: nodesOf(batch) });
}

/** Runs cluster.yml where the configuration is out of date, at the version that the cluster has. */
export function reconfigure(course: Course): void {
  const { definition, cluster, version } = course;
  const changed = course.staying.filter(({ host, variables }) => definition.variables.get(host) !== variables);
  const isWhole = needsWholeRun(course) || !changed.every(isWorker);
  if (!isWhole && changed.length === 0) return;
  const roster = course.roster({ reorders: isWhole });
  const reasons = [
    cluster.isStale && "The control planes or etcd's members have changed, or cluster.yml did not finish.",
    course.hasOtherFirst &&
      `${roster.controlPlanes[0]} becomes the first control plane, and ${roster.etcd[0]} the first of etcd.`,
    changed.length > 0 && `The variables of ${listed(hostsOf(changed))} have changed.`,
  ];
  const hosts = hostsOf(isWhole ? course.active : changed);
  course.snapshot("Before cluster.yml changes the configuration.");
  const run = course.run(version, roster, { playbook: "cluster.yml", limit: isWhole ? undefined : hosts });
  if (isWhole) configureAll(course, roster);
  else course.configure(changed);
  course.add({ type: "Install", hosts, reason: reasons.filter(Boolean).join(" "), ...run });
  // The host that should be first was down, and is mended now.
  if (course.hasOtherFirst) reconfigure(course);
}
