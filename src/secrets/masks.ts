import { childPath, isObject, mapValues, own } from "../resources/json.ts";
import type { Fault } from "../resources/problem.ts";
import { lineAt } from "../resources/text.ts";
import { type Dialect, findSecrets, type Span } from "./find-secrets.ts";
import { MASK, namesSecret } from "./secret-names.ts";

/** How one sort of value hides its secrets from responses, and gets them back when the mask is written back. */
export interface Masking<Value> {
  mask(value: Value): Value;
  /** Adds a fault for each mask that has no stored value behind it. */
  unmask(given: Value, stored: Value | undefined, path: string, faults: Fault[]): Value;
  secrets(value: Value): string[];
}

export const NO_STORED_VALUE = `is the mask ${MASK}, but no value is stored for it. Write the real value.`;

function replaceSpans(text: string, spans: Span[], replace: (span: Span) => string): string {
  let result = "";
  let done = 0;
  for (const span of spans) {
    result += text.slice(done, span.start) + replace(span);
    done = span.end;
  }
  return result + text.slice(done);
}

function textMasking(dialect: Dialect): Masking<string> {
  return {
    mask: (text) => replaceSpans(text, findSecrets(text, dialect), (span) => span.mask),
    secrets: (text) => findSecrets(text, dialect).map((span) => span.value),
    unmask(given, stored = "", path, faults) {
      if (!given.includes(MASK)) return given;
      const storedSpans = findSecrets(stored, dialect);
      if (given === replaceSpans(stored, storedSpans, (span) => span.mask)) return stored;
      const byId = new Map(storedSpans.map((span) => [span.id, span]));
      const masks = findSecrets(given, dialect).filter((span) => span.value === MASK);
      return replaceSpans(given, masks, ({ id, start }) => {
        const kept = byId.get(id);
        if (!kept) faults.push({ path, message: `line ${lineAt(given, start)} of its text ${NO_STORED_VALUE}` });
        const source = kept ? stored.slice(kept.start, kept.end) : MASK;
        // A block scalar depends on its indentation, which the edit may have changed.
        return source.includes("\n") ? JSON.stringify(kept?.value) : source;
      });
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

function unmaskValue(given: unknown, stored: unknown, path: string, faults: Fault[]): unknown {
  if (Array.isArray(given)) {
    const items: unknown[] = Array.isArray(stored) ? stored : [];
    const byName = new Map(items.map((item) => [nameOf(item), item]));
    return given.map((item, index) => {
      const counterpart = nameOf(item) === undefined ? items[index] : byName.get(nameOf(item));
      return unmaskValue(item, counterpart, childPath(path, index), faults);
    });
  }
  if (isObject(given)) {
    const fields = isObject(stored) ? stored : {};
    return mapValues(given, (child, key) => unmaskValue(child, own(fields, key), childPath(path, key), faults));
  }
  if (typeof given !== "string") return given;
  if (given !== MASK) return dataMasking.unmask(given, typeof stored === "string" ? stored : "", path, faults);
  if (!isHideable(stored)) faults.push({ path, message: NO_STORED_VALUE });
  return stored;
}

function nameOf(item: unknown): string | undefined {
  return isObject(item) && typeof item.name === "string" && item.name !== MASK ? item.name : undefined;
}

export const variablesMasking: Masking<Record<string, unknown>> = {
  mask: (variables) => maskValue(variables, false) as Record<string, unknown>,
  secrets: (variables) => secretsOfValue(variables, false),
  unmask: (given, stored, path, faults) => unmaskValue(given, stored, path, faults) as Record<string, unknown>,
};

/** Masks each entry of a mapping in the way that its key calls for, and leaves alone those that get none. */
export function entryMasking<Value extends object>(
  maskingOf: (key: string, parent: Value) => Masking<unknown> | undefined,
): Masking<Value> {
  const each = <Result>(parent: Value, visit: (masking: Masking<unknown>, value: unknown, key: string) => Result) =>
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
