// What follows when one of a change's operations ends.

import { readApplied, writeApplied } from "../../actions/kubespray/applied.ts";
import { readObservation } from "../../clusters/health/observed.ts";
import { forgetHosts } from "../../clusters/hosts/former.ts";
import { requireCluster } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { isFinished, operations } from "../../engine/record/record.ts";
import type { Attempt, OperationRecord } from "../../engine/record/state.ts";
import { danger, type FindingCode } from "../../model/findings.ts";
import { own } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import { forgetFailures } from "../attention/failures.ts";
import type { ChangeDraft } from "./draft.ts";
import { offersFor } from "./offers.ts";
import { partsOf, syncsControlPlanes } from "./operations.ts";
import { contextOf, type Planning } from "./plan.ts";
import { hasEnded, hasWorked, isWork, type Stage, stageTitleOf } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";
import { noteVersion } from "./write-version.ts";

export function halt(draft: ChangeDraft, reason: string, cause: string): void {
  if (hasEnded(draft.state)) return;
  draft.set({ phase: "Halted", reason, message: abbreviate(cause.replaceAll("\n", " "), 2000) });
}

/** Lists among the findings what was found after the survey, so that a client can offer to acknowledge it. */
export function noteDangers(draft: ChangeDraft, faults: Fault[]): void {
  const found = faults.map(({ code, path, cause, message }) => danger(code as FindingCode, path, cause ?? message));
  const others = draft.state.findings.filter(({ code }) => !found.some((each) => each.code === code));
  if (found.length > 0) draft.set({ findings: [...others, ...found] });
}

export function failStage(draft: ChangeDraft, reason: string, cause: string): void {
  draft.setStage({ phase: "Failed", failure: reason, message: abbreviate(cause, 2000), endTime: draft.tx.now() });
  haltAtFailure(draft);
}

/** Halts for the reason that the current stage failed for. */
export function haltAtFailure(draft: ChangeDraft): void {
  const { stage } = draft;
  if (!stage) return;
  const subject = hasWorked(stage) ? `The gate after ${stageTitleOf(stage)}` : stageTitleOf(stage);
  halt(draft, stage.failure ?? "StageFailed", `${subject} failed: ${stage.message}`);
}

/** Reads the stage's operation, and goes on from it if it has ended. Returns it while it is unfinished. */
export async function followOperation(
  engine: Engine,
  draft: ChangeDraft,
  planning: Planning,
): Promise<OperationRecord | undefined> {
  const { stage, state, tx } = draft;
  if (!stage || !state.operation) return undefined;
  // A running operation is rewritten all the time, so it is read outside the transaction.
  const found = await engine.store.head(operations, { ...draft.cluster, name: state.operation.name });
  const record = found?.metadata.uid === state.operation.uid ? found : undefined;
  if (record && !isFinished(record)) return record;
  const attempt = record?.state.attempt;
  tx.essential = true;
  draft.set({ operation: undefined, cordoned: await cordonedAfter(draft, stage, attempt) });
  if (attempt?.phase === "Succeeded") await passPart(engine, draft, planning, stage);
  else failPart(draft, planning, stage, attempt);
  if (state.phase === "Cancelled" && draft.stage?.phase === "Running")
    draft.setStage({ phase: "Cancelled", endTime: tx.now() });
  return undefined;
}

async function passPart(engine: Engine, draft: ChangeDraft, planning: Planning, stage: Stage): Promise<void> {
  const { tx, cluster } = draft;
  const passed = stage.passed + 1;
  const isLast = passed === partsOf(stage, contextOf(planning)).length;
  draft.setStage({ passed });
  if (isWork(stage) && passed === 1) await noteWork(engine, draft, planning.spec, stage);
  // The gate finishes the work of cluster.yml. If the change stops between them, the next plan must run both again.
  if (syncsControlPlanes(stage)) writeApplied(tx, cluster, { ...(await readApplied(tx, cluster)), isStale: !isLast });
  // A preflight learns its further parts only when its survey is judged.
  if (isLast && (stage.type !== "Preflight" || stage.rest)) draft.completeStage();
}

function failPart(draft: ChangeDraft, planning: Planning, stage: Stage, attempt: Attempt | undefined): void {
  if (draft.state.phase === "Cancelled" && attempt?.phase === "Cancelled") return;
  const cause = attempt
    ? (attempt.message ?? attempt.reason ?? `Its operation ended ${attempt.phase}.`)
    : "Its operation was deleted.";
  const code = partsOf(stage, contextOf(planning))[stage.passed]?.failure ?? "StageFailed";
  if (code === "DownloadMissing")
    noteDangers(draft, [{ code, path: "spec.cluster", message: abbreviate(cause, 2000) }]);
  failStage(draft, code, cause);
}

/** The nodes of a run that failed count as cordoned, until they are seen not to be, or another run finishes with them. */
async function cordonedAfter(
  { tx, cluster, state }: ChangeDraft,
  { type, hosts, passed }: Stage,
  attempt: Attempt | undefined,
): Promise<string[] | undefined> {
  const [{ interrupted }, observation] = await Promise.all([readApplied(tx, cluster), readObservation(tx, cluster)]);
  const drained = passed === 0 && (type === "Upgrade" || type === "RemoveNodes") && attempt?.startTime ? hosts : [];
  // Kubespray does not touch the cordon of a node that a person had cordoned, and then no upgrade is noted for it.
  const left = drained.filter((host) => type === "RemoveNodes" || own(interrupted, host));
  const earlier = (state.cordoned ?? []).filter((host) => !drained.includes(host));
  const seen = observation?.operation === state.operation?.name ? observation?.nodes : undefined;
  const cordoned = [...earlier, ...(attempt?.phase === "Succeeded" ? [] : left)].filter(
    (host) => seen?.some((node) => node.cordoned && (node.host ?? node.name) === host) ?? true,
  );
  return cordoned.length > 0 ? cordoned : undefined;
}

/** Keeps the definition in step with what a stage's playbook has done, whether or not its gate then passes. */
async function noteWork(engine: Engine, draft: ChangeDraft, spec: ChangeSpec, stage: Stage): Promise<void> {
  const { tx, cluster, stages, state } = draft;
  if (stage.type === "RemoveNodes") await forgetHosts(tx, cluster, stage.hosts);
  const later = stages.slice(state.current + 1);
  const isUpgrade = ({ type, version }: Stage): boolean => type === "Upgrade" && version === stage.version;
  if (!stage.isNew && (!isUpgrade(stage) || later.some(isUpgrade))) return;
  await noteVersion(engine, draft, {
    spelling: spec.kubeVersion && stage.run?.variables.kube_version?.toString(),
    // The cluster keeps its own installer if a later stage needs that.
    image: later.some(({ run, image }) => run && !image) ? undefined : stage.image,
  });
}

export async function succeed(engine: Engine, draft: ChangeDraft, spec: ChangeSpec): Promise<void> {
  const { kubeVersion } = draft.state;
  // The cluster may have come to the version by other means, and then its definition may lack it.
  if (spec.kubeVersion && kubeVersion) {
    const [offer] = await offersFor(engine, draft.tx, await requireCluster(draft.tx, draft.cluster));
    await noteVersion(engine, draft, { spelling: (offer?.versionPrefix ?? "") + kubeVersion });
  }
  // The cluster is as it should be, so no change's failure is left to mend.
  await forgetFailures(draft.tx, draft.cluster, ({ change }) => change !== undefined);
  const unchanged = draft.stages.some(hasWorked) ? undefined : "The cluster is as its definition says.";
  const { editsNeeded } = draft.state;
  const reason = editsNeeded ? "EditNeeded" : unchanged && "Unchanged";
  draft.set({ phase: "Succeeded", reason, message: editsNeeded?.join(" ") ?? unchanged });
}
