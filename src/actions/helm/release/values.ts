import { parseAllDocuments } from "yaml";
import { checkSize, isObject, type JsonObject, mapValues, own } from "../../../model/json.ts";
import { describeFault, Problem } from "../../../model/problem.ts";
import { withUnixLines } from "../../../model/text.ts";
import { parseYaml } from "../../../platform/yaml/yaml.ts";
import { toYamlSafeJson } from "../../../platform/yaml/yaml-output.ts";
import { KUBERNETES_YAML } from "../live/manifest.ts";

/** One entry of valuesFrom, with its text. */
export interface ValuesLayer {
  text: string;
  isSecret: boolean;
  targetPath?: string;
}

export interface Values {
  merged: JsonObject;
  /** The parts that came from Secrets, whether or not something later has replaced them. */
  fromSecrets: JsonObject[];
}

/** The message never quotes the values' text. */
export class UnreadableValues extends Error {}

export function readLayer({ text, targetPath }: Omit<ValuesLayer, "isSecret">): JsonObject {
  return targetPath === undefined ? readMapping(withUnixLines(text)) : placedAt(targetPath, text);
}

/** The path is keys joined by dots. A backslash keeps a dot within a key. */
function placedAt(path: string, value: unknown): JsonObject {
  const keys = path.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", "."));
  return keys.reduceRight((inner, key) => ({ [key]: inner }), value) as JsonObject;
}

function readMapping(text: string): JsonObject {
  let documents: unknown[];
  try {
    // Our own parser runs first: it enforces the limits, and its errors do not quote the text.
    parseYaml(text);
    documents = parseAllDocuments(text, KUBERNETES_YAML).map((document): unknown => document.toJS() ?? {});
    checkSize(documents);
  } catch (error) {
    const fault = error instanceof Problem ? error.errors[0] : undefined;
    throw new UnreadableValues(fault ? describeFault(fault) : "It must be YAML, with few aliases.");
  }
  if (documents.every(isObject)) return documents.reduce(merge, {});
  throw new UnreadableValues("It is not a YAML mapping. For a single value, give a targetPath.");
}

/** Merges as Helm does: maps key by key, and all else whole. A null stays, since it removes a chart's default. */
export function merge(under: JsonObject, over: JsonObject): JsonObject {
  const merged = mapValues(over, (value, key) => {
    const lower = own(under, key);
    return isObject(lower) && isObject(value) ? merge(lower, value) : value;
  });
  return { ...under, ...merged };
}

/** Removes empty strings from maps. Lists are left alone: one replaces the chart's default whole. */
function withoutBlanks(values: JsonObject): JsonObject {
  const filled = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
  return mapValues(filled, (value) => (isObject(value) ? withoutBlanks(value) : value));
}

export function combineValues(layers: ValuesLayer[], inline: JsonObject = {}, dropsEmpty = false): Values {
  const read = layers.map(readLayer);
  const all = [...read, inline].map((values) => (dropsEmpty ? withoutBlanks(values) : values));
  return { merged: all.reduce(merge, {}), fromSecrets: read.filter((_, index) => layers[index]?.isSecret) };
}

/** Helm reads this as YAML. */
export function valuesText(values: JsonObject): string {
  return toYamlSafeJson(values, 1);
}
