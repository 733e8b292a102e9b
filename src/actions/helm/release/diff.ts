import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { stringify } from "yaml";
import type { Hider } from "../../../logs/known-secrets.ts";
import { canonicalJson, isObject, type JsonObject, mapValues, own } from "../../../model/json.ts";
import { variablesMasking } from "../../../platform/secrets/masks.ts";
import { MASK } from "../../../platform/secrets/secret-names.ts";
import { type KubernetesObject, objectsOf } from "../live/manifest.ts";
import type { ReleasePlan } from "../schema.ts";

const MOST_CHARACTERS = 1024 * 1024;
const MOST_EDITS = 2000;
const SECRET_FIELDS = ["data", "stringData"];

type Change = NonNullable<ReleasePlan["objects"]>[number];

function byPlace(manifest: string, namespace: string): Map<string, KubernetesObject> {
  const placeOf = ({ apiVersion, kind, metadata }: KubernetesObject): string =>
    [apiVersion.replace(/\/?[^/]*$/, ""), kind, metadata.namespace || namespace, metadata.name].join(" ");
  return new Map(objectsOf(manifest).map((object) => [placeOf(object), object]));
}

function isSecret(object: KubernetesObject | undefined): boolean {
  return object?.kind === "Secret" && object.apiVersion === "v1";
}

function hideIn(value: unknown, hider: Hider): unknown {
  if (Array.isArray(value)) return value.map((item) => hideIn(item, hider));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [hider.hide(key), hideIn(child, hider)]));
  }
  if (typeof value !== "string" && typeof value !== "number") return value;
  const hidden = hider.hide(String(value));
  return hidden === String(value) ? value : hidden;
}

/** Renders an object for the diff. A Secret shows only its keys, and which values differ from `before`. */
function shown(
  object: KubernetesObject | undefined,
  hider: Hider,
  conceals: boolean,
  before?: KubernetesObject,
): string {
  if (!object) return "";
  const masked = variablesMasking.mask(hideIn(object, hider) as JsonObject);
  const { apiVersion, kind } = object;
  const safe = conceals ? { ...variablesMasking.rules.conceal(masked), apiVersion, kind } : masked;
  for (const field of isSecret(object) ? SECRET_FIELDS.filter((name) => object[name]) : []) {
    const [given, earlier] = [object[field], before?.[field]];
    const maskOf = (value: unknown, key: string): string => {
      const was = isObject(earlier) ? own(earlier, key) : undefined;
      return was === undefined || was === value ? MASK : `${MASK} (changed)`;
    };
    safe[field] = isObject(given) ? mapValues(given, maskOf) : MASK;
  }
  return stringify(safe, { lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false });
}

function patchOf(title: string, before: string, after: string): string {
  const options = { context: 3, maxEditLength: MOST_EDITS, headerOptions: FILE_HEADERS_ONLY };
  const header = `--- ${title}\n+++ ${title}\n`;
  if (before === after) return `${header}Only hidden values differ.\n`;
  if (!before || !after) {
    const lines = (before || after).trimEnd().split("\n");
    const range = before ? `-1,${lines.length} +0,0` : `-0,0 +1,${lines.length}`;
    return `${header}@@ ${range} @@\n${lines.map((line) => `${before ? "-" : "+"}${line}\n`).join("")}`;
  }
  const patch = createTwoFilesPatch(title, title, before, after, undefined, undefined, options);
  return patch ?? `${header}More than ${MOST_EDITS} lines differ.\n`;
}

/** Compares two manifests object by object, ignoring order, comments and quoting. */
export function diffManifests(
  { before, after, namespace }: { before: string; after: string; namespace: string },
  hider: Hider,
  conceals = false,
): Required<Pick<ReleasePlan, "objects" | "diff">> {
  const [was, is] = [byPlace(before, namespace), byPlace(after, namespace)];
  const objects: Change[] = [];
  let diff = "";
  for (const place of [...new Set([...was.keys(), ...is.keys()])].sort()) {
    const [old, fresh] = [was.get(place), is.get(place)];
    const object = fresh ?? old;
    if (!object || canonicalJson(old) === canonicalJson(fresh)) continue;
    const name = hider.hide(object.metadata.name);
    const change = old ? (fresh ? "Changed" : "Removed") : "Added";
    objects.push({
      kind: object.kind,
      namespace: object.metadata.namespace && hider.hide(object.metadata.namespace),
      name,
      change,
    });
    if (diff.length <= MOST_CHARACTERS)
      diff += patchOf(`${object.kind}/${name}`, shown(old, hider, conceals), shown(fresh, hider, conceals, old));
  }
  return {
    objects,
    diff: diff.length > MOST_CHARACTERS ? `${diff.slice(0, MOST_CHARACTERS)}\nThe rest is left out.\n` : diff,
  };
}
