import { z } from "zod";

const requirementSchema = z
  .object({
    type: z.enum(["role", "collection"]),
    name: z.string(),
    version: z.string().optional(),
    commit: z.string().optional().meta({ description: "For one from Git." }),
  })
  .meta({ id: "Requirement" });

/** A role or a collection, as a plan and a status show it. */
export type Requirement = z.infer<typeof requirementSchema>;

export const requirementsSchema = z
  .array(requirementSchema)
  .optional()
  .meta({ description: "For a playbook from Git: the roles and collections that were fetched for it." });

/** A requirement that cannot be met until someone changes something. An outage is a 503 Problem instead. */
export class Unmet extends Error {}
