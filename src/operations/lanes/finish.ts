import { hastenProbe } from "../../clusters/health/schedule.ts";
import { clusters } from "../../clusters/kind.ts";
import { formatId } from "../../resources/envelope.ts";
import { DUE_ROLLOUTS, markDue } from "../../store/due.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { settleAttempt } from "../planning/guard-rails.ts";
import { stepsOf } from "../planning/inputs.ts";
import { type Handed, hasUnfinishedStep, lastThatRan, newAttempt, stepsForRetry } from "../record/attempt.ts";
import { readFindings, shownOf } from "../record/findings.ts";
import { CANCELLED, explained, type Outcome, RESOLVED } from "../record/outcome.ts";
import {
  type Attempt,
  clusterOf,
  type OperationRecord,
  operations,
  refOf,
  save,
  withAttempt,
} from "../record/record.ts";
import { noted } from "./by-scope.ts";
import { callWorker, changeLaneState, leaveLane, withSuccess } from "./lane.ts";
import { keepInputs } from "./last-inputs.ts";
import { openAttempt } from "./open-attempts.ts";
import { hasTouchedHosts, withLimit } from "./retry-limit.ts";
import { returnSlot } from "./slots.ts";

const DEFAULT_BACKOFF_SECONDS = 10;

/** Ends the attempt and frees the lane in one write. The caller has proof that nothing of it runs, or ever will. */
export async function finish(
  engine: Engine,
  tx: Transaction,
  record: OperationRecord,
  outcome: Outcome,
): Promise<OperationRecord> {
  const now = Date.now();
  const { hasRun, endTime = now, ...result } = outcome;
  const { attempt } = record.state;
  const cluster = clusterOf(record);
  const findings = await readFindings(tx, attempt.id);
  // A kubelet's times are whole seconds, and may fall before our own start.
  const ended = withAttempt(hasRun ? await noteRun(tx, record) : record, {
    ...result,
    ...shownOf(findings, { steps: outcome.steps, progress: attempt.progress }),
    ...explained(outcome, findings),
    endTime: Math.max(endTime, attempt.startTime ?? 0),
  });

  tx.essential = true;
  if (attempt.phase !== "Queued") {
    const { name } = record.metadata;
    const success = { name, endTime: new Date(endTime).toISOString(), inputs: attempt.frozen.inputs };
    await changeLaneState(tx, cluster, (lane) => ({
      holders: lane.holders.filter((holder) => holder.name !== name),
      ...(outcome.phase === "Succeeded" && withSuccess(lane, record.state.scope, success)),
    }));
    if (record.state.scope === "cluster") hastenProbe(tx, cluster);
    returnSlot(engine, tx, attempt.id);
    openAttempt(tx, refOf(record));
  }
  tx.touch(clusters, cluster);
  callWorker(engine, tx, cluster);
  if (attempt.rollout) markDue(tx, { ...cluster, name: attempt.rollout }, DUE_ROLLOUTS);
  tx.afterCommit(() => {
    const { phase, reason } = ended.state.attempt;
    engine.onAttemptEnded(ended.state.attempt);
    engine.logger.info(
      { operation: formatId(record.metadata), attempt: attempt.number, phase, reason },
      "attempt ended",
    );
  });

  if (outcome.phase === "Succeeded" && record.state.scope === "cluster") await keepInputs(engine.store, tx, record);
  const retried = retriesByItself(record, outcome) && (await withAutomaticRetry(engine, tx, ended, now));
  await settleAttempt(tx, ended, !retried);
  if (retried) return save(tx, retried);
  await leaveLane(engine, tx, ended);
  return save(tx, ended);
}

/** Records that the operation's steps have begun, which supersedes those before it. */
export async function noteRun(tx: Transaction, record: OperationRecord): Promise<OperationRecord> {
  const { scope, isReadOnly } = record.state;
  const change = { name: record.metadata.name, sequence: record.sequence };
  if (!isReadOnly) {
    await changeLaneState(tx, clusterOf(record), (lane) => ({ lastChanges: noted(lane.lastChanges, scope, change) }));
  }
  return { ...record, state: { ...record.state, hasRun: true } };
}

function retriesByItself({ state }: OperationRecord, outcome: Outcome): boolean {
  const isPersonsWord = outcome.reason === RESOLVED || state.attempt.stop?.reason === CANCELLED.reason;
  const isWanted = outcome.phase === "Failed" && outcome.reason !== "Expired" && !isPersonsWord;
  return isWanted && state.automaticRetries < (state.retry?.limit ?? 0);
}

/** The operation stays in the lane, and so keeps its place. A retry that should be limited, and cannot be, is not made. */
async function withAutomaticRetry(
  { store }: Engine,
  tx: Transaction,
  record: OperationRecord,
  now: number,
): Promise<OperationRecord | undefined> {
  const { attempt, retry, automaticRetries } = record.state;
  const { startDeadline, isHeld, rollout, windowOverride } = attempt;
  const from = hasUnfinishedStep(attempt) ? retry?.from : undefined;
  const notBefore = now + (retry?.backoffSeconds ?? DEFAULT_BACKOFF_SECONDS) * 1000;
  const handed = { from, notBefore, startDeadline, isHeld, rollout, windowOverride };
  const whole = await withNextAttempt(tx, record, handed, now);
  const isLimited = attempt.limits !== undefined || (retry?.hosts === "unfinished" && hasTouchedHosts(record));
  const next = isLimited ? await withLimit(store, tx, whole) : whole;
  if ("refusal" in next) return undefined;
  return { ...next, state: { ...next.state, automaticRetries: automaticRetries + 1 } };
}

export async function withNextAttempt(
  tx: Transaction,
  record: OperationRecord,
  given: Handed & Partial<Pick<Attempt, "frozen">>,
  now: number,
): Promise<OperationRecord> {
  const { metadata, state } = record;
  const last = state.attempt;
  const hooks = stepsOf(await tx.readShown(operations, metadata)).map((step) => step.action);
  const steps = stepsForRetry(lastThatRan(state), given.from, hooks);
  const attempt = newAttempt(
    metadata.name,
    { ...given, frozen: given.frozen ?? last.frozen, number: last.number + 1, steps },
    now,
  );
  return { ...record, state: { ...state, attempt, earlier: [...state.earlier, last] } };
}
