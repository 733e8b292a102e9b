// Turns an object into the request that a user would send to the API.

import { callerByObject } from "../access/caller.ts";
import type { Caller } from "../access/rights.ts";
import type { Engine } from "../engine/engine.ts";
import type { Link } from "../engine/submission/ownership.ts";
import type { RequestMetadata } from "../model/envelope.ts";
import { childPath, isObject, type JsonObject } from "../model/json.ts";
import { type Fault, invalid, Problem } from "../model/problem.ts";
import { readDocuments } from "../platform/yaml/documents.ts";
import { ANNOTATIONS, annotationOf, type KubeObject, type Tracked } from "./object.ts";

export interface ObjectRequest {
  metadata: RequestMetadata;
  spec: JsonObject;
  status?: JsonObject;
}

/** The names that kubean gives to what it keeps of a cluster. */
export const KEPT_SUFFIXES = { kubeconfRef: "kubeconf", preCheckRef: "precheck-result" } as const;

export function callerFor({ settings }: Engine, { key, objectId }: Tracked): Caller {
  return callerByObject(settings, { via: "customResource", user: key, object: objectId });
}

export function annotationFault(name: keyof typeof ANNOTATIONS, message: string): Fault {
  return { path: childPath("metadata.annotations", ANNOTATIONS[name]), message };
}

/** Reads an annotation that holds a mapping, in YAML or JSON. */
export function mappingIn(object: KubeObject, name: "spec" | "retryOptions"): JsonObject {
  try {
    const [{ value = {} } = {}] = readDocuments(annotationOf(object, name) ?? "", "yaml");
    if (isObject(value)) return value;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw invalid([annotationFault(name, `cannot be read. ${error.message}`)]);
  }
  throw invalid([annotationFault(name, "must be a mapping, such as {field: value}.")]);
}

/** Programs in Go send an empty value for a field that they have not set, and kubean reads it so. */
function withoutEmpty(fields: JsonObject): JsonObject {
  const isEmpty = ([name, value]: [string, unknown]): boolean =>
    (name.endsWith("Ref") && isObject(value) && !value.name) || (name === "activeDeadlineSeconds" && value === 0);
  const inHooks = (name: string, value: unknown): unknown =>
    name.endsWith("Hook") && Array.isArray(value) ? value.filter(isObject).map(withoutEmpty) : value;
  const present = Object.entries(fields).filter((field) => !isEmpty(field));
  return Object.fromEntries(present.map(([name, value]) => [name, inHooks(name, value)]));
}

export function requestOf({ id, kind }: Tracked, object: KubeObject, link?: Link): ObjectRequest {
  const spec = { ...mappingIn(object, "spec"), ...(kind.isKubean ? withoutEmpty(object.spec ?? {}) : object.spec) };
  // A reference to the service's own copy would outlive what it copies.
  for (const [field, suffix] of Object.entries(KEPT_SUFFIXES)) {
    const reference = spec[field];
    if (field in (link?.published ?? {}) && isObject(reference) && reference.name === `${id.name}-${suffix}`)
      Reflect.deleteProperty(spec, field);
  }
  const ours: string[] = Object.values(ANNOTATIONS);
  const others = Object.entries(object.metadata.annotations ?? {}).filter(([name]) => !ours.includes(name));
  const annotations = others.length > 0 ? Object.fromEntries(others) : undefined;
  // kubean's operator records in a Manifest's status what an offline site holds.
  const { localAvailable } = object.status ?? {};
  const metadata = { ...id, labels: object.metadata.labels, annotations };
  return { metadata, spec, status: localAvailable ? { localAvailable } : undefined };
}
