import { formatId, type ResourceId } from "../../model/envelope.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";

/** Schedules a probe now. A cluster that turns out to have no kubeconfig is removed from the schedule. */
export function askForProbe(tx: Transaction, cluster: ResourceId): void {
  tx.command("ZADD", keys.probes, 0, formatId(cluster));
}

/** Schedules a probe now, but only if the cluster is already on the schedule. */
export function hastenProbe(tx: Transaction, cluster: ResourceId): void {
  tx.command("ZADD", keys.probes, "XX", 0, formatId(cluster));
}

const SOON_MS = 5000;

/** Brings a scheduled probe forward. However often it is called, probes stay some seconds apart. */
export async function probeSoon(store: Store, cluster: ResourceId): Promise<void> {
  await store.redis.zadd(keys.probes, "XX", "LT", store.now() + SOON_MS, formatId(cluster));
}

/** Makes the cluster due for a pass now, but only if it follows its definition. */
export function hastenFollowing(tx: Transaction, cluster: ResourceId): void {
  tx.command("ZADD", keys.dueFollowers, "XX", 0, formatId(cluster));
}

export function stopProbing(tx: Transaction, cluster: ResourceId): void {
  tx.command("ZREM", keys.probes, formatId(cluster));
  tx.writeCell(keys.health(cluster), undefined);
}

/** Claims the clusters that are due and schedules their next probes, so a worker's crash loses only one probe. */
export function claimProbes(store: Store, { most, everyMs }: { most: number; everyMs: number }): Promise<string[]> {
  return store.transact(async (tx) => {
    const now = store.now();
    const scored = await store.redis.zrangebyscore(keys.probes, "-inf", now, "WITHSCORES", "LIMIT", 0, most);
    const due = scored.filter((_, index) => index % 2 === 0);
    for (const [index, id] of due.entries()) {
      // Add jitter, so that clusters that were created together are not always probed together.
      const next = Math.round(now + everyMs * (0.9 + Math.random() / 5));
      tx.requireEqual(["ZSCORE", keys.probes, id], scored[index * 2 + 1] ?? "");
      tx.command("ZADD", keys.probes, "XX", next, id);
    }
    return due;
  });
}
