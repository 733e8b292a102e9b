import { withUnixLines } from "../resources/text.ts";
import { isMapping } from "../resources/yaml-values.ts";
import { isVaultFile, readAnsibleYaml } from "./ansible-yaml.ts";
import { collectFaults, type TextFault } from "./text-faults.ts";

/** Checks a group_vars.yml. `isEmpty` matters because Ansible refuses `-e @FILE` for a file of only comments. */
export function readVariables(given: string): { isEmpty: boolean; faults: TextFault[] } {
  const text = withUnixLines(given);
  if (isVaultFile(text)) return { isEmpty: false, faults: [] };
  let isEmpty = false;
  const faults = collectFaults((report) => {
    const { root, line } = readAnsibleYaml(text);
    isEmpty = root === null || (isMapping(root) && root.size === 0);
    if (root !== null && !isMapping(root)) {
      report({ line, message: 'Variables must be a YAML mapping, with one "name: value" a line.' });
    }
  });
  return { isEmpty, faults };
}
