import { z } from "zod";
import { actorSchema } from "../../access/schema.ts";
import { fileDiffSchema } from "../../clusters/inputs/diff.ts";
import { podSchema } from "../../clusters/pod/schema.ts";
import { type Metadata, timeSchema } from "../../model/envelope.ts";
import { findingSchema } from "../../model/findings.ts";
import { PHASES } from "../../model/phases.ts";
import { STAGES } from "../../runners/runner.ts";
import { requirementsSchema } from "../../sources/galaxy/schema.ts";
import {
  HOST_COUNTS,
  HOST_STATES,
  hostResultSchema,
  playSchema,
  stepProgressSchema,
  taskTimeSchema,
} from "../reports/schemas.ts";
import { approvalSchema, signoffSchema } from "./approval.ts";
import { type OperationSpec, retryFromSchema } from "./spec.ts";

const stepStatusSchema = z
  .object({
    stage: z.enum(STAGES),
    actionType: z.string(),
    action: z.string().meta({ description: "A script's text is cut to its first line." }),
    commit: z.string().optional().meta({ description: "For an action from Git." }),
    requirements: requirementsSchema,
    phase: z.enum(["Pending", "Running", "Succeeded", "Failed", "Cancelled", "Skipped"]),
    exitCode: z.int().optional(),
    startTime: timeSchema.optional(),
    endTime: timeSchema.optional(),
    fromAttempt: z.int().optional().meta({ description: "It passed in that attempt, and was not repeated." }),
    outputs: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  })
  .meta({ id: "StepStatus" });

export type StepStatus = z.infer<typeof stepStatusSchema>;

const attemptFields = {
  attempt: z.int(),
  phase: z.enum(PHASES),
  reason: z.string().optional(),
  resultUnknown: z.boolean().optional().meta({ description: "It left no result, and may have done its work." }),
  message: z.string().optional(),
  digest: z.string(),
  inventoryCommit: z.string().optional().meta({ description: "For a cluster whose inventory is in Git." }),
  image: z.string().optional(),
  from: retryFromSchema.optional(),
  limits: z
    .array(z.object({ step: z.int(), hostCount: z.int() }))
    .optional()
    .meta({ description: "The steps that run only on the hosts that an earlier attempt did not finish." }),
  exitCode: z.int().optional(),
  steps: z.array(stepStatusSchema).meta({ description: "Failure hooks come last, and are Skipped after success." }),
  progress: stepProgressSchema
    .extend({
      counts: z.record(z.enum(HOST_COUNTS), z.int()).optional().meta({ description: "The running step's results." }),
      lastOutputTime: timeSchema,
    })
    .optional(),
  hosts: z.array(hostResultSchema).optional().meta({ description: "At most 250: those that fared worst." }),
  hostCounts: z.partialRecord(z.enum(HOST_STATES), z.int()).optional().meta({ description: "All hosts, by status." }),
  slowestTasks: z.array(taskTimeSchema).optional(),
  plays: z
    .array(playSchema)
    .optional()
    .meta({ description: "Of the step that runs or failed, or else of the main step." }),
  artifacts: z
    .object({ count: z.int(), bytes: z.int() })
    .optional()
    .meta({ description: "The files that it left, which may have expired since." }),
  jobRef: z.object({ namespace: z.string(), name: z.string() }).optional(),
  windowOverride: signoffSchema.optional(),
  queueTime: timeSchema,
  startTime: timeSchema.optional(),
  endTime: timeSchema.optional(),
};

const attemptStatusSchema = z.object(attemptFields).meta({ id: "AttemptStatus" });
export type AttemptStatus = z.infer<typeof attemptStatusSchema>;

export const isDestructiveSchema = z
  .boolean()
  .optional()
  .meta({ description: "One of its steps takes something away." });

export const operationStatusSchema = z.object({
  ...attemptFields,
  submittedBy: actorSchema,
  approval: approvalSchema.optional().meta({ description: "The last word on it. It counts only for its own digest." }),
  windowOpensAt: timeSchema.optional().meta({ description: "While its cluster's maintenance window is shut." }),
  isDestructive: isDestructiveSchema,
  hasModified: z.boolean().optional().meta({ description: "Absent while Kubernetes cannot be asked." }),
  changes: z.array(z.string()).meta({ description: "The inputs that have changed since it was frozen." }),
  supersededBy: z
    .string()
    .optional()
    .meta({ description: "While it is Queued, or Outdated: a later operation that has changed its cluster." }),
  queuePosition: z.int().optional().meta({ description: "1 is next in its cluster's lane." }),
  attempts: z.array(attemptStatusSchema).meta({ description: "Every earlier attempt." }),
  pruned: z.boolean().optional().meta({ description: "Only its name and outcome are still kept." }),
});

export interface Operation {
  apiVersion: string;
  kind: "ClusterOperation";
  metadata: Metadata;
  spec: OperationSpec;
  status: z.infer<typeof operationStatusSchema>;
}

export const operationChangesSchema = z
  .object({
    changes: z.array(z.string()).meta({ description: "The inputs that have changed since it was frozen." }),
    diff: z.array(fileDiffSchema).meta({ description: "From its frozen inventory and variables to today's." }),
    supersededBy: z.string().optional().meta({ description: "A later operation that has changed its cluster." }),
    findings: z.array(findingSchema).meta({ description: "What would now block its frozen inputs." }),
  })
  .meta({ id: "OperationChanges" });

export type OperationChanges = z.infer<typeof operationChangesSchema>;

/** Each action type may add fields to a step. */
export const dryRunStepFields = {
  stage: z.enum(STAGES),
  actionType: z.string(),
  action: z.string(),
  command: z.string(),
  hosts: z.array(z.string()).optional().meta({ description: "Those that it reaches. Not known for a script." }),
};

const plannedArtifactSchema = z.object({
  operation: z.string(),
  attempt: z.int(),
  path: z.string(),
  as: z.string().meta({ description: "Its path in $INPUTS_DIR." }),
  size: z.int().meta({ description: "In bytes." }),
  sha256: z.string(),
});
export type PlannedArtifact = z.infer<typeof plannedArtifactSchema>;

export const dryRunFields = {
  kind: z.literal("Plan"),
  name: z.string().optional(),
  cluster: z.string(),
  outcome: z
    .enum(["created", "unchanged", "blocked", "recorded"])
    .meta({ description: "What submitting it would do." }),
  isNameTaken: z
    .boolean()
    .optional()
    .meta({ description: "An operation has its name, so not even force would run it." }),
  digest: z.string(),
  inventoryCommit: z.string().optional().meta({ description: "For a cluster whose inventory is in Git." }),
  image: z.string().optional(),
  pod: podSchema.optional().meta({ description: "The cluster's pod settings that apply, without variables' values." }),
  commands: z.array(z.string()).meta({ description: "Each step's command, with the paths that it has in a pod." }),
  steps: z.array(z.object(dryRunStepFields)),
  artifacts: z.array(plannedArtifactSchema).optional().meta({ description: "The files that its steps are given." }),
  isDestructive: isDestructiveSchema,
  hosts: z.array(z.string()).meta({ description: "Those that its steps reach. For scripts alone, all." }),
  findings: z.array(findingSchema),
  warnings: z.array(z.string()),
  lastSuccess: z.string().optional().meta({ description: "The cluster's last operation that succeeded." }),
  lastAction: z.string().optional().meta({ description: "Its main action, with its arguments." }),
  changes: z.array(z.string()).meta({
    description: "What differs from it: action, arguments, options, otherSteps or else spec, and each changed input.",
  }),
  diff: z.array(fileDiffSchema).meta({ description: "The inventory and the variables since then." }),
};
export type DryRun = z.infer<z.ZodObject<typeof dryRunFields>>;

export const appliedItemFields = {
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
  outcome: z.enum(["created", "configured", "unchanged", "blocked", "recorded", "pruned"]),
  isHistory: z.boolean().optional().meta({ description: "It was recorded, now or before, and never ran here." }),
  changes: z.array(z.string()).optional().meta({
    description: "It is known by name and comes last for its cluster, but it was given other inputs: these.",
  }),
  warnings: z.array(z.string()).optional(),
};

export interface ApplyResult {
  items: (z.infer<z.ZodObject<typeof appliedItemFields>> & { plan?: DryRun })[];
}
