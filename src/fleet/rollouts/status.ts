import { z } from "zod";
import { actorSchema } from "../../access/schema.ts";
import { approvalSchema, signoffSchema } from "../../engine/record/approval.ts";
import { isDestructiveSchema } from "../../engine/record/status.ts";
import { metadataSchema, timeSchema } from "../../model/envelope.ts";
import { faultSchema, findingSchema } from "../../model/findings.ts";
import { STAGE_TYPES } from "../changes/planner/model.ts";
import { rolloutSpecSchema } from "./spec.ts";

export const ROLLOUT_PHASES = ["Running", "Paused", "Halted", "Succeeded", "Cancelled"] as const;

export type RolloutPhase = (typeof ROLLOUT_PHASES)[number];

const summarySchema = z.string().optional().meta({ description: "For a change, its plan in one line." });

const clusterStatusSchema = z
  .object({
    name: z.string(),
    wave: z.int().optional().meta({ description: "From 1. One that was skipped has none." }),
    phase: z.enum(["Pending", "Queued", "Running", "Lost", "Succeeded", "Failed", "Skipped", "Cancelled"]),
    operation: z.string().optional(),
    change: z.string().optional(),
    summary: summarySchema,
    reason: z.string().optional(),
    message: z.string().optional(),
  })
  .meta({ id: "RolloutCluster" });

export type RolloutCluster = z.infer<typeof clusterStatusSchema>;

const countsSchema = z
  .object({
    total: z.int(),
    pending: z.int(),
    running: z.int().meta({ description: "With an unfinished operation or change, which may still be Queued." }),
    succeeded: z.int(),
    failed: z.int(),
    skipped: z.int(),
    cancelled: z.int(),
  })
  .meta({ id: "RolloutCounts" });

export type RolloutCounts = z.infer<typeof countsSchema>;

export const rolloutSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.literal("Rollout"),
    metadata: metadataSchema,
    spec: rolloutSpecSchema,
    status: z.object({
      phase: z.enum(ROLLOUT_PHASES),
      reason: z.string().optional(),
      message: z.string().optional(),
      digest: z.string().meta({ description: "Of the whole plan: the clusters, their digests and the pace." }),
      submittedBy: actorSchema,
      isDestructive: isDestructiveSchema,
      approval: approvalSchema.optional(),
      windowOverride: signoffSchema.optional(),
      wave: z.int().meta({ description: "The present one, from 1." }),
      waves: z.array(countsSchema),
      soakEndTime: timeSchema.optional(),
      counts: countsSchema,
      clusters: z.array(clusterStatusSchema),
      failures: z
        .array(z.object({ reason: z.string(), message: z.string(), clusters: z.array(z.string()) }))
        .meta({ description: "By cause, the commonest first." }),
      estimatedSecondsLeft: z
        .int()
        .optional()
        .meta({ description: "From the clusters that have succeeded. It leaves out waits for windows and people." }),
      endTime: timeSchema.optional(),
    }),
  })
  .meta({ id: "Rollout" });

export type Rollout = z.infer<typeof rolloutSchema>;

const plannedStagesSchema = z
  .object({ type: z.enum(STAGE_TYPES), version: z.string().optional(), hosts: z.array(z.string()) })
  .meta({ id: "RolloutStages", description: "Stages of one type and version that follow each other, such as a hop." });

export type RolloutStages = z.infer<typeof plannedStagesSchema>;

export const rolloutPlanSchema = z
  .object({
    kind: z.literal("RolloutPlan"),
    digest: z.string(),
    outcome: z.enum(["created", "blocked"]).meta({ description: "One blocked cluster blocks it all." }),
    isDestructive: isDestructiveSchema,
    commands: z
      .array(z.string())
      .meta({ description: "As on the first cluster that would change. A change has none." }),
    waves: z.array(z.object({ clusters: z.array(z.string()) })),
    clusters: z.array(
      z.object({
        name: z.string(),
        outcome: z.enum(["created", "unchanged", "blocked"]),
        digest: z.string().optional(),
        findings: z.array(findingSchema),
        errors: z.array(faultSchema),
        warnings: z.array(z.string()),
        needsApproval: z.boolean(),
        summary: summarySchema,
        kubeVersion: z.string().optional().meta({ description: "The version that its change ends at." }),
        stages: z.array(plannedStagesSchema).optional().meta({ description: "Those that change the cluster." }),
        isProvisional: z.boolean().optional().meta({ description: "Its change's preflight may find another plan." }),
      }),
    ),
  })
  .meta({ id: "RolloutPlan" });

export type RolloutPlan = z.infer<typeof rolloutPlanSchema>;
