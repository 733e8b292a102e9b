import { randomBytes } from "node:crypto";
import { type Caller, requireRight } from "../../access/rights.ts";
import { ACTIONS } from "../../actions/catalog.ts";
import { type ClusterState, clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { closedWindow } from "../../engine/gates/policy.ts";
import { missingCluster } from "../../engine/planning/plan.ts";
import { HISTORY_NEEDS_NAME, type PastOutcome, pastOutcomeOf } from "../../engine/record/history.ts";
import type { DefinedKind } from "../../engine/submission/define.ts";
import { requireMaySubmit, requireMayTake } from "../../engine/submission/permit.ts";
import { DEFAULT_NAMESPACE, newMetadata, type ResourceId, requireCurrentVersion } from "../../model/envelope.ts";
import { differingPaths } from "../../model/json.ts";
import { conflict, type Fault, invalid, notFound, Problem, refusal, shownFault } from "../../model/problem.ts";
import { check, withoutNulls } from "../../model/validation.ts";
import { atTarget, hasLabels, relabel, type Target, type Written } from "../../sources/definition.ts";
import type { Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { adopt } from "./adopt.ts";
import { ChangeDraft } from "./draft.ts";
import { inChange, rightsSpecOf } from "./operations.ts";
import { approvalNeeded, obstaclesTo, type PlannedChange, planChange, settledOf } from "./plan.ts";
import { presentStage } from "./present.ts";
import { succeed } from "./progress.ts";
import { type ChangeState, type Claim, changes, isWork, pending, readClaim } from "./record.ts";
import { type ChangeRequest, type ChangeSpec, changeMasking, changeRequestSchema } from "./spec.ts";
import type { ChangePlan } from "./status.ts";

type WrittenChange = Written<ChangeState, ChangeSpec>;

export interface ChangeSubmission
  extends Pick<ChangeState, "isAutomatic" | "rollout" | "verdict" | "windowOverride" | "acknowledged"> {
  namespace: string;
  metadata: NonNullable<ChangeRequest["metadata"]>;
  spec: ChangeSpec;
  caller: Caller;
  /** Whose rights its operations need, if not the caller's. */
  actor?: ChangeState["actor"];
  idempotencyKey?: string;
  /** The outcome in the request's status. If set, the change is recorded as history. */
  past?: PastOutcome;
}

export function readChange(given: unknown, place: Target, caller: Caller): ChangeSubmission {
  const faults: Fault[] = [];
  const checked = check(changeRequestSchema, atTarget(withoutNulls(given, ["vars", "values"]), place, faults));
  if (checked.faults || faults.length > 0) throw invalid([...faults, ...(checked.faults ?? [])]);
  const { metadata = {}, spec } = checked.value;
  const beside = (["kubeVersion", "via", "renewCertificates"] as const).filter(
    (field) => spec.restoreFrom && spec[field],
  );
  const message = "cannot stand beside restoreFrom. Restore first, and then start another change.";
  if (beside.length > 0) throw invalid(beside.map((field) => ({ path: `spec.${field}`, message })));
  const namespace = metadata.namespace ?? DEFAULT_NAMESPACE;
  requireMayChange(caller, namespace, spec);
  const past = pastOutcomeOf(checked.value.status);
  if (past && metadata.name === undefined) throw invalid([HISTORY_NEEDS_NAME]);
  return { namespace, metadata, spec, caller, past };
}

export function requireMayChange(caller: Caller, namespace: string, spec: ChangeSpec): void {
  try {
    requireMaySubmit(ACTIONS, caller, namespace, rightsSpecOf(spec));
  } catch (error) {
    if (!(error instanceof Problem) || error.errors.length === 0) throw error;
    throw refusal(error.status, error.code, error.errors.map(inChange));
  }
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

export function changeIdOf(store: Store, { namespace, metadata, spec, idempotencyKey }: ChangeSubmission): ResourceId {
  const suffix = idempotencyKey ? store.hash(idempotencyKey).slice(0, 10) : randomBytes(5).toString("hex");
  return {
    namespace,
    name: metadata.name ?? `${metadata.generateName ?? `${spec.cluster.slice(0, 200)}-change-`}${suffix}`,
  };
}

/** The caller must have read the name through `tx`, and found it free. */
export async function createChange(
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

async function differencesFrom(tx: Transaction, id: ResourceId, spec: ChangeSpec): Promise<string[]> {
  const stored = await tx.readBody(changes, id);
  return differingPaths(stored, changeMasking.unmask(spec, stored, "spec", []), "spec");
}

/** For PUT, PATCH and /apply, where a known name with the same spec starts nothing. */
export const definedChanges: DefinedKind<ChangeState, ChangeSpec> = {
  kind: changes,
  requestSchema: changeRequestSchema,
  async define(engine, tx, { value, target, mode, caller, acknowledge }) {
    const submission = { ...readChange(value, target, caller), acknowledged: acknowledge };
    const { namespace, metadata, spec } = submission;
    if (metadata.name === undefined) throw invalid([{ path: "metadata.name", message: "is required." }]);
    const id = { namespace, name: metadata.name };
    const known = await tx.read(changes, id);
    if (!known && mode === "replace") throw notFound(changes.kind, id);
    if (!known) return createChange(engine, tx, id, submission);
    if (mode === "replace") requireCurrentVersion(known.metadata, metadata.resourceVersion);
    if (!hasLabels(known, metadata)) requireRight(caller, { role: "admin" }, namespace);
    const message = "differs from the change of this name, and a spec never changes. Give this one a new name.";
    const faults = (await differencesFrom(tx, id, spec)).map((path) => ({ path, message }));
    if (faults.length > 0) throw refusal(409, "SpecDiffers", faults);
    return relabel(tx, changes, known, metadata);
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
  const { store } = engine;
  const { idempotencyKey, spec } = submission;
  const id = changeIdOf(store, submission);
  return store.transact(async (tx) => {
    const known = await tx.read(changes, id);
    if (!known) return createChange(engine, tx, id, submission);
    if (!idempotencyKey || known.state.idempotencyHash !== store.hash(idempotencyKey)) {
      throw conflict(
        "AlreadyExists",
        `ClusterChange "${id.name}" already exists. To finish what it left, use a new name.`,
      );
    }
    if ((await differencesFrom(tx, id, spec)).length > 0) {
      const message = `was first sent with another body, for the change "${id.name}". Use a new key.`;
      throw refusal(422, "IdempotencyKeyReused", [{ path: "Idempotency-Key", message }]);
    }
    return { outcome: "unchanged", head: known, shown: await tx.readShown(changes, id) };
  });
}
