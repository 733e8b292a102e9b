// Remembers the inventories that listed a cluster's nodes, so that a node can be removed after it has left them.

import type { ResourceId } from "../../model/envelope.ts";
import type { Source } from "../../sources/source.ts";
import type { Companion } from "../../store/companion.ts";
import { keys } from "../../store/keys.ts";
import { readText, releaseText, retainText, shareText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Attachment } from "../attachments.ts";
import type { ClusterContext, SourceContext } from "../context.ts";
import { readGitInventory, readWholeSpec } from "../git/copy.ts";
import { membersOf } from "../inventory/kubespray.ts";
import { readInventory } from "../inventory/read.ts";
import { type ResolvedInventory, resolveInventory } from "../inventory/resolve.ts";
import { isVariableFile } from "../inventory/variable-files.ts";
import { requireCluster } from "../kind.ts";
import { plainInventory, readHostTable } from "./table.ts";

const MOST_INVENTORIES = 50;

interface PastInventory {
  version: string;
  /** The hashes of its text, and of its variable files as JSON. */
  texts: [inventory: string, files: string];
  /** The nodes and etcd members that no later inventory lists. */
  hosts: string[];
}

/** Newest first. The first is the inventory as it was last seen. */
async function readPast(tx: Transaction, cluster: ResourceId): Promise<PastInventory[]> {
  return (await tx.readCell<PastInventory[]>(keys.pastInventories(cluster))) ?? [];
}

/** A new entry's texts must already be retained. */
async function writePast(tx: Transaction, cluster: ResourceId, past: PastInventory[]): Promise<void> {
  const kept = past.filter(({ hosts }) => hosts.length > 0).slice(0, MOST_INVENTORIES);
  for (const { texts } of past.filter((entry) => !kept.includes(entry)))
    for (const hash of texts) releaseText(tx, hash);
  tx.writeCell(keys.pastInventories(cluster), kept.length > 0 ? kept : undefined);
}

function withoutHosts(past: PastInventory[], hosts: string[]): PastInventory[] {
  const gone = new Set(hosts);
  return past.map((entry) => ({ ...entry, hosts: entry.hosts.filter((host) => !gone.has(host)) }));
}

/** Notes the cluster's present inventory. Throws a `Problem` if it cannot be read. */
export async function rememberInventory({ store, tx, reader, cluster: id }: SourceContext): Promise<void> {
  const cluster = await requireCluster(tx, id);
  const { hostsConfRef } = cluster.state;
  const found = hostsConfRef && (await reader.find("ConfigMap", hostsConfRef, id, "hosts.yml"));
  if (found && "unresolved" in found) return;
  const { inventoryHash, inventoryFilesHash } = (await readGitInventory(tx, cluster)) ?? cluster.state;
  const [version, past] = [
    store.hash(`${found?.version ?? inventoryHash} ${inventoryFilesHash}`),
    await readPast(tx, id),
  ];
  if (past[0]?.version === version) return;
  const [row] = await readHostTable(tx, reader, cluster);
  const hosts = row ? membersOf(row.inventory, "k8s_cluster", "etcd") : [];
  if (hosts.length === 0) return;
  const { inventory = "", inventoryFiles = {} } = await readWholeSpec(tx, cluster);
  const keep = async (text: string): Promise<string> => {
    await retainText(store, tx, store.hash(text), text);
    return store.hash(text);
  };
  const files = JSON.stringify(
    Object.fromEntries(Object.entries(inventoryFiles).filter(([path]) => isVariableFile(path))),
  );
  const texts: PastInventory["texts"] = [await keep((await found?.load()) ?? inventory), await keep(files)];
  await writePast(tx, id, [{ version, texts, hosts }, ...withoutHosts(past, hosts)]);
}

/** Drops what is known of hosts that have been removed from the cluster. */
export async function forgetHosts(tx: Transaction, cluster: ResourceId, hosts: string[]): Promise<void> {
  const [present, ...earlier] = await readPast(tx, cluster);
  if (present) await writePast(tx, cluster, [present, ...withoutHosts(earlier, hosts)]);
}

/** The hosts that some remembered inventory lists, the present one included. */
export async function rememberedHosts(tx: Transaction, cluster: ResourceId): Promise<string[]> {
  return (await readPast(tx, cluster)).flatMap(({ hosts }) => hosts);
}

/** Returns the inventory that last listed each of these hosts. `password` opens one that is encrypted as a whole. */
export async function formerInventories(
  { store, tx, cluster }: ClusterContext,
  wanted: string[],
  password: Source | undefined,
): Promise<Map<string, ResolvedInventory>> {
  const [found, names, spelling] = [new Map<string, ResolvedInventory>(), new Set(wanted), { keepsSpelling: true }];
  for (const entry of await readPast(tx, cluster)) {
    const hosts = entry.hosts.filter((host) => names.has(host));
    const [text, files] = hosts.length > 0 ? await Promise.all(entry.texts.map((hash) => readText(store, hash))) : [];
    if (text === undefined || files === undefined) continue;
    const read = readInventory(await plainInventory(text, password, "spec.cluster"), spelling);
    const inventory = resolveInventory(read, JSON.parse(files) as Record<string, string>, spelling);
    for (const host of hosts) found.set(host, inventory);
  }
  return found;
}

export const pastInventoriesAttachment: Attachment & Companion<unknown, PastInventory[]> = {
  pack: (_store, tx, { metadata }) => tx.readCell(keys.pastInventories(metadata)),
  async unpack(_store, tx, { metadata }, past: PastInventory[] | undefined) {
    if (!past) return;
    for (const hash of past.flatMap(({ texts }) => texts)) shareText(tx, hash);
    await writePast(tx, metadata, [...past, ...emptied(await readPast(tx, metadata))]);
  },
  texts: (past: PastInventory[]) => past.flatMap(({ texts }) => texts),
  remove: async (tx, cluster) => writePast(tx, cluster, emptied(await readPast(tx, cluster))),
};

function emptied(past: PastInventory[]): PastInventory[] {
  return past.map((entry) => ({ ...entry, hosts: [] }));
}
