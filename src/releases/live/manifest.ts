import { parseAllDocuments, type Tags } from "yaml";
import { isObject, type JsonObject } from "../../resources/json.ts";

export interface KubernetesObject extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: JsonObject & { name: string; namespace?: string };
}

const TEXT_IN_KUBERNETES = /:timestamp$|^TIME$/;

/** Kubernetes reads YAML 1.1, where 0644 is octal and `yes` is true, but leaves dates and 12:30 as text. */
function withoutTimes(tags: Tags): Tags {
  const isText = (tag: Tags[number]): boolean =>
    typeof tag === "object" && [tag.tag, tag.format].some((name) => TEXT_IN_KUBERNETES.test(name ?? ""));
  return tags.filter((tag) => !isText(tag));
}

export const KUBERNETES_YAML = {
  version: "1.1",
  uniqueKeys: false,
  customTags: withoutTimes,
  logLevel: "silent",
} as const;

function objectsIn(value: unknown): KubernetesObject[] {
  if (!isObject(value) || typeof value.kind !== "string" || typeof value.apiVersion !== "string") return [];
  if (value.kind.endsWith("List") && Array.isArray(value.items)) return value.items.flatMap(objectsIn);
  return isObject(value.metadata) && typeof value.metadata.name === "string" ? [value as KubernetesObject] : [];
}

/** The objects of a rendered chart, in its order. */
export function objectsOf(manifest: string): KubernetesObject[] {
  return parseAllDocuments(manifest, KUBERNETES_YAML).flatMap((document) => objectsIn(document.toJS()));
}
