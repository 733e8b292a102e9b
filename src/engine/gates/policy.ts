// What an operation needs before it may start, beyond a free lane: an approval, a window, and its parent's consent.

import type { ClusterState } from "../../clusters/kind.ts";
import { nextOpening } from "../../clusters/policy/maintenance.ts";
import { protectedAmong } from "../../clusters/policy/protection.ts";
import { AWAITING_APPROVAL } from "../../model/phases.ts";
import type { Head } from "../../store/kind.ts";
import type { Gate } from "../engine.ts";
import type { Plan } from "../planning/plan.ts";
import type { Attempt, OperationState, Parentage } from "../record/state.ts";
import type { Blocker } from "../running/decide.ts";
import { isEmptyScope } from "../steps/scope.ts";

export const OUTSIDE_WINDOW = "OutsideMaintenanceWindow";

/** Whether any step may make changes. Failure hooks count, or a ping could run a reset outside the window. */
export function isChanging({ actionNames }: ActionNames): boolean {
  return actionNames.length > 0;
}

/** The fields of an operation that decide whether it needs an approval or a window. */
export type ActionNames = Pick<OperationState, "actionNames" | "protectedActions">;

/** What a parent, an approver or an admin gives an operation. */
export type Authorization = Parentage & Pick<Attempt, "windowOverride"> & Pick<OperationState, "verdict" | "retriedBy">;

export function actionNamesOf({ steps, bringsOwnInputs: isOwn }: Plan): ActionNames {
  const changing = steps.filter((step) => isOwn || (!step.isReadOnly && !isEmptyScope(step.scope)));
  return { actionNames: [...new Set(changing.flatMap(({ names }) => names))] };
}

/** Includes the protection in force at submission, so that lifting it later does not skip an approval. */
export function protectedActionsOf(names: ActionNames, cluster: ClusterState | undefined): string[] {
  return [...new Set([...(names.protectedActions ?? []), ...protectedAmong(cluster?.protection, names.actionNames)])];
}

function isApproved({ verdict, attempt }: OperationState): boolean {
  return verdict?.outcome === "Approved" && verdict.digest === attempt.frozen.digest;
}

export function missingApproval(state: OperationState, cluster: ClusterState | undefined): Blocker | undefined {
  const actions = isApproved(state) ? [] : protectedActionsOf(state, cluster);
  if (actions.length === 0) return undefined;
  const message = `Its cluster protects ${actions.join(", ")}, so another person must approve it.`;
  return { reason: AWAITING_APPROVAL, message, letsOthersPass: true };
}

export function closedWindow(cluster: ClusterState | undefined, now: number): Blocker | undefined {
  const until = nextOpening(cluster?.maintenance, now);
  if (until <= now) return undefined;
  const message = `Its cluster's next maintenance window opens at ${new Date(until).toISOString()}.`;
  return { reason: OUTSIDE_WINDOW, message, until, letsOthersPass: true };
}

export function awaitedWindow(
  state: OperationState,
  cluster: ClusterState | undefined,
  now: number,
): Blocker | undefined {
  return isChanging(state) && !state.attempt.windowOverride ? closedWindow(cluster, now) : undefined;
}

export const approvalGate: Gate = ({ record, cluster }) => missingApproval(record.state, cluster);

export const windowGate: Gate = ({ record, cluster, now }) => awaitedWindow(record.state, cluster, now);

export const pauseGate: Gate = ({ record, cluster }) =>
  cluster?.paused && !isEmptyScope(record.state.scope)
    ? { reason: "ClusterPaused", message: "Its cluster is paused." }
    : undefined;

/** Blocks an attempt that its own parent holds back, or whose lane another parent has reserved. */
export const parentGate: Gate = async ({ engine, tx, record }) => {
  const { attempt } = record.state;
  for (const parent of engine.parents) {
    const name = parent.nameIn(attempt);
    const hold = name && (await parent.holdOf?.(tx, { namespace: record.metadata.namespace, name }));
    const cause = hold || (isChanging(record.state) && (await parent.reservationAgainst?.(tx, record)));
    if (cause) return { reason: cause.reason, message: cause.message, letsOthersPass: true };
  }
  return undefined;
};

/** Records the protection of an operation that joins the lane, and shows at once what it will wait for. */
export function withAuthorization<Record extends Head<OperationState>>(
  record: Record,
  { cluster, now }: { cluster: ClusterState | undefined; now: number },
  { verdict = record.state.verdict, retriedBy = record.state.retriedBy, ...given }: Authorization = {},
): Record {
  const attempt = { ...record.state.attempt, ...given, reason: undefined, message: undefined };
  const protectedActions = protectedActionsOf(record.state, cluster);
  const state = { ...record.state, attempt, verdict, retriedBy, protectedActions };
  const blocker = missingApproval(state, cluster) ?? awaitedWindow(state, cluster, now);
  const why = blocker && { reason: blocker.reason, message: blocker.message, reasonTime: now };
  return { ...record, state: { ...state, attempt: { ...attempt, ...why } } };
}
