import type { ClusterContext } from "../../clusters/context.ts";
import { assess } from "../../clusters/health/observed.ts";
import { endpointsOf } from "../../clusters/hosts/endpoints.ts";
import { rememberInventory, rememberReplaced } from "../../clusters/hosts/former.ts";
import { claimHosts } from "../../clusters/hosts/host-index.ts";
import { readHostTable } from "../../clusters/hosts/table.ts";
import { NO_HOSTS } from "../../clusters/inventory/resolve.ts";
import { clusters, clusterTerms } from "../../clusters/kind.ts";
import type { ClusterSpec } from "../../clusters/schema.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { Problem, unlessProblem } from "../../model/problem.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import type { Plan } from "../planning/plan.ts";
import type { OperationSpec } from "../record/spec.ts";

/** Updates the host index and the conditions. An unreadable inventory is indexed at its next operation. */
export async function indexHosts({ store, outside }: Engine, tx: Transaction, id: ResourceId): Promise<void> {
  const cluster = await tx.read(clusters, id);
  if (!cluster || cluster.metadata.deletionTimestamp) return;
  const reader = new SourceReader(store, tx, outside);
  await assess({ tx, reader }, id);
  try {
    await rememberInventory({ store, tx, reader, cluster: id });
    const [first] = await readHostTable(tx, reader, cluster);
    await claimHosts({ store, tx, cluster: id }, endpointsOf(first?.inventory ?? NO_HOSTS));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
}

/** Call it after an edit, and before `indexHosts`. */
export async function noteReplaced(
  { store, outside }: Engine,
  tx: Transaction,
  cluster: ResourceId,
  replaced: ClusterSpec,
): Promise<void> {
  const reader = new SourceReader(store, tx, outside);
  await rememberReplaced({ store, tx, reader, cluster }, replaced).catch(unlessProblem);
}

/** `replaced` is the inventory that the ConfigMap had. */
export async function indexHostsIn(
  engine: Engine,
  tx: Transaction,
  configMap: ResourceId,
  replaced?: string,
): Promise<void> {
  for (const id of await engine.store.indexed(clusters, clusterTerms.hostsIn(configMap))) {
    if (replaced && (await tx.read(clusters, id)))
      await noteReplaced(engine, tx, id, { ...(await tx.readBody(clusters, id)), inventory: replaced });
    await indexHosts(engine, tx, id);
  }
}

/** Indexes hosts at submission, since the service does not see edits in Git, or to a ConfigMap in Kubernetes. */
export async function indexPlannedHosts(
  { outside }: Engine,
  context: ClusterContext,
  spec: OperationSpec,
  { hosts, endpoints }: Pick<Plan, "hosts" | "endpoints">,
): Promise<void> {
  if (spec.hostsConfRef || hosts.length === 0) return;
  const reader = new SourceReader(context.store, context.tx, outside);
  await rememberInventory({ ...context, reader }).catch(unlessProblem);
  if (spec.varsConfRef || spec.vars || spec.members || endpoints.size === 0) return;
  const state = (await context.tx.read(clusters, context.cluster))?.state;
  if (state?.hostsConfRef ?? state?.inventoryGit) await claimHosts(context, endpoints);
}
