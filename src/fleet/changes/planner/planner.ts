// From what a cluster is and what it should be, to stages. It reads no clock and no store.

import { listed } from "../../../model/text.ts";
import { compareVersions } from "../../../platform/kubespray/versions.ts";
import { Course } from "./course.ts";
import { addHosts, hasOtherFirst, install, reconfigure, removeHosts } from "./members.ts";
import {
  type Definition,
  type Member,
  type ObservedCluster,
  type Offer,
  type PlannedStage,
  type PlanRequest,
  type StagePlan,
  Unplannable,
  UnreadInstaller,
} from "./model.ts";
import { upgradeTo } from "./upgrade.ts";
import { newestOffered } from "./versions.ts";

const NO_CLUSTER: ObservedCluster = { members: [], strangers: [], unknownEtcdMembers: 0, first: {}, isStale: false };

export const PREFLIGHT: PlannedStage = {
  type: "Preflight",
  hosts: [],
  reason: "To find now what would fail later.",
};

/** `cluster` is undefined if there is none yet. A cluster that is as it should be gets no stage. */
export function planStages(
  cluster: ObservedCluster | undefined,
  definition: Definition,
  offers: Offer[],
  request: PlanRequest,
): StagePlan {
  const course = new Course(cluster ?? NO_CLUSTER, definition, offers);
  const plan: StagePlan = { stages: [] };
  try {
    requireSound(course);
    plan.kubeVersion = request.restores ? course.version : goalOf(course, request);
    if (request.restores) restore(course);
    else if (cluster) converge(course, plan.kubeVersion, request);
    else install(course, plan.kubeVersion);
  } catch (error) {
    if (error instanceof Unplannable) return { ...plan, fault: error.fault };
    if (!(error instanceof UnreadInstaller)) throw error;
    plan.isIncomplete = true;
  }
  return { ...plan, stages: course.stages.length > 0 || plan.isIncomplete ? [PREFLIGHT, ...course.stages] : [] };
}

function converge(course: Course, goal: string | undefined, request: PlanRequest): void {
  // Kubespray needs every host that it is given, and etcd takes no new member while one is down.
  removeHosts(
    course,
    course.leaving.filter(({ isAlive }) => !isAlive),
    request,
  );
  const changesLeaders = course.leaving.some(({ isControlPlane, isEtcd }) => isControlPlane || isEtcd);
  const needsWholeRun = changesLeaders || course.cluster.isStale || hasOtherFirst(course);
  // cluster.yml gives every node one version, and drains none. So a hop that is half-way ends first.
  if (course.version && (needsWholeRun || course.joining.length > 0)) upgradeTo(course, course.version, request);
  addHosts(course);
  removeHosts(course, course.leaving, request);
  if (course.cluster.isStale || hasOtherFirst(course)) reconfigure(course);
  if (goal) upgradeTo(course, goal, request);
  // An upgrade gives its nodes their variables too, so this is only for the others.
  reconfigure(course);
  if (!request.renewCertificates) return;
  const { controlPlanes: hosts, members } = course.roster({ keepsFirst: true });
  course.add({ type: "RenewCertificates", hosts, version: course.version, reason: "It was asked for.", members });
}

/** A restore stands alone, since the cluster that it brings back may differ from the one that was observed. */
function restore(course: Course): void {
  if (course.cluster.members.length === 0)
    return void course.stages.push({ type: "Restore", hosts: course.definition.etcd, reason: "It was asked for." });
  const { etcd: hosts, members } = course.roster({ keepsFirst: true });
  const isHealthy = course.cluster.members.every(({ isEtcd, isAlive }) => !isEtcd || isAlive);
  if (isHealthy) course.snapshot("So that the restore can be undone.");
  course.add(
    { type: "Restore", hosts, version: course.version, reason: "It was asked for.", members },
    { etcdMembers: hosts.length, etcdMembersDown: 0 },
  );
}

function goalOf(course: Course, { kubeVersion, via = [] }: PlanRequest): string | undefined {
  const { definition, offers, version: running } = course;
  const path = kubeVersion === undefined ? "spec.cluster" : "spec.kubeVersion";
  const named = kubeVersion ?? definition.kubeVersion;
  const byDefault = running ?? offers.find(({ image }) => image === undefined)?.defaultKubeVersion;
  const goal = named?.split(".").length === 2 ? newestOffered(offers, named, path) : (named ?? byDefault);
  if (goal && running && compareVersions(goal, running) < 0) {
    const message = `The cluster has nodes at ${running}, and Kubespray cannot downgrade them to ${goal}. Set kube_version to ${running} or later.`;
    throw new Unplannable("VersionDowngraded", path, message);
  }
  const beyond = via.find((version) => goal && compareVersions(version, goal) > 0);
  if (beyond)
    throw new Unplannable("VersionDowngraded", "spec.via", `${beyond} is later than ${goal}, where the change ends.`);
  return goal;
}

function requireSound({ definition: { controlPlanes, etcd, nodes }, cluster }: Course): void {
  const refuse = (code: string, message: string): never => {
    throw new Unplannable(code, "spec.cluster", message);
  };
  if (controlPlanes.length === 0)
    refuse("GroupMissing", "No host is in the group kube_control_plane, which a change needs.");
  if (etcd.length % 2 === 0) {
    refuse(
      "EtcdMembersEven",
      `etcd would have ${etcd.length} members (${listed(etcd)}), and Kubespray refuses an even number.`,
    );
  }
  const [isNode, isWanted] = [new Set(nodes), new Set([...nodes, ...etcd])];
  const differs = ({ host, node, isControlPlane, isEtcd }: Member): boolean =>
    isEtcd !== etcd.includes(host) ||
    (node !== undefined && (!isNode.has(host) || isControlPlane !== controlPlanes.includes(host)));
  const recast = cluster.members
    .filter((member) => isWanted.has(member.host) && differs(member))
    .map(({ host }) => host);
  if (recast.length === 0) return;
  const advice = "Take each out of the inventory and run a change, and then list it in its new groups and run another.";
  refuse(
    "RolesDiffer",
    `Kubespray cannot move a host into or out of kube_control_plane or etcd: ${listed(recast)}. ${advice}`,
  );
}
