import { z } from "zod";
import { API_VERSION, formatId, type ResourceId, timeSchema } from "../model/envelope.ts";
import { keys } from "../store/keys.ts";
import type { Head, Kind, Stored } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { discardParts } from "./loose.ts";
import type { Parts } from "./parts.ts";

export interface ArtifactFile {
  path: string;
  size: number;
  sha256: string;
}

/** What one attempt left. The record is named after the attempt's id, and outlives its operation's. */
export interface ArtifactSetState {
  cluster: string;
  operation: string;
  operationUid: string;
  attempt: number;
  /** A hash of the operation's main action. Retention counts the sets of each action apart. */
  action: string;
  /** The attempt's steps passed, so its files can be trusted to be whole. */
  isComplete: boolean;
  /** A later attempt succeeded, and carried over steps of this one. */
  isCarried?: boolean;
  /** The operation's spec, which decides who may read the files. If it is absent, only admins may. */
  spec?: object;
  /** The login that submitted the operation's roll-out, if it has one. */
  rolledOutBy?: string;
  time: number;
  parts: Parts;
}

export type ArtifactSet = Stored<ArtifactSetState>;

export const artifactTerms = {
  all: "all",
  ofCluster: (cluster: ResourceId): string => `cluster:${formatId(cluster)}`,
  ofOperation: (operation: ResourceId): string => `operation:${formatId(operation)}`,
};

/** The body lists the files in the order of their bytes. The record is encrypted, and with it the key of the parts. */
export const artifactSets: Kind<ArtifactSetState, ArtifactFile[]> = {
  kind: "ArtifactSet",
  plural: "artifactsets",
  apiVersion: API_VERSION,
  terms: ({ metadata: { namespace }, state }) => [
    artifactTerms.all,
    artifactTerms.ofCluster({ namespace, name: state.cluster }),
    artifactTerms.ofOperation({ namespace, name: state.operation }),
  ],
  isHidden: () => true,
};

/** Has retention look at the set's cluster. It forgets a cluster that has no artifacts left. */
function markClusterDue(tx: Transaction, { metadata, state }: Head<ArtifactSetState>): void {
  tx.command("ZADD", keys.dueArtifacts, 0, formatId({ namespace: metadata.namespace, name: state.cluster }));
}

/** The record must have been read. */
export function putArtifactSet(tx: Transaction, head: Head<ArtifactSetState>, files: ArtifactFile[]): void {
  tx.put(artifactSets, head, { body: files, shown: files });
  markClusterDue(tx, head);
}

export function eraseArtifactSet(tx: Transaction, set: ArtifactSet): void {
  tx.essential = true;
  tx.erase(artifactSets, set);
  if (!set.state.parts.isBorrowed) discardParts(tx, set.state.parts);
  markClusterDue(tx, set);
}

/** Reads the sets of an index, oldest first. The transaction commits only if none has been added. */
export async function readArtifactSets(store: Store, tx: Transaction, term: string): Promise<ArtifactSet[]> {
  const ids = await store.indexed(artifactSets, term);
  tx.requireEqual(["ZCARD", keys.index(artifactSets.plural, term)], ids.length);
  const sets = await Promise.all(ids.map((id) => tx.read(artifactSets, id)));
  return sets.filter((set) => set !== undefined);
}

/** A file, and where its bytes are. */
export interface StoredArtifact extends ArtifactFile {
  set: ArtifactSet;
  offset: number;
}

export async function artifactsIn(tx: Transaction, set: ArtifactSet): Promise<StoredArtifact[]> {
  let end = 0;
  return (await tx.readShown(artifactSets, set.metadata)).map((file) => {
    end += file.size;
    return { ...file, set, offset: end - file.size };
  });
}

export const artifactSchema = z
  .object({
    path: z.string(),
    size: z.int().meta({ description: "In bytes." }),
    sha256: z.string(),
    operation: z.string(),
    attempt: z.int(),
    time: timeSchema.meta({ description: "When it was kept." }),
    isComplete: z
      .boolean()
      .meta({ description: "False unless its attempt ran whole, so that the file may be partial." }),
  })
  .meta({ id: "Artifact" });

export type Artifact = z.infer<typeof artifactSchema>;

export function presentArtifact({ path, size, sha256, set }: StoredArtifact): Artifact {
  const { operation, attempt, time, isComplete } = set.state;
  return { path, size, sha256, operation, attempt, time: new Date(time).toISOString(), isComplete };
}
