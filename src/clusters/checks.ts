import { childPath } from "../resources/json.ts";
import type { Fault } from "../resources/problem.ts";
import { namesSecret } from "../secrets/secret-names.ts";
import { readInventory } from "./inventory/read.ts";
import { findPlaceholders } from "./placeholders.ts";
import type { TextFault } from "./text-faults.ts";

/** A line within an embedded text is part of the message, since a fault's own line is the request's. */
export function withinText(faults: TextFault[], path: string, text: string): Fault[] {
  return faults.map(({ line, message }) => ({
    path,
    message: `${line ? `line ${line} of` : "in"} ${text}: ${message}`,
  }));
}

export function inventoryFaults(inventory: string, path: string, text: string): Fault[] {
  return withinText([...readInventory(inventory).faults, ...findPlaceholders(inventory)], path, text);
}

/** Finds the likes of `<IP1>` in structured values. In a secret, only a value that is nothing else counts. */
export function placeholderFaults(value: unknown, path: string, isSecret = false): Fault[] {
  if (typeof value === "object" && value !== null) {
    return Object.entries(value).flatMap(([key, child]) =>
      placeholderFaults(child, childPath(path, Array.isArray(value) ? Number(key) : key), isSecret || namesSecret(key)),
    );
  }
  if (typeof value !== "string" || !value.includes("<") || (isSecret && !/^<\w+>$/.test(value))) return [];
  return findPlaceholders(value).map(({ message }) => ({ path, message }));
}
