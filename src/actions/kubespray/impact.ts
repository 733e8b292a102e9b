import { z } from "zod";
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import { resetsNodes, textOf } from "../../clusters/inventory/kubespray-variables.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import { listed, listSome } from "../../model/text.ts";
import { resetsAll } from "./playbook-rules.ts";
import type { LifecycleRun } from "./playbook-run.ts";

/** The fields in which a plan describes the impact of a valid step. */
export const impactFields = {
  impact: z.string().optional().meta({ description: "What it destroys, or takes down." }),
  batches: z.array(z.array(z.string())).optional().meta({ description: "An upgrade's hosts that go down together." }),
};
type Impact = z.infer<z.ZodObject<typeof impactFields>>;

const WIPED = "every container and image, the kubelet's volumes, the certificates and the network's settings";

export function impactOf(run: LifecycleRun): Impact {
  const { lifecycle, inventory, hosts } = run;
  if (!hosts || hosts.length === 0 || run.isPartial) return {};
  if (lifecycle === "upgrade-cluster.yml") return upgradeImpact(run, hosts);
  const reached = new Set(hosts);
  const [nodes, etcd] = [membersOf(inventory, "k8s_cluster", "etcd"), membersOf(inventory, "etcd")].map((group) =>
    group.filter((host) => reached.has(host)),
  ) as [string[], string[]];
  const data = etcd.length > 0 ? ` It deletes etcd's data on ${listed(etcd)}.` : "";
  const wipe = `It wipes Kubernetes from ${listed(nodes)}: ${WIPED}.${data}`;
  if (lifecycle === "remove-node.yml") {
    const removal = `It drains ${listed(hosts)}, and deletes each node.`;
    return { impact: resetsNodes(run.read(hosts[0] ?? "", "reset_nodes")) ? `${removal} ${wipe}` : removal };
  }
  if (lifecycle !== "reset.yml") return {};
  const loss = "This destroys the cluster, with all of its workloads, Secrets and Helm releases. Nothing is backed up.";
  return { impact: `${resetsAll(run) ? loss : "No node is drained first."} ${wipe}` };
}

function upgradeImpact({ inventory }: LifecycleRun, hosts: string[]): Impact {
  const batches = upgradeBatches(inventory, hosts);
  if (!batches) return { impact: "Control planes go down one at a time, and then as many workers as serial says." };
  if (batches.length === 0) return {};
  const order = listSome(
    batches.map((batch) => `[${listed(batch)}]`),
    12,
  );
  return { batches, impact: `Each of these batches is drained and goes down together, in turn: ${order}.` };
}

/**
 * Returns the hosts that an upgrade drains together, in order: one control plane at a time, and then `serial` workers,
 * or a fifth of them. Returns undefined if only Ansible can evaluate `serial`.
 */
export function upgradeBatches(inventory: ResolvedInventory, reached: readonly string[]): string[][] | undefined {
  const [within, controlPlanes] = [new Set(reached), new Set(membersOf(inventory, "kube_control_plane"))];
  const workers = membersOf(inventory, "kube_node", "calico_rr").filter(
    (host) => within.has(host) && !controlPlanes.has(host),
  );
  const sizes = [inventory.extraVariableOf("serial") ?? "20%"].flat().map((size) => batchSize(size, workers.length));
  if (sizes.length === 0 || sizes.some(Number.isNaN)) return undefined;
  const batches = [...controlPlanes].filter((host) => within.has(host)).map((host) => [host]);
  for (let at = 0, index = 0; at < workers.length; index++) {
    const size = sizes[index] ?? sizes.at(-1) ?? 1;
    batches.push(workers.slice(at, at + size));
    at += size;
  }
  return batches;
}

/** As in Ansible, a percentage is rounded down but not to zero, and a count under 1 means all hosts. */
function batchSize(serial: unknown, hosts: number): number {
  const [, digits, percent] = /^(-?\d+)(%?)$/.exec(textOf(serial)) ?? [];
  const size = percent ? Math.trunc((Number(digits) / 100) * hosts) || 1 : Number(digits);
  return size <= 0 ? hosts : size;
}
