// Reads an inventory and its variable files in order to write them out again.
import { withUnixLines } from "../../model/text.ts";
import { isMapping } from "../../platform/yaml/yaml-values.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import type { InventoryWithFiles } from "../inventory/members.ts";
import { readInventory } from "../inventory/read.ts";
import { isVariableFile } from "../inventory/variable-files.ts";
import { readVariables } from "../variables.ts";
import { type Decrypted, decryptAnsibleVault } from "./ansible-vault.ts";

export interface OpenedFolder extends InventoryWithFiles {
  /** The texts in the variable files that were encrypted as a whole. */
  secrets: string[];
}

/** `files` has the texts by path, as JSON. A variable file that does not open stays as it is, and so gives nothing. */
export async function openFolder(
  inventory: string,
  files: string,
  password: string | undefined,
): Promise<OpenedFolder | { fault: string }> {
  const text = await openWhole(inventory, password);
  if ("fault" in text) return text;
  const folder: OpenedFolder = {
    inventory: readInventory(text.plain, { keepsSpelling: true }),
    files: {},
    secrets: [],
  };
  for (const [path, given] of Object.entries(JSON.parse(files) as Record<string, string>)) {
    if (!isVariableFile(path)) continue;
    const opened = await openWhole(given, password);
    const plain = "plain" in opened ? opened.plain : given;
    folder.files[path] = plain;
    if (isVaultFile(given)) folder.secrets.push(...textsIn(readVariables(plain).variables));
  }
  return folder;
}

/** Decrypts a file that Ansible Vault has encrypted as a whole, and returns any other as it is. */
export async function openWhole(given: string, password: string | undefined): Promise<Decrypted> {
  const text = withUnixLines(given);
  if (!isVaultFile(text)) return { plain: text };
  if (password !== undefined) return decryptAnsibleVault(text, password);
  return { fault: "The inventory is encrypted with Ansible Vault. Give the cluster that password." };
}

export function textsIn(value: unknown): string[] {
  if (isMapping(value) || Array.isArray(value)) return [...value.values()].flatMap(textsIn);
  return typeof value === "string" ? [value] : [];
}
