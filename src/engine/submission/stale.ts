// An operation with a known name never runs again, so its success must not imply that current inputs were applied.
import { clusters } from "../../clusters/kind.ts";
import { unlessProblem } from "../../model/problem.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { lastSuccessIn, readLaneState } from "../lanes/lane.ts";
import { changesBetween, resolveInputs } from "../planning/inputs.ts";
import { plan } from "../planning/plan.ts";
import { clusterOf } from "../record/record.ts";
import { actionsOf, type OperationSpec } from "../record/spec.ts";
import type { InputVersions, OperationRecord } from "../record/state.ts";
import { typeOf } from "../steps/catalog.ts";

/** Returns the inputs that have changed since the operation was frozen. `spec` is its spec, as in a request. */
export async function changedInputsOf(
  engine: Engine,
  tx: Transaction,
  record: OperationRecord,
  spec: OperationSpec,
): Promise<string[]> {
  const [cluster, then] = await Promise.all([tx.read(clusters, clusterOf(record)), inputsOf(tx, record)]);
  if (!cluster) return [];
  const now = await resolveInputs({ engine, tx }, spec, cluster);
  const changes = then ? changesBetween(then, now.versions) : [];
  // The same branch or version range can resolve differently later, which only planning reveals.
  const mayMove = actionsOf(spec).some((action) => action.git ?? typeOf(engine.actions, action).isFloating);
  if (changes.length > 0 || record.state.isHistory || (then && !mayMove)) return changes;
  const planned = await plan(engine, tx, record.metadata.namespace, spec).catch(unlessProblem);
  return planned?.faults.length === 0 && planned.digest !== record.state.attempt.frozen.digest ? ["spec"] : [];
}

/** Returns the frozen input versions. After pruning they remain only for the cluster's last success. */
async function inputsOf(tx: Transaction, record: OperationRecord): Promise<InputVersions | undefined> {
  if (!record.state.pruned) return record.state.attempt.frozen.inputs;
  const success = lastSuccessIn(await readLaneState(tx, clusterOf(record)), record.state.scope);
  return success?.name === record.metadata.name ? success.inputs : undefined;
}
