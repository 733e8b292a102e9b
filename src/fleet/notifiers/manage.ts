import { formatId, type ResourceId } from "../../model/envelope.ts";
import { notFound } from "../../model/problem.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import { newEvent } from "../../store/outbox.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { addDelivery, type DeliveryRecord, deliveries, deliveryTerm, saveDelivery } from "./delivery.ts";
import { type NotifierRecord, notifiers } from "./kind.ts";
import type { NotifierSpec } from "./schema.ts";

export async function requireNotifier(tx: Transaction, id: ResourceId): Promise<NotifierRecord> {
  const notifier = await tx.read(notifiers, id);
  if (!notifier) throw notFound(notifiers.kind, id);
  return notifier;
}

/** Queues a test event. It is delivered like a real one, whichever events the notifier subscribes to. */
export function queueTest(store: Store, id: ResourceId): Promise<DeliveryRecord> {
  return store.transact(async (tx) => {
    const notifier = await requireNotifier(tx, id);
    const message = `This is a test of the notifier ${formatId(id)}.`;
    return addDelivery(tx, notifier, newEvent(notifiers.kind, notifier.metadata, { type: "notifier.test", message }));
  });
}

/** Gives each failed delivery a new round of tries. Returns how many there were. */
export function redeliver(store: Store, id: ResourceId): Promise<number> {
  return store.transact(async (tx) => {
    const { uid } = (await requireNotifier(tx, id)).metadata;
    const ids = await store.indexed(deliveries, deliveryTerm(uid, "Failed"));
    const records = await Promise.all(ids.map((each) => tx.read(deliveries, each)));
    const failed = records.flatMap((record) => (record?.state.phase === "Failed" ? [record] : []));
    for (const { metadata, state } of failed) {
      saveDelivery(tx, {
        metadata,
        state: { ...state, phase: "Pending", earlierTries: state.tries, nextTime: store.now() },
      });
    }
    return failed.length;
  });
}

/** Deletes a notifier, which stops all further tries. A worker removes its deliveries later. */
export function deleteNotifier(store: Store, id: ResourceId): Promise<Listed<NotifierSpec, NotifierSpec>> {
  return store.transact(async (tx) => {
    const head = await requireNotifier(tx, id);
    tx.essential = true;
    eraseNotifier(tx, head);
    return { head, shown: head.state };
  });
}

export function eraseNotifier(tx: Transaction, head: NotifierRecord): void {
  tx.erase(notifiers, head);
  tx.command("DEL", keys.notifierHealth(head.metadata.uid));
  tx.command("SADD", keys.deletedNotifiers, head.metadata.uid);
}
