// The CLI loads this file for every command, so it imports nothing. config.ts checks the values.

export interface Setting {
  /** The name of the flag's value in the help. A switch has none. */
  value?: string;
  default?: string;
  help: string;
  /** It has no flag, mostly since other users can read a process's arguments. */
  isVariableOnly?: boolean;
}

/** Each is a flag and a variable: `dataDir` is --data-dir and CLUSTEROPS_DATA_DIR. */
export const SETTINGS = {
  host: { value: "address", default: "127.0.0.1", help: "where the API listens" },
  port: { value: "port", default: "8080", help: "the API's port; 0 takes a free one" },
  tlsCert: { value: "file", help: "serve HTTPS with this certificate chain" },
  tlsKey: { value: "file", help: "the certificate's private key" },
  metricsPort: { value: "port", help: "serve /metrics, /healthz and /readyz here too, with no token" },
  logLevel: { value: "level", default: "info", help: "debug, info, warn, error or silent" },
  dataDir: {
    value: "folder",
    help: "for the embedded Redis, keys, logs and local attempts (default: your data folder)",
  },
  adminToken: { value: "token", help: "guards the API (default: made at first start, kept in the data folder)" },
  oidcIssuer: { value: "url", help: "take this issuer's tokens too" },
  oidcAudience: { value: "names", help: "what its tokens must be meant for, such as your client id" },
  oidcUserClaim: { value: "claim", default: "sub", help: "the claim that names the user" },
  oidcRoles: { value: "json", help: "rules from claims to roles: a list of {claim, value, role, namespaces}" },
  oidcDiscoveryUrl: { value: "url", help: "its openid-configuration, if that is not under the issuer's URL" },
  oidcCa: { value: "file", help: "the authority that signed the issuer's certificate" },
  oidcTokenFile: { value: "file", help: "a bearer token for reading the issuer's keys, as Kubernetes wants" },
  failuresPerMinute: { value: "count", default: "20", help: "failed logins, or webhooks, from one address" },
  trustedProxies: { value: "entries", help: "addresses or CIDRs whose X-Forwarded-For is believed" },
  auditEntries: {
    value: "count",
    default: "10000",
    help: "kept of what was done, and as many of each sort of refusal",
  },
  encryptionKey: { value: "key", help: "seals what Redis holds; required with --redis-url" },
  otherEncryptionKeys: { value: "keys", help: "further keys that may open the data, during a rotation" },
  redisUrl: { value: "url", help: "a Redis of your own (default: the embedded one)" },
  redisPassword: { value: "password", help: "its password, if the URL has none" },
  redisCa: { value: "file", help: "the authority that signed its certificate" },
  redisReplicas: {
    value: "count",
    help: "replicas that must confirm a write (default: with Sentinel, all that are sound; else 0)",
  },
  runner: { value: "name", default: "local", help: "local or kubernetes" },
  maxRunning: { value: "count", default: "100", help: "attempts at once, across the fleet" },
  retention: { value: "count", default: "30", help: "finished operations kept for each cluster" },
  probeSeconds: { value: "seconds", default: "300", help: "between looks at each cluster's API; 0 for none" },
  resyncSeconds: {
    value: "seconds",
    default: "30",
    help: "how often automations' secrets and rights, and followed definitions, are checked",
  },
  maxLogBytes: { value: "bytes", default: "33554432", help: "a longer log keeps its head and its tail" },
  logArchive: {
    value: "place",
    help: "for logs and artifacts: an S3 URL, a shared folder or none (default: the data folder; none with --redis-url)",
  },
  logArchiveRegion: {
    value: "name",
    default: "us-east-1",

    help: "the bucket's region; AWS_REGION comes before the default",
  },
  logArchiveCa: { value: "file", help: "the authority that signed its certificate" },
  logArchiveAccessKey: {
    value: "id",
    isVariableOnly: true,
    help: "the id of the bucket's access key (default: AWS's credential chain)",
  },
  logArchiveSecretKey: { value: "key", isVariableOnly: true, help: "that key's secret" },
  artifactRetention: {
    value: "count",
    default: "10",
    help: "attempts whose artifacts are kept, by cluster and action",
  },
  artifactDays: { value: "days", default: "90", help: "how long artifacts are kept, but for the newest of each file" },
  artifactRetrySeconds: { value: "seconds", default: "120", help: "how long a failing transfer of artifacts is tried" },
  stopGraceSeconds: { value: "seconds", default: "30", help: "from SIGTERM to SIGKILL" },
  startTimeoutSeconds: {
    value: "seconds",
    default: "900",
    help: "how long a pod may be unschedulable, refused or slow",
  },
  extraPlaybooks: { value: "names", help: "further builtin playbooks that your image holds" },
  installerDir: { value: "folder", help: "the local runner's stand-in for /kubespray" },
  ignoreImage: { help: "let the local runner take operations that name an image" },
  jobNamespace: { value: "name", help: "where Jobs run (default: the pod's or the context's)" },
  sourceNamespaces: { value: "names", help: "where references may point in Kubernetes (default: the Job namespace)" },
  customResources: { help: 'serve the kinds that "clusterops crds" defines, kubean\'s among them' },
  customResourceNamespaces: {
    value: "names",
    help: "where objects of clusterops.io are served (default: the source namespaces)",
  },
  customResourceGrants: {
    value: "names",
    help: "the grants of operations, changes and roll-outs that are objects, or none (default: all)",
  },
  publishKubeconfigs: {
    value: "kind",
    default: "secret",
    help: "what holds the kubeconfig of a kubean Cluster object: secret, configmap or none",
  },
  allowedAddresses: {
    value: "entries",
    help: "where users' Git, chart, notifier and cluster URLs may lead (default: public,private; loopback if --host is)",
  },
  httpsProxy: { value: "url", isVariableOnly: true, help: "the proxy for https:// addresses (default: HTTPS_PROXY)" },
  httpProxy: { value: "url", isVariableOnly: true, help: "the proxy for http:// addresses (default: HTTP_PROXY)" },
  noProxy: { value: "entries", isVariableOnly: true, help: "what is reached directly (default: NO_PROXY)" },
  caFile: { value: "file", help: "private authorities to trust beside the usual ones, for every connection" },
  gitMirrors: {
    value: "pairs",
    help: "rewrite the start of Git addresses: https://github.com/=https://mirror/github/",
  },
  galaxyServer: { value: "url", help: "for roles and collections (default: galaxy.ansible.com, if it is allowed)" },
  galaxyToken: { value: "token", isVariableOnly: true, help: "that server's API token" },
  skipRequirements: { help: "fetch a playbook's requirements.yml only if its action sets git.requirements" },
  trustKubeconfigs: { help: "let a cluster's kubeconfig run programs and read files, wherever it is used" },
  vaultAddress: { value: "url", help: "a Vault that secret references may point to" },
  vaultCa: { value: "file", help: "the authority that signed its certificate" },
  vaultNamespace: { value: "path", help: "its namespace, in Vault Enterprise or HCP Vault" },
  vaultToken: { value: "token", help: "a token for Vault" },
  vaultTokenFile: { value: "file", help: "or a file with one, such as Vault Agent keeps fresh" },
  vaultRole: { value: "name", help: "or the role for a Kubernetes login" },
  vaultAuthMount: { value: "path", default: "kubernetes", help: "where that login is mounted" },
  vaultJwtFile: {
    value: "file",
    default: "/var/run/secrets/kubernetes.io/serviceaccount/token",
    help: "the account's token to log in with",
  },
  vaultMount: { value: "path", default: "secret", help: "where the KV version 2 engine is mounted" },
  vaultFolder: { value: "path", default: "clusterops/{namespace}", help: "each namespace's folder in that engine" },
  defaultImage: { value: "image", help: "for operations and clusters that name none" },
  defaultImageTag: { value: "tag", default: "latest", help: "for an image with no tag" },
  toolsImage: { value: "image", help: "has node and helm, for host checks, SSH commands and releases: our own image" },
  imagePullGraceSeconds: { value: "seconds", default: "30", help: "how long an image may fail to pull" },
  jobTtlSeconds: { value: "seconds", default: "3600", help: "how long a finished Job stays, once its log is stored" },
  podNodeSelector: { value: "pairs", help: "for every Job's pod: key=value,key=value or a JSON object" },
  podTolerations: { value: "json", help: "for every Job's pod: a JSON list" },
  podImagePullSecrets: { value: "names", help: "for every Job's pod" },
  podLabels: { value: "pairs", help: "for every Job's pod" },
  podAnnotations: { value: "pairs", help: "for every Job's pod" },
  podServiceAccount: { value: "name", help: "gives every Job's pod this account's token (default: no token)" },
  podSecurityContext: { value: "json", help: 'for every Job\'s pod, such as {"runAsNonRoot": true}' },
} as const satisfies Record<string, Setting>;

export type SettingName = keyof typeof SETTINGS;

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function variableOf(name: string): string {
  return `CLUSTEROPS_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}
