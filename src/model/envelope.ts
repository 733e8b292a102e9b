import { randomUUID } from "node:crypto";
import { z } from "zod";
import { LIMITS } from "./limits.ts";
import { conflict } from "./problem.ts";

export const API_VERSION = "clusterops.io/v1";
export const DEFAULT_NAMESPACE = "default";

const DNS_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(?:\\.${DNS_LABEL})*`;
const LABEL_NAME = "[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?";
const EDGES = "and start and end with a letter or digit.";

export const namespaceSchema = z
  .string()
  .max(63, { abort: true })
  .regex(new RegExp(`^${DNS_LABEL}$`), `must be lower-case letters, digits and "-", ${EDGES}`);

export function nameSchemaOf(length: number): z.ZodString {
  return z
    .string()
    .max(length, { abort: true })
    .regex(new RegExp(`^${DNS_NAME}$`), `must be lower-case letters, digits, "-" and ".", ${EDGES}`);
}

export const nameSchema = nameSchemaOf(253);

export const labelKeySchema = z
  .string()
  .max(317, { abort: true })
  .regex(new RegExp(`^(?:${DNS_NAME}/)?${LABEL_NAME}$`), "is not a valid key, such as tier or example.com/tier.");

export const labelValueSchema = z
  .string()
  .regex(new RegExp(`^(?:${LABEL_NAME})?$`), `must be at most 63 letters, digits, "-", "_" and ".", ${EDGES}`);

/** A label that holds a resource's name, or none if the name is too long for a label's value. */
export function labelWithName(key: string, name: string): Record<string, string> | undefined {
  return labelValueSchema.safeParse(name).success ? { [key]: name } : undefined;
}

export const labelsSchema = z
  .record(labelKeySchema, labelValueSchema)
  .refine((labels) => Object.keys(labels).length <= LIMITS.labels, `must be at most ${LIMITS.labels} labels.`);

/** This annotation is dropped: it is kubectl's copy of the whole manifest, secrets included. */
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

function keptAnnotations(annotations: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => key !== LAST_APPLIED));
}

export const annotationsSchema = z
  .record(labelKeySchema, z.string())
  .overwrite(keptAnnotations)
  .refine(
    (annotations) => Buffer.byteLength(JSON.stringify(annotations)) <= LIMITS.annotationBytes,
    `must be at most ${LIMITS.annotationBytes} bytes in all.`,
  );

const ignored = z.unknown().optional().meta({ description: "Set by a server, and ignored in a request." });

export const requestMetadataSchema = z.strictObject({
  name: nameSchema,
  namespace: namespaceSchema.optional(),
  labels: labelsSchema.optional(),
  annotations: annotationsSchema.optional(),
  resourceVersion: z.string().optional().meta({ description: "When given, an update needs it to be current." }),
  uid: ignored,
  generation: ignored,
  creationTimestamp: ignored,
  deletionTimestamp: ignored,
  managedFields: ignored,
  ownerReferences: ignored,
  finalizers: ignored,
  selfLink: ignored,
});

export type RequestMetadata = z.infer<typeof requestMetadataSchema>;

export const timeSchema = z.iso.datetime({ offset: true, error: "must be a time such as 2027-01-10T04:00:00Z." });

export const metadataSchema = z
  .object({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.int(),
    creationTimestamp: timeSchema,
    deletionTimestamp: timeSchema.optional(),
    labels: z.record(z.string(), z.string()).optional(),
    annotations: z.record(z.string(), z.string()).optional(),
  })
  .meta({ id: "Metadata" });

export type Metadata = z.infer<typeof metadataSchema>;

export const ownApiVersionSchema = z.enum([API_VERSION, "kubean.io/v1alpha1"]).optional();

export interface ResourceId {
  namespace: string;
  name: string;
}

export function formatId(id: ResourceId): string {
  return `${id.namespace}/${id.name}`;
}

export function parseId(text: string): ResourceId {
  const [namespace = "", name = ""] = text.split("/");
  return { namespace, name };
}

export function newMetadata(id: ResourceId, given: Pick<Metadata, "labels" | "annotations">): Metadata {
  return {
    name: id.name,
    namespace: id.namespace,
    uid: randomUUID(),
    resourceVersion: "",
    generation: 1,
    creationTimestamp: new Date().toISOString(),
    labels: given.labels,
    annotations: given.annotations,
  };
}

export function requireCurrentVersion(stored: Metadata, given: string | undefined): void {
  if (!given || given === stored.resourceVersion) return;
  throw conflict(
    "StaleResourceVersion",
    `"${stored.name}" has changed since version ${given} was read. Read it again, and repeat the change.`,
  );
}
