import type { ComponentProps, ReactNode } from "react";
import type { LifecycleAction } from "../../actions/lifecycle/schema.ts";
import type { Fault, Hook } from "../../client/index.ts";
import { isWithin } from "../../model/json.ts";
import { reworded } from "../../model/problem.ts";
import { COMMON_PLAYBOOKS } from "../../platform/kubespray/playbooks.ts";
import { Field } from "../parts/field.tsx";
import { mayRun } from "../session/rights.ts";
import { useSession } from "../session/session.ts";
import { type Form, type FormField, fieldsOf, pathOf } from "./manifest.ts";

type Look = Omit<ComponentProps<typeof Field>, "value" | "onChange">;

const ACTIONS: Record<string, Look> = {
  playbook: { label: "Playbook", suggestions: COMMON_PLAYBOOKS, placeholder: "scale.yml" },
  shell: { label: "Script", rows: 5, hint: "Bash. It runs beside the installer, and not on the hosts." },
  ssh: { label: "Command", rows: 3, hint: "Bash. It runs on each host, through sudo." },
  helm: { label: "Helm action", choices: ["install", "upgrade", "configure", "rollback", "uninstall", "purge"] },
  // The other steps need options or a snapshot, which a change gives them.
  lifecycle: {
    label: "Step",
    choices: ["preflight", "health", "snapshot", "downloads", "renew-certificates"] satisfies LifecycleAction[],
    hint: "One step of a change, on its own. To upgrade or restore, plan a change on the cluster's page.",
  },
};

const LOOKS: Record<FormField, Look> = {
  cluster: { label: "Cluster", placeholder: "Choose one" },
  actionType: { label: "Type" },
  action: { label: "Action" },
  configMap: { label: "From ConfigMap", placeholder: "None: it is builtin", hint: "For a playbook of your own." },
  extraArgs: { label: "Arguments", placeholder: "--limit=node4" },
  hosts: { label: "Hosts", placeholder: "all", hint: "Hosts, groups or a pattern such as kube_node,!node2." },
  release: { label: "Release" },
  namespace: { label: "Its namespace", placeholder: "default" },
  repository: { label: "Repository", placeholder: "https://… or oci://…" },
  chart: { label: "Chart" },
  version: { label: "Version", placeholder: "The newest" },
  chartRef: { label: "From ConfigMap", placeholder: "None", hint: "With the archive, in place of a repository." },
  revision: { label: "Revision", placeholder: "The last good one" },
  values: { label: "Values", rows: 4, hint: "YAML." },
  vars: { label: "Variables", rows: 3, hint: "YAML. They beat the cluster's." },
  name: { label: "Name", placeholder: "Optional", hint: "A new name always runs, even if nothing has changed." },
  image: { label: "Image", placeholder: "The cluster's" },
};

/** The remedies that the form has fields for. */
const ADVICE = {
  GivePlaybook: 'For a playbook of your own, fill in "From ConfigMap".',
  GiveRepository: 'Fill it in, unless "Chart" is an address or "From ConfigMap" names the archive.',
};

export function fieldFor(form: Form, { path }: Fault): FormField | undefined {
  return fieldsOf(form).find((field) => isWithin(path, pathOf(field, form)));
}

interface FormProps {
  form: Form;
  onChange: (form: Form) => void;
  clusters: string[];
  faults: Fault[];
}

export function OperationForm({ form, onChange, clusters, faults }: FormProps): ReactNode {
  const { me } = useSession();
  const namespace = form.cluster.split("/")[0];
  const types = me.actionTypes.map(({ name }) => name as Hook["actionType"]);
  const looks = {
    ...LOOKS,
    cluster: { ...LOOKS.cluster, choices: ["", ...clusters] },
    actionType: { ...LOOKS.actionType, choices: types.filter((actionType) => mayRun(me, { actionType }, namespace)) },
    action: ACTIONS[form.actionType] ?? LOOKS.action,
  };
  const change = (field: FormField, value: string): void =>
    onChange({
      ...form,
      [field]: value,
      ...(field === "actionType" && { action: ACTIONS[value]?.choices?.[0] ?? "" }),
    });
  const errorsOf = (field: FormField): string[] =>
    faults
      .filter((fault) => fieldFor(form, fault) === field)
      .map((fault) => {
        const name = fault.path.slice(pathOf(field, form).length + 1) || looks[field].label;
        return `${name}: ${reworded(fault, ADVICE)}`;
      });
  return (
    <div className="form">
      {fieldsOf(form).map((field) => (
        <Field
          key={field}
          {...looks[field]}
          value={form[field]}
          onChange={(value) => change(field, value)}
          errors={errorsOf(field)}
        />
      ))}
    </div>
  );
}
