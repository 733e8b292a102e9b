import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { isVaultFile } from "../../clusters/ansible-yaml.ts";
import { linesWithFalseComments } from "../../clusters/inventory/ini.ts";
import { formatOf, readInventory } from "../../clusters/inventory/read.ts";
import { isReadByAnsible, VARIABLE_FOLDERS } from "../../clusters/inventory/variable-files.ts";
import { childPath } from "../../resources/json.ts";
import { isFolder, readTextFile, type TextFile } from "../manifests.ts";
import type { Imported } from "./imported.ts";

/** An inventory of Ansible's, with the variable files that Ansible would find in its folder. */
export async function importAnsible(inventory: TextFile, folder: string | undefined): Promise<Imported> {
  if (inventory.text.trim() === "") throw new Error(`${inventory.name} is empty.`);
  const sources = new Map([["spec.inventory", inventory.name]]);
  const files: Record<string, string> = {};
  for (const path of folder === undefined ? [] : VARIABLE_FOLDERS.flatMap((name) => pathsIn(folder, name, []))) {
    const { name, text } = await readTextFile(join(folder ?? "", path));
    files[path] = text;
    sources.set(childPath("spec.inventoryFiles", path), name);
  }
  return {
    spec: { inventory: inventory.text, inventoryFiles: sources.size > 1 ? files : undefined },
    documents: [],
    warnings: warningsOf(inventory, folder),
    locate({ path, message }) {
      const [, line, cause = message] = /^(?:line (\d+) of|in) (?:the inventory|\S+): (.*)$/s.exec(message) ?? [];
      return sources.has(path) ? `${sources.get(path)}${line ? `:${line}` : ""}: ${cause}` : undefined;
    },
  };
}

/** Follows links, as Kubespray's own inventories need, but not round in a circle. */
function pathsIn(root: string, path: string, ancestors: string[]): string[] {
  const folder = join(root, path);
  if (!isFolder(folder) || ancestors.includes(realpathSync(folder))) return [];
  const trail = [...ancestors, realpathSync(folder)];
  const entries = readdirSync(folder).filter((name) => !name.startsWith("."));
  return entries.toSorted().flatMap((name) => {
    const inner = `${path}/${name}`;
    if (isFolder(join(root, inner))) return pathsIn(root, inner, trail);
    // A host's name may end in anything, but not in these.
    return isReadByAnsible(inner) && !/\.(?:md|txt|bak|orig|rej|sample)$/i.test(name) ? [inner] : [];
  });
}

function warningsOf({ name, text }: TextFile, folder: string | undefined): string[] {
  const warnings: string[] = [];
  if (!isVaultFile(text) && readInventory(text).hosts.length === 0) warnings.push(`${name} names no host.`);
  for (const line of formatOf(text) === "ini" ? linesWithFalseComments(text) : []) {
    warnings.push(`${name}:${line}: Ansible takes this comment as part of the value. Put it on a line of its own.`);
  }
  if (folder !== undefined && isFolder(join(folder, "credentials"))) {
    warnings.push(
      `${join(folder, "credentials")} is not imported. Kubespray will make new keys unless variables give them.`,
    );
  }
  return warnings;
}
