import { z } from "zod";
import { namespaceSchema } from "../model/envelope.ts";

/** Each role includes the rights of the roles before it. */
export const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** Each grant gives an operator a way to reach a cluster's credentials. An admin has every grant. */
export const GRANTS = ["image", "script", "arguments", "variables", "inventory", "helm", "secrets"] as const;
export type Grant = (typeof GRANTS)[number];

export const EVERY_NAMESPACE = "*";

const MOST_ENTRIES = 100;

const patternsSchema = z.array(z.string().min(1).max(512)).max(MOST_ENTRIES);

const allowSchema = z.strictObject({
  actions: z
    .array(z.looseObject({ actionType: z.string() }))
    .max(MOST_ENTRIES)
    .optional()
    .meta({ description: "Each is written as a hook is, and any text in it may be a pattern." }),
  images: patternsSchema.optional().meta({ description: "Patterns, such as registry.example/spray-job:v2.*" }),
  variables: patternsSchema.optional().meta({ description: "Names or patterns. They may be set to plain values." }),
});

export type Allowed = z.infer<typeof allowSchema>;

const namespaceOrEvery = z
  .string()
  .refine(
    (given) => given === EVERY_NAMESPACE || namespaceSchema.safeParse(given).success,
    `must be a namespace's name, or "${EVERY_NAMESPACE}" for all of them.`,
  );

export const bindingFields = {
  role: z.enum(ROLES),
  namespaces: z.array(namespaceOrEvery).min(1).max(1000),
  grants: z.array(z.enum(GRANTS)).max(MOST_ENTRIES).optional(),
  allow: allowSchema.optional().meta({ description: "What an operator may run without a grant." }),
};

/** A role in some namespaces. Each token has one binding, and so does each rule for OIDC claims. */
export type Binding = z.infer<z.ZodObject<typeof bindingFields>>;

/** `grants` and `allow` affect only operators. On a viewer or an admin, they would mislead. */
export function onlyForOperators(binding: Omit<Binding, "namespaces">, context: z.RefinementCtx): void {
  for (const field of ["grants", "allow"] as const) {
    if (binding.role === "operator" || Object.keys(binding[field] ?? {}).length === 0) continue;
    context.addIssue({ code: "custom", path: [field], message: 'goes only with the role "operator".' });
  }
}

export const claimRuleSchema = z
  .strictObject({
    claim: z.string().min(1),
    value: z.union([z.string().min(1), z.number(), z.boolean()], "must be text, a number, true or false."),
    ...bindingFields,
  })
  .superRefine(onlyForOperators);

export type ClaimRule = z.infer<typeof claimRuleSchema>;

export const actorSchema = z
  .object({
    user: z.string(),
    via: z.enum(["adminToken", "token", "oidc", "customResource"]),
    token: z.string().optional().meta({ description: "Its namespace and name." }),
    through: z.string().optional().meta({ description: "What acted with the user's rights, such as an automation." }),
  })
  .meta({ id: "Actor" });

/** An identity as responses show it. */
export type Actor = z.infer<typeof actorSchema>;

export const whoAmISchema = z
  .object({
    ...actorSchema.shape,
    expiresAt: z.string().optional(),
    rights: z.array(z.object(bindingFields)),
  })
  .meta({ id: "WhoAmI" });

export type WhoAmI = z.infer<typeof whoAmISchema>;
