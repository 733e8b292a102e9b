// How a step that talks to its cluster's API server gets the kubeconfig.
import { clusters } from "../clusters/kind.ts";
import type { FoundKubeconfig } from "../clusters/kubeconfig/find.ts";
import { keptKubeconfigText } from "../clusters/kubeconfig/kept.ts";
import { KUBECONFIG_FILE } from "../releases/job.ts";
import type { ClusterContext, StartFiles } from "./action-type.ts";

const REFERRED_KUBECONFIG = "kubeconfig-ref";

/** One that a reference names is frozen at submission. A kept one is fixed when the attempt starts. */
export async function frozenKubeconfig(found: FoundKubeconfig | undefined): Promise<StartFiles & { name: string }> {
  if (found?.origin !== "kubeconfRef") return { files: [], secrets: [], name: KUBECONFIG_FILE };
  const { file, secrets } = await found.asFile(REFERRED_KUBECONFIG);
  return { files: [file], secrets, name: file.name };
}

export async function keptKubeconfigAtStart({ tx, cluster }: ClusterContext): Promise<StartFiles> {
  const hasReference = (await tx.read(clusters, cluster))?.state.kubeconfRef !== undefined;
  const text = hasReference ? undefined : await keptKubeconfigText(tx, cluster);
  if (text === undefined) return { files: [], secrets: [] };
  return { files: [{ folder: "auth", name: KUBECONFIG_FILE, text }], secrets: [text] };
}

/** With hosts, an earlier operation or step may yet leave one. */
export async function mayGetKubeconfig({ tx, cluster }: ClusterContext): Promise<boolean> {
  const state = (await tx.read(clusters, cluster))?.state;
  return !state || (state.kubeconfRef ?? state.inventoryHash ?? state.hostsConfRef) !== undefined;
}
