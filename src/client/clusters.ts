import type { ClusterNamespace } from "../actions/helm/inspect/namespaces.ts";
import type { ValidateRequest, Validation } from "../actions/helm/inspect/validate.ts";
import type { Release, ReleaseSummary } from "../actions/helm/live/schema.ts";
import type { ReleaseId } from "../actions/helm/live/stored.ts";
import type { NodeList } from "../clusters/health/schema.ts";
import type { Host, HostKey, PinRequest } from "../clusters/hosts/schema.ts";
import type { InventoryDocument } from "../clusters/inventory/edit/schema.ts";
import type { OverrideList } from "../clusters/inventory/overrides.ts";
import type { Precheck } from "../clusters/kept/precheck.ts";
import type { Cluster, ClusterRequest } from "../clusters/schema.ts";
import type { ClusterVersions } from "../fleet/versions/schema.ts";
import { LIMITS } from "../model/limits.ts";
import type { ClusterImport, ImportedCluster } from "../service/apply/import-cluster.ts";
import type { ArtifactList } from "./artifacts.ts";
import { Collection, headersOfPatch, type List, type ListOptions, type Patch, pathSegment } from "./collection.ts";
import type { CallOptions } from "./transport.ts";

export type HostListOptions = Omit<ListOptions, "labelSelector" | "masks">;

export class Clusters extends Collection<Cluster, ClusterRequest> {
  /** Lets a cluster that has stopped following its definition start changes again. */
  resume(name: string, options: CallOptions = {}): Promise<Cluster> {
    return this.act(name, "resume", undefined, options);
  }

  /** Creates a cluster from an inventory's files, and a Secret for each credential. */
  async import(
    name: string,
    body: ClusterImport,
    { signal, ...query }: CallOptions & { dryRun?: boolean } = {},
  ): Promise<ImportedCluster> {
    return this.transport.json({ method: "POST", path: `${this.pathOf(name)}/import`, query, body, signal });
  }

  /** Its nodes, as they were last seen. */
  async nodes(name: string, { signal }: CallOptions = {}): Promise<NodeList["items"]> {
    return (await this.transport.json<NodeList>({ path: `${this.pathOf(name)}/nodes`, signal })).items;
  }

  /** The variables that are set in one place and overridden in another. */
  async overrides(name: string, { signal }: CallOptions = {}): Promise<OverrideList> {
    return this.transport.json({ path: `${this.pathOf(name)}/overrides`, signal });
  }

  /** One page, in the inventory's order unless sorted otherwise. */
  async hosts(name: string, { signal, ...query }: HostListOptions = {}): Promise<List<Host>> {
    return this.transport.json({ path: `${this.pathOf(name)}/hosts`, query, signal });
  }

  /** Returns the hosts from every page. */
  allHosts(name: string, { signal, ...query }: Omit<HostListOptions, "page" | "limit"> = {}): Promise<Host[]> {
    return this.#everyPage(`${this.pathOf(name)}/hosts`, query, signal);
  }

  /** Returns the inventory in the shape that `patchInventory` applies to. */
  async inventory(name: string, { signal }: CallOptions = {}): Promise<InventoryDocument> {
    return this.transport.json({ path: `${this.pathOf(name)}/inventory`, signal });
  }

  async patchInventory(
    name: string,
    body: Patch,
    { signal, ...query }: CallOptions & { dryRun?: boolean } = {},
  ): Promise<{ inventory: InventoryDocument; outcome: "configured" | "unchanged" }> {
    const call = { path: `${this.pathOf(name)}/inventory`, query, body, headers: headersOfPatch(body), signal };
    const answer = await this.transport.call<InventoryDocument>({ method: "PATCH", ...call });
    const outcome = answer.headers["clusterops-outcome"] === "unchanged" ? "unchanged" : "configured";
    return { inventory: answer.body, outcome };
  }

  /** Returns every pinned key, including those of jump hosts. */
  hostKeys(name: string, { signal }: CallOptions = {}): Promise<HostKey[]> {
    return this.#everyPage(`${this.pathOf(name)}/hostkeys`, {}, signal);
  }

  /** `host` is a name in the inventory, or ADDRESS:PORT. */
  async pinHostKey(name: string, host: string, body: PinRequest, { signal }: CallOptions = {}): Promise<HostKey> {
    const path = `${this.pathOf(name)}/hostkeys/${pathSegment(host)}`;
    return this.transport.json({ method: "PUT", path, body, signal, isRepeatable: true });
  }

  async forgetHostKey(name: string, host: string, { signal }: CallOptions = {}): Promise<HostKey> {
    const path = `${this.pathOf(name)}/hostkeys/${pathSegment(host)}`;
    return this.transport.json({ method: "DELETE", path, signal });
  }

  /** The kubeconfig includes credentials, so this needs the admin role. */
  async kubeconfig(name: string, { signal }: CallOptions = {}): Promise<string> {
    const response = await this.transport.open({ path: `${this.pathOf(name)}/kubeconfig`, signal });
    return this.transport.textOf(response, signal);
  }

  /** One page of the files that its operations left, newest first. The `name` option matches a substring of the path. */
  async artifacts(
    name: string,
    { signal, ...query }: Pick<ListOptions, "name" | "page" | "limit" | "signal"> = {},
  ): Promise<ArtifactList> {
    return this.transport.json({ path: `${this.pathOf(name)}/artifacts`, query, signal });
  }

  /** What the last precheck.yml found. */
  async precheck(name: string, { signal }: CallOptions = {}): Promise<Precheck> {
    return this.transport.json({ path: `${this.pathOf(name)}/precheck`, signal });
  }

  /** The Kubernetes versions that it can reach, with the hops and images on the way. */
  async versions(name: string, { signal }: CallOptions = {}): Promise<ClusterVersions> {
    return this.transport.json({ path: `${this.pathOf(name)}/versions`, signal });
  }

  /** Lists the Kubernetes namespaces of the managed cluster. */
  namespaces(name: string, { signal }: CallOptions = {}): Promise<ClusterNamespace[]> {
    return this.#everyPage(`${this.pathOf(name)}/namespaces`, {}, signal);
  }

  /** Every Helm release in the cluster, or in one of its namespaces. */
  releases(name: string, { signal, namespace }: CallOptions & { namespace?: string } = {}): Promise<ReleaseSummary[]> {
    return this.#everyPage(`${this.pathOf(name)}/releases`, { namespace }, signal);
  }

  async release(name: string, release: ReleaseId, { signal }: CallOptions = {}): Promise<Release> {
    const path = `${this.pathOf(name)}/releases/${pathSegment(release.namespace)}/${pathSegment(release.name)}`;
    return this.transport.json({ path, signal });
  }

  async validate(name: string, body: ValidateRequest = {}, { signal }: CallOptions = {}): Promise<Validation> {
    const call = { path: `${this.pathOf(name)}/validate`, body, signal, isRepeatable: true };
    return this.transport.json({ method: "POST", ...call });
  }

  async #everyPage<Item>(path: string, filter: object, signal: AbortSignal | undefined): Promise<Item[]> {
    const items: Item[] = [];
    for (let page = 1; ; page++) {
      const query = { ...filter, page, limit: LIMITS.pageSize };
      const body = await this.transport.json<List<Item>>({ path, query, signal });
      items.push(...body.items);
      if (page * LIMITS.pageSize >= body.totalItems) return items;
    }
  }
}
