// A roll-out that gives each cluster one change.

import type { Engine } from "../../../engine/engine.ts";
import type { ResourceId } from "../../../model/envelope.ts";
import { authorize, cancelChangeDraft, retryDraft } from "../../changes/control.ts";
import { ChangeDraft } from "../../changes/draft.ts";
import { inChange, rightsSpecOf } from "../../changes/operations.ts";
import { type ChangeState, changes, hasEnded, readClaim } from "../../changes/record.ts";
import { createAutomaticChange } from "../../changes/submit.ts";
import type { Draft } from "../draft.ts";
import { skippedFor, type Target } from "../record.ts";
import { changeOf, lookAtChange, mirrorOf } from "./change-mirror.ts";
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
      labels: { "clusterops.io/rollout": metadata.name },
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
