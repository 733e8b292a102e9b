// Plans a roll-out's operation on one cluster. Nothing is written.

import type { Engine } from "../../../engine/engine.ts";
import { actionNamesOf, closedWindow, isChanging, protectedActionsOf } from "../../../engine/gates/policy.ts";
import { type Plan, plan, workOf } from "../../../engine/planning/plan.ts";
import { isFinished } from "../../../engine/record/record.ts";
import type { OperationSpec } from "../../../engine/record/spec.ts";
import { judgeRepeat, type RepeatVerdict } from "../../../engine/submission/repeat.ts";
import type { Transaction } from "../../../store/transaction.ts";
import { inRollout, type OperationRollout, operationFor } from "./operation-template.ts";
import type { ClusterPreview, Part } from "./work-kind.ts";

/** Finds a finished operation that did this work. One without the gate counts: a gate is no reason to run again. */
export async function findDone(
  engine: Engine,
  tx: Transaction,
  { cluster: { metadata }, spec, repeats, pins, planned }: Part<OperationRollout> & { planned: Plan },
): Promise<RepeatVerdict> {
  const judge = (operation: OperationSpec, made: Plan): Promise<RepeatVerdict> =>
    judgeRepeat(tx, { ...repeats, cluster: metadata, spec: operation, planned: made });
  let verdict = await judge(operationFor(spec, metadata.name, pins), planned);
  if (spec.gate && !verdict.sameAs && !verdict.warning) {
    const ungated = operationFor({ ...spec, gate: undefined }, metadata.name, pins);
    verdict = await judge(ungated, await plan(engine, tx, metadata.namespace, ungated));
  }
  return verdict.sameAs && !isFinished(verdict.sameAs) ? {} : verdict;
}

export async function previewOperation(
  engine: Engine,
  tx: Transaction,
  part: Part<OperationRollout>,
): Promise<ClusterPreview> {
  const { cluster, spec, pins } = part;
  const { namespace, name, uid } = cluster.metadata;
  const planned = await plan(engine, tx, namespace, operationFor(spec, name, pins));
  const { sameAs: done, warning } = planned.faults.length > 0 ? {} : await findDone(engine, tx, { ...part, planned });
  const names = actionNamesOf(planned);
  const closed = !done && isChanging(names) ? closedWindow(cluster.state, tx.now()) : undefined;
  return {
    name,
    clusterUid: uid,
    digest: planned.digest,
    work: workOf(engine.store, planned),
    isDone: done !== undefined,
    doneBy: done?.metadata.name,
    commands: planned.steps.map(({ command }) => command),
    faults: planned.faults.map((fault) => inRollout(spec, fault)),
    findings: done ? [] : planned.review.findings.map((finding) => inRollout(spec, finding)),
    warnings: [...planned.warnings, ...[warning ?? [], closed?.message ?? []].flat()],
    needsApproval: !done && protectedActionsOf(names, cluster.state).length > 0,
    isChanging: isChanging(names),
    isContradicted: warning !== undefined,
  };
}
