import { z } from "zod";
import { nameSchema, namespaceSchema } from "../model/envelope.ts";

/** No segment can be "." or "..", or hold an escape, so a path cannot leave the folder that it is put under. */
export const VAULT_PATH = /^\w[\w.@-]*(?:\/\w[\w.@-]*)*$/;

const vaultPathSchema = z
  .string()
  .regex(VAULT_PATH, 'must be a path within the namespace\'s folder in Vault, such as "edge-1/ssh".');

export const referenceSchema = z
  .strictObject({
    name: z.string().max(253, { abort: true }).meta({ description: "In Vault, a path within the namespace's folder." }),
    namespace: namespaceSchema.optional().meta({ description: "By default, that of the resource that refers." }),
    source: z
      .enum(["service", "kubernetes", "vault"])
      .optional()
      .meta({ description: "Needed for Vault, and when both the service and Kubernetes have one." }),
  })
  .superRefine(({ name, source }, context) => {
    const message = (source === "vault" ? vaultPathSchema : nameSchema).safeParse(name).error?.issues[0]?.message;
    if (message) context.addIssue({ code: "custom", path: ["name"], message });
  })
  .meta({ id: "Reference", description: "Names a ConfigMap or a Secret." });

export type Reference = z.infer<typeof referenceSchema>;

export type SourceKind = "ConfigMap" | "Secret";

/** A reference that cannot be resolved until someone fixes it. An outage is thrown instead, as a 503. */
export interface Unresolved {
  unresolved: string;
  /** The ConfigMap or Secret that was found in neither the service nor Kubernetes, as `labelOf` names it. */
  missing?: string;
  /** True only if the object or its key certainly does not exist, not if access was denied or the result is unclear. */
  isAbsent?: boolean;
}

export interface VaultSecret {
  version: number;
  values: Record<string, string>;
}

export interface VaultSecrets {
  /** Reads the latest version, unless one is given. Throws a 503 Problem if Vault is unavailable. */
  read(namespace: string, name: string, version?: number): Promise<VaultSecret | Unresolved>;
}

/** ConfigMaps and Secrets that live in Kubernetes or in Vault. */
export interface OutsideSources {
  readonly namespaces: readonly string[];
  /** Returns the values by key, decoded for a Secret. Throws a 503 Problem if Kubernetes is unavailable. */
  read(
    kind: SourceKind,
    namespace: string,
    name: string,
    part?: "binaryData",
  ): Promise<Record<string, string> | undefined>;
  vault?: VaultSecrets;
}
