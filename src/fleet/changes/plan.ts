// Plans a change on a cluster: its stages, and all that stands in their way.

import type { Survey } from "../../actions/lifecycle/survey.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import { findKubeconfig } from "../../clusters/kubeconfig/find.ts";
import type { Engine } from "../../engine/engine.ts";
import { actionNamesOf, protectedActionsOf } from "../../engine/gates/policy.ts";
import { type Plan, plan, workOf } from "../../engine/planning/plan.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { blockingFaults, type Finding, type FindingCode, withAcknowledged } from "../../model/findings.ts";
import type { Fault } from "../../model/problem.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { adoptSurveyed } from "./adopt.ts";
import { type Defined, readDefinition } from "./definition.ts";
import { type Evidence, readEvidence } from "./evidence.ts";
import { offersFor } from "./offers.ts";
import { actionNamesIn, inChange, partsOf, type StageContext } from "./operations.ts";
import type { PlannedStage, PlanRequest, StagePlan } from "./planner/model.ts";
import { PREFLIGHT, planStages } from "./planner/planner.ts";
import { leftAlone, preflightFindings } from "./preflight.ts";
import { type ChangeState, isWork, type PinnedStage, type Settled } from "./record.ts";
import { archiveFaults, findSnapshot, type Snapshot, snapshotFindings } from "./snapshot.ts";
import type { ChangeSpec } from "./spec.ts";

export interface Planning {
  cluster: Stored<ClusterState>;
  spec: ChangeSpec;
  acknowledged?: FindingCode[];
  /** The stages whose work is done. */
  done?: readonly PinnedStage[];
  /** That of a preflight which has just run. */
  survey?: Survey;
}

export interface PlannedChange extends Settled {
  stages: PinnedStage[];
  snapshot?: Snapshot;
  faults: Fault[];
  defined: Defined;
  evidence: Evidence;
}

export function contextOf({ spec, acknowledged = [] }: Planning): StageContext {
  return { spec, acknowledged: [...(spec.acknowledge ?? []), ...acknowledged] };
}

/** Returns where the kubeconfig that the service uses for the cluster comes from. */
export async function kubeconfigOriginOf(
  { store, outside }: Engine,
  tx: Transaction,
  cluster: ResourceId,
): Promise<"none" | "kept" | "kubeconfRef"> {
  const found = await findKubeconfig({ tx, reader: new SourceReader(store, tx, outside) }, cluster);
  if (!found) return "none";
  return "origin" in found ? found.origin : "kubeconfRef";
}

/** Reads what the stages depend on, beside the cluster itself. `hash` changes with any of it. */
export async function readInputs(
  engine: Engine,
  tx: Transaction,
  { cluster, spec }: Planning,
): Promise<{ defined: Defined; gate?: Plan; hash: string }> {
  const defined = await readDefinition(engine, tx, cluster);
  const gated = { cluster: spec.cluster, actionType: "shell", action: ":", postHook: spec.gate && [spec.gate] };
  const gate = spec.gate && (await plan(engine, tx, cluster.metadata.namespace, gated));
  const version = spec.kubeVersion ?? defined.definition.kubeVersion;
  return {
    defined,
    gate,
    hash: engine.store.hash(JSON.stringify([defined.hash, version, gate && workOf(engine.store, gate)])),
  };
}

/** Throws a 422 if the definition or the snapshot cannot be read. Any other obstacle is a fault or a finding. */
export async function planChange(engine: Engine, tx: Transaction, planning: Planning): Promise<PlannedChange> {
  const { cluster, spec, survey, done = [] } = planning;
  const { defined, gate, hash } = await readInputs(engine, tx, planning);
  const evidence = await readEvidence(tx, cluster.metadata, defined, survey);
  const { stages, snapshot, faults, quorumRisk, ...planned } = await planRest(engine, tx, planning, {
    defined,
    evidence,
  });
  // The guard rails judge a run by what is recorded of the cluster, so that must be up to date.
  if (survey) await adoptSurveyed(tx, cluster.metadata, defined, evidence.cluster, survey);
  const first = await reviewFirstRun(engine, tx, planning, stages);
  const findings = [
    ...(survey ? preflightFindings({ survey, cluster: evidence.cluster, defined, stages }) : []),
    ...first.findings,
    ...(gate && stages.some(isWork) ? gateFindingsOf(gate) : []),
    ...(quorumRisk ? [quorumRisk] : []),
    ...snapshotFindings(snapshot, planned.kubeVersion),
    ...leftAlone(evidence.cluster, stages),
  ];
  const work = [...done, ...stages].filter(isWork);
  const shown = work.map(({ type, hosts, version, installer }) => [type, hosts, version, installer]);
  const actionNames = [...actionNamesIn(stages), ...(gate && stages.some(isWork) ? gateNamesOf(gate) : [])];
  return {
    ...planned,
    stages,
    snapshot,
    defined,
    evidence,
    definition: hash,
    hosts: defined.hash,
    digest: engine.store.hash(JSON.stringify([cluster.metadata.uid, hash, spec.restoreFrom, shown])),
    actionNames,
    protectedActions: protectedActionsOf({ actionNames }, cluster.state),
    isDestructive: work.some(({ type }) => type === "RemoveNodes" || type === "Restore") || undefined,
    findings: withAcknowledged(findings, contextOf(planning).acknowledged),
    faults: [...faults, ...archiveFaults(engine, stages), ...(gate?.faults ?? []).map(inChange), ...first.faults],
  };
}

/** Plans the stages that are left. */
async function planRest(
  engine: Engine,
  tx: Transaction,
  { cluster, spec, survey, done = [] }: Planning,
  { defined, evidence }: Pick<PlannedChange, "defined" | "evidence">,
): Promise<
  Pick<PlannedChange, "stages" | "snapshot" | "faults" | "kubeVersion" | "isProvisional"> &
    Pick<StagePlan, "quorumRisk">
> {
  if (done.some(({ type }) => type === "Restore")) return { stages: [], faults: [] };
  const offers = await offersFor(engine, tx, cluster);
  const { stages, kubeVersion, isIncomplete, fault, quorumRisk } = planStages(
    evidence.cluster,
    defined.definition,
    offers,
    requestOf(spec, done),
  );
  const isProvisional = isIncomplete || !evidence.isObserved || undefined;
  const isOnlyLook = isProvisional && !fault && stages.length === 0;
  const needsVersion = !spec.kubeVersion && !spec.restoreFrom;
  return {
    stages: isOnlyLook
      ? [PREFLIGHT]
      : stages.map((stage) => ({ ...stage, installer: installerOf(stage, cluster.state) })),
    snapshot: spec.restoreFrom && (await findSnapshot(engine, tx, cluster.metadata, spec.restoreFrom)),
    faults: [fault, needsVersion && defined.versionFault, survey && isIncomplete && UNREAD].flatMap(
      (each) => each || [],
    ),
    kubeVersion,
    isProvisional,
    quorumRisk,
  };
}

export function installerOf({ run, image }: PlannedStage, cluster: ClusterState): string | undefined {
  return run && (image ?? cluster.image);
}

const UNREAD = { path: "spec.via", message: "is required, since the installer did not say which versions it offers." };

function requestOf(
  { kubeVersion, via, batchSize, renewCertificates, restoreFrom }: ChangeSpec,
  done: readonly PlannedStage[],
): PlanRequest {
  return {
    kubeVersion: plainVersion(kubeVersion),
    via: via?.flatMap((version) => plainVersion(version) ?? []),
    batchSize,
    renewCertificates: renewCertificates && !done.some(({ type }) => type === "RenewCertificates"),
    restores: restoreFrom !== undefined,
  };
}

/** The gate is planned behind a step that stands for the health check, and whose names do not count. */
function gateNamesOf(gate: Plan): string[] {
  return actionNamesOf({ ...gate, steps: gate.steps.slice(1) }).actionNames;
}

function gateFindingsOf({ review }: Plan): Finding[] {
  return review.findings.map(inChange).filter(({ path }) => path.startsWith("spec.gate"));
}

/** The guard rails can judge only the first run, since each later one finds another cluster. */
async function reviewFirstRun(
  engine: Engine,
  tx: Transaction,
  planning: Planning,
  stages: PlannedStage[],
): Promise<{ faults: Fault[]; findings: Finding[] }> {
  const stage = stages.find(({ run }) => run) ?? stages[0];
  const [part] = stage ? partsOf(stage, contextOf(planning)) : [];
  if (!part) return { faults: [], findings: [] };
  const { faults, review } = await plan(engine, tx, planning.cluster.metadata.namespace, part.spec);
  // The plan has provided for these, or words them itself.
  const known = [...(stage?.run?.acknowledge ?? []), "EtcdMembersChange", "NodesNotReady", "NodesCordoned"];
  return {
    faults: faults.map(inChange),
    findings: review.findings.filter(({ code }) => !known.includes(code)).map(inChange),
  };
}

export function obstaclesTo({ faults, findings }: Pick<PlannedChange, "faults" | "findings">): Fault[] {
  return [...faults, ...blockingFaults(findings)];
}

export function settledOf(planned: PlannedChange): Settled {
  const { digest, definition, hosts, kubeVersion, findings, isProvisional, isDestructive } = planned;
  const { actionNames, protectedActions } = planned;
  return {
    digest,
    definition,
    hosts,
    kubeVersion,
    findings,
    isProvisional,
    isDestructive,
    actionNames,
    protectedActions,
  };
}

/** Returns why the stages may not begin without an approval, if they may not. */
export function approvalNeeded(
  state: Settled & Pick<ChangeState, "isAutomatic">,
  cluster: ClusterState | undefined,
): string | undefined {
  const actions = protectedActionsOf(state, cluster);
  if (actions.length > 0) return `Its cluster protects ${actions.join(", ")}, so another person must approve it.`;
  return state.isAutomatic && state.isDestructive
    ? "It removes nodes or restores, which is never automatic. A person must approve it."
    : undefined;
}
