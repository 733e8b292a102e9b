import type { ClusterSpec } from "../../client/index.ts";
import { isObject, type JsonObject } from "../../resources/json.ts";
import { readTextFile } from "../manifests.ts";
import type { Imported } from "./imported.ts";

export interface VaultFlags {
  vaultPasswordFile?: string;
  kubeanKeyFile?: string;
}

const KEYS = [
  { flag: "vaultPasswordFile", field: "ansibleVaultRef", suffix: "ansible-vault", key: "password" },
  { flag: "kubeanKeyFile", field: "kubeanVaultRef", suffix: "kubean-vault", key: "sk" },
] as const;

/** Stores each key that was given as a Secret, and points the cluster at it. */
export async function withVaultKeys(imported: Imported, cluster: string, flags: VaultFlags): Promise<Imported> {
  const [references, secrets]: [ClusterSpec, JsonObject[]] = [{}, []];
  for (const { flag, field, suffix, key } of KEYS) {
    const path = flags[flag];
    if (path === undefined) continue;
    const { name, text } = await readTextFile(path);
    if (text.startsWith("#!")) throw new Error(`${name} is a script, and is not run. Pipe its output to - instead.`);
    references[field] = { name: `${cluster}-${suffix}` };
    secrets.push({ kind: "Secret", metadata: references[field], stringData: { [key]: text } });
  }
  const pointed = imported.documents.map((document) =>
    document.kind === "Cluster" && isObject(document.spec)
      ? { ...document, spec: { ...document.spec, ...references } }
      : document,
  );
  return {
    ...imported,
    spec: imported.spec && { ...imported.spec, ...references },
    documents: [...secrets, ...pointed],
  };
}
