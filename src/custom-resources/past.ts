// What an object shows of work that this service did not see: kubean's, or its own that Redis has since forgotten.

import { pastOutcomeOf } from "../engine/record/history.ts";
import { isObject, type JsonObject } from "../model/json.ts";
import { markOf } from "./mark.ts";
import { annotationOf, type KubeObject } from "./object.ts";
import type { JobRef } from "./takeover.ts";

/** The phase of an object that asks for work, until the service accepts it. */
export const PENDING = "Pending";

/** kubean calls the phase `status`. A program of its kind leaves `phase` as it was, so a final `status` comes first. */
export function phaseOf({ status: { status, phase } = {} }: KubeObject): string | undefined {
  const isKubeansLater = phase === undefined || phase === PENDING || (isOver(status) && !isOver(phase));
  return [isKubeansLater && status, phase].find((word): word is string => typeof word === "string" && word !== "");
}

export function isOver(phase: unknown): boolean {
  return phase === "Succeeded" || phase === "Failed" || phase === "Cancelled";
}

function referenceIn(value: unknown): JobRef | undefined {
  const { namespace, name } = isObject(value) ? value : {};
  return typeof namespace === "string" && typeof name === "string" && name ? { namespace, name } : undefined;
}

export function jobOf({ status }: KubeObject): JobRef | undefined {
  return referenceIn(status?.jobRef);
}

/** kubean writes the entrypoint's reference first, then creates the Job, and only then names it in the status. */
export function kubeanJobOf(object: KubeObject): JobRef | undefined {
  const [name, named] = [`kubean-${object.metadata.name}-job`, jobOf(object)];
  if (named) return named.name === name ? named : undefined;
  const entrypoint = referenceIn(object.spec?.entrypointSHRef);
  return entrypoint && { namespace: entrypoint.namespace, name };
}

export const TAKEN: JsonObject = { phase: "taken" };

/** Returns a status to record as history, or undefined if the object has never been started. */
export function pastOf(object: KubeObject): JsonObject | undefined {
  const phase = phaseOf(object) ?? PENDING;
  const { startTime, endTime, digest } = object.status ?? {};
  if (phase !== PENDING) return { phase, startTime, endTime };
  const { appliedStatus } = object;
  if (appliedStatus?.phase !== PENDING && pastOutcomeOf(appliedStatus)) return appliedStatus;
  if (markOf(object)) return TAKEN;
  if (annotationOf(object, "taken")) return undefined;
  // A restore or a server-side apply drops a status, and leaves these. With a digest, kubean was stopped before it made the Job.
  const wasPrepared = referenceIn(object.spec?.entrypointSHRef) && !digest;
  return wasPrepared || object.metadata.labels?.hasCompleted === "done" ? TAKEN : undefined;
}
