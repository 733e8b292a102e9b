import type { Redis } from "ioredis";
import type { AttemptRef } from "../../runners/runner.ts";
import { claimDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import type { Transaction } from "../../store/transaction.ts";

// An open attempt needs a worker to read its log, and afterwards to clean up. A lease spreads that work, and
// nothing depends on its being exclusive. A score of 0 means that no worker has seen the latest news.

const leaseScript = loadScript(new URL("lease.lua", import.meta.url));
const joinScript = loadScript(new URL("join-collectors.lua", import.meta.url));

export const LEASE_MS = 6000;

/** Moving a log costs a connection, so a small difference between workers is left as it is. */
const SLACK = { share: 0.1, attempts: 2 };

function memberOf({ id, cluster, operation }: AttemptRef): string {
  return [cluster.namespace, cluster.name, operation, id].join("/");
}

export function openAttempt(tx: Transaction, ref: AttemptRef): void {
  tx.command("ZADD", keys.openAttempts, "NX", 0, memberOf(ref));
}

/** Takes it from a worker that may be waiting on a dead node, or that thinks it is done. */
export function reopenAttempt(tx: Transaction, ref: AttemptRef): void {
  tx.command("ZADD", keys.openAttempts, 0, memberOf(ref));
}

export async function isOpen(redis: Redis, ref: AttemptRef): Promise<boolean> {
  return (await redis.zscore(keys.openAttempts, memberOf(ref))) !== null;
}

export async function claimAttempts(redis: Redis, most: number): Promise<AttemptRef[]> {
  return (await claimDue(redis, keys.openAttempts, LEASE_MS, most)).map((member) => {
    const [namespace = "", name = "", operation = "", id = ""] = member.split("/");
    return { id, cluster: { namespace, name }, operation };
  });
}

/** Extends the leases, or with no end closes the attempts. Returns, for each, whether it was still leased. */
export async function setLeases(redis: Redis, refs: AttemptRef[], end: number | undefined): Promise<boolean[]> {
  const held = (await leaseScript(redis, [keys.openAttempts], [end ?? "", ...refs.map(memberOf)])) as number[];
  return held.map(Boolean);
}

/** How many of the attempts that a collector holds are better left to the others. It must ask often, to be counted. */
export async function surplusOf(redis: Redis, collector: string, held: number): Promise<number> {
  const open = await redis.zcard(keys.openAttempts);
  if (open <= 2 * SLACK.attempts) return 0;
  const collectors = (await joinScript(redis, [keys.collectors], [collector, Date.now(), LEASE_MS / 2])) as number;
  const share = Math.ceil(open / collectors);
  return held > share * (1 + SLACK.share) + SLACK.attempts ? held - share : 0;
}
