// Reads a folder from Git or from a request into a cluster's fields, as `clusterops import` reads one from a disk.

import { isUtf8 } from "node:buffer";
import { childPath } from "../../model/json.ts";
import { type Fault, invalid, Problem } from "../../model/problem.ts";
import { decodeText, listSome, withFinalNewline, withUnixLines } from "../../model/text.ts";
import { repositoryPath } from "../../sources/git/schema.ts";
import type { Tree } from "../../sources/git/tree.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import { inventoryFaults, withinText } from "../checks.ts";
import type { InventoryFolder } from "../git/copy.ts";
import { findPlaceholders } from "../placeholders.ts";
import { asAnsibleInventory, mergeInventories } from "./convert.ts";
import { folderFaults } from "./folder.ts";
import { dynamicSortOf, isInventory, mayBeInventory } from "./recognize.ts";
import { isVariableFile } from "./variable-files.ts";

const refuse = (message: string): Problem => invalid([{ path: "", message }]);

/** Names the file in a fault of its text. */
function inFile<Result>(path: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof Problem ? refuse(`in ${path}: ${error.message}`) : error;
  }
}

function textOf(path: string, content: Buffer): string {
  return inFile(path, () => withFinalNewline(withUnixLines(decodeText(content))));
}

/** Throws a 422 Problem whose faults name their files. `chosen` is the one hosts file to take, and `advice` says how to choose. */
export function readFolder(
  files: Tree,
  chosen?: string,
  advice = "Name one hosts file in inventoryGit.file.",
): { folder: InventoryFolder; credentials: Record<string, string> } {
  const found = [...files]
    .filter(([path]) => mayBeInventory(path))
    .filter(([path, { content, isExecutable = false }]) =>
      isInventory(path, withUnixLines(String(content)), isExecutable),
    )
    .map(([path]) => path)
    .toSorted((a, b) => (a.replaceAll("/", "\0") < b.replaceAll("/", "\0") ? -1 : 1));
  const sources = chosen === undefined ? sourcesAmong(found, advice) : [repositoryPath(chosen) ?? chosen];
  const inventory = oneInventoryOf(files, sources, advice);

  const [inventoryFiles, inventoryBinaryFiles, credentials] = [new Map(), new Map(), new Map()];
  for (const [path, { content }] of files) {
    if (found.includes(path) || sources.includes(path)) continue;
    if (isVariableFile(path)) inventoryFiles.set(path, textOf(path, content));
    else if (!isUtf8(content) || content.includes(0)) inventoryBinaryFiles.set(path, content.toString("base64"));
    else (path.startsWith("credentials/") ? credentials : inventoryFiles).set(path, String(content));
  }
  const beside = {
    inventoryFiles: Object.fromEntries(inventoryFiles),
    inventoryBinaryFiles: Object.fromEntries(inventoryBinaryFiles),
  };
  const faults = folderFaults(beside);
  if (faults.length > 0) throw invalid(faults);
  return { folder: { inventory, ...beside }, credentials: Object.fromEntries(credentials) };
}

function sourcesAmong(found: string[], advice: string): string[] {
  if (found.length === 0) throw refuse("it has no hosts file, such as hosts.yml or inventory.ini.");
  // Ansible before 2.19 ignores .ini files in a folder, and so do Kubespray's settings.
  const others = found.filter((path) => !/\.ini$/i.test(path));
  if (others.length > 0 || found.length === 1) return others.length > 0 ? others : found;
  throw refuse(`it holds several inventories: ${listSome(found)}. ${advice}`);
}

function oneInventoryOf(files: Tree, paths: string[], advice: string): string {
  const sources = paths.map((name) => {
    const file = files.get(name);
    if (!file) throw refuse(`it has no file "${name}".`);
    const given = textOf(name, file.content);
    const sort = dynamicSortOf(given);
    if (sort) throw refuse(`${name} ${sort}, which the service does not run.`);
    if (given.trim() === "" && paths.length === 1) throw refuse(`${name} is empty.`);
    if (isVaultFile(given) && paths.length > 1) {
      throw refuse(`${name} is encrypted, so it cannot be merged. ${advice}`);
    }
    return { name, text: inFile(name, () => asAnsibleInventory(given, { isToml: /\.toml$/i.test(name) })) };
  });
  const [only] = sources.length === 1 ? sources : [];
  const merged = only ? { text: only.text, faults: [] } : mergeInventories(sources);
  const faults: Fault[] = only
    ? inventoryFaults(only.text, childPath("files", only.name), only.name)
    : [
        ...merged.faults.flatMap((fault) => withinText([fault], childPath("files", fault.name), fault.name)),
        ...sources.flatMap(({ name, text }) => withinText(findPlaceholders(text), childPath("files", name), name)),
      ];
  if (faults.length > 0) throw invalid(faults);
  return merged.text;
}
