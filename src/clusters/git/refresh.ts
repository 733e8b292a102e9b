import { formatId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { type Fault, Problem, unavailable, unlessProblem } from "../../model/problem.ts";
import { GitRefusal } from "../../sources/git/failures.ts";
import { repositoryPath } from "../../sources/git/schema.ts";
import { type GitContext, revisionOf } from "../../sources/git/snapshot.ts";
import { oncePerTransaction } from "../../store/once.ts";
import { readFolder } from "../inventory/read-folder.ts";
import { adoptCredentials } from "../kept/credentials.ts";
import { putKept } from "../kept/record.ts";
import { clusters } from "../kind.ts";
import type { InventoryGit } from "../schema.ts";
import { type ClusterOwner, gitInventories, readGitInventory } from "./copy.ts";
import { fetchFolder } from "./files.ts";

/** A plan needs what Git has now. A comparison makes do with the last copy, and a status never asks Git. */
export type Freshness = "required" | "ifReachable" | "stored";

/** The operations of one request are planned side by side, and must write the copy only once. */
const refreshOnce = oncePerTransaction<Fault[]>();

/** Brings the cluster's copy up to date within the transaction. An outage is a 503 Problem. */
export async function refreshGitInventory(
  context: GitContext,
  cluster: ClusterOwner,
  freshness: Freshness,
): Promise<Fault[]> {
  const { tx } = context;
  const source = cluster.state.inventoryGit;
  if (!source) return [];
  if (freshness === "stored") {
    if (await readGitInventory(tx, cluster)) return [];
    throw unavailable("GitUnavailable", "The cluster's inventory has not been read from Git yet.");
  }
  const key = `${formatId(cluster.metadata)} ${canonicalJson(source)}`;
  const refresh = refreshOnce(tx, key, () => copyFolder(context, cluster, source).catch(asFaults));
  return freshness === "required" ? refresh : ((await refresh.catch(unlessProblem)) ?? []);
}

function asFaults(error: unknown): Fault[] {
  if (!(error instanceof GitRefusal)) throw error;
  const { field, message, missing } = error;
  return [{ path: "spec.cluster", message: `Its inventoryGit.${field}: ${message}`, missing }];
}

async function copyFolder(context: GitContext, cluster: ClusterOwner, source: InventoryGit): Promise<Fault[]> {
  const [{ store, tx }, { metadata }] = [context, cluster];
  // Read first, so that a slower request cannot replace a newer copy: its transaction would run again.
  const known = await readGitInventory(tx, cluster);
  const revision = await revisionOf(context, source, metadata);
  if (known?.id === revision.id) return [];
  const { commit, files } = await fetchFolder(revision, repositoryPath(source.path ?? "") ?? "");
  try {
    const { folder, credentials } = readFolder(files, source.file);
    if (Object.keys(credentials).length > 0) await adoptCredentials(tx, metadata, credentials);
    // These are the hashes of the same files in a spec, so moving an inventory to Git changes no digest.
    const hashes = clusters.summarize(folder, (text) => store.hash(text));
    const state = { ...hashes, source: canonicalJson(source), id: revision.id, commit, operation: "" };
    await putKept(tx, gitInventories, metadata, { state, body: folder, shown: {} });
    return [];
  } catch (error) {
    if (!(error instanceof Problem) || error.status !== 422) throw error;
    return error.errors.map(({ path, message, cause }) => {
      const file = cause ? "" : path.replace(/^spec\.inventory\w*Files\W*|"\]$/g, "");
      const place = `The inventory's folder at commit ${commit.slice(0, 12)}`;
      return { path: "spec.cluster", message: `${place}: ${file && `${file} `}${message}` };
    });
  }
}
