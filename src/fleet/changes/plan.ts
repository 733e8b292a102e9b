// Plans a change on a cluster: its stages, and all that stands in their way.

import type { Survey } from "../../actions/lifecycle/survey.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { actionNamesOf, protectedActionsOf } from "../../engine/gates/policy.ts";
import { type Plan, plan, workOf } from "../../engine/planning/plan.ts";
import { describeMissing, findArtifacts } from "../../engine/reading/artifacts.ts";
import { blockingFaults, danger, type Finding, type FindingCode, withAcknowledged } from "../../model/findings.ts";
import type { Fault } from "../../model/problem.ts";
import { minorsAhead, plainVersion } from "../../platform/kubespray/versions.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Defined, readDefinition } from "./definition.ts";
import { adopt, type Evidence, readEvidence } from "./evidence.ts";
import { offersFor } from "./offers.ts";
import { actionNamesIn, inChange, partsOf, type StageContext } from "./operations.ts";
import type { PlannedStage, PlanRequest, StagePlan } from "./planner/model.ts";
import { PREFLIGHT, planStages } from "./planner/planner.ts";
import { leftAlone, preflightFindings } from "./preflight.ts";
import { type ChangeState, isWork, type Settled } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";

export interface Planning {
  cluster: Stored<ClusterState>;
  spec: ChangeSpec;
  acknowledged?: FindingCode[];
  /** The stages that have succeeded. */
  done?: readonly PlannedStage[];
  /** That of a preflight which has just run. */
  survey?: Survey;
}

export interface PlannedChange extends Settled {
  stages: PlannedStage[];
  faults: Fault[];
  defined: Defined;
  evidence: Evidence;
}

export function contextOf({ cluster, spec, acknowledged = [] }: Planning): StageContext {
  return {
    spec,
    acknowledged: [...(spec.acknowledge ?? []), ...acknowledged],
    keepsKubeconfig: !cluster.state.kubeconfRef,
  };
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

/** Throws a 422 if the definition cannot be read. Any other obstacle is among the faults or the findings. */
export async function planChange(engine: Engine, tx: Transaction, planning: Planning): Promise<PlannedChange> {
  const { cluster, spec, survey, done = [] } = planning;
  const { defined, gate, hash } = await readInputs(engine, tx, planning);
  const evidence = await readEvidence(tx, cluster.metadata, defined, survey);
  const request = requestOf(spec, done);
  const isRestored = done.some(({ type }) => type === "Restore");
  const planned: StagePlan = isRestored
    ? { stages: [] }
    : planStages(evidence.cluster, defined.definition, await offersFor(engine, tx, cluster), request);
  const isProvisional = planned.isIncomplete || !evidence.isObserved || undefined;
  const stages = isProvisional && !planned.fault && planned.stages.length === 0 ? [PREFLIGHT] : planned.stages;
  const context = contextOf(planning);
  const restoring = request.restores ? await findSnapshot(engine, tx, planning, planned.kubeVersion) : undefined;
  // The guard rails judge a run by what is recorded of the cluster, so that must be up to date.
  if (survey && (survey.api || !evidence.cluster) && (evidence.cluster || survey.unreachable.length === 0)) {
    await adopt(tx, cluster.metadata, defined, evidence.cluster);
  }
  const first = await reviewFirstRun(engine, tx, planning, stages);
  const found = survey ? preflightFindings({ survey, cluster: evidence.cluster, defined, stages }) : [];
  const work = [...done, ...stages].filter(isWork);
  const actionNames = [...actionNamesIn(stages), ...(gate && stages.some(isWork) ? gateNamesOf(gate) : [])];
  return {
    stages,
    defined,
    evidence,
    isProvisional,
    kubeVersion: planned.kubeVersion,
    definition: hash,
    digest: engine.store.hash(
      JSON.stringify([
        cluster.metadata.uid,
        hash,
        spec.restoreFrom,
        work.map(({ type, hosts, version, image }) => [type, hosts, version, image]),
      ]),
    ),
    actionNames,
    protectedActions: protectedActionsOf({ actionNames }, cluster.state),
    isDestructive: work.some(({ type }) => type === "RemoveNodes" || type === "Restore") || undefined,
    findings: withAcknowledged(
      [...found, ...first.findings, ...(restoring?.findings ?? []), ...leftAlone(evidence.cluster)],
      context.acknowledged,
    ),
    faults: [
      ...[planned.fault, spec.kubeVersion || request.restores ? undefined : defined.versionFault].flatMap(
        (fault) => fault ?? [],
      ),
      ...(survey && planned.isIncomplete ? [UNREAD] : []),
      ...(gate?.faults.map(inChange) ?? []),
      ...(restoring?.faults ?? []),
      ...first.faults,
    ],
  };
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

/** `running` is the version that the cluster has now. */
export async function findSnapshot(
  { store }: Engine,
  tx: Transaction,
  { cluster, spec }: Planning,
  running?: string,
): Promise<{ snapshot?: StageContext["snapshot"]; faults: Fault[]; findings: Finding[] }> {
  const { operation = "", path } = spec.restoreFrom ?? {};
  const refuse = (message: string): { faults: Fault[]; findings: [] } => ({
    faults: [{ path: "spec.restoreFrom", message }],
    findings: [],
  });
  const files = await findArtifacts(store, tx, { namespace: cluster.metadata.namespace, name: operation });
  if (!files) return refuse(`There is no operation "${operation}".`);
  const [file, other] = files.filter((each) => (path === undefined ? each.path.endsWith(".db") : each.path === path));
  if (!file) return refuse(describeMissing(operation, path ?? "*.db", files));
  if (other) return refuse(`"${operation}" has several snapshots. Name one in path.`);
  if (file.set.state.cluster !== spec.cluster)
    return refuse(`is a snapshot of the cluster "${file.set.state.cluster}".`);
  const taken = /^etcd-v([\d.]+)\.db$/.exec(file.path)?.[1];
  const message = `The snapshot is of Kubernetes ${taken}, and the cluster runs ${running}. A restore changes no program, so they would differ.`;
  const findings =
    taken && running && minorsAhead(running, taken) !== 0
      ? [danger("SnapshotVersionDiffers", "spec.restoreFrom", message)]
      : [];
  return { snapshot: { operation, path: file.path }, faults: [], findings };
}

export function obstaclesTo({ faults, findings }: Pick<PlannedChange, "faults" | "findings">): Fault[] {
  return [...faults, ...blockingFaults(findings)];
}

export function settledOf(planned: PlannedChange): Settled {
  const { digest, definition, kubeVersion, findings, isProvisional, isDestructive, actionNames, protectedActions } =
    planned;
  return { digest, definition, kubeVersion, findings, isProvisional, isDestructive, actionNames, protectedActions };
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
