// What a roll-out shows of one cluster's operation.

import type { Engine } from "../../../engine/engine.ts";
import { operations } from "../../../engine/record/record.ts";
import type { OperationRecord } from "../../../engine/record/state.ts";
import type { Phase } from "../../../model/phases.ts";
import { abbreviate } from "../../../model/text.ts";
import type { Draft } from "../draft.ts";
import type { Target } from "../record.ts";

const TARGET_PHASES: Record<Phase, Target["phase"]> = {
  Queued: "Queued",
  Starting: "Running",
  Running: "Running",
  Stopping: "Running",
  Lost: "Lost",
  Succeeded: "Succeeded",
  Failed: "Failed",
  Cancelled: "Failed",
};

/** A deleted operation counts as failed, since nothing shows that it succeeded. */
const DELETED = { phase: "Failed", reason: "Deleted", message: "Its operation was deleted." } as const;

export function mirrorOf({ metadata, state }: OperationRecord): Partial<Target> {
  const { phase, reason, message, startTime, endTime } = state.attempt;
  return {
    phase: TARGET_PHASES[phase],
    operation: metadata.name,
    operationUid: metadata.uid,
    reason,
    message: message && abbreviate(message, 500),
    startTime,
    seconds: startTime && endTime && (endTime - startTime) / 1000,
  };
}

/** Reads a target's operation outside the transaction, since a running operation is rewritten constantly. */
export async function operationOf(
  { store }: Engine,
  draft: Draft,
  target: Target,
): Promise<OperationRecord | undefined> {
  if (!target.operation) return undefined;
  const record = await store.head(operations, { namespace: draft.metadata.namespace, name: target.operation });
  return record?.metadata.uid === target.operationUid ? record : undefined;
}

export async function lookAtOperation(engine: Engine, draft: Draft, target: Target): Promise<Partial<Target>> {
  const record = await operationOf(engine, draft, target);
  if (!record) return DELETED;
  const wasWithdrawn = draft.state.phase === "Cancelled" && record.state.attempt.phase === "Cancelled";
  return { ...mirrorOf(record), ...(wasWithdrawn && { phase: "Cancelled" }) };
}
