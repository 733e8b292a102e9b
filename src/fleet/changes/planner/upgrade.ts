import { KUBELET_LAG } from "../../../actions/kubespray/version.ts";
import { listed } from "../../../model/text.ts";
import { minorsAhead } from "../../../platform/kubespray/versions.ts";
import { batchesOf } from "./batches.ts";
import type { Course } from "./course.ts";
import { type Member, type PlanRequest, Unplannable } from "./model.ts";
import { isBehind, nextHop } from "./versions.ts";

/** Takes the nodes to a version, one hop after another. */
export function upgradeTo(course: Course, goal: string, request: PlanRequest): void {
  const nodes = course.active.filter(({ node }) => node !== undefined);
  const next = (): string | undefined => nextHop(nodes, goal, { via: request.via, offers: course.offers });
  for (let version = next(); version !== undefined; version = next()) hop(course, nodes, version, request);
}

function requireSkew({ cluster, leaving, active }: Course, version: string): void {
  const left = [...leaving.filter((member) => !active.includes(member)), ...cluster.strangers];
  const lagging = left.filter(
    (node) => node.version && minorsAhead(version, node.version) > (node.isControlPlane ? 1 : KUBELET_LAG),
  );
  if (lagging.length === 0) return;
  const names = listed(lagging.flatMap(({ node }) => node ?? []));
  const message = `${names} would be too far behind ${version}, and the inventory does not list them. List or delete them first.`;
  throw new Unplannable("VersionSkew", "spec.cluster", message);
}

function hop(course: Course, nodes: Member[], version: string, { batchSize }: PlanRequest): void {
  requireSkew(course, version);
  const behind = new Map(nodes.filter((node) => isBehind(node, version)).map((node) => [node.host, node]));
  const roster = course.roster({ keepsFirst: true });
  const workers = [...behind.values()].filter(({ isControlPlane }) => !isControlPlane);
  const batches = (areInterrupted: boolean): string[][] => {
    const hosts = workers.flatMap(({ host, interruptedAt }) =>
      (interruptedAt !== undefined) === areInterrupted ? host : [],
    );
    return batchesOf(hosts, batchSize, course.definition);
  };
  const planes = roster.controlPlanes.filter((host) => behind.has(host)).map((host) => [host]);
  course.snapshot(`Before the upgrade to ${version}.`);
  for (const hosts of [...planes, ...batches(true), ...batches(false)]) {
    const batch = hosts.flatMap((host) => behind.get(host) ?? []);
    const isAgain = batch.some(({ interruptedAt }) => interruptedAt !== undefined);
    // Members of etcd that are no nodes go with the first control plane. Kubespray restarts a minority at a time.
    const beside = hosts[0] === roster.controlPlanes[0] ? course.active.filter(({ node }) => node === undefined) : [];
    const run = course.run(version, roster, {
      playbook: "upgrade-cluster.yml",
      limit: [...hosts, ...beside.map(({ host }) => host)],
      // Otherwise Kubespray takes the cordon that it left for a person's, and neither drains the node nor uncordons it.
      variables: { serial: hosts.length, ...(isAgain && { upgrade_node_always_cordon: true }) },
    });
    const reason = reasonFor(batch, isAgain);
    for (const member of batch)
      Object.assign(member, { version, interruptedAt: undefined, isCordoned: member.isCordoned && !isAgain });
    course.configure([...batch, ...beside]);
    const expected = { nodes: batch.flatMap(({ node }) => node ?? []), kubeVersion: version };
    course.add({ type: "Upgrade", hosts, reason, ...run }, expected, roster);
  }
}

function reasonFor(batch: Member[], isAgain: boolean): string {
  const names = listed(batch.map(({ host }) => host));
  if (isAgain) return `An upgrade of ${names} did not finish.`;
  const versions = [...new Set(batch.map(({ version }) => version))].join(" and ");
  const subject =
    batch.length > 1
      ? `The workers ${names} run`
      : `The ${batch[0]?.isControlPlane ? "control plane" : "worker"} ${names} runs`;
  return `${subject} ${versions}.`;
}
