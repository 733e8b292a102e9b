import { isScalar, Scalar } from "yaml";
import { childPath } from "../../resources/json.ts";
import { didYouMean } from "../../resources/suggest.ts";
import { lineAt, withUnixLines } from "../../resources/text.ts";
import { offsetOfPath, parseYaml } from "../../resources/yaml.ts";
import { isMapping, type YamlMapping, YamlValues } from "../../resources/yaml-values.ts";
import { toAnsibleYaml } from "../ansible-yaml.ts";
import { findPlaceholders } from "../placeholders.ts";
import { collectFaults, type TextFault } from "../text-faults.ts";
import { quoteName } from "./membership.ts";

export interface ConvertedInventory {
  /** Ansible's YAML. */
  inventory: string;
  privateKey?: string;
  warnings: TextFault[];
  faults: TextFault[];
}

type Path = (string | number)[];

interface Conversion {
  refuse: (path: Path, message: string) => void;
  warn: (path: Path, message: string) => void;
  /** A scalar as it was written: the password 012345 is no octal number. */
  sourceAt(path: Path): string | undefined;
  privateKeys: Set<string>;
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

/** Turns KubeKey's `Inventory` into Ansible's, in the same order. */
export function convertKubeKey(given: string): ConvertedInventory {
  const text = withUnixLines(given);
  const [warnings, privateKeys]: [TextFault[], Set<string>] = [[], new Set()];
  let inventory = "";
  const faults = collectFaults((report) => {
    const inventories = parseYaml(text).filter((candidate) => candidate.get("kind") === "Inventory");
    const [document, second] = inventories;
    if (!document || second) return report({ message: `It must hold exactly one document with "kind: Inventory".` });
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
      privateKeys,
    };
    inventory = toAnsibleYaml(new Map([["all", convertSpec(root.get("spec"), conversion)]]));
  });
  return { inventory, privateKey: [...privateKeys][0], warnings, faults: [...faults, ...findPlaceholders(text)] };
}

function mappingAt(path: Path, value: unknown, { refuse }: Conversion, known?: string[]): YamlMapping {
  if (!isMapping(value)) {
    if (value !== null && value !== undefined) refuse(path, `${path.join(".")} must be a mapping.`);
    return new Map();
  }
  for (const key of value.keys()) {
    if (known?.includes(key) === false)
      refuse([...path, key], `${quoteName(key)} is not a field.${didYouMean(key, known)}`);
  }
  return value;
}

function withoutEmpty(sections: Record<string, YamlMapping>): YamlMapping {
  return new Map(Object.entries(sections).filter(([, section]) => section.size > 0));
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

function noteConnectorField(place: Path, text: string, { warn, refuse, privateKeys }: Conversion): void {
  const key = place.at(-1);
  if (key === "private_key") warn(place, "private_key is a path on KubeKey's server, and is not read. Set sshAuthRef.");
  if (key === "private_key_content" && privateKeys.add(text.trim()).size > 1) {
    refuse(place, "This private key differs from an earlier one, and a cluster has one SSH key.");
  }
  if (key !== "type" || text === "ssh") return;
  if (text === "local") warn(place, "A local connector now means wherever the steps run, and not KubeKey's machine.");
  else refuse(place, 'A connector\'s type must be "ssh" or "local".');
}

/** Ansible would expand a password that looks like a template. */
function untemplated(text: string): unknown {
  return /\{[{%#]/.test(text) ? Object.assign(new Scalar(text), { tag: "!unsafe" }) : text;
}
