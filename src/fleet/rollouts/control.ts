// Manual actions on a roll-out: pause, resume, cancel, approve, reject and override windows.

import { requireRight } from "../../access/rights.ts";
import {
  REJECTED,
  rejection,
  requireAnotherPerson,
  requireShownDigest,
  signoffOf,
} from "../../engine/control/approve.ts";
import type { Engine } from "../../engine/engine.ts";
import type { ApprovalRequest, Signoff } from "../../engine/record/approval.ts";
import { advised, conflict, refusal } from "../../model/problem.ts";
import type { Listed } from "../../store/kind.ts";
import type { Order } from "../order.ts";
import { Draft } from "./draft.ts";
import { RESTORED } from "./hold.ts";
import { observe } from "./observe.ts";
import { allowedFailures } from "./pace.ts";
import { isOver, type RolloutState, rollouts } from "./record.ts";
import { requireMayRollOut } from "./request.ts";
import type { CancelRolloutRequest, ResumeRolloutRequest, RolloutSpec } from "./spec.ts";
import { workIn } from "./work/work.ts";

export type Controlled = Promise<Listed<RolloutState, RolloutSpec>>;

/** Applies a change to a roll-out. The caller needs the right to submit it. */
export function control(
  { engine, id, caller, alongside }: Order,
  change: (draft: Draft) => Promise<void> | void,
): Controlled {
  return engine.store.transact(async (tx) => {
    const draft = await Draft.open(engine.store, tx, id);
    requireMayRollOut(caller, id.namespace, await tx.readBody(rollouts, id));
    await observe(engine, draft);
    await change(draft);
    await alongside?.(tx);
    return { head: draft.save(engine), shown: await tx.readShown(rollouts, id) };
  });
}

function requireUnfinished({ metadata, state }: Draft): void {
  if (isOver(state)) throw conflict("AlreadyFinished", `Rollout "${metadata.name}" has already ended ${state.phase}.`);
}

export function pause(order: Order): Controlled {
  return control(order, (draft) => {
    requireUnfinished(draft);
    draft.tx.essential = true;
    if (draft.state.phase !== "Running") return;
    draft.set({ phase: "Paused", reason: undefined, message: `"${order.caller.identity.user}" paused it.` });
  });
}

export function resume(order: Order, { acceptFailures }: ResumeRolloutRequest): Controlled {
  return control(order, (draft) => {
    const { metadata, state, targets } = draft;
    requireUnfinished(draft);
    if (state.reason === RESTORED.reason) requireRight(order.caller, { role: "admin" }, metadata.namespace);
    const failed = targets.filter(({ phase }) => phase === "Failed").length;
    const excess = failed - allowedFailures(state, targets);
    if (excess > 0 && !acceptFailures) {
      const cause = `Rollout "${metadata.name}" has more failures than it allows.`;
      const advice = "Retry it, or set acceptFailures to go on without them.";
      throw refusal(409, "TooManyFailures", [{ path: "", ...advised("AcceptFailures", cause, advice) }]);
    }
    if (excess > 0) draft.set({ acceptedFailures: state.acceptedFailures + excess });
    if (state.phase !== "Running") draft.set({ phase: "Running", reason: undefined, message: undefined });
  });
}

/** Unless `stopRunning`, operations that have begun may finish: half an upgrade is worse than a whole one. */
export async function cancelDraft(engine: Engine, draft: Draft, request: CancelRolloutRequest): Promise<void> {
  draft.tx.essential = true;
  draft.set({ phase: "Cancelled" });
  await workIn(draft).cancel(engine, draft, request);
  for (const target of draft.targets.filter(({ phase }) => phase === "Pending")) {
    draft.setTarget(target, { phase: "Cancelled", reason: undefined, message: undefined });
  }
}

export function cancel(order: Order, request: CancelRolloutRequest): Controlled {
  return control(order, async (draft) => {
    if (draft.state.phase !== "Cancelled") {
      requireUnfinished(draft);
      draft.set({ reason: undefined, message: `"${order.caller.identity.user}" cancelled it.` });
    }
    await cancelDraft(order.engine, draft, request);
  });
}

export function reject(order: Order, { digest, comment }: ApprovalRequest): Controlled {
  return control(order, async (draft) => {
    requireUnfinished(draft);
    requireShownDigest(`Rollout "${order.id.name}"`, draft.state.digest, digest);
    const verdict = { outcome: "Rejected", digest: draft.state.digest, ...signoffOf(order.caller, comment) } as const;
    draft.set({ verdict, reason: REJECTED, message: rejection(verdict) });
    await cancelDraft(order.engine, draft, {});
  });
}

export function approve(order: Order, { digest, comment }: ApprovalRequest): Controlled {
  const { engine, caller, id } = order;
  return control(order, async (draft) => {
    const { state } = draft;
    requireUnfinished(draft);
    requireShownDigest(`Rollout "${id.name}"`, state.digest, digest);
    requireAnotherPerson(`Rollout "${id.name}"`, [state.submittedBy, state.actor], caller);
    draft.set({ verdict: { outcome: "Approved", digest: state.digest, ...signoffOf(caller, comment) } });
    await workIn(draft).approve(engine, draft);
  });
}

export function overrideWindows(order: Order, windowOverride: Signoff): Controlled {
  return control(order, async (draft) => {
    requireUnfinished(draft);
    draft.set({ windowOverride });
    await workIn(draft).overrideWindows(order.engine, draft, windowOverride);
  });
}
