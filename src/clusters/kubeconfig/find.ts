import type { KubernetesApi } from "../../kubernetes/api.ts";
import type { ResourceId } from "../../resources/envelope.ts";
import { conflict } from "../../resources/problem.ts";
import type { OutsideSources, Reference } from "../../sources/reference.ts";
import { type Source, storableSource } from "../../sources/source.ts";
import { SourceReader, type Unresolved } from "../../sources/source-reader.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { clusters, requireCluster } from "../kind.ts";
import { connectTo } from "./client.ts";
import { keptKubeconfigs, keptKubeconfigText } from "./kept.ts";
import { type KubeconfigSettings, readKubeconfig } from "./read.ts";

export const NO_KUBECONFIG = "has no kubeconfig. Set its kubeconfRef, or run kubeconfig.yml on it.";

export interface FoundKubeconfig extends Source {
  origin: "kubeconfRef" | "kept";
}

/** A cluster's kubeconfRef beats the one that a run left. Nothing, if it has neither. */
export async function findKubeconfig(
  { tx, reader }: { tx: Transaction; reader: SourceReader },
  cluster: ResourceId,
): Promise<FoundKubeconfig | Unresolved | undefined> {
  const reference = (await tx.read(clusters, cluster))?.state.kubeconfRef;
  if (reference) return follow(reader, reference, cluster);
  const kept = await tx.read(keptKubeconfigs, cluster);
  const load = async (): Promise<string> => (await keptKubeconfigText(tx, cluster)) ?? "";
  return kept && { ...storableSource(kept.state.version, load), origin: "kept" };
}

/** kubean keeps it in a ConfigMap. */
async function follow(
  reader: SourceReader,
  reference: Reference,
  cluster: ResourceId,
): Promise<FoundKubeconfig | Unresolved> {
  const isAbsent = ({ unresolved }: Unresolved): boolean => unresolved.startsWith("There is no Secret");
  const secret = await reader.find("Secret", reference, cluster, "config");
  const found =
    "unresolved" in secret && isAbsent(secret) ? await reader.find("ConfigMap", reference, cluster, "config") : secret;
  if ("version" in found) return { ...found, origin: "kubeconfRef" };
  const unresolved = found.unresolved.replace("There is no ConfigMap", "There is no Secret or ConfigMap");
  return { unresolved: `${unresolved} The cluster's kubeconfRef names it.` };
}

export interface KubeconfigContext {
  store: Store;
  outside: OutsideSources;
  settings: KubeconfigSettings;
}

/** The user's own text, unchecked. Throws a 404 for no such cluster, and the 409 `NoKubeconfig`. */
export function loadKubeconfigOf({ store, outside }: KubeconfigContext, cluster: ResourceId): Promise<string> {
  return store.transact(async (tx) => {
    await requireCluster(tx, cluster);
    const found = await findKubeconfig({ tx, reader: new SourceReader(store, tx, outside) }, cluster);
    if (found && "version" in found) return found.load();
    throw conflict("NoKubeconfig", found?.unresolved ?? `Cluster "${cluster.name}" ${NO_KUBECONFIG}`);
  });
}

/** Lends a client for a managed cluster. Throws what `loadKubeconfigOf` does, and `KubeconfigRefused`. */
export async function withCluster<Result>(
  context: KubeconfigContext,
  cluster: ResourceId,
  work: (api: KubernetesApi) => Promise<Result>,
): Promise<Result> {
  const api = connectTo(readKubeconfig(await loadKubeconfigOf(context, cluster), context.settings), context.settings);
  try {
    return await work(api);
  } finally {
    api.close();
  }
}
