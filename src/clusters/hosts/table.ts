import { invalid } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import { withUnixLines } from "../../model/text.ts";
import { variablesMasking } from "../../platform/secrets/masks.ts";
import { marksFrom, storedMarksOf } from "../../sources/marks.ts";
import type { SourceKind } from "../../sources/reference.ts";
import type { Source, SourceReader } from "../../sources/source-reader.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import { withinText } from "../checks.ts";
import { readGitInventory, readWholeSpec } from "../git/copy.ts";
import { readInventory } from "../inventory/read.ts";
import { type ResolvedInventory, resolveInventory } from "../inventory/resolve.ts";
import type { ClusterState } from "../kind.ts";
import { clusterMasking } from "../masking.ts";
import { readVariables } from "../variables.ts";
import { decryptAnsibleVault } from "../vault/ansible-vault.ts";
import { connectionOf } from "./connection.ts";
import { Logins } from "./logins.ts";
import type { Host, HostHealth } from "./schema.ts";

/** A host whose variables are not merged yet. */
export type HostRow = Omit<Host, "variables" | keyof HostHealth> & { inventory: ResolvedInventory; endpoint?: string };

type ReferenceField = "hostsConfRef" | "varsConfRef" | "ansibleVaultRef";

/** Cached, or each page of a list would read the whole inventory again. */
const tables = new Recent<HostRow[]>(8);

/** A cluster's hosts in inventory order. They are read from masked texts, so that not even a filter sees a secret. */
export async function readHostTable(
  tx: Transaction,
  reader: SourceReader,
  cluster: Stored<ClusterState>,
): Promise<HostRow[]> {
  const { metadata, state } = cluster;
  const follow = async (field: ReferenceField, kind: SourceKind, key: string): Promise<Source | undefined> => {
    const found = state[field] && (await reader.find(kind, state[field], metadata, key));
    if (found && "unresolved" in found) throw invalid([{ path: `spec.${field}`, message: found.unresolved }]);
    return found;
  };
  const [hosts, vars] = await Promise.all([
    follow("hostsConfRef", "ConfigMap", "hosts.yml"),
    follow("varsConfRef", "ConfigMap", "group_vars.yml"),
  ]);
  const [spec, hostsText, varsText] = await Promise.all([readWholeSpec(tx, cluster), hosts?.load(), vars?.load()]);
  const path = hosts ? "spec.hostsConfRef" : "spec.inventory";
  const text = withUnixLines(hostsText ?? spec.inventory ?? "");
  const password = isVaultFile(text) ? await follow("ansibleVaultRef", "Secret", "password") : undefined;
  const plain = isVaultFile(text) ? await openInventory(text, password, path) : text;
  const { inventoryHash, inventoryFilesHash } = (await readGitInventory(tx, cluster)) ?? state;
  const versions = [hosts?.version, vars?.version, inventoryHash, inventoryFilesHash, state.varsHash];
  const marks = [storedMarksOf(cluster), hosts?.marks, vars?.marks];
  return tables.get(JSON.stringify([versions, marks, state.secretVars]), () => {
    const texts = { ...spec, inventory: withUnixLines(plain), variables: withUnixLines(varsText ?? "") };
    const shown = clusterMasking.mask(texts, marksFrom(reader.store, marks));
    const inventory = readInventory(shown.inventory ?? "");
    const given = readVariables(shown.variables ?? "");
    const faults = [
      ...withinText(inventory.faults, path, "the inventory"),
      ...withinText(given.faults, "spec.varsConfRef", "group_vars.yml"),
    ];
    if (faults.length > 0) throw invalid(faults);
    // These variables are passed with -e, which overrides everything in an inventory.
    const extra = new Map([...given.variables, ...Object.entries(shown.vars ?? {})]);
    const resolved = resolveInventory(inventory, shown.inventoryFiles).withVariables(extra);
    const logins = new Logins(resolved);
    return resolved.hosts.map((name) => ({
      ...connectionOf(resolved, name),
      groups: resolved.groupsOf(name),
      inventory: resolved,
      endpoint: logins.endpointOf(name),
    }));
  });
}

async function openInventory(text: string, password: Source | undefined, path: string): Promise<string> {
  const opened = password
    ? await decryptAnsibleVault(text, (await password.load()).trim())
    : { fault: "It is encrypted with Ansible Vault. Give the cluster that password." };
  if ("fault" in opened) throw invalid([{ path, message: opened.fault }]);
  return opened.plain;
}

/** Without `mayEdit`, shows only the values that are known to be harmless. */
export function presentHost(
  { inventory, endpoint: _endpoint, ...columns }: HostRow & HostHealth,
  mayEdit: boolean,
): Host {
  const variables = inventory.variablesOf(columns.name);
  return { ...columns, variables: mayEdit ? variablesMasking.mask(variables) : variablesMasking.conceal(variables) };
}
