// For each call, one request that the world accepts. Most generated requests are small changes to it.
import { ARTIFACT, INVENTORY, OWN_URL, PUBLIC_KEY } from "./words.ts";

const HOOK_TOKEN = "a-token-that-is-long-enough-for-a-webhook";

export const shell = (action: string) => ({ actionType: "shell", action });

const secretRef = { name: "one" };

/** What the object named "one" of each kind holds. */
export const CONTENTS = {
  ConfigMap: { data: { "a.yml": "- hosts: all\n" } },
  Secret: { stringData: { token: HOOK_TOKEN } },
  Cluster: { spec: { inventory: INVENTORY, vars: { a: 1, password: "hidden" }, kubeconfRef: { name: "kubeconfig" } } },
  Notifier: { spec: { type: "webhook", url: OWN_URL, secretRef, events: ["rollout.cancelled"] } },
  Manifest: {
    spec: {
      kubeanVersion: "v1",
      components: [{ name: "kube", defaultVersion: "1.34.3", versionRange: ["1.34.3", "1.33.7"] }],
      localService: { imageRepoAuth: [{ userName: "one", passwordBase64: "aGlkZGVu" }] },
    },
    status: { localAvailable: { kubesprayImage: "registry.example/spray-job:v1" } },
  },
  LocalArtifactSet: { spec: { items: [{ name: "kube", versionRange: ["1.34.3"] }] } },
  Automation: {
    spec: {
      eventSources: [
        { name: "one", webhook: { secretRef } },
        { name: "bare", calendar: { interval: "300d" } },
      ],
      templates: [{ name: "one", operation: { cluster: "one", ...shell("true") } }],
      triggers: [
        { eventSource: "one", template: "one", parameters: [{ name: "a", type: "string", from: "body.a" }] },
        { eventSource: "bare", template: "one" },
      ],
    },
  },
  Token: { spec: { role: "viewer", user: "vera" } },
  Operation: { spec: { cluster: "one", ...shell("echo one") } },
  Rollout: { spec: { clusterSelector: "tier=edge", operation: shell("echo all") } },
  ClusterChange: { spec: { cluster: "changing-one", batchSize: "50%", gate: shell("echo gate") } },
};

/** Further ways to start, so that each action type's own rules are reached. */
const ACTIONS = [
  { actionType: "playbook", action: "remove-node.yml", extraArgs: "-e node=node3", preHook: [shell("true")] },
  { actionType: "playbook", action: "a.yml", actionSource: "configmap", actionSourceRef: { name: "one" } },
  { actionType: "ssh", action: "true", ssh: { hosts: "all" } },
  { actionType: "hostCheck", hostCheck: {} },
  { actionType: "nodeCheck" },
  { actionType: "lifecycle", action: "health", lifecycle: { nodes: ["node1"] }, members: { without: ["node3"] } },
  { ...shell("true"), artifacts: [{ operation: "done", path: ARTIFACT, as: "given" }] },
  { actionType: "helm", action: "uninstall", helm: { release: "one" } },
  { actionType: "helm", action: "configure", helm: { release: "one", values: { a: 1 } } },
].map((action) => ({ spec: { cluster: "one", ...action } }));

const FRESH = { metadata: { name: "fresh" } };

const PATCHES = [
  { body: { metadata: { labels: { a: "b" } } } },
  { body: [{ op: "add", path: "/metadata/labels", value: { a: "b" } }], type: "application/json-patch+json" },
];

const BY_KIND = Object.entries(CONTENTS).flatMap(([kind, content]) => [
  [`create${kind}`, [{ body: { ...FRESH, ...content } }]],
  [`replace${kind}`, [{ body: { metadata: { name: "one" }, ...content } }]],
  [`patch${kind}`, [...PATCHES, { body: content }]],
]);

const comment = { comment: "It cannot wait." };
/** A cluster has one unfinished change at a time. */
const NEW_CHANGE = { spec: { ...CONTENTS.ClusterChange.spec, cluster: "unchanging" } };
const CHANGING_ROLLOUT = { spec: { clusterSelector: "tier=unchanging", change: { batchSize: 2 } } };
const applied = Object.entries({ ...CONTENTS, ClusterChange: NEW_CHANGE })
  .filter(([kind]) => kind !== "Token")
  .map(([kind, content]) => ({ kind: kind === "Operation" ? "ClusterOperation" : kind, ...FRESH, ...content }));

const EXAMPLES = {
  ...Object.fromEntries(BY_KIND),
  submitOperation: [CONTENTS.Operation, ...ACTIONS].map((content) => ({ body: { ...FRESH, ...content } })),
  apply: [{ body: applied }, { body: applied[2] }],
  getOperation: ["one", "done", "failed", "lost", "awaiting"].map((name) => ({ name })),
  readOperationLog: [{ name: "failed" }],
  listOperationResults: [{ name: "done" }],
  listOperationHosts: [{ name: "done" }],
  listOperationArtifacts: [{ name: "done" }],
  downloadArtifact: [{ name: "done" }],
  deleteOperationArtifacts: [{ name: "done" }],
  retryOperation: [{ name: "failed", body: {} }],
  resolveOperation: [{ name: "lost", body: { outcome: "Failed" } }],
  resumeOperation: [{ name: "held" }],
  approveOperation: [{ name: "awaiting", body: {} }],
  rejectOperation: [{ name: "awaiting", body: {} }],
  overrideOperationWindow: [{ name: "awaiting", body: comment }],
  deleteOperation: [{ name: "done" }],
  patchClusterInventory: [
    { body: { hosts: { node4: { groups: ["kube_node"] } } } },
    { body: [{ op: "remove", path: "/hosts/node3" }], type: "application/json-patch+json" },
  ],
  pinClusterHostKey: [{ body: { key: PUBLIC_KEY } }],
  importCluster: [
    { name: "fresh", body: { labels: { a: "b" }, files: { hosts: btoa(INVENTORY) }, vaultPassword: "hidden" } },
  ],
  validateCluster: [{ body: {} }],
  resumeCluster: [{ name: "held" }],
  deleteCluster: [{ name: "bare" }],
  createRollout: [CONTENTS.Rollout, CHANGING_ROLLOUT].map((content) => ({ body: { ...FRESH, ...content } })),
  pauseRollout: [{ body: {} }],
  resumeRollout: [{ name: "paused", body: {} }],
  cancelRollout: [{ body: {} }],
  retryRollout: [{ name: "failed", body: {} }],
  approveRollout: [{ name: "awaiting", body: {} }],
  rejectRollout: [{ name: "awaiting", body: {} }],
  overrideWindowOfRollout: [{ name: "awaiting", body: comment }],
  deleteRollout: [{ name: "done" }],
  createChange: [{ body: { ...FRESH, ...NEW_CHANGE } }],
  pauseChange: [{ body: {} }],
  resumeChange: [{ name: "paused", body: {} }],
  cancelChange: [{ body: {} }],
  retryChange: [{ name: "failed", body: {} }],
  approveChange: [{ name: "awaiting", body: {} }],
  rejectChange: [{ name: "awaiting", body: {} }],
  allowThroughChange: [{ body: { operation: "passing" } }],
  overrideWindowOfChange: [{ name: "awaiting", body: comment }],
  deleteChange: [{ name: "done" }],
  resumeAutomation: [{ name: "held" }],
  receiveWebhook: [{ body: { a: "b" }, token: HOOK_TOKEN }],
};

const PATH_VALUES = { namespace: "default", releaseNamespace: "default", host: "node2", path: ARTIFACT };

/** A call that is not listed is asked of the object "one", with no body. */
export function examplesOf(call, world) {
  const id = call.operationId.replace(/InNamespace$/, "");
  const listed = {
    ...EXAMPLES,
    importFiles: [{ body: world.exported }],
    signIn: [{ token: world.signInCode }],
    dismissAttentionItem: [{ name: world.attentionId }],
  }[id];
  const inPath = call.parameters.filter((parameter) => parameter.in === "path");
  return (listed ?? [{}]).map(({ name = "one", type, ...rest }) => ({
    path: Object.fromEntries(inPath.map((parameter) => [parameter.name, PATH_VALUES[parameter.name] ?? name])),
    query: [],
    headers: {},
    token: world.tokens.admin,
    type: type ?? Object.keys(call.requestBody?.content ?? {})[0],
    ...rest,
  }));
}
