// The operations that carry out a stage.

import { FACTS_FILE, KEEP_FACTS } from "../../actions/ansible/run.ts";
import type { LifecycleAction, LifecycleOptions } from "../../actions/lifecycle/schema.ts";
import type { Hook, OperationSpec } from "../../engine/record/spec.ts";
import type { FindingCode } from "../../model/findings.ts";
import type { Fault } from "../../model/problem.ts";
import type { PlannedStage, StageType } from "./planner/model.ts";
import type { DownloadCheck, Stage } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";

export interface StageContext {
  spec: ChangeSpec;
  acknowledged: FindingCode[];
  /** The cluster's kubeconfig is the one that the service keeps, and not one that the user refers to. */
  keepsKubeconfig?: boolean;
  /** For a restore. */
  snapshot?: { operation: string; path: string };
  /** For an upgrade: the operation whose facts it takes, or whether it leaves its own for the next stages. */
  facts?: { from?: string; isKept?: boolean };
  /** For a preflight. */
  survey?: { former: string[]; keepsWorkloads: boolean };
}

/** An operation, with the reason that the change gives if it fails. */
export interface Part {
  spec: OperationSpec;
  failure: "PreflightFailed" | "DownloadMissing" | "SnapshotFailed" | "StageFailed" | "GateFailed";
}

const step = (action: LifecycleAction, lifecycle?: LifecycleOptions): Hook & { lifecycle?: LifecycleOptions } => ({
  actionType: "lifecycle",
  action,
  lifecycle,
});

const KEEP_KUBECONFIG: Hook = { actionType: "playbook", action: "kubeconfig.yml" };

function snapshotFileOf(version: string | undefined): string {
  return version ? `etcd-v${version}.db` : "etcd.db";
}

/** In order. A preflight has only its survey until that has been judged. */
export function partsOf(stage: PlannedStage & Pick<Stage, "rest">, context: StageContext): Part[] {
  const { cluster } = context.spec;
  const { type, members, version } = stage;
  if (type === "Preflight") return preflightParts(stage, context);
  if (type === "Snapshot") {
    return [
      { spec: { cluster, members, ...step("snapshot", { file: snapshotFileOf(version) }) }, failure: "SnapshotFailed" },
    ];
  }
  return [
    { spec: { cluster, members, ...mainWorkOf(stage, context) }, failure: "StageFailed" },
    gateOf(stage, context),
  ];
}

function preflightParts({ rest }: Pick<Stage, "rest">, context: StageContext): Part[] {
  const { survey, acknowledged } = context;
  const { cluster } = context.spec;
  const members = survey?.former.length ? { former: survey.former } : undefined;
  const specOf = (action: LifecycleAction, { hosts, image, kubeVersion }: DownloadCheck): OperationSpec => ({
    cluster,
    image,
    ...step(action, { hosts }),
    extraArgs: ["-e", `kube_version=${kubeVersion}`],
  });
  const keeping = { cluster, members: rest?.members, ...KEEP_KUBECONFIG, acknowledge: acknowledged };
  return [
    {
      spec: { cluster, members, ...step("preflight", { keepsWorkloads: survey?.keepsWorkloads }) },
      failure: "PreflightFailed",
    },
    ...(rest?.downloads ?? []).map((each): Part => ({ spec: specOf("downloads", each), failure: "DownloadMissing" })),
    ...(rest?.keepsKubeconfig ? [{ spec: keeping, failure: "PreflightFailed" } as const] : []),
    ...(rest?.gate ? [gateOf({ type: "Preflight", gate: rest.gate }, context)] : []),
    ...(rest?.prefetches ?? []).map((each): Part => ({ spec: specOf("prefetch", each), failure: "PreflightFailed" })),
  ];
}

function mainWorkOf(
  { type, run, image, keepsNodes }: PlannedStage,
  { acknowledged, snapshot, facts }: StageContext,
): Omit<OperationSpec, "cluster"> {
  if (type === "Restore")
    return {
      ...step("restore", { keepsNodes }),
      artifacts: snapshot && [{ ...snapshot, as: snapshotFileOf(undefined) }],
    };
  if (!run) return step("renew-certificates");
  const acknowledge = [...new Set([...run.acknowledge, ...acknowledged])];
  // As arguments and not as `vars`, so that they are no part of the variables that the hosts are said to have.
  const variables = { ...run.variables, ...(facts?.isKept && { [KEEP_FACTS]: true }) };
  const extraArgs = ["-e", JSON.stringify(variables), ...(run.limit ? ["--limit", run.limit.join()] : [])];
  const preHook = type === "AddNodes" ? [step("prepare-join")] : undefined;
  const artifacts = facts?.from === undefined ? undefined : [{ operation: facts.from, path: FACTS_FILE }];
  return { actionType: "playbook", action: run.playbook, extraArgs, image, acknowledge, preHook, artifacts };
}

type Gated = Pick<PlannedStage, "type" | "run" | "isNew" | "isFirstControlPlane" | "gate">;

const isWhole = ({ run }: Gated): boolean => run?.playbook === "cluster.yml" && !run.limit;

/** Whether the stage's gate begins with the part of its work that cluster.yml leaves undone. */
export function syncsControlPlanes(stage: Gated): boolean {
  return isWhole(stage) && !stage.isNew;
}

/** The control plane that a kept kubeconfig names may be gone, or its certificate renewed, as kubeadm does in an upgrade too. */
export function outdatesKubeconfig(stage: Gated): boolean {
  return isWhole(stage) || stage.type === "RenewCertificates" || stage.isFirstControlPlane === true;
}

/** It is an operation of its own, so that a retry repeats the gate and not the work. */
function gateOf(stage: Gated, { spec, keepsKubeconfig, acknowledged }: StageContext): Part {
  const { expected, members } = stage.gate ?? {};
  const health = step("health", { ...expected, timeoutSeconds: spec.healthTimeoutSeconds });
  const preHook = [
    ...(syncsControlPlanes(stage) ? [step("sync-control-plane")] : []),
    ...(keepsKubeconfig && outdatesKubeconfig(stage) ? [KEEP_KUBECONFIG] : []),
  ];
  const postHook = spec.gate && [spec.gate];
  return {
    spec: { cluster: spec.cluster, members, ...health, preHook, postHook, acknowledge: acknowledged },
    failure: "GateFailed",
  };
}

/** The names by which a cluster's protection matches the stages. */
export function actionNamesIn(stages: readonly PlannedStage[]): string[] {
  const others: Partial<Record<StageType, string[]>> = {
    // Whoever protects the cluster's data or its certificates means these too.
    Restore: ["lifecycle", "restore", "recover-control-plane.yml", "reset.yml"],
    RenewCertificates: ["lifecycle", "renew-certificates", "renew-certs.yml"],
  };
  return [...new Set(stages.flatMap(({ type, run }) => (run ? ["playbook", run.playbook] : (others[type] ?? []))))];
}

/** Stands for a change when rights are checked. Its own steps need none, since the service chooses them. */
export function rightsSpecOf({ cluster, kubeVersion, gate, restoreFrom }: ChangeSpec): OperationSpec {
  return {
    cluster,
    actionType: "playbook",
    action: "upgrade-cluster.yml",
    vars: kubeVersion === undefined ? undefined : { kube_version: kubeVersion },
    preHook: restoreFrom && [step("restore")],
    postHook: gate && [gate],
    artifacts: restoreFrom && [{ path: "", ...restoreFrom }],
  };
}

const FIELDS_OF_CHANGE: [RegExp, string][] = [
  [/^spec\.postHook\[0\]/, "spec.gate"],
  [/^spec\.vars.*/, "spec.kubeVersion"],
  [/^spec\.(?:preHook|artifacts).*/, "spec.restoreFrom"],
  [/^spec\b(?!\.gate|\.kubeVersion|\.restoreFrom).*/, "spec.cluster"],
];

/** Turns a path in one of a change's operations into one in the change. */
export function inChange<Placed extends Fault>(fault: Placed): Placed {
  return {
    ...fault,
    path: FIELDS_OF_CHANGE.reduce((path, [pattern, field]) => path.replace(pattern, field), fault.path),
  };
}
