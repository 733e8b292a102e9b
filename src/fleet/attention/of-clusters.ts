// What is wrong with a cluster itself, and which of its operations have failed.

import { readHealth, readSummary } from "../../clusters/health/observed.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { isWhollyHeld } from "../../engine/lanes/lane.ts";
import { operations, operationTerms } from "../../engine/record/record.ts";
import { readFollowing } from "../../engine/submission/following.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { OUTDATED } from "../../model/phases.ts";
import { isoTime } from "../../model/time.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Failures, readFailures, readStoredFailures, stillStanding } from "./failures.ts";
import type { Trouble } from "./schema.ts";

const EXPIRY_NOTICE_MS = 30 * 86_400_000;

type Found = Pick<Trouble, "reason" | "message" | "time" | "occurrence">;

export async function troublesOfCluster(engine: Engine, id: ResourceId): Promise<Trouble[]> {
  const tx = engine.store.view();
  const [health, following, failures] = await Promise.all([
    healthTroubles(tx, id),
    followingTroubles(tx, id),
    failuresOf(engine, tx, id),
  ]);
  const own = { kind: "Cluster", namespace: id.namespace, name: id.name, cluster: id.name } as const;
  const failed = (await stillStanding(engine, id, failures.open)).map(
    ({ name, uid, attempt, reason, message = "", endTime, rollout, change, isRefusal }): Trouble => ({
      ...own,
      kind: isRefusal ? "Rollout" : "ClusterOperation",
      name,
      reason: reason === OUTDATED ? reason : "Failed",
      message,
      time: isoTime(endTime),
      occurrence: [uid, attempt, isRefusal && [id.name, endTime]],
      rollout,
      change,
    }),
  );
  return [...failed, ...[...health, ...following].map((found) => ({ ...own, ...found }))];
}

async function failuresOf(engine: Engine, tx: Transaction, id: ResourceId): Promise<Failures> {
  const { store } = engine;
  const stored = await readStoredFailures(tx, id);
  if (stored || (await store.count(operations, operationTerms.finished(id))) === 0) return stored ?? { open: [] };
  return store.transact(async (writing) => {
    writing.essential = true;
    return (await writing.read(clusters, id)) ? readFailures(engine, writing, id) : { open: [] };
  });
}

async function healthTroubles(tx: Transaction, id: ResourceId): Promise<Found[]> {
  const [probe, { conditions }] = await Promise.all([readHealth(tx, id), readSummary(tx, id)]);
  const healthy = conditions.find(({ type }) => type === "Healthy");
  const { status, reason, message = "", lastTransitionTime: time } = healthy ?? {};
  const found = certificateTroubles(Object.values(probe?.certificates ?? {}).sort()[0], tx.now());
  if (probe?.reachable === false)
    found.push({ reason: "Unreachable", message: probe.message ?? "", time, occurrence: time });
  // An upgrade cordons each node in turn.
  const isExpected = reason === "NodesCordoned" && (await isWhollyHeld(tx, id));
  if (status === "False" && !isExpected)
    found.push({ reason: "Unhealthy", message, time, occurrence: [time, message] });
  return found;
}

function certificateTroubles(expiry: string | undefined, now: number): Found[] {
  if (expiry === undefined || Date.parse(expiry) - now >= EXPIRY_NOTICE_MS) return [];
  const hasExpired = Date.parse(expiry) < now;
  const message = `A certificate ${hasExpired ? "expired" : "expires"} on ${expiry.slice(0, 10)}. Renew it with a change.`;
  return [{ reason: hasExpired ? "CertificateExpired" : "CertificateExpiring", message, occurrence: expiry }];
}

async function followingTroubles(tx: Transaction, id: ResourceId): Promise<Found[]> {
  const { status, definition, statusTime } = (await readFollowing(tx, id)) ?? {};
  if (status?.phase !== "Stopped" && status?.phase !== "Blocked") return [];
  const { reason, message = "", change } = status;
  return [
    {
      reason: reason === "Restored" ? reason : "NotFollowing",
      message,
      time: isoTime(statusTime),
      occurrence: [reason, change, definition, statusTime],
    },
  ];
}
