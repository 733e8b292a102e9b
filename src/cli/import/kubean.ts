import { readInventory } from "../../clusters/inventory/read.ts";
import { findPlaceholders } from "../../clusters/placeholders.ts";
import { readVariables } from "../../clusters/variables.ts";
import { pastOutcomeOf } from "../../engine/record/history.ts";
import { childPath, isObject, type JsonObject } from "../../model/json.ts";
import { flattenLists, type SourceDocument } from "../../platform/yaml/documents.ts";
import { sourceDocumentsIn, type TextFile } from "../manifests.ts";
import { listFaults } from "../output/errors.ts";
import type { Imported } from "./imported.ts";

interface Manifest {
  file: string;
  fileText: string;
  source: SourceDocument;
  value: JsonObject;
}

export interface ImportOptions {
  /** The name that the manifests' one Cluster gets. Without it, they keep their own. */
  cluster?: string;
  /** Record the operations and roll-outs that have no status as Succeeded. */
  markDone?: boolean;
}

const WORK_KINDS = ["ClusterOperation", "ClusterChange", "Rollout"];

/** Imports definitions and history. Other operations are skipped, as kubean may have run them. */
export async function importKubean(files: TextFile[], { cluster, markDone }: ImportOptions): Promise<Imported> {
  const manifests = await manifestsIn(files);
  const count = manifests.filter(({ value }) => value.kind === "Cluster").length;
  if (cluster !== undefined && count > 1) {
    throw new Error(`The manifests hold ${count} Clusters, and --name takes one. Leave it out to keep their names.`);
  }
  if (cluster !== undefined) rename(manifests, cluster);
  const unrun = manifests.filter(
    ({ value }) => WORK_KINDS.includes(String(value.kind)) && !pastOutcomeOf(value.status),
  );
  if (markDone) for (const manifest of unrun) manifest.value = asDone(manifest);
  const skipped = markDone ? [] : unrun;
  const kept = manifests.filter((manifest) => !skipped.includes(manifest));
  if (kept.length === 0) {
    throw new Error(
      'The manifests hold only operations, and import runs nothing. To run them, use "apply -f". ' +
        "To record them as done, add --mark-done.",
    );
  }
  const faults = kept.flatMap(embeddedFaults);
  if (faults.length > 0) throw new Error(listFaults(faults));
  const warnings = skipped.map(
    ({ file, value }) =>
      `${file}: ${labelOf(value)} is left out. Import runs nothing. If it has run, add --mark-done, or "apply" will run it.`,
  );
  if (cluster !== undefined && count === 0)
    warnings.push(`The manifests hold no Cluster, so "${cluster}" changes only if it refers to these.`);
  return {
    documents: kept.map(({ value }) => value),
    warnings,
    locate({ document, path, message }) {
      const found = kept.findLast(({ value }) => labelOf(value) === document);
      return found && [`${found.file}:${found.source.lineOf(path) ?? 1}`, path, message].filter(Boolean).join(": ");
    },
  };
}

async function manifestsIn(files: TextFile[]): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const file of files) {
    for (const source of flattenLists(await sourceDocumentsIn(file))) {
      const { value } = source;
      if (!isObject(value) || typeof value.kind !== "string") {
        throw new Error(`${file.name}:${source.lineOf("") ?? 1}: This is no manifest: it has no kind.`);
      }
      manifests.push({ file: file.name, fileText: file.text, source, value });
    }
  }
  return manifests;
}

function rename(manifests: Manifest[], cluster: string): void {
  const old = manifests.find(({ value }) => value.kind === "Cluster")?.value;
  for (const manifest of old ? manifests : []) {
    const { value } = manifest;
    if (value === old) manifest.value = { ...value, metadata: { ...metadataOf(value), name: cluster } };
    else if (isObject(value.spec) && value.spec.cluster === metadataOf(old ?? {}).name) {
      manifest.value = { ...value, spec: { ...value.spec, cluster } };
    }
  }
}

function asDone({ file, source, value }: Manifest): JsonObject {
  if (metadataOf(value).name) return { ...value, status: { phase: "Succeeded" } };
  const advice = "Only a name tells a later apply that it is done. Give it one.";
  throw new Error(`${file}:${source.lineOf("") ?? 1}: This ${String(value.kind)} has no name. ${advice}`);
}

const READERS = { "hosts.yml": readInventory, "group_vars.yml": readVariables };

/** Checks a ConfigMap's inventory and variables. The service does too, but cannot name the file and line. */
function embeddedFaults({ file, fileText, source, value: { kind, data } }: Manifest): string[] {
  return Object.entries(kind === "ConfigMap" ? READERS : {}).flatMap(([key, read]) => {
    const text = isObject(data) ? data[key] : undefined;
    if (typeof text !== "string") return [];
    const keyLine = source.lineOf(childPath("data", key)) ?? 1;
    // Only a block scalar's lines map one to one to the file's lines.
    const isBlock = /:\s*\|[-+\d]*\s*(?:#.*)?$/.test(fileText.split("\n")[keyLine - 1] ?? "");
    return [...read(text).faults, ...findPlaceholders(text)].map(({ line = 0, message }) =>
      isBlock ? `${file}:${keyLine + line}: ${message}` : `${file}:${keyLine}: line ${line || 1} of ${key}: ${message}`,
    );
  });
}

function metadataOf({ metadata }: JsonObject): JsonObject {
  return isObject(metadata) ? metadata : {};
}

function labelOf(value: JsonObject): string {
  return [value.kind, metadataOf(value).name].filter((part) => typeof part === "string").join("/");
}
