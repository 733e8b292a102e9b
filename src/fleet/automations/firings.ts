import { abbreviate } from "../../model/text.ts";
import type { Head } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { isSameTrigger } from "./spec.ts";
import type { AutomationState, Firing, PendingFiring } from "./state.ts";
import type { FiringStatus } from "./status.ts";
import { forgetDelivery } from "./webhooks/deliveries.ts";

const SHOWN_FIRINGS = 20;
/** A webhook's response is built from the record, so extra firings are kept while their senders may be waiting. */
const AWAITED = { forMs: 15_000, most: 200 };
const MESSAGE_CHARACTERS = 500;

export type Verdict = Pick<FiringStatus, "outcome" | "reason" | "message" | "operation" | "rollout" | "change">;

export function verdict(outcome: Verdict["outcome"], reason: string, message: string): Verdict {
  return { outcome, reason, message: abbreviate(message, MESSAGE_CHARACTERS) };
}

/** A Pending verdict only says why the firing still waits. Any other ends it. */
export function withVerdict(state: AutomationState, firing: Firing, given: Verdict): AutomationState {
  const { id, time, eventSource, template } = firing;
  const judged = { id, time, eventSource, template, ...given };
  if (given.outcome === "Pending") {
    const pending = state.pending.map((each) => (each.id === id ? { ...judged, arguments: each.arguments } : each));
    return { ...state, pending };
  }
  // A skipped firing does not clear a refusal, since it does not show that the trigger works.
  const others = state.refused.filter((each) => given.outcome === "Skipped" || !isSameTrigger(each, firing));
  return {
    ...state,
    pending: state.pending.filter((each) => each.id !== id),
    recent: [judged, ...state.recent].filter(isKept),
    refused: given.outcome === "Refused" ? [judged, ...others] : others,
  };
}

function isKept({ time }: Firing, place: number): boolean {
  return place < SHOWN_FIRINGS || (place < AWAITED.most && Date.now() - Date.parse(time) < AWAITED.forMs);
}

/** Skips the pending firings, or only the chosen ones. Their deliveries may be sent again. */
export function giveUp(
  tx: Transaction,
  { metadata, state }: Head<AutomationState>,
  { reason, message }: { reason: string; message: string },
  isChosen: (firing: PendingFiring) => boolean = () => true,
): AutomationState {
  const chosen = state.pending.filter(isChosen);
  for (const firing of chosen) forgetDelivery(tx, metadata, firing.id);
  return chosen.reduce((rest, firing) => withVerdict(rest, firing, verdict("Skipped", reason, message)), state);
}

/** Adds a pending firing. Unless `keepsEarlier`, it replaces its trigger's others, so at most one is caught up. */
export function withFiring(state: AutomationState, firing: PendingFiring, keepsEarlier = false): AutomationState {
  const replaced = keepsEarlier ? [] : state.pending.filter((earlier) => isSameTrigger(earlier, firing));
  const superseded = verdict("Skipped", "Superseded", "A later firing took its place before it was submitted.");
  const rest = replaced.reduce((next, earlier) => withVerdict(next, earlier, superseded), state);
  return { ...rest, pending: [...rest.pending, firing] };
}

/** Newest first. */
export function firingsOf({ pending, recent }: AutomationState, mostEnded = SHOWN_FIRINGS): Firing[] {
  return [...pending.toReversed(), ...recent.slice(0, mostEnded)];
}

export function presentFiring(firing: Firing): FiringStatus {
  const { time, eventSource, template, outcome, reason, message, operation, rollout, change } = firing;
  return { time, eventSource, template, outcome, reason, message, operation, rollout, change };
}
