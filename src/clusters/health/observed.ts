// What is stored of a cluster's nodes, and the conditions that follow from it.

import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { unlessProblem } from "../../model/problem.ts";
import type { SourceReader } from "../../sources/source-reader.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { readHostTable } from "../hosts/table.ts";
import type { ResolvedInventory } from "../inventory/resolve.ts";
import { clusters } from "../kind.ts";
import { type Evidence, verdictsOf } from "./conditions.ts";
import { type Observation, type ObservedNode, withHosts } from "./nodes.ts";
import { hastenFollowing, probeSoon } from "./schedule.ts";
import { type ClusterFacts, CONDITION_TYPES, type Health, type NodeList } from "./schema.ts";

/** The summary is stored apart from the nodes, so that listing clusters does not read every node. */
type Summary = Pick<ClusterFacts, "nodes" | "conditions">;

export function readHealth(tx: Transaction, cluster: ResourceId): Promise<Health | undefined> {
  return tx.readCell<Health>(keys.health(cluster));
}

export function readObservation(tx: Transaction, cluster: ResourceId): Promise<Observation | undefined> {
  return tx.readCell<Observation>(keys.observation(cluster));
}

/** While work runs on the cluster, a reader also brings its next probe forward, so as to see an upgrade move. */
export async function readNodes(
  store: Store,
  cluster: ResourceId,
  { isBusy }: { isBusy: boolean },
): Promise<NodeList["items"]> {
  if (isBusy) await probeSoon(store, cluster);
  const { nodes = [] } = (await readObservation(store.view(), cluster)) ?? {};
  return nodes.map(({ addresses: _addresses, ...node }) => node);
}

export async function readSummary(tx: Transaction, cluster: ResourceId): Promise<Summary> {
  const stored = await tx.readCell<Summary>(keys.conditions(cluster));
  return stored ?? summaryOf({ probe: await readHealth(tx, cluster) });
}

export function forgetObservation(tx: Transaction, cluster: ResourceId): void {
  tx.writeCell(keys.observation(cluster), undefined);
  tx.writeCell(keys.conditions(cluster), undefined);
}

/** Compares an observation with the cluster's definition, and stores it and the result. Defaults to the last one. */
export async function assess(
  { tx, reader }: { tx: Transaction; reader: SourceReader },
  cluster: ResourceId,
  fresh?: Observation,
): Promise<void> {
  const [before, probe] = await Promise.all([readObservation(tx, cluster), readHealth(tx, cluster)]);
  const seen = fresh ?? before;
  if (!seen && !probe) return;
  const inventory = seen?.nodes && (await inventoryOf(tx, reader, cluster));
  const observation = seen?.nodes && inventory ? { ...seen, nodes: withHosts(seen.nodes, inventory) } : seen;
  if (canonicalJson(observation) !== canonicalJson(before)) tx.writeCell(keys.observation(cluster), observation);

  const last = await tx.readCell<Summary>(keys.conditions(cluster));
  const { nodes, conditions } = summaryOf({ observation, probe, inventory });
  const dated = conditions.map((condition) => {
    const same = last?.conditions.find(({ type, status }) => type === condition.type && status === condition.status);
    return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? new Date().toISOString() };
  });
  if (canonicalJson({ nodes, conditions: dated }) === canonicalJson(last)) return;
  tx.writeCell(keys.conditions(cluster), { nodes, conditions: dated });
  tx.touch(clusters, cluster);
  hastenFollowing(tx, cluster);
}

async function inventoryOf(
  tx: Transaction,
  reader: SourceReader,
  id: ResourceId,
): Promise<ResolvedInventory | undefined> {
  const cluster = await tx.read(clusters, id);
  return cluster && (await readHostTable(tx, reader, cluster).catch(unlessProblem))?.[0]?.inventory;
}

function summaryOf(evidence: Evidence): Summary {
  const verdicts = verdictsOf(evidence);
  const { nodes, operation } = evidence.observation ?? {};
  return {
    nodes: nodes && { ...countsOf(nodes), operation },
    conditions: CONDITION_TYPES.map((type) => ({ type, ...verdicts[type] })),
  };
}

function countsOf(nodes: ObservedNode[]): NonNullable<Summary["nodes"]> {
  const versions = new Map<string, number>();
  for (const { version } of nodes) versions.set(version, (versions.get(version) ?? 0) + 1);
  return {
    total: nodes.length,
    ready: nodes.filter((node) => node.ready).length,
    cordoned: nodes.filter((node) => node.cordoned).length,
    versions: Object.fromEntries(versions),
  };
}
