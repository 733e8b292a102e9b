// Plans a change's remaining stages again, from the survey that a preflight has made.

import { readSurvey } from "../../actions/lifecycle/survey.ts";
import type { Engine } from "../../engine/engine.ts";
import { protectedActionsOf } from "../../engine/gates/policy.ts";
import { listed } from "../../model/text.ts";
import { prefetchesOf } from "./ahead.ts";
import type { ChangeDraft } from "./draft.ts";
import { outdatesKubeconfig } from "./operations.ts";
import {
  approvalNeeded,
  contextOf,
  kubeconfigOriginOf,
  obstaclesTo,
  type Planning,
  planChange,
  settledOf,
} from "./plan.ts";
import type { ObservedCluster, PlannedStage } from "./planner/model.ts";
import { PREFLIGHT } from "./planner/planner.ts";
import { downloadChecksOf } from "./preflight.ts";
import { failStage, halt } from "./progress.ts";
import { hasWorked, isWork, type Stage } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";
import { approvalOwed } from "./start.ts";

/** Puts a preflight before the stages that are left. One that has just failed, or not begun, is used again. */
export function checkAgain(draft: ChangeDraft): void {
  const { stage, stages, state } = draft;
  const left = stages.slice(state.current).filter(({ type }) => type !== "Preflight");
  // A stage that has failed stays in the list, with its operations.
  const current = state.current + (stage && stage.type !== "Preflight" && stage.phase !== "Pending" ? 1 : 0);
  const earlier = stage?.type === "Preflight" ? stage.operations : [];
  draft.replan(current, [PREFLIGHT, ...left]);
  draft.set({ current });
  draft.setStage({ operations: earlier });
}

/** Judges the survey that the current preflight has made. */
export async function judgeSurvey(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<void> {
  const { tx, stage, stages, state } = draft;
  const survey = await readSurvey(tx, draft.cluster);
  if (!survey || survey.operation !== stage?.operations.at(-1)) {
    return failStage(
      draft,
      "PreflightFailed",
      "Its findings did not arrive, or those of a later preflight replaced them.",
    );
  }
  const done = stages.filter(hasWorked);
  const planned = await planChange(engine, tx, { ...planning, survey, done });
  const [obstacle, ...further] = obstaclesTo(planned);
  if (obstacle) {
    draft.set({ findings: planned.findings });
    return failStage(draft, obstacle.code ?? "Invalid", [obstacle, ...further].map(({ message }) => message).join(" "));
  }
  const [shown, rest] = [stages.slice(state.current + 1), planned.stages.slice(1)];
  const { acknowledged } = contextOf(planning);
  const downloads = acknowledged.includes("DownloadMissing") ? [] : downloadChecksOf(rest, planned.defined);
  draft.replan(state.current + 1, rest);
  const gate = owedGate(stages.slice(0, state.current), rest, planned.evidence.cluster);
  const keepsKubeconfig =
    survey.api !== undefined && !rest.some(({ isNew }) => isNew) && (await needsKubeconfig(engine, draft));
  draft.set({
    ...settledOf(planned),
    protectedActions: protectedActionsOf(
      { ...planned, protectedActions: rest.some(isWork) ? state.protectedActions : [] },
      planning.cluster.state,
    ),
  });
  // Nothing is written to the hosts for a plan that may yet be rejected.
  const prefetches = approvalOwed(draft.state, planning.cluster.state) ? [] : prefetchesOf(draft, planning);
  draft.setStage({ rest: { keepsKubeconfig, members: rest[0]?.members, downloads, prefetches, gate } });
  const surprise = surpriseIn({ shown, rest, spec: planning.spec, from: state.kubeVersion, to: planned.kubeVersion });
  // An approver sees the new plan anyway.
  if (surprise && !approvalNeeded(draft.state, planning.cluster.state)) {
    halt(draft, "PlanChanged", `${surprise} Review the stages, and then resume or cancel it.`);
  }
}

/** A stage's gate fetches the kubeconfig that the stage has outdated. One that failed may not have come to that. */
async function needsKubeconfig(engine: Engine, { tx, cluster, stages, state }: ChangeDraft): Promise<boolean> {
  const origin = await kubeconfigOriginOf(engine, tx, cluster);
  const last = stages.slice(0, state.current).findLast(hasWorked);
  return origin === "none" || (origin === "kept" && last?.phase === "Failed" && outdatesKubeconfig(last));
}

/** After a failed stage, a gate must pass before the change succeeds or upgrades. Other work may be the fix. */
function owedGate(
  earlier: readonly Stage[],
  rest: PlannedStage[],
  cluster: ObservedCluster | undefined,
): PlannedStage["gate"] {
  const [last, next] = [earlier.findLast(isWork), rest.find(isWork)];
  if (!cluster || last?.phase !== "Failed") return undefined;
  if (next && !(next.type === "Upgrade" && hasWorked(last))) return undefined;
  const cordoned = cluster.members.flatMap(({ node, isCordoned }) => (node && isCordoned ? node : []));
  return { expected: { cordoned, excused: cluster.strangers.map(({ node }) => node) } };
}

interface Replanned {
  shown: readonly PlannedStage[];
  rest: PlannedStage[];
  spec: ChangeSpec;
  from?: string;
  to?: string;
}

/** Returns what a person should see before the change goes on: more at stake than the plan that they started. */
function surpriseIn({ shown, rest, spec, from, to }: Replanned): string | undefined {
  const removedBy = (stages: readonly PlannedStage[]): string[] =>
    stages.flatMap(({ type, hosts }) => (type === "RemoveNodes" ? hosts : []));
  const known = new Set(removedBy(shown));
  const removed = removedBy(rest).filter((host) => !known.has(host));
  const [wasNew, isNew] = [shown, rest].map((stages) => stages.some((stage) => stage.isNew));
  if (!rest.some(isWork)) return undefined;
  if (removed.length > 0) return `The plan now removes ${listed(removed)}.`;
  if (isNew && !wasNew && shown.length > 0) return "The hosts have no cluster, so the plan now installs one.";
  if (spec.kubeVersion !== undefined) return undefined;
  if (wasNew && !isNew) return "The hosts have a cluster already, which differs from its definition.";
  return from && to !== from ? `The plan now ends at ${to}, and not at ${from}.` : undefined;
}
