// Chooses a roll-out's clusters, and plans its work on each. Nothing is written.

import pLimit from "p-limit";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Fault, invalid, Problem, refusal } from "../../model/problem.ts";
import { matches, parseLabelSelector, type Selector } from "../../model/selectors.ts";
import { listed } from "../../model/text.ts";
import { NAMESPACE_FIELD, terms } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { obstaclesTo } from "../changes/plan.ts";
import type { Settled } from "./record.ts";
import { EVERY_CLUSTER, type RolloutSpec } from "./spec.ts";
import { workFor } from "./work/work.ts";
import type { ClusterPreview, ClusterRecord, Work } from "./work/work-kind.ts";

const PLANS_AT_ONCE = 8;

/** Gives each plan a transaction to read through. They share one only if it has writes that they must see. */
export type Reader = <Result>(work: (tx: Transaction) => Promise<Result>) => Promise<Result>;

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

export async function survey(engine: Engine, read: Reader, work: Work, found: ClusterRecord[]): Promise<Survey> {
  const [kind, [first]] = [workFor(work.spec), found];
  const { pins = {}, installer } =
    (first && (await read(async (tx) => kind.pin?.(engine, tx, work.spec, first)))) ?? {};
  const previews = await pLimit(PLANS_AT_ONCE).map(found, (cluster) =>
    read((tx) => kind.preview(engine, tx, { ...work, cluster, pins })),
  );
  return {
    pins,
    previews,
    installer,
    isChanging: previews.some((preview) => preview.isChanging),
    removesNodes: previews.some((preview) => preview.removesNodes) || undefined,
  };
}

/** Throws a 422 if any cluster is blocked. A fault that many clusters share is reported once. */
export function requireUnblocked(previews: ClusterPreview[]): void {
  const shared = new Map<string, { fault: Fault; names: string[] }>();
  for (const preview of previews) {
    for (const fault of obstaclesTo(preview)) {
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
