import type { Caller } from "../../access/rights.ts";
import { clusters } from "../../clusters/kind.ts";
import { nameChanges } from "../../model/changes.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { advised, conflict, type Fault, invalid } from "../../model/problem.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { type ActionNames, type Authorization, actionNamesOf, withAuthorization } from "../gates/policy.ts";
import { joinLane } from "../lanes/lane.ts";
import { latestIn } from "../lanes/latest.ts";
import { withNextAttempt } from "../lanes/next-attempt.ts";
import { supersedingOperation } from "../lanes/overtaking.ts";
import { withLimit } from "../lanes/retry-limit.ts";
import { freeze } from "../planning/freeze.ts";
import { changesBetween, resolveInputs } from "../planning/inputs.ts";
import { plan } from "../planning/plan.ts";
import { blockingFindingsNow, requireAcknowledged } from "../planning/review.ts";
import { hasUnfinishedStep, lastThatRan } from "../record/attempt.ts";
import { clusterOf, operations, requireKept, save } from "../record/record.ts";
import type { RetryRequest } from "../record/spec.ts";
import type { Frozen, OperationRecord } from "../record/state.ts";
import { requireMaySubmit, requireMayTake } from "../submission/permit.ts";
import { acknowledging } from "../submission/request.ts";

/** A record holds every attempt, and is rewritten whole. */
const MOST_ATTEMPTS = 100;

export function retry(engine: Engine, id: ResourceId, request: RetryRequest, caller: Caller): Promise<OperationRecord> {
  return engine.store.transact(async (tx) =>
    retryWithin(engine, tx, requireKept(await tx.read(operations, id), id), { request, caller }),
  );
}

export async function retryWithin(
  engine: Engine,
  tx: Transaction,
  record: OperationRecord,
  { request, caller, authorization }: { request: RetryRequest; caller: Caller; authorization?: Authorization },
): Promise<OperationRecord> {
  const [{ namespace }, spec] = [record.metadata, await tx.readBody(operations, record.metadata)];
  requireMaySubmit(engine.actions, caller, namespace, spec);
  await requireMayTake(engine, tx, caller, { namespace, artifacts: spec.artifacts });
  await requireRetryable(tx, record, request);
  await requireChoices(engine, tx, record, request);
  const { frozen, ...inputs } =
    request.inputs === "current" ? await refreeze(engine, tx, record, request) : { frozen: undefined };
  // A manual retry ignores the startDeadline. It also ignores `after`, if the last attempt started.
  const given = {
    from: request.from,
    frozen,
    acknowledged: request.acknowledge,
    order: await orderNow(engine, tx, record),
  };
  const next = await withNextAttempt(engine, tx, record, given, tx.now());
  if (!frozen) requireAcknowledged(await blockingFindingsNow(engine, tx, next, { isNext: false }));
  const dependencies = record.state.attempt.startTime ? [] : record.state.dependencies;
  const isOther = next.state.attempt.frozen.digest !== record.state.attempt.frozen.digest;
  const retriedBy = isOther ? caller.identity : record.state.retriedBy;
  const state = { ...next.state, ...inputs, dependencies, retriedBy, automaticRetries: 0 };
  const cluster = (await tx.read(clusters, clusterOf(record)))?.state;
  const queued = withAuthorization({ ...next, state }, { cluster, now: tx.now() }, authorization);
  const limited = request.hosts === "unfinished" ? await withLimit(engine, tx, queued) : queued;
  if ("refusal" in limited) {
    const cause = `${limited.refusal} So the retry cannot be limited.`;
    const fault = { path: "hosts", ...advised("AllHosts", cause, "Leave hosts out to run on all of them.") };
    throw conflict("NoHostsToRetry", fault.message, [fault]);
  }
  await joinLane(engine, tx, limited);
  return save(tx, limited);
}

/** Returns the retry's order. A later join of the lane restarts the transaction, so all ahead have lower numbers. */
async function orderNow({ store }: Engine, tx: Transaction, record: OperationRecord): Promise<number> {
  await latestIn(tx, clusterOf(record), record.state.scope);
  return store.version();
}

async function requireRetryable(tx: Transaction, record: OperationRecord, request: RetryRequest): Promise<void> {
  const { attempt } = record.state;
  const subject = `Operation "${record.metadata.name}"`;
  if (attempt.phase !== "Failed" && attempt.phase !== "Cancelled") {
    const advice = attempt.phase === "Lost" ? " Resolve it first." : "";
    throw conflict(
      "NotRetryable",
      `${subject} is ${attempt.phase}. Only a Failed or Cancelled one can be retried.${advice}`,
    );
  }
  const cluster = await tx.read(clusters, clusterOf(record));
  if (record.metadata.deletionTimestamp || !cluster || cluster.metadata.deletionTimestamp) {
    throw conflict("Deleting", `${subject} is being deleted.`);
  }
  if (attempt.number >= MOST_ATTEMPTS) {
    throw conflict("TooManyAttempts", `${subject} has had ${attempt.number} attempts. Submit it under a new name.`);
  }
  if (record.state.isHistory) {
    throw conflict("NotRetryable", `${subject} is history, and never runs here. Submit its spec under a new name.`);
  }
  if (request.from === "failedStep" && !hasUnfinishedStep(lastThatRan(record.state))) {
    throw conflict("NoFailedStep", `${subject} has no failed step. Retry it from the start.`);
  }
}

/** Requires `inputs` and `allowSuperseded` where they are needed, and reports both in one error. */
async function requireChoices(
  engine: Engine,
  tx: Transaction,
  record: OperationRecord,
  request: RetryRequest,
): Promise<void> {
  const errors: Fault[] = [];
  const changes = request.inputs ? [] : await changesSinceFrozen(engine, tx, record);
  if (changes.length > 0) {
    const cause = `Its ${nameChanges(changes).join(" and ")} changed since it was submitted.`;
    const advice = 'Set inputs to "frozen" to repeat it as it was, or to "current" to take the changes.';
    errors.push({ path: "inputs", ...advised("ChooseInputs", cause, advice) });
  }
  const later = request.allowSuperseded ? undefined : await supersedingOperation(tx, record);
  if (later) errors.push(supersededFault(`The later operation "${later}" has changed the cluster.`));
  const detail = errors.map(({ message }) => message).join(" ");
  if (errors.length > 0) throw conflict(changes.length > 0 ? "InputsChanged" : "Superseded", detail, errors);
}

async function changesSinceFrozen(engine: Engine, tx: Transaction, record: OperationRecord): Promise<string[]> {
  const [spec, cluster] = [await tx.readShown(operations, record.metadata), await tx.read(clusters, clusterOf(record))];
  const current = cluster && (await resolveInputs({ engine, tx }, spec, cluster));
  // The local installer is copied again for each attempt, so a change to it needs no choice.
  return changesBetween({ ...record.state.attempt.frozen.inputs, installer: undefined }, current?.versions ?? {});
}

async function refreeze(
  engine: Engine,
  tx: Transaction,
  record: OperationRecord,
  { acknowledge }: RetryRequest,
): Promise<ActionNames & { frozen: Frozen; texts: string[]; needs: string[] }> {
  const { spec } = acknowledging({ spec: await tx.readBody(operations, record.metadata) }, acknowledge);
  const planned = await plan(engine, tx, record.metadata.namespace, spec);
  if (planned.faults.length > 0) throw invalid(planned.faults);
  requireAcknowledged(planned.review.findings);
  return {
    ...(await freeze(engine, tx, { plan: planned, spec, held: record.state.texts })),
    ...actionNamesOf(planned),
    needs: planned.needs,
  };
}

export function supersededFault(cause: string): Fault {
  return {
    path: "allowSuperseded",
    ...advised("AllowSuperseded", cause, "Set allowSuperseded to run this one after it."),
  };
}
