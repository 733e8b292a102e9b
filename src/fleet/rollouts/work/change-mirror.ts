// What a roll-out shows of one cluster's change.

import type { Engine } from "../../../engine/engine.ts";
import { AWAITING_APPROVAL } from "../../../model/phases.ts";
import { abbreviate } from "../../../model/text.ts";
import { readStages } from "../../changes/draft.ts";
import { type ChangeRecord, type ChangeState, changes, isWork } from "../../changes/record.ts";
import type { Draft } from "../draft.ts";
import { RESTORED } from "../hold.ts";
import { skippedFor, type Target } from "../record.ts";

/** A deleted change counts as failed, since nothing shows that it succeeded. */
const DELETED = { phase: "Failed", reason: "Deleted", message: "Its change was deleted." } as const;

/** Reads a target's change outside the transaction, since a running change is rewritten often. */
export async function changeOf({ store }: Engine, draft: Draft, target: Target): Promise<ChangeRecord | undefined> {
  if (!target.change) return undefined;
  const record = await store.head(changes, { namespace: draft.metadata.namespace, name: target.change });
  return record?.metadata.uid === target.changeUid ? record : undefined;
}

/** A change that is going gives a reason only while it waits. */
function phaseOf({ phase, reason, operation }: ChangeState): Target["phase"] {
  if (phase === "Succeeded") return phase;
  if (reason === "OperationLost") return "Lost";
  if (phase === "Running") return reason ? "Queued" : "Running";
  if (operation) return "Running";
  return phase === "Paused" ? "Queued" : "Failed";
}

export function mirrorOf({ metadata, state }: ChangeRecord, target: Target): Partial<Target> {
  const { phase, reason, message, digest, endTime } = state;
  const startTime = Date.parse(metadata.creationTimestamp);
  const isUncovered = reason === AWAITING_APPROVAL && (digest !== target.digest || target.isAdopted);
  const uncovered = `The roll-out's approval does not cover its present plan. Review and approve the change "${metadata.name}".`;
  return {
    phase: phaseOf(state),
    change: metadata.name,
    changeUid: metadata.uid,
    reason: reason ?? (phase === "Running" || phase === "Succeeded" ? undefined : `Change${phase}`),
    message: isUncovered ? uncovered : message && abbreviate(message, 500),
    startTime,
    seconds: endTime && (endTime - startTime) / 1000,
  };
}

export async function lookAtChange(engine: Engine, draft: Draft, target: Target): Promise<Partial<Target>> {
  const record = await changeOf(engine, draft, target);
  if (!record) return DELETED;
  const [{ phase, reason }, mirror] = [record.state, mirrorOf(record, target)];
  // A restore pauses a halted change too, which is no retry of it.
  if (target.phase === "Failed" && reason === RESTORED.reason) return { phase: "Failed" };
  if (phase === "Cancelled" && draft.state.phase === "Cancelled" && mirror.phase === "Failed")
    return { ...mirror, phase };
  if (phase !== "Succeeded") return mirror;
  // A preflight that finds the cluster there already has tested nothing, so the next cluster takes its place.
  const stages = await readStages(engine.store, record.metadata);
  const hasWorked = stages.some((stage) => isWork(stage) && stage.phase !== "Pending");
  return hasWorked ? mirror : { ...skippedFor(), summary: undefined };
}
