import type { ObjectRights } from "../access/objects.ts";
import { KubernetesApi } from "../platform/kubernetes/api.ts";
import { kubernetesSources } from "../platform/kubernetes/sources.ts";
import type { OutsideSources } from "../sources/reference.ts";
import { NO_OUTSIDE_SOURCES } from "../sources/source-reader.ts";
import type { Config } from "./config.ts";
import type { Shutdown } from "./shutdown.ts";

/** Returns undefined unless a setting asks for Kubernetes, even if a kubeconfig is present. */
export async function openKubernetes(config: Config, shutdown: Shutdown): Promise<KubernetesApi | undefined> {
  if (config.runner !== "kubernetes" && !config.sourceNamespaces?.length && !config.customResources) return undefined;
  const api = await KubernetesApi.fromEnvironment();
  shutdown.add(() => api.close());
  return api;
}

export function jobNamespaceOf(config: Config, api: KubernetesApi): string {
  return config.jobNamespace ?? api.defaultNamespace;
}

export function objectRightsOf(config: Config, api: KubernetesApi | undefined): ObjectRights | undefined {
  if (!api || !config.customResources) return undefined;
  const kubeanSources = config.sourceNamespaces ?? [jobNamespaceOf(config, api)];
  const namespaces = config.customResourceNamespaces ?? kubeanSources;
  return { namespaces, kubeanSources, grants: config.customResourceGrants };
}

/** A namespace whose objects are served is a source too, since their references stay within it. */
export function sourceNamespacesOf(config: Config, api: KubernetesApi): string[] {
  const named = config.sourceNamespaces ?? [jobNamespaceOf(config, api)];
  return [...new Set([...named, ...(objectRightsOf(config, api)?.namespaces ?? [])])];
}

export function outsideSourcesOf(config: Config, api: KubernetesApi | undefined): OutsideSources {
  return api ? kubernetesSources(api, sourceNamespacesOf(config, api)) : NO_OUTSIDE_SOURCES;
}
