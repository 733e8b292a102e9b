import type { Caller } from "../../access/rights.ts";
import { readHostTable } from "../../clusters/hosts/table.ts";
import { isSame } from "../../clusters/inventory/edit/flat.ts";
import { patchInventory, showInventory } from "../../clusters/inventory/edit/patch.ts";
import type { Flat } from "../../clusters/inventory/edit/schema.ts";
import { type ClusterState, clusters } from "../../clusters/kind.ts";
import { formatId, type Metadata } from "../../resources/envelope.ts";
import { own } from "../../resources/json.ts";
import type { Patch } from "../../resources/patch.ts";
import { conflict, invalid, Problem } from "../../resources/problem.ts";
import type { Definition, Written } from "../../sources/definition.ts";
import { configMaps } from "../../sources/kinds.ts";
import { SourceReader } from "../../sources/source-reader.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { define } from "./define.ts";

const KEY = "hosts.yml";
const MOST_WARNINGS = 5;

/** Where a cluster's inventory is written. */
interface Holder {
  text: string;
  /** Absent for a ConfigMap in Kubernetes. */
  record?: { kind: Definition; metadata: Metadata; withText(text: string): object };
}

async function holderOf(engine: Engine, tx: Transaction, { metadata, state }: Stored<ClusterState>): Promise<Holder> {
  const reference = state.hostsConfRef;
  if (!reference) {
    const spec = await tx.readBody(clusters, metadata);
    const withText = (inventory: string): object => ({ spec: { ...spec, inventory } });
    return { text: spec.inventory ?? "", record: { kind: clusters, metadata, withText } };
  }
  const found = await new SourceReader(engine.store, tx, engine.outside).find("ConfigMap", reference, metadata, KEY);
  if ("unresolved" in found) throw invalid([{ path: "spec.hostsConfRef", message: found.unresolved }]);
  const id = { namespace: reference.namespace ?? metadata.namespace, name: reference.name };
  const head = reference.source === "kubernetes" ? undefined : await tx.read(configMaps, id);
  if (!head) return { text: await found.load() };
  const body = await tx.readBody(configMaps, id);
  const withText = (text: string): object => ({ ...body, data: { ...body.data, [KEY]: text } });
  return { text: await found.load(), record: { kind: configMaps, metadata: head.metadata, withText } };
}

export async function readInventoryOf(
  engine: Engine,
  tx: Transaction,
  cluster: Stored<ClusterState>,
): Promise<{ inventory: Flat; metadata: Metadata }> {
  const { text, record } = await holderOf(engine, tx, cluster);
  return { inventory: showInventory(text), metadata: (record ?? cluster).metadata };
}

export interface EditedInventory {
  inventory: Flat;
  /** The cluster or the ConfigMap. */
  written: Written<unknown, unknown>;
  warnings: string[];
}

export async function editInventoryOf(
  engine: Engine,
  tx: Transaction,
  { cluster, patch, caller }: { cluster: Stored<ClusterState>; patch: Patch; caller: Caller },
): Promise<EditedInventory> {
  const { text, record } = await holderOf(engine, tx, cluster);
  if (!record) {
    const id = formatId({ namespace: cluster.metadata.namespace, name: "", ...cluster.state.hostsConfRef });
    throw conflict("NotPatchable", `The inventory is in the ConfigMap "${id}" in Kubernetes. Edit it there.`);
  }
  const { name, namespace, labels, annotations, resourceVersion } = record.metadata;
  const before = showInventory(text);
  const edited = patchInventory(text, before, { resourceVersion, patch });
  // Before any wait, while the edited text's syntax tree is still at hand.
  const inventory = edited === text ? before : showInventory(edited);
  const value = { metadata: { name, namespace, labels, annotations }, ...record.withText(edited) };
  const written = await define(engine, tx, record.kind, { value, target: {}, mode: "replace", caller });
  const now = (await tx.read(clusters, cluster.metadata)) ?? cluster;
  return { inventory, written, warnings: await overriddenIn(engine, tx, now, { before, after: inventory }) };
}

/** A host's variable that was just set may still lose to `host_vars/`, or to the cluster's variables. */
async function overriddenIn(
  engine: Engine,
  tx: Transaction,
  cluster: Stored<ClusterState>,
  { before, after }: { before: Flat; after: Flat },
): Promise<string[]> {
  const { inventoryFilesHash, varsHash, varsConfRef } = cluster.state;
  if (!(inventoryFilesHash ?? varsHash ?? varsConfRef)) return [];
  const reader = new SourceReader(engine.store, tx, engine.outside);
  const rows = await readHostTable(tx, reader, cluster).catch((error: unknown) => {
    if (error instanceof Problem) return [];
    throw error;
  });
  const lost = rows.flatMap(({ name: host, inventory }) =>
    Object.entries(own(after.hosts, host) ?? {})
      .filter(([name, value]) => !isSame(value, own(own(before.hosts, host), name)))
      .filter(([name, value]) => !isSame(value, inventory.variableOf(host, name)))
      .map(([name]) => `${name} of ${host} has no effect: host_vars/ or the cluster's variables set it too.`),
  );
  return lost.slice(0, MOST_WARNINGS);
}
