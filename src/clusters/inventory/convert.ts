// Converts JSON from `ansible-inventory --list`, TOML, and multi-file inventories, which a cluster does not store. Each
// becomes one YAML text with the same hosts, groups, order and variables.

import { parse as parseToml, TomlError } from "smol-toml";
import { isObject } from "../../model/json.ts";
import { unparsable } from "../../model/problem.ts";
import { withUnixLines } from "../../model/text.ts";
import { pastedCauseOf } from "../../platform/yaml/yaml.ts";
import { isMapping, type YamlMapping } from "../../platform/yaml/yaml-values.ts";
import { readAnsibleYaml, tagged, toAnsibleYaml, Verbatim } from "../ansible-yaml.ts";
import { collectFaults, type TextFault } from "../text-faults.ts";
import { readIniInventory } from "./ini.ts";
import { Membership } from "./membership.ts";
import { formatOf, type Inventory } from "./read.ts";
import { readYamlInventory } from "./yaml.ts";

/** Matches what only TOML has: a section such as `[group.hosts]`, or a line such as `hosts = [`. */
const TOML = /^\s*\[[^\]\n]+\.(?:hosts|vars)(?:\.[^\]\n]+)?\]|^\s*(?:hosts|children|vars)(?:\.[\w"-]+)*\s*=\s*[[{]/m;

/** Converts TOML or `ansible-inventory --list` output to YAML. Returns any other text unchanged. */
export function asAnsibleInventory(given: string, { isToml = false } = {}): string {
  const text = withUnixLines(given);
  const root = formatOf(text) === "ini" || isToml ? readToml(text, isToml) : readListing(text);
  return root ? toAnsibleYaml(root) : given;
}

function readToml(text: string, isCertain: boolean): YamlMapping | undefined {
  if (!isCertain && (!TOML.test(text) || /^\s*\[[^\]]+:(?:vars|children)\]/m.test(text))) return undefined;
  try {
    const groups = toMappings(parseToml(text, { integersAsBigInt: true })) as YamlMapping;
    return new Map([...groups].map(([name, group]) => [name, withNamedMembers(group)]));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // After its first line, the library's message quotes the text, which may hold a password.
    const cause = pastedCauseOf(text.split("\n")[error.line - 1] ?? "") ?? `${/: (.*)/.exec(error.message)?.[1]}.`;
    if (isCertain) throw unparsable(`This is not valid TOML: ${cause}`, error.line);
    return undefined;
  }
}

function toMappings(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(toMappings);
  if (typeof value === "number" && Number.isInteger(value)) return new Verbatim(value.toFixed(1));
  return isObject(value) ? new Map(Object.entries(value).map(([key, child]) => [key, toMappings(child)])) : value;
}

/** Turns the lists of names in TOML and JSON into the mappings that a YAML inventory needs. */
function withNamedMembers(group: unknown): unknown {
  const sections = Array.isArray(group) ? new Map([["hosts", group]]) : group;
  if (!isMapping(sections)) return sections;
  const named = (names: unknown): unknown => (Array.isArray(names) ? new Map(names.map((name) => [name, {}])) : names);
  return new Map([...sections].map(([key, value]) => [key, key === "vars" ? value : named(value)]));
}

function readListing(text: string): YamlMapping | undefined {
  if (!/^\s*\{/.test(text) || !/"_meta"|"(?:hosts|children)"\s*:\s*\[|^\s*\{\s*"[\w.-]+"\s*:\s*\[/.test(text))
    return undefined;
  let root: unknown;
  const faults = collectFaults(() => {
    root = unwrapped(readAnsibleYaml(text, { keepsSpelling: true }).root);
  });
  if (faults.length > 0 || !isMapping(root)) return undefined;
  const meta = root.get("_meta");
  const variables = isMapping(meta) ? meta.get("hostvars") : undefined;
  const pending: YamlMapping = new Map(isMapping(variables) ? variables : []);
  const groups: YamlMapping = new Map();
  for (const [name, given] of [...root].filter(([key]) => key !== "_meta")) {
    const group = withNamedMembers(given);
    const hosts = isMapping(group) ? group.get("hosts") : undefined;
    for (const host of isMapping(hosts) ? hosts.keys() : []) {
      (hosts as YamlMapping).set(host, pending.get(host) ?? {});
      pending.delete(host);
    }
    groups.set(name, group);
  }
  return groups;
}

/** Turns `__ansible_vault` and `__ansible_unsafe`, Ansible's JSON wrappers, back into YAML tags. */
function unwrapped(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unwrapped);
  if (!isMapping(value)) return value;
  const [[key = "", inner] = []] = value;
  const tag = /^__ansible_(vault|unsafe)$/.exec(key)?.[1];
  if (tag && value.size === 1 && typeof inner === "string") return tagged(`!${tag}`, inner);
  return new Map([...value].map(([name, child]) => [name, unwrapped(child)]));
}

export interface InventorySource {
  name: string;
  text: string;
}

/** Merges in the given order, as Ansible reads a folder: a later file adds to the groups, and its values win. */
export function mergeInventories(sources: InventorySource[]): {
  text: string;
  faults: (TextFault & { name: string })[];
} {
  const membership = new Membership();
  const faults = sources.flatMap(({ name, text }) =>
    collectFaults((report) =>
      formatOf(text) === "yaml"
        ? readYamlInventory(text, membership, report, { keepsSpelling: true })
        : readIniInventory(text, membership, report, { keepsSpelling: true }),
    ).map((fault) => ({ ...fault, name })),
  );
  const { hostVariables, groups, cycle } = membership.settle();
  if (cycle) faults.push({ ...cycle, name: sources.at(-1)?.name ?? "" });

  return { text: writeInventory({ hostVariables, groups }), faults };
}

export function writeInventory({ hostVariables, groups }: Pick<Inventory, "hostVariables" | "groups">): string {
  const listed = (names: string[]): YamlMapping => new Map(names.map((name) => [name, {}]));
  const pending = new Map(hostVariables);
  const withVariables = (host: string): [string, YamlMapping] => {
    const layers = pending.get(host) ?? [];
    pending.delete(host);
    return [host, new Map(layers.flatMap((layer) => [...layer]))];
  };
  const written = [...groups].map(([name, { hosts, children, variables }]): [string, YamlMapping] => {
    const sections = { hosts: new Map(hosts.map(withVariables)), children: listed(children), vars: variables };
    return [name, new Map(Object.entries(sections).filter(([, section]) => section.size > 0))];
  });
  // Ansible reads the wrappers only in JSON.
  return toAnsibleYaml(unwrapped(new Map(written)));
}
