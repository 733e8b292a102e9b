// Deletes the definitions that an earlier apply labelled, and that an apply's documents no longer have.

import { type Caller, requireRight } from "../../access/rights.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { requireUnowned } from "../../engine/submission/ownership.ts";
import type { AppliedItem } from "../../fleet/apply-result.ts";
import type { Automator } from "../../fleet/automations/delete.ts";
import { type Fault, invalid, labelOf, Problem, refusal, unlessProblem } from "../../model/problem.ts";
import { matches, parseLabelSelector, type Selector } from "../../model/selectors.ts";
import { NAMESPACE_FIELD, type Stored } from "../../store/kind.ts";
import { findAll } from "../../store/list.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { DECLARABLE_KINDS, type DeclarableKind, declarableKindOf } from "../kinds/table.ts";
import { findUses, lossFaults } from "./prune-obstacles.ts";

export interface PruneOptions {
  prune?: boolean;
  labelSelector?: string;
  pruneClusters?: boolean;
  pruneNamespaces?: string[];
}

interface Pruning extends PruneOptions {
  selector: Selector;
  caller: Caller;
  dryRun?: boolean;
}

interface Candidate {
  declared: DeclarableKind;
  head: Stored<unknown>;
}

function refuseSelector(message: string): Problem {
  return invalid([{ path: "labelSelector", message }]);
}

/** Returns undefined for an apply that does not prune. */
export function readPruning(options: PruneOptions): { selector: Selector } | undefined {
  if (!options.prune) {
    const stray = (["labelSelector", "pruneClusters", "pruneNamespaces"] as const).filter((key) => options[key]);
    if (stray.length > 0) throw invalid(stray.map((path) => ({ path, message: "needs prune." })));
    return undefined;
  }
  const selector = parseLabelSelector(options.labelSelector ?? "");
  // A selector that only excludes would match every definition that has no labels.
  if (selector.every(({ negated }) => negated))
    throw refuseSelector("must name a label that the definitions to prune have, such as repo=fleet.");
  return { selector };
}

/** Call it once the documents are written. A dry run reports an obstacle as a blocked item, and a real one throws a 409. */
export async function prune(
  engine: Engine,
  tx: Transaction,
  applied: AppliedItem[],
  pruning: Pruning,
): Promise<AppliedItem[]> {
  const { caller, selector, pruneClusters, dryRun } = pruning;
  const namespaces = await namespacesToPrune(tx, applied, pruning);
  const candidates = await findCandidates(engine.store, tx, { applied, namespaces, selector });
  const going = candidates.map(({ declared: { kind }, head }) => ({ kind, ...head.metadata }));
  const usesOf = await findUses(engine.store, tx, { going, applied, caller });
  const { essential } = tx;
  const items: AppliedItem[] = [];
  for (const { declared, head } of candidates) {
    const [{ kind }, { namespace, name }] = [declared, head.metadata];
    const errors = [
      ...usesOf({ kind, namespace, name }),
      ...(kind === clusters && !pruneClusters ? await lossFaults(engine.store, tx, head.metadata) : []),
    ];
    if (errors.length === 0) errors.push(...(await tryToPrune(engine, tx, { declared, head })));
    const ending = errors.length > 0 ? ({ outcome: "blocked", errors } as const) : ({ outcome: "pruned" } as const);
    items.push({ kind: kind.kind, namespace, name, ...ending });
  }
  // A deletion may commit when Redis is full, but the documents beside it may not.
  tx.essential = essential;
  const faults = items.flatMap(({ kind, name, errors = [] }) =>
    errors.map((fault) => ({ ...fault, document: `${kind}/${name}` })),
  );
  if (faults.length > 0 && !dryRun) throw refusal(409, "InUse", faults);
  return items;
}

/** Refuses documents of which none matches: they are the wrong files, and all that matches would be deleted. */
async function namespacesToPrune(
  tx: Transaction,
  applied: AppliedItem[],
  { selector, caller, pruneNamespaces = [] }: Pruning,
): Promise<string[]> {
  const namespaces = new Set(pruneNamespaces);
  let hasMatch = false;
  for (const item of applied) {
    const declared = declarableKindOf(item.kind);
    if (!declared) continue;
    namespaces.add(item.namespace);
    hasMatch ||= matches(selector, (await tx.read(declared.kind, item))?.metadata.labels);
  }
  for (const namespace of namespaces) requireRight(caller, { role: "admin" }, namespace);
  if (!hasMatch)
    throw refuseSelector("matches no definition among the documents, so pruning would delete all that it matches.");
  return [...namespaces];
}

/** What refers to others comes first. */
async function findCandidates(
  store: Store,
  tx: Transaction,
  { applied, namespaces, selector }: { applied: AppliedItem[]; namespaces: string[]; selector: Selector },
): Promise<Candidate[]> {
  const staying = new Set(applied.map((item) => labelOf(item.kind, item)));
  const filter = { labels: selector, fields: [{ key: NAMESPACE_FIELD, values: namespaces, negated: false }] };
  const candidates: Candidate[] = [];
  for (const declared of DECLARABLE_KINDS.toReversed()) {
    const { kind } = declared;
    const ids = (await findAll(store, kind, filter)).filter((id) => !staying.has(labelOf(kind.kind, id)));
    for (const head of await Promise.all(ids.map((id) => tx.read(kind, id)))) {
      if (head && !head.metadata.deletionTimestamp && isAppliedAs(selector, head)) candidates.push({ declared, head });
    }
  }
  return candidates;
}

/** A label that anything but an apply has added does not hand a definition over to pruning. */
function isAppliedAs(selector: Selector, { metadata, notes }: Stored<unknown>): boolean {
  const isApplied = (key: string): boolean => notes?.applied.includes(`/metadata/labels/${key}`) ?? false;
  return matches(selector, metadata.labels) && selector.every(({ key, negated }) => negated || isApplied(key));
}

async function tryToPrune(engine: Engine, tx: Transaction, { declared, head }: Candidate): Promise<Fault[]> {
  try {
    await requireUnowned(engine, tx, { kind: declared.kind, id: head.metadata });
    await declared.prune(engine, tx, head);
    return [];
  } catch (error) {
    if (!(error instanceof Problem) || error.status !== 409) throw error;
    return [{ path: "", message: error.message }];
  }
}

/** The apply is stored by now, so what cannot be finished here is left to a worker. */
export async function finishPruning(automator: Automator, items: AppliedItem[]): Promise<void> {
  for (const item of items) {
    const declared = item.outcome === "pruned" ? declarableKindOf(item.kind) : undefined;
    const head = declared?.finish && (await automator.engine.store.head(declared.kind, item));
    if (head?.metadata.deletionTimestamp) await declared?.finish?.(automator, head).catch(unlessProblem);
  }
}
