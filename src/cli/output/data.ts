import { toYaml } from "../../platform/yaml/yaml-output.ts";
import type { Format } from "../flags.ts";
import { type AnyResource, qualifiedName } from "../kinds.ts";
import { write } from "./terminal.ts";

/** `names` is what `-o name` prints. */
export async function printData(format: Format, value: unknown, names: string[]): Promise<void> {
  if (format === "name") await write(names.map((name) => `${name}\n`).join(""));
  else await write(format === "json" ? `${JSON.stringify(value, null, 2)}\n` : await toYaml(value));
}

/** Prints a list that is not of resources. `nameOf` gives what `-o name` prints for each item. */
export function printItems<Item>(format: Format, items: Item[], nameOf: (item: Item) => string): Promise<void> {
  return printData(format, { items }, items.map(nameOf));
}

/** Prints several resources as a List, which `apply -f` reads back. */
export async function printResources(format: Format, found: AnyResource | AnyResource[]): Promise<void> {
  const names = [found].flat().map(({ kind, metadata }) => qualifiedName(kind, metadata.name));
  await printData(format, Array.isArray(found) ? { apiVersion: "v1", kind: "List", items: found } : found, names);
}

/** One name gives the resource itself, and several a List, even if some of them failed. */
export async function printNamed(format: Format, names: string[], found: AnyResource[]): Promise<void> {
  const value = names.length === 1 ? found[0] : found;
  if (value) await printResources(format, value);
}
