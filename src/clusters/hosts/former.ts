// Remembers the inventories that listed a cluster's nodes, so that a node can be removed after it has left them.

import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { listed } from "../../model/text.ts";
import type { Source } from "../../sources/source.ts";
import type { Companion } from "../../store/companion.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { readText, releaseText, retainText, shareText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import { isVaultFile } from "../ansible-yaml.ts";
import type { Attachment } from "../attachments.ts";
import type { ClusterContext, SourceContext } from "../context.ts";
import { readGitInventory, readWholeSpec } from "../git/copy.ts";
import { membersOf } from "../inventory/kubespray.ts";
import { readInventory } from "../inventory/read.ts";
import { type ResolvedInventory, resolveInventory } from "../inventory/resolve.ts";
import { isVariableFile } from "../inventory/variable-files.ts";
import { requireCluster } from "../kind.ts";
import type { ClusterSpec } from "../schema.ts";
import { openFolder, openWhole } from "../vault/open-folder.ts";

const MOST_INVENTORIES = 50;

export interface PastInventory {
  version: string;
  /** The hashes of its text, and of its variable files as JSON. */
  texts: [inventory: string, files: string];
  /** The variables that were declared secret. The declaration may be deleted with the host. */
  secretVars: string[];
  /** The nodes and etcd members that no later inventory lists. */
  hosts: string[];
}

/** Newest first. The first is the inventory as it was last seen. */
async function readPast(tx: Transaction, cluster: ResourceId): Promise<PastInventory[]> {
  return (await tx.readCell<PastInventory[]>(keys.pastInventories(cluster))) ?? [];
}

/** A new entry's texts must already be retained. */
function writePast(tx: Transaction, cluster: ResourceId, past: PastInventory[]): void {
  const kept = past.filter(({ hosts }) => hosts.length > 0).slice(0, MOST_INVENTORIES);
  for (const { texts } of past.filter((entry) => !kept.includes(entry)))
    for (const hash of texts) releaseText(tx, hash);
  tx.writeCell(keys.pastInventories(cluster), kept.length > 0 ? kept : undefined);
}

function withoutHosts(past: PastInventory[], hosts: string[]): PastInventory[] {
  const gone = new Set(hosts);
  return past.map((entry) => ({ ...entry, hosts: entry.hosts.filter((host) => !gone.has(host)) }));
}

/** Notes the cluster's present inventory, unless it cannot be read. */
export async function rememberInventory(context: SourceContext): Promise<void> {
  const { store, tx, reader, cluster: id } = context;
  const cluster = await requireCluster(tx, id);
  const { hostsConfRef, secretVars = [] } = cluster.state;
  const found = hostsConfRef && (await reader.find("ConfigMap", hostsConfRef, id, "hosts.yml"));
  if (found && "unresolved" in found) return;
  const { inventoryHash, inventoryFilesHash = "" } = (await readGitInventory(tx, cluster)) ?? cluster.state;
  const { version: textVersion, marks } = found ?? { version: inventoryHash, marks: undefined };
  if (textVersion === undefined) return;
  const names = [...secretVars, ...(marks?.names ?? [])];
  const version = store.hash(canonicalJson([textVersion, inventoryFilesHash, names]));
  if ((await readPast(tx, id))[0]?.version === version) return;
  const spec = await readWholeSpec(tx, cluster);
  await remember(context, { ...spec, inventory: (await found?.load()) ?? spec.inventory, secretVars: names }, version);
}

/**
 * Notes an inventory that an edit has just replaced, if none is known. A cluster that 0.1.0 stored has none until its
 * next operation, and its first edit may already remove a host.
 */
export async function rememberReplaced(context: SourceContext, replaced: ClusterSpec): Promise<void> {
  if ((await readPast(context.tx, context.cluster)).length > 0) return;
  await remember(context, replaced, "replaced");
}

async function remember(
  context: SourceContext,
  { inventory = "", inventoryFiles = {}, secretVars = [] }: ClusterSpec,
  version: string,
): Promise<void> {
  const { store, tx, cluster } = context;
  const opened = await openWhole(inventory, isVaultFile(inventory) ? await vaultPasswordOf(context) : undefined);
  const read = "plain" in opened ? readInventory(opened.plain) : undefined;
  const hosts = read?.faults.length === 0 ? membersOf(resolveInventory(read), "k8s_cluster", "etcd") : [];
  if (hosts.length === 0) return;
  const keep = async (text: string): Promise<string> => {
    await retainText(store, tx, store.hash(text), text);
    return store.hash(text);
  };
  const files = Object.fromEntries(Object.entries(inventoryFiles).filter(([path]) => isVariableFile(path)));
  const texts: PastInventory["texts"] = [await keep(inventory), await keep(canonicalJson(files))];
  writePast(tx, cluster, [{ version, texts, secretVars, hosts }, ...withoutHosts(await readPast(tx, cluster), hosts)]);
}

async function vaultPasswordOf({ tx, reader, cluster }: SourceContext): Promise<string | undefined> {
  const { ansibleVaultRef } = (await requireCluster(tx, cluster)).state;
  const found = ansibleVaultRef && (await reader.find("Secret", ansibleVaultRef, cluster, "password"));
  return found && "version" in found ? (await found.load()).trim() : undefined;
}

/** Drops what is known of hosts that have been removed from the cluster. */
export async function forgetHosts(tx: Transaction, cluster: ResourceId, hosts: string[]): Promise<void> {
  const [present, ...earlier] = await readPast(tx, cluster);
  if (present) writePast(tx, cluster, [present, ...withoutHosts(earlier, hosts)]);
}

/** The hosts that some remembered inventory lists, the present one included. */
export async function rememberedHosts(tx: Transaction, cluster: ResourceId): Promise<string[]> {
  return (await readPast(tx, cluster)).flatMap(({ hosts }) => hosts);
}

/** Returns the inventories that last listed these hosts, each with only those among its `hosts`. */
export async function pastOf(tx: Transaction, cluster: ResourceId, wanted: string[]): Promise<PastInventory[]> {
  const names = new Set(wanted);
  return (names.size > 0 ? await readPast(tx, cluster) : [])
    .map((entry) => ({ ...entry, hosts: entry.hosts.filter((host) => names.has(host)) }))
    .filter(({ hosts }) => hosts.length > 0);
}

interface OpenedPast {
  former: Map<string, ResolvedInventory>;
  /** The texts in its variable files that were encrypted as a whole. */
  secrets: string[];
  /** Why some hosts are not in `former`. */
  faults: string[];
}

export async function openPast(store: Store, past: PastInventory[], password: string | undefined): Promise<OpenedPast> {
  const opened: OpenedPast = { former: new Map(), secrets: [], faults: [] };
  for (const { texts, hosts } of past) {
    const [text = "", files = "{}"] = await Promise.all(texts.map((hash) => readText(store, hash)));
    const folder = await openFolder(text, files, password);
    if ("fault" in folder) {
      opened.faults.push(`The inventory that last listed ${listed(hosts)} cannot be read. ${folder.fault}`);
      continue;
    }
    const inventory = resolveInventory(folder.inventory, folder.files, { keepsSpelling: true });
    for (const host of hosts) opened.former.set(host, inventory);
    opened.secrets.push(...folder.secrets);
  }
  return opened;
}

/** Returns the inventory that last listed each of these hosts. One that `password` no longer opens is left out. */
export async function formerInventories(
  { store, tx, cluster }: ClusterContext,
  wanted: string[],
  password: Source | undefined,
): Promise<Map<string, ResolvedInventory>> {
  const past = await pastOf(tx, cluster, wanted);
  return (await openPast(store, past, past.length > 0 ? (await password?.load())?.trim() : undefined)).former;
}

export const pastInventoriesAttachment: Attachment & Companion<unknown, PastInventory[]> = {
  pack: (_store, tx, { metadata }) => tx.readCell(keys.pastInventories(metadata)),
  async unpack(_store, tx, { metadata }, past: PastInventory[] | undefined) {
    if (!past) return;
    for (const hash of past.flatMap(({ texts }) => texts)) shareText(tx, hash);
    writePast(tx, metadata, [...past, ...emptied(await readPast(tx, metadata))]);
  },
  texts: (past: PastInventory[]) => past.flatMap(({ texts }) => texts),
  remove: async (tx, cluster) => writePast(tx, cluster, emptied(await readPast(tx, cluster))),
};

function emptied(past: PastInventory[]): PastInventory[] {
  return past.map((entry) => ({ ...entry, hosts: [] }));
}
