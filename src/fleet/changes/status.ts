import { z } from "zod";
import { actorSchema } from "../../access/schema.ts";
import { approvalSchema, signoffSchema } from "../../engine/record/approval.ts";
import { isDestructiveSchema } from "../../engine/record/status.ts";
import { metadataSchema, timeSchema } from "../../model/envelope.ts";
import { faultSchema, findingSchema } from "../../model/findings.ts";
import { STAGE_TYPES } from "./planner/model.ts";
import { changeSpecSchema } from "./spec.ts";

export const CHANGE_PHASES = ["Running", "Paused", "Halted", "Succeeded", "Cancelled"] as const;

export type ChangePhase = (typeof CHANGE_PHASES)[number];

const stageSchema = z
  .object({
    type: z.enum(STAGE_TYPES),
    hosts: z.array(z.string()),
    version: z.string().optional(),
    image: z.string().optional().meta({ description: "Its installer, if that is not the cluster's." }),
    reason: z.string().meta({ description: "Why it is needed." }),
    phase: z.enum(["Pending", "Running", "Succeeded", "Failed", "Cancelled"]),
    isApplied: z
      .boolean()
      .optional()
      .meta({ description: "It has changed the cluster, whether or not its gate passed." }),
    operations: z.array(z.string()).meta({ description: "Those that have been submitted for it, in order." }),
    message: z.string().optional().meta({ description: "Why it failed." }),
    startTime: timeSchema.optional(),
    endTime: timeSchema.optional(),
  })
  .meta({ id: "ChangeStage" });

export type ChangeStage = z.infer<typeof stageSchema>;

const progressSchema = z
  .object({
    done: z.string().optional().meta({ description: "The stages that have changed the cluster, if any." }),
    notDone: z.string().optional().meta({ description: "Those that were still to change it, if any." }),
  })
  .meta({ id: "ChangeProgress", description: "Where a change that has halted, or was cancelled, left its cluster." });

export type ChangeProgress = z.infer<typeof progressSchema>;

const planFields = {
  digest: z.string().meta({ description: "Of the stages that change the cluster, and of the definition behind them." }),
  kubeVersion: z.string().optional().meta({ description: "The version that the cluster ends at." }),
  stages: z.array(stageSchema),
  findings: z.array(findingSchema),
  isProvisional: z
    .boolean()
    .optional()
    .meta({ description: "The cluster or its installer is yet to be seen by the preflight." }),
  isDestructive: isDestructiveSchema,
};

export const changeSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.literal("ClusterChange"),
    metadata: metadataSchema,
    spec: changeSpecSchema,
    status: z.object({
      phase: z.enum(CHANGE_PHASES),
      reason: z.string().optional(),
      message: z.string().optional(),
      progress: progressSchema.optional(),
      ...planFields,
      operation: z.string().optional().meta({ description: "Its unfinished operation, or the one that halted it." }),
      cordoned: z.array(z.string()).optional().meta({ description: "Nodes that it cordoned, and may have left so." }),
      editsNeeded: z
        .array(z.string())
        .optional()
        .meta({ description: "What it could not write to the definition, and where." }),
      submittedBy: actorSchema,
      rollout: z.string().optional(),
      approval: approvalSchema.optional(),
      windowOverride: signoffSchema.optional(),
      endTime: timeSchema.optional(),
    }),
  })
  .meta({ id: "ClusterChange" });

export type ClusterChange = z.infer<typeof changeSchema>;

export const changePlanSchema = z
  .object({
    kind: z.literal("ClusterChangePlan"),
    cluster: z.string(),
    outcome: z.enum(["created", "unchanged", "blocked"]),
    ...planFields,
    errors: z.array(faultSchema),
    warnings: z.array(z.string()),
    needsApproval: z.boolean(),
  })
  .meta({ id: "ClusterChangePlan" });

export type ChangePlan = z.infer<typeof changePlanSchema>;
