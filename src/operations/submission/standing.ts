import type { ResourceId } from "../../resources/envelope.ts";
import type { Transaction } from "../../store/transaction.ts";
import { lastIn } from "../lanes/by-scope.ts";
import { readLaneState } from "../lanes/lane.ts";
import { latestIn } from "../lanes/latest.ts";
import type { Plan } from "../planning/plan.ts";
import { clusterOf, isFinished, type OperationRecord, operations } from "../record/record.ts";

/** The cluster's latest operation, if it has done what this plan would, or is going to. */
export async function findStanding(
  tx: Transaction,
  cluster: ResourceId,
  planned: Plan,
): Promise<OperationRecord | undefined> {
  const name = await latestIn(tx, cluster, planned.scope);
  const latest = name === undefined ? undefined : await tx.read(operations, { ...cluster, name });
  if (latest?.state.cluster !== cluster.name || latest.state.attempt.frozen.digest !== planned.digest) return undefined;
  const { attempt, recurs } = latest.state;
  if (!isFinished(latest)) return attempt.stop ? undefined : latest;
  return attempt.phase === "Succeeded" && !recurs && !(await supersedingOperation(tx, latest)) ? latest : undefined;
}

/** An operation that changed the cluster after this one. It may have been submitted first, and been overtaken. */
export async function supersedingOperation(tx: Transaction, record: OperationRecord): Promise<string | undefined> {
  const { lastChanges } = await readLaneState(tx, clusterOf(record));
  const others = lastIn(lastChanges, record.state.scope).filter((change) => change?.sequence !== record.sequence);
  // If this one ever changed the cluster, whichever did so last came after it.
  const hasChangedCluster = record.state.hasRun && !record.state.isReadOnly;
  return others.find((change) => change && (hasChangedCluster || change.sequence > record.sequence))?.name;
}
