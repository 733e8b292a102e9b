import { retryWithin } from "../../../engine/control/retry.ts";
import type { Engine } from "../../../engine/engine.ts";
import { specHashOf } from "../../../engine/planning/digest.ts";
import { plan, workOf } from "../../../engine/planning/plan.ts";
import { hasUnfinishedStep, lastThatRan } from "../../../engine/record/attempt.ts";
import { isFinished, operations, save } from "../../../engine/record/record.ts";
import type { OperationSpec } from "../../../engine/record/spec.ts";
import type { OperationRecord } from "../../../engine/record/state.ts";
import { submitWithin } from "../../../engine/submission/submit.ts";
import type { Draft } from "../draft.ts";
import { hasOtherInstaller, rolloutsOf, skippedFor, type Target } from "../record.ts";
import { mirrorOf } from "./operation-mirror.ts";
import { findDone } from "./operation-preview.ts";
import { type OperationRollout, operationFor } from "./operation-template.ts";
import type { Turn } from "./work-kind.ts";

export async function startOperation(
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
  const labels = { "clusterops.io/rollout": name };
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
