import { withUnixLines } from "../../model/text.ts";
import { startsLikeYaml } from "../../platform/yaml/yaml.ts";
import { isVaultFile, type Spelling } from "../ansible-yaml.ts";
import { collectFaults, type TextFault } from "../text-faults.ts";
import { readIniInventory } from "./ini.ts";
import { type Group, Membership, type Variables } from "./membership.ts";
import { readYamlInventory } from "./yaml.ts";

export interface Inventory {
  format: "yaml" | "ini";
  /** In the order of their first appearance. */
  hosts: string[];
  /** The variables that the text itself gives each host, highest precedence last. */
  hostVariables: Map<string, Variables[]>;
  /** Always with `all` and `ungrouped`. */
  groups: Map<string, Group>;
  faults: TextFault[];
}

/** Reads an inventory's hosts, groups and variables, and finds what Ansible would refuse or silently misread. */
export function readInventory(given: string, options?: Spelling): Inventory {
  const text = withUnixLines(given);
  const format = formatOf(text);
  const membership = new Membership();
  const read = format === "yaml" ? readYamlInventory : readIniInventory;
  const faults = isVaultFile(text) ? [] : collectFaults((report) => read(text, membership, report, options));
  const { hostVariables, groups, cycle } = membership.settle();
  return {
    format,
    hosts: [...hostVariables.keys()],
    hostVariables,
    groups,
    faults: cycle ? [...faults, cycle] : faults,
  };
}

/** Ansible goes by a file's extension. We have only the text, so its first significant line decides. */
export function formatOf(text: string): Inventory["format"] {
  return isVaultFile(text) || startsLikeYaml(text) ? "yaml" : "ini";
}
