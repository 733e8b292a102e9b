// What Kubespray's assertions refuse in an inventory's variables, from 2.24 on.
import { BlockList, isIP } from "node:net";
import { isYes, OPAQUE, textOf } from "../../clusters/inventory/kubespray-variables.ts";
import { compareVersions, minorsAhead } from "../../platform/kubespray/versions.ts";

/** Reads a variable, or Kubespray's default for it. Throws for an opaque one, and the rule is then skipped. */
type Get = (name: string) => unknown;

interface Rule {
  /** Returns a message if the rule is broken. */
  check: (get: Get, nodeCount: number) => string | false | undefined;
  /** The first and the last Kubespray release that assert the rule. */
  since?: string;
  until?: string;
  /** `ignore_assert_errors` switches the rule off. */
  isWaivable?: boolean;
}

const DEFAULTS: Record<string, unknown> = {
  kube_network_plugin: "calico",
  container_manager: "containerd",
  etcd_deployment_type: "host",
  kube_owner: "kube",
  kubelet_max_pods: 110,
  ipv4_stack: true,
  kube_service_addresses: "10.233.0.0/18",
  kube_pods_subnet: "10.233.64.0/18",
  kube_network_node_prefix: 24,
  kube_service_addresses_ipv6: "fd85:ee78:d8a6:8607::1000/116",
  kube_pods_subnet_ipv6: "fd85:ee78:d8a6:8607::1:0000/112",
  kube_network_node_prefix_ipv6: 120,
  calico_ipip_mode: "Never",
  calico_vxlan_mode: "Always",
  calico_datastore: "kdd",
};

const words = (text: string): string[] => text.split(/\s+/);
const numberOf = (value: unknown): number => Number.parseInt(textOf(value), 10);
const uses = (get: Get, plugin: string): boolean => get("kube_network_plugin") === plugin;

function oneOf(name: string, choices: string, when: (get: Get) => unknown = () => true): Rule {
  const message = `${name} must be one of ${words(choices).join(", ")}.`;
  return {
    check: (get) =>
      get(name) !== undefined && Boolean(when(get)) && !words(choices).includes(textOf(get(name))) && message,
  };
}

function never(isSo: (get: Get) => unknown, message: string): Rule {
  return { check: (get) => Boolean(isSo(get)) && message };
}

function removed(name: string, advice = "Remove it."): Rule {
  return never((get) => get(name) !== undefined, `Kubespray no longer takes ${name}. ${advice}`);
}

function booleanOnly(name: string): Rule {
  const message = `${name} must be a boolean, and is not. -e ${name}=true gives a text: write -e '{"${name}": true}'.`;
  return { ...never((get) => !["undefined", "boolean"].includes(typeof get(name)), message), isWaivable: true };
}

interface Range {
  address: string;
  prefix: number;
  family: "ipv4" | "ipv6";
}

function rangeOf(value: unknown): Range | undefined {
  const [, address = "", prefix] = /^([^/]+)\/(\d{1,3})$/.exec(textOf(value)) ?? [];
  const [family, bits] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  return isIP(address) && Number(prefix) < bits ? { address, prefix: Number(prefix), family } : undefined;
}

function holds(outer: Range, inner: Range): boolean {
  const list = new BlockList();
  list.addSubnet(outer.address, outer.prefix, outer.family);
  return outer.prefix <= inner.prefix && list.check(inner.address, inner.family);
}

/** The same three rules hold for each family of addresses. */
function addressRules(suffix: string, isOn: (get: Get) => boolean): Rule[] {
  const [services, pods, nodePrefix] = ["kube_service_addresses", "kube_pods_subnet", "kube_network_node_prefix"].map(
    (name) => name + suffix,
  ) as [string, string, string];
  const overlap = (get: Get): boolean => {
    const [outer, inner] = [rangeOf(get(services)), rangeOf(get(pods))];
    return Boolean(outer && inner && holds(outer, inner));
  };
  const room: Rule["check"] = (get, nodeCount) => {
    const most = 2 ** (numberOf(get(nodePrefix)) - (rangeOf(get(pods))?.prefix ?? Number.NaN));
    const message = `${pods} has room for ${Math.floor(most)} nodes at this ${nodePrefix}, and there are ${nodeCount}.`;
    return !uses(get, "calico") && most < nodeCount && message;
  };
  const rules = [
    ...[services, pods].map((name) => never((get) => !rangeOf(get(name)), `${name} must be a range in CIDR form.`)),
    never(overlap, `${pods} lies within ${services}. Give each a range of its own.`),
    { check: room },
  ];
  return rules.map(({ check }) => ({ check: (get, nodeCount) => isOn(get) && check(get, nodeCount) }));
}

const hasIpv4 = (get: Get): boolean => isYes(get("ipv4_stack"));
const hasIpv6 = (get: Get): boolean => isYes(get("ipv6_stack") ?? get("enable_dual_stack_networks"));

const podRoom: Rule["check"] = (get) => {
  const most = 2 ** (32 - numberOf(get("kube_network_node_prefix"))) - 2;
  const applies = hasIpv4(get) && !uses(get, "calico") && !uses(get, "none");
  const message = `kubelet_max_pods is more than the ${most} addresses that kube_network_node_prefix gives a node.`;
  return applies && numberOf(get("kubelet_max_pods")) > most && message;
};

/** Until Kubespray 2.27, the versions of these components were written with a `v`. */
const COMPONENTS = words(`argocd calico cert_manager cilium cilium_cli cni etcd flannel flannel_cni gateway_api helm
  kube_ovn kube_router kube_vip local_path_provisioner metallb metrics_server multus runc`);

const PLUGINS = "calico flannel cloud cilium cni kube-ovn kube-router macvlan custom_cni";
const ENCAPSULATIONS = "Always CrossSubnet Never";
const withCalico = (get: Get): boolean => uses(get, "calico");
const withCilium = (get: Get): boolean => uses(get, "cilium") || isYes(get("cilium_deploy_additionally"));
const isDocker = (get: Get): boolean => get("container_manager") === "docker";

const RULES: Rule[] = [
  { ...oneOf("kube_network_plugin", `${PLUGINS} weave none`), until: "2.28" },
  { ...oneOf("kube_network_plugin", `${PLUGINS} none`), since: "2.29" },
  { ...never((get) => uses(get, "none"), "kube_network_plugin can be none only from Kubespray 2.27."), until: "2.26" },
  { ...oneOf("kube_proxy_mode", "iptables ipvs"), until: "2.27" },
  { ...oneOf("kube_proxy_mode", "iptables ipvs nftables"), since: "2.28" },
  oneOf("dns_mode", "coredns coredns_dual manual none"),
  oneOf("cert_management", "script none"),
  oneOf("resolvconf_mode", "docker_dns host_resolvconf none"),
  oneOf("container_manager", "docker crio containerd"),
  oneOf("etcd_deployment_type", "host docker kubeadm"),
  { ...oneOf("cloud_provider", "gce aws azure openstack vsphere oci external"), until: "2.26", isWaivable: true },
  { ...oneOf("cloud_provider", "external", (get) => get("cloud_provider")), since: "2.27", isWaivable: true },
  {
    ...never(
      (get) =>
        get("cloud_provider") === "external" &&
        !words("hcloud huaweicloud oci openstack vsphere manual").includes(textOf(get("external_cloud_provider"))),
      "cloud_provider: external needs external_cloud_provider: hcloud, huaweicloud, oci, openstack, vsphere or manual.",
    ),
    since: "2.27",
    isWaivable: true,
  },
  ...words("download_run_once download_always_pull helm_enabled openstack_lbaas_enabled").map(booleanOnly),
  { ...booleanOnly("deploy_netchecker"), until: "2.30" },
  ...addressRules("", hasIpv4),
  ...addressRules("_ipv6", hasIpv6).map((rule) => ({ ...rule, since: "2.28" })),
  { check: podRoom, isWaivable: true },
  never(
    (get) => get("etcd_deployment_type") === "docker" && !isDocker(get),
    "etcd_deployment_type: docker needs container_manager: docker.",
  ),
  never((get) => get("download_localhost") && !get("download_run_once"), "download_localhost needs download_run_once."),
  never((get) => get("kata_containers_enabled") && isDocker(get), "kata_containers_enabled needs containerd or crio."),
  never(
    (get) => get("gvisor_enabled") && get("container_manager") !== "containerd",
    "gvisor_enabled needs container_manager: containerd.",
  ),
  never(
    (get) =>
      get("container_manager") === "containerd" &&
      compareVersions(textOf(get("containerd_version") ?? "latest"), "1.3.7") < 0,
    "containerd_version must be 1.3.7 or later.",
  ),
  {
    ...never(
      (get) => get("kube_external_ca_mode") && get("auto_renew_certificates"),
      "auto_renew_certificates cannot go with kube_external_ca_mode.",
    ),
    isWaivable: true,
  },
  {
    ...never(
      (get) => get("dashboard_enabled") && !(get("rbac_enabled") ?? /RBAC|^$/.test(textOf(get("authorization_modes")))),
      "dashboard_enabled needs RBAC among authorization_modes.",
    ),
    until: "2.30",
    isWaivable: true,
  },
  {
    ...never(
      (get) => textOf([get("kube_apiserver_enable_admission_plugins")].flat()[0]).includes(","),
      "kube_apiserver_enable_admission_plugins must be a list with one plugin in each item.",
    ),
    until: "2.27",
  },
  { ...removed("containerd_config"), until: "2.27", isWaivable: true },
  { ...removed("etcd_kubeadm_enabled", "Set etcd_deployment_type: kubeadm."), since: "2.28", until: "2.28" },
  { ...removed("kubelet_static_pod_path"), since: "2.31" },
  { ...removed("eviction_hard_control_plane"), since: "2.32" },
  ...COMPONENTS.map((component) => ({
    ...never((get) => /^v\d/.test(textOf(get(`${component}_version`))), `Write ${component}_version without its "v".`),
    since: "2.28",
  })),

  ...words("ipip ipip_mode").map((name) =>
    never((get) => get(name) !== undefined && withCalico(get), `${name} is now calico_ipip_mode.`),
  ),
  oneOf("calico_network_backend", "bird vxlan none", withCalico),
  oneOf("calico_ipip_mode", ENCAPSULATIONS, withCalico),
  oneOf("calico_vxlan_mode", ENCAPSULATIONS, withCalico),
  never(
    (get) => withCalico(get) && get("calico_ipip_mode") !== "Never" && get("calico_vxlan_mode") !== "Never",
    "One of calico_ipip_mode and calico_vxlan_mode must be Never. By default the second is Always.",
  ),
  ...words("typha_enabled calico_apiserver_enabled").map((name) =>
    never(
      (get) => withCalico(get) && get(name) && get("calico_datastore") !== "kdd",
      `${name} needs calico_datastore: kdd.`,
    ),
  ),
  never(
    (get) => withCalico(get) && get("peer_with_calico_rr") && get("cluster_id") === undefined,
    "peer_with_calico_rr needs cluster_id.",
  ),
  oneOf("cilium_identity_allocation_mode", "crd kvstore", withCilium),
  oneOf("cilium_encryption_type", "ipsec wireguard", (get) => withCilium(get) && get("cilium_encryption_enabled")),
  never(
    (get) => withCilium(get) && (numberOf(get("cilium_cluster_id")) > 255 || numberOf(get("cilium_cluster_id")) < 0),
    "cilium_cluster_id must be from 0 to 255.",
  ),
  {
    ...never((get) => withCilium(get) && get("kube_owner") !== "root", "Cilium needs kube_owner: root."),
    since: "2.32",
    isWaivable: true,
  },
];

/** The releases that these rules were read from. */
const RELEASES = words("2.24 2.25 2.26 2.27 2.28 2.29 2.30 2.31 2.32");

class Undecidable extends Error {}

interface SettingsOf {
  read: (name: string) => unknown;
  nodeCount: number;
  release?: string;
}

/** Ansible takes any text for true here, even "false". */
export function waivesAssertions(read: SettingsOf["read"]): boolean {
  return Boolean(read("ignore_assert_errors"));
}

/** Says why Kubespray would refuse a host's variables, quoting no value. With no release, all releases must refuse. */
export function refusedSettings({ read, nodeCount, release }: SettingsOf): string[] {
  const get: Get = (name) => {
    const value = read(name);
    if (value === OPAQUE) throw new Undecidable();
    return value ?? DEFAULTS[name];
  };
  const isWaived = waivesAssertions(read);
  const broken = RULES.flatMap((rule) => {
    try {
      const message = !(isWaived && rule.isWaivable) && rule.check(get, nodeCount);
      return message ? { ...rule, message } : [];
    } catch (error) {
      if (error instanceof Undecidable) return [];
      throw error;
    }
  });
  const brokenIn = (one: string): typeof broken =>
    broken.filter(({ since = one, until = one }) => minorsAhead(one, since) >= 0 && minorsAhead(until, one) >= 0);
  const byRelease = (release ? [release] : RELEASES).map(brokenIn);
  return byRelease.some((rules) => rules.length === 0) ? [] : (byRelease.at(-1) ?? []).map(({ message }) => message);
}
