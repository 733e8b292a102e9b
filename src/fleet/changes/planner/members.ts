// The stages that add and remove hosts, and that bring their configuration up to date.

import { listed } from "../../../model/text.ts";
import { batchesOf } from "./batches.ts";
import type { Course, Roster } from "./course.ts";
import { type Member, type PlanRequest, Unplannable } from "./model.ts";

const hostsOf = (members: Member[]): string[] => members.map(({ host }) => host);
const nodesOf = (members: Member[]): string[] => members.flatMap(({ node }) => node ?? []);

/** A drain waits for pods to end, which they never do on a dead node. */
const UNGRACEFUL = { reset_nodes: false, allow_ungraceful_removal: true, drain_grace_period: 0, drain_timeout: "30s" };

/** Whether the inventory starts a group with another host than Kubespray last ran with. */
export function hasOtherFirst(course: Course): boolean {
  const [{ controlPlanes, etcd }, { first }] = [course.roster({}), course.cluster];
  return (first.controlPlane ?? controlPlanes[0]) !== controlPlanes[0] || (first.etcd ?? etcd[0]) !== etcd[0];
}

/** Notes that cluster.yml has run on every host. */
function configureAll(course: Course, { controlPlanes, etcd }: Roster): void {
  course.configure(course.active);
  Object.assign(course.cluster, { isStale: false, first: { controlPlane: controlPlanes[0], etcd: etcd[0] } });
}

function join(course: Course, hosts: string[], version: string | undefined): Member[] {
  const { definition, cluster } = course;
  const [nodes, adding] = [new Set(definition.nodes), new Set(hosts)];
  const joined = hosts.map((host) => ({
    host,
    ...(nodes.has(host) && { node: definition.nodeNames.get(host) ?? host, version }),
    isControlPlane: definition.controlPlanes.includes(host),
    isEtcd: definition.etcd.includes(host),
    isAlive: true,
  }));
  cluster.members = [...cluster.members.filter(({ host }) => !adding.has(host)), ...joined];
  course.configure(joined);
  return joined;
}

export function install(course: Course, version: string | undefined): void {
  const hosts = course.joining;
  const roster = course.roster({ adding: hosts });
  const run = course.run(version, roster, { playbook: "cluster.yml" });
  const joined = join(course, hosts, version);
  configureAll(course, roster);
  const stage = {
    type: "Install",
    hosts,
    reason: "No cluster has been seen on these hosts.",
    isNew: true,
    ...run,
  } as const;
  course.add(stage, { nodes: nodesOf(joined), kubeVersion: version });
}

/** New hosts join at the version that the cluster has. scale.yml can add only workers. */
export function addHosts(course: Course): void {
  const { joining: hosts, definition, version } = course;
  if (hosts.length === 0) return;
  const leading = hosts.filter((host) => definition.controlPlanes.includes(host) || definition.etcd.includes(host));
  const isWhole = leading.length > 0 || course.cluster.isStale || hasOtherFirst(course);
  const roster = course.roster({ adding: hosts });
  course.snapshot(`Before ${listed(hosts)} ${hosts.length > 1 ? "are" : "is"} added.`);
  // Each new member of etcd waits until the one before it has caught up.
  const run = course.run(
    version,
    roster,
    isWhole ? { playbook: "cluster.yml", variables: { etcd_retries: 10 } } : { playbook: "scale.yml", limit: hosts },
  );
  const joined = join(course, hosts, version);
  if (isWhole) configureAll(course, roster);
  const reason = `The inventory lists ${listed(hosts)}, which the cluster lacks.`;
  course.add({ type: "AddNodes", hosts, reason, ...run }, { nodes: nodesOf(joined), kubeVersion: version });
}

function requireQuorum({ cluster }: Course): void {
  const etcd = cluster.members.filter(({ isEtcd }) => isEtcd);
  const [dead, size] = [etcd.filter(({ isAlive }) => !isAlive), etcd.length + cluster.unknownEtcdMembers];
  if (size - dead.length > size / 2) return;
  const message = `Of etcd's ${size} members, these are down: ${listed(hostsOf(dead))}. The rest are no quorum, so none can be removed. Bring one back, or run recover-control-plane.yml.`;
  throw new Unplannable("EtcdQuorumLost", "spec.cluster", message);
}

function remove(course: Course, batch: Member[]): void {
  const { cluster } = course;
  const [{ isAlive, isEtcd, isControlPlane, peerUrl }] = batch as [Member];
  if (isEtcd) requireQuorum(course);
  const roster = course.roster({ removing: batch, keepsFirst: true });
  const hosts = hostsOf(batch);
  if (hosts.includes(roster.controlPlanes[0] ?? "") || hosts.includes(roster.etcd[0] ?? "")) {
    const message = `${listed(hosts)} is the last control plane or member of etcd, and is down. Bring it back, or run reset.yml and install anew.`;
    throw new Unplannable("RemovesFirstControlPlane", "spec.cluster", message);
  }
  const run = course.run(course.version, roster, {
    playbook: "remove-node.yml",
    // Kubespray works out a member's address from its facts, which a dead host cannot give.
    variables: { node: hosts.join(), ...(!isAlive && UNGRACEFUL), ...(peerUrl && { etcd_peer_url: peerUrl }) },
    // The guard rails refuse to go from two members to one. That is safe while both are healthy.
    acknowledge: isEtcd && roster.etcd.length === 2 ? ["EtcdQuorumLost"] : [],
  });
  cluster.members = cluster.members.filter((member) => !batch.includes(member));
  cluster.isStale ||= isEtcd || isControlPlane;
  const { controlPlanes, etcd } = course.roster({ keepsFirst: true });
  cluster.first = { controlPlane: controlPlanes[0], etcd: etcd[0] };
  const left = `The inventory no longer lists ${listed(hosts)}.`;
  const reason = isAlive ? left : `${left} ${hosts.length > 1 ? "They are" : "It is"} down, and so not wiped.`;
  course.add({ type: "RemoveNodes", hosts, reason, ...run }, { gone: nodesOf(batch) });
}

/** Control planes and members of etcd go one at a time, each after a snapshot. */
export function removeHosts(course: Course, leaving: Member[], { batchSize }: PlanRequest): void {
  const workers = leaving.filter(({ isControlPlane, isEtcd }) => !isControlPlane && !isEtcd);
  const before = (members: Member[]): void =>
    course.snapshot(`Before ${listed(hostsOf(members))} ${members.length > 1 ? "are" : "is"} removed.`);
  for (const member of leaving.filter((each) => !workers.includes(each))) {
    // Kubespray's recipe: cluster.yml makes another host the first, and only then is the old one removed.
    if (member.isAlive && hasOtherFirst(course)) reconfigure(course);
    before([member]);
    remove(course, [member]);
  }
  if (workers.length === 0) return;
  before(workers);
  const areAlive = workers.every(({ isAlive }) => isAlive);
  for (const hosts of areAlive ? batchesOf(hostsOf(workers), batchSize, course.definition) : [hostsOf(workers)]) {
    remove(
      course,
      workers.filter(({ host }) => hosts.includes(host)),
    );
  }
}

/** Runs cluster.yml where the configuration is out of date, at the version that the cluster has. */
export function reconfigure(course: Course): void {
  const { active, definition, cluster, version } = course;
  const changed = active.filter(
    ({ host, variables }) => definition.variables.has(host) && definition.variables.get(host) !== variables,
  );
  const roster = course.roster({});
  const reasons = [
    cluster.isStale && "The control planes or etcd's members have changed, or cluster.yml did not finish.",
    hasOtherFirst(course) &&
      `${roster.controlPlanes[0]} becomes the first control plane, and ${roster.etcd[0]} the first of etcd.`,
  ].filter(Boolean);
  if (reasons.length + changed.length === 0) return;
  const isWhole = reasons.length > 0 || changed.some(({ isControlPlane, isEtcd }) => isControlPlane || isEtcd);
  if (changed.length > 0) reasons.push(`The variables of ${listed(hostsOf(changed))} have changed.`);
  const hosts = hostsOf(isWhole ? active : changed);
  course.snapshot("Before cluster.yml changes the configuration.");
  const run = course.run(version, roster, { playbook: "cluster.yml", limit: isWhole ? undefined : hosts });
  if (isWhole) configureAll(course, roster);
  else course.configure(changed);
  course.add({ type: "Install", hosts, reason: reasons.join(" "), ...run });
}
