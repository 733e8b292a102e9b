import { z } from "zod";
import type { Caller } from "../../access/rights.ts";
import { describeStale } from "../../model/changes.ts";
import { DEFAULT_NAMESPACE } from "../../model/envelope.ts";
import type { FindingCode } from "../../model/findings.ts";
import { isObject } from "../../model/json.ts";
import { type Fault, invalid, labelOf, Problem, refusal } from "../../model/problem.ts";
import { parse } from "../../model/validation.ts";
import { type SourceDocument, withLines } from "../../platform/yaml/documents.ts";
import type { Target } from "../../sources/definition.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { isFinished, operations } from "../record/record.ts";
import type { ApplyResult } from "../record/status.ts";
import type { DefinedKind } from "./define.ts";
import { describeSubmission } from "./dry-run.ts";
import type { RepeatOptions } from "./repeat.ts";
import { acknowledging, type ReadRequest, readRequest } from "./request.ts";
import { changedInputsOf } from "./stale.ts";
import { submitWithin } from "./submit.ts";

export interface ApplyOptions extends RepeatOptions {
  caller: Caller;
  /** Every kind except operations, in write order: a kind may check those before it. */
  kinds: DefinedKind[];
  namespace?: string;
  dryRun?: boolean;
  track?: boolean;
  acknowledge?: FindingCode[];
  idempotencyKey?: string;
}

type Item = ApplyResult["items"][number];

interface Entry {
  document: SourceDocument;
  kind: string;
  /** `Kind "namespace/name"`, as far as the document says. */
  label?: string;
  shortLabel?: string;
}

function entryOf(document: SourceDocument, options: ApplyOptions): Entry {
  const value = isObject(document.value) ? document.value : {};
  const { name, namespace = options.namespace ?? DEFAULT_NAMESPACE } = isObject(value.metadata) ? value.metadata : {};
  // Only an operation names a cluster, so it may leave out its kind.
  const implied = isObject(value.spec) && "cluster" in value.spec ? operations.kind : "";
  const kind = typeof value.kind === "string" ? value.kind : implied;
  if (typeof name !== "string" || typeof namespace !== "string") return { document, kind };
  return { document, kind, label: labelOf(kind, { namespace, name }), shortLabel: `${kind}/${name}`.slice(0, 300) };
}

/** Writes all of the documents to the transaction, or throws one refusal with the faults of all. */
export async function applyWithin(
  engine: Engine,
  tx: Transaction,
  documents: SourceDocument[],
  options: ApplyOptions,
): Promise<ApplyResult> {
  const entries = documents.map((document) => entryOf(document, options));
  const target: Target = { namespace: options.namespace, isDefaultOnly: true };
  const items = new Map<Entry, Item>();
  const refused = new Map<Entry, Problem>();
  const labels = new Set<string>();
  const attempt = async (entry: Entry, work: () => Promise<Item>): Promise<void> => {
    try {
      if (entry.label && labels.has(entry.label))
        throw invalid([{ path: "metadata.name", message: "stands twice among the documents." }]);
      if (entry.label) labels.add(entry.label);
      items.set(entry, await work());
    } catch (error) {
      if (!(error instanceof Problem) || error.status >= 500) throw error;
      refused.set(entry, error);
    }
  };

  const { kinds } = options;
  const rankOf = (entry: Entry): number => kinds.findIndex(({ kind }) => kind.kind === entry.kind);
  const definitions = entries.filter(({ kind }) => kind !== operations.kind);
  const startsWork = (entry: Entry): boolean => kinds[rankOf(entry)]?.describeKnown !== undefined;
  for (const entry of definitions.filter((each) => !startsWork(each)).toSorted((a, b) => rankOf(a) - rankOf(b))) {
    await attempt(entry, () => applyDefinition(engine, tx, entry, { ...options, target }));
  }
  const requests = entries
    .filter(({ kind }) => kind === operations.kind)
    .map((entry) => ({
      entry,
      request: acknowledging(readRequest(engine.actions, entry.document.value, target), options.acknowledge),
    }));
  const lastByCluster = new Map<string, string>();
  const ordered = dependenciesFirst(requests);
  const lastOfEach = new Map(ordered.map(({ request }) => [laneOf(request), request]));
  for (const { entry, request } of ordered) {
    const idempotencyKey = options.idempotencyKey && `${options.idempotencyKey}\n${entries.indexOf(entry)}`;
    const place = { lastByCluster, isLast: lastOfEach.get(laneOf(request)) === request };
    await attempt(entry, () => applyOperation(engine, tx, request, { ...options, idempotencyKey, ...place }));
  }
  const starters = definitions.filter(startsWork);
  for (const entry of starters) {
    await attempt(entry, () =>
      applyDefinition(engine, tx, entry, { ...options, target, isLast: entry === starters.at(-1) }),
    );
  }
  if (refused.size > 0) throw mergeRefusals(entries, refused);
  return { items: entries.flatMap((entry) => items.get(entry) ?? []) };
}

async function applyDefinition(
  engine: Engine,
  tx: Transaction,
  { document }: Entry,
  { kinds, isLast, dryRun, ...options }: ApplyOptions & { target: Target; isLast?: boolean },
): Promise<Item> {
  const names = [...kinds.map(({ kind }) => kind.kind), operations.kind];
  const { kind } = parse(z.object({ kind: z.enum(names) }), document.value);
  const defined = kinds[names.indexOf(kind)];
  if (!defined) throw new Error("An operation is submitted, and not defined.");
  const { target, caller, force, onlyIfChanged, track, acknowledge } = options;
  const write = {
    target,
    caller,
    force,
    onlyIfChanged,
    track,
    acknowledge,
    dryRun,
    value: document.value,
    mode: "apply",
  } as const;
  const preview = dryRun ? await defined.preview?.(engine, tx, write) : undefined;
  const { head, outcome } = await defined.define(engine, tx, write);
  const { namespace, name } = head.metadata;
  const { isHistory, changes = [] } = (await defined.describeKnown?.(engine, tx, head.metadata)) ?? {};
  const item: Item = {
    kind,
    namespace,
    name,
    outcome: isHistory && outcome === "created" ? "recorded" : outcome,
    isHistory,
    ...preview,
  };
  return isLast ? withChanges(item, changes) : item;
}

function laneOf({ namespace, spec }: ReadRequest): string {
  return `${namespace}/${spec.cluster}`;
}

function withChanges(item: Item, changes: string[]): Item {
  return changes.length > 0 ? { ...item, changes, warnings: [...(item.warnings ?? []), describeStale(changes)] } : item;
}

async function applyOperation(
  engine: Engine,
  tx: Transaction,
  request: ReadRequest,
  { lastByCluster, isLast, ...options }: ApplyOptions & { lastByCluster: Map<string, string>; isLast: boolean },
): Promise<Item> {
  const [lane, { dryRun }] = [laneOf(request), options];
  const submitted = await submitWithin(engine, tx, { ...options, request, follows: lastByCluster.get(lane) });
  const { head, outcome, warnings } = submitted;
  // A later document does not wait for an operation that had already ended.
  if (!isFinished(head)) lastByCluster.set(lane, head.metadata.name);
  const plan = dryRun
    ? await describeSubmission(engine, tx, { request, caller: options.caller }, submitted)
    : undefined;
  const item = {
    kind: operations.kind,
    namespace: head.metadata.namespace,
    name: head.metadata.name,
    outcome: plan?.outcome ?? outcome,
    warnings: warnings.length > 0 ? warnings : undefined,
    plan,
    isHistory: head.state.isHistory,
  };
  // Warn of changed inputs only for a cluster's last operation: earlier ones are history, with older inputs.
  const isKnownByName = outcome === "unchanged" && request.metadata.name !== undefined;
  if (!isLast || !isKnownByName) return item;
  const spec = head.state.pruned ? request.spec : await tx.readBody(operations, head.metadata);
  return withChanges(item, await changedInputsOf(engine, tx, head, spec));
}

/** Keeps the documents' order, except that an operation moves ahead of any that names it in `after`. */
function dependenciesFirst<Node extends { request: ReadRequest }>(nodes: Node[]): Node[] {
  const byName = new Map(nodes.map((node) => [`${node.request.namespace}/${node.request.metadata.name}`, node]));
  const [ordered, open] = [new Set<Node>(), new Set<Node>()];
  const visit = (node: Node): void => {
    if (ordered.has(node)) return;
    open.add(node);
    for (const [index, name] of (node.request.spec.after ?? []).entries()) {
      const dependency = byName.get(`${node.request.namespace}/${name}`);
      if (dependency && !open.has(dependency)) visit(dependency);
      else if (dependency)
        node.request.faults.push({ path: `spec.after[${index}]`, message: `makes a circle through "${name}".` });
    }
    open.delete(node);
    ordered.add(node);
  };
  for (const node of nodes) visit(node);
  return [...ordered];
}

function mergeRefusals(entries: Entry[], refused: Map<Entry, Problem>): Problem {
  const faultsOf = (entry: Entry, problem: Problem): Fault[] => {
    const faults = problem.errors.length > 0 ? problem.errors : [{ path: "", message: problem.message }];
    return withLines(faults, entry.document).map((fault) => ({ ...fault, document: entry.shortLabel }));
  };
  const all = entries.flatMap((entry) => {
    const problem = refused.get(entry);
    return problem ? faultsOf(entry, problem) : [];
  });
  // Drop "missing" faults that only follow from another document being refused.
  const labels = new Set([...refused.keys()].map(({ label }) => label));
  const news = all.filter(({ missing }) => !missing || !labels.has(missing));
  const problems = [...refused.values()];
  const leading =
    problems.find(({ status }) => status === 403) ?? problems.find(({ status }) => status !== 422) ?? problems[0];
  return refusal(leading?.status ?? 422, leading?.code ?? "Invalid", news.length > 0 ? news : all);
}
