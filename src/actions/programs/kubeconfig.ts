import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type KubeconfigSettings, readKubeconfig } from "../../clusters/kubeconfig/read.ts";
import type { ApiRoute, Bastion } from "../../clusters/kubeconfig/tunnel.ts";
import { messageOf } from "../../model/problem.ts";
import type { Kubeconfig } from "../../platform/kubernetes/kubeconfig.ts";
import { ReleaseFailure } from "../helm/release/failure.ts";
import { freshFileFor, KUBECONFIG_FILE } from "../helm/release/job.ts";
import type { Reach } from "../ssh/program/reach.ts";

export interface ClusterLogin {
  /** The kubeconfig's file name in the auth folder. */
  kubeconfigFile: string;
  settings: KubeconfigSettings;
  bastion?: { route: ApiRoute; reach: Reach };
}

export function bastionIn({ bastion }: ClusterLogin): Bastion | undefined {
  if (!bastion) return undefined;
  // Loaded only here, since ssh2 is slow to load.
  const credentials: Bastion["credentials"] = async () =>
    (await import("../ssh/program/reach.ts")).dialerOptionsFor(bastion.reach);
  return { route: bastion.route, credentials };
}

/** Reads the kubeconfig and checks it again, since an earlier operation or step may have left it after submission. */
export async function kubeconfigOf({ settings, kubeconfigFile }: ClusterLogin): Promise<Kubeconfig> {
  const { AUTH_DIR = "", CONF_DIR = "" } = process.env;
  // kubeconfig.yml leaves a fresh one for the later steps of its own attempt.
  const fresh = [KUBECONFIG_FILE, kubeconfigFile].map((name) => join(AUTH_DIR, freshFileFor(name)));
  // A hook may leave a kubeconfig here, as kubean's do. It does not override a kubeconfRef.
  const left = kubeconfigFile === KUBECONFIG_FILE ? [join(CONF_DIR, ".kube", "config")] : [];
  const path = [...left, ...fresh].find(existsSync) ?? join(AUTH_DIR, kubeconfigFile);
  const text = await readFile(path, "utf8").catch(() => {
    throw new ReleaseFailure("NoKubeconfig", "The cluster has no kubeconfig. Give it one, or run kubeconfig.yml.");
  });
  try {
    return readKubeconfig(text, settings);
  } catch (error) {
    throw new ReleaseFailure("KubeconfigRefused", messageOf(error));
  }
}
