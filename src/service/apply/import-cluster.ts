// Makes a cluster from files that were sent to the API, as `clusterops import` does from a folder on disk.

import { z } from "zod";
import { withinText } from "../../clusters/checks.ts";
import { convertKubeKey } from "../../clusters/inventory/kubekey.ts";
import { readFolder } from "../../clusters/inventory/read-folder.ts";
import { isKubeKey, isLeftOut, mayHoldManifests } from "../../clusters/inventory/recognize.ts";
import type { ClusterSpec } from "../../clusters/schema.ts";
import { collectFaults } from "../../clusters/text-faults.ts";
import { CREDENTIALS, type CredentialName, credentialFault } from "../../model/credentials.ts";
import { type ResourceId, requestMetadataSchema } from "../../model/envelope.ts";
import { childPath, isObject, type JsonObject } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import { listSome, withFinalNewline, withUnixLines } from "../../model/text.ts";
import { flattenLists, readDocuments } from "../../platform/yaml/documents.ts";
import type { Tree } from "../../sources/git/tree.ts";
import { isBase64 } from "../../sources/schema.ts";

const credentialSchema = z.string().optional();

export const clusterImportSchema = z
  .strictObject({
    labels: requestMetadataSchema.shape.labels,
    files: z
      .record(z.string().max(1024), z.string().refine(isBase64, "must be base64."))
      .refine(
        (files) => Object.keys(files).length <= LIMITS.inventoryFiles,
        `has more than ${LIMITS.inventoryFiles} files.`,
      )
      .meta({
        description: "An inventory's folder, in base64 by path. It may be empty, for a cluster with a kubeconfig.",
      }),
    sshKey: credentialSchema.meta({ description: "The private key that logs in to its hosts." }),
    passphrase: credentialSchema.meta({ description: "Of sshKey." }),
    kubeconfig: credentialSchema,
    vaultPassword: credentialSchema.meta({ description: "Of the inventory's Ansible Vault values." }),
    kubeanKey: credentialSchema.meta({ description: "The private key of its VAULT; passwords." }),
  })
  .meta({ id: "ClusterImport" });

export type ClusterImport = z.infer<typeof clusterImportSchema>;

export const importedSchema = z
  .object({
    hosts: z.array(z.string()).meta({ description: "Those that its inventory names." }),
    secrets: z.array(z.string()).meta({ description: "The Secrets that hold its credentials." }),
    warnings: z.array(z.string()),
  })
  .meta({ id: "ImportedCluster" });

export type ImportedCluster = z.infer<typeof importedSchema>;

interface Read {
  spec: ClusterSpec;
  labels?: JsonObject;
  /** The ConfigMaps and Secrets that came with it. */
  sources?: JsonObject[];
  privateKey?: string;
  warnings: string[];
}

/** Takes kubean's manifests, or ours. An import runs nothing, so their operations are left out. */
function readManifests(texts: { path: string; text: string }[]): Read {
  const all = texts.flatMap(({ path, text }) => {
    let values: unknown[] = [];
    const faults = collectFaults(() => {
      values = flattenLists(readDocuments(text, "yaml")).map(({ value }) => value);
    });
    if (faults.length > 0) throw invalid(withinText(faults, childPath("files", path), path));
    return values.filter(isObject);
  });
  const found = all.filter(({ kind }) => kind === "Cluster");
  const [cluster] = found;
  if (!cluster || found.length > 1)
    throw invalid([{ path: "files", message: `must hold one Cluster, not ${found.length}.` }]);
  const sources = all.filter(({ kind }) => kind === "ConfigMap" || kind === "Secret");
  const left = all.filter((each) => each !== cluster && !sources.includes(each)).map(({ kind }) => String(kind));
  return {
    spec: isObject(cluster.spec) ? cluster.spec : {},
    labels: isObject(cluster.metadata) && isObject(cluster.metadata.labels) ? cluster.metadata.labels : undefined,
    sources,
    warnings: left.length > 0 ? [`Left out, since only a cluster and its sources are taken: ${listSome(left)}.`] : [],
  };
}

function readKubeKey(path: string, text: string): Read {
  const { inventory, privateKey, warnings, faults } = convertKubeKey(text);
  if (faults.length > 0) throw invalid(withinText(faults, childPath("files", path), path));
  return { spec: { inventory }, privateKey, warnings: withinText(warnings, "", path).map(({ message }) => message) };
}

function readFiles(given: ClusterImport["files"]): Read {
  const left = Object.keys(given).filter(isLeftOut);
  const kept = Object.entries(given).filter(([path]) => !left.includes(path));
  const files: Tree = new Map(kept.map(([path, base64]) => [path, { content: Buffer.from(base64, "base64") }]));
  if (files.size === 0 && left.length === 0) return { spec: {}, warnings: [] };
  const atTop = [...files].filter(([path]) => /^[^/.]+(?:\.(?:ya?ml|json))?$/i.test(path));
  const texts = atTop.map(([path, { content }]) => ({ path, text: withUnixLines(String(content)) }));
  const kubeKey = texts.find(({ text }) => isKubeKey(text) && /^kind:.*(?:Inventory|Cluster)\W*$/m.test(text));
  if (kubeKey) return readKubeKey(kubeKey.path, kubeKey.text);
  const areManifests =
    texts.length === files.size && texts.every(({ text }) => /^kind:/m.test(text) && mayHoldManifests(text));
  if (areManifests && texts.length > 0) return readManifests(texts);

  const { folder, credentials } = readFolder(files, undefined, "Leave out all but one.");
  const inventoryFiles = { ...folder.inventoryFiles, ...credentials };
  const beside = Object.entries({ inventoryFiles, inventoryBinaryFiles: folder.inventoryBinaryFiles ?? {} });
  return {
    spec: {
      inventory: folder.inventory,
      ...Object.fromEntries(beside.filter(([, each]) => Object.keys(each).length > 0)),
    },
    warnings: left.length > 0 ? [`Left out, as hidden or written by Kubespray: ${listSome(left)}.`] : [],
  };
}

/** Returns the cluster and a Secret for each credential, with warnings about the files. */
export function documentsOfImport(
  id: ResourceId,
  { labels, files, passphrase, ...given }: ClusterImport,
): { documents: JsonObject[]; warnings: string[] } {
  const { spec, privateKey, warnings, sources = [], ...read } = readFiles(files);
  const credentials = { ...given, sshKey: given.sshKey ?? privateKey };
  const faults: Fault[] = [];
  if (passphrase && !credentials.sshKey) faults.push({ path: "passphrase", message: "needs a key to go with it." });
  const secrets = Object.entries(CREDENTIALS).flatMap(([credential, { field, suffix, key }]) => {
    const text = credentials[credential as CredentialName];
    if (text === undefined) return [];
    const message = credentialFault(credential as CredentialName, text);
    if (message) faults.push({ path: credential, message });
    const name = `${id.name}-${suffix}`;
    spec[field] = { name };
    const stringData = {
      [key]: withFinalNewline(withUnixLines(text)),
      ...(credential === "sshKey" && passphrase && { passphrase }),
    };
    return { kind: "Secret", metadata: { ...id, name }, stringData };
  });
  if (faults.length > 0) throw invalid(faults);
  return {
    documents: [
      ...sources,
      ...secrets,
      { kind: "Cluster", metadata: { ...id, labels: { ...read.labels, ...labels } }, spec },
    ],
    warnings,
  };
}
