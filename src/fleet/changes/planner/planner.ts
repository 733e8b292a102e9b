// From what a cluster is and what it should be, to stages. It reads no clock and no store.

import { compareVersions } from "../../../platform/kubespray/versions.ts";
import { Course, isWorker, nodesOf } from "./course.ts";
import { addHosts, addsCore, install, needsWholeRun, reconfigure, removeDead, removeLive } from "./members.ts";
import {
  type Definition,
  type ObservedCluster,
  type Offer,
  type PlannedStage,
  type PlanRequest,
  type StagePlan,
  Unplannable,
  UnreadInstaller,
} from "./model.ts";
import { hasQuorum, requireControlPlane, requireKnownCore, requireOddEtcd, requireSameRoles } from "./refusals.ts";
import { upgradeNext } from "./upgrade.ts";
import { isBehind, newestOf, newestOffered } from "./versions.ts";

const NO_CLUSTER: ObservedCluster = { members: [], strangers: [], unknownEtcdMembers: 0, first: {}, isStale: false };
const ASKED_FOR = "It was asked for.";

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
    requireControlPlane(course);
    if (request.restores) {
      plan.kubeVersion = course.version;
      restore(course);
    } else {
      requireOddEtcd(course);
      if (cluster) requireKnownCore(course);
      requireSameRoles(course);
      plan.kubeVersion = goalOf(course, request);
      if (cluster) converge(course, plan.kubeVersion, request);
      else install(course, plan.kubeVersion);
      if (request.renewCertificates) renewCertificates(course);
    }
  } catch (error) {
    if (error instanceof Unplannable) return { ...plan, fault: error.fault };
    if (!(error instanceof UnreadInstaller)) throw error;
    plan.isIncomplete = true;
  }
  const { stages, quorumRisk } = course;
  return { ...plan, quorumRisk, stages: stages.length > 0 || plan.isIncomplete ? [PREFLIGHT, ...stages] : [] };
}

/** Each step looks only at the cluster as it then is. That is why a plan made half-way is the rest of the first. */
function converge(course: Course, goal: string | undefined, request: PlanRequest): void {
  removeDead(course);
  if (goal) finishHop(course, goal, request);
  addHosts(course);
  removeLive(course, request);
  if (needsWholeRun(course)) reconfigure(course);
  if (goal) while (upgradeNext(course, goal, request));
  // An upgrade gives its nodes their variables too, so this is only for the others.
  reconfigure(course);
}

/**
 * cluster.yml gives every node one version and drains none, so a hop that is half-way ends before it runs.
 * New workers wait only for the control planes, since they may be what lets the others be drained.
 */
function finishHop(course: Course, goal: string, request: PlanRequest): void {
  const isWhole = needsWholeRun(course) || addsCore(course) || !course.leaving.every(isWorker);
  if (!isWhole && course.joining.length === 0) return;
  for (;;) {
    const { controlPlanes, version: running } = course;
    // Such a control plane may have the new kubelet already, and Kubespray cannot take that back.
    const attempted = controlPlanes.map(({ interruptedAt }) => interruptedAt);
    const version = newestOf([running, ...attempted.filter((each) => each && compareVersions(each, goal) <= 0)]);
    if (!version || !(isWhole || controlPlanes.some((plane) => isBehind(plane, version)))) return;
    if (!upgradeNext(course, version, request)) return;
  }
}

function renewCertificates(course: Course): void {
  const { controlPlanes: hosts, members } = course.roster();
  course.add({ type: "RenewCertificates", hosts, version: course.version, reason: ASKED_FOR, members });
}

/** A restore stands alone, since the cluster that it brings back may differ from the one that was observed. */
function restore(course: Course): void {
  const { etcd: hosts, members } = course.roster();
  if (hosts.length === 0) {
    // The preflight finds out whether there is a cluster to restore into.
    course.stages.push({ type: "Restore", hosts: course.definition.etcd, reason: ASKED_FOR });
    return;
  }
  if (hasQuorum(course, course.etcd)) course.snapshot("So that the restore can be undone.");
  const nodes = nodesOf(course.staying);
  const keepsNodes = [...nodes, ...nodesOf(course.leaving), ...course.cluster.strangers.map(({ node }) => node)];
  course.add(
    { type: "Restore", hosts, version: course.version, reason: ASKED_FOR, members, keepsNodes },
    { nodes, etcdMembers: hosts.length, etcdMembersDown: 0 },
  );
}

/** Where no version is named, a cluster stays at its own, and a new one gets its installer's default. */
function goalOf(
  { definition, offers, version: running }: Course,
  { kubeVersion, via = [] }: PlanRequest,
): string | undefined {
  const path = kubeVersion === undefined ? "spec.cluster" : "spec.kubeVersion";
  const named = kubeVersion ?? definition.kubeVersion;
  const byDefault = running ?? offers.find(({ image }) => image === undefined)?.defaultKubeVersion;
  const goal = named?.split(".").length === 2 ? newestOffered(offers, named, path, running) : (named ?? byDefault);
  if (goal && running && compareVersions(goal, running) < 0) {
    const message = `The cluster has nodes at ${running}, and Kubespray cannot downgrade them to ${goal}. Set kube_version to ${running} or later.`;
    throw new Unplannable("VersionDowngraded", path, message);
  }
  const beyond = via.find((version) => goal && compareVersions(version, goal) > 0);
  if (beyond)
    throw new Unplannable("VersionDowngraded", "spec.via", `${beyond} is later than ${goal}, where the change ends.`);
  return goal;
}
