// The stages that take nodes to a newer version.

import { listed } from "../../../model/text.ts";
import { batchesOf } from "./batches.ts";
import { type Course, hostsOf, nodesOf } from "./course.ts";
import type { Member, PlanRequest } from "./model.ts";
import { requireSkew } from "./refusals.ts";
import { hopTowards } from "./versions.ts";

const isInterrupted = ({ interruptedAt }: Member): boolean => interruptedAt !== undefined;

/**
 * Plans the next control plane on the way to `goal`, or else the workers of that hop. Returns false if every node is
 * there. Each call takes some node to a newer version or ends its interrupted upgrade, so a loop over it ends.
 */
export function upgradeNext(course: Course, goal: string, { via, batchSize }: PlanRequest): boolean {
  const hop = hopTowards(course.active, goal, { via, offers: course.offers });
  if (!hop) return false;
  const { version, due } = hop;
  requireSkew(course, version);
  const last = course.stages.at(-1);
  if (last?.type !== "Upgrade" || last.version !== version) course.snapshot(`Before the upgrade to ${version}.`);
  const plane = nextControlPlane(course, due);
  const batches = plane
    ? [[plane]]
    : [due.filter(isInterrupted), due.filter((node) => !isInterrupted(node))].flatMap((workers) =>
        batchesOf(workers, batchSize, course.definition),
      );
  for (const batch of batches) upgrade(course, batch, version);
  return true;
}

/** Only the first runs `kubeadm upgrade apply`, so it leads. One that is out is mended before another is taken out. */
function nextControlPlane(course: Course, due: Member[]): Member | undefined {
  const planes = due.filter(({ isControlPlane }) => isControlPlane);
  const [first] = course.roster({ mending: planes }).controlPlanes;
  return (
    planes.find(({ host }) => host === first) ??
    planes.find((plane) => isInterrupted(plane) || !plane.isAlive) ??
    planes[0]
  );
}

function upgrade(course: Course, batch: Member[], version: string): void {
  const [hosts, roster] = [hostsOf(batch), course.roster({ mending: batch })];
  const isAgain = batch.some(isInterrupted);
  const isFirst = hosts[0] === roster.controlPlanes[0];
  // Members of etcd that are no nodes go with the first control plane. Kubespray restarts a minority at a time.
  const beside = isFirst ? separateEtcd(course) : [];
  const run = course.run(version, roster, {
    playbook: "upgrade-cluster.yml",
    limit: [...hosts, ...hostsOf(beside)],
    // Otherwise Kubespray takes the cordon that it left for a person's, and neither drains the node nor uncordons it.
    variables: { serial: hosts.length, ...(isAgain && { upgrade_node_always_cordon: true }) },
  });
  const reason = isAgain ? `An upgrade of ${listed(hosts)} did not finish.` : describe(batch);
  for (const member of batch) {
    member.version = version;
    member.interruptedAt = undefined;
    if (isAgain) member.isCordoned = false;
  }
  course.configure([...batch, ...beside]);
  course.add(
    { type: "Upgrade", hosts, reason, isFirstControlPlane: isFirst, ...run },
    { nodes: nodesOf(batch), kubeVersion: version },
  );
}

/** A host that is still to become a node is left out, since upgrade-cluster.yml would try to drain it. */
function separateEtcd({ active, joining }: Course): Member[] {
  return active.filter(({ host, node }) => node === undefined && !joining.includes(host));
}

function describe(batch: Member[]): string {
  const names = listed(hostsOf(batch));
  const versions = [...new Set(batch.map(({ version }) => version))].join(" and ");
  if (batch.length > 1) return `The workers ${names} run ${versions}.`;
  return `The ${batch[0]?.isControlPlane ? "control plane" : "worker"} ${names} runs ${versions}.`;
}
