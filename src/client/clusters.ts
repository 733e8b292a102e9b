import type { Host } from "../clusters/hosts/schema.ts";
import type { Cluster, ClusterRequest } from "../clusters/schema.ts";
import { LIMITS } from "../resources/limits.ts";
import { Collection, type List, type ListOptions } from "./collection.ts";

export type HostListOptions = Omit<ListOptions, "labelSelector">;

export class Clusters extends Collection<Cluster, ClusterRequest> {
  /** One page, in the inventory's order unless sorted otherwise. */
  async hosts(name: string, { signal, ...query }: HostListOptions = {}): Promise<List<Host>> {
    return (await this.transport.call<List<Host>>({ path: `${this.pathOf(name)}/hosts`, query, signal })).body;
  }

  /** Every page. */
  async allHosts(name: string, options: Omit<HostListOptions, "page" | "limit"> = {}): Promise<Host[]> {
    const hosts: Host[] = [];
    for (let page = 1; ; page++) {
      const { items, totalItems } = await this.hosts(name, { ...options, page, limit: LIMITS.pageSize });
      hosts.push(...items);
      if (page * LIMITS.pageSize >= totalItems) return hosts;
    }
  }
}
