import { actorOf } from "../../access/identity.ts";
import { ACTIONS } from "../../actions/catalog.ts";
import type { View } from "../../engine/reading/view.ts";
import { maySubmit } from "../../engine/submission/permit.ts";
import { API_VERSION } from "../../model/envelope.ts";
import { isoTime } from "../../model/time.ts";
import type { Listed } from "../../store/kind.ts";
import { readStages } from "./draft.ts";
import { rightsSpecOf } from "./operations.ts";
import { type ChangeState, hasWorked, type Stage } from "./record.ts";
import { type ChangeSpec, changeMasking } from "./spec.ts";
import type { ChangeStage, ClusterChange } from "./status.ts";

export function presentStage(stage: Stage): ChangeStage {
  const { type, hosts, version, image, reason, phase, operations, message, startTime, endTime } = stage;
  return {
    type,
    hosts,
    version,
    image,
    reason,
    phase,
    isApplied: hasWorked(stage) || undefined,
    operations,
    message,
    startTime: isoTime(startTime),
    endTime: isoTime(endTime),
  };
}

export async function presentChange(
  { engine, caller }: View,
  { head: { metadata, state }, shown }: Listed<ChangeState, ChangeSpec>,
): Promise<ClusterChange> {
  const stages = await readStages(engine.store, metadata);
  const { phase } = state;
  const mayEdit = maySubmit(ACTIONS, caller, metadata.namespace, rightsSpecOf(shown));
  // A halted change is Paused after a restore of the service, and its stage has still failed.
  const hasStopped = phase === "Halted" || (phase === "Paused" && stages[state.current]?.phase === "Failed");
  const failed = hasStopped ? stages[state.current]?.operations.at(-1) : undefined;
  return {
    apiVersion: API_VERSION,
    kind: "ClusterChange",
    metadata,
    spec: mayEdit ? changeMasking.mask(shown) : changeMasking.conceal(shown),
    status: {
      phase,
      reason: state.reason,
      message: state.message,
      progress: state.progress,
      digest: state.digest,
      kubeVersion: state.kubeVersion,
      stages: stages.map((stage) =>
        presentStage(phase === "Cancelled" && stage.phase === "Pending" ? { ...stage, phase } : stage),
      ),
      findings: state.findings,
      isProvisional: state.isProvisional,
      isDestructive: state.isDestructive || undefined,
      operation: state.operation?.name ?? failed,
      cordoned: state.cordoned,
      editsNeeded: state.editsNeeded,
      submittedBy: actorOf(state.submittedBy),
      rollout: state.rollout,
      approval: state.verdict,
      windowOverride: state.windowOverride,
      endTime: isoTime(state.endTime),
    },
  };
}
