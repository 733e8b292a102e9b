// A roll-out that gives each cluster one operation.

import { awaitsApproval, requeue } from "../../../engine/control/approve.ts";
import { cancelWithin } from "../../../engine/control/cancel.ts";
import { supersededFault } from "../../../engine/control/retry.ts";
import type { Engine } from "../../../engine/engine.ts";
import { supersedingOperation } from "../../../engine/lanes/overtaking.ts";
import { plan } from "../../../engine/planning/plan.ts";
import { isFinished, operations } from "../../../engine/record/record.ts";
import type { OperationRecord } from "../../../engine/record/state.ts";
import { refusal } from "../../../model/problem.ts";
import { listed } from "../../../model/text.ts";
import type { Draft } from "../draft.ts";
import { isActive, type Target } from "../record.ts";
import { lookAtOperation, operationOf } from "./operation-mirror.ts";
import { previewOperation } from "./operation-preview.ts";
import { startOperation } from "./operation-start.ts";
import { inRollout, type OperationRollout, operationFor, pinsOf } from "./operation-template.ts";
import type { ClusterPreview, WorkKind } from "./work-kind.ts";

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
