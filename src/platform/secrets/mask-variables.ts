import { canonicalJson, childPath, isObject, type JsonObject, mapValues } from "../../model/json.ts";
import { itemPath, nameOfEntry } from "./find-in-yaml.ts";
import { isConnectionSetting, isHarmless } from "./harmless.ts";
import { isSecretName, isSecretValue, type Marks, NO_MARKS } from "./marks.ts";
import { dataMasking } from "./mask-text.ts";
import { AMBIGUOUS_MASK, DAMAGED_MASK, Masking, NO_STORED_VALUE, type Restoring, tagOfMask } from "./masking.ts";
import { type Place, pairMasks } from "./pair-masks.ts";
import { findMasks } from "./restore-text.ts";
import { MASK } from "./secret-names.ts";
import { looksSecret } from "./shapes.ts";
import { factsOf, noteFact, type Owner } from "./span.ts";
import { typedValueOf } from "./spelling.ts";

interface Position {
  /** The path with list indexes, for reporting a fault. */
  path: string;
  id: string;
  name: string;
  owner?: Owner;
  isItem?: boolean;
  secret: boolean;
}

type Leaf = string | number;

/** Maps each string and number. `secret` says whether the whole value is a secret. */
function mapLeaves(
  variables: JsonObject,
  marks: Marks,
  change: (leaf: Leaf, at: Position) => unknown,
  path = "",
): JsonObject {
  const visit = (value: unknown, at: Position): unknown => {
    if (Array.isArray(value)) {
      return value.map((item, index) => {
        const id = itemPath(at.id, !at.secret && isObject(item) ? item.name : undefined);
        return visit(item, { ...at, id, path: childPath(at.path, index), isItem: true });
      });
    }
    if (isObject(value)) {
      const owner = at.id ? { facts: [], isItem: at.isItem ?? false, parent: at.owner } : undefined;
      return mapValues(value, (child, key) => {
        const name = key.startsWith("__ansible_") ? at.name : nameOfEntry(key, (field) => value[field]);
        const secret = at.secret || isSecretName(name, marks);
        return visit(child, { path: childPath(at.path, key), id: childPath(at.id, key), name, owner, secret });
      });
    }
    if (typeof value !== "number" && (typeof value !== "string" || value === "")) return value;
    const secret = at.secret || isSecretValue(at.name, String(value), marks) || looksSecret(String(value));
    return change(value, { ...at, secret });
  };
  return visit(variables, { path, id: "", name: "", secret: false }) as JsonObject;
}

function concealVariables(shown: JsonObject): JsonObject {
  const isOpen = (leaf: Leaf, name: string): boolean => typeof leaf === "number" || isHarmless(name, leaf);
  return mapLeaves(shown, NO_MARKS, (leaf, { name }) => (isOpen(leaf, name) ? leaf : MASK));
}

type Found = Place & { path: string; leaf: Leaf };

/** Finds the values that are or contain secrets. A place with a plain mask gets an undefined `value`. */
function placesIn(variables: JsonObject, marks: Marks, path: string, isGiven: boolean): Found[] {
  const found: (Omit<Found, "facts"> & { owner?: Owner; shown: string })[] = [];
  const look = (leaf: Leaf, at: Position): void => {
    const text = String(leaf);
    const shown = at.secret || tagOfMask(text) !== undefined ? MASK : dataMasking.mask(text, marks);
    const isMasked = isGiven && findMasks(text).masks.some(({ tag }) => !tag);
    if (!shown.includes(MASK)) return noteFact(at.owner, at.name, text);
    found.push({ ...at, leaf, shown, value: isMasked ? undefined : JSON.stringify(leaf) });
  };
  mapLeaves(variables, marks, look, path);
  return found.map(({ owner, shown, ...place }) => ({ ...place, facts: [...factsOf(owner), shown] }));
}

function restoreVariables(given: JsonObject, stored: JsonObject, path: string, restoring: Restoring): JsonObject {
  const { marks, faults, tagged } = restoring;
  const text = canonicalJson(given);
  if (!text.includes("****")) return given;
  const shown = variablesMasking.mask(stored, marks);
  if (text === canonicalJson(shown) || text === canonicalJson(concealVariables(shown))) return stored;

  const kept = placesIn(stored, marks, path, false);
  const pairs = [...pairMasks(placesIn(given, marks, path, true), kept)];
  const partners = new Map(pairs.map(([mask, partner]) => [mask.path, partner.leaf]));
  const restore = (leaf: Leaf, at: Position): unknown => {
    if (typeof leaf === "number") return leaf;
    const [tag, partner] = [tagOfMask(leaf), partners.get(at.path)];
    const refuse = (message: string): unknown => faults.push({ path: at.path, message });
    if (tag === undefined) {
      if (!isDamagedMask(leaf, at.secret)) return dataMasking.restore(leaf, String(partner ?? ""), at.path, restoring);
      return refuse(DAMAGED_MASK);
    }
    const secret = tagged.get(tag);
    const value = tag ? secret && typedValueOf(secret) : partner;
    if (value === undefined) return refuse(tag || kept.length === 0 ? NO_STORED_VALUE : AMBIGUOUS_MASK);
    if (isConnectionSetting(at.name)) return refuse("is shown to every viewer, and so cannot take a secret.");
    const parts = at.secret ? [] : [value].flat();
    for (const part of parts) restoring.unrecognised.add(typeof part === "string" ? part : JSON.stringify(part));
    return value;
  };
  // Ignores marked names, since the edit may have removed the template that made them secret.
  return mapLeaves(given, NO_MARKS, restore, path);
}

/** Whether an edit broke a mask. A whole secret's mask must come back whole. Other values may contain masks. */
export function isDamagedMask(text: string, isSecret: boolean): boolean {
  const { masks, lookalikes } = findMasks(text);
  const [first] = [...masks, ...lookalikes];
  if (!first) return isSecret && /^\*{4,}$/.test(text);
  const isInUrl = masks.length > 0 && text.includes("://");
  return (isSecret && !isInUrl) || text.length <= first.end - first.start + 1;
}

export const variablesMasking: Masking<JsonObject> = new Masking<JsonObject>({
  rewrite: (variables, rewriting) =>
    mapLeaves(variables, rewriting.marks, (leaf, { secret }) => {
      if (secret) return rewriting.replace({ value: String(leaf), syntax: "json", source: JSON.stringify(leaf) });
      return typeof leaf === "string" ? dataMasking.rules.rewrite(leaf, rewriting) : leaf;
    }),
  conceal: concealVariables,
  restore: (given, stored = {}, path, restoring) => restoreVariables(given, stored, path, restoring),
});
