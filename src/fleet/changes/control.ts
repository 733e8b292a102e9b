// What a person can do to a change: pause, resume, retry, cancel, approve, reject, override its window, and let an operation through.

import type { Identity } from "../../access/identity.ts";
import { may, requireRight } from "../../access/rights.ts";
import { clusters, requireCluster } from "../../clusters/kind.ts";
import {
  REJECTED,
  rejection,
  requeue,
  requireAnotherPerson,
  requireShownDigest,
  signoffOf,
} from "../../engine/control/approve.ts";
import { cancelWithin } from "../../engine/control/cancel.ts";
import type { Engine } from "../../engine/engine.ts";
import { protectedActionsOf } from "../../engine/gates/policy.ts";
import type { ApprovalRequest, Signoff } from "../../engine/record/approval.ts";
import { isFinished, operations, requireKept } from "../../engine/record/record.ts";
import type { OperationRecord } from "../../engine/record/state.ts";
import { withAcknowledged } from "../../model/findings.ts";
import { conflict } from "../../model/problem.ts";
import type { Listed } from "../../store/kind.ts";
import type { Order } from "../order.ts";
import { RESTORED } from "../rollouts/hold.ts";
import { readDefinition } from "./definition.ts";
import { ChangeDraft } from "./draft.ts";
import { haltAtFailure } from "./progress.ts";
import { type ChangeState, changes, hasEnded, hasWorked, readClaim } from "./record.ts";
import { checkAgain } from "./replan.ts";
import type { AllowRequest, CancelChangeRequest, ChangeSpec, RetryChangeRequest } from "./spec.ts";
import { requireMayChange } from "./submit.ts";

export type ControlledChange = Promise<Listed<ChangeState, ChangeSpec>>;

/** The caller needs the right to submit the change. */
function control(
  { engine, id, caller, alongside }: Order,
  change: (draft: ChangeDraft) => Promise<void> | void,
): ControlledChange {
  return engine.store.transact(async (tx) => {
    const draft = await ChangeDraft.open(engine.store, tx, id);
    if (!may(caller, { role: "admin" }, id.namespace))
      requireMayChange(caller, id.namespace, await tx.readBody(changes, id));
    await change(draft);
    await alongside?.(tx);
    return { head: await draft.save(engine), shown: await tx.readShown(changes, id) };
  });
}

function requireUnfinished({ metadata, state }: ChangeDraft): void {
  if (hasEnded(state))
    throw conflict("AlreadyFinished", `ClusterChange "${metadata.name}" has already ended ${state.phase}.`);
}

async function unfinishedOperation({
  tx,
  metadata,
  state: { operation },
}: ChangeDraft): Promise<OperationRecord | undefined> {
  const record = operation && (await tx.read(operations, { namespace: metadata.namespace, name: operation.name }));
  return record && record.metadata.uid === operation.uid && !isFinished(record) ? record : undefined;
}

/** Takes back the stage's first operation if that has not begun, so that the stage has not begun either. */
async function withdraw(engine: Engine, draft: ChangeDraft): Promise<void> {
  const record = await unfinishedOperation(draft);
  if (draft.stage?.passed !== 0 || record?.state.attempt.phase !== "Queued") return;
  await cancelWithin(engine, draft.tx, record);
  draft.set({ operation: undefined });
  draft.setStage({ phase: "Pending", startTime: undefined });
}

export function pauseChange(order: Order): ControlledChange {
  return control(order, async (draft) => {
    requireUnfinished(draft);
    draft.tx.essential = true;
    if (draft.state.phase !== "Running") return;
    draft.set({ phase: "Paused", reason: undefined, message: `"${order.caller.identity.user}" paused it.` });
    await withdraw(order.engine, draft);
  });
}

export function resumeChange(order: Order): ControlledChange {
  return control(order, (draft) => {
    const { metadata, state, stage } = draft;
    requireUnfinished(draft);
    if (state.reason === RESTORED.reason) requireRight(order.caller, { role: "admin" }, metadata.namespace);
    // A change that was halted before a restore goes back to Halted, since only a halted change can be retried.
    if (stage?.phase === "Failed" && state.phase === "Paused") return haltAtFailure(draft);
    if (stage?.phase === "Failed")
      throw conflict("StageFailed", `A stage of ClusterChange "${metadata.name}" has failed. Retry it, or cancel it.`);
    if (state.phase !== "Running") draft.set({ phase: "Running", reason: undefined, message: undefined });
  });
}

/** A gate that failed runs again. After any other failure a preflight looks at the cluster, and the rest is planned anew. */
export async function retryDraft(
  engine: Engine,
  draft: ChangeDraft,
  actor: Identity,
  { acknowledge = [] }: RetryChangeRequest,
): Promise<void> {
  const { tx, metadata, state, stage } = draft;
  if (state.phase !== "Halted")
    throw conflict(
      "NotRetryable",
      `ClusterChange "${metadata.name}" is ${state.phase}. Only a Halted one can be retried.`,
    );
  const { hash } = await readDefinition(engine, tx, await requireCluster(tx, draft.cluster));
  // A gate checks for the cluster as it was planned. If that may have changed, a preflight works out a new gate.
  if (stage && hasWorked(stage) && hash === state.hosts && !state.needsPreflight) {
    draft.setStage({ phase: "Running", message: undefined, endTime: undefined });
  } else {
    if (stage?.phase === "Running") draft.setStage({ phase: "Failed", endTime: tx.now() });
    checkAgain(draft);
  }
  const acknowledged = [...new Set([...(state.acknowledged ?? []), ...acknowledge])];
  const findings = withAcknowledged(state.findings, acknowledge);
  draft.set({ phase: "Running", reason: undefined, message: undefined, actor, acknowledged, findings });
}

export function retryChange(order: Order, request: RetryChangeRequest): ControlledChange {
  return control(order, (draft) => retryDraft(order.engine, draft, order.caller.identity, request));
}

/** Unless `stopRunning`, an operation that has begun may finish: half an upgrade is worse than a whole one. */
export async function cancelChangeDraft(
  engine: Engine,
  draft: ChangeDraft,
  { stopRunning, ...cause }: CancelChangeRequest & { reason?: string; message: string },
): Promise<void> {
  draft.tx.essential = true;
  await withdraw(engine, draft);
  const record = await unfinishedOperation(draft);
  if (record && (stopRunning || record.state.attempt.phase === "Queued")) await cancelWithin(engine, draft.tx, record);
  if (draft.stage?.phase === "Running" && !draft.state.operation)
    draft.setStage({ phase: "Cancelled", endTime: draft.tx.now() });
  if (draft.state.phase !== "Cancelled")
    draft.set({ phase: "Cancelled", reason: cause.reason, message: cause.message });
}

export function cancelChange(order: Order, request: CancelChangeRequest): ControlledChange {
  return control(order, (draft) => {
    if (draft.state.phase !== "Cancelled") requireUnfinished(draft);
    return cancelChangeDraft(order.engine, draft, {
      ...request,
      message: `"${order.caller.identity.user}" cancelled it.`,
    });
  });
}

export function rejectChange(order: Order, { digest, comment }: ApprovalRequest): ControlledChange {
  return control(order, (draft) => {
    requireUnfinished(draft);
    requireShownDigest(`ClusterChange "${order.id.name}"`, draft.state.digest, digest);
    const verdict = { outcome: "Rejected", digest: draft.state.digest, ...signoffOf(order.caller, comment) } as const;
    draft.set({ verdict });
    return cancelChangeDraft(order.engine, draft, { reason: REJECTED, message: rejection(verdict) });
  });
}

/** Gives the change, and its queued operation, an approval of its present plan or a window override. */
export async function authorize(
  engine: Engine,
  draft: ChangeDraft,
  given: Pick<ChangeState, "verdict" | "windowOverride">,
): Promise<void> {
  draft.set(given);
  const record = await unfinishedOperation(draft);
  if (record?.state.attempt.phase !== "Queued") return;
  const verdict = given.verdict && { ...given.verdict, digest: record.state.attempt.frozen.digest };
  await requeue(engine, draft.tx, record, { ...given, verdict });
}

export function approveChange(order: Order, { digest, comment }: ApprovalRequest): ControlledChange {
  const { engine, caller, id } = order;
  return control(order, async (draft) => {
    const { tx, state } = draft;
    requireUnfinished(draft);
    requireShownDigest(`ClusterChange "${id.name}"`, state.digest, digest);
    // Nobody asked for an automatic change, so its owner may approve it, unless the cluster wants a second person.
    const isProtected =
      protectedActionsOf(state, (await tx.read(clusters, draft.cluster))?.state).length > 0 || state.operation;
    if (isProtected || !state.isAutomatic)
      requireAnotherPerson(`ClusterChange "${id.name}"`, [state.submittedBy, state.actor], caller);
    await authorize(engine, draft, {
      verdict: { outcome: "Approved", digest: state.digest, ...signoffOf(caller, comment) },
    });
  });
}

export function overrideChangeWindow(order: Order, windowOverride: Signoff): ControlledChange {
  return control(order, (draft) => {
    requireUnfinished(draft);
    return authorize(order.engine, draft, { windowOverride });
  });
}

/** Lets a queued operation take the lane between two stages. A preflight then looks at what it has done. */
export function allowOperation(order: Order, { operation: name }: AllowRequest): ControlledChange {
  return control(order, async (draft) => {
    const { tx, cluster } = draft;
    requireUnfinished(draft);
    const id = { namespace: cluster.namespace, name };
    const record = requireKept(await tx.read(operations, id), id);
    if (record.state.cluster !== cluster.name || record.state.attempt.phase !== "Queued") {
      throw conflict("NotWaiting", `Operation "${name}" is not queued on the cluster "${cluster.name}".`);
    }
    const claim = await readClaim(tx, cluster);
    draft.claim(order.engine, { ...claim, allowed: [...(claim?.allowed ?? []), { name, uid: record.metadata.uid }] });
    draft.set({ needsPreflight: true });
  });
}
