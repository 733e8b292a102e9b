import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { formatId, parseId, type ResourceId } from "../resources/envelope.ts";
import { keys } from "./keys.ts";
import { loadScript } from "./script.ts";
import type { Transaction } from "./transaction.ts";

const settleScript = loadScript(new URL("settle.lua", import.meta.url));
const claimScript = loadScript(new URL("claim.lua", import.meta.url));

/** The writer's own wake-up has this long to arrive before the sweep sends another. */
const GRACE_MS = 1000;

export function markDue(tx: Transaction, cluster: ResourceId): void {
  tx.command("ZADD", keys.due, "LT", Date.now() + GRACE_MS, formatId(cluster));
  tx.command("HSET", keys.dueMarks, formatId(cluster), randomUUID());
}

export async function readDueMark(redis: Redis, cluster: ResourceId): Promise<string> {
  return (await redis.hget(keys.dueMarks, formatId(cluster))) ?? "";
}

/** Sets when the cluster is next due, or that it is not, unless it got new work since the mark was read. */
export async function settleIfUnmarked(
  redis: Redis,
  cluster: ResourceId,
  mark: string,
  next: number | undefined,
): Promise<boolean> {
  return (await settleScript(redis, [keys.due, keys.dueMarks], [formatId(cluster), mark, next ?? ""])) === 1;
}

/** Takes what is due in a sorted set. Whatever is taken comes due again when the lease ends. */
export async function claimDue(redis: Redis, key: string, leaseMs: number, most: number): Promise<string[]> {
  const now = Date.now();
  return (await claimScript(redis, [key], [now, now + leaseMs, most])) as string[];
}

export async function claimDueClusters(redis: Redis, leaseMs: number, most: number): Promise<ResourceId[]> {
  return (await claimDue(redis, keys.due, leaseMs, most)).map(parseId);
}
