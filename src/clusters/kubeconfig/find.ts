import type { ResourceId } from "../../model/envelope.ts";
import { conflict } from "../../model/problem.ts";
import { sha256Of } from "../../model/sha256.ts";
import type { KubernetesApi } from "../../platform/kubernetes/api.ts";
import type { RunnerName } from "../../runners/runner.ts";
import type { OutsideSources, Reference } from "../../sources/reference.ts";
import { type Source, storableSource } from "../../sources/source.ts";
import { SourceReader, type Unresolved } from "../../sources/source-reader.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { clusters, requireCluster } from "../kind.ts";
import { bastionOf, findApiRoute } from "./bastion.ts";
import { connectTo } from "./client.ts";
import { keptKubeconfigs, keptKubeconfigText } from "./kept.ts";
import { type KubeconfigSettings, readKubeconfig } from "./read.ts";

export const NO_KUBECONFIG = "has no kubeconfig. Give it one, or run kubeconfig.yml on it.";

export interface FoundKubeconfig extends Source {
  origin: "kubeconfRef" | "kept";
}

interface Reading {
  tx: Transaction;
  reader: SourceReader;
}

/** Returns the newer of a cluster's kubeconfRef and the kubeconfig that a run left, or undefined if it has neither. */
export async function findKubeconfig(
  context: Reading,
  cluster: ResourceId,
): Promise<FoundKubeconfig | Unresolved | undefined> {
  const { tx } = context;
  const [referred, kept] = await Promise.all([findReferred(context, cluster), tx.read(keptKubeconfigs, cluster)]);
  if (referred && kept?.state.replaces !== markOf(referred)) return referred;
  const load = async (): Promise<string> => (await keptKubeconfigText(tx, cluster)) ?? "";
  return kept && { ...storableSource(kept.state.version, load), origin: "kept" };
}

/** What the cluster's kubeconfRef leads to, if it has one. */
export async function findReferred(
  { tx, reader }: Reading,
  cluster: ResourceId,
): Promise<FoundKubeconfig | Unresolved | undefined> {
  const reference = (await tx.read(clusters, cluster))?.state.kubeconfRef;
  return reference && follow(reader, reference, cluster);
}

/** Returns a hash of the referenced kubeconfig's version that is safe in a file name. */
export function markOf(referred: Source | Unresolved): string {
  return "version" in referred ? sha256Of(referred.version).slice(0, 16) : "missing";
}

/** Tries a Secret and then a ConfigMap, which is where kubean keeps the kubeconfig. */
async function follow(
  reader: SourceReader,
  reference: Reference,
  cluster: ResourceId,
): Promise<FoundKubeconfig | Unresolved> {
  const secret = await reader.find("Secret", reference, cluster, "config");
  const found =
    "unresolved" in secret && secret.missing ? await reader.find("ConfigMap", reference, cluster, "config") : secret;
  if ("version" in found) return { ...found, origin: "kubeconfRef" };
  const { unresolved } = found.missing ? reader.notFound("Secret or ConfigMap", reference, cluster) : found;
  return { unresolved: `${unresolved} The cluster takes its kubeconfig from there.` };
}

export interface KubeconfigContext {
  store: Store;
  outside: OutsideSources;
  settings: KubeconfigSettings & { runner: RunnerName };
}

/** Returns the kubeconfig's text, unchecked. Throws a 404 for an unknown cluster, or the 409 `NoKubeconfig`. */
export function loadKubeconfigOf({ store, outside }: KubeconfigContext, cluster: ResourceId): Promise<string> {
  return store.transact(async (tx) => {
    await requireCluster(tx, cluster);
    const found = await findKubeconfig({ tx, reader: new SourceReader(store, tx, outside) }, cluster);
    if (found && "version" in found) return found.load();
    throw conflict("NoKubeconfig", found?.unresolved ?? `Cluster "${cluster.name}" ${NO_KUBECONFIG}`);
  });
}

/** Runs `work` with a client for a managed cluster. Throws what `loadKubeconfigOf` does, and `KubeconfigRefused`. */
export async function withCluster<Result>(
  context: KubeconfigContext,
  cluster: ResourceId,
  work: (api: KubernetesApi) => Promise<Result>,
): Promise<Result> {
  const { store, outside, settings } = context;
  const kubeconfig = readKubeconfig(await loadKubeconfigOf(context, cluster), settings);
  const bastion = await store.transact(async (tx) => {
    const reading = { store, tx, reader: new SourceReader(store, tx, outside), settings, cluster };
    return bastionOf(reading, await findApiRoute(reading));
  });
  const api = connectTo(kubeconfig, settings, bastion);
  try {
    return await work(api);
  } finally {
    api.close();
  }
}
