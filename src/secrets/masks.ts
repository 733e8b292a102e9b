import { canonicalJson, childPath, isObject, mapValues, own } from "../resources/json.ts";
import { LIMITS } from "../resources/limits.ts";
import type { Fault } from "../resources/problem.ts";
import { lineAt } from "../resources/text.ts";
import { type Dialect, findSecrets } from "./find-secrets.ts";
import { replaceSpans, restoreText } from "./restore-text.ts";
import { MASK, namesSecret } from "./secret-names.ts";

/** How one sort of value hides its secrets from responses, and gets them back when the mask is written back. */
export interface Masking<Value> {
  mask(value: Value): Value;
  /** Adds a fault for each mask that has no stored value behind it. */
  unmask(given: Value, stored: Value | undefined, path: string, faults: Fault[]): Value;
  secrets(value: Value): string[];
}

export const NO_STORED_VALUE = `is the mask ${MASK}, but no value is stored for it. Write the real value.`;

function textMasking(dialect: Dialect): Masking<string> {
  return {
    mask: (text) => replaceSpans(text, findSecrets(text, dialect), (span) => span.mask),
    secrets: (text) => findSecrets(text, dialect).map((span) => span.value),
    unmask(given, stored = "", path, faults) {
      if (!given.includes(MASK)) return given;
      const storedSpans = findSecrets(stored, dialect);
      if (given === replaceSpans(stored, storedSpans, (span) => span.mask)) return stored;
      const edited = { text: given, spans: findSecrets(given, dialect) };
      const { text, orphans } = restoreText(edited, { text: stored, spans: storedSpans });
      for (const { start } of orphans.slice(0, LIMITS.faults)) {
        faults.push({ path, message: `line ${lineAt(given, start)} of its text ${NO_STORED_VALUE}` });
      }
      return text;
    },
  };
}

export const dataMasking = textMasking("data");
export const scriptMasking = textMasking("script");

/** For a value that is secret as a whole. */
export const wholeMasking: Masking<string> = {
  mask: () => MASK,
  secrets: (text) => [text],
  unmask(given, stored, path, faults) {
    if (given !== MASK) return given;
    if (stored === undefined) faults.push({ path, message: NO_STORED_VALUE });
    return stored ?? given;
  },
};

function isHideable(value: unknown): value is string | number {
  return typeof value === "number" || (typeof value === "string" && value !== "");
}

function maskValue(value: unknown, secret: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => maskValue(item, secret));
  if (isObject(value)) return mapValues(value, (child, key) => maskValue(child, secret || namesSecret(key)));
  if (secret && isHideable(value)) return MASK;
  return typeof value === "string" ? dataMasking.mask(value) : value;
}

function secretsOfValue(value: unknown, secret: boolean): string[] {
  if (typeof value === "object" && value !== null) {
    return Object.entries(value).flatMap(([key, child]) => secretsOfValue(child, secret || namesSecret(key)));
  }
  if (secret && isHideable(value)) return [String(value)];
  return typeof value === "string" ? dataMasking.secrets(value) : [];
}

interface Place {
  path: string;
  secret: boolean;
  faults: Fault[];
}

function unmaskValue(given: unknown, stored: unknown, { path, secret, faults }: Place): unknown {
  if (Array.isArray(given)) {
    const partners = partnersOf(given, Array.isArray(stored) ? stored : [], secret);
    return given.map((item, at) => unmaskValue(item, partners[at], { path: childPath(path, at), secret, faults }));
  }
  if (isObject(given)) {
    const fields = isObject(stored) ? stored : {};
    return mapValues(given, (child, key) =>
      unmaskValue(child, own(fields, key), { path: childPath(path, key), secret: secret || namesSecret(key), faults }),
    );
  }
  if (typeof given !== "string") return given;
  if (given !== MASK) return dataMasking.unmask(given, typeof stored === "string" ? stored : "", path, faults);
  if (!isHideable(stored)) faults.push({ path, message: NO_STORED_VALUE });
  return stored;
}

/**
 * The stored item behind each item of a list: one that reads the same, else one of its name, else the one in its
 * place. Going by place alone would hand a removed item's password to the next.
 */
function partnersOf(given: unknown[], stored: unknown[], secret: boolean): unknown[] {
  const partners = new Map<number, number>();
  const free = new Set(stored.keys());
  const pairBy = (keyOf: (item: unknown, index: number) => unknown): void => {
    const waiting = new Map<unknown, number[]>();
    for (const index of [...free].toReversed()) {
      const key = keyOf(stored[index], index);
      if (key !== undefined && !waiting.get(key)?.push(index)) waiting.set(key, [index]);
    }
    for (const [index, item] of given.entries()) {
      const partner = partners.has(index) ? undefined : waiting.get(keyOf(item, index))?.pop();
      if (partner !== undefined && free.delete(partner)) partners.set(index, partner);
    }
  };
  // Bare masks all read the same, so only their places tell them apart.
  pairBy((item) => (secret && !isObject(item) ? undefined : canonicalJson(maskValue(item, secret))));
  pairBy(nameOf);
  if (given.length >= stored.length) pairBy((item, index) => (nameOf(item) === undefined ? index : undefined));
  return given.map((_, index) => stored[partners.get(index) ?? -1]);
}

function nameOf(item: unknown): string | undefined {
  return isObject(item) && typeof item.name === "string" && item.name !== MASK ? item.name : undefined;
}

export const variablesMasking: Masking<Record<string, unknown>> = {
  mask: (variables) => maskValue(variables, false) as Record<string, unknown>,
  secrets: (variables) => secretsOfValue(variables, false),
  unmask: (given, stored, path, faults) =>
    unmaskValue(given, stored, { path, secret: false, faults }) as Record<string, unknown>,
};

/** Masks each entry of a mapping in the way that its key calls for, and leaves alone those that get none. */
export function entryMasking<Value extends object>(
  maskingOf: (key: string, parent: Value) => Masking<unknown> | undefined,
): Masking<Value> {
  const each = (parent: Value, visit: (masking: Masking<unknown>, value: unknown, key: string) => unknown): object =>
    mapValues(parent as Record<string, unknown>, (value, key) => {
      const masking = value === undefined ? undefined : maskingOf(key, parent);
      return masking ? visit(masking, value, key) : value;
    });
  return {
    mask: (parent) => each(parent, (masking, value) => masking.mask(value)) as Value,
    unmask: (given, stored, path, faults) =>
      each(given, (masking, value, key) =>
        masking.unmask(value, own(stored as Record<string, unknown> | undefined, key), childPath(path, key), faults),
      ) as Value,
    secrets(parent) {
      const found: string[][] = [];
      each(parent, (masking, value) => found.push(masking.secrets(value)));
      return found.flat();
    },
  };
}

export function fieldMasking<Value extends object>(
  fields: { [Key in keyof Value]?: Masking<NonNullable<Value[Key]>> },
): Masking<Value> {
  return entryMasking<Value>((key) => own(fields as Record<string, Masking<unknown>>, key));
}

export function listMasking<Item>(item: Masking<Item>): Masking<Item[]> {
  return {
    mask: (items) => items.map((value) => item.mask(value)),
    secrets: (items) => items.flatMap((value) => item.secrets(value)),
    unmask: (given, stored, path, faults) =>
      given.map((value, index) => item.unmask(value, stored?.[index], childPath(path, index), faults)),
  };
}
