// A roll-out that gives each cluster one change.

import type { Engine } from "../../../engine/engine.ts";
import type { ResourceId } from "../../../model/envelope.ts";
import { labelWithName } from "../../../model/envelope.ts";
import { AWAITING_APPROVAL } from "../../../model/phases.ts";
import { abbreviate } from "../../../model/text.ts";
import { authorize, cancelChangeDraft, retryDraft } from "../../changes/control.ts";
import { ChangeDraft, readStages } from "../../changes/draft.ts";
import { inChange, rightsSpecOf } from "../../changes/operations.ts";
import { type ChangeRecord, type ChangeState, changes, hasEnded, isWork, readClaim } from "../../changes/record.ts";
import { createAutomaticChange } from "../../changes/submit.ts";
import type { Draft } from "../draft.ts";
import { RESTORED } from "../hold.ts";
import { skippedFor, type Target } from "../record.ts";
import { type ChangeRollout, previewChange, underChange } from "./change-preview.ts";
import { isOtherWorkThan, type Turn, type WorkKind } from "./work-kind.ts";

export const changeWork: WorkKind<ChangeRollout> = {
  rightsSpecOf: ({ change }) => rightsSpecOf({ ...change, cluster: "" }),
  place: (_spec, fault) => underChange(inChange(fault)),
  preview: previewChange,
  start: startChange,
  look: lookAtChange,

  async blockerOf({ store }, draft, target) {
    const claim = await readClaim(store.view(), draft.clusterOf(target));
    if (!claim || claim.name === target.change) return undefined;
    return { reason: "ChangeInProgress", message: `It waits for the unfinished change "${claim.name}".` };
  },

  /** A halted change is cancelled too, since it would keep its cluster's lane. */
  cancel(engine, draft, { stopRunning }) {
    const message = `Its roll-out "${draft.metadata.name}" was cancelled.`;
    return editOwnChanges(engine, draft, {
      isWanted: (state) => (stopRunning ? !state.endTime : !hasEnded(state)),
      edit: (change) => cancelChangeDraft(engine, change, { stopRunning, message }),
    });
  },

  approve: (engine, draft) =>
    editOwnChanges(engine, draft, {
      isWanted: (state, target) => !hasEnded(state) && state.digest === target.digest,
      edit: (change, target) => authorize(engine, change, { verdict: draft.signoffsFor(target).verdict }),
    }),

  overrideWindows: (engine, draft, windowOverride) =>
    editOwnChanges(engine, draft, {
      isWanted: (state) => !hasEnded(state),
      edit: (change) => authorize(engine, change, { windowOverride }),
    }),

  /** A change plans its own rest, and its digest covers what it has done too. */
  async keepsItsPlan(engine, draft, target) {
    const change = await changeOf(engine, draft, target);
    return change !== undefined && change.state.phase !== "Cancelled";
  },
};

interface Edit {
  isWanted(state: ChangeState, target: Target): boolean;
  edit(change: ChangeDraft, target: Target): Promise<void>;
}

/** Only the changes that are edited are read through the transaction, so the others cannot overtake it. */
async function editOwnChanges(engine: Engine, draft: Draft, edit: Edit): Promise<void> {
  const own = draft.targets.filter(({ phase, isAdopted }) => phase !== "Succeeded" && !isAdopted);
  const found = await Promise.all(own.map(async (target) => ({ target, seen: await changeOf(engine, draft, target) })));
  for (const { target, seen } of found) {
    if (!seen || !edit.isWanted(seen.state, target)) continue;
    const change = await ChangeDraft.open(engine.store, draft.tx, seen.metadata);
    if (!edit.isWanted(change.state, target)) continue;
    await edit.edit(change, target);
    await change.save(engine);
  }
}

async function startChange(engine: Engine, draft: Draft, turn: Turn<ChangeRollout>): Promise<void> {
  const { tx, metadata, state } = draft;
  const { target, spec } = turn;
  const earlier = target.change && (await tx.read(changes, { namespace: metadata.namespace, name: target.change }));
  if (earlier && earlier.metadata.uid === target.changeUid && earlier.state.phase !== "Cancelled")
    return goOnWith(engine, draft, target, earlier.metadata);

  const preview = await previewChange(engine, tx, turn);
  if (preview.isDone) return draft.skip(target, { ...skippedFor(), summary: undefined });
  if (preview.faults.length === 0 && isOtherWorkThan(target, preview, spec))
    return draft.haltForOtherWork("The gate, or the version that kubeVersion stands for, has");
  const record = await createAutomaticChange(engine, tx, {
    namespace: metadata.namespace,
    metadata: {
      generateName: `${metadata.name.slice(0, 100)}-${target.name}-`.replaceAll(".", "-"),
      labels: labelWithName("clusterops.io/rollout", metadata.name),
    },
    spec: { ...spec.change, cluster: target.name },
    caller: draft.callerFor(state.submittedBy),
    actor: draft.callerFor(state.actor).identity,
    rollout: metadata.name,
    ...draft.signoffsFor(target),
  });
  draft.setTarget(target, { ...mirrorOf(record, target), isAdopted: false });
}

/** Retries a halted change. One that a person has set going meanwhile is only tracked. */
async function goOnWith(engine: Engine, draft: Draft, target: Target, id: ResourceId): Promise<void> {
  const change = await ChangeDraft.open(engine.store, draft.tx, id);
  if (change.state.phase !== "Halted") return draft.setTarget(target, { phase: "Running", isAdopted: true });
  await retryDraft(engine, change, draft.callerFor(draft.state.actor).identity, {});
  const { verdict, windowOverride } = draft.signoffsFor(target);
  // An approval of another plan must not replace one that the change was given itself.
  if (verdict?.digest === change.state.digest) change.set({ verdict });
  if (windowOverride) change.set({ windowOverride });
  draft.setTarget(target, { ...mirrorOf(await change.save(engine), target), isAdopted: false });
}

/** A deleted change counts as failed, since nothing shows that it succeeded. */
const DELETED = { phase: "Failed", reason: "Deleted", message: "Its change was deleted." } as const;

/** Reads a target's change outside the transaction, since a running change is rewritten often. */
async function changeOf({ store }: Engine, draft: Draft, target: Target): Promise<ChangeRecord | undefined> {
  if (!target.change) return undefined;
  const record = await store.head(changes, { namespace: draft.metadata.namespace, name: target.change });
  return record?.metadata.uid === target.changeUid ? record : undefined;
}

/** A Running change has a reason only while it waits, so with one it shows as Queued. */
function phaseOf({ phase, reason, operation }: ChangeState): Target["phase"] {
  if (phase === "Succeeded") return phase;
  if (reason === "OperationLost") return "Lost";
  if (phase === "Running") return reason ? "Queued" : "Running";
  if (operation) return "Running";
  return phase === "Paused" ? "Queued" : "Failed";
}

function mirrorOf({ metadata, state }: ChangeRecord, target: Target): Partial<Target> {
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

async function lookAtChange(engine: Engine, draft: Draft, target: Target): Promise<Partial<Target>> {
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
