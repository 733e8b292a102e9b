// Work that an upgrade does once for all of its stages: downloading, and gathering facts.

import { FACTS_FILE } from "../../actions/ansible/run.ts";
import type { Engine } from "../../engine/engine.ts";
import { findArtifacts } from "../../engine/reading/artifacts.ts";
import type { ChangeDraft } from "./draft.ts";
import type { StageContext } from "./operations.ts";
import { contextOf, type Planning } from "./plan.ts";
import type { DownloadCheck, Stage } from "./record.ts";

const keyOf = ({ kubeVersion, image }: DownloadCheck): string => JSON.stringify([kubeVersion, image]);

/** Returns the downloads of the hops ahead that no preflight has made yet. A host that has yet to join is left out. */
export function prefetchesOf({ stages, state }: ChangeDraft, planning: Planning): DownloadCheck[] {
  if (contextOf(planning).acknowledged.includes("DownloadMissing")) return [];
  const made = stages.slice(0, state.current).flatMap(({ rest }) => rest?.prefetches?.map(keyOf) ?? []);
  const ahead = stages.slice(state.current);
  const joining = new Set(ahead.flatMap(({ type, hosts }) => (type === "AddNodes" ? hosts : [])));
  const hops = new Map<string, DownloadCheck>();
  for (const { type, hosts, image, run } of ahead) {
    if (type !== "Upgrade" || !run) continue;
    const hop: DownloadCheck = { kubeVersion: String(run.variables.kube_version), image, hosts: [] };
    if (!hops.has(keyOf(hop))) hops.set(keyOf(hop), hop);
    hops.get(keyOf(hop))?.hosts.push(...(run.limit ?? hosts).filter((host) => !joining.has(host)));
  }
  return [...hops].flatMap(([key, hop]) => (made.includes(key) || hop.hosts.length === 0 ? [] : hop));
}

/** Consecutive stages of a hop share the facts that the first gathers. After any other stage, they are gathered again. */
export async function factsFor({ store }: Engine, draft: ChangeDraft): Promise<StageContext["facts"]> {
  const { tx, stage, stages, state } = draft;
  const isAlike = (other: Stage | undefined): boolean =>
    other?.type === "Upgrade" && other.version === stage?.version && other.installer === stage?.installer;
  const earlier = stages.slice(0, state.current);
  const first = earlier[earlier.findLastIndex((other) => !isAlike(other)) + 1];
  if (!first) return { isKept: isAlike(stages[state.current + 1]) };
  for (const name of first.operations) {
    const files = await findArtifacts(store, tx, { ...draft.cluster, name });
    if (files?.some(({ path }) => path === FACTS_FILE)) return { from: name };
  }
  return undefined;
}
