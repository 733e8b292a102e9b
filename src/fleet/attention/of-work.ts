// Which operations, changes, roll-outs and automations wait for a person.

import type { OperationRecord } from "../../engine/record/state.ts";
import { AWAITING_APPROVAL } from "../../model/phases.ts";
import { isoTime } from "../../model/time.ts";
import type { AutomationRecord } from "../automations/state.ts";
import type { ChangeRecord } from "../changes/record.ts";
import type { RolloutRecord } from "../rollouts/record.ts";
import type { Trouble } from "./schema.ts";

export function troubleOfOperation({ metadata, state }: OperationRecord): Trouble | undefined {
  const { phase, reason: why, message = "", number, frozen, reasonTime, queueTime, rollout, change } = state.attempt;
  const isWaiting = phase === "Queued" && (why === AWAITING_APPROVAL || why === "Restored");
  if (phase !== "Lost" && !isWaiting) return undefined;
  return {
    kind: "ClusterOperation",
    namespace: metadata.namespace,
    name: metadata.name,
    cluster: state.cluster,
    reason: isWaiting ? why : "Lost",
    message,
    time: isoTime(reasonTime ?? queueTime),
    occurrence: [metadata.uid, number, frozen.digest],
    rollout,
    change,
  };
}

export function isApproved({ state: { verdict, digest } }: ChangeRecord | RolloutRecord): boolean {
  return verdict?.digest === digest;
}

function reasonOf(record: ChangeRecord | RolloutRecord): Trouble["reason"] | undefined {
  const { phase, reason } = record.state;
  if (phase === "Halted") return phase;
  if (reason === "Restored") return reason;
  return reason === AWAITING_APPROVAL && !isApproved(record) ? reason : undefined;
}

/** `reason` is given if one of its operations waits on its behalf. */
export function troubleOfParent(record: ChangeRecord | RolloutRecord, reason = reasonOf(record)): Trouble | undefined {
  const { metadata, state } = record;
  const { namespace, name, uid, resourceVersion, creationTimestamp } = metadata;
  const isAsking = reason === AWAITING_APPROVAL;
  const own =
    "cluster" in state ? { kind: "ClusterChange" as const, cluster: state.cluster, rollout: state.rollout } : undefined;
  return (
    reason && {
      kind: "Rollout",
      namespace,
      name,
      reason,
      message: (isAsking && !own ? undefined : state.message) ?? "It waits for another person's approval.",
      time: isAsking ? creationTimestamp : undefined,
      // A retry may halt again in just the same way.
      occurrence: [uid, isAsking ? state.digest : resourceVersion],
      ...own,
    }
  );
}

export function troubleOfAutomation({ metadata, state }: AutomationRecord): Trouble | undefined {
  const [ready, degraded] = ["Ready", "Degraded"].map((type) => state.conditions.find((each) => each.type === type));
  const isHeld = ready?.reason === "Restored";
  const condition = isHeld ? ready : degraded?.status === "True" && !state.isPaused ? degraded : undefined;
  return (
    condition && {
      kind: "Automation",
      namespace: metadata.namespace,
      name: metadata.name,
      reason: isHeld ? "Restored" : "Degraded",
      message: condition.message,
      time: condition.lastTransitionTime,
      occurrence: [metadata.uid, condition.lastTransitionTime, condition.reason],
    }
  );
}
