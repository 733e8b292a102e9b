import { z } from "zod";
import { hookMasking, hookSchema, operationRequestSchema } from "../../actions/catalog.ts";
import { nameSchema } from "../../model/envelope.ts";
import { acknowledgeSchema } from "../../model/findings.ts";
import { shareSchema } from "../../model/share.ts";
import { fieldMasking } from "../../platform/secrets/masks.ts";

const VERSION = 'must be a version in quotes, such as "1.34.3".';

const versionSchema = (pattern: RegExp): z.ZodString => z.string(VERSION).regex(pattern, VERSION);

export const changeFields = {
  kubeVersion: versionSchema(/^v?\d{1,3}\.\d{2,3}(\.\d{1,4})?$/)
    .optional()
    .meta({ description: 'In place of the definition\'s. "1.34" means the newest of 1.34 that an installer offers.' }),
  via: z
    .array(versionSchema(/^v?\d{1,3}\.\d{2,3}\.\d{1,4}$/))
    .max(30)
    .optional()
    .meta({ description: "The versions to pass through. By default, the newest of each minor version between." }),
  batchSize: z
    .union(
      [shareSchema(1), z.record(z.string().max(253), shareSchema(1))],
      'must be a count, a percentage such as "10%", or those by group.',
    )
    .optional()
    .meta({ description: "How many workers at once. By group, `all` stands for the other workers. 1 by default." }),
  gate: hookSchema
    .optional()
    .meta({ description: "An action that must pass after each stage, beside the health gate." }),
  healthTimeoutSeconds: z
    .int()
    .min(0)
    .max(86_400)
    .optional()
    .meta({ description: "How long the health gate waits. 600 by default." }),
  renewCertificates: z.boolean().optional(),
  acknowledge: acknowledgeSchema.optional().meta({ description: "The codes of the findings that may not block it." }),
};

export const changeSpecSchema = z
  .strictObject({
    cluster: nameSchema,
    ...changeFields,
    restoreFrom: z
      .strictObject({
        operation: nameSchema,
        path: z.string().min(1).max(1024).optional().meta({ description: "By default, its only .db file." }),
      })
      .optional()
      .meta({ description: "An etcd snapshot of this cluster, as an operation's artifact." }),
  })
  .meta({ id: "ClusterChangeSpec" });

export type ChangeSpec = z.infer<typeof changeSpecSchema>;

export const changeMasking = fieldMasking<ChangeSpec>({ gate: hookMasking });

export const changeRequestSchema = operationRequestSchema
  .extend({ kind: z.literal("ClusterChange").optional(), spec: changeSpecSchema })
  .meta({ id: "ClusterChangeRequest" });

export type ChangeRequest = z.infer<typeof changeRequestSchema>;

export const cancelChangeSchema = z
  .strictObject({
    stopRunning: z.boolean().optional().meta({ description: "By default, an operation that has begun may finish." }),
  })
  .meta({ id: "CancelChangeRequest" });

export type CancelChangeRequest = z.infer<typeof cancelChangeSchema>;

export const retryChangeSchema = z
  .strictObject({ acknowledge: acknowledgeSchema.optional().meta({ description: "Beyond those in its spec." }) })
  .meta({ id: "RetryChangeRequest" });

export type RetryChangeRequest = z.infer<typeof retryChangeSchema>;

export const allowSchema = z
  .strictObject({ operation: nameSchema.meta({ description: "A queued operation of the change's cluster." }) })
  .meta({ id: "AllowOperationRequest" });

export type AllowRequest = z.infer<typeof allowSchema>;
