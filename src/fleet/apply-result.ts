// What POST /apply answers. It is here because an item may hold the plan of an operation or of a change.
import { z } from "zod";
import { dryRunSchema } from "../actions/catalog.ts";
import { appliedItemFields } from "../engine/record/status.ts";
import { changePlanSchema } from "./changes/status.ts";

const itemSchema = z.object({
  ...appliedItemFields,
  plan: dryRunSchema.optional().meta({ description: "For an operation, in a dry run." }),
  changePlan: changePlanSchema
    .optional()
    .meta({ description: "For a new change, in a dry run. It is of the definition that these documents make." }),
});

export const applyResultSchema = z.object({ items: z.array(itemSchema) }).meta({ id: "ApplyResult" });
