// A cluster's failures that nothing has mended yet. They are kept apart from its operations, so that they outlive pruning.

import type { Engine, Listener } from "../../engine/engine.ts";
import { purposeOf } from "../../engine/record/purpose.ts";
import { clusterOf, operations, operationTerms } from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import type { Attempt, OperationRecord } from "../../engine/record/state.ts";
import { type AttemptReports, hostsOf, readReports } from "../../engine/reports/attempt-reports.ts";
import { isDone } from "../../engine/reports/schemas.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";

/** The cell is rewritten whole, so older failures are only counted. */
const MOST_FAILURES = 100;

export interface Failure extends Pick<Attempt, "reason" | "message" | "endTime" | "rollout" | "change"> {
  name: string;
  uid: string;
  attempt: number;
  purpose: string;
  specHash: string;
  /** Those that it left unfinished, and that no later run of the same job has reached. */
  hosts: string[];
}

export interface Failures {
  /** Oldest first. */
  open: Failure[];
  older?: number;
}

/** An operation's end, as a failure would be stored. */
export interface Ending extends Failure {
  hasFailed: boolean;
  /** The hosts that it ran on, with any result. */
  reached: string[];
}

/** A later run of the same job answers for the hosts that it reached: it mends them, or its own failure stands for them. */
export function withEnding({ open, older = 0 }: Failures, { hasFailed, reached, ...ending }: Ending): Failures {
  const answered = new Set(reached);
  const inherited: string[] = [];
  const left = open.flatMap((failure) => {
    const isSameRequest = failure.uid === ending.uid || failure.specHash === ending.specHash;
    if (!isSameRequest && failure.purpose !== ending.purpose) return failure;
    const hosts = failure.hosts.filter((host) => !answered.has(host));
    if (!isSameRequest && hosts.length > 0) return { ...failure, hosts };
    inherited.push(...hosts);
    return [];
  });
  const all = hasFailed ? [...left, { ...ending, hosts: [...new Set([...ending.hosts, ...inherited])] }] : left;
  return { open: all.slice(-MOST_FAILURES), older: older + Math.max(0, all.length - MOST_FAILURES) || undefined };
}

function endingOf(engine: Engine, record: OperationRecord, spec: OperationSpec, reported: AttemptReports): Ending {
  const { metadata, state } = record;
  const { number, phase, reason, message, endTime, rollout, change, steps } = state.attempt;
  const hosts = hostsOf(reported, steps).filter(({ status }) => status !== "Skipped");
  return {
    name: metadata.name,
    uid: metadata.uid,
    attempt: number,
    purpose: purposeOf(engine, state, spec),
    specHash: state.specHash,
    reason,
    message,
    endTime,
    rollout,
    change,
    hasFailed: phase === "Failed",
    hosts: hosts.filter((host) => !isDone(host)).map(({ name }) => name),
    reached: hosts.map(({ name }) => name),
  };
}

/** A cancel neither mends nor fails, and history ran elsewhere. */
function hasVerdict({ state: { attempt, isHistory } }: OperationRecord): boolean {
  return !isHistory && (attempt.phase === "Succeeded" || attempt.phase === "Failed");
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
  const byAge = history
    .filter(hasVerdict)
    .sort((a, b) => (a.state.attempt.endTime ?? 0) - (b.state.attempt.endTime ?? 0));
  let failures: Failures = { open: [] };
  for (const record of byAge) {
    const spec = (await store.get(operations, record.metadata))?.shown;
    const reported = await readReports(store.view(), record.state.attempt.id);
    if (spec) failures = withEnding(failures, endingOf(engine, record, spec, reported));
  }
  tx.writeCell(keys.failures(cluster), failures);
  return failures;
}

export async function forgetFailures(
  tx: Transaction,
  cluster: ResourceId,
  isForgotten: (failure: Failure | "older") => boolean,
): Promise<void> {
  const stored = await readStoredFailures(tx, cluster);
  if (!stored) return;
  const open = stored.open.filter((failure) => !isForgotten(failure));
  tx.writeCell(keys.failures(cluster), { open, older: isForgotten("older") ? undefined : stored.older });
}

/** Whether a person has put an end to the failure, by deleting its operation or by cancelling an outdated one. */
function isWithdrawn({ uid, attempt }: Failure, record: OperationRecord | undefined): boolean {
  const { number, phase } = record?.state.attempt ?? {};
  return record?.metadata.uid !== uid || (number === attempt && phase === "Cancelled");
}

export const failuresListener: Listener = {
  async onAttemptEnded(tx, { record, reported, isOver }, engine) {
    if (!isOver || !hasVerdict(record)) return;
    const cluster = clusterOf(record);
    const before = await readFailures(engine, tx, cluster);
    if (before.open.length === 0 && record.state.attempt.phase === "Succeeded") return;
    const ending = endingOf(engine, record, await tx.readShown(operations, record.metadata), reported);
    // Withdrawn failures are never shown, so they need only be cleared out when room is short.
    const open = before.open.length < MOST_FAILURES ? before.open : await stillStanding(engine, cluster, before.open);
    tx.writeCell(keys.failures(cluster), withEnding({ ...before, open }, ending));
  },
};

export async function stillStanding({ store }: Engine, { namespace }: ResourceId, open: Failure[]): Promise<Failure[]> {
  const records = await Promise.all(open.map(({ name }) => store.head(operations, { namespace, name })));
  return open.filter((failure, index) => !isWithdrawn(failure, records[index]));
}
