import type { V1ContainerStatus, V1LabelSelector, V1Pod } from "@kubernetes/client-node";
import type { Wire } from "../../../platform/kubernetes/api.ts";

export const WORKLOAD_KINDS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "Pod"];

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

type Count =
  | "replicas"
  | "readyReplicas"
  | "updatedReplicas"
  | "desiredNumberScheduled"
  | "numberReady"
  | "updatedNumberScheduled"
  | "succeeded"
  | "observedGeneration";

/** The fields that determine readiness, for any kind of workload. */
export interface LiveWorkload {
  kind: string;
  metadata: { generation?: number };
  spec?: {
    replicas?: number;
    completions?: number;
    paused?: boolean;
    selector?: V1LabelSelector;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<Count, number>> & { conditions?: Condition[] };
}

interface Readiness {
  ready: number;
  desired: number;
  /** Absent when it is ready. */
  problem?: string;
}

export type Pod = Wire<V1Pod>;

function explain({ reason, message }: { reason?: string; message?: string }): string {
  return [reason, message].filter(Boolean).join(": ");
}

function conditionOf(status: { conditions?: Condition[] } = {}, type: string, value: string): Condition | undefined {
  return status.conditions?.find((condition) => condition.type === type && condition.status === value);
}

function containerProblem({ name, state, lastState }: Wire<V1ContainerStatus>): string | undefined {
  const { waiting, terminated } = state ?? {};
  // The termination message is left out: it is the container's own output, and may hold a secret.
  const exit = terminated ?? (waiting?.reason === "CrashLoopBackOff" ? lastState?.terminated : undefined);
  if (exit?.exitCode) return `${waiting?.reason ?? exit.reason}: "${name}" exited with ${exit.exitCode}`;
  return waiting && waiting.reason !== "PodInitializing" ? explain(waiting) : undefined;
}

export function podProblem({ status = {} }: Pod): string | undefined {
  if (status.phase === "Succeeded" || conditionOf(status, "Ready", "True")) return undefined;
  const unscheduled = conditionOf(status, "PodScheduled", "False");
  if (unscheduled) return explain(unscheduled);
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const failing = containers.map(containerProblem).find(Boolean);
  const running = containers.find(({ ready, state }) => !ready && state?.running);
  return failing ?? (running ? `"${running.name}" runs, and is not ready` : explain(status) || "Pending");
}

function jobReadiness({ spec, status }: LiveWorkload): Readiness {
  const counts = { ready: status?.succeeded ?? 0, desired: spec?.completions ?? 1 };
  const failure = conditionOf(status, "Failed", "True");
  if (conditionOf(status, "Complete", "True")) return counts;
  return { ...counts, problem: failure ? explain(failure) : "It has not completed" };
}

function countsOf({ kind, spec = {}, status = {} }: LiveWorkload): Readiness & { updated: number } {
  if (kind === "DaemonSet") {
    const { numberReady = 0, desiredNumberScheduled = 0, updatedNumberScheduled = 0 } = status;
    return { ready: numberReady, desired: desiredNumberScheduled, updated: updatedNumberScheduled };
  }
  return { ready: status.readyReplicas ?? 0, desired: spec.replicas ?? 1, updated: status.updatedReplicas ?? 0 };
}

/** How many pods a roll-out of this workload replaces by itself. */
function toUpdate({ kind, spec }: LiveWorkload, desired: number): number {
  if (kind === "ReplicaSet" || spec?.updateStrategy?.type === "OnDelete") return 0;
  return desired - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
}

/** Ready old pods do not make a workload ready while its new ones fail. */
function rolloutProblem(workload: LiveWorkload): string | undefined {
  const { kind, metadata, status = {} } = workload;
  const { ready, desired, updated } = countsOf(workload);
  if ((status.observedGeneration ?? 0) < (metadata.generation ?? 0)) return "Its controller has not seen the change";
  const refused = conditionOf(status, "ReplicaFailure", "True");
  if (refused) return explain(refused);
  if (updated < toUpdate(workload, desired)) return `${updated} of ${desired} pods are up to date`;
  if (ready < desired) return `${ready} of ${desired} pods are ready`;
  return kind === "Deployment" && (status.replicas ?? 0) > updated ? "Old pods have not been replaced" : undefined;
}

/** A paused Deployment waits for a person, so Helm does not wait for it. For a suspended Job it does. */
export function readinessOf(workload: LiveWorkload): Readiness {
  const readiness = progressOf(workload);
  return workload.spec?.paused ? { ...readiness, problem: undefined } : readiness;
}

function progressOf(workload: LiveWorkload): Readiness {
  if (workload.kind === "Job") return jobReadiness(workload);
  if (workload.kind === "Pod") {
    const problem = podProblem(workload as Pod);
    return { ready: problem ? 0 : 1, desired: 1, problem };
  }
  const { ready, desired } = countsOf(workload);
  return { ready, desired, problem: rolloutProblem(workload) };
}
