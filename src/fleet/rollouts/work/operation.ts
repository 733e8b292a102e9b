// A roll-out that gives each cluster one operation.

import { awaitsApproval, requeue } from "../../../engine/control/approve.ts";
import { cancelWithin } from "../../../engine/control/cancel.ts";
import { retryWithin, supersededFault } from "../../../engine/control/retry.ts";
import type { Engine } from "../../../engine/engine.ts";
import { supersedingOperation } from "../../../engine/lanes/overtaking.ts";
import { specHashOf } from "../../../engine/planning/digest.ts";
import { plan, workOf } from "../../../engine/planning/plan.ts";
import { hasUnfinishedStep, lastThatRan } from "../../../engine/record/attempt.ts";
import { isFinished, operations, save } from "../../../engine/record/record.ts";
import type { OperationSpec } from "../../../engine/record/spec.ts";
import type { OperationRecord } from "../../../engine/record/state.ts";
import { submitWithin } from "../../../engine/submission/submit.ts";
import { labelWithName } from "../../../model/envelope.ts";
import { refusal } from "../../../model/problem.ts";
import { listed } from "../../../model/text.ts";
import type { Draft } from "../draft.ts";
import { hasOtherInstaller, isActive, rolloutsOf, skippedFor, type Target } from "../record.ts";
import { lookAtOperation, mirrorOf, operationOf } from "./operation-mirror.ts";
import { findDone, previewOperation } from "./operation-preview.ts";
import { inRollout, type OperationRollout, operationFor, pinsOf } from "./operation-template.ts";
import type { ClusterPreview, Turn, WorkKind } from "./work-kind.ts";

/** Returns the unfinished operations that the roll-out submitted, read within the transaction. */
async function ownOperations(
  engine: Engine,
  draft: Draft,
  isWanted: (record: OperationRecord) => boolean,
): Promise<{ target: Target; record: OperationRecord }[]> {
  const found = draft.targets.filter(isActive).map(async (target) => {
    const seen = target.isAdopted ? undefined : await operationOf(engine, draft, target);
    const record = seen && isWanted(seen) ? await draft.tx.read(operations, seen.metadata) : undefined;
    return record && !isFinished(record) && isWanted(record) ? [{ target, record }] : [];
  });
  return (await Promise.all(found)).flat();
}

const isQueued = ({ state }: OperationRecord): boolean => state.attempt.phase === "Queued";

export const operationWork: WorkKind<OperationRollout> = {
  rightsSpecOf: (spec) => operationFor(spec, ""),
  place: inRollout,
  preview: previewOperation,
  start: startOperation,
  look: lookAtOperation,
  requireUnsuperseded,
  withdrawOutdated,

  async pin(engine, tx, spec, { metadata }) {
    const sample = await plan(engine, tx, metadata.namespace, operationFor(spec, metadata.name));
    return { pins: pinsOf(sample), installer: sample.inputs.installer };
  },

  async cancel(engine, draft, { stopRunning }) {
    for (const { record } of await ownOperations(engine, draft, stopRunning ? () => true : isQueued)) {
      await cancelWithin(engine, draft.tx, record);
    }
  },

  async approve(engine, draft) {
    for (const { target, record } of await ownOperations(engine, draft, isQueued)) {
      if (record.state.attempt.frozen.digest !== target.digest || !(await awaitsApproval(draft.tx, record))) continue;
      await requeue(engine, draft.tx, record, { verdict: draft.signoffsFor(target).verdict });
    }
  },

  async overrideWindows(engine, draft, windowOverride) {
    for (const { record } of await ownOperations(engine, draft, isQueued)) {
      await requeue(engine, draft.tx, record, { windowOverride });
    }
  },
};

/** Cancels queued operations whose work has changed, since the old work may be what caused the halt. */
async function withdrawOutdated(engine: Engine, draft: Draft, previews: ClusterPreview[]): Promise<Set<Target>> {
  const works = new Map(previews.map(({ name, work }) => [name, work]));
  const queued = await ownOperations(engine, draft, isQueued);
  const outdated = queued.filter(({ target: { name, work } }) => (works.get(name) ?? work) !== work);
  for (const { record } of outdated) await cancelWithin(engine, draft.tx, record);
  return new Set(outdated.map(({ target }) => target));
}

async function requireUnsuperseded(engine: Engine, draft: Draft, failed: Target[]): Promise<void> {
  const names: string[] = [];
  for (const target of failed) {
    const record = await operationOf(engine, draft, target);
    if (record && isFinished(record) && (await supersedingOperation(engine.store.view(), record)))
      names.push(target.name);
  }
  if (names.length === 0) return;
  throw refusal(409, "Superseded", [supersededFault(`A later operation has changed ${listed(names)}.`)]);
}

async function startOperation(
  engine: Engine,
  draft: Draft,
  { target, cluster, spec }: Turn<OperationRollout>,
): Promise<void> {
  const { tx, metadata, state } = draft;
  const operation = operationFor(spec, target.name, state.pins);
  const planned = await plan(engine, tx, metadata.namespace, operation);
  const isOtherWork =
    workOf(engine.store, planned) !== target.work || hasOtherInstaller(state, planned.inputs.installer);
  if (planned.faults.length === 0 && isOtherWork) return draft.haltForOtherWork("A script, a playbook or values have");
  const { sameAs: done } = await findDone(engine, tx, {
    cluster,
    spec,
    repeats: state.repeats,
    pins: state.pins,
    planned,
  });
  const earlier = await earlierOperation(draft, target);
  if (done && done.metadata.uid !== earlier?.metadata.uid) return draft.skip(target, skippedFor(done.metadata.name));
  const { record, isAdopted } = await operate(engine, draft, { target, operation, earlier });
  if (isAdopted && !rolloutsOf(record).some(({ name }) => name === metadata.name)) {
    save(tx, { ...record, state: { ...record.state, adoptedBy: [...(record.state.adoptedBy ?? []), metadata.name] } });
  }
  draft.setTarget(target, { ...mirrorOf(record), isAdopted });
}

async function earlierOperation({ tx, metadata }: Draft, target: Target): Promise<OperationRecord | undefined> {
  const record = target.operation ? await tx.read(operations, { ...metadata, name: target.operation }) : undefined;
  return record?.metadata.uid === target.operationUid && !record?.state.pruned ? record : undefined;
}

/** A cluster that failed gets a new attempt of the same operation, unless a commit or a chart version has moved. */
async function operate(
  engine: Engine,
  draft: Draft,
  { target, operation, earlier }: { target: Target; operation: OperationSpec; earlier?: OperationRecord },
): Promise<{ record: OperationRecord; isAdopted: boolean }> {
  const { tx, metadata, state } = draft;
  const { namespace, name } = metadata;
  const authorization = { rollout: name, rolloutOrder: state.order ?? draft.sequence, ...draft.signoffsFor(target) };
  if (earlier?.state.specHash === specHashOf((text) => engine.store.hash(text), operation)) {
    if (!isFinished(earlier) || earlier.state.attempt.phase === "Succeeded")
      return { record: earlier, isAdopted: true };
    const from = hasUnfinishedStep(lastThatRan(earlier.state)) ? state.retryFrom : undefined;
    const request = { from, inputs: "current", allowSuperseded: true } as const;
    const record = await retryWithin(engine, tx, earlier, {
      request,
      caller: draft.callerFor(state.actor),
      authorization,
    });
    return { record, isAdopted: false };
  }
  const generateName = `${name.slice(0, 100)}-${target.name}-`.replaceAll(".", "-");
  const labels = labelWithName("clusterops.io/rollout", name);
  const request = { namespace, metadata: { generateName, labels }, spec: operation, faults: [], warnings: [] };
  // Record both the submitter and whoever retried, since neither may approve the operation.
  const submission = {
    request,
    caller: draft.callerFor(state.submittedBy),
    authorization: { ...authorization, retriedBy: state.actor },
  };
  const { head, outcome } = await submitWithin(engine, tx, {
    ...submission,
    ...state.repeats,
    isScheduled: state.isScheduled,
  });
  return { record: head, isAdopted: outcome === "unchanged" };
}
