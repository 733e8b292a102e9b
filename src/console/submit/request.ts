// The form of an operation: its fields for each action type, and the spec that they make.
import type { LifecycleAction } from "../../actions/lifecycle/schema.ts";
import type { Reference } from "../../client/index.ts";
import { readReference } from "../../model/reference-text.ts";
import { COMMON_PLAYBOOKS } from "../../platform/kubespray/playbooks.ts";
import type { Look, Looks } from "../forms/form-fields.tsx";
import { typedYaml } from "../forms/manifest.ts";

const TEXTS = {
  actionType: "playbook",
  action: "",
  configMap: "",
  extraArgs: "",
  hosts: "",
  release: "",
  namespace: "",
  repository: "",
  chart: "",
  version: "",
  chartRef: "",
  revision: "",
  values: "",
  vars: "",
  image: "",
  memory: "",
};

export const BLANK_OPERATION = {
  ...TEXTS,
  createNamespace: false,
  /** What `action` held under each other type, for when the type is changed back. */
  otherActions: {} as Record<string, string>,
};

export type OperationForm = typeof BLANK_OPERATION;
type Name = keyof typeof TEXTS | "createNamespace";

const CHART: Name[] = ["repository", "chart", "version", "chartRef", "values", "createNamespace"];
const HELM_FIELDS: Record<string, Name[]> = {
  install: CHART,
  upgrade: CHART,
  configure: ["values"],
  rollback: ["revision"],
};

function namesOf({ actionType, action }: OperationForm): Name[] {
  const own: Record<string, Name[]> = {
    playbook: ["action", "configMap", "extraArgs", "vars", "image", "memory"],
    shell: ["action", "vars", "image", "memory"],
    ssh: ["action", "hosts"],
    hostCheck: ["hosts"],
    nodeCheck: [],
    helm: ["action", "release", "namespace", ...(HELM_FIELDS[action] ?? [])],
  };
  return ["actionType", ...(own[actionType] ?? ["action" as const])];
}

const ACTIONS: Record<string, Look> = {
  playbook: { label: "Playbook", suggestions: COMMON_PLAYBOOKS, placeholder: "scale.yml" },
  shell: { label: "Script", code: ["bash", 5], hint: "Bash. It runs beside the installer, and not on the hosts." },
  ssh: { label: "Command", code: ["bash", 3], hint: "Bash. It runs on each host, through sudo." },
  helm: { label: "Helm action", choices: ["install", "upgrade", "configure", "rollback", "uninstall", "purge"] },
  // The other steps need options or a snapshot, which a change gives them.
  lifecycle: {
    label: "Step",
    choices: ["preflight", "health", "snapshot", "downloads", "renew-certificates"] satisfies LifecycleAction[],
    hint: "One step of a change, on its own. To upgrade or restore, plan a change on the cluster's page.",
  },
};

/** A path is within the spec. Without one, it is the field's own name. */
const LOOKS: Record<Name, Look> = {
  actionType: { label: "Type" },
  action: { label: "Action" },
  configMap: {
    label: "From ConfigMap",
    path: "actionSourceRef",
    placeholder: "None: it is builtin",
    hint: "For a playbook of your own.",
  },
  extraArgs: { label: "Arguments", placeholder: "--limit=node4" },
  hosts: { label: "Hosts", placeholder: "all", hint: "Hosts, groups or a pattern such as kube_node,!node2." },
  release: { label: "Release" },
  namespace: { label: "Its namespace", placeholder: "default" },
  repository: { label: "Repository", placeholder: "https://… or oci://…" },
  chart: { label: "Chart" },
  version: { label: "Version", placeholder: "The newest" },
  chartRef: { label: "From ConfigMap", placeholder: "None", hint: "With the archive, in place of a repository." },
  revision: { label: "Revision", placeholder: "The last good one" },
  values: { label: "Values", code: ["yaml", 4], hint: "YAML." },
  createNamespace: { label: "Create the namespace" },
  vars: { label: "Variables", code: ["yaml", 3], hint: "YAML. They beat the cluster's." },
  image: { label: "Image", placeholder: "The cluster's" },
  memory: { label: "Memory", path: "resources", placeholder: "No limit", hint: "For a pod, such as 2Gi." },
};

/** `at` is the spec's path in its manifest, and `types` are the action types to offer. */
export function looksOfOperation(form: OperationForm, at: string, types: string[]): Looks<OperationForm> {
  const { actionType } = form;
  const own: Looks<OperationForm> = { actionType: { label: "Type", choices: types }, action: ACTIONS[actionType] };
  return Object.fromEntries(
    namesOf(form).map((name) => {
      const look = own[name] ?? LOOKS[name];
      const isOption = name === "hosts" || (actionType === "helm" && !name.startsWith("action"));
      return [name, { ...look, path: `${at}.${look.path ?? (isOption ? `${actionType}.${name}` : name)}` }];
    }),
  );
}

/** Each action type keeps its own action. */
export function edited(before: OperationForm, after: OperationForm): OperationForm {
  if (before.actionType === after.actionType) return after;
  const { [after.actionType]: kept, ...others } = before.otherActions;
  const isTyped = before.action !== (ACTIONS[before.actionType]?.choices?.[0] ?? "");
  return {
    ...after,
    action: kept ?? ACTIONS[after.actionType]?.choices?.[0] ?? "",
    otherActions: { ...others, ...(isTyped && { [before.actionType]: before.action }) },
  };
}

function referenceTo(text: string | undefined): Reference | undefined {
  return text === undefined ? undefined : readReference(text);
}

/** The spec without its cluster. */
export function specOfOperation(form: OperationForm): object {
  const names = namesOf(form);
  const given = (name: keyof typeof TEXTS): string | undefined => {
    const text = name === "action" ? form[name].replace(/^\n+|\s+$/g, "") : form[name].trim();
    return (names.includes(name) && text) || undefined;
  };
  const [actionType, hosts, revision, memory] = [form.actionType, given("hosts"), given("revision"), given("memory")];
  const helm = {
    release: given("release") ?? "",
    namespace: given("namespace"),
    repository: given("repository"),
    chart: given("chart"),
    version: given("version"),
    chartRef: referenceTo(given("chartRef")),
    revision: Number(revision) || revision,
    createNamespace: (names.includes("createNamespace") && form.createNamespace) || undefined,
    values: given("values") && typedYaml(form.values),
  };
  const actionSourceRef = referenceTo(given("configMap"));
  return {
    image: given("image"),
    actionType,
    action: given("action"),
    ...(actionSourceRef && { actionSource: "configmap", actionSourceRef }),
    extraArgs: given("extraArgs"),
    ...((hosts || actionType === "ssh") && { [actionType]: { hosts } }),
    ...(actionType === "helm" && { helm }),
    resources: memory && { limits: { memory } },
    vars: given("vars") && typedYaml(form.vars),
  };
}

/** A link may fill the form in, and never runs it. It cannot bring a script. */
export function operationIn(query: URLSearchParams): OperationForm {
  const given = Object.keys(TEXTS).flatMap((name) => (query.has(name) ? [[name, query.get(name)]] : []));
  const form = { ...BLANK_OPERATION, ...(Object.fromEntries(given) as Partial<OperationForm>) };
  return form.actionType === "helm" ? form : { ...form, actionType: BLANK_OPERATION.actionType };
}
