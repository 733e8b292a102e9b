// Submits a change's next operation. The operation and the stage's note of it are one write, so none runs twice.

import { isSamePerson } from "../../access/identity.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import { signoffOf } from "../../engine/control/approve.ts";
import type { Engine } from "../../engine/engine.ts";
import { type Authorization, closedWindow, isChanging, protectedActionsOf } from "../../engine/gates/policy.ts";
import { readLaneState } from "../../engine/lanes/lane.ts";
import { plan } from "../../engine/planning/plan.ts";
import { requireAcknowledged } from "../../engine/planning/review.ts";
import { isFinished, operations } from "../../engine/record/record.ts";
import { create } from "../../engine/submission/create.ts";
import { denialOf } from "../../engine/submission/permit.ts";
import { labelWithName } from "../../model/envelope.ts";
import { AWAITING_APPROVAL } from "../../model/phases.ts";
import { invalid } from "../../model/problem.ts";
import type { Cause } from "../../runners/runner.ts";
import { rolloutHoldOn } from "../rollouts/work/change-hold.ts";
import { factsFor } from "./ahead.ts";
import { readDefinition } from "./definition.ts";
import type { ChangeDraft } from "./draft.ts";
import { readEvidence } from "./evidence.ts";
import { inChange, outdatesKubeconfig, partsOf, rightsSpecOf, type StageContext } from "./operations.ts";
import { approvalNeeded, contextOf, installerOf, kubeconfigOriginOf, type Planning, readInputs } from "./plan.ts";
import { halt } from "./progress.ts";
import { type ChangeState, hasWorked, isWork, readClaim, type Stage } from "./record.ts";
import { findSnapshot } from "./snapshot.ts";

/** What a preflight found is trusted for this long after the last stage. */
const FRESH_MS = 30 * 60_000;
const RECHECK_MS = { lane: 1000, policy: 5000, approval: 60_000 };

type Wait = Cause & { until: number };

/** The owner of an automatic change may approve it, which no longer counts once its cluster wants a second person. */
function isApproved(state: ChangeState, cluster: ClusterState): boolean {
  const { verdict, digest, submittedBy } = state;
  if (verdict?.outcome !== "Approved" || verdict.digest !== digest) return false;
  return !isSamePerson(verdict.by, submittedBy) || protectedActionsOf(state, cluster).length === 0;
}

/** Returns why the change needs an approval that it does not have. */
export function approvalOwed(state: ChangeState, cluster: ClusterState): string | undefined {
  return isApproved(state, cluster) ? undefined : approvalNeeded(state, cluster);
}

/** Returns why the next stage may not begin now. A preflight changes nothing, so it waits for no approval or window. */
export async function whyNotYet(engine: Engine, draft: ChangeDraft, { cluster }: Planning): Promise<Wait | undefined> {
  const { tx, state, stage } = draft;
  const soon = tx.now() + RECHECK_MS.policy;
  const hold = await rolloutHoldOn(engine, draft);
  if (hold) return { ...hold, until: soon };
  const claim = await readClaim(tx, draft.cluster);
  if (stage?.type === "Preflight") return waitForWork(engine, draft, claim?.allowed ?? []);
  const need = approvalOwed(state, cluster.state);
  if (need) return { reason: AWAITING_APPROVAL, message: need, until: tx.now() + RECHECK_MS.approval };
  const closed = state.windowOverride ? undefined : closedWindow(cluster.state, tx.now());
  if (closed) return { reason: closed.reason, message: closed.message, until: Math.min(soon, closed.until ?? soon) };
  if (!claim?.isReserved) draft.claim(engine, { ...claim, isReserved: true });
  const { holders } = await readLaneState(tx, draft.cluster);
  return waitForWork(engine, draft, [...holders, ...(claim?.allowed ?? [])]);
}

/** Waits for any of these operations that is unfinished, and changes the cluster. */
async function waitForWork(
  { store }: Engine,
  { tx, cluster }: ChangeDraft,
  others: { name: string }[],
): Promise<Wait | undefined> {
  const ids = others.map(({ name }) => ({ namespace: cluster.namespace, name }));
  const other = (await store.heads(operations, ids)).find((record) => !isFinished(record) && isChanging(record.state));
  if (!other) return undefined;
  const message = `It waits for the operation "${other.metadata.name}".`;
  return { reason: "WaitingForLane", message, until: tx.now() + RECHECK_MS.lane };
}

/** Whether the cluster or its definition may no longer be what the last preflight saw. */
export async function isOutOfDate(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<boolean> {
  const { tx, state, stage, stages } = draft;
  const last = (await readLaneState(tx, draft.cluster)).lastChanges?.whole?.name;
  const isOthers =
    last !== undefined && last !== state.lastChange && !stages.some((stage) => stage.operations.includes(last));
  const isOld = tx.now() - (stages[state.current - 1]?.endTime ?? 0) > FRESH_MS;
  const hasOtherInstaller = stage?.installer !== (stage && installerOf(stage, planning.cluster.state));
  return (
    state.needsPreflight || isOthers || isOld || hasOtherInstaller || !(await isAsPlanned(engine, draft, planning))
  );
}

async function isAsPlanned(engine: Engine, { tx, state }: ChangeDraft, planning: Planning): Promise<boolean> {
  return (await readInputs(engine, tx, planning)).hash === state.definition;
}

async function contextFor(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<StageContext> {
  const { tx, stage } = draft;
  const { restoreFrom } = planning.spec;
  if (restoreFrom && stage?.type === "Restore" && stage.passed === 0) {
    const { operation, path } = await findSnapshot(engine, tx, draft.cluster, restoreFrom);
    return { ...contextOf(planning), snapshot: { operation, path } };
  }
  if (stage && hasWorked(stage) && outdatesKubeconfig(stage)) {
    const origin = await kubeconfigOriginOf(engine, tx, draft.cluster);
    return { ...contextOf(planning), keepsKubeconfig: origin !== "kubeconfRef" };
  }
  if (!stage || stage.passed > 0) return contextOf(planning);
  if (stage.type === "Upgrade") return { ...contextOf(planning), facts: await factsFor(engine, draft) };
  if (stage.type === "Preflight") return { ...contextOf(planning), survey: await beginSurvey(engine, draft, planning) };
  return contextOf(planning);
}

async function beginSurvey(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<StageContext["survey"]> {
  const { tx, state, stages } = draft;
  const defined = await readDefinition(engine, tx, planning.cluster);
  const { members = [] } = (await readEvidence(tx, draft.cluster, defined)).cluster ?? {};
  const former = members.flatMap(({ host }) => (defined.definition.variables.has(host) ? [] : host));
  const { lastChanges } = await readLaneState(tx, draft.cluster);
  draft.set({ lastChange: lastChanges?.whole?.name, needsPreflight: undefined });
  // Keep the first list of workloads, since a new one would leave out any that a stage has broken.
  const keepsWorkloads = stages.slice(0, state.current).some(isWork);
  return { former, keepsWorkloads };
}

/** What the change passes on to an operation. `digest` is the operation's. */
async function authorizationFor(
  engine: Engine,
  draft: ChangeDraft,
  planning: Planning,
  { stage, digest }: { stage: Stage; digest: string },
): Promise<Authorization> {
  const { state, metadata } = draft;
  const cluster = planning.cluster.state;
  // A gate that was edited while its stage ran is not what the approver saw.
  const isCovered = isApproved(state, cluster) && (await isAsPlanned(engine, draft, planning));
  const excuse =
    stage.type === "Preflight" ? "It changes nothing." : stage.passed > 0 && "It ends a stage that has begun.";
  const override = excuse && cluster.maintenance ? signoffOf(draft.callerFor(state.submittedBy), excuse) : undefined;
  return {
    change: metadata.name,
    changeOrder: draft.sequence,
    retriedBy: state.actor,
    verdict: state.verdict && isCovered ? { ...state.verdict, digest } : undefined,
    windowOverride: state.windowOverride ?? override,
  };
}

/** Throws a `Problem` if the operation is refused. */
export async function submitPart(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<void> {
  const { tx, stage, metadata } = draft;
  const { namespace, name } = metadata;
  const denial = await denialOf(engine, tx, draft.state.actor, { namespace, spec: rightsSpecOf(planning.spec) });
  if (denial) return halt(draft, "Forbidden", `${denial.message} Someone who may can retry the change.`);
  const spec = stage && partsOf(stage, await contextFor(engine, draft, planning))[stage.passed]?.spec;
  if (!spec) throw new Error("The stage has no operation left.");
  const planned = await plan(engine, tx, namespace, spec);
  if (planned.faults.length > 0) throw invalid(planned.faults.map(inChange));
  requireAcknowledged(planned.review.findings.map(inChange));
  const caller = draft.callerFor(draft.state.submittedBy);
  const authorization = await authorizationFor(engine, draft, planning, { stage, digest: planned.digest });
  const generateName = `${name.slice(0, 100)}-${spec.action?.replace(/\.yml$/, "")}-`.replaceAll(".", "-");
  const labels = labelWithName("clusterops.io/change", name);
  const request = { namespace, metadata: { generateName, labels }, spec, faults: [], warnings: [] };
  const { head } = await create(engine, tx, { request, caller, authorization }, planned);
  const operation = { name: head.metadata.name, uid: head.metadata.uid };
  draft.set({ operation });
  // The change's approval did not cover this operation. A new digest makes the change need a new approval.
  if (head.state.attempt.reason === AWAITING_APPROVAL && isApproved(draft.state, planning.cluster.state))
    draft.set({ digest: engine.store.hash(draft.state.digest + planned.digest) });
  draft.setStage({
    phase: "Running",
    operations: [...stage.operations, operation.name],
    startTime: stage.startTime ?? tx.now(),
  });
}
