import { ACTIONS } from "../../actions/catalog.ts";
import { isDestructive } from "../../engine/steps/catalog.ts";
import { canonicalJson } from "../../model/json.ts";
import { shownFault } from "../../model/problem.ts";
import type { Store } from "../../store/store.ts";
import { obstaclesTo } from "../changes/plan.ts";
import { waveNumbers } from "./pace.ts";
import { skippedFor, type Target } from "./record.ts";
import { DEFAULT_WAVES, type RolloutSpec } from "./spec.ts";
import type { RolloutPlan } from "./status.ts";
import type { Survey } from "./survey.ts";
import { workFor } from "./work/work.ts";
import type { ClusterPreview } from "./work/work-kind.ts";

/** Only the clusters that will change are in waves, so that the canary is never one that is skipped. */
export function targetsOf({ waves = DEFAULT_WAVES }: RolloutSpec, previews: ClusterPreview[]): Target[] {
  const numbers = waveNumbers(waves, previews.filter(({ isDone }) => !isDone).length).reverse();
  return previews.map(({ name, clusterUid, digest, work, isDone, doneBy, outline }, index) => ({
    index,
    name,
    clusterUid,
    digest,
    work,
    kubeVersion: outline?.kubeVersion,
    summary: outline?.summary,
    ...(isDone ? skippedFor(doneBy) : { phase: "Pending", wave: numbers.pop() }),
  }));
}

export function digestOf(
  store: Store,
  { maxConcurrent, maxFailures, soakSeconds }: RolloutSpec,
  targets: Target[],
): string {
  const planned = targets.map(({ name, digest, wave }) => [name, digest, wave]);
  return store.hash(canonicalJson({ planned, maxConcurrent, maxFailures, soakSeconds }));
}

export function describePlan(store: Store, spec: RolloutSpec, { previews, removesNodes }: Survey): RolloutPlan {
  const targets = targetsOf(spec, previews);
  const waves: RolloutPlan["waves"] = [];
  for (const { name, wave } of targets) {
    if (wave && !waves[wave - 1]?.clusters.push(name)) waves.push({ clusters: [name] });
  }
  const clusters = previews.map((preview): RolloutPlan["clusters"][number] => {
    const { name, digest, findings, faults, warnings, needsApproval, isDone, outline } = preview;
    const outcome = obstaclesTo(preview).length > 0 ? "blocked" : isDone ? "unchanged" : "created";
    return { name, outcome, digest, findings, errors: faults.map(shownFault), warnings, needsApproval, ...outline };
  });
  return {
    kind: "RolloutPlan",
    digest: digestOf(store, spec, targets),
    outcome: clusters.some(({ outcome }) => outcome === "blocked") ? "blocked" : "created",
    isDestructive: removesNodes ?? isDestructive(ACTIONS, workFor(spec).rightsSpecOf(spec)),
    commands: previews.find(({ isDone }) => !isDone)?.commands ?? [],
    waves,
    clusters,
  };
}
