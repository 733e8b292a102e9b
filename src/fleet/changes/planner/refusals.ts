// What no plan can do safely. Each of these throws an `Unplannable`.

import { KUBELET_LAG } from "../../../actions/kubespray/version.ts";
import { listed } from "../../../model/text.ts";
import { minorsAhead } from "../../../platform/kubespray/versions.ts";
import { type Course, hostsOf, isWorker } from "./course.ts";
import { type Member, Unplannable } from "./model.ts";

function refuse(code: string, message: string): never {
  throw new Unplannable(code, "spec.cluster", message);
}

/** Whether more than half of etcd's members are up. The preflight judges those that are no known host. */
export function hasQuorum({ cluster }: Course, members: Member[]): boolean {
  return members.filter(({ isAlive }) => !isAlive).length < (members.length + cluster.unknownEtcdMembers) / 2;
}

export function requireControlPlane({ definition }: Course): void {
  if (definition.controlPlanes.length > 0) return;
  refuse("GroupMissing", "No host is in the group kube_control_plane, which a change needs.");
}

/** An even number that the cluster has already is not the change's doing, so the guard rails judge that. */
export function requireOddEtcd({ definition: { etcd: wanted }, etcd }: Course): void {
  const isAsItIs = etcd.length === wanted.length && etcd.every(({ host }) => wanted.includes(host));
  if (wanted.length % 2 === 1 || isAsItIs) return;
  const message = `etcd would have ${wanted.length} members (${listed(wanted)}), and Kubespray refuses an even number.`;
  refuse("EtcdMembersEven", `${message} List one more, or one less.`);
}

/** With a new host first, Kubespray would make new certificate authorities, and so a second cluster. */
export function requireKnownCore({ controlPlanes, etcd }: Course): void {
  if (controlPlanes.length > 0 && etcd.length > 0) return;
  const role = controlPlanes.length === 0 ? "control planes" : "members of etcd";
  const message = `None of the cluster's ${role} is a host that its inventory has listed, so nothing can join through one.`;
  refuse("FirstControlPlaneChanged", `${message} List them under the names or addresses that they have.`);
}

export function requireSameRoles({ definition: { controlPlanes, etcd, nodes }, staying }: Course): void {
  const isNode = new Set(nodes);
  const differs = ({ host, node, isControlPlane, isEtcd }: Member): boolean =>
    isEtcd !== etcd.includes(host) ||
    (node !== undefined && (!isNode.has(host) || isControlPlane !== controlPlanes.includes(host)));
  const moved = hostsOf(staying.filter(differs));
  if (moved.length === 0) return;
  const advice = "Take each out of the inventory and run a change, and then list it in its new groups and run another.";
  refuse("RolesDiffer", `Kubespray cannot change the roles of a host in place: ${listed(moved)}. ${advice}`);
}

/** For a control plane or a member of etcd. */
export function requireRemovable(course: Course, member: Member): void {
  const { etcd, controlPlanes, cluster } = course;
  const others = (group: Member[]): Member[] => group.filter((each) => each !== member);
  const down = listed(hostsOf(etcd.filter(({ isAlive }) => !isAlive)));
  const found = `Of etcd's ${etcd.length + cluster.unknownEtcdMembers} members, these are down: ${down}.`;
  if (!hasQuorum(course, etcd)) {
    const advice = "Bring one back, or run recover-control-plane.yml.";
    refuse("EtcdQuorumLost", `${found} The rest are no quorum, so none can be removed. ${advice}`);
  }
  if ([controlPlanes, etcd].some((group) => group.includes(member) && !others(group).some(({ isAlive }) => isAlive))) {
    const message = `No other control plane or member of etcd is up, so Kubespray cannot remove ${member.host}.`;
    refuse("RemovesFirstControlPlane", `${message} Bring one back, or run reset.yml and install anew.`);
  }
  if (!hasQuorum(course, others(etcd)))
    refuse("EtcdQuorumLost", `${found} Without ${member.host}, the rest would be no quorum. Bring one back first.`);
}

/** Judges the nodes that the plan does not upgrade. No kubelet may be newer than any API server. */
export function requireSkew({ cluster, leaving }: Course, version: string): void {
  const lagging = [...leaving.filter(isWorker), ...cluster.strangers].filter(
    (node) => node.version && minorsAhead(version, node.version) > (node.isControlPlane ? 0 : KUBELET_LAG),
  );
  if (lagging.length === 0) return;
  const names = listed(lagging.flatMap(({ node }) => node ?? []));
  const message = `${names} would be too far behind ${version}, and the inventory does not list them.`;
  refuse("VersionSkew", `${message} List or delete them first.`);
}
