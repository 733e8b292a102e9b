// Tells the engine of a roll-out's holds. The listener below tells a roll-out of its operations.

import type { Engine, Listener, Parent } from "../../engine/engine.ts";
import type { OperationRecord, OperationState } from "../../engine/record/state.ts";
import type { ResourceId } from "../../model/envelope.ts";
import type { Cause } from "../../runners/runner.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Head } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { follow } from "./advance.ts";
import { Draft } from "./draft.ts";
import { decideStep } from "./pace.ts";
import { DUE_ROLLOUTS, isActive, rollouts, rolloutsOf } from "./record.ts";
import { mirrorOf } from "./work/operation-mirror.ts";

export const rolloutParent: Parent = {
  nameIn: ({ rollout }) => rollout,
  holdOf: (tx, id) => tx.readCell<Cause>(keys.rolloutHold(id)),
};

export const rolloutListener: Listener = {
  onQueued: wakeRollouts,
  async onAttemptEnded(tx, { record, isOver }, engine) {
    wakeRollouts(tx, record);
    if (!isOver || record.state.attempt.phase === "Succeeded") return;
    for (const id of rolloutsOf(record)) await noteFailure(engine, tx, id, record);
  },
};

function wakeRollouts(tx: Transaction, head: Head<OperationState>): void {
  for (const id of rolloutsOf(head)) markDue(tx, id, DUE_ROLLOUTS);
}

/** Counts a failure in the write that records it, so an excess halts the roll-out before another cluster starts. */
async function noteFailure(engine: Engine, tx: Transaction, id: ResourceId, operation: OperationRecord): Promise<void> {
  // If the roll-out's own transaction ends the operation, that transaction updates the target itself.
  if (Draft.isOpen(tx, id) || (await tx.read(rollouts, id))?.state.phase !== "Running") return;
  const draft = await Draft.open(engine.store, tx, id);
  const target = draft.targets.find((each) => each.operationUid === operation.metadata.uid && isActive(each));
  if (!target) return;
  draft.setTarget(target, mirrorOf(operation));
  const step = decideStep(draft.state, draft.targets, tx.now());
  if (step.action === "halt") follow(draft, step);
  draft.save(engine);
}
