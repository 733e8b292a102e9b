// KubeKey 3 keeps its hosts in a `Cluster`, as a list, beside the settings of Kubernetes.
import { isMapping, type YamlMapping } from "../../platform/yaml/yaml-values.ts";
import { type Conversion, mappingAt, type Path, untemplated, withoutEmpty } from "./kubekey-fields.ts";
import { quoteName } from "./membership.ts";

const ROLES = new Map([
  ["control-plane", "kube_control_plane"],
  ["master", "kube_control_plane"],
  ["worker", "kube_node"],
]);

const HOST_FIELDS =
  "name address internalAddress port user password privateKey privateKeyPath arch timeout labels taints";

const SETTINGS: [section: string, field: string, variable: string][] = [
  ["kubernetes", "version", "kube_version"],
  ["kubernetes", "clusterName", "cluster_name"],
  ["kubernetes", "containerManager", "container_manager"],
  ["kubernetes", "proxyMode", "kube_proxy_mode"],
  ["kubernetes", "maxPods", "kubelet_max_pods"],
  ["kubernetes", "autoRenewCerts", "auto_renew_certificates"],
  ["network", "plugin", "kube_network_plugin"],
  ["network", "kubePodsCIDR", "kube_pods_subnet"],
  ["network", "kubeServiceCIDR", "kube_service_addresses"],
];

/** Returns the group `all`. */
export function convertCluster(value: unknown, conversion: Conversion): YamlMapping {
  const spec = mappingAt(["spec"], value, conversion);
  const listed = spec.get("hosts");
  const hosts: YamlMapping = new Map();
  for (const [index, host] of (Array.isArray(listed) ? listed : []).entries()) {
    const path = ["spec", "hosts", index];
    const name = conversion.sourceAt([...path, "name"]);
    if (!name || hosts.has(name))
      conversion.refuse(path, name ? `${quoteName(name)} stands twice.` : "This host has no name.");
    else hosts.set(name, convertHost(path, host, conversion));
  }
  if (hosts.size === 0) conversion.refuse(["spec", "hosts"], "spec.hosts must list at least one host.");
  return withoutEmpty({
    hosts,
    vars: convertSettings(spec, conversion),
    children: convertRoles(spec, hosts, conversion),
  });
}

function convertHost(path: Path, value: unknown, conversion: Conversion): YamlMapping {
  const host = mappingAt(path, value, conversion, HOST_FIELDS.split(" "));
  const textOf = (field: string): string | undefined =>
    (host.get(field) !== null && conversion.sourceAt([...path, field])) || undefined;
  const [ip, ip6] = textOf("internalAddress")?.split(",") ?? [];
  const [password, key] = [textOf("password"), textOf("privateKey")];
  if (key) conversion.notePrivateKey([...path, "privateKey"], key);
  if (textOf("privateKeyPath")) {
    conversion.warn(
      [...path, "privateKeyPath"],
      "privateKeyPath is a path on KubeKey's machine. Give the cluster the key itself.",
    );
  }
  if (host.get("taints")) conversion.warn([...path, "taints"], "Taints are not converted. Set node_taints.");
  const variables = {
    ansible_host: textOf("address") ?? ip,
    ansible_port: host.get("port") ?? undefined,
    ansible_user: textOf("user") ?? "root",
    ansible_password: password && untemplated(password),
    ansible_become_password: password && untemplated(password),
    ip,
    ip6,
    node_labels: host.get("labels") ?? undefined,
  };
  return new Map(Object.entries(variables).filter(([, each]) => each !== undefined));
}

function convertRoles(spec: YamlMapping, hosts: YamlMapping, conversion: Conversion): YamlMapping {
  const groups = new Map<string, YamlMapping>();
  for (const [role, members] of mappingAt(["spec", "roleGroups"], spec.get("roleGroups"), conversion)) {
    const [path, name] = [["spec", "roleGroups", role], ROLES.get(role) ?? role.replaceAll("-", "_")];
    if (!Array.isArray(members ?? [])) conversion.refuse(path, `${path.join(".")} must be a list.`);
    const group: YamlMapping = groups.get(name) ?? new Map();
    for (const index of Array.isArray(members) ? members.keys() : []) {
      for (const host of namesIn(conversion.sourceAt([...path, index]) ?? "", hosts.size)) {
        if (hosts.has(host)) group.set(host, {});
        else
          conversion.refuse(
            [...path, index],
            `The role ${quoteName(role)} has ${quoteName(host)}, which is not in spec.hosts.`,
          );
      }
    }
    groups.set(name, group);
  }
  return new Map([...groups].map(([name, members]) => [name, withoutEmpty({ hosts: members })]));
}

/** Expands a range such as `node[1:3]`. It stops after `most + 1` names, which is enough to show a fault. */
function namesIn(member: string, most: number): string[] {
  const [, stem, first, last] = /^(.*)\[(\d{1,9}):(\d{1,9})\]$/.exec(member) ?? [];
  if (stem === undefined) return [member];
  return Array.from(
    { length: Math.min(Number(last) - Number(first) + 1, most + 1) },
    (_, at) => stem + (Number(first) + at),
  );
}

function convertSettings(spec: YamlMapping, conversion: Conversion): YamlMapping {
  const variables: YamlMapping = new Map();
  const left: string[] = [];
  for (const [section, fields] of [...spec].filter(([key]) => key !== "hosts" && key !== "roleGroups")) {
    if (!isMapping(fields) && !isBlank(fields)) left.push(section);
    for (const [field, value] of isMapping(fields) ? fields : []) {
      if (isBlank(value)) continue;
      const name = SETTINGS.find((each) => each[0] === section && each[1] === field)?.[2];
      // Kubespray has spelt its versions without a v since 2.28.
      if (name === "kube_version")
        variables.set(name, conversion.sourceAt(["spec", section, field])?.replace(/^v/, ""));
      else if (name) variables.set(name, value === "kubeovn" ? "kube-ovn" : value);
      else left.push(`${section}.${field}`);
    }
  }
  if (left.length > 0)
    conversion.warn(["spec"], `These have no like in Kubespray's inventory, and are left out: ${left.join(", ")}.`);
  return variables;
}

function isBlank(value: unknown): boolean {
  return isMapping(value) || Array.isArray(value) ? [...value.values()].every(isBlank) : !value && value !== false;
}
