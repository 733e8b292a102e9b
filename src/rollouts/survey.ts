// Plans a roll-out's operation on each of its clusters. Nothing is written.
import pLimit from "p-limit";
import { type ClusterState, clusters } from "../clusters/kind.ts";
import { blockingFaults, type Finding } from "../guards/finding.ts";
import type { Engine } from "../operations/engine.ts";
import { closedWindow, isChanging, natureOf, protectedActionsOf } from "../operations/planning/clearance.ts";
import { type Plan, plan } from "../operations/planning/plan.ts";
import { isFinished, type OperationRecord } from "../operations/record/record.ts";
import { findStanding } from "../operations/submission/standing.ts";
import { canonicalJson, isObject } from "../resources/json.ts";
import { LIMITS } from "../resources/limits.ts";
import { type Fault, invalid, Problem, refusal } from "../resources/problem.ts";
import { matches, parseLabelSelector, type Selector } from "../resources/selectors.ts";
import { listed } from "../resources/text.ts";
import { NAMESPACE_FIELD, type Stored, terms } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Pins, Settled } from "./record.ts";
import { EVERY_CLUSTER, type RolloutSpec } from "./spec.ts";
import { inRollout, operationFor, pinsOf } from "./template.ts";

const PLANS_AT_ONCE = 8;

export type ClusterRecord = Stored<ClusterState>;

/** Gives each plan a transaction to read through. It is shared only when it holds writes that the plans must see. */
export type Reader = <Result>(work: (tx: Transaction) => Promise<Result>) => Promise<Result>;

/** What is kept of one cluster's plan. Thousands of whole ones would not fit in memory. */
export interface Prospect {
  name: string;
  clusterUid: string;
  digest: string;
  work: string;
  /** The operation that has already done it. */
  doneBy?: string;
  commands: string[];
  faults: Fault[];
  findings: Finding[];
  warnings: string[];
  needsApproval: boolean;
  isChanging: boolean;
}

export interface Survey extends Omit<Settled, "digest"> {
  prospects: Prospect[];
}

function selectorOf(text: string): Selector {
  try {
    return text.trim() === EVERY_CLUSTER ? [] : parseLabelSelector(text);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw invalid(error.errors.map((fault) => ({ ...fault, path: "spec.clusterSelector" })));
  }
}

/** By name, with edge-2 before edge-10. `fresh` are those that the same request writes. */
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

export function workOf(store: Store, { steps, inputs }: Plan): string {
  const identities = steps.map(({ identity }) => (isObject(identity) ? { ...identity, hosts: undefined } : identity));
  return store.hash(canonicalJson([identities, inputs.hooks]));
}

/** One that did the same without the gate counts too: a gate is no reason to change a cluster again. */
export async function findDone(
  engine: Engine,
  tx: Transaction,
  { cluster, spec, pins, planned }: { cluster: ClusterRecord; spec: RolloutSpec; pins: Pins; planned: Plan },
): Promise<OperationRecord | undefined> {
  const { namespace, name } = cluster.metadata;
  const ungated = (): Promise<Plan> =>
    plan(engine, tx, namespace, operationFor({ ...spec, gate: undefined }, name, pins));
  const standing =
    (await findStanding(tx, cluster.metadata, planned)) ??
    (spec.gate && (await findStanding(tx, cluster.metadata, await ungated())));
  return standing && isFinished(standing) ? standing : undefined;
}

async function prospectOf(
  engine: Engine,
  tx: Transaction,
  { cluster, spec, pins }: { cluster: ClusterRecord; spec: RolloutSpec; pins: Pins },
): Promise<Prospect> {
  const { namespace, name, uid } = cluster.metadata;
  const planned = await plan(engine, tx, namespace, operationFor(spec, name, pins));
  const done = planned.faults.length > 0 ? undefined : await findDone(engine, tx, { cluster, spec, pins, planned });
  const nature = natureOf(planned);
  const closed = !done && isChanging(nature) ? closedWindow(cluster.state, Date.now()) : undefined;
  return {
    name,
    clusterUid: uid,
    digest: planned.digest,
    work: workOf(engine.store, planned),
    doneBy: done?.metadata.name,
    commands: planned.steps.map(({ command }) => command),
    faults: planned.faults.map((fault) => inRollout(spec, fault)),
    findings: done ? [] : planned.review.findings.map((finding) => inRollout(spec, finding)),
    warnings: [...planned.warnings, ...(closed ? [closed.message] : [])],
    needsApproval: !done && protectedActionsOf(nature, cluster.state).length > 0,
    isChanging: isChanging(nature),
  };
}

export async function survey(engine: Engine, read: Reader, spec: RolloutSpec, found: ClusterRecord[]): Promise<Survey> {
  const first = found[0]?.metadata;
  const pins = first
    ? pinsOf(await read((tx) => plan(engine, tx, first.namespace, operationFor(spec, first.name))))
    : {};
  const prospects = await pLimit(PLANS_AT_ONCE).map(found, (cluster) =>
    read((tx) => prospectOf(engine, tx, { cluster, spec, pins })),
  );
  return { pins, prospects, isChanging: prospects.some((prospect) => prospect.isChanging) };
}

export function obstaclesOf({ faults, findings }: Prospect): Fault[] {
  return [...faults, ...blockingFaults(findings)];
}

/** A fault that many clusters share is told once. */
export function requireUnblocked(prospects: Prospect[]): void {
  const shared = new Map<string, { fault: Fault; names: string[] }>();
  for (const prospect of prospects) {
    for (const fault of obstaclesOf(prospect)) {
      const key = `${fault.path} ${fault.message}`;
      const entry = shared.get(key) ?? { fault, names: [] };
      shared.set(key, entry);
      entry.names.push(prospect.name);
    }
  }
  if (shared.size === 0) return;
  const all = [...shared.values()].map(({ fault, names }) => ({
    ...fault,
    message: `${fault.message} (on ${listed(names)})`,
  }));
  throw refusal(422, prospects.some(({ faults }) => faults.length > 0) ? "Invalid" : "Unacknowledged", all);
}
