// The texts that requests are made of. The only address among them is the placeholder for the test's own server.

export const OWN_URL = "https://own.invalid";

/** The file that the operation "done" left. */
export const ARTIFACT = "report.txt";

export const PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";

export const INVENTORY =
  "[kube_control_plane]\nnode1 ansible_connection=local\n[kube_node]\nnode[2:3]\n[all:vars]\na=1\n";

/** Each troubles some parser, lookup, header or encoding. */
export const AWKWARD = [
  ["", " ", "\n", "\0", "a\r\nb", "é", "😀", "\ud800", "\u2028", "%", "%zz", "'", '"', "\\", "*", "********"],
  [".", ".."],
  ["__proto__", "constructor", "toString", "length", "-1", "0", "1e999", "9".repeat(30), "null", "~", "a/b", "../a"],
  ["{{ a }}", "[", "(", "{", "~(", "a: [", "&a [*a]", "!!binary a", "? [a]\n: b", "- a", "a=b", "a,b", "a:b"],
  ["--", "-e"],
  [
    "x".repeat(64),
    "x".repeat(254),
    "$ANSIBLE_VAULT;1.1;AES256\n00",
    "0000-01-01T00:00:00Z",
    "9999-12-31T23:59:59-23:59",
  ],
].flat();

const NAMES = ["one", "bare", "guarded", "failed", "done", "queued", "lost", "held", "awaiting", "paused", "missing"];

/** Likely values, by what a field's name holds. */
const LIKELY: [RegExp, string[]][] = [
  [/^namespaces?$|Namespace$/, ["default", "default", "default", "other", "*"]],
  [
    /^(name|cluster|after|operation|release|automation|source|eventSource|template|user)$/,
    [...NAMES, "one", "one", "one"],
  ],
  [/^(url|repository|chart)$/, [OWN_URL, `${OWN_URL}/a.git`, `${OWN_URL}/a.tgz`, "web"]],
  [
    /^action$/,
    ["true", "ping.yml", "scale.yml", "remove-node.yml", "upgrade-cluster.yml", "install", "rollback", "purge"],
  ],
  [/^actions$/, ["*", "shell", "upgrade-*.yml"]],
  [/^actionType$/, ["shell", "playbook", "helm", "ssh", "lifecycle"]],
  [/^(kubeVersion|via)$/, ["1.34", "v1.33.1", "1.34.3", "2.00.0"]],
  [/^(without|former|controlPlanes|etcd)$/, ["node1", "node2", "node[1:2]"]],
  [/^extraArgs$/, ["-e node=node2", "--limit node[0]", "-e @a.yml", "-e '{\"a\": 1}'", "-l", "-e kube_version=1.30.1"]],
  [/^hosts?$/, ["node1", "node2", "all:!node1", "kube_node[0:1]", "~node", "node1:22"]],
  [/^inventory$/, [INVENTORY, "all: {hosts: {node1: {ansible_port: x, ansible_host: [1]}}}", "[a:children]\na"]],
  [/^(clusterSelector|labelSelector)$/, ["*", "tier=edge", "tier in (edge,core)", "!tier"]],
  [/^fieldSelector$/, ["name=one", "phase!=Failed", "namespace in (default)", "group=kube_node", "status=ok", "name"]],
  [/^sortBy$/, ["name", "creationTimestamp", "phase", "startTime", "seconds", "port"]],
  [/^schedule$/, ["@daily", "0 0 30 2 *", "* * * * * *", "0 0 L * 5#5", "H * * * *"]],
  [/^interval$/, ["90s", "1h30m", "0s", "999999999999d"]],
  [/^timezone$/, ["UTC", "Europe/Berlin", "+01:00"]],
  [/^(key|knownHosts)$/, [PUBLIC_KEY, `node1 ${PUBLIC_KEY}`, "config", "token"]],
  [
    /^(path|from)$/,
    ["/spec", "/spec/vars/a", "/metadata/labels", "/metadata/name", "/hosts/node1", "/groups/all", "/data", ARTIFACT],
  ],
  [/^(revision|version)$/, ["main", "1.0.0", "a".repeat(40), "{main,v*}"]],
  [/^(resourceVersion|digest|acknowledge)$/, ["1", "NodeUnknown,NotChecked"]],
];

/** Between them, they fit every pattern and format of the document. */
export const ORDINARY = [
  ["a", "one", "node1", "push", "commit", "body.a", "10%", "100m", "02:30", "24:00", "YQ==", "a.yml", "password"],
  ["1.34.3"],
  ["2099-02-28", "2099-01-10T04:00:00Z", "2001-01-10T04:00:00+02:00", `SHA256:${"A".repeat(43)}`],
].flat();

export const KEYS = [
  ["a", "tier", "config", "token", "url", "cpu", "kube_version", "ansible_port", "ansible_host", "ansible_password"],
  ["hosts.yml", "group_vars.yml", "group_vars/all.yml", "ssh-privatekey", "hosts", "groups", "vars", "spec"],
].flat();

export function likelyFor(field: string) {
  return LIKELY.find(([name]) => name.test(field))?.[1] ?? ORDINARY;
}
