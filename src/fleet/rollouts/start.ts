// Starts one cluster. Its operation and the roll-out's target are one write, so a cluster never gets two.
import type { Identity } from "../../access/identity.ts";
import { ADMIN, type Caller } from "../../access/rights.ts";
import { clusters } from "../../clusters/kind.ts";
import { retryWithin } from "../../engine/control/retry.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Authorization } from "../../engine/gates/policy.ts";
import { specHashOf } from "../../engine/planning/digest.ts";
import { plan, workOf } from "../../engine/planning/plan.ts";
import { hasUnfinishedStep, lastThatRan } from "../../engine/record/attempt.ts";
import { isFinished, operations, save } from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import type { OperationRecord } from "../../engine/record/state.ts";
import { denialOf } from "../../engine/submission/permit.ts";
import { submitWithin } from "../../engine/submission/submit.ts";
import { formatId } from "../../model/envelope.ts";
import type { Draft } from "./draft.ts";
import { mirrorOf } from "./observe.ts";
import { skippedFor } from "./plan.ts";
import { hasOtherInstaller, rollouts, rolloutsOf, type Target } from "./record.ts";
import { findDone } from "./survey.ts";
import { operationFor } from "./template.ts";

/** An approval of the roll-out covers a cluster only as it was planned. */
export function leaveFor({ metadata, state, sequence }: Draft, { digest }: Target): Authorization {
  const { verdict, windowOverride } = state;
  const isApproved = verdict?.outcome === "Approved" && verdict.digest === state.digest;
  const rollout = { rollout: metadata.name, rolloutOrder: state.order ?? sequence };
  return { ...rollout, windowOverride, verdict: isApproved ? { ...verdict, digest } : undefined };
}

/** Skips a cluster. Each later wave moves one cluster up, so that no wave passes without testing a cluster. */
function skip(draft: Draft, target: Target, change: Partial<Target>): void {
  let vacant = target.wave ?? 0;
  for (const other of draft.targets) {
    const { phase, wave = 0 } = other;
    if (phase !== "Pending" || wave <= vacant) continue;
    draft.setTarget(other, { wave: vacant });
    vacant = wave;
  }
  draft.setTarget(target, { ...change, phase: "Skipped", wave: undefined });
}

export async function startTarget(engine: Engine, draft: Draft, target: Target): Promise<void> {
  const { tx, metadata, state } = draft;
  const cluster = await tx.read(clusters, draft.clusterOf(target));
  if (cluster?.metadata.uid !== target.clusterUid || cluster.metadata.deletionTimestamp) {
    return skip(draft, target, { reason: "ClusterDeleted", message: undefined });
  }
  const spec = await tx.readBody(rollouts, metadata);
  const denial = await denialOf(engine, tx, state.actor, {
    namespace: metadata.namespace,
    spec: operationFor(spec, target.name),
  });
  if (denial) {
    const message = `${denial.message} Someone who may can retry the roll-out.`;
    return draft.set({ phase: "Halted", reason: "Forbidden", message });
  }
  const operation = operationFor(spec, target.name, state.pins);
  const planned = await plan(engine, tx, metadata.namespace, operation);
  const isOtherWork =
    workOf(engine.store, planned) !== target.work || hasOtherInstaller(state, planned.inputs.installer);
  if (planned.faults.length === 0 && isOtherWork) {
    const message =
      "A script, a playbook or values have changed since it was planned. Undo that and resume, or retry to take it.";
    return draft.set({ phase: "Halted", reason: "PlanChanged", message });
  }
  const { sameAs: done } = await findDone(engine, tx, {
    cluster,
    spec,
    repeats: state.repeats,
    pins: state.pins,
    planned,
  });
  const earlier = await earlierOperation(draft, target);
  if (done && done.metadata.uid !== earlier?.metadata.uid) return skip(draft, target, skippedFor(done.metadata.name));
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
  // Submit as admin: rights were checked on the original spec, and a pinned commit would not match its branch.
  const through = `rollouts/${formatId(metadata)}`;
  const callerFor = (identity: Identity): Caller => ({ ...ADMIN, identity: { ...identity, through } });
  const authorization = leaveFor(draft, target);
  if (earlier?.state.specHash === specHashOf((text) => engine.store.hash(text), operation)) {
    if (!isFinished(earlier) || earlier.state.attempt.phase === "Succeeded")
      return { record: earlier, isAdopted: true };
    const from = hasUnfinishedStep(lastThatRan(earlier.state)) ? state.retryFrom : undefined;
    const request = { from, inputs: "current", allowSuperseded: true } as const;
    const record = await retryWithin(engine, tx, earlier, { request, caller: callerFor(state.actor), authorization });
    return { record, isAdopted: false };
  }
  const generateName = `${name.slice(0, 100)}-${target.name}-`.replaceAll(".", "-");
  const labels = { "clusterops.io/rollout": name };
  const request = { namespace, metadata: { generateName, labels }, spec: operation, faults: [], warnings: [] };
  // Record both the submitter and whoever retried, since neither may approve the operation.
  const submission = {
    request,
    caller: callerFor(state.submittedBy),
    authorization: { ...authorization, retriedBy: state.actor },
  };
  const { head, outcome } = await submitWithin(engine, tx, {
    ...submission,
    ...state.repeats,
    isScheduled: state.isScheduled,
  });
  return { record: head, isAdopted: outcome === "unchanged" };
}
