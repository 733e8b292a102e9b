import { withUnixLines } from "../model/text.ts";
import { isMapping, type YamlMapping } from "../platform/yaml/yaml-values.ts";
import { isVaultFile, readAnsibleYaml, type Spelling } from "./ansible-yaml.ts";
import { collectFaults, type TextFault } from "./text-faults.ts";

/** Reads a file of variables. `isEmpty` matters because Ansible refuses `-e @FILE` for a file of only comments. */
export function readVariables(
  given: string,
  options?: Spelling,
): { variables: YamlMapping; isEmpty: boolean; faults: TextFault[] } {
  const text = withUnixLines(given);
  let variables: YamlMapping = new Map();
  if (isVaultFile(text)) return { variables, isEmpty: false, faults: [] };
  let isEmpty = false;
  const faults = collectFaults((report) => {
    const { root, line } = readAnsibleYaml(text, options);
    isEmpty = root === null || (isMapping(root) && root.size === 0);
    if (isMapping(root)) variables = root;
    else if (root !== null) {
      report({ line, message: 'Variables must be a YAML mapping, with one "name: value" a line.' });
    }
  });
  return { variables, isEmpty, faults };
}
