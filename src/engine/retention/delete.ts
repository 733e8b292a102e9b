import { artifactSets, artifactsIn, eraseArtifactSet, type StoredArtifact } from "../../artifacts/record.ts";
import { clusters } from "../../clusters/kind.ts";
import { deleteLog, resultsLogOf } from "../../logs/log-store.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { advised, conflict, notFound, refusal } from "../../model/problem.ts";
import { listSome } from "../../model/text.ts";
import { requireUnneeded } from "../../sources/definition.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import { releaseText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import { cancelWithin } from "../control/cancel.ts";
import type { Engine } from "../engine.ts";
import { forgetLatest } from "../lanes/latest.ts";
import { reopenAttempt } from "../lanes/open-attempts.ts";
import { artifactSetsOf } from "../reading/artifacts.ts";
import { attemptsOf, clusterOf, isFinished, operations, refOf } from "../record/record.ts";
import type { OperationSpec } from "../record/spec.ts";
import type { OperationRecord, OperationState } from "../record/state.ts";
import { forgetAnswers } from "../submission/idempotency.ts";

export interface Deletion extends Listed<OperationState, OperationSpec> {
  /** If false, a worker removes the operation once it has stopped. */
  isGone: boolean;
}

export function deleteOperation(engine: Engine, id: ResourceId, options: { cancel?: boolean }): Promise<Deletion> {
  return engine.store.transact(async (tx) => {
    let head = await tx.read(operations, id);
    if (!head) throw notFound("operation", id);
    if (!isFinished(head) && !options.cancel) {
      const { phase } = head.state.attempt;
      const advice = "Cancel it first, or delete it with ?cancel=true.";
      throw refusal(409, "Unfinished", [
        { path: "", ...advised("Cancel", `Operation "${id.name}" is ${phase}.`, advice) },
      ]);
    }
    await requireUnneeded(tx, operations, id);
    await deleteArtifacts(engine.store, tx, id);
    const shown = await tx.readShown(operations, id);
    if (!isFinished(head)) {
      const deletionTimestamp = head.metadata.deletionTimestamp ?? new Date(tx.now()).toISOString();
      head = await cancelWithin(engine, tx, { ...head, metadata: { ...head.metadata, deletionTimestamp } });
    }
    if (isFinished(head)) await eraseAsAsked(engine, tx, head);
    return { head, shown, isGone: isFinished(head) };
  });
}

/** Deletes all of an operation's artifacts, and returns them. Returns undefined if there is no such operation. */
export async function deleteArtifacts(
  store: Store,
  tx: Transaction,
  id: ResourceId,
): Promise<StoredArtifact[] | undefined> {
  const sets = await artifactSetsOf(store, tx, id);
  if (!sets) return undefined;
  const users = await Promise.all(sets.map((set) => tx.readMembers(keys.neededBy(artifactSets.plural, set.metadata))));
  if (users.flat().length > 0) {
    const named = listSome(users.flat().toSorted());
    throw conflict("InUse", `Unfinished operations take artifacts of "${id.name}": ${named}. Wait, or cancel them.`);
  }
  const files = await Promise.all(sets.map((set) => artifactsIn(tx, set)));
  for (const set of sets) eraseArtifactSet(tx, set);
  return files.flat();
}

export async function eraseAsAsked(engine: Engine, tx: Transaction, record: OperationRecord): Promise<void> {
  await erase(tx, record);
  for (const listener of engine.listeners) await listener.onDeleted?.(tx, record);
}

/** Removes a finished operation and frees its name. Its artifacts stay, since they have a retention of their own. */
export async function erase(tx: Transaction, record: OperationRecord): Promise<void> {
  await forgetAnswers(tx, record.metadata);
  await forgetLatest(tx, record);
  dropAttempts(tx, record);
  tx.erase(operations, record);
}

/** Drops the logs and the frozen inputs, and asks a worker to remove what the runner still has. */
export function dropAttempts(tx: Transaction, record: OperationRecord): void {
  tx.essential = true;
  for (const hash of record.state.texts) releaseText(tx, hash);
  for (const attempt of attemptsOf(record).filter(({ startTime }) => startTime !== undefined)) {
    deleteLog(tx, attempt.id);
    deleteLog(tx, resultsLogOf(attempt.id));
    tx.writeCell(keys.findings(attempt.id), undefined);
    reopenAttempt(tx, refOf(record, attempt));
  }
  tx.touch(clusters, clusterOf(record));
}
