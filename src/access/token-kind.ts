import { z } from "zod";
import { API_VERSION, metadataSchema, nameSchema, requestMetadataSchema, timeSchema } from "../model/envelope.ts";
import { sha256Of } from "../model/sha256.ts";
import type { Kind } from "../store/kind.ts";
import type { Identity } from "./identity.ts";
import { actorSchema, bindingFields, onlyForOperators, ROLES } from "./schema.ts";

export const userSchema = z
  .string()
  .max(253)
  .regex(/^[^\p{C}\s](?:[^\p{C}]*[^\p{C}\s])?$/u, "must be a name, with no control character or space around it.");

const specFields = {
  ...bindingFields,
  user: userSchema.meta({ description: "The person or machine that holds it. By default, its creator." }),
  expiresAt: timeSchema.optional().meta({ description: "By default, never." }),
  description: z.string().max(1000).optional(),
};

const tokenSpecSchema = z.object(specFields).meta({ id: "TokenSpec" });

export type TokenSpec = z.infer<typeof tokenSpecSchema>;

export const tokenRequestSchema = z
  .strictObject({
    apiVersion: z.literal(API_VERSION).optional(),
    kind: z.literal("Token").optional(),
    metadata: requestMetadataSchema.extend({ name: nameSchema.optional() }).optional(),
    spec: z.strictObject(specFields).partial({ namespaces: true, user: true }).superRefine(onlyForOperators),
    status: z.unknown().optional(),
  })
  .meta({ id: "TokenRequest" });

export type TokenRequest = z.infer<typeof tokenRequestSchema>;

export const tokenSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.literal("Token"),
    metadata: metadataSchema,
    spec: tokenSpecSchema,
    status: z.object({
      phase: z.enum(["Active", "Expired"]),
      createdBy: actorSchema,
      token: z.string().optional().meta({ description: "The secret. Only the answer to its POST has it." }),
    }),
  })
  .meta({ id: "Token" });

export type Token = z.infer<typeof tokenSchema>;

export interface TokenState extends Pick<TokenSpec, "user" | "role"> {
  hash: string;
  createdBy: Identity;
  /** The console's link made it for the admin. Signing out revokes it. */
  isSession?: true;
}

export const TOKEN_PREFIX = "cops_";

/** An admin token shorter than this may have been chosen by a person, and so may be guessable. */
export const UNGUESSABLE_LENGTH = 32;

/** The topic that signals that a token was changed or revoked. */
export const TOKENS_TOPIC = "tokens";

/** A token is 256 random bits, so a fast hash is enough. */
export function hashToken(secret: string): string {
  return sha256Of(secret);
}

export const hashTerm = (hash: string): string => `hash:${hash}`;

export const tokens: Kind<TokenState, TokenSpec> = {
  kind: "Token",
  plural: "tokens",
  apiVersion: API_VERSION,
  fields: {
    "spec.user": { read: ({ state }) => state.user },
    "spec.role": { values: ROLES, read: ({ state }) => state.role },
    "status.createdBy": { read: ({ state }) => state.createdBy.user },
  },
  terms: ({ state }) => [hashTerm(state.hash)],
};

export function hasExpired({ expiresAt }: { expiresAt?: string }, now: number): boolean {
  return expiresAt !== undefined && Date.parse(expiresAt) <= now;
}
