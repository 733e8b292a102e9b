import { isScalar } from "yaml";
import { childPath } from "../../model/json.ts";
import { didYouMean } from "../../model/suggest.ts";
import { lineAt, withUnixLines } from "../../model/text.ts";
import { offsetOfPath, parseYaml } from "../../platform/yaml/yaml.ts";
import { type YamlMapping, YamlValues } from "../../platform/yaml/yaml-values.ts";
import { toAnsibleYaml } from "../ansible-yaml.ts";
import { findPlaceholders } from "../placeholders.ts";
import { collectFaults, type TextFault } from "../text-faults.ts";
import { convertCluster } from "./kubekey-cluster.ts";
import { type Conversion, mappingAt, type Path, untemplated, withoutEmpty } from "./kubekey-fields.ts";
import { quoteName } from "./membership.ts";

export interface ConvertedInventory {
  /** Ansible's YAML. */
  inventory: string;
  privateKey?: string;
  warnings: TextFault[];
  faults: TextFault[];
}

const CONNECTOR = new Map([
  ["host", ["ansible_host"]],
  ["port", ["ansible_port"]],
  ["user", ["ansible_user"]],
  ["password", ["ansible_password", "ansible_become_password"]],
]);
const ADDRESSES = new Map([
  ["internal_ipv4", "ip"],
  ["internal_ipv6", "ip6"],
]);

/** Turns KubeKey's `Inventory`, or the `Cluster` of KubeKey 3, into Ansible's, in the same order. */
export function convertKubeKey(given: string): ConvertedInventory {
  const text = withUnixLines(given);
  const [warnings, privateKeys]: [TextFault[], Set<string>] = [[], new Set()];
  let inventory = "";
  const faults = collectFaults((report) => {
    const [document, second] = parseYaml(text).filter(
      (each) =>
        each.get("kind") === "Inventory" ||
        (each.get("kind") === "Cluster" && String(each.get("apiVersion")).startsWith("kubekey.")),
    );
    if (!document || second)
      return report({ message: 'It must hold exactly one "Inventory" or "Cluster" of KubeKey\'s.' });
    const root = new YamlValues(text).read(document.contents) as YamlMapping;
    const at = (path: Path): number =>
      lineAt(text, offsetOfPath(document.contents, path.reduce<string>(childPath, "")));
    const conversion: Conversion = {
      refuse: (path, message) => report({ line: at(path), message }),
      warn: (path, message) => warnings.push({ line: at(path), message }),
      sourceAt(path) {
        const node: unknown = document.getIn(path, true);
        return isScalar(node) ? node.source : undefined;
      },
      notePrivateKey(path, key) {
        if (privateKeys.add(key.trim()).size === 1) return;
        report({
          line: at(path),
          message: "This private key differs from an earlier one, and a cluster has one SSH key.",
        });
      },
    };
    const convert = root.get("kind") === "Cluster" ? convertCluster : convertSpec;
    inventory = toAnsibleYaml(new Map([["all", convert(root.get("spec"), conversion)]]));
  });
  return { inventory, privateKey: [...privateKeys][0], warnings, faults: [...faults, ...findPlaceholders(text)] };
}

function convertSpec(value: unknown, conversion: Conversion): YamlMapping {
  const spec = mappingAt(["spec"], value, conversion, ["hosts", "groups", "vars"]);
  const hosts: YamlMapping = new Map();
  for (const [name, variables] of mappingAt(["spec", "hosts"], spec.get("hosts"), conversion)) {
    hosts.set(name, convertVariables(["spec", "hosts", name], variables, conversion));
  }
  if (hosts.size === 0) conversion.refuse(["spec", "hosts"], "spec.hosts names no host.");
  const groups = mappingAt(["spec", "groups"], spec.get("groups"), conversion);
  const children: YamlMapping = new Map();
  for (const [name, body] of groups) {
    const path = ["spec", "groups", name];
    const group = mappingAt(path, body, conversion, ["hosts", "groups", "vars"]);
    const sections = {
      hosts: membersAt([...path, "hosts"], group.get("hosts"), hosts, conversion),
      children: membersAt([...path, "groups"], group.get("groups"), groups, conversion),
      vars: convertVariables([...path, "vars"], group.get("vars"), conversion),
    };
    children.set(name, withoutEmpty(sections));
  }
  // Kubespray knows the workers by another name.
  if (groups.has("kube_worker") && !groups.has("kube_node"))
    children.set("kube_node", { children: { kube_worker: {} } });
  return withoutEmpty({ hosts, vars: convertVariables(["spec", "vars"], spec.get("vars"), conversion), children });
}

function membersAt(path: Path, value: unknown, known: YamlMapping, conversion: Conversion): YamlMapping {
  const members: YamlMapping = new Map();
  if (!Array.isArray(value ?? [])) conversion.refuse(path, `${path.join(".")} must be a list.`);
  for (const [index, item] of (Array.isArray(value) ? value : []).entries()) {
    const name = conversion.sourceAt([...path, index]) ?? String(item);
    members.set(name, {});
    if (known.has(name)) continue;
    const message = `The group ${quoteName(String(path[2]))} holds ${quoteName(name)}, which is not in spec.${path[3]}.`;
    conversion.refuse([...path, index], message + didYouMean(name, [...known.keys()]));
  }
  return members;
}

function convertVariables(path: Path, value: unknown, conversion: Conversion): YamlMapping {
  const given = mappingAt(path, value, conversion);
  const variables = convertConnector([...path, "connector"], given.get("connector"), conversion);
  for (const [key, child] of given) {
    const alias = ADDRESSES.get(key);
    if (alias && child && !given.has(alias)) variables.set(alias, child);
    if (key !== "connector") variables.set(key, child);
  }
  return variables;
}

function convertConnector(path: Path, value: unknown, conversion: Conversion): YamlMapping {
  const variables: YamlMapping = new Map();
  const fields = [...CONNECTOR.keys(), "type", "private_key", "private_key_content"];
  for (const [key, child] of mappingAt(path, value, conversion, fields)) {
    if (child === null || child === "") continue;
    const place = [...path, key];
    if (typeof child === "object") conversion.refuse(place, `connector.${key} must be text.`);
    const text = conversion.sourceAt(place) ?? `${child as string}`;
    for (const name of CONNECTOR.get(key) ?? []) variables.set(name, key === "port" ? child : untemplated(text));
    if (key === "type" && text === "local") variables.set("ansible_connection", "local");
    noteConnectorField(place, text, conversion);
  }
  return variables;
}

function noteConnectorField(place: Path, text: string, { warn, refuse, notePrivateKey }: Conversion): void {
  const key = place.at(-1);
  if (key === "private_key")
    warn(place, "private_key is a path on KubeKey's server, and is not read. Give the cluster the key itself.");
  if (key === "private_key_content") notePrivateKey(place, text);
  if (key !== "type" || text === "ssh") return;
  if (text === "local") warn(place, "A local connector now means wherever the steps run, and not KubeKey's machine.");
  else refuse(place, 'A connector\'s type must be "ssh" or "local".');
}
