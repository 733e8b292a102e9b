// What follows when one of a change's operations ends.

import type { Identity } from "../../access/identity.ts";
import { ADMIN, type Caller } from "../../access/rights.ts";
import { readApplied } from "../../actions/kubespray/applied.ts";
import { readObservation } from "../../clusters/health/observed.ts";
import { forgetHosts } from "../../clusters/hosts/former.ts";
import { requireCluster } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { isFinished, operations } from "../../engine/record/record.ts";
import type { OperationRecord } from "../../engine/record/state.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { own } from "../../model/json.ts";
import { Problem } from "../../model/problem.ts";
import { abbreviate, listed, listSome } from "../../model/text.ts";
import type { ChangeDraft } from "./draft.ts";
import { offersFor } from "./offers.ts";
import { partsOf } from "./operations.ts";
import { contextOf, type Planning } from "./plan.ts";
import type { PlannedStage } from "./planner/model.ts";
import { hasEnded, isWork, type Stage } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";
import { writeImage, writeVersion } from "./write-version.ts";

export function halt(draft: ChangeDraft, reason: string, cause: string): void {
  if (hasEnded(draft.state)) return;
  draft.set({
    phase: "Halted",
    reason,
    message: [abbreviate(cause.replaceAll("\n", " "), 2000), progressOf(draft)].join(" "),
  });
}

export function failStage(draft: ChangeDraft, reason: string, cause: string): void {
  const { stage } = draft;
  draft.setStage({ phase: "Failed", message: abbreviate(cause, 2000), endTime: draft.tx.now() });
  halt(draft, reason, stage ? `${stageTitleOf(stage)} failed: ${cause}` : cause);
}

function stageTitleOf({ type, hosts, version }: PlannedStage): string {
  return [
    type,
    type === "Snapshot" || hosts.length === 0 ? [] : listed(hosts),
    type === "Upgrade" ? `to ${version}` : [],
  ]
    .flat()
    .join(" ");
}

/** Says what is done and what is not. */
export function progressOf({ stages, state: { current, cordoned = [] } }: ChangeDraft): string {
  const titles = (some: readonly Stage[]): string => listSome(some.filter(isWork).map(stageTitleOf), 4) || "nothing";
  const done = stages.filter(({ phase }) => phase === "Succeeded");
  const cordons = `It may have left ${listed(cordoned)} cordoned, until a retry or another change upgrades each again.`;
  return [
    `Done: ${titles(done)}.`,
    `Not done: ${titles(stages.slice(current))}.`,
    ...(cordoned.length > 0 ? [cordons] : []),
  ].join(" ");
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
  const found = await engine.store.head(operations, {
    namespace: draft.metadata.namespace,
    name: state.operation.name,
  });
  const record = found?.metadata.uid === state.operation.uid ? found : undefined;
  if (record && !isFinished(record)) return record;
  const { phase, reason, message } = record?.state.attempt ?? { message: "Its operation was deleted." };
  const parts = partsOf(stage, contextOf(planning));
  tx.essential = true;
  draft.set({ operation: undefined, cordoned: await cordonedBy(draft) });
  if (phase === "Succeeded") {
    draft.setStage({ passed: stage.passed + 1 });
    if (isWork(stage) && stage.passed === 0) await noteWork(engine, draft, planning.spec, stage);
  } else {
    failStage(
      draft,
      parts[stage.passed]?.failure ?? "StageFailed",
      message ?? reason ?? `Its operation ended ${phase}.`,
    );
  }
  if (state.phase === "Cancelled") {
    if (phase !== "Failed") draft.setStage({ phase: "Cancelled", endTime: tx.now() });
    draft.set({ message: `${state.message?.split(" Done: ")[0]} ${progressOf(draft)}` });
  }
  return undefined;
}

/** A failed upgrade's nodes count as cordoned unless they were seen afterwards, and were not. */
async function cordonedBy({ tx, cluster, stage, state }: ChangeDraft): Promise<string[] | undefined> {
  const [{ interrupted = {}, variables = {} }, observation] = await Promise.all([
    readApplied(tx, cluster),
    readObservation(tx, cluster),
  ]);
  const isFresh = observation?.operation === state.operation?.name;
  const isCordoned = (host: string): boolean =>
    !isFresh || !observation?.nodes?.some((node) => node.host === host && !node.cordoned);
  const upgraded = stage?.type === "Upgrade" ? stage.hosts : [];
  const left = [...new Set([...(state.cordoned ?? []), ...upgraded])].filter((host) => own(interrupted, host));
  // remove-node.yml cordons a node too, and never uncordons it.
  const drained = stage?.type === "RemoveNodes" && stage.passed === 0 ? stage.hosts : [];
  const hosts = [...left.filter(isCordoned), ...drained.filter((host) => own(variables, host) !== undefined)];
  return hosts.length > 0 ? hosts : undefined;
}

/** Keeps the definition in step with what a stage's playbook has done, whether or not its gate then passes. */
async function noteWork(engine: Engine, draft: ChangeDraft, spec: ChangeSpec, stage: Stage): Promise<void> {
  const { tx, cluster, stages, state } = draft;
  if (stage.type === "RemoveNodes") await forgetHosts(tx, cluster, stage.hosts);
  const isHopsEnd =
    stage.type === "Upgrade" &&
    !stages.slice(state.current + 1).some(({ type, version }) => type === "Upgrade" && version === stage.version);
  if (isHopsEnd || stage.isNew)
    await noteVersion(engine, draft, spec, { spelling: stage.run?.variables.kube_version, image: stage.image });
}

async function noteVersion(
  engine: Engine,
  draft: ChangeDraft,
  spec: ChangeSpec,
  { spelling, image }: { spelling: unknown; image?: string },
): Promise<void> {
  const { tx, cluster: id, state, metadata } = draft;
  const edit = { engine, tx, id, caller: callerFor(metadata, state.actor) };
  const writes = spec.kubeVersion !== undefined && typeof spelling === "string";
  try {
    if (image) await writeImage(edit, image);
    const needed = writes ? await writeVersion(edit, spelling) : undefined;
    if (writes) draft.set({ editsNeeded: needed ? [needed] : undefined });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const wanted = [writes && `kube_version to ${spelling}`, image && `image to ${image}`]
      .filter(Boolean)
      .join(", and ");
    draft.set({ editsNeeded: [`Set the cluster's ${wanted}. It could not be written: ${error.message}`] });
  }
}

/** A change submits as an admin, since the service chooses its steps. The person's own rights are checked first. */
export function callerFor(change: ResourceId, identity: Identity): Caller {
  return { ...ADMIN, identity: { ...identity, through: `changes/${formatId(change)}` } };
}

export async function succeed(engine: Engine, draft: ChangeDraft, spec: ChangeSpec): Promise<void> {
  const { kubeVersion } = draft.state;
  const hasWorked = draft.stages.some((stage) => isWork(stage) && stage.phase === "Succeeded");
  const hasWritten = draft.stages.some(
    ({ type, isNew, phase }) => phase === "Succeeded" && (type === "Upgrade" || isNew),
  );
  // The cluster had the version already, but its definition may not.
  if (spec.kubeVersion && kubeVersion && !hasWritten) {
    const [{ versionPrefix = "" } = {}] = await offersFor(
      engine,
      draft.tx,
      await requireCluster(draft.tx, draft.cluster),
    );
    await noteVersion(engine, draft, spec, { spelling: versionPrefix + kubeVersion });
  }
  const unchanged = hasWorked ? undefined : "The cluster is as its definition says.";
  const { editsNeeded } = draft.state;
  const reason = editsNeeded ? "EditNeeded" : unchanged && "Unchanged";
  draft.set({ phase: "Succeeded", reason, message: editsNeeded?.join(" ") ?? unchanged });
}
