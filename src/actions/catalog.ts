// The API's schemas for operations: the engine's fields, with those that the action types add.

import { z } from "zod";
import { GRANTS } from "../access/schema.ts";
import { hookFields, type OperationSpec, operationFields, requestFields } from "../engine/record/spec.ts";
import { dryRunFields, dryRunStepFields, operationStatusSchema } from "../engine/record/status.ts";
import { commonActionFields } from "../engine/steps/action.ts";
import { ACTION_FORMS, type ActionType } from "../engine/steps/action-type.ts";
import type { ActionCatalog } from "../engine/steps/catalog.ts";
import { metadataSchema } from "../model/envelope.ts";
import { LIMITS } from "../model/limits.ts";
import { argumentsMasking } from "../platform/secrets/mask-arguments.ts";
import { scriptMasking } from "../platform/secrets/mask-text.ts";
import { variablesMasking } from "../platform/secrets/mask-variables.ts";
import type { Masking } from "../platform/secrets/masking.ts";
import { declaring, fieldMasking, listMasking } from "../platform/secrets/masks.ts";
import * as types from "./types.ts";

type Types = typeof types;
type OptionFields = {
  [Name in keyof Types as Types[Name] extends { options: z.ZodType } ? Name : never]: Types[Name] extends {
    options: infer Schema extends z.ZodType;
  }
    ? z.ZodOptional<Schema>
    : never;
};
type Merged<Shapes> = {
  [Field in Shapes extends unknown ? keyof Shapes : never]: Extract<Shapes, Record<Field, z.ZodType>>[Field];
};
type ShownFields = Merged<Extract<Types[keyof Types], { shownFields: object }>["shownFields"]>;

const entries = Object.entries<ActionType>(types).sort(([one], [other]) => one.localeCompare(other));

/** Maps each action type's name to `read(type)`, leaving out the types that have no value. */
function byType<Value>(read: (type: ActionType) => Value | undefined): Record<string, Value> {
  return Object.fromEntries(
    entries.flatMap(([name, type]) => {
      const value = read(type);
      return value ? [[name, value]] : [];
    }),
  );
}

export const actionFields = {
  actionType: z
    .enum(entries.map(([name]) => name) as (keyof Types)[])
    .meta({ description: "What sort of step it is." }),
  ...commonActionFields,
  ...(byType(({ options }) => options?.optional()) as OptionFields),
};

export const hookSchema = z.strictObject({ ...actionFields, ...hookFields }).meta({ id: "Hook" });
const hooksSchema = z.array(hookSchema).max(LIMITS.hooksPerStage).optional();

const { cluster, image, ...laterFields } = operationFields;

export const operationSpecSchema = z
  .strictObject({
    cluster,
    image,
    ...actionFields,
    ...laterFields,
    preHook: hooksSchema.meta({ description: "They run before the main action." }),
    postHook: hooksSchema.meta({ description: "They run only after success." }),
    failureHook: hooksSchema.meta({ description: "They run after a failed step." }),
  })
  .meta({ id: "OperationSpec" });

export const operationRequestSchema = z
  .strictObject({ ...requestFields, spec: operationSpecSchema })
  .meta({ id: "OperationRequest" });

export const operationSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.literal("ClusterOperation"),
    metadata: metadataSchema,
    spec: operationSpecSchema,
    status: operationStatusSchema,
  })
  .meta({ id: "Operation" });

const shownFields = Object.assign({}, ...entries.map(([, type]) => type.shownFields)) as ShownFields;

export const dryRunSchema = z
  .object({ ...dryRunFields, steps: z.array(z.object({ ...dryRunStepFields, ...shownFields })) })
  .meta({ id: "Plan" });

export const actionTypeSchema = z
  .object({
    name: z.string(),
    takes: z.enum(ACTION_FORMS).meta({ description: "What a builtin action's `action` holds." }),
    grant: z.enum(GRANTS).optional().meta({ description: "What it takes to choose a builtin action." }),
  })
  .meta({ id: "ActionType" });

const actionMaskings = { action: scriptMasking, extraArgs: argumentsMasking, ...byType((type) => type.optionsMasking) };
export const hookMasking = fieldMasking<z.infer<typeof hookSchema>>(actionMaskings);
const hooksMasking = listMasking(hookMasking);

export const specMasking = declaring(
  fieldMasking<z.infer<typeof operationSpecSchema>>({
    ...actionMaskings,
    vars: variablesMasking,
    preHook: hooksMasking,
    postHook: hooksMasking,
    failureHook: hooksMasking,
  }),
);

export const ACTIONS: ActionCatalog = {
  types: Object.fromEntries(entries),
  hookSchema,
  specSchema: operationSpecSchema,
  requestSchema: operationRequestSchema,
  masking: specMasking as Masking<OperationSpec>,
};
