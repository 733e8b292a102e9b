// Tells a folder's inventories from its other files, as `ansible-inventory -i FOLDER` does.

import { posix } from "node:path";
import { foldersOf } from "../../sources/git/tree.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import { formatOf, readInventory } from "./read.ts";

const INVENTORY_NAME = /^(?:hosts|inventory)(?:\.(?:ya?ml|ini|json|toml))?$/i;
/** Ansible's ignored extensions without `.ini`, plus others that cannot be inventories. */
const IGNORED = /(?:~|\.(?:py[co]|swp|bak|rpm|md|txt|rst|orig|cfg|retry|creds|gpg|j2|crt|pem|key|pub|conf))$/i;
const HOLDS_NO_INVENTORY = /^(?:group_vars|host_vars|vars_plugins|credentials|files|patches|templates)\//;
const NAMES_MEMBERS = /(?:^|[{,])\s*["']?(?:hosts|children|_meta)["']?\s*:|^\s*\[[\w.:"-]+\]\s*(?:#.*)?$/m;
const STARTS_AS_A_LIST = /^(?:\s*(?:#.*|---)\n)*\s*- /;

/** Why a file or a folder is no part of a cluster. */
export function reasonToLeavePath(path: string): string | undefined {
  if (path === "artifacts") return "Kubespray writes it anew";
  return path.startsWith(".") || /^(?:group|host)_vars\/(?:.*\/)?\./.test(path) ? "it is hidden" : undefined;
}

/** Whether a file is left out for its own name, or for that of a folder above it. */
export function isLeftOut(path: string): boolean {
  return /(?:^|\/)\.(?:git[^/]*|DS_Store)(?:\/|$)/.test(path) || [...foldersOf(path), path].some(reasonToLeavePath);
}

/** Matches a manifest's `kind` line. In an inventory, a group named `kind` would have a mapping as its value. */
const KIND_LINE =
  /(?:^|[{,])[ \t]*["']?kind["']?[ \t]*:[ \t]*["']?(?:Inventory|Cluster|ClusterOperation|ConfigMap|Secret|Manifest|LocalArtifactSet|List)\b/m;

export function mayHoldManifests(text: string): boolean {
  return KIND_LINE.test(text);
}

export function isKubeKey(text: string): boolean {
  return /^apiVersion:[ \t]*["']?kubekey\./m.test(text);
}

export function mayBeInventory(path: string): boolean {
  return !IGNORED.test(path) && !HOLDS_NO_INVENTORY.test(path);
}

export function isNamedAsInventory(path: string): boolean {
  return INVENTORY_NAME.test(posix.basename(path)) || /^[^/]*\.ini$/i.test(path);
}

/** Says what makes an inventory dynamic. The service runs neither scripts nor plugins. */
export function dynamicSortOf(text: string): string | undefined {
  if (text.startsWith("#!")) return "is a script";
  return /^plugin:\s*\S/m.test(text) ? "configures a plugin" : undefined;
}

/** A dynamic inventory counts too. */
export function isInventory(path: string, text: string, isExecutable: boolean): boolean {
  if (isNamedAsInventory(path)) return true;
  if (text.startsWith("#!")) return isExecutable && /--list|_meta|"hosts"/.test(text);
  return dynamicSortOf(text) !== undefined || namesHosts(path, text);
}

function namesHosts(path: string, text: string): boolean {
  if (isVaultFile(text) || text.includes("\0") || STARTS_AS_A_LIST.test(text) || /^(?:apiVersion|kind):/m.test(text))
    return false;
  if (NAMES_MEMBERS.test(text) && /(?:^|\/)[^.]+$|\.(?:ya?ml|json|toml|ini)$/i.test(path)) return true;
  const { hosts, groups, faults } = readInventory(text);
  const hasContent = hosts.length > 0 || [...groups.values()].some(({ variables }) => variables.size > 0);
  return faults.length === 0 && hasContent && (formatOf(text) === "yaml" || !path.includes("/"));
}
