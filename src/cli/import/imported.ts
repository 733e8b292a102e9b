import type { ClusterSpec } from "../../client/index.ts";
import { CREDENTIALS, type CredentialName, credentialFault } from "../../model/credentials.ts";
import { isObject, type JsonObject } from "../../model/json.ts";
import type { Fault } from "../../model/problem.ts";
import { readTextFile, type TextFile } from "../manifests.ts";

/** The resources that were read from some files. */
export interface Imported {
  /** Replaces the cluster's inventory, and leaves the rest of its spec. */
  spec?: ClusterSpec;
  /** Stored as they are. */
  documents: JsonObject[];
  warnings: string[];
  /** Formats a fault from the service with the file and line that it came from. */
  locate(fault: Fault): string | undefined;
}

export type CredentialFlags = Partial<Record<`${CredentialName}File`, string>>;

const NAMES = Object.keys(CREDENTIALS) as CredentialName[];

export function credentialFiles(flags: CredentialFlags): string[] {
  return NAMES.flatMap((credential) => flags[`${credential}File`] ?? []);
}

/** Stores each file that was given as a Secret, and points the cluster at it. */
export async function withCredentials(imported: Imported, cluster: string, flags: CredentialFlags): Promise<Imported> {
  const references: ClusterSpec = {};
  const secrets = new Map<unknown, JsonObject>();
  for (const credential of NAMES) {
    const [{ field, suffix, key }, path] = [CREDENTIALS[credential], flags[`${credential}File`]];
    if (path === undefined) continue;
    const file = await readTextFile(path);
    checkCredential(credential, file);
    const name = `${cluster}-${suffix}`;
    references[field] = { name };
    secrets.set(name, { kind: "Secret", metadata: { name }, stringData: { [key]: file.text } });
  }
  // KubeKey's inventory may bring a key under the same name.
  const isReplaced = ({ kind, metadata }: JsonObject): boolean =>
    kind === "Secret" && isObject(metadata) && metadata.namespace === undefined && secrets.has(metadata.name);
  const pointed = imported.documents
    .filter((document) => !isReplaced(document))
    .map((document) =>
      document.kind === "Cluster" && isObject(document.spec)
        ? { ...document, spec: { ...document.spec, ...references } }
        : document,
    );
  return {
    ...imported,
    spec: imported.spec && { ...imported.spec, ...references },
    documents: [...secrets.values(), ...pointed],
  };
}

function checkCredential(credential: CredentialName, { name, text }: TextFile): void {
  if (text.startsWith("#!")) throw new Error(`${name} is a script, and is not run. Pipe its output to - instead.`);
  const fault = credentialFault(credential, text);
  if (fault) throw new Error(`${name} ${fault}`);
}
