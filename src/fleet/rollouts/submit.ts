import pLimit from "p-limit";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { changesBetween, resolveInputs } from "../../engine/planning/inputs.ts";
import type { PastOutcome } from "../../engine/record/history.ts";
import { clusterOf, operations } from "../../engine/record/record.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import { requireMayTake } from "../../engine/submission/permit.ts";
import { newMetadata, type ResourceId } from "../../model/envelope.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import type { Written } from "../../sources/definition.ts";
import type { Transaction } from "../../store/transaction.ts";
import { defineOnce, submitOnce } from "../submission.ts";
import { Draft, readTargets } from "./draft.ts";
import { digestOf, targetsOf } from "./plan.ts";
import { type RolloutState, rollouts } from "./record.ts";
import { type RolloutSubmission, readRollout, submittedRollouts } from "./request.ts";
import { type RolloutSpec, rolloutMasking, rolloutRequestSchema } from "./spec.ts";
import { type Reader, requireUnblocked, type Survey, selectClusters, survey } from "./survey.ts";
import type { ClusterRecord } from "./work/work-kind.ts";

type WrittenRollout = Written<RolloutState, RolloutSpec>;

/** Plans outside the roll-out's own transaction, which in a busy fleet would always conflict with some cluster. */
export async function surveyFleet(
  engine: Engine,
  { namespace, spec, caller, force, onlyIfChanged, past }: RolloutSubmission,
  within?: { read: Reader; fresh: ClusterRecord[] },
): Promise<Survey> {
  if (past) return { pins: {}, previews: [], isChanging: false };
  const faults: Fault[] = [];
  rolloutMasking.unmask(spec, undefined, "spec", faults);
  if (faults.length > 0) throw invalid(faults);
  const read: Reader = within?.read ?? ((work) => engine.store.transact(work));
  const artifacts = spec.operation?.artifacts;
  if (artifacts) await read((tx) => requireMayTake(engine, tx, caller, { namespace, artifacts, at: "spec.operation" }));
  const found = await selectClusters(engine.store, namespace, spec, within?.fresh);
  return survey(engine, read, { spec, repeats: { force, onlyIfChanged } }, found);
}

/** For a request that may have written clusters of its own, which the plans must see. */
export function surveyWithin(engine: Engine, tx: Transaction, submission: RolloutSubmission): Promise<Survey> {
  const fresh = tx.written(clusters).filter((cluster) => cluster.metadata.namespace === submission.namespace);
  return surveyFleet(engine, submission, tx.hasWrites ? { read: (work) => work(tx), fresh } : undefined);
}

/** The caller must have read the name through `tx`, and found it free. */
export function createWithin(
  engine: Engine,
  tx: Transaction,
  { id, submission, surveyed }: { id: ResourceId; submission: RolloutSubmission; surveyed: Survey },
): WrittenRollout {
  const { store } = engine;
  const { metadata, spec, caller, idempotencyKey, force, onlyIfChanged, isScheduled, past } = submission;
  const { previews, ...settled } = surveyed;
  requireUnblocked(previews);
  const targets = targetsOf(spec, previews);
  const state: RolloutState = {
    carriesChange: spec.change ? true : undefined,
    phase: "Running",
    digest: digestOf(store, spec, targets),
    ...settled,
    repeats: { force, onlyIfChanged },
    isScheduled,
    maxConcurrent: spec.maxConcurrent,
    maxFailures: spec.maxFailures,
    soakSeconds: spec.soakSeconds,
    idempotencyHash: idempotencyKey && store.hash(idempotencyKey),
    isUnnamed: metadata.name === undefined,
    submittedBy: caller.identity,
    actor: caller.identity,
    wave: 1,
    acceptedFailures: 0,
    ...(past && historyOf(past)),
  };
  const shown = rolloutMasking.mask(spec);
  const head = new Draft(tx, { metadata: newMetadata(id, metadata), state }, targets).save(engine, {
    body: spec,
    shown,
  });
  return { outcome: "created", head, shown };
}

function historyOf({ phase, reason, message, endTime = Date.now() }: PastOutcome): Partial<RolloutState> {
  return { phase: phase === "Succeeded" ? phase : "Cancelled", reason, message, endTime, isHistory: true };
}

/** Returns the inputs that have changed since the roll-out's operations were frozen. */
async function changedInputsIn(engine: Engine, tx: Transaction, id: ResourceId): Promise<string[]> {
  const changes = await pLimit(8).map(await readTargets(engine.store, id), async ({ operation: name }) => {
    // A running operation is rewritten all the time, so it is read outside the transaction.
    const found = name === undefined ? undefined : await engine.store.get(operations, { ...id, name });
    const cluster = found && !found.head.state.pruned && (await tx.read(clusters, clusterOf(found.head)));
    if (!cluster) return [];
    const { versions } = await resolveInputs({ engine, tx }, found.shown, cluster);
    return changesBetween(found.head.state.attempt.frozen.inputs, versions);
  });
  return [...new Set(changes.flat())];
}

export const definedRollouts: DefinedKind<RolloutState, RolloutSpec> = {
  kind: rollouts,
  requestSchema: rolloutRequestSchema,
  async define(engine, tx, { value, target, mode, caller, force, onlyIfChanged }) {
    const submission = { ...readRollout(value, target, caller), force, onlyIfChanged };
    return defineOnce(tx, submittedRollouts, { ...submission, mode }, async (id) => {
      const surveyed = await surveyWithin(engine, tx, submission);
      return createWithin(engine, tx, { id, submission, surveyed });
    });
  },
  async describeKnown(engine, tx, id) {
    return {
      isHistory: (await tx.read(rollouts, id))?.state.isHistory,
      changes: await changedInputsIn(engine, tx, id),
    };
  },
};

export function submitRollout(engine: Engine, submission: RolloutSubmission): Promise<WrittenRollout> {
  let surveyed: Survey | undefined;
  return submitOnce(engine.store, submittedRollouts, submission, async (tx, id) => {
    surveyed ??= await surveyFleet(engine, submission);
    return createWithin(engine, tx, { id, submission, surveyed });
  });
}
