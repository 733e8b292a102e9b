import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { requireRight } from "../../access/rights.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { changesBetween, resolveInputs } from "../../engine/planning/inputs.ts";
import type { PastOutcome } from "../../engine/record/history.ts";
import { clusterOf, operations } from "../../engine/record/record.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import { requireMayTake } from "../../engine/submission/permit.ts";
import { newMetadata, type ResourceId, requireCurrentVersion } from "../../model/envelope.ts";
import { differingPaths } from "../../model/json.ts";
import { conflict, type Fault, invalid, notFound, refusal } from "../../model/problem.ts";
import { hasLabels, relabel, type Written } from "../../sources/definition.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { Draft, readTargets } from "./draft.ts";
import { digestOf, targetsOf } from "./plan.ts";
import { type RolloutRecord, type RolloutState, rollouts } from "./record.ts";
import { type RolloutSubmission, readRollout } from "./request.ts";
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

export function idOf(store: Store, { namespace, metadata, idempotencyKey }: RolloutSubmission): ResourceId {
  const suffix = idempotencyKey ? store.hash(idempotencyKey).slice(0, 10) : randomBytes(5).toString("hex");
  return { namespace, name: metadata.name ?? `${metadata.generateName ?? "rollout-"}${suffix}` };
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
    const { versions } = await resolveInputs({ engine, tx, outside: engine.outside }, found.shown, cluster);
    return changesBetween(found.head.state.attempt.frozen.inputs, versions);
  });
  return [...new Set(changes.flat())];
}

async function differencesFrom(tx: Transaction, known: RolloutRecord, spec: RolloutSpec): Promise<string[]> {
  const stored = await tx.readBody(rollouts, known.metadata);
  return differingPaths(stored, rolloutMasking.unmask(spec, stored, "spec", []), "spec");
}

/** A spec never changes, so only labels and annotations are written. */
async function relabelRollout(
  tx: Transaction,
  known: RolloutRecord,
  { metadata, spec, caller }: RolloutSubmission,
): Promise<WrittenRollout> {
  if (!hasLabels(known, metadata)) requireRight(caller, { role: "admin" }, known.metadata.namespace);
  const differing = await differencesFrom(tx, known, spec);
  if (differing.length === 0) return relabel(tx, rollouts, known, metadata);
  const message = "differs from the roll-out of this name, and a spec never changes. Give this one a new name.";
  throw refusal(
    409,
    "SpecDiffers",
    differing.map((path) => ({ path, message })),
  );
}

/** For PUT, PATCH and /apply, where a known name with the same spec starts nothing. */
export const definedRollouts: DefinedKind<RolloutState, RolloutSpec> = {
  kind: rollouts,
  requestSchema: rolloutRequestSchema,
  async define(engine, tx, { value, target, mode, caller, force, onlyIfChanged }) {
    const submission = { ...readRollout(value, target, caller), force, onlyIfChanged };
    const { namespace, metadata } = submission;
    if (metadata.name === undefined) throw invalid([{ path: "metadata.name", message: "is required." }]);
    const id = { namespace, name: metadata.name };
    const known = await tx.read(rollouts, id);
    if (known && mode === "replace") requireCurrentVersion(known.metadata, metadata.resourceVersion);
    if (known) return relabelRollout(tx, known, submission);
    if (mode === "replace") throw notFound(rollouts.kind, id);
    const surveyed = await surveyWithin(engine, tx, submission);
    return createWithin(engine, tx, { id, submission, surveyed });
  },
  async describeKnown(engine, tx, id) {
    return {
      isHistory: (await tx.read(rollouts, id))?.state.isHistory,
      changes: await changedInputsIn(engine, tx, id),
    };
  },
};

export async function submitRollout(engine: Engine, submission: RolloutSubmission): Promise<WrittenRollout> {
  const { store } = engine;
  const { idempotencyKey, spec } = submission;
  const id = idOf(store, submission);
  let surveyed: Survey | undefined;
  return store.transact(async (tx) => {
    const known = await tx.read(rollouts, id);
    if (!known) {
      surveyed ??= await surveyFleet(engine, submission);
      return createWithin(engine, tx, { id, submission, surveyed });
    }
    if (!idempotencyKey || known.state.idempotencyHash !== store.hash(idempotencyKey)) {
      throw conflict("AlreadyExists", `Rollout "${id.name}" already exists. To finish what it left, use a new name.`);
    }
    if ((await differencesFrom(tx, known, spec)).length > 0) {
      const message = `was first sent with another body, for the roll-out "${id.name}". Use a new key.`;
      throw refusal(422, "IdempotencyKeyReused", [{ path: "Idempotency-Key", message }]);
    }
    return { outcome: "unchanged", head: known, shown: await tx.readShown(rollouts, id) };
  });
}
