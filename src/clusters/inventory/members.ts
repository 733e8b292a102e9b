// Half-way through a change, a cluster has other members than its inventory lists, and Kubespray must see those.
import { z } from "zod";
import { LIMITS } from "../../model/limits.ts";
import { writeInventory } from "./convert.ts";
import type { Group } from "./membership.ts";
import { readInventory } from "./read.ts";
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

/** Returns the inventory with these members, as YAML. `former` has the inventory that last listed each former host. */
export function withMembers(text: string, members: Members, former: ReadonlyMap<string, ResolvedInventory>): string {
  const read = readInventory(text, { keepsSpelling: true });
  if (read.faults.length > 0) return text;
  const { hostVariables, groups } = read;
  const edit = (name: string, change: (group: Group) => Partial<Group>): void => {
    const group = groups.get(name) ?? { hosts: [], children: [], variables: new Map() };
    groups.set(name, { ...group, ...change(group) });
  };
  const without = new Set(members.without);
  for (const name of groups.keys()) edit(name, ({ hosts }) => ({ hosts: hosts.filter((host) => !without.has(host)) }));
  for (const [host, past] of former) {
    if (hostVariables.has(host)) continue;
    hostVariables.set(host, past.layersOf(host));
    for (const { name } of past.groupsOf(host)) edit(name, ({ hosts }) => ({ hosts: [...hosts, host] }));
  }
  const resolved = resolveInventory(read).groups;
  const lists = { kube_control_plane: members.controlPlanes, "kube-master": members.controlPlanes, etcd: members.etcd };
  for (const [name, hosts] of Object.entries(lists)) {
    const present = resolved.get(name);
    if (!hosts || !present?.length) continue;
    // A group's own hosts come before its children's. The children stay if they can, since depth decides precedence.
    edit(name, ({ children }) => ({ hosts, children: present.every((host) => hosts.includes(host)) ? children : [] }));
  }
  return writeInventory(read);
}
