import { z } from "zod";
import { nameSchema, namespaceSchema } from "../resources/envelope.ts";

export const referenceSchema = z
  .strictObject({
    name: nameSchema,
    namespace: namespaceSchema.optional().meta({ description: "By default, that of the resource that refers." }),
    source: z.enum(["service", "kubernetes"]).optional().meta({ description: "Needed when both have one." }),
  })
  .meta({ id: "Reference" });

export type Reference = z.infer<typeof referenceSchema>;

export type SourceKind = "ConfigMap" | "Secret";

/** ConfigMaps and Secrets that live in Kubernetes. */
export interface OutsideSources {
  readonly namespaces: readonly string[];
  /** Returns the values by key, a Secret's decoded. Throws a 503 Problem when Kubernetes cannot say. */
  read(kind: SourceKind, namespace: string, name: string): Promise<Record<string, string> | undefined>;
}
