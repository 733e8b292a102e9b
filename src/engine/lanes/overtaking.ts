// Finds the changes made to a cluster since an operation was requested.

import type { Transaction } from "../../store/transaction.ts";
import { clusterOf, withDependencies } from "../record/record.ts";
import type { OperationRecord } from "../record/state.ts";
import { conflicts, type Scope } from "../steps/scope.ts";
import { lastIn, noted } from "./by-scope.ts";
import { changeLaneState, type LaneState, type RequestedChange, readLaneState } from "./lane.ts";

const WHOLE = "cluster";

function changeOf({ metadata, state, sequence }: OperationRecord): RequestedChange {
  const { changeOrder = sequence, order = changeOrder, rolloutOrder } = state.attempt;
  return { name: metadata.name, scope: state.scope, order, rolloutOrder };
}

function subjectsOf({ state: { scope, mainScope = scope } }: OperationRecord): string[] {
  return mainScope === "cluster" ? [WHOLE] : mainScope;
}

/** A lane stored in format 1 has only `lastChanges`, which includes routine operations. */
function requestedChangesIn({ requestedChanges, lastChanges }: LaneState): Record<string, RequestedChange> {
  if (requestedChanges) return requestedChanges;
  const { whole, parts } = lastChanges ?? {};
  return Object.fromEntries(
    Object.entries({ ...parts, ...(whole && { [WHOLE]: whole }) }).map(([subject, { name, sequence }]) => {
      const scope: Scope = subject === WHOLE ? subject : [subject];
      return [subject, { name, scope, order: sequence }];
    }),
  );
}

/** Records that the operation's steps have begun, which supersedes earlier operations. */
export async function noteRun(tx: Transaction, record: OperationRecord): Promise<OperationRecord> {
  const { scope, isReadOnly, isRoutine } = record.state;
  const own = isRoutine ? [] : subjectsOf(record).map((subject) => [subject, changeOf(record)] as const);
  if (!isReadOnly) {
    await changeLaneState(tx, clusterOf(record), (lane) => ({
      lastChanges: noted(lane.lastChanges, scope, { name: record.metadata.name, sequence: record.sequence }),
      requestedChanges: { ...requestedChangesIn(lane), ...Object.fromEntries(own) },
    }));
  }
  return { ...record, state: { ...record.state, hasRun: true } };
}

/**
 * Returns an operation that was requested after this one but began first. A parent reads each cluster's inputs at that
 * cluster's turn, so until then only a change to the same release, or to the cluster as a whole, counts.
 */
export async function overtakingOperation(tx: Transaction, record: OperationRecord): Promise<string | undefined> {
  const { scope, isReadOnly, attempt } = record.state;
  if (isReadOnly || attempt.changeOrder !== undefined) return undefined;
  const [own, subjects] = [changeOf(record), subjectsOf(record)];
  const changes = Object.entries(requestedChangesIn(await readLaneState(tx, clusterOf(record))));
  const later = changes.filter(([subject, change]) => {
    if (change.name === own.name) return false;
    if (change.order > own.order) return conflicts(change.scope, scope);
    return subjects.includes(subject) && (change.rolloutOrder ?? change.order) > (own.rolloutOrder ?? Infinity);
  });
  if (later.length === 0) return undefined;
  // Dependencies are meant to run first, however late they are retried.
  const direct = record.state.dependencies.map(({ name }) => name);
  const awaited = await withDependencies(tx, record.metadata.namespace, direct);
  return later.map(([, { name }]) => name).find((name) => !awaited.has(name));
}

/** An operation that changed the cluster after this one. It may have been submitted first, and been overtaken. */
export async function supersedingOperation(tx: Transaction, record: OperationRecord): Promise<string | undefined> {
  const { lastChanges } = await readLaneState(tx, clusterOf(record));
  const others = lastIn(lastChanges, record.state.scope).filter((change) => change?.sequence !== record.sequence);
  // If this operation ever changed the cluster, any other that is recorded as the last change came after it.
  const hasChangedCluster = record.state.hasRun && !record.state.isReadOnly;
  const later = others.find((change) => change && (hasChangedCluster || change.sequence > record.sequence));
  return later?.name ?? overtakingOperation(tx, record);
}
