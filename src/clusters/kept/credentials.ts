import { API_VERSION, type ResourceId } from "../../resources/envelope.ts";
import { canonicalJson } from "../../resources/json.ts";
import { abbreviate } from "../../resources/text.ts";
import type { Kind } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Kept, putKept } from "./record.ts";

const MOST_FILES = 100;
const MOST_BYTES = 256 * 1024;
const PATH = /^[\w.@+-]{1,100}(?:\/[\w.@+-]{1,100}){0,3}$/;

/** Kubespray's `credentials/`: the texts by path, sealed under the cluster's name. No route gives them out. */
export const keptCredentials: Kind<Kept & { files: string[] }, { texts?: Record<string, string> }> = {
  kind: "KeptCredentials",
  plural: "credentials",
  apiVersion: API_VERSION,
  isHidden: () => true,
};

export async function keptCredentialsOf(tx: Transaction, cluster: ResourceId): Promise<Record<string, string>> {
  return ((await tx.read(keptCredentials, cluster)) && (await tx.readBody(keptCredentials, cluster)).texts) ?? {};
}

interface Found {
  files: Record<string, string | null>;
  operation: string;
  /** For files that may be older than those that are kept. */
  onlyAdds: boolean;
}

/** A file that is missing from `files` stays: a lost key cannot be made again. Throws, after keeping the rest, for any that does not fit. */
export async function keepCredentials(tx: Transaction, cluster: ResourceId, found: Found): Promise<void> {
  const before = await keptCredentialsOf(tx, cluster);
  const kept = new Map(Object.entries(before));
  const refused: string[] = [];
  for (const [path, text] of Object.entries(found.files)) {
    if (found.onlyAdds && kept.has(path)) continue;
    if (text !== null && fits(kept, path, text)) kept.set(path, text);
    else refused.push(abbreviate(path, 60));
  }
  const texts = Object.fromEntries(kept);
  if (canonicalJson(texts) !== canonicalJson(before)) {
    const state = { operation: found.operation, files: [...kept.keys()].sort() };
    await putKept(tx, keptCredentials, cluster, { state, body: { texts }, shown: {} });
  }
  if (refused.length === 0) return;
  throw new Error(
    `Not kept: ${refused.slice(0, 3).join(", ")}${refused.length > 3 ? " and more" : ""}. ` +
      `credentials/ holds up to ${MOST_FILES} text files with plain names, of 64 KiB each and 256 KiB in all. The rest are kept.`,
  );
}

/** Each is written back into every later attempt, which one bad path would keep from starting. */
function fits(kept: Map<string, string>, path: string, text: string): boolean {
  const others = [...kept].filter(([other]) => other !== path);
  const bytes = others.reduce((total, [, other]) => total + Buffer.byteLength(other), Buffer.byteLength(text));
  const isPlain = PATH.test(path) && !path.split("/").some((segment) => /^\.\.?$/.test(segment));
  const clashes = others.some(([other]) => other.startsWith(`${path}/`) || path.startsWith(`${other}/`));
  return isPlain && !clashes && others.length < MOST_FILES && bytes <= MOST_BYTES;
}
