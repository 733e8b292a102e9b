// What POST /apply answers. It is here because an item may hold the plan of an operation or of a change.
import { z } from "zod";
import { dryRunSchema } from "../actions/catalog.ts";
import { fileDiffSchema } from "../clusters/inputs/diff.ts";
import { appliedItemFields } from "../engine/record/status.ts";
import { faultSchema } from "../model/findings.ts";
import { changePlanSchema } from "./changes/status.ts";

const fieldDiffSchema = z
  .object({
    path: z.string().meta({ description: 'Such as spec.inventory, or data["hosts.yml"].' }),
    patch: fileDiffSchema.shape.patch,
    note: z.string().optional().meta({ description: "What the patch does not show, such as that a secret changed." }),
  })
  .meta({ id: "FieldDiff" });

export type FieldDiff = z.infer<typeof fieldDiffSchema>;

const nextChangeSchema = z
  .object({
    namespace: z.string(),
    cluster: z.string(),
    outcome: z
      .enum([...changePlanSchema.shape.outcome.options, "unplanned"])
      .meta({ description: "It is unplanned if no change can be planned for the cluster, which is no fault." }),
    follows: z.boolean().meta({ description: "The cluster follows its definition." }),
    startsByItself: z.boolean().meta({ description: "The apply would make the service start this change." }),
    message: z.string().optional().meta({ description: "Why there is no plan, or why following would not start it." }),
    plan: changePlanSchema.optional(),
  })
  .meta({ id: "NextChange" });

export type NextChange = z.infer<typeof nextChangeSchema>;

const itemSchema = z.object({
  ...appliedItemFields,
  plan: dryRunSchema.optional().meta({ description: "For an operation, in a dry run." }),
  changePlan: changePlanSchema
    .optional()
    .meta({ description: "For a new change, in a dry run. It is of the definition that these documents make." }),
  diff: z.array(fieldDiffSchema).optional().meta({ description: "For a definition that changes, in a dry run." }),
  nextChanges: z.array(nextChangeSchema).optional().meta({
    description:
      "In a dry run, the change that would follow for this cluster, or for each cluster that takes hosts or variables from here and is not among the documents.",
  }),
  errors: z.array(faultSchema).optional().meta({ description: "In a dry run, why it cannot be pruned." }),
});

export type AppliedItem = z.infer<typeof itemSchema>;

export const applyResultSchema = z.object({ items: z.array(itemSchema) }).meta({ id: "ApplyResult" });
