import { z } from "zod";
import { actorSchema } from "../../access/schema.ts";
import { API_VERSION, metadataSchema, timeSchema } from "../../model/envelope.ts";
import { automationSpecSchema } from "./spec.ts";

export const CONDITION_STATES = ["True", "False", "Unknown"] as const;

const conditionSchema = z
  .object({
    type: z.enum(["Ready", "Degraded"]),
    status: z.enum(CONDITION_STATES),
    reason: z.string(),
    message: z.string(),
    observedGeneration: z.int(),
    lastTransitionTime: timeSchema,
  })
  .meta({ id: "AutomationCondition" });

export type Condition = z.infer<typeof conditionSchema>;

const illegalSourceSchema = z.object({
  name: z.string(),
  reason: z.enum(["SecretMissing", "Forbidden"]),
  message: z.string(),
});

export type IllegalSource = z.infer<typeof illegalSourceSchema>;

const firingSchema = z
  .object({
    time: timeSchema.meta({ description: "The calendar's slot, or when the delivery came." }),
    eventSource: z.string(),
    template: z.string(),
    outcome: z.enum(["Pending", "Submitted", "Unchanged", "Skipped", "Refused"]),
    reason: z.string().optional(),
    message: z.string().optional(),
    operation: z.string().optional().meta({ description: "What it submitted, or what made that needless." }),
    rollout: z.string().optional().meta({ description: "The same, for a template with a roll-out." }),
    change: z.string().optional().meta({ description: "The same, for a template with a change." }),
    result: z
      .object({ phase: z.string(), reason: z.string().optional(), message: z.string().optional() })
      .optional()
      .meta({ description: "How far what it submitted has got. Absent once that is deleted." }),
  })
  .meta({ id: "Firing" });

export type FiringStatus = z.infer<typeof firingSchema>;

export const automationSchema = z
  .object({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal("Automation"),
    metadata: metadataSchema,
    spec: automationSpecSchema,
    status: z.object({
      observedGeneration: z.int().meta({ description: "The last generation that a worker has checked and scheduled." }),
      conditions: z.array(conditionSchema),
      owner: actorSchema,
      eventSources: z.array(
        z.object({
          name: z.string(),
          path: z.string().optional().meta({ description: "Where a webhook's deliveries go." }),
          nextFiring: timeSchema.optional(),
        }),
      ),
      illegalEventSources: z.array(illegalSourceSchema),
      nextFiring: timeSchema.optional(),
      recentFirings: z.array(firingSchema).meta({ description: "Newest first." }),
    }),
  })
  .meta({ id: "Automation" });

export type Automation = z.infer<typeof automationSchema>;

export const receiptSchema = z
  .object({
    outcome: z.enum(["Accepted", "Duplicate", "Ignored"]),
    message: z.string().optional(),
    firings: z.array(firingSchema),
  })
  .meta({ id: "WebhookReceipt" });

export type Receipt = z.infer<typeof receiptSchema>;
