// The status fields and labels that kubean's users read.

import { z } from "zod";
import type { JsonObject } from "../model/json.ts";
import { toSeconds } from "./conditions.ts";
import type { KubeObject } from "./object.ts";

export const kubeanOperationStatusSchema = z.object({
  status: z.string().meta({ description: "As in kubean: Running, Succeeded or Failed. Absent while it waits." }),
});

export const kubeanClusterStatusSchema = z.object({
  conditions: z
    .array(z.object({ clusterOps: z.string(), status: z.string(), startTime: z.string(), endTime: z.string() }))
    .meta({ description: "As in kubean: its ClusterOperation objects, newest first." }),
});

export const retiredFieldsSchema = z.object({
  backoffLimit: z.int().meta({ description: "Ignored. Use retry." }),
  entrypointSHRef: z.object({ name: z.string(), namespace: z.string() }).meta({ description: "Set by kubean." }),
});

const WORDS: Record<string, string> = {
  Starting: "Running",
  Running: "Running",
  Stopping: "Running",
  Lost: "Running",
  Succeeded: "Succeeded",
  Failed: "Failed",
  Cancelled: "Failed",
};

/** kubean keeps at most this many operations of a cluster. */
const MOST_CONDITIONS = 200;

function timeOf(value: unknown): string | undefined {
  return typeof value === "string" ? toSeconds(value) : undefined;
}

export function kubeanFieldsOf({ phase, startTime, endTime }: JsonObject): JsonObject {
  return { status: WORDS[String(phase)], startTime: timeOf(startTime), endTime: timeOf(endTime) };
}

/** `operations` are the cluster's, oldest first. */
export function kubeanConditionsOf(operations: KubeObject[]): JsonObject[] {
  return operations
    .slice(-MOST_CONDITIONS)
    .toReversed()
    .map(({ metadata, status: { status = "", startTime, endTime } = {} }) => ({
      clusterOps: metadata.name,
      status,
      startTime,
      endTime,
    }));
}
