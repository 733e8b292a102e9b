import { z } from "zod";
import {
  hookMasking,
  hookSchema,
  operationRequestSchema,
  operationSpecSchema,
  specMasking,
} from "../../actions/catalog.ts";
import { retryFromSchema } from "../../engine/record/spec.ts";
import { shareSchema } from "../../model/share.ts";
import { fieldMasking, type Masking } from "../../platform/secrets/masks.ts";
import { changeFields, changeMasking } from "../changes/spec.ts";

const NODES_READY = "nodesReady";
export const EVERY_CLUSTER = "*";

export const DEFAULT_WAVES = [1, "100%"];
export const DEFAULT_MAX_CONCURRENT = 10;

const operationSchema = operationSpecSchema.omit({ cluster: true, after: true, uniqueKey: true });

const fieldsSchema = z.strictObject({
  clusterSelector: z
    .string()
    .max(4096)
    // An empty variable in a template must not select the whole fleet.
    .refine((text) => text.trim() !== "", `must not be empty. To select every cluster, write "${EVERY_CLUSTER}".`)
    .meta({ description: "Of the clusters in its own namespace, such as tier=edge." }),
  operation: operationSchema.optional(),
  change: z
    .strictObject(changeFields)
    .meta({ id: "RolloutChange", description: "In place of operation. {} takes each cluster to its definition." })
    .optional(),
  waves: z
    .array(shareSchema(1))
    .min(1)
    .max(100)
    .optional()
    .meta({ description: 'The size of each, as in Ansible\'s serial: the last repeats. [1, "100%"] by default.' }),
  maxConcurrent: z.int().min(1).max(1000).optional().meta({ description: "10 by default." }),
  maxFailures: shareSchema(0).optional().meta({ description: "One more halts it. 0 by default." }),
  soakSeconds: z
    .number()
    .min(0)
    .max(30 * 86_400)
    .optional()
    .meta({ description: "The pause between two waves." }),
  gate: z
    .preprocess((given) => (given === NODES_READY ? { actionType: "nodeCheck" } : given), hookSchema)
    .optional()
    .meta({ description: `An action that must pass on each cluster afterwards, or "${NODES_READY}".` }),
});

export const rolloutSpecSchema = fieldsSchema
  .refine(({ operation, change }) => operation ?? change, {
    path: ["operation"],
    error: "is required, unless there is a change.",
  })
  .refine(({ operation, change }) => !operation || !change, {
    path: ["change"],
    error: "cannot stand beside operation. Keep one.",
  })
  .refine(({ change, gate }) => !change || !gate, {
    path: ["gate"],
    error: "is for an operation. Move it to change.gate, which runs after each stage.",
  })
  .meta({ id: "RolloutSpec" });

export type RolloutSpec = z.infer<typeof rolloutSpecSchema>;

export const rolloutMasking = fieldMasking<RolloutSpec>({
  operation: specMasking as Masking<NonNullable<RolloutSpec["operation"]>>,
  change: changeMasking as Masking<NonNullable<RolloutSpec["change"]>>,
  gate: hookMasking,
});

export const rolloutRequestSchema = operationRequestSchema
  .extend({ kind: z.literal("Rollout").optional(), spec: rolloutSpecSchema })
  .meta({ id: "RolloutRequest" });

export type RolloutRequest = Omit<z.infer<typeof rolloutRequestSchema>, "spec"> & {
  spec: Omit<RolloutSpec, "gate"> & { gate?: RolloutSpec["gate"] | typeof NODES_READY };
};

export const resumeRolloutSchema = z
  .strictObject({
    acceptFailures: z.boolean().optional().meta({ description: "Go on, and leave the clusters that have failed." }),
  })
  .meta({ id: "ResumeRolloutRequest" });

export type ResumeRolloutRequest = z.infer<typeof resumeRolloutSchema>;

export const cancelRolloutSchema = z
  .strictObject({
    stopRunning: z.boolean().optional().meta({ description: "By default, operations that have begun may finish." }),
  })
  .meta({ id: "CancelRolloutRequest" });

export type CancelRolloutRequest = z.infer<typeof cancelRolloutSchema>;

export const retryRolloutSchema = z
  .strictObject({ from: retryFromSchema.optional(), allowSuperseded: z.boolean().optional() })
  .meta({ id: "RetryRolloutRequest" });

export type RetryRolloutRequest = z.infer<typeof retryRolloutSchema>;
