import type { Caller } from "../../access/rights.ts";
import { type ClusterState, clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { closedWindow } from "../../engine/gates/policy.ts";
import { missingCluster } from "../../engine/planning/plan.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import { requireMayTake } from "../../engine/submission/permit.ts";
import { newMetadata, type ResourceId } from "../../model/envelope.ts";
import { conflict, type Fault, invalid, refusal, shownFault } from "../../model/problem.ts";
import type { Target, Written } from "../../sources/definition.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import {
  defineOnce,
  idOf,
  readSubmission,
  requireMaySubmitAs,
  type Submission,
  type SubmittedKind,
  submitOnce,
} from "../submission.ts";
import { adopt } from "./adopt.ts";
import { ChangeDraft } from "./draft.ts";
import { inChange, rightsSpecOf } from "./operations.ts";
import { approvalNeeded, obstaclesTo, type PlannedChange, planChange, settledOf } from "./plan.ts";
import { presentStage } from "./present.ts";
import { succeed } from "./progress.ts";
import { type ChangeRecord, type ChangeState, type Claim, changes, isWork, pending, readClaim } from "./record.ts";
import { type ChangeSpec, changeMasking, changeRequestSchema } from "./spec.ts";
import type { ChangePlan } from "./status.ts";

type WrittenChange = Written<ChangeState, ChangeSpec>;

export interface ChangeSubmission
  extends Submission<ChangeSpec>,
    Pick<ChangeState, "isAutomatic" | "rollout" | "verdict" | "windowOverride" | "acknowledged"> {
  /** Whose rights its operations need, if not the caller's. */
  actor?: ChangeState["actor"];
}

const NOT_WITH_RESTORE = ["kubeVersion", "via", "renewCertificates"] as const;

const submittedChanges: SubmittedKind<ChangeState, ChangeSpec> = {
  kind: changes,
  noun: "change",
  masking: changeMasking,
  namePrefixOf: ({ cluster }) => `${cluster.slice(0, 200)}-change-`,
};

export function readChange(given: unknown, target: Target, caller: Caller): ChangeSubmission {
  return readSubmission(changeRequestSchema, { given, target, caller }, (namespace, spec) => {
    const beside = spec.restoreFrom ? NOT_WITH_RESTORE.filter((field) => spec[field]) : [];
    const message = "cannot stand beside restoreFrom. Restore first, and then start another change.";
    if (beside.length > 0) throw invalid(beside.map((field) => ({ path: `spec.${field}`, message })));
    requireMayChange(caller, namespace, spec);
  });
}

export function requireMayChange(caller: Caller, namespace: string, spec: ChangeSpec): void {
  requireMaySubmitAs(caller, namespace, rightsSpecOf(spec), inChange);
}

/** Plans a change that is not stored yet. Throws a 422 if its cluster or that cluster's definition is not there. */
export async function planSubmission(
  engine: Engine,
  tx: Transaction,
  { namespace, spec, caller, acknowledged }: Pick<ChangeSubmission, "namespace" | "spec" | "caller" | "acknowledged">,
): Promise<{ cluster: Stored<ClusterState>; planned: PlannedChange }> {
  const id = { namespace, name: spec.cluster };
  const faults: Fault[] = [];
  changeMasking.unmask(spec, undefined, "spec", faults);
  if (faults.length > 0) throw invalid(faults);
  await requireMayTake(engine, tx, caller, { namespace, artifacts: rightsSpecOf(spec).artifacts });
  const cluster = await tx.read(clusters, id);
  if (!cluster) throw invalid([await missingCluster(engine, id)]);
  if (cluster.metadata.deletionTimestamp) throw invalid([{ path: "spec.cluster", message: "is being deleted." }]);
  return { cluster, planned: await planChange(engine, tx, { cluster, spec, acknowledged }) };
}

export async function dryRunChange(
  engine: Engine,
  tx: Transaction,
  submission: Pick<ChangeSubmission, "namespace" | "spec" | "caller" | "isAutomatic" | "acknowledged">,
): Promise<ChangePlan> {
  const { cluster, planned } = await planSubmission(engine, tx, submission);
  const { digest, kubeVersion, stages, findings, faults, isProvisional } = planned;
  const [claim, closed] = [await readClaim(tx, cluster.metadata), closedWindow(cluster.state, tx.now())];
  return {
    kind: "ClusterChangePlan",
    cluster: submission.spec.cluster,
    outcome: obstaclesTo(planned).length > 0 ? "blocked" : stages.length > 0 ? "created" : "unchanged",
    digest,
    kubeVersion,
    stages: stages.map((stage) => presentStage(pending(stage))),
    findings,
    isProvisional,
    isDestructive: planned.isDestructive || undefined,
    errors: faults.map(shownFault),
    warnings: [claim && inProgress(submission.spec.cluster, claim), stages.some(isWork) && closed?.message].flatMap(
      (text) => text || [],
    ),
    needsApproval: approvalNeeded({ ...planned, isAutomatic: submission.isAutomatic }, cluster.state) !== undefined,
  };
}

function inProgress(cluster: string, { name }: Claim): string {
  return `Cluster "${cluster}" has the unfinished change "${name}". Let it end, or cancel it.`;
}

/** The caller must have read the name through `tx`, and found it free. */
async function createChange(
  engine: Engine,
  tx: Transaction,
  id: ResourceId,
  submission: ChangeSubmission,
): Promise<WrittenChange> {
  const { store } = engine;
  const { metadata, spec, caller, idempotencyKey, isAutomatic, rollout, verdict, windowOverride, past } = submission;
  const made = past ? undefined : await planSubmission(engine, tx, submission);
  const state: ChangeState = {
    ...(made ? settledOf(made.planned) : { digest: "", definition: "", findings: [], actionNames: [] }),
    cluster: spec.cluster,
    clusterUid: made?.cluster.metadata.uid ?? "",
    phase: "Running",
    current: 0,
    idempotencyHash: idempotencyKey && store.hash(idempotencyKey),
    acknowledged: submission.acknowledged,
    isUnnamed: metadata.name === undefined,
    isAutomatic,
    rollout,
    verdict,
    windowOverride,
    submittedBy: caller.identity,
    actor: submission.actor ?? caller.identity,
  };
  const draft = new ChangeDraft(tx, { metadata: newMetadata(id, metadata), state }, []);
  if (made) await begin(engine, draft, spec, made.planned);
  if (past) {
    const { phase, reason, message, endTime } = past;
    draft.set({ phase: phase === "Succeeded" ? phase : "Cancelled", reason, message, endTime, isHistory: true });
  }
  const shown = changeMasking.mask(spec);
  return { outcome: "created", head: await draft.save(engine, { body: spec, shown }), shown };
}

async function begin(engine: Engine, draft: ChangeDraft, spec: ChangeSpec, planned: PlannedChange): Promise<void> {
  const { tx, cluster } = draft;
  const claim = await readClaim(tx, cluster);
  if (claim) throw conflict("ChangeInProgress", inProgress(cluster.name, claim));
  const obstacles = obstaclesTo(planned);
  if (obstacles.length > 0) throw refusal(422, planned.faults.length > 0 ? "Invalid" : "Unacknowledged", obstacles);
  draft.replan(0, planned.stages);
  draft.set({ snapshotSet: planned.snapshot?.set });
  if (planned.stages.length > 0) return draft.claim(engine, {});
  await adopt(tx, cluster, planned.defined, planned.evidence.cluster);
  await succeed(engine, draft, spec);
}

export const definedChanges: DefinedKind<ChangeState, ChangeSpec> = {
  kind: changes,
  requestSchema: changeRequestSchema,
  async define(engine, tx, { value, target, mode, caller, acknowledge }) {
    const submission = { ...readChange(value, target, caller), acknowledged: acknowledge };
    return defineOnce(tx, submittedChanges, { ...submission, mode }, (id) => createChange(engine, tx, id, submission));
  },
  async preview(engine, tx, { value, target, caller, acknowledge }) {
    const submission = { ...readChange(value, target, caller), acknowledged: acknowledge };
    const { namespace, metadata, past } = submission;
    if (past || metadata.name === undefined || (await tx.read(changes, { namespace, name: metadata.name })))
      return undefined;
    return { changePlan: await dryRunChange(engine, tx, submission) };
  },
  describeKnown: async (_engine, tx, id) => ({ isHistory: (await tx.read(changes, id))?.state.isHistory, changes: [] }),
};

export function submitChange(engine: Engine, submission: ChangeSubmission): Promise<WrittenChange> {
  return submitOnce(engine.store, submittedChanges, submission, (tx, id) => createChange(engine, tx, id, submission));
}

/** Stores a change that a roll-out, an automation or following asks for. It removes and restores only with an approval. */
export async function createAutomaticChange(
  engine: Engine,
  tx: Transaction,
  submission: ChangeSubmission,
): Promise<ChangeRecord> {
  let id = idOf(engine.store, submittedChanges, submission);
  while (await tx.read(changes, id)) id = idOf(engine.store, submittedChanges, submission);
  return (await createChange(engine, tx, id, { ...submission, isAutomatic: true })).head;
}
