import type { JsonObject } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { tooLarge } from "../../model/problem.ts";
import { toJson } from "../../platform/yaml/yaml-values.ts";
import type { Spelling } from "../ansible-yaml.ts";
import type { Group, Variables } from "./membership.ts";
import { type Inventory, readInventory } from "./read.ts";
import { VariableFiles } from "./variable-files.ts";

const PRIORITY = "ansible_group_priority";

/** Where a mapping of variables was written. Without a group, it is a host's own. */
interface Origin {
  source: "inventory" | "file";
  path?: string;
  group?: string;
}

/** An inventory as a playbook sees it. It is shared between plans, so nothing in it may be changed. */
export interface ResolvedInventory {
  /** In the order of their first appearance. */
  hosts: readonly string[];
  /** Ansible's `groups`: each group's hosts at any depth, in its order. Always with `all` and `ungrouped`. */
  groups: ReadonlyMap<string, readonly string[]>;
  /** Each group as it was written, with its direct members. */
  declared: ReadonlyMap<string, Group>;
  /** Every group but `all` that holds the host, at any depth, with its place in that group. */
  groupsOf(host: string): { name: string; index: number }[];
  /** A host's variables, merged. Templates are not expanded. */
  variablesOf(host: string): JsonObject;
  /** The mappings that a host's variables are merged from, highest precedence last. Hosts share most of them. */
  layersOf(host: string): Variables[];
  /** Returns undefined for a layer of extra variables. */
  originOf(layer: Variables): Origin | undefined;
  /** The files of variables that apply to no host. */
  unusedFiles(): string[];
  /** Returns one variable, which costs far less than `variablesOf`. */
  variableOf(host: string, name: string): unknown;
  /** Returns the inventory with extra variables that override all others, as `-e` does. */
  withVariables(variables: Variables): ResolvedInventory;
  /** Returns one extra variable. A play's own keywords, such as `hosts` and `serial`, see no other variables. */
  extraVariableOf(name: string): unknown;
  /** Returns the inventory after `group_by` has added some groups' hosts to others. Cached for each `sources`. */
  withGroupsMadeFrom(sources: GroupSources): ResolvedInventory;
}

/** For each group, the groups whose hosts join it. */
export type GroupSources = Readonly<Record<string, readonly string[]>>;

/** Gives each host its groups and its variables, in Ansible's order of precedence. The inventory has no cycle. */
export function resolveInventory(
  inventory: Inventory,
  files: Record<string, string> = {},
  options?: Spelling,
): ResolvedInventory {
  return resolveWith(inventory, new VariableFiles(files, options));
}

function resolveWith(inventory: Inventory, beside: VariableFiles): ResolvedInventory {
  const { hosts, groups: declared, hostVariables } = inventory;
  const groups = membersOf(declared);
  const places = new Map(hosts.map((host): [string, { name: string; index: number }[]] => [host, []]));
  for (const [name, members] of groups) {
    if (name !== "all") for (const [index, host] of members.entries()) places.get(host)?.push({ name, index });
  }
  const ranks = new Map(byPrecedence(declared).map((name, rank) => [name, rank]));
  const inline = new Map(
    [...declared].map(([name, { variables }]) => [name, new Map([...variables].filter(([key]) => key !== PRIORITY))]),
  );
  const groupsOf: ResolvedInventory["groupsOf"] = (host) => places.get(host) ?? [];
  const layersOf = (host: string): Variables[] => {
    const ranked = ["all", ...groupsOf(host).map(({ name }) => name)];
    ranked.sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0));
    return [
      ...ranked.flatMap((group) => inline.get(group) ?? []),
      ...ranked.flatMap((group) => beside.layersOf("group_vars", group)),
      ...(hostVariables.get(host) ?? []),
      ...beside.layersOf("host_vars", host),
    ];
  };
  const groupOf = new Map<Variables, string>([...inline].map(([group, layer]) => [layer, group]));
  const layers = new Map<string, Variables[]>();
  const regrouped = new WeakMap<GroupSources, ResolvedInventory>();
  const regroup = (sources: GroupSources): ResolvedInventory => {
    const known = regrouped.get(sources) ?? resolveWith(withMadeGroups(inventory, groups, sources), beside);
    regrouped.set(sources, known);
    return known;
  };
  const under = (extra: Variables[]): ResolvedInventory => {
    const strongestLast = (host: string): Variables[] => {
      const own = layers.get(host) ?? layersOf(host).filter((layer) => layer.size > 0);
      if (hostVariables.has(host)) layers.set(host, own);
      return [...own, ...extra];
    };
    return {
      hosts,
      groups,
      declared,
      groupsOf,
      layersOf: strongestLast,
      unusedFiles: () => beside.unusedBeside(new Set(hosts.flatMap(strongestLast))),
      originOf: (layer) =>
        extra.includes(layer)
          ? undefined
          : (beside.originOf(layer) ?? { source: "inventory", group: groupOf.get(layer) }),
      // A stronger value replaces a weaker one whole: Ansible does not merge mappings.
      variablesOf: (host) => toJson(new Map(strongestLast(host).flatMap((layer) => [...layer]))) as JsonObject,
      variableOf: (host, name) =>
        toJson(
          strongestLast(host)
            .findLast((layer) => layer.has(name))
            ?.get(name),
        ),
      withVariables: (variables) => under([...extra, variables]),
      extraVariableOf: (name) => toJson(extra.findLast((layer) => layer.has(name))?.get(name)),
      withGroupsMadeFrom: (sources) => extra.reduce((base, layer) => base.withVariables(layer), regroup(sources)),
    };
  };
  return under([]);
}

/** A new group is a child of `all`. Hosts join a group in the inventory's order, after those that it has. */
function withMadeGroups(inventory: Inventory, members: Map<string, string[]>, sources: GroupSources): Inventory {
  const groups = new Map(inventory.groups);
  for (const [name, from] of Object.entries(sources)) {
    const [present, wanted] = [new Set(members.get(name)), new Set(from.flatMap((other) => members.get(other) ?? []))];
    const joining = (members.get("all") ?? []).filter((host) => wanted.has(host) && !present.has(host));
    if (joining.length === 0) continue;
    const [all, group] = [groups.get("all"), groups.get(name)];
    if (all && !group) groups.set("all", { ...all, children: [...all.children, name] });
    const hosts = [...(group?.hosts ?? []), ...joining];
    groups.set(name, { children: [], variables: new Map(), ...group, hosts });
  }
  return { ...inventory, groups };
}

export const NO_HOSTS = resolveInventory(readInventory(""));

/** A group lists its own hosts first, and then those of its descendants, level by level. */
function membersOf(groups: Map<string, Group>): Map<string, string[]> {
  const resolved = new Map<string, string[]>();
  let steps = 0;
  for (const name of groups.keys()) {
    const [family, members] = [new Set([name]), new Set<string>()];
    // A set's iterator also visits what is added meanwhile.
    for (const relative of family) {
      const { hosts: direct = [], children = [] } = groups.get(relative) ?? {};
      for (const host of direct) members.add(host);
      for (const child of children) family.add(child);
      steps += direct.length + children.length;
    }
    if (steps > LIMITS.values) throw tooLarge(`With nesting resolved, its groups have over ${LIMITS.values} members.`);
    resolved.set(name, [...members]);
  }
  return resolved;
}

/** Sorts groups by precedence, lowest first: by greatest depth below `all`, then by priority, then by name. */
function byPrecedence(groups: Map<string, Group>): string[] {
  const depths = new Map<string, number>();
  let level = new Set(["all"]);
  for (let depth = 0; level.size > 0; depth++) {
    for (const name of level) depths.set(name, depth);
    level = new Set([...level].flatMap((name) => groups.get(name)?.children ?? []));
  }
  const depthOf = (name: string): number => depths.get(name) ?? 0;
  const priorityOf = (name: string): number => Number(groups.get(name)?.variables.get(PRIORITY) ?? 1);
  return [...groups.keys()].sort(
    (a, b) => depthOf(a) - depthOf(b) || priorityOf(a) - priorityOf(b) || (a < b ? -1 : 1),
  );
}
