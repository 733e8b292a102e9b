// Half-way through a change, a cluster has other members than its inventory lists, and Kubespray must see those.
import { z } from "zod";
import { canonicalJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { toJson } from "../../platform/yaml/yaml-values.ts";
import { membersOf, withKubesprayGroups } from "./kubespray.ts";
import type { Group, Variables } from "./membership.ts";
import type { Inventory } from "./read.ts";
import { type ResolvedInventory, resolveInventory } from "./resolve.ts";

const hostsSchema = z.array(z.string().min(1).max(253)).max(LIMITS.hosts).optional();

export const membersSchema = z
  .strictObject({
    without: hostsSchema.meta({ description: "Hosts of the inventory to leave out." }),
    former: hostsSchema.meta({ description: "Hosts that have left it, with the groups and variables that they had." }),
    controlPlanes: hostsSchema.meta({ description: "The hosts of kube_control_plane, in order." }),
    etcd: hostsSchema.meta({ description: "The hosts of etcd, in order." }),
  })
  .meta({ id: "Members", description: "How the operation's inventory differs from the cluster's." });

export type Members = z.infer<typeof membersSchema>;

/** An inventory with its `group_vars/` and `host_vars/`. */
export interface InventoryWithFiles {
  inventory: Inventory;
  files: Record<string, string>;
}

export interface Regrouped {
  inventory: Inventory;
  /** By host, the variables that it had before and no longer gets from `inventory`. */
  lost: Map<string, Variables>;
}

const LOGIN = /^ansible_(?:(?:ssh_|become_)?(?:user|pass|password)|(?:ssh_)?(?:port|private_key_file)|ssh_\w*args)$/;

/** Returns the inventory with these members. `former` has the inventory that last listed each former host. */
export function withMembers(
  { inventory: written, files }: InventoryWithFiles,
  members: Members,
  former: ReadonlyMap<string, ResolvedInventory>,
): Regrouped {
  const resolve = (inventory: Inventory): ResolvedInventory =>
    resolveInventory(inventory, files, { keepsSpelling: true });
  const before = resolve(written);
  const without = new Set(members.without);
  const stays = (host: string): boolean => !without.has(host);
  const nodes = new Set(membersOf(before, "k8s_cluster", "etcd"));
  const returning = [...former].filter(([host]) => !nodes.has(host));

  const groups = new Groups(written);
  for (const name of written.groups.keys()) groups.edit(name, ({ hosts }) => ({ hosts: hosts.filter(stays) }));
  for (const [host, past] of returning) groups.rejoin(host, past);
  groups.order(members);
  const hosts = [...new Set([...written.hosts.filter(stays), ...returning.map(([host]) => host)])];
  const hostVariables = new Map(hosts.map((host) => [host, written.hostVariables.get(host) ?? []]));
  const inventory = { ...written, hosts, hostVariables, groups: groups.holding(hosts) };

  const after = resolve(inventory);
  const lost = new Map<string, Variables>();
  // Only these can have left a group, or be in one whose precedence has changed.
  for (const host of membersOf(before, "kube_control_plane", "etcd").filter(stays))
    lost.set(host, missingFrom(variablesOf(after, host), variablesOf(before, host)));
  for (const [host, past] of returning) {
    const has = variablesOf(after, host);
    const gained = [...has.keys()].filter((name) => LOGIN.test(name)).map((name) => [name, null] as const);
    // Ansible takes null for unset. What the inventory still says of the host itself is newer than its past.
    const own = (hostVariables.get(host) ?? []).flatMap((layer) => [...layer]);
    lost.set(host, missingFrom(has, new Map([...gained, ...variablesOf(past, host), ...own])));
  }
  return { inventory, lost };
}

function variablesOf(inventory: ResolvedInventory, host: string): Variables {
  const layers = withKubesprayGroups(inventory).layersOf(host);
  return new Map(layers.flatMap((layer) => [...layer]));
}

function missingFrom(has: Variables, wanted: Variables): Variables {
  const isSame = (one: unknown, other: unknown): boolean =>
    one === other || canonicalJson(toJson(one)) === canonicalJson(toJson(other));
  return new Map([...wanted].filter(([name, value]) => !has.has(name) || !isSame(has.get(name), value)));
}

/** A copy of an inventory's groups, to edit. */
class Groups {
  readonly #groups: Map<string, Group>;

  constructor({ groups }: Inventory) {
    this.#groups = new Map(groups);
  }

  edit(name: string, change: (group: Group) => Partial<Group>): void {
    const group = this.#groups.get(name) ?? { hosts: [], children: [], variables: new Map() };
    this.#groups.set(name, { ...group, ...change(group) });
  }

  /** A group's own hosts come before its children's, so the host joins a parent only if no child brings it there. */
  rejoin(host: string, past: ResolvedInventory): void {
    const names = past.groupsOf(host).map(({ name }) => name);
    const isDirect = (name: string): boolean => past.declared.get(name)?.hosts.includes(host) ?? false;
    for (const name of [...names.filter(isDirect), ...names.filter((each) => !isDirect(each))]) {
      if (!this.#hostsIn(name).has(host)) this.edit(name, ({ hosts }) => ({ hosts: [...hosts, host] }));
    }
  }

  order({ controlPlanes, etcd }: Members): void {
    if (controlPlanes) {
      const byOldName = this.#hostsIn("kube-master");
      const remaining = controlPlanes.filter((host) => byOldName.has(host));
      if (byOldName.size > 0) this.#fill("kube-master", remaining);
      // Kubespray would fill this group from the old one in the order of `all`.
      this.#fill("kube_control_plane", controlPlanes);
    }
    // With no such group, Kubespray runs etcd on the control planes.
    const isImplied = this.#hostsIn("etcd").size === 0 && etcd?.join() === controlPlanes?.join();
    if (etcd && !isImplied) this.#fill("etcd", etcd);
  }

  /** Returns the groups, linked as Ansible will link them. A host that has left all of its groups is `ungrouped`. */
  holding(hosts: string[]): Map<string, Group> {
    const named = [...this.#groups].filter(([name]) => name !== "all" && name !== "ungrouped");
    const grouped = new Set(named.flatMap(([, group]) => group.hosts));
    const nested = new Set([...this.#groups.values()].flatMap(({ children }) => children));
    const loose = named.map(([name]) => name).filter((name) => !nested.has(name));
    this.edit("all", ({ children }) => ({ children: [...children, ...loose] }));
    this.edit("ungrouped", () => ({ hosts: hosts.filter((host) => !grouped.has(host)) }));
    return this.#groups;
  }

  /** A child stays unless it would bring another host. The group's own hosts come first, so they set the order. */
  #fill(name: string, hosts: string[]): void {
    const fits = (child: string): boolean => [...this.#hostsIn(child)].every((host) => hosts.includes(host));
    this.edit(name, ({ children }) => ({ hosts: [...new Set(hosts)], children: children.filter(fits) }));
  }

  #hostsIn(name: string): Set<string> {
    const family = new Set([name]);
    for (const relative of family) for (const child of this.#groups.get(relative)?.children ?? []) family.add(child);
    return new Set([...family].flatMap((relative) => this.#groups.get(relative)?.hosts ?? []));
  }
}
