import { z } from "zod";
import { imageSchema } from "../../clusters/image.ts";
import { membersSchema } from "../../clusters/inventory/members.ts";
import { secretVarsSchema, varsFromSchema } from "../../clusters/schema.ts";
import { nameSchema, ownApiVersionSchema, requestMetadataSchema, timeSchema } from "../../model/envelope.ts";
import { acknowledgeSchema } from "../../model/findings.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Stage } from "../../runners/runner.ts";
import { referenceSchema } from "../../sources/reference.ts";
import type { Action } from "../steps/action.ts";

export const hookFields = {
  rerunOnRetry: z.boolean().optional().meta({ description: "Repeat it in a retry from a later step." }),
};
export type Hook = Action & z.infer<z.ZodObject<typeof hookFields>>;

const QUANTITY = "must be a quantity such as 500m or 2Gi.";
const quantitiesSchema = z.record(
  z.string().min(1).max(253),
  z.union(
    [z.number().min(0), z.string().regex(/^(?:\d+\.?\d*|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/, QUANTITY)],
    QUANTITY,
  ),
);

export const retryFromSchema = z.enum(["start", "failedStep"]);

const retryHostsSchema = z
  .enum(["all", "unfinished"])
  .meta({ description: "unfinished: the failed step runs only on the hosts that failed or did not finish it." });

const artifactPathSchema = z
  .string()
  .max(1024)
  .refine(
    (path) => !/[\p{Cc}\\]/u.test(path) && path.split("/").every((part) => !/^\.{0,2}$/.test(part)),
    "must be a relative path such as etcd/snapshot.db, with no . or .. in it.",
  );

const inputArtifactSchema = z
  .strictObject({
    operation: nameSchema,
    path: artifactPathSchema,
    attempt: z.int().min(1).optional().meta({ description: "By default, the last." }),
    as: artifactPathSchema.optional().meta({ description: "Its path in $INPUTS_DIR. By default, the same." }),
  })
  .meta({ id: "InputArtifact" });

const SECONDS_IN_A_YEAR = 365 * 24 * 3600;

/** The fields of a spec beside its main action and its hooks. */
export const operationFields = {
  cluster: nameSchema.meta({ description: "The cluster's name, in the same namespace." }),
  image: imageSchema.optional().meta({ description: "The installer. By default, the cluster's." }),
  vars: z.record(z.string(), z.unknown()).optional().meta({ description: "They beat the cluster's variables." }),
  varsFrom: varsFromSchema.optional(),
  secretVars: secretVarsSchema.optional(),
  literalVars: z
    .array(z.string().min(1).max(253))
    .max(1000)
    .optional()
    .meta({ description: "Names in vars whose text Ansible must never read as a Jinja template." }),
  hostsConfRef: referenceSchema.optional(),
  varsConfRef: referenceSchema.optional(),
  sshAuthRef: referenceSchema.optional(),
  members: membersSchema.optional(),
  artifacts: z
    .array(inputArtifactSchema)
    .max(LIMITS.inputArtifacts)
    .optional()
    .meta({ description: "Files that earlier operations left. The steps find them in $INPUTS_DIR." }),
  resources: z.strictObject({ limits: quantitiesSchema.optional(), requests: quantitiesSchema.optional() }).optional(),
  after: z.array(nameSchema).max(LIMITS.dependencies).optional().meta({ description: "These must succeed first." }),
  acknowledge: acknowledgeSchema.optional().meta({ description: "The codes of the findings that may not block it." }),
  uniqueKey: z.string().min(1).max(253).optional().meta({ description: "Only one unfinished operation may have it." }),
  activeDeadlineSeconds: z
    .int()
    .min(1)
    .max(SECONDS_IN_A_YEAR)
    .optional()
    .meta({ description: "An attempt is stopped after this long." }),
  startDeadline: timeSchema.optional().meta({ description: "It does not start after this time." }),
  retry: z
    .strictObject({
      limit: z.int().min(0).max(20),
      backoffSeconds: z.number().min(0).max(86_400).optional().meta({ description: "10 by default." }),
      from: retryFromSchema.optional(),
      hosts: retryHostsSchema.optional(),
    })
    .optional(),
};

const HOOK_STAGES = ["preHook", "postHook", "failureHook"] as const;
type HookStage = (typeof HOOK_STAGES)[number];

/** A spec as far as the engine knows it. The API's type of this name also has the options of each action type. */
export type OperationSpec = Action & z.infer<z.ZodObject<typeof operationFields>> & { [stage in HookStage]?: Hook[] };

/** The fields of a request beside its spec. */
export const requestFields = {
  apiVersion: ownApiVersionSchema,
  kind: z.literal("ClusterOperation").optional(),
  metadata: requestMetadataSchema
    .extend({
      name: nameSchema.optional(),
      generateName: z
        .string()
        .max(200)
        .regex(/^[a-z0-9][-a-z0-9]*$/, "must be the start of a valid name.")
        .optional(),
    })
    .optional(),
  status: z.unknown().optional(),
};
export type OperationRequest = z.infer<z.ZodObject<typeof requestFields>> & { spec: OperationSpec };

export const retryRequestSchema = z
  .strictObject({
    from: retryFromSchema.optional(),
    hosts: retryHostsSchema.optional(),
    inputs: z.enum(["frozen", "current"]).optional(),
    allowSuperseded: z.boolean().optional(),
    acknowledge: acknowledgeSchema.optional().meta({ description: "Beyond those in its spec." }),
  })
  .meta({ id: "RetryRequest" });

export type RetryRequest = z.infer<typeof retryRequestSchema>;

export const resolveRequestSchema = z
  .strictObject({ outcome: z.enum(["Succeeded", "Failed"]), comment: z.string().max(1000).optional() })
  .meta({ id: "ResolveRequest" });

export type ResolveRequest = z.infer<typeof resolveRequestSchema>;

export interface SpecStep {
  stage: Stage;
  /** The step's path in the request. */
  path: string;
  action: Hook;
}

/** Returns the spec's steps, in the same order as in a status. */
export function stepsOf(spec: OperationSpec): SpecStep[] {
  const hooks = (stage: HookStage): SpecStep[] =>
    (spec[stage] ?? []).map((action, index) => ({ stage, path: `spec.${stage}[${index}]`, action }));
  const isOfAction = (field: string): boolean =>
    !Object.hasOwn(operationFields, field) && !HOOK_STAGES.some((stage) => stage === field);
  const main = {
    ...Object.fromEntries(Object.entries(spec).filter(([field]) => isOfAction(field))),
    actionType: spec.actionType,
  };
  return [
    ...hooks("preHook"),
    { stage: "main", path: "spec", action: main },
    ...hooks("postHook"),
    ...hooks("failureHook"),
  ];
}

export function actionsOf(spec: OperationSpec): Hook[] {
  return stepsOf(spec).map(({ action }) => action);
}
