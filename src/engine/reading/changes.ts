// What has changed since an operation was submitted.
import { type Caller, hasGrant } from "../../access/rights.ts";
import { diffFrom } from "../../clusters/inputs/diff.ts";
import { inputFilesOf } from "../../clusters/inputs/files.ts";
import { clusters } from "../../clusters/kind.ts";
import type { ResourceId } from "../../model/envelope.ts";
import type { Engine } from "../engine.ts";
import { supersedingOperation } from "../lanes/overtaking.ts";
import { frozenDefinitionOf } from "../planning/frozen-plan.ts";
import { changesBetween, resolveInputs, secretNamesOf } from "../planning/inputs.ts";
import { blockingFindingsNow } from "../planning/review.ts";
import { clusterOf, operations, requireKept } from "../record/record.ts";
import type { OperationChanges } from "../record/status.ts";
import { requireMayControl } from "../submission/permit.ts";

/** Requires the right to submit the operation, as a plan does, since it shows the contents of references. */
export function readChanges(engine: Engine, id: ResourceId, caller: Caller): Promise<OperationChanges> {
  const { store } = engine;
  return store.transact(async (tx) => {
    const record = requireKept(await tx.read(operations, id), id);
    await requireMayControl(engine, tx, caller, record);
    const { attempt, isHistory } = record.state;
    const [spec, cluster] = [await tx.readBody(operations, id), await tx.read(clusters, clusterOf(record))];
    const current = await resolveInputs({ engine, tx }, spec, cluster ?? { metadata: id, state: {} });
    const found = {
      changes: changesBetween(attempt.frozen.inputs, current.versions),
      supersededBy: await supersedingOperation(tx, record),
    };
    if (isHistory) return { ...found, diff: [], findings: [] };
    const now = await inputFilesOf(store, spec, current.hosts, secretNamesOf(engine, spec));
    const then = await frozenDefinitionOf(store, attempt);
    return {
      ...found,
      diff: await diffFrom(store, then, now, (part) => hasGrant(caller, part, id.namespace)),
      findings: await blockingFindingsNow(engine, tx, record, { isNext: true }),
    };
  });
}
