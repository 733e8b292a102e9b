// A cluster's failures that nothing has mended yet. They are kept apart from its operations, so that they outlive pruning.

import type { Engine, Listener } from "../../engine/engine.ts";
import { aimOf, purposeOf } from "../../engine/record/purpose.ts";
import { clusterOf, operations, operationTerms } from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import type { Attempt, OperationRecord } from "../../engine/record/state.ts";
import { type AttemptReports, hostsOf, readReports } from "../../engine/reports/attempt-reports.ts";
import { isDone } from "../../engine/reports/schemas.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { OUTDATED } from "../../model/phases.ts";
import type { Cause } from "../../runners/runner.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";

/** Withdrawn failures are never shown, so they are cleared out only of a list this long. */
const LONG_LIST = 1000;

export interface Failure extends Pick<Attempt, "reason" | "message" | "endTime" | "rollout" | "change"> {
  name: string;
  uid: string;
  attempt: number;
  purpose: string;
  specHash: string;
  /** Those that it left unfinished, and that no later run of the same job has reached. */
  hosts: string[];
  /** Tells which hosts it was meant for, unless it was meant for all. */
  aim?: string;
  /** The roll-out of this name could submit nothing for the cluster. `specHash` is that of its work. */
  isRefusal?: true;
}

export interface Failures {
  /** Oldest first. */
  open: Failure[];
}

/** An operation's end, as a failure would be stored. */
export interface Ending extends Failure {
  hasFailed: boolean;
  /** The hosts that its main step ran on, with any result. */
  reached: string[];
}

/** A later run of the same job answers for the hosts that it reached: it mends them, or its own failure stands for them. */
export function withEnding({ open }: Failures, { hasFailed, reached, ...ending }: Ending): Failures {
  const answered = new Set(reached);
  const inherited: string[] = [];
  const left = open.flatMap((failure) => {
    // An outdated request never ran, and a cancel withdraws it. So it cannot stand for a run that failed.
    if (ending.reason === OUTDATED && failure.reason !== OUTDATED) return failure;
    const isSameRequest = failure.uid === ending.uid || failure.specHash === ending.specHash;
    if (!isSameRequest && failure.purpose !== ending.purpose) return failure;
    const hosts = failure.hosts.filter((host) => !answered.has(host));
    const isAimedElsewhere = failure.hosts.length === 0 && ending.aim !== undefined && ending.aim !== failure.aim;
    if (!isSameRequest && (hosts.length > 0 || isAimedElsewhere)) return { ...failure, hosts };
    inherited.push(...hosts);
    return [];
  });
  return { open: hasFailed ? [...left, { ...ending, hosts: [...new Set([...ending.hosts, ...inherited])] }] : left };
}

/** Returns the attempt that says how the operation went. A cancel neither mends nor fails, and history ran elsewhere. */
function verdictOf({ state: { attempt, earlier, automaticRetries, isHistory } }: OperationRecord): Attempt | undefined {
  const last = attempt.phase === "Cancelled" && automaticRetries > 0 ? earlier.at(-1) : attempt;
  return !isHistory && (last?.phase === "Succeeded" || last?.phase === "Failed") ? last : undefined;
}

function endingOf(
  engine: Engine,
  { metadata, state }: OperationRecord,
  { attempt, spec, reported }: { attempt: Attempt; spec: OperationSpec; reported: AttemptReports },
): Ending {
  const { number, phase, reason, message, endTime, rollout, change, steps } = attempt;
  const main = reported.steps[steps.findIndex(({ stage }) => stage === "main")];
  return {
    name: metadata.name,
    uid: metadata.uid,
    attempt: number,
    purpose: purposeOf(engine, state, spec),
    aim: aimOf(engine, spec),
    specHash: state.specHash,
    reason,
    message,
    endTime,
    rollout,
    change,
    hasFailed: phase === "Failed",
    hosts: hostsOf(reported, steps).flatMap((host) => (isDone(host) ? [] : host.name)),
    reached: (main?.hosts ?? []).flatMap(({ name, status }) => (status === "Skipped" ? [] : name)),
  };
}

export function readStoredFailures(tx: Transaction, cluster: ResourceId): Promise<Failures | undefined> {
  return tx.readCell<Failures>(keys.failures(cluster));
}

/** A cluster that was stored without the cell gets it from the operations that are kept. */
export async function readFailures(engine: Engine, tx: Transaction, cluster: ResourceId): Promise<Failures> {
  const stored = await readStoredFailures(tx, cluster);
  if (stored) return stored;
  const { store } = engine;
  const history = await store.heads(operations, await store.indexed(operations, operationTerms.finished(cluster)));
  const byAge = history.sort((a, b) => (a.state.attempt.endTime ?? 0) - (b.state.attempt.endTime ?? 0));
  let failures: Failures = { open: [] };
  for (const record of byAge) {
    const attempt = verdictOf(record);
    const spec = attempt && (await store.get(operations, record.metadata))?.shown;
    if (!attempt || !spec) continue;
    const reported = await readReports(store.view(), attempt.id);
    failures = withEnding(failures, endingOf(engine, record, { attempt, spec, reported }));
  }
  tx.writeCell(keys.failures(cluster), failures);
  return failures;
}

export async function forgetFailures(
  tx: Transaction,
  cluster: ResourceId,
  isForgotten: (failure: Failure) => boolean,
): Promise<void> {
  const stored = await readStoredFailures(tx, cluster);
  if (!stored?.open.some(isForgotten)) return;
  tx.writeCell(keys.failures(cluster), { open: stored.open.filter((failure) => !isForgotten(failure)) });
}

/** Whether a person has put an end to the failure, by deleting its operation or by cancelling an outdated one. */
function isWithdrawn({ uid, attempt }: Failure, record: OperationRecord | undefined): boolean {
  const { number, phase } = record?.state.attempt ?? {};
  return record?.metadata.uid !== uid || (number === attempt && phase === "Cancelled");
}

async function note(engine: Engine, tx: Transaction, cluster: ResourceId, ending: Ending): Promise<void> {
  const { open } = await readFailures(engine, tx, cluster);
  const standing = ending.hasFailed && open.length >= LONG_LIST ? await stillStanding(engine, cluster, open) : open;
  tx.writeCell(keys.failures(cluster), withEnding({ open: standing }, ending));
}

export const failuresListener: Listener = {
  async onAttemptEnded(tx, { record, isOver }, engine) {
    const attempt = isOver && verdictOf(record);
    if (!attempt) return;
    const cluster = clusterOf(record);
    if (attempt.phase === "Succeeded" && (await readFailures(engine, tx, cluster)).open.length === 0) return;
    const [spec, reported] = await Promise.all([
      tx.readShown(operations, record.metadata),
      readReports(tx, attempt.id),
    ]);
    await note(engine, tx, cluster, endingOf(engine, record, { attempt, spec, reported }));
  },
  onDeleted: (tx, record) => forgetFailures(tx, clusterOf(record), ({ uid }) => uid === record.metadata.uid),
};

/** `work` is the same for every roll-out that does the same, and `forgetRefusal` takes it. */
export function noteRefusal(
  engine: Engine,
  tx: Transaction,
  cluster: ResourceId,
  { rollout, work, ...cause }: Cause & { rollout: string; work: string },
): Promise<void> {
  const sameness = { uid: work, purpose: work, specHash: work, attempt: 0, hosts: [], reached: [] };
  const refusal = { ...cause, name: rollout, rollout, endTime: tx.now(), hasFailed: true, isRefusal: true } as const;
  return note(engine, tx, cluster, { ...sameness, ...refusal });
}

export function forgetRefusal(tx: Transaction, cluster: ResourceId, work: string): Promise<void> {
  return forgetFailures(tx, cluster, ({ specHash }) => specHash === work);
}

export async function stillStanding({ store }: Engine, { namespace }: ResourceId, open: Failure[]): Promise<Failure[]> {
  const records = await Promise.all(open.map(({ name }) => store.head(operations, { namespace, name })));
  return open.filter((failure, index) => failure.isRefusal || !isWithdrawn(failure, records[index]));
}
