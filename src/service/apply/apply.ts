import type { Engine } from "../../engine/engine.ts";
import { type ApplyOptions, applyWithin } from "../../engine/submission/apply.ts";
import { rehearse } from "../../engine/submission/dry-run.ts";
import type { AppliedItem } from "../../fleet/apply-result.ts";
import type { Automator } from "../../fleet/automations/delete.ts";
import type { SourceDocument } from "../../platform/yaml/documents.ts";
import type { Transaction } from "../../store/transaction.ts";
import { APPLIED_KINDS } from "../kinds/table.ts";
import { withDiffs } from "./diff.ts";
import { withKubernetesCopies } from "./from-kubernetes.ts";
import { withNextChanges } from "./next-changes.ts";
import { finishPruning, type PruneOptions, prune, readPruning } from "./prune.ts";

/** Stores all of the documents and prunes what they lack in one transaction, or does nothing. */
export async function apply(
  automator: Automator,
  documents: SourceDocument[],
  options: Omit<ApplyOptions, "kinds"> & PruneOptions,
): Promise<{ items: AppliedItem[] }> {
  const pruning = readPruning(options);
  const write = async (engine: Engine, tx: Transaction): Promise<AppliedItem[]> => {
    const applied = await applyWithin(engine, tx, documents, { ...options, kinds: APPLIED_KINDS });
    const items = applied.items as AppliedItem[];
    return pruning ? [...items, ...(await prune(engine, tx, items, { ...options, ...pruning }))] : items;
  };
  if (options.dryRun) {
    const { engine, copyInto } = await withKubernetesCopies(automator.engine, documents, options.namespace);
    return rehearse(engine, async (tx) => {
      const [before] = await Promise.all([copyInto(engine.store.view()), copyInto(tx)]);
      const compared = await withDiffs(engine, { before, tx }, await write(engine, tx), options.caller);
      return { items: await withNextChanges(engine, tx, compared, options) };
    });
  }
  const items = await automator.engine.store.transact((tx) => write(automator.engine, tx));
  await finishPruning(automator, items);
  return { items };
}
