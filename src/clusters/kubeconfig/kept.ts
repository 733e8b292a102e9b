import { API_VERSION, newMetadata, type ResourceId } from "../../resources/envelope.ts";
import type { Kind } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { clusters } from "../kind.ts";
import { parseKubeconfig } from "./read.ts";

/** What may be shown of a kept kubeconfig. */
export interface KeptKubeconfig {
  version: string;
  server: string;
  /** The operation that left it. */
  operation: string;
  time: string;
}

/** One for each cluster, under the cluster's name. No route lists or watches them. */
export const keptKubeconfigs: Kind<KeptKubeconfig, { text?: string }> = {
  kind: "KeptKubeconfig",
  plural: "kubeconfigs",
  apiVersion: API_VERSION,
  isHidden: () => true,
};

/** Throws `KubeconfigRefused` for a text that is no kubeconfig. Whether it is safe is judged at each use. */
export async function keepKubeconfig(
  { store, tx }: { store: Store; tx: Transaction },
  cluster: ResourceId,
  { text, operation }: { text: string; operation: string },
): Promise<void> {
  const { server } = parseKubeconfig(text).cluster;
  const [owner, known] = await Promise.all([tx.read(clusters, cluster), tx.read(keptKubeconfigs, cluster)]);
  if (!owner) return;
  const state = { version: store.hash(text), server, operation, time: new Date().toISOString() };
  const metadata = known?.metadata ?? newMetadata({ namespace: cluster.namespace, name: cluster.name }, {});
  tx.put(keptKubeconfigs, { metadata, state }, { body: { text }, shown: {} });
  tx.touch(clusters, cluster);
}

export async function forgetKubeconfig(tx: Transaction, cluster: ResourceId): Promise<void> {
  const known = await tx.read(keptKubeconfigs, cluster);
  if (!known) return;
  tx.erase(keptKubeconfigs, known);
  tx.touch(clusters, cluster);
}

export async function keptKubeconfigText(tx: Transaction, cluster: ResourceId): Promise<string | undefined> {
  return (await tx.read(keptKubeconfigs, cluster)) && (await tx.readBody(keptKubeconfigs, cluster)).text;
}
