// The steps of a change that Kubespray has no playbook for. Each is a playbook of our own.

import type { ClusterContext } from "../../clusters/context.ts";
import type {
  ActionContext,
  ActionInput,
  ActionType,
  PlannedAction,
  StartFiles,
} from "../../engine/steps/action-type.ts";
import { toScript } from "../../engine/steps/command.ts";
import { didYouMean } from "../../model/suggest.ts";
import { playbooksNamedIn } from "../../platform/kubespray/playbooks.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { planOwnPlaybook, playbook } from "../ansible/playbook.ts";
import { packagedFile } from "../packaged-file.ts";
import { LIFECYCLE_ACTIONS, type LifecycleAction, type LifecycleOptions, lifecycleSchema } from "./schema.ts";
import { readSurvey, surveyReport } from "./survey.ts";

const FOLDER = "clusterops-keep";

/** They go beside the service's other playbooks, whose tasks and plugins they use. */
const ownFile = (name: string): LaunchFile => packagedFile(new URL("playbooks/", import.meta.url), FOLDER, name);

const SHARED = [
  "step-vars.yml",
  "kubespray-defaults.yml",
  "action_plugins/clusterops_survey.py",
  "module_utils/clusterops_host.py",
  ...["control_plane", "downloads", "etcd", "workloads"].map((name) => `library/clusterops_${name}.py`),
].map(ownFile);

const PLAYBOOKS = new Map<string, LaunchFile>(LIFECYCLE_ACTIONS.map((action) => [action, ownFile(`${action}.yml`)]));
const READ_ONLY: string[] = ["preflight", "downloads", "prefetch", "health", "snapshot"] satisfies LifecycleAction[];

export const lifecycle = {
  takes: "verb",
  options: lifecycleSchema,
  plan: planLifecycle,
  // A snapshot holds every Secret of the cluster, and a restore can bring any.
  grant: "script",
  plainArguments: playbook.plainArguments,
  protectedAs: ["lifecycle", "restore", "renew-certificates"],
  isDestructive: ({ action }) => action === "restore",
  nameOf: ({ action }) => action,
  reviewer: playbook.reviewer,
  filesAtStart,
  reports: { ...playbook.reports, survey: surveyReport },
  taskIn: playbook.taskIn,
  errorIn: playbook.errorIn,
} satisfies ActionType<LifecycleOptions>;

async function planLifecycle(input: ActionInput<LifecycleOptions>, context: ActionContext): Promise<PlannedAction> {
  const { action, index, options, content } = input;
  const file = PLAYBOOKS.get(action);
  if (!file || content !== undefined) {
    const message = `must be one of ${LIFECYCLE_ACTIONS.join(", ")}.${didYouMean(action, [...LIFECYCLE_ACTIONS])}`;
    const fault = file ? { field: "actionSource", message: 'must be "builtin".' } : { field: "action", message };
    return { script: "", command: "", files: [], faults: [fault], warnings: [], scope: "cluster", isReadOnly: false };
  }
  const given = { folder: "conf", name: `${FOLDER}/step-${index}.json` } as const;
  const planned = await planOwnPlaybook(input, context, file);
  return {
    ...planned,
    script: `export CLUSTEROPS_OPTIONS=${toScript([given])}\n${planned.script}`,
    files: [...planned.files, ...SHARED, { ...given, text: JSON.stringify(withDefaults(options)) }],
    identity: options,
    isReadOnly: READ_ONLY.includes(action) && input.words.flatMap(playbooksNamedIn).length === 0,
  };
}

function withDefaults({ file = "etcd.db", timeoutSeconds = 600, ...others }: LifecycleOptions = {}): LifecycleOptions {
  return { file, timeoutSeconds, ...others };
}

async function filesAtStart(context: ClusterContext): Promise<StartFiles> {
  const [{ files, secrets }, survey] = await Promise.all([
    playbook.filesAtStart(context),
    readSurvey(context.tx, context.cluster),
  ]);
  const text = JSON.stringify(survey?.workloads ?? []);
  return { files: [...files, { folder: "conf", name: `${FOLDER}/were-ready.json`, text }], secrets };
}
