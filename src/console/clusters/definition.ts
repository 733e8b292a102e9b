// A cluster's definition as texts to edit, and the requests that store them.

import { stringify } from "yaml";
import { ApiError, type Client, type Cluster, type ConfigMap, type Reference } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { childPath } from "../../model/json.ts";
import { rethrowWithFaults } from "../forms/faults.ts";
import { ENTRIES, type Manifest, manifestOf, placed, typedYaml } from "../forms/manifest.ts";

/** A text's id is the path of its field in a cluster, which is also where the service reports its faults. */
export const [INVENTORY, VARIABLES, SETTINGS, LABELS] = ["spec.inventory", "spec.vars", "spec", "metadata.labels"];

const FOLDERS = ["inventoryFiles", "inventoryBinaryFiles"] as const;
type Folder = (typeof FOLDERS)[number];

/** The texts that a ConfigMap can hold in place of the cluster. */
const IN_CONFIG_MAPS = [
  { id: INVENTORY, field: "hostsConfRef", key: "hosts.yml" },
  { id: VARIABLES, field: "varsConfRef", key: "group_vars.yml" },
] as const;

export interface Text {
  /** For a binary file, its base64. */
  text: string;
  /** For a file beside the inventory. */
  file?: { folder: Folder; path: string };
}

export interface Definition {
  cluster: Cluster;
  /** By the id of the text that each holds. It is null if the service does not store it. */
  configMaps: Record<string, ConfigMap | null>;
  texts: Record<string, Text>;
}

/** `base` is what was stored when the edit began. A null `text` removes the file. */
export type Edits = Record<string, Omit<Text, "text"> & { base?: string; text: string | null }>;

export function fileIdOf(folder: Folder, path: string): string {
  return childPath(`spec.${folder}`, path);
}

function yamlOf(value: object | undefined): string {
  return Object.keys(value ?? {}).length > 0 ? stringify(value, { compat: "yaml-1.1", lineWidth: 0 }) : "";
}

async function readConfigMap(
  client: Client,
  reference: Reference,
  owner: ResourceId,
  signal?: AbortSignal,
): Promise<ConfigMap | null> {
  if (reference.source && reference.source !== "service") return null;
  const { configMaps } = client.inNamespace(reference.namespace ?? owner.namespace);
  return configMaps.get(reference.name, { masks: "tagged", signal }).catch((error: unknown) => {
    if (error instanceof ApiError && (error.status === 404 || error.status === 403)) return null;
    throw error;
  });
}

export async function loadDefinition(client: Client, id: ResourceId, signal?: AbortSignal): Promise<Definition> {
  const cluster = await client.inNamespace(id.namespace).clusters.get(id.name, { masks: "tagged", signal });
  const { inventory = "", vars, inventoryFiles: _texts, inventoryBinaryFiles: _others, ...settings } = cluster.spec;
  const texts: Definition["texts"] = { [INVENTORY]: { text: inventory }, [VARIABLES]: { text: yamlOf(vars) } };
  const configMaps: Definition["configMaps"] = {};
  for (const { id: part, field, key } of IN_CONFIG_MAPS) {
    const reference = cluster.spec[field];
    if (!reference) continue;
    const found = await readConfigMap(client, reference, id, signal);
    [configMaps[part], texts[part]] = [found, { text: found?.data[key] ?? "" }];
  }
  for (const folder of FOLDERS) {
    for (const [path, text] of Object.entries(cluster.spec[folder] ?? {}))
      texts[fileIdOf(folder, path)] = { text, file: { folder, path } };
  }
  texts[SETTINGS] = { text: yamlOf(settings) };
  texts[LABELS] = { text: yamlOf(cluster.metadata.labels) };
  return { cluster, configMaps, texts };
}

/** The edits whose texts someone else has changed since they began. */
export function conflictsOf({ texts }: Definition, edits: Edits): string[] {
  return Object.entries(edits).flatMap(([id, { base }]) => (base === texts[id]?.text ? [] : id));
}

/** Returns undefined if every edit is of a ConfigMap. */
function clusterManifestOf({ cluster, configMaps }: Definition, all: Edits): Manifest | undefined {
  const edits = Object.fromEntries(Object.entries(all).filter(([id]) => !(id in configMaps)));
  if (Object.keys(edits).length === 0) return undefined;
  const { name, labels, annotations, resourceVersion } = cluster.metadata;
  const { inventory, vars, inventoryFiles, inventoryBinaryFiles, ...settings } = cluster.spec;
  const folders = { inventoryFiles: { ...inventoryFiles }, inventoryBinaryFiles: { ...inventoryBinaryFiles } };
  for (const { file, text } of Object.values(edits)) {
    if (file && text === null) delete folders[file.folder][file.path];
    else if (file) folders[file.folder][file.path] = text ?? "";
  }
  const typedOr = (id: string, stored: unknown): unknown => (edits[id] ? typedYaml(edits[id].text ?? "") : stored);
  const spec = {
    inventory: INVENTORY in edits ? edits[INVENTORY]?.text || undefined : inventory,
    ...Object.fromEntries(Object.entries(folders).filter(([, files]) => Object.keys(files).length > 0)),
    vars: typedOr(VARIABLES, vars),
    ...(edits[SETTINGS] ? { [ENTRIES]: typedOr(SETTINGS, undefined) } : settings),
  };
  return manifestOf({ metadata: { name, annotations, resourceVersion, labels: typedOr(LABELS, labels) }, spec });
}

/** A refusal's faults have the ids of their texts as paths. */
export async function storeEdits(
  client: Client,
  definition: Definition,
  edits: Edits,
  options: { dryRun: boolean; signal?: AbortSignal },
): Promise<void> {
  const manifest = clusterManifestOf(definition, edits);
  if (manifest) {
    const { namespace, name } = definition.cluster.metadata;
    // Every operation changes the resourceVersion, which only matters to the real write.
    const text = options.dryRun ? manifest.text.replace(/^ {2}resourceVersion: .*/m, "") : manifest.text;
    await client
      .inNamespace(namespace)
      .clusters.replace(name, text, options)
      .catch((error: unknown) => rethrowWithFaults(error, (faults) => placed(faults, manifest)));
  }
  for (const { id, key } of IN_CONFIG_MAPS) {
    const [configMap, edit] = [definition.configMaps[id], edits[id]];
    if (!configMap || !edit) continue;
    const { namespace, name } = configMap.metadata;
    const path = `/data/${key}`;
    const test = key in configMap.data ? [{ op: "test", path, value: configMap.data[key] } as const] : [];
    await client
      .inNamespace(namespace)
      .configMaps.patch(name, [...test, { op: "add", path, value: edit.text }], options)
      .catch((error: unknown) =>
        rethrowWithFaults(error, (faults) => faults.map((fault) => ({ ...fault, path: id, line: undefined }))),
      );
  }
}

const MOST_TRIES = 5;

/** Stores nothing unless all is sound, and nobody else has changed the same texts. */
export async function saveEdits(client: Client, id: ResourceId, edits: Edits): Promise<void> {
  for (let tries = 1; ; tries++) {
    const definition = await loadDefinition(client, id);
    if (conflictsOf(definition, edits).length > 0)
      throw new Error("Someone else has changed the same file meanwhile. Nothing was saved.");
    if (Object.keys(definition.configMaps).length > 0) await storeEdits(client, definition, edits, { dryRun: true });
    try {
      return await storeEdits(client, definition, edits, { dryRun: false });
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "StaleResourceVersion") || tries === MOST_TRIES) throw error;
    }
  }
}
