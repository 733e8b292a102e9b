import { LIMITS } from "./limits.ts";
import { tooLarge } from "./problem.ts";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a key that a user chose, so that `constructor` and its like are not found on the prototype. */
export function own<Value>(record: Record<string, Value> | undefined, key: string): Value | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

export function mapValues<From, To>(
  record: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

export function appendTo<Value>(lists: Map<string, Value[]>, key: string, value: Value): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}

export function childPath(parent: string, key: PropertyKey): string {
  if (typeof key === "number") return `${parent}[${key}]`;
  const name = String(key);
  if (!/^[\w-]+$/.test(name)) return `${parent}[${JSON.stringify(name)}]`;
  return parent ? `${parent}.${name}` : name;
}

export function isWithin(path: string, ancestor: string): boolean {
  return ancestor === "" || path === ancestor || path.startsWith(`${ancestor}.`) || path.startsWith(`${ancestor}[`);
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.toSorted().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

export function differingPaths(before: unknown, after: unknown, path: string): string[] {
  if (isObject(before) && isObject(after)) {
    const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...keys].flatMap((key) => differingPaths(own(before, key), own(after, key), childPath(path, key)));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, index) => differingPaths(item, after[index], childPath(path, index)));
  }
  const areBothAbsentOrPresent = (before === undefined) === (after === undefined);
  return areBothAbsentOrPresent && canonicalJson(before) === canonicalJson(after) ? [] : [path];
}

export function checkSize(root: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > LIMITS.values) throw tooLarge(`It holds more than ${LIMITS.values} values.`);
    if (typeof value !== "object" || value === null) return;
    if (depth >= LIMITS.nesting) throw tooLarge(`It is nested more than ${LIMITS.nesting} levels deep.`);
    for (const child of Object.values(value)) visit(child, depth + 1);
  };
  visit(root, 0);
}

/** Returns undefined for invalid JSON. The parser's error is dropped, since it quotes text that may be secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Spells one UTF-16 code unit as JSON, YAML and Python escape it. */
export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Whether assigning `change` would alter the value. */
export function differs<Value extends object>(value: Value, change: Partial<Value>): boolean {
  return (Object.keys(change) as (keyof Value)[]).some((key) => value[key] !== change[key]);
}
