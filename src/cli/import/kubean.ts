import { readInventory } from "../../clusters/inventory/read.ts";
import { findPlaceholders } from "../../clusters/placeholders.ts";
import { readVariables } from "../../clusters/variables.ts";
import { flattenLists, type SourceDocument } from "../../resources/documents.ts";
import { childPath, isObject, type JsonObject } from "../../resources/json.ts";
import { sourceDocumentsIn, type TextFile } from "../manifests.ts";
import { listFaults } from "../output/errors.ts";
import type { Imported } from "./imported.ts";

interface Manifest {
  file: string;
  fileText: string;
  source: SourceDocument;
  value: JsonObject;
}

/** A cluster with its ConfigMaps and Secrets. Its operations are left out: kubean may have run them already. */
export async function importKubean(files: TextFile[], cluster: string): Promise<Imported> {
  const manifests: Manifest[] = [];
  for (const file of files) {
    for (const source of flattenLists(await sourceDocumentsIn(file))) {
      const { value } = source;
      if (!isObject(value) || typeof value.kind !== "string") {
        throw new Error(`${file.name}:${source.lineOf("") ?? 1}: This is no manifest: it has no kind.`);
      }
      const renamed = { ...value, metadata: { ...metadataOf(value), name: cluster } };
      manifests.push({
        file: file.name,
        fileText: file.text,
        source,
        value: value.kind === "Cluster" ? renamed : value,
      });
    }
  }
  const count = manifests.filter(({ value }) => value.kind === "Cluster").length;
  if (count > 1) {
    throw new Error(`The manifests hold ${count} Clusters, and import takes one. Store these with "apply -f".`);
  }
  const skipped = manifests.filter(({ value }) => value.kind === "ClusterOperation");
  const kept = manifests.filter((manifest) => !skipped.includes(manifest));
  if (kept.length === 0) {
    throw new Error('The manifests hold only operations, and import runs nothing. To run them, use "apply -f".');
  }
  const faults = kept.flatMap(embeddedFaults);
  if (faults.length > 0) throw new Error(listFaults(faults));
  const warnings = skipped.map(({ file, value }) => `${file}: ${labelOf(value)} is left out. Import runs nothing.`);
  if (count === 0) warnings.push(`The manifests hold no Cluster, so "${cluster}" changes only if it refers to these.`);
  return {
    documents: kept.map(({ value }) => value),
    warnings,
    locate({ document, path, message }) {
      const found = kept.findLast(({ value }) => labelOf(value) === document);
      return found && [`${found.file}:${found.source.lineOf(path) ?? 1}`, path, message].filter(Boolean).join(": ");
    },
  };
}

const READERS = { "hosts.yml": readInventory, "group_vars.yml": readVariables };

/** The service takes any text in a ConfigMap, and would find these only at the first operation. */
function embeddedFaults({ file, fileText, source, value: { kind, data } }: Manifest): string[] {
  return Object.entries(kind === "ConfigMap" ? READERS : {}).flatMap(([key, read]) => {
    const text = isObject(data) ? data[key] : undefined;
    if (typeof text !== "string") return [];
    const keyLine = source.lineOf(childPath("data", key)) ?? 1;
    // Only in a block does each line of the text have a line of the file.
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
