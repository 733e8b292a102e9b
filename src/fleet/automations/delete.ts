import type { Engine } from "../../engine/engine.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { messageOf, notFound } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import type { Schedulers } from "../../store/queue/schedulers.ts";
import type { Transaction } from "../../store/transaction.ts";
import { withCalendarsSet } from "./calendar/take-slots.ts";
import { giveUp } from "./firings.ts";
import { automations, load, markDue, save, withState } from "./record.ts";
import type { AutomationSpec } from "./spec.ts";
import type { AutomationRecord, AutomationState } from "./state.ts";
import { forgetPrunedOperations } from "./work/operation.ts";
import { cancelWork } from "./work/work.ts";

/** The dependencies of the code that reconciles automations. */
export interface Automator {
  engine: Engine;
  schedulers: Schedulers;
}

export async function deleteAutomation(
  automator: Automator,
  id: ResourceId,
  options: { cancel?: boolean },
): Promise<Listed<AutomationState, AutomationSpec> & { isGone: boolean }> {
  const marked = await automator.engine.store.transact((tx) => markAutomationDeleted(tx, id, options));
  const left = await finalize(automator, marked.head);
  return { ...marked, head: left ?? marked.head, isGone: !left };
}

/** The mark stops firings, and lets a worker finalize the automation if this process dies. */
export async function markAutomationDeleted(
  tx: Transaction,
  id: ResourceId,
  options: { cancel?: boolean } = {},
): Promise<Listed<AutomationState, AutomationSpec>> {
  const loaded = await load(tx, id);
  if (!loaded) throw notFound(automations.kind, id);
  const { head, spec } = loaded;
  const metadata = { deletionTimestamp: new Date(tx.now()).toISOString(), ...head.metadata };
  const rest = giveUp(tx, head, { reason: "Deleting", message: "The automation is being deleted." });
  const state = { ...rest, cancelsWork: rest.cancelsWork || options.cancel };
  tx.essential = true;
  markDue(tx, id);
  const stopped = withCalendarsSet({ metadata, state }, spec, tx.now());
  return { head: save(tx, stopped), shown: await tx.readShown(automations, id) };
}

/** Cleans up, then removes the record. If the clean-up fails, returns the record with the reason. */
export async function finalize(
  { engine, schedulers }: Automator,
  { metadata, state }: AutomationRecord,
): Promise<AutomationRecord | undefined> {
  let failure: string | undefined;
  try {
    await schedulers.set(metadata, undefined);
    if (state.cancelsWork) await cancelWork(engine, metadata, state.lastWork);
    await forgetPrunedOperations(engine, metadata);
  } catch (error) {
    failure = `The clean-up failed: ${abbreviate(messageOf(error), 300).replace(/\.?$/, ".")}`;
  }
  return engine.store.transact(async (tx) => {
    const head = await tx.read(automations, metadata);
    if (head?.metadata.uid !== metadata.uid) return undefined;
    tx.essential = true;
    if (failure)
      return head.state.cleanUpFailure === failure ? head : save(tx, withState(head, { cleanUpFailure: failure }));
    // A second delete has since asked to cancel the work, and runs its own clean-up.
    if (head.state.cancelsWork && !state.cancelsWork) return head;
    tx.command("DEL", keys.hookDeliveries(metadata));
    tx.command("ZREM", keys.dueAutomations, formatId(metadata));
    tx.erase(automations, head);
    return undefined;
  });
}
