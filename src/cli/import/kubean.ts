import { flattenLists, type SourceDocument } from "../../resources/documents.ts";
import { isObject, type JsonObject } from "../../resources/json.ts";
import { sourceDocumentsIn, type TextFile } from "../manifests.ts";
import type { Imported } from "./imported.ts";

interface Manifest {
  file: string;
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
      manifests.push({ file: file.name, source, value: value.kind === "Cluster" ? renamed : value });
    }
  }
  const count = manifests.filter(({ value }) => value.kind === "Cluster").length;
  if (count !== 1) {
    throw new Error(`The manifests hold ${count} Clusters, and import takes one. Store these with "apply -f".`);
  }
  const skipped = manifests.filter(({ value }) => value.kind === "ClusterOperation");
  const kept = manifests.filter((manifest) => !skipped.includes(manifest));
  return {
    documents: kept.map(({ value }) => value),
    warnings: skipped.map(({ file, value }) => `${file}: ${labelOf(value)} is left out. Import runs nothing.`),
    locate({ document, path, message }) {
      const found = kept.findLast(({ value }) => labelOf(value) === document);
      return found && [`${found.file}:${found.source.lineOf(path) ?? 1}`, path, message].filter(Boolean).join(": ");
    },
  };
}

function metadataOf({ metadata }: JsonObject): JsonObject {
  return isObject(metadata) ? metadata : {};
}

function labelOf(value: JsonObject): string {
  return [value.kind, metadataOf(value).name].filter((part) => typeof part === "string").join("/");
}
