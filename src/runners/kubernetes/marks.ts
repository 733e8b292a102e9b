// The names that we put on Jobs and pods, and how to read them back.

import type { V1Job, V1Pod } from "@kubernetes/client-node";
import { labelValueSchema } from "../../model/envelope.ts";
import { sha256Of } from "../../model/sha256.ts";
import type { Wire } from "../../platform/kubernetes/api.ts";
import type { AttemptRef } from "../runner.ts";

export type Pod = Wire<V1Pod>;
export type Job = Wire<V1Job>;

export const CONTAINER = "installer";
export const GATE = "clusterops.io/start";
export const FINALIZER = "clusterops.io/result";

export const LABELS = {
  installation: "clusterops.io/installation",
  attempt: "clusterops.io/attempt",
} as const;

export const ANNOTATIONS = {
  namespace: "clusterops.io/namespace",
  cluster: "clusterops.io/cluster",
  operation: "clusterops.io/operation",
  /** On a pod: `stop` lowered its deadline, so this is not a real timeout. */
  stopped: "clusterops.io/stopped",
  /** On a Job that is kept only for inspection. */
  released: "clusterops.io/released",
} as const;

/** The text itself where a label can hold it, and otherwise its hash. */
export function labelValue(text: string): string {
  return labelValueSchema.safeParse(text).success ? text : sha256Of(text).slice(0, 40);
}

export function annotationsOf({ cluster, operation }: AttemptRef): Record<string, string> {
  return {
    [ANNOTATIONS.namespace]: cluster.namespace,
    [ANNOTATIONS.cluster]: cluster.name,
    [ANNOTATIONS.operation]: operation,
  };
}

export function refOf({ metadata }: Pod | Job): AttemptRef | undefined {
  const id = metadata?.labels?.[LABELS.attempt];
  const namespace = metadata?.annotations?.[ANNOTATIONS.namespace];
  const name = metadata?.annotations?.[ANNOTATIONS.cluster];
  const operation = metadata?.annotations?.[ANNOTATIONS.operation];
  return id && namespace && name && operation ? { id, cluster: { namespace, name }, operation } : undefined;
}

export function isGated(pod: Pod): boolean {
  return pod.spec?.schedulingGates?.some((gate) => gate.name === GATE) ?? false;
}

export function isHeld(pod: Pod): boolean {
  return pod.metadata?.finalizers?.includes(FINALIZER) ?? false;
}

export function isDeleted(object: Pod | Job): boolean {
  return object.metadata?.deletionTimestamp !== undefined;
}

export function wasStopped(pod: Pod): boolean {
  return pod.metadata?.annotations?.[ANNOTATIONS.stopped] !== undefined;
}

export function isReleased(job: Job): boolean {
  return job.metadata?.annotations?.[ANNOTATIONS.released] !== undefined;
}
