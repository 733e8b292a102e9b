import { artifactSets, artifactTerms } from "../../artifacts/record.ts";
import { type ClusterState, clusters, requireCluster } from "../../clusters/kind.ts";
import type { ClusterSpec } from "../../clusters/schema.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { conflict } from "../../model/problem.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { readLane } from "../lanes/lane.ts";
import { operations, operationTerms } from "../record/record.ts";
import { erase } from "./delete.ts";

const BATCH = 100;

export async function deleteCluster(engine: Engine, id: ResourceId): Promise<Listed<ClusterState, ClusterSpec>> {
  const deleted = await engine.store.transact((tx) => markClusterDeleted(engine, tx, id));
  await purgeCluster(engine, id);
  return deleted;
}

/** The mark refuses new operations, and lets a worker purge the cluster if this process dies. */
export async function markClusterDeleted(
  engine: Engine,
  tx: Transaction,
  id: ResourceId,
): Promise<Listed<ClusterState, ClusterSpec>> {
  const cluster = await requireCluster(tx, id);
  const unfinished = (await readLane(engine.store, id)).map(({ name }) => name);
  if (unfinished.length > 0) {
    throw conflict(
      "InUse",
      `Cluster "${id.name}" has unfinished operations, such as "${unfinished[0]}". Wait, or cancel them.`,
    );
  }
  await requireNoDependents(engine, id);
  tx.requireEqual(["ZCARD", keys.lane(id)], 0);
  tx.essential = true;
  markDue(tx, id);
  const metadata = { deletionTimestamp: new Date(tx.now()).toISOString(), ...cluster.metadata };
  return { head: tx.put(clusters, { metadata, state: cluster.state }), shown: await tx.readShown(clusters, id) };
}

async function requireNoDependents({ store }: Engine, cluster: ResourceId): Promise<void> {
  const kept = await store.indexed(operations, operationTerms.owned(cluster));
  const sets = await store.indexed(artifactSets, artifactTerms.ofCluster(cluster));
  const [taker] = (
    await Promise.all(sets.map((id) => store.redis.smembers(keys.neededBy(artifactSets.plural, id))))
  ).flat();
  if (taker)
    throw conflict("InUse", `The unfinished operation "${taker}" takes an artifact of cluster "${cluster.name}".`);
  const users = await Promise.all(kept.map((id) => store.redis.smembers(keys.neededBy(operations.plural, id))));
  const [user] = users.flat();
  if (user) throw conflict("InUse", `The unfinished operation "${user}" comes after one of cluster "${cluster.name}".`);
}

export async function purgeCluster({ store, attachments }: Engine, id: ResourceId): Promise<void> {
  for (let isGone = false; !isGone; ) {
    isGone = await store.transact(async (tx) => {
      const cluster = await tx.read(clusters, id);
      if (!cluster?.metadata.deletionTimestamp) return true;
      tx.essential = true;
      const owned = await store.indexed(operations, operationTerms.owned(id), BATCH);
      for (const record of await Promise.all(owned.map((each) => tx.read(operations, each)))) {
        if (record) await erase(tx, record);
      }
      if (owned.length === BATCH) return false;
      for (const attachment of Object.values(attachments)) await attachment.remove(tx, id, store);
      tx.erase(clusters, cluster);
      return true;
    });
  }
}
