import { randomBytes } from "node:crypto";
import type { Caller } from "../../access/rights.ts";
import { clusters } from "../../clusters/kind.ts";
import { blockingFaults, warningsAmong } from "../../guards/finding.ts";
import { newMetadata, type ResourceId } from "../../resources/envelope.ts";
import { canonicalJson, differingPaths, isWithin } from "../../resources/json.ts";
import { conflict, type Fault, invalid, refusal } from "../../resources/problem.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { joinLane } from "../lanes/lane.ts";
import { type Leave, natureOf, withClearance } from "../planning/clearance.ts";
import { normalSpec, specHashOf } from "../planning/digest.ts";
import { freeze } from "../planning/frozen-plan.ts";
import { indexPlannedHosts, requireAcknowledged } from "../planning/guard-rails.ts";
import { type Plan, plan } from "../planning/plan.ts";
import { newAttempt } from "../record/attempt.ts";
import { clusterOf, type OperationRecord, type OperationState, operations, save } from "../record/record.ts";
import { type OperationSpec, specMasking } from "../record/spec.ts";
import { type Answered, rememberAnswer } from "./idempotency.ts";
import { requireMaySubmit } from "./permit.ts";
import type { ReadRequest } from "./request.ts";
import { findStanding } from "./standing.ts";

export interface Submission {
  request: ReadRequest;
  caller: Caller;
  force?: boolean;
  leave?: Leave;
  idempotencyKey?: string;
  /** An operation that must succeed first, though the spec does not say so. */
  follows?: string;
  /** The uid of what submits it, by which that finds its operations again. */
  origin?: string;
  /** Nothing will be committed, so a finding that blocks is left for the plan to show. */
  dryRun?: boolean;
}

export interface Submitted extends Listed<OperationState, OperationSpec> {
  outcome: "created" | "unchanged";
  warnings: string[];
  /** Absent when the answer needed none. */
  plan?: Plan;
}

export function submit(engine: Engine, submission: Submission): Promise<Submitted> {
  return engine.store.transact((tx) => submitWithin(engine, tx, submission));
}

/** Applies the change-detection table. */
export async function submitWithin(engine: Engine, tx: Transaction, submission: Submission): Promise<Submitted> {
  const { request, idempotencyKey } = submission;
  const { namespace, metadata, spec } = request;
  // Before any fault is looked for, since a fault tells what a reference leads to.
  requireMaySubmit(submission.caller, namespace, spec);
  if (request.faults.length > 0) throw invalid(await allFaults(engine, tx, request));
  if (idempotencyKey === undefined) return detectChange(engine, tx, submission);

  const key = keys.idempotencyKey(namespace, engine.store.hash(idempotencyKey));
  const bodyHash = engine.store.hash(canonicalJson({ metadata, spec }));
  const answered = await tx.readCell<Answered>(key);
  const first = answered && (await tx.read(operations, { namespace, name: answered.operation }));
  if (first && answered.bodyHash === bodyHash) return unchanged(tx, first, request);
  if (first) {
    const message = `was first sent with another body, for the operation "${answered.operation}". Use a new key.`;
    throw refusal(422, "IdempotencyKeyReused", [{ path: "Idempotency-Key", message }]);
  }
  const submitted = await detectChange(engine, tx, submission);
  await rememberAnswer(tx, key, submitted.head.metadata, bodyHash);
  return submitted;
}

async function detectChange(engine: Engine, tx: Transaction, submission: Submission): Promise<Submitted> {
  const { request } = submission;
  const { namespace, metadata, spec } = request;
  const known = metadata.name === undefined ? undefined : await tx.read(operations, { namespace, name: metadata.name });
  if (known) {
    await requireSameSpec(engine, tx, known, spec);
    return unchanged(tx, known, request);
  }

  const planned = await plan(engine, tx, namespace, spec, submission.follows);
  const faults = [...planned.faults, ...(await ownFaults(tx, request))];
  if (faults.length > 0) throw invalid([...faults, ...blockingFaults(planned.review.findings)]);
  const mayRepeat = metadata.name === undefined && !submission.force;
  const latest = mayRepeat ? await findStanding(tx, { namespace, name: spec.cluster }, planned) : undefined;
  if (latest) return { ...(await unchanged(tx, latest, request)), plan: planned };
  if (!submission.dryRun) requireAcknowledged(planned.review.findings);
  return create(engine, tx, submission, planned);
}

async function requireSameSpec(
  engine: Engine,
  tx: Transaction,
  known: OperationRecord,
  given: OperationSpec,
): Promise<void> {
  const differing = await differencesFrom(engine, tx, known, given);
  if (differing.length === 0) return;
  throw conflict(
    "SpecDiffers",
    `Operation "${known.metadata.name}" exists with another spec (${differing.join(", ")}). ` +
      "A spec never changes: give this one a new name.",
    differing.map((path) => ({ path, message: "differs from the operation of this name. Give this one a new name." })),
  );
}

export async function differencesFrom(
  engine: Engine,
  tx: Transaction,
  known: OperationRecord,
  given: OperationSpec,
): Promise<string[]> {
  if (specHashOf((text) => engine.store.hash(text), given) === known.state.specHash) return [];
  if (known.state.pruned) return ["spec"];
  const stored = await tx.readBody(operations, known.metadata);
  return differingPaths(normalSpec(stored), normalSpec(specMasking.unmask(given, stored, "spec", [])), "spec");
}

async function unchanged(tx: Transaction, head: OperationRecord, request: ReadRequest): Promise<Submitted> {
  const shown = head.state.pruned ? specMasking.mask(request.spec) : await tx.readShown(operations, head.metadata);
  return { outcome: "unchanged", head, shown, warnings: request.warnings };
}

/** The faults that a plan cannot see. */
async function ownFaults(tx: Transaction, { namespace, metadata, spec }: ReadRequest): Promise<Fault[]> {
  const faults: Fault[] = [];
  specMasking.unmask(spec, undefined, "spec", faults);
  for (const [index, name] of (spec.after ?? []).entries()) {
    if (await tx.read(operations, { namespace, name })) continue;
    const message =
      name === metadata.name ? "names this operation itself." : `There is no ClusterOperation "${namespace}/${name}".`;
    faults.push({ path: `spec.after[${index}]`, message });
  }
  return faults;
}

/** Adds what is wrong with the readable part of a request, unless it only follows from what was unreadable. */
async function allFaults(engine: Engine, tx: Transaction, request: ReadRequest): Promise<Fault[]> {
  const further = [
    ...(await plan(engine, tx, request.namespace, request.spec)).faults,
    ...(await ownFaults(tx, request)),
  ];
  const isNew = ({ path }: Fault): boolean =>
    !request.faults.some(
      (known) => isWithin(path, known.path) || isWithin(known.path, path) || known.path === `${path}Ref`,
    );
  return [...request.faults, ...further.filter(isNew)];
}

async function create(engine: Engine, tx: Transaction, submission: Submission, planned: Plan): Promise<Submitted> {
  const { namespace, metadata, spec, warnings } = submission.request;
  const id = metadata.name === undefined ? await freeName(tx, submission.request) : { namespace, name: metadata.name };
  const hash = (text: string): string => engine.store.hash(text);
  const now = Date.now();
  const startDeadline = spec.startDeadline === undefined ? undefined : Date.parse(spec.startDeadline);
  const after = new Set([...(spec.after ?? []), ...(submission.follows ? [submission.follows] : [])]);
  const dependencies = await Promise.all([...after].map((name) => tx.read(operations, { namespace, name })));
  const ordinary = planned.steps.filter((step) => step.stage !== "failureHook");
  const steps = planned.steps.map(({ stage, actionType, title }) => ({
    stage,
    actionType,
    action: title,
    phase: "Pending" as const,
  }));

  const { frozen, texts } = await freeze(engine, tx, { plan: planned, spec });
  const state: OperationState = {
    cluster: spec.cluster,
    origin: submission.origin,
    submittedBy: submission.caller.identity,
    ...natureOf(planned),
    scope: planned.scope,
    specHash: specHashOf(hash, spec),
    attempt: newAttempt(id.name, { number: 1, frozen, steps, startDeadline }, now),
    earlier: [],
    dependencies: dependencies.flatMap((head) => (head ? [{ name: head.metadata.name, uid: head.metadata.uid }] : [])),
    needs: planned.needs,
    uniqueKey: spec.uniqueKey && keys.uniqueKey(namespace, hash(spec.uniqueKey)),
    texts,
    activeDeadlineSeconds: spec.activeDeadlineSeconds,
    retry: spec.retry,
    automaticRetries: 0,
    isReadOnly: ordinary.every((step) => step.isReadOnly),
    recurs: ordinary.some((step) => step.stage === "main" && step.recurs),
  };
  const cluster = await tx.read(clusters, { namespace, name: spec.cluster });
  const draft = withClearance({ metadata: newMetadata(id, metadata), state }, cluster?.state, submission.leave);
  await joinLane(engine, tx, draft);
  await indexPlannedHosts({ store: engine.store, tx, cluster: clusterOf(draft) }, spec, planned.review);
  const shown = specMasking.mask(spec);
  const head = save(tx, draft, { body: spec, shown });
  // A plan lists its findings by themselves.
  const found = submission.dryRun ? [] : warningsAmong(planned.review.findings);
  const expired =
    startDeadline !== undefined && startDeadline <= now ? ["spec.startDeadline has passed, so it will not run."] : [];
  return {
    outcome: "created",
    head,
    shown,
    plan: planned,
    warnings: [...warnings, ...planned.warnings, ...found, ...expired, ...[head.state.attempt.message ?? []].flat()],
  };
}

async function freeName(tx: Transaction, { namespace, metadata, spec }: ReadRequest): Promise<ResourceId> {
  const isFileName = spec.actionType === "playbook" || (spec.actionSource ?? "builtin") !== "builtin";
  const other = spec.helm ? `${spec.action} ${spec.helm.release}` : spec.actionType;
  const stem = (isFileName ? (spec.action ?? "").replace(/\.\w+$/, "") : other).toLowerCase().match(/[a-z0-9]+/g);
  const prefix = metadata.generateName ?? `${[spec.cluster, ...(stem ?? []).slice(0, 4)].join("-").slice(0, 200)}-`;
  for (;;) {
    const id = { namespace, name: prefix + randomBytes(4).toString("hex") };
    if (!(await tx.read(operations, id))) return id;
  }
}
