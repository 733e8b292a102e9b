// Plans a roll-out's operation on each of its clusters. Nothing is written.

import pLimit from "p-limit";
import { type ClusterState, clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { actionNamesOf, closedWindow, isChanging, protectedActionsOf } from "../../engine/gates/policy.ts";
import { type Plan, plan, workOf } from "../../engine/planning/plan.ts";
import { isFinished } from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import { judgeRepeat, type RepeatOptions, type RepeatVerdict } from "../../engine/submission/repeat.ts";
import { blockingFaults, type Finding } from "../../model/findings.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Fault, invalid, Problem, refusal } from "../../model/problem.ts";
import { matches, parseLabelSelector, type Selector } from "../../model/selectors.ts";
import { listed } from "../../model/text.ts";
import { NAMESPACE_FIELD, type Stored, terms } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Pins, Settled } from "./record.ts";
import { EVERY_CLUSTER, type RolloutSpec } from "./spec.ts";
import { inRollout, operationFor, pinsOf } from "./template.ts";

const PLANS_AT_ONCE = 8;

export type ClusterRecord = Stored<ClusterState>;

/** Gives each plan a transaction to read through. They share one only if it has writes that they must see. */
export type Reader = <Result>(work: (tx: Transaction) => Promise<Result>) => Promise<Result>;

/** A summary of one cluster's plan. Thousands of full plans would not fit in memory. */
export interface ClusterPreview {
  name: string;
  clusterUid: string;
  digest: string;
  work: string;
  /** The operation that has already done this work. */
  doneBy?: string;
  commands: string[];
  faults: Fault[];
  findings: Finding[];
  warnings: string[];
  needsApproval: boolean;
  isChanging: boolean;
  /** The cluster has had the same operation, but has since drifted from its result. */
  isContradicted: boolean;
}

/** A roll-out's spec, with its request's options for repeats. */
export interface Work {
  spec: RolloutSpec;
  repeats?: RepeatOptions;
}

export interface Survey extends Omit<Settled, "digest"> {
  previews: ClusterPreview[];
}

function selectorOf(text: string): Selector {
  try {
    return text.trim() === EVERY_CLUSTER ? [] : parseLabelSelector(text);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw invalid(error.errors.map((fault) => ({ ...fault, path: "spec.clusterSelector" })));
  }
}

/** Returns the matching clusters by name, with edge-2 before edge-10. `fresh` are written by the same request. */
export async function selectClusters(
  store: Store,
  namespace: string,
  { clusterSelector }: RolloutSpec,
  fresh: ClusterRecord[] = [],
): Promise<ClusterRecord[]> {
  const selector = selectorOf(clusterSelector);
  const stored = await store.heads(clusters, await store.indexed(clusters, terms.field(NAMESPACE_FIELD, namespace)));
  const all = new Map([...stored, ...fresh].map((cluster) => [cluster.metadata.name, cluster]));
  const found = [...all.values()].filter(
    ({ metadata }) => !metadata.deletionTimestamp && matches(selector, metadata.labels),
  );
  const refuse = (message: string): Problem => invalid([{ path: "spec.clusterSelector", message }]);
  if (found.length === 0) throw refuse(`matches none of the ${all.size} clusters in the namespace "${namespace}".`);
  if (found.length > LIMITS.rolloutClusters) throw refuse(`matches more than ${LIMITS.rolloutClusters} clusters.`);
  const { compare } = new Intl.Collator("en", { numeric: true });
  return found.sort((a, b) => compare(a.metadata.name, b.metadata.name));
}

/** Finds a finished operation that did this work. One without the gate counts: a gate is no reason to run again. */
export async function findDone(
  engine: Engine,
  tx: Transaction,
  { cluster: { metadata }, spec, repeats, pins, planned }: Work & { cluster: ClusterRecord; pins: Pins; planned: Plan },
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

async function previewOf(
  engine: Engine,
  tx: Transaction,
  part: Work & { cluster: ClusterRecord; pins: Pins },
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

export async function survey(engine: Engine, read: Reader, work: Work, found: ClusterRecord[]): Promise<Survey> {
  const first = found[0]?.metadata;
  const sample = first && (await read((tx) => plan(engine, tx, first.namespace, operationFor(work.spec, first.name))));
  const pins = sample ? pinsOf(sample) : {};
  const previews = await pLimit(PLANS_AT_ONCE).map(found, (cluster) =>
    read((tx) => previewOf(engine, tx, { ...work, cluster, pins })),
  );
  return {
    pins,
    previews,
    installer: sample?.inputs.installer,
    isChanging: previews.some((preview) => preview.isChanging),
  };
}

export function obstaclesOf({ faults, findings }: ClusterPreview): Fault[] {
  return [...faults, ...blockingFaults(findings)];
}

/** Throws a 422 if any cluster is blocked. A fault that many clusters share is reported once. */
export function requireUnblocked(previews: ClusterPreview[]): void {
  const shared = new Map<string, { fault: Fault; names: string[] }>();
  for (const preview of previews) {
    for (const fault of obstaclesOf(preview)) {
      const key = `${fault.path} ${fault.message}`;
      const entry = shared.get(key) ?? { fault, names: [] };
      shared.set(key, entry);
      entry.names.push(preview.name);
    }
  }
  if (shared.size === 0) return;
  const all = [...shared.values()].map(({ fault, names }) => ({
    ...fault,
    message: `${fault.message} (on ${listed(names)})`,
    cause: fault.cause && `${fault.cause} (on ${listed(names)})`,
  }));
  throw refusal(422, previews.some(({ faults }) => faults.length > 0) ? "Invalid" : "Unacknowledged", all);
}
