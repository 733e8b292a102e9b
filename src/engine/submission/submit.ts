import { blockingFaults } from "../../model/findings.ts";
import { canonicalJson, isWithin } from "../../model/json.ts";
import { type Fault, invalid, labelOf } from "../../model/problem.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { plan } from "../planning/plan.ts";
import { requireAcknowledged } from "../planning/review.ts";
import { operations } from "../record/record.ts";
import type { OperationRecord } from "../record/state.ts";
import { create } from "./create.ts";
import { recallAnswer, rememberAnswer } from "./idempotency.ts";
import { requireMaySubmit, requireMayTake } from "./permit.ts";
import { recordHistory } from "./record-history.ts";
import { judgeRepeat } from "./repeat.ts";
import type { ReadRequest } from "./request.ts";
import { requireSameSpec } from "./same-spec.ts";
import type { Submission, Submitted } from "./submission.ts";

export function submit(engine: Engine, submission: Submission): Promise<Submitted> {
  return engine.store.transact((tx) => submitWithin(engine, tx, submission));
}

/** Stores a new operation, unless its Idempotency-Key, its name or its digest leads to one that is known. */
export async function submitWithin(engine: Engine, tx: Transaction, submission: Submission): Promise<Submitted> {
  const { request, idempotencyKey } = submission;
  const { namespace, metadata, spec } = request;
  // Check permissions before validating, since a fault can reveal what a reference points to.
  requireMaySubmit(engine.actions, submission.caller, namespace, spec);
  await requireMayTake(engine, tx, submission.caller, { namespace, artifacts: spec.artifacts });
  if (request.faults.length > 0) throw invalid(await allFaults(engine, tx, request));
  if (idempotencyKey === undefined) return detectChange(engine, tx, submission);

  const key = keys.idempotencyKey(namespace, engine.store.hash(idempotencyKey));
  const bodyHash = engine.store.hash(canonicalJson({ metadata, spec }));
  const first = await recallAnswer(tx, key, namespace, bodyHash);
  if (first) return unchanged(engine, tx, first, request);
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
    return unchanged(engine, tx, known, request);
  }
  if (request.past) return recordHistory(engine, tx, submission, request.past);

  const planned = await plan(engine, tx, namespace, spec, submission.follows);
  const faults = [...planned.faults, ...(await ownFaults(engine, tx, request))];
  if (faults.length > 0) throw invalid([...faults, ...blockingFaults(planned.review.findings)]);
  const repeat = { ...submission, cluster: { namespace, name: spec.cluster }, spec, planned };
  const { sameAs, warning } = metadata.name === undefined ? await judgeRepeat(tx, repeat) : {};
  if (sameAs) return { ...(await unchanged(engine, tx, sameAs, request)), plan: planned };
  if (!submission.dryRun) requireAcknowledged(planned.review.findings);
  const created = await create(engine, tx, submission, planned);
  return warning ? { ...created, warnings: [warning, ...created.warnings] } : created;
}

async function unchanged(
  { actions }: Engine,
  tx: Transaction,
  head: OperationRecord,
  request: ReadRequest,
): Promise<Submitted> {
  const shown = head.state.pruned ? actions.masking.mask(request.spec) : await tx.readShown(operations, head.metadata);
  return { outcome: "unchanged", head, shown, warnings: request.warnings };
}

/** The faults that a plan cannot see. */
async function ownFaults(
  { actions }: Engine,
  tx: Transaction,
  { namespace, metadata, spec }: ReadRequest,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  actions.masking.unmask(spec, undefined, "spec", faults);
  for (const [index, name] of (spec.after ?? []).entries()) {
    if (await tx.read(operations, { namespace, name })) continue;
    const [path, missing] = [`spec.after[${index}]`, labelOf(operations.kind, { namespace, name })];
    if (name === metadata.name) faults.push({ path, message: "names this operation itself." });
    else faults.push({ path, message: `There is no ${missing}.`, missing });
  }
  return faults;
}

/** Adds what is wrong with the readable part of a request, unless it only follows from what was unreadable. */
async function allFaults(engine: Engine, tx: Transaction, request: ReadRequest): Promise<Fault[]> {
  const further = [
    ...(await plan(engine, tx, request.namespace, request.spec)).faults,
    ...(await ownFaults(engine, tx, request)),
  ];
  const isNew = ({ path }: Fault): boolean =>
    !request.faults.some(
      (known) => isWithin(path, known.path) || isWithin(known.path, path) || known.path === `${path}Ref`,
    );
  return [...request.faults, ...further.filter(isNew)];
}
