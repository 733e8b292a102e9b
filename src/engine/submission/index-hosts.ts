import type { ClusterContext } from "../../clusters/context.ts";
import { assess } from "../../clusters/health/observed.ts";
import { type Endpoints, endpointsOf } from "../../clusters/hosts/endpoints.ts";
import { rememberInventory } from "../../clusters/hosts/former.ts";
import { claimHosts } from "../../clusters/hosts/host-index.ts";
import { readHostTable } from "../../clusters/hosts/table.ts";
import { NO_HOSTS } from "../../clusters/inventory/resolve.ts";
import { clusters, clusterTerms } from "../../clusters/kind.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { Problem, unlessProblem } from "../../model/problem.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import type { OperationSpec } from "../record/spec.ts";

/** Updates the host index and the conditions. An unreadable inventory is indexed at its next operation. */
export async function indexHosts({ store, outside }: Engine, tx: Transaction, id: ResourceId): Promise<void> {
  const cluster = await tx.read(clusters, id);
  if (!cluster || cluster.metadata.deletionTimestamp) return;
  const reader = new SourceReader(store, tx, outside);
  await assess({ tx, reader }, id);
  try {
    const [first] = await readHostTable(tx, reader, cluster);
    await claimHosts({ store, tx, cluster: id }, endpointsOf(first?.inventory ?? NO_HOSTS));
    await rememberInventory({ store, tx, reader, cluster: id });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
}

export async function indexHostsIn(engine: Engine, tx: Transaction, configMap: ResourceId): Promise<void> {
  const users = await engine.store.indexed(clusters, clusterTerms.hostsIn(configMap));
  for (const id of users) await indexHosts(engine, tx, id);
}

/** Indexes hosts at submission, since the service does not see edits in Git, or to a ConfigMap in Kubernetes. */
export async function indexPlannedHosts(
  { outside }: Engine,
  context: ClusterContext,
  spec: OperationSpec,
  endpoints: Endpoints,
): Promise<void> {
  if (spec.hostsConfRef || spec.varsConfRef || spec.members || endpoints.size === 0) return;
  await rememberInventory({ ...context, reader: new SourceReader(context.store, context.tx, outside) }).catch(
    unlessProblem,
  );
  if (spec.vars) return;
  const state = (await context.tx.read(clusters, context.cluster))?.state;
  if (state?.hostsConfRef ?? state?.inventoryGit) await claimHosts(context, endpoints);
}
