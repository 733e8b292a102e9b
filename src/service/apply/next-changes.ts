// Finds the clusters whose definitions a dry run has changed, and gives each item the changes that would follow.

import pLimit from "p-limit";
import { type Caller, may } from "../../access/rights.ts";
import { type ClusterState, clusters, clusterTerms } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import type { AppliedItem, NextChange } from "../../fleet/apply-result.ts";
import { foreseeChange } from "../../fleet/following/foresee.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import type { FindingCode } from "../../model/findings.ts";
import { configMaps, secrets } from "../../sources/kinds.ts";
import { type Stored, terms } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { sourcesIn } from "../kinds/references.ts";

/** A plan may wait for Git or Vault. */
const PLANS_AT_ONCE = 8;

const UNSEEN =
  "Clusters in namespaces that you cannot read take hosts or variables from it. Their changes are not shown.";

type Cluster = Stored<ClusterState>;

const isEdited = ({ outcome }: AppliedItem): boolean => outcome === "created" || outcome === "configured";

/** Each cluster is planned once: on its own item if it has one, and otherwise on that of its first edited source. */
export async function withNextChanges(
  engine: Engine,
  tx: Transaction,
  items: AppliedItem[],
  { caller, acknowledge }: { caller: Caller; acknowledge?: FindingCode[] },
): Promise<AppliedItem[]> {
  const ownItems = new Map(items.filter(({ kind }) => kind === clusters.kind).map((item) => [formatId(item), item]));
  // A new change among the documents is the one that follows, and its item has the plan.
  const taken = new Set(
    items.flatMap(({ namespace, changePlan }) => (changePlan ? formatId({ namespace, name: changePlan.cluster }) : [])),
  );
  const [due, withUnseen] = [[] as { item: AppliedItem; cluster: Cluster }[], new Set<AppliedItem>()];
  for (const [item, affected] of await affectedBy(engine.store, tx, items.filter(isEdited))) {
    for (const cluster of affected) {
      const id = formatId(cluster.metadata);
      if (!may(caller, { role: "viewer" }, cluster.metadata.namespace)) withUnseen.add(item);
      else if (!taken.has(id)) due.push({ item: ownItems.get(id) ?? item, cluster });
      taken.add(id);
    }
  }
  const planned = await pLimit(PLANS_AT_ONCE).map(due, async ({ item, cluster }) => ({
    item,
    next: await foreseeChange(engine, tx, { cluster, caller, acknowledge }),
  }));
  const byItem = new Map<AppliedItem, NextChange[]>();
  for (const { item, next } of planned) byItem.set(item, [...(byItem.get(item) ?? []), next]);
  return items.map((item) => ({
    ...item,
    nextChanges: byItem.get(item),
    warnings: withUnseen.has(item) ? [...(item.warnings ?? []), UNSEEN] : item.warnings,
  }));
}

/** For each item, the clusters that it defines or gives hosts or variables, as the apply leaves them. */
async function affectedBy(store: Store, tx: Transaction, edited: AppliedItem[]): Promise<Map<AppliedItem, Cluster[]>> {
  // No index says which clusters take variables from a Secret.
  const hasSecret = edited.some(({ kind }) => kind === secrets.kind);
  const all = hasSecret ? await store.heads(clusters, await store.indexed(clusters, terms.all)) : [];
  const takers = all.filter(({ state }) => state.varsFrom);
  const idsOf = async (item: AppliedItem): Promise<ResourceId[]> => {
    if (item.kind === clusters.kind) return [item];
    if (item.kind === configMaps.kind) return store.indexed(clusters, clusterTerms.hostsIn(item));
    if (item.kind !== secrets.kind) return [];
    const takesFromIt = ({ metadata, state }: Cluster): boolean =>
      sourcesIn(state.varsFrom, metadata.namespace).some((source) => formatId(source) === formatId(item));
    return takers.filter(takesFromIt).map(({ metadata }) => metadata);
  };
  const affected = new Map<AppliedItem, Cluster[]>();
  for (const item of edited) {
    const found = await Promise.all((await idsOf(item)).map((id) => tx.read(clusters, id)));
    affected.set(
      item,
      found.filter((cluster): cluster is Cluster => cluster !== undefined && !cluster.metadata.deletionTimestamp),
    );
  }
  return affected;
}
