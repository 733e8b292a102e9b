import { didYouMean } from "../../model/suggest.ts";
import { lineAt } from "../../model/text.ts";
import { startOf } from "../../platform/yaml/yaml.ts";
import { readPlainScalar } from "../../platform/yaml/yaml-scalars.ts";
import { isMapping } from "../../platform/yaml/yaml-values.ts";
import { readAnsibleYaml, type Spelling } from "../ansible-yaml.ts";
import type { TextFault } from "../text-faults.ts";
import { CONVERT, type Membership, type Place, quoteName } from "./membership.ts";

const SECTIONS = ["hosts", "children", "vars"];

interface Entry {
  name: string;
  value: unknown;
  place: Place;
  /** False for an unquoted `101` or `no`, which Ansible does not take as a name. */
  isText: boolean;
}

interface Reading {
  membership: Membership;
  entriesOf(parent: Pick<Entry, "value" | "place">): Entry[];
  refuse(entry: Pick<Entry, "place">, message: string): void;
}

export function readYamlInventory(
  text: string,
  membership: Membership,
  report: (fault: TextFault) => void,
  options?: Spelling,
): void {
  const { root, line, values } = readAnsibleYaml(text, options);
  const reading: Reading = {
    membership,
    refuse: ({ place }, message) => report({ line: place(), message }),
    entriesOf({ value: mapping, place }) {
      // Ansible takes `hosts: node1` for one member.
      if (typeof mapping === "string") return [{ name: mapping, value: null, place, isText: true }];
      if (!isMapping(mapping)) return [];
      const keys = values.keysOf(mapping);
      return [...mapping].map(([name, value]) => {
        const key = keys.get(name);
        const isText = key?.type !== "PLAIN" || key.tag !== undefined || typeof readPlainScalar(name) === "string";
        return { name, value, isText, place: key ? () => lineAt(text, startOf(key)) : place };
      });
    },
  };
  if (isMapping(root) && typeof root.get("plugin") === "string") {
    return report({ line, message: `This configures a plugin, which the service does not run. ${CONVERT}` });
  }
  const top = { value: root, place: () => line };
  if (isMapping(root)) for (const group of reading.entriesOf(top)) readGroup(group, reading);
  else if (root !== null) reading.refuse(top, 'An inventory must be a mapping of groups, starting like "all:".');
}

function readGroup(group: Entry, reading: Reading): void {
  const name = quoteName(group.name);
  if (!group.isText || group.name === "") return reading.refuse(group, `The group name ${name} must be quoted text.`);
  if (group.value !== null && !isMapping(group.value)) {
    return reading.refuse(group, `The group ${name} must be a mapping with hosts, children or vars.`);
  }
  reading.membership.addGroup(group.name);
  for (const section of reading.entriesOf(group)) {
    const fault = faultOfSection(section, name);
    if (fault) reading.refuse(section, fault);
    else if (section.name === "hosts") readHosts(group.name, section, reading);
    else if (section.name === "children") readChildren(group.name, section, reading);
    else if (isMapping(section.value)) {
      for (const [key, value] of section.value) reading.membership.setVariable(group.name, key, value);
    }
  }
}

function faultOfSection({ name, value }: Entry, group: string): string | undefined {
  if (!SECTIONS.includes(name)) {
    // A key with no value may be a whole `name:value` that lacks its space.
    const key = /^[\w.-]+$/.test(name) ? quoteName(name) : "a key";
    return `Ansible ignores ${key} in the group ${group}, which takes hosts, children and vars.${didYouMean(name, SECTIONS)}`;
  }
  if (value === null || isMapping(value) || (typeof value === "string" && name !== "vars")) return undefined;
  const advice = Array.isArray(value) ? ', not a list. Write "name:" in place of "- name"' : "";
  return `The ${name} of the group ${group} must be a mapping${advice}.`;
}

function readHosts(group: string, section: Entry, reading: Reading): void {
  for (const host of reading.entriesOf(section)) {
    const variables = isMapping(host.value) ? host.value : new Map();
    const fault = reading.membership.addHosts(group, host.name, variables, host.place);
    const hasNoVariables = !host.value || (Array.isArray(host.value) && host.value.length === 0);
    if (fault) reading.refuse(host, fault.message);
    else if (!host.isText) reading.refuse(host, `The host name ${quoteName(host.name)} must be in quotes.`);
    else if (!hasNoVariables && !isMapping(host.value)) {
      reading.refuse(host, `The host ${quoteName(host.name)} takes a mapping of variables. Check the indentation.`);
    }
  }
}

function readChildren(group: string, section: Entry, reading: Reading): void {
  for (const child of reading.entriesOf(section)) {
    if (typeof section.value === "string" && /\s/.test(child.name)) {
      reading.refuse(child, `Each child of the group ${quoteName(group)} needs a colon after its name.`);
      continue;
    }
    readGroup(child, reading);
    reading.membership.addChild(group, child.name, child.place);
  }
}
