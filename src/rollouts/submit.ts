import { randomBytes } from "node:crypto";
import { type Caller, requireRight } from "../access/rights.ts";
import { clusters } from "../clusters/kind.ts";
import type { Engine } from "../operations/engine.ts";
import type { DefinedKind } from "../operations/submission/define.ts";
import { requireMaySubmit } from "../operations/submission/permit.ts";
import { DEFAULT_NAMESPACE, newMetadata, type ResourceId, requireCurrentVersion } from "../resources/envelope.ts";
import { canonicalJson, differingPaths } from "../resources/json.ts";
import { LIMITS } from "../resources/limits.ts";
import { conflict, type Fault, invalid, notFound, Problem, refusal } from "../resources/problem.ts";
import { check, withoutNulls } from "../resources/validation.ts";
import { atTarget, hasLabels, type Target as Place, relabel, type Written } from "../sources/definition.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { Draft } from "./draft.ts";
import { type RolloutRecord, type RolloutState, rollouts, type Target } from "./record.ts";
import { DEFAULT_WAVES, type RolloutRequest, type RolloutSpec, rolloutRequestSchema } from "./spec.ts";
import type { RolloutPlan } from "./status.ts";
import {
  type ClusterRecord,
  obstaclesOf,
  type Prospect,
  type Reader,
  requireUnblocked,
  type Survey,
  selectClusters,
  survey,
} from "./survey.ts";
import { inRollout, operationFor, rolloutMasking } from "./template.ts";
import { waveNumbers } from "./waves.ts";

export interface RolloutSubmission {
  namespace: string;
  metadata: NonNullable<RolloutRequest["metadata"]>;
  spec: RolloutSpec;
  caller: Caller;
  idempotencyKey?: string;
}

type WrittenRollout = Written<RolloutState, RolloutSpec>;

export function readRollout(given: unknown, place: Place, caller: Caller): RolloutSubmission {
  const faults: Fault[] = [];
  const checked = check(rolloutRequestSchema, atTarget(withoutNulls(given, ["vars", "values"]), place, faults));
  if (checked.faults || faults.length > 0) throw invalid([...faults, ...(checked.faults ?? [])]);
  const { metadata = {}, spec } = checked.value;
  if (spec.gate && spec.operation.postHook?.length === LIMITS.hooksPerStage) {
    throw invalid([
      { path: "spec.gate", message: `is a post hook too, and there may be only ${LIMITS.hooksPerStage}.` },
    ]);
  }
  const namespace = metadata.namespace ?? DEFAULT_NAMESPACE;
  requireMayRollOut(caller, namespace, spec);
  return { namespace, metadata, spec, caller };
}

/** It takes the right to submit the operation, which is the same for every cluster of a namespace. */
export function requireMayRollOut(caller: Caller, namespace: string, spec: RolloutSpec): void {
  try {
    requireMaySubmit(caller, namespace, operationFor(spec, ""));
  } catch (error) {
    if (!(error instanceof Problem) || error.errors.length === 0) throw error;
    throw refusal(
      error.status,
      error.code,
      error.errors.map((fault) => inRollout(spec, fault)),
    );
  }
}

/** Only the clusters that will change are in waves, so that the canary is never one that is skipped. */
function targetsOf({ waves = DEFAULT_WAVES }: RolloutSpec, prospects: Prospect[]): Target[] {
  const numbers = waveNumbers(waves, prospects.filter(({ doneBy }) => !doneBy).length).reverse();
  return prospects.map(({ name, clusterUid, digest, work, doneBy }, index) => ({
    index,
    name,
    clusterUid,
    digest,
    work,
    ...(doneBy ? skippedFor(doneBy) : { phase: "Pending", wave: numbers.pop() }),
  }));
}

export function skippedFor(operation: string): Pick<Target, "phase" | "wave" | "operation" | "reason" | "message"> {
  return { phase: "Skipped", wave: undefined, operation, reason: "Unchanged", message: undefined };
}

export function digestOf(
  store: Store,
  { maxConcurrent, maxFailures, soakSeconds }: RolloutSpec,
  targets: Target[],
): string {
  const planned = targets.map(({ name, digest, wave }) => [name, digest, wave]);
  return store.hash(canonicalJson({ planned, maxConcurrent, maxFailures, soakSeconds }));
}

export function describePlan(store: Store, spec: RolloutSpec, { prospects }: Survey): RolloutPlan {
  const targets = targetsOf(spec, prospects);
  const waves: RolloutPlan["waves"] = [];
  for (const { name, wave } of targets) {
    if (wave && !waves[wave - 1]?.clusters.push(name)) waves.push({ clusters: [name] });
  }
  const clusters = prospects.map((prospect): RolloutPlan["clusters"][number] => {
    const { name, digest, findings, faults, warnings, needsApproval, doneBy } = prospect;
    const outcome = obstaclesOf(prospect).length > 0 ? "blocked" : doneBy ? "unchanged" : "created";
    return { name, outcome, digest, findings, errors: faults, warnings, needsApproval };
  });
  return {
    kind: "RolloutPlan",
    digest: digestOf(store, spec, targets),
    outcome: clusters.some(({ outcome }) => outcome === "blocked") ? "blocked" : "created",
    commands: prospects.find(({ doneBy }) => !doneBy)?.commands ?? [],
    waves,
    clusters,
  };
}

/** The plans read outside the roll-out's own transaction: in a busy fleet, some cluster has always just changed. */
export async function surveyFleet(
  engine: Engine,
  { namespace, spec }: Pick<RolloutSubmission, "namespace" | "spec">,
  within?: { read: Reader; fresh: ClusterRecord[] },
): Promise<Survey> {
  const faults: Fault[] = [];
  rolloutMasking.unmask(spec, undefined, "spec", faults);
  if (faults.length > 0) throw invalid(faults);
  const found = await selectClusters(engine.store, namespace, spec, within?.fresh);
  return survey(engine, within?.read ?? ((work) => engine.store.transact(work)), spec, found);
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

/** The name must have been read, and found free. */
export function createWithin(
  engine: Engine,
  tx: Transaction,
  { id, submission, surveyed }: { id: ResourceId; submission: RolloutSubmission; surveyed: Survey },
): WrittenRollout {
  const { store } = engine;
  const { metadata, spec, caller, idempotencyKey } = submission;
  const { prospects, pins, isChanging } = surveyed;
  requireUnblocked(prospects);
  const targets = targetsOf(spec, prospects);
  const state: RolloutState = {
    phase: "Running",
    digest: digestOf(store, spec, targets),
    pins,
    isChanging,
    maxConcurrent: spec.maxConcurrent,
    maxFailures: spec.maxFailures,
    soakSeconds: spec.soakSeconds,
    idempotencyHash: idempotencyKey && store.hash(idempotencyKey),
    isUnnamed: metadata.name === undefined,
    submittedBy: caller.identity,
    actor: caller.identity,
    wave: 1,
    acceptedFailures: 0,
  };
  const shown = rolloutMasking.mask(spec);
  const head = new Draft(tx, { metadata: newMetadata(id, metadata), state }, targets).save(engine, {
    body: spec,
    shown,
  });
  return { outcome: "created", head, shown };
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
  async define(engine, tx, { value, target, mode, caller }) {
    const submission = readRollout(value, target, caller);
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
