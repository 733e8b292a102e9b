import { actorOf } from "../../access/identity.ts";
import { ACTIONS } from "../../actions/catalog.ts";
import type { View } from "../../engine/reading/view.ts";
import { isDestructive } from "../../engine/steps/catalog.ts";
import { maySubmit } from "../../engine/submission/permit.ts";
import { API_VERSION } from "../../model/envelope.ts";
import { isoTime } from "../../model/time.ts";
import type { Listed } from "../../store/kind.ts";
import { readTargets } from "./draft.ts";
import { estimateSecondsLeft } from "./pace.ts";
import { isActive, type RolloutState } from "./record.ts";
import { type RolloutSpec, rolloutMasking } from "./spec.ts";
import type { Rollout, RolloutCluster, RolloutCounts } from "./status.ts";
import { workFor } from "./work/work.ts";

function countsOf(targets: RolloutCluster[]): RolloutCounts {
  const count = (phase: RolloutCluster["phase"]): number => targets.filter((each) => each.phase === phase).length;
  return {
    total: targets.length,
    pending: count("Pending"),
    running: targets.filter(isActive).length,
    succeeded: count("Succeeded"),
    failed: count("Failed"),
    skipped: count("Skipped"),
    cancelled: count("Cancelled"),
  };
}

function groupsOf<Key>(targets: RolloutCluster[], keyOf: (target: RolloutCluster) => Key): Map<Key, RolloutCluster[]> {
  const groups = new Map<Key, RolloutCluster[]>();
  for (const target of targets) {
    const group = groups.get(keyOf(target)) ?? [];
    groups.set(keyOf(target), group);
    group.push(target);
  }
  return groups;
}

/** Returns a key for grouping failures, without the cluster's name, IP addresses and a failed task's hosts. */
function causeOf({ name, reason, message = "" }: RolloutCluster): string {
  const words = (message.split(/(?<=task ".*") on /)[0] ?? "").split(/([\w.-]*\w)/);
  return reason + words.map((word) => (word === name || /^\d+(\.\d+){3}$/.test(word) ? "" : word)).join("");
}

/** Groups failed clusters by cause. Each group shows its first cluster's message. */
export function failuresAmong(targets: RolloutCluster[]): Rollout["status"]["failures"] {
  const failed = targets.filter(({ phase }) => phase === "Failed");
  return [...groupsOf(failed, causeOf).values()]
    .sort((a, b) => b.length - a.length)
    .map((group) => ({
      reason: group[0]?.reason ?? "",
      message: group[0]?.message ?? "",
      clusters: group.map(({ name }) => name),
    }));
}

export async function presentRollout(
  { engine, caller }: View,
  { head: { metadata, state }, shown }: Listed<RolloutState, RolloutSpec>,
): Promise<Rollout> {
  const targets = await readTargets(engine.store, metadata);
  const byWave = groupsOf(targets, ({ wave = 0 }) => wave);
  const now = engine.store.now();
  const work = workFor(shown).rightsSpecOf(shown);
  const mayEdit = maySubmit(ACTIONS, caller, metadata.namespace, work);
  return {
    apiVersion: API_VERSION,
    kind: "Rollout",
    metadata,
    spec: mayEdit ? rolloutMasking.mask(shown) : rolloutMasking.conceal(shown),
    status: {
      phase: state.phase,
      reason: state.reason,
      message: state.message,
      digest: state.digest,
      submittedBy: actorOf(state.submittedBy),
      isDestructive: state.removesNodes ?? isDestructive(ACTIONS, work),
      approval: state.verdict,
      windowOverride: state.windowOverride,
      wave: state.wave,
      waves: Array.from({ length: Math.max(0, ...byWave.keys()) }, (_, index) => countsOf(byWave.get(index + 1) ?? [])),
      soakEndTime: isoTime((state.soakEndTime ?? 0) > now ? state.soakEndTime : undefined),
      counts: countsOf(targets),
      clusters: targets.map(({ name, wave, phase, operation, change, summary, reason, message }) => ({
        name,
        wave,
        phase,
        operation,
        change,
        summary,
        reason,
        message,
      })),
      failures: failuresAmong(targets),
      estimatedSecondsLeft: estimateSecondsLeft(state, targets, now),
      endTime: isoTime(state.endTime),
    },
  };
}
