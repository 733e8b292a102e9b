import type { ResolvedInventory } from "../clusters/inventory/resolve.ts";

/** What of a cluster Kubespray cannot change freely. The lists are in the inventory's order. */
export interface Layout {
  controlPlanes: string[];
  etcd: string[];
  version?: string;
}

export function controlPlanesOf({ groups }: ResolvedInventory): string[] {
  return [...new Set([...(groups.get("kube_control_plane") ?? []), ...(groups.get("kube-master") ?? [])])];
}

export function kubeVersionOf(inventory: ResolvedInventory): unknown {
  const [host = inventory.hosts[0]] = controlPlanesOf(inventory);
  return host === undefined ? undefined : inventory.variableOf(host, "kube_version");
}

export function layoutOf(inventory: ResolvedInventory): Layout {
  const version = kubeVersionOf(inventory);
  return {
    controlPlanes: controlPlanesOf(inventory),
    etcd: [...(inventory.groups.get("etcd") ?? [])],
    version: typeof version === "string" || typeof version === "number" ? plainVersion(String(version)) : undefined,
  };
}

/** `v1.33.1+k3s1` is 1.33.1. A template is no version, and neither is the 1.3 that YAML makes of 1.30. */
export function plainVersion(text: string): string | undefined {
  return /^\s*v?(\d{1,3}\.\d{2,3}(?:\.\d{1,4})?)(?![\d.])/.exec(text)?.[1];
}
