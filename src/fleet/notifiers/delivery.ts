import { API_VERSION, formatId, newMetadata, parseId, type ResourceId } from "../../model/envelope.ts";
import type { ResourceEvent } from "../../model/events.ts";
import { LIMITS } from "../../model/limits.ts";
import { keys } from "../../store/keys.ts";
import type { Head, Kind, Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type NotifierRecord, notifiers } from "./kind.ts";
import type { Delivery } from "./schema.ts";

/** One event on its way to one notifier. Times are milliseconds since the epoch. */
export interface DeliveryState {
  /** The uid distinguishes the notifier from a later one with the same name. */
  notifier: { name: string; uid: string };
  event: ResourceEvent;
  phase: Delivery["phase"];
  tries: number;
  /** The tries that were made before it was last redelivered. They do not count against the limit. */
  earlierTries: number;
  lastTime?: number;
  nextTime?: number;
  error?: string;
}

export type DeliveryRecord = Stored<DeliveryState>;

export function deliveryTerm(notifierUid: string, phase: Delivery["phase"] | "all" = "all"): string {
  return `${phase}:${notifierUid}`;
}

export const deliveries: Kind<DeliveryState> = {
  kind: "Delivery",
  plural: "deliveries",
  apiVersion: API_VERSION,
  isHidden: () => true,
  terms: ({ state: { notifier, phase } }) => [deliveryTerm(notifier.uid), deliveryTerm(notifier.uid, phase)],
};

/** Whoever makes a try due also queues a job. The sweep waits this long before it queues another. */
const GRACE_MS = 1000;

function deliveryIdOf({ metadata }: NotifierRecord, eventId: string): ResourceId {
  return { namespace: metadata.namespace, name: `${metadata.uid}.${eventId}` };
}

export function notifierOf({ metadata, state }: Head<DeliveryState>): ResourceId {
  return { namespace: metadata.namespace, name: state.notifier.name };
}

/** Saves a delivery and its due-set entry together, so a crash cannot leave it pending but forgotten. */
export function saveDelivery(tx: Transaction, { metadata, state }: Head<DeliveryState>): DeliveryRecord {
  if (state.nextTime === undefined) tx.command("ZREM", keys.deliveriesDue, formatId(metadata));
  else tx.command("ZADD", keys.deliveriesDue, state.nextTime + GRACE_MS, formatId(metadata));
  tx.touch(notifiers, notifierOf({ metadata, state }));
  return tx.put(deliveries, { metadata, state });
}

/** With a `refusal`, the delivery is stored as Failed and is not tried. */
export async function addDelivery(
  tx: Transaction,
  notifier: NotifierRecord,
  event: ResourceEvent,
  refusal?: string,
): Promise<DeliveryRecord> {
  const id = deliveryIdOf(notifier, event.id);
  const { name, uid } = notifier.metadata;
  const outset = refusal
    ? ({ phase: "Failed", error: refusal } as const)
    : ({ phase: "Pending", nextTime: tx.now() } as const);
  const state = { notifier: { name, uid }, event, tries: 0, earlierTries: 0, ...outset };
  return (await tx.read(deliveries, id)) ?? saveDelivery(tx, { metadata: newMetadata(id, {}), state });
}

async function eraseDeliveries(tx: Transaction, ids: ResourceId[], phase?: Delivery["phase"]): Promise<void> {
  tx.essential = true;
  for (const record of await Promise.all(ids.map((id) => tx.read(deliveries, id)))) {
    if (!record || (phase && record.state.phase !== phase)) continue;
    tx.command("ZREM", keys.deliveriesDue, formatId(record.metadata));
    tx.erase(deliveries, record);
  }
}

const KEPT = { Delivered: 100, Failed: LIMITS.failedDeliveries };
const ERASED_AT_ONCE = 500;

export async function trimHistory(store: Store, notifierUid: string, phase: keyof typeof KEPT): Promise<void> {
  const term = deliveryTerm(notifierUid, phase);
  const oldest = await store.redis.zrange(keys.index(deliveries.plural, term), 0, String(-KEPT[phase] - 1));
  if (oldest.length > 0) await store.transact((tx) => eraseDeliveries(tx, oldest.map(parseId), phase));
}

/** A deleted notifier may have had too many deliveries for one write, so they go a batch at a time. */
export async function purgeDeletedNotifiers(store: Store): Promise<void> {
  for (const uid of await store.redis.smembers(keys.deletedNotifiers)) {
    const ids = await store.indexed(deliveries, deliveryTerm(uid), ERASED_AT_ONCE);
    await store.transact(async (tx) => {
      await eraseDeliveries(tx, ids);
      if (ids.length < ERASED_AT_ONCE) tx.command("SREM", keys.deletedNotifiers, uid);
    });
  }
}
