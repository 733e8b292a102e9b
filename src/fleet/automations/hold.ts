import type { Engine } from "../../engine/engine.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { conflict, notFound } from "../../model/problem.ts";
import type { Listed } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { withCalendarsSet } from "./calendar/take-slots.ts";
import { giveUp } from "./firings.ts";
import { automations, load, markDue, save, withState } from "./record.ts";
import type { AutomationSpec } from "./spec.ts";
import type { AutomationState } from "./state.ts";

/** Holds an automation restored from a backup: its pending firings may have run since. */
export async function holdAutomation(tx: Transaction, id: ResourceId): Promise<void> {
  const loaded = await load(tx, id);
  if (!loaded) return;
  const { head, spec } = loaded;
  const message = "It was waiting when the backup was made, and may have run since.";
  const state = giveUp(tx, head, { reason: "Restored", message });
  save(tx, withCalendarsSet(withState(head, { ...state, isHeld: true }), spec, tx.now()));
  markDue(tx, id);
}

/** Resumes a held automation from the current time, without catching up on missed slots. */
export function resumeAutomation({ store }: Engine, id: ResourceId): Promise<Listed<AutomationState, AutomationSpec>> {
  return store.transact(async (tx) => {
    const loaded = await load(tx, id);
    if (!loaded) throw notFound(automations.kind, id);
    const { head, spec } = loaded;
    if (!head.state.isHeld) {
      const advice = spec.paused ? " It is paused: unpause it." : "";
      throw conflict("NotHeld", `Automation "${id.name}" is not held after a restore.${advice}`);
    }
    markDue(tx, id);
    const resumed = withCalendarsSet(withState(head, { isHeld: undefined }), spec, tx.now());
    return { head: save(tx, resumed), shown: await tx.readShown(automations, id) };
  });
}
