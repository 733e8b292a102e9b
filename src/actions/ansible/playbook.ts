import type { ClusterContext } from "../../clusters/context.ts";
import { findApiRoute } from "../../clusters/kubeconfig/bastion.ts";
import { findReferred, markOf } from "../../clusters/kubeconfig/find.ts";
import type { Action } from "../../engine/steps/action.ts";
import type {
  ActionContext,
  ActionInput,
  ActionType,
  Checkout,
  PlannedAction,
  StartFiles,
} from "../../engine/steps/action-type.ts";
import { type CommandWord, fileOf, homeOf, toScript, withPodPaths } from "../../engine/steps/command.ts";
import { advised } from "../../model/problem.ts";
import { splitWords } from "../../model/shell-words.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import {
  confirmationOf,
  isReadOnly,
  lifecycleOf,
  playbookIdentity,
  playbooksNamedIn,
} from "../../platform/kubespray/playbooks.ts";
import { argumentsMasking } from "../../platform/secrets/mask-arguments.ts";
import { dataMasking } from "../../platform/secrets/mask-text.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { requirementsSchema } from "../../sources/galaxy/schema.ts";
import { impactFields } from "../kubespray/impact.ts";
import { guardRails } from "../kubespray/review.ts";
import { openSshPinning, pinFileAtStart } from "../ssh/pins.ts";
import { moveSecretsToFiles, readGivenVariables } from "./given-variables.ts";
import { type Catalogue, catalogueOf } from "./installers/catalogue.ts";
import { installerVersionOfPlaybooks } from "./installers/folder-version.ts";
import { installerInCommit, type PlaybookDetails } from "./installers/installer.ts";
import { installerSchema, noteInstaller, presentInstaller } from "./installers/known.ts";
import { credentialsAtStart, KEEPING, OWN_PLAYBOOKS, PRECHECK } from "./keep/keeping.ts";
import { errorIn, taskIn } from "./output.ts";
import { arePlainArguments, PLAIN_ARGUMENTS } from "./plain-arguments.ts";
import {
  areHarmlessOptions,
  argumentFault,
  furtherPlaybooksIn,
  isDryRun,
  limitOf,
  namesDestructivePlaybook,
  purposeOfPlaybook,
} from "./playbook-options.ts";
import { PLAYBOOK_REPORTS } from "./reports.ts";
import { planRequirements } from "./requirements.ts";
import { playbookScript, reportedRun } from "./run.ts";

/** Ansible looks for ansible.cfg in the working directory, which a hook may have changed. */
const FIND_SETTINGS = `if [[ -z \${ANSIBLE_CONFIG:-} && ! -f ansible.cfg && -f $INSTALLER_DIR/ansible.cfg ]]; then
  export ANSIBLE_CONFIG=$INSTALLER_DIR/ansible.cfg
fi`;

const AS_ROOT = ["-b", "--become-user", "root"];

export const playbook = {
  takes: "file",
  takesGit: true,
  plan: planPlaybook,
  contentMasking: dataMasking,
  shownFields: {
    installer: installerSchema.optional().meta({ description: "For a playbook, once its installer has been read." }),
    requirements: requirementsSchema,
    ...impactFields,
  },
  plainArguments: { description: PLAIN_ARGUMENTS, test: arePlainArguments },
  canonicalName: playbookIdentity,
  purposeOf: purposeOfPlaybook,
  aimOf,
  protectedAs: ["playbook"],
  isDestructive: namesDestructivePlaybook,
  reviewer: guardRails,
  installerVersionOf: installerVersionOfPlaybooks,
  filesAtStart,
  reports: PLAYBOOK_REPORTS,
  takesRetryLimit: true,
  taskIn,
  errorIn,
} satisfies ActionType;

async function planPlaybook(input: ActionInput, context: ActionContext): Promise<PlannedAction> {
  const { action, content, checkout } = input;
  const [catalogue, own] = await Promise.all([catalogueOf(context), checkout && kubesprayIn(checkout)]);
  const { script: setUp, ...required } = await planRequirements(input, context);
  const place = content === undefined ? { root: "", ours: OWN_PLAYBOOKS.get(action) } : { root: own?.root };
  const planned = planRun(input, context, { catalogue, setUp, ...place });
  const keepsKubeconfig = content === undefined && action === "kubeconfig.yml";
  const script = [...(keepsKubeconfig ? await kubeconfigExports(context) : []), planned.script].join("\n");
  const installer = own?.installer ?? catalogue.installer;
  return {
    ...planned,
    ...required,
    files: [...planned.files, ...required.files],
    faults: [...planned.faults, ...required.faults],
    warnings: [...planned.warnings, ...required.warnings],
    script: checkout ? inCheckout(script, toScript([homeOf(checkout)])) : script,
    shown: { installer: installer && presentInstaller(installer), requirements: required.requirements },
    details: { installer, root: own?.root } satisfies PlaybookDetails,
    onSubmitted: own && ((stored) => noteInstaller(stored, own.installer)),
  };
}

/** Runs a playbook of the service's own, with the cluster's inventory, variables and logins. */
export async function planOwnPlaybook(
  input: ActionInput,
  context: ActionContext,
  ours: LaunchFile,
): Promise<PlannedAction> {
  const { installer, ...catalogue } = await catalogueOf(context);
  const offered = { ...catalogue, playbooks: new Set([input.action]) };
  const planned = planRun(input, context, { catalogue: offered, root: "", ours });
  return { ...planned, details: { installer } satisfies PlaybookDetails };
}

/** Tells kubeconfig.yml which target of the cluster's kubeconfRef it overrides, and whether to try the bastion. */
async function kubeconfigExports(context: ActionContext): Promise<string[]> {
  const [referred, found] = await Promise.all([findReferred(context, context.cluster), findApiRoute(context)]);
  return [
    ...(referred ? [`export CLUSTEROPS_REPLACES=${markOf(referred)}`] : []),
    ...(found?.route.login ? [`export CLUSTEROPS_API_ROUTE=${found.route.mayGoDirect ? "auto" : "bastion"}`] : []),
  ];
}

/** Returns the Kubespray that contains a playbook from Git, with its path in the installer's folder. */
async function kubesprayIn({ snapshot, url, path, root }: Checkout): Promise<Required<PlaybookDetails> | undefined> {
  const found = await installerInCommit(snapshot, { url, playbook: path });
  return found && { ...found, root: `${root}/${found.root}` };
}

/** A playbook step passes no environment to the next step, so these settings do not affect a later playbook. */
function inCheckout(script: string, home: string): string {
  return `cd ${home}
if [[ -f ansible.cfg ]]; then
  export ANSIBLE_CONFIG=$PWD/ansible.cfg
elif [[ -d roles ]]; then
  export ANSIBLE_ROLES_PATH=$PWD/roles:\${ANSIBLE_ROLES_PATH:-$INSTALLER_DIR/roles}
fi
${script}`;
}

/** `root` is the path of the playbook's Kubespray in the installer's folder, if it has one. */
function planRun(
  input: ActionInput,
  context: ActionContext,
  { catalogue, root, setUp, ours }: { catalogue: Catalogue; root?: string; setUp?: string; ours?: LaunchFile },
): PlannedAction {
  const { action, content, checkout } = input;
  const isBuiltin = content === undefined;
  const extra = moveSecretsToFiles(input.words, input.index);
  const pinning = openSshPinning(context);
  const start = commandStartOf(input, context);
  const file: CommandWord = (checkout && fileOf(checkout)) ?? ours ?? { folder: "installer", name: action };
  const run = reportedRun({
    ...input,
    root,
    setUp,
    inventory: context.inventory,
    start,
    playbook: file,
    extra: extra.words,
  });
  return {
    script: playbookScript({
      before: [FIND_SETTINGS, pinning.before, KEEPING.before],
      run: run.script,
      after: [run.after, KEEPING.after, pinning.after],
    }),
    command: run.command,
    files: [
      ...run.files,
      ...pinning.files,
      ...extra.files,
      ...KEEPING.files,
      ...(ours ? [PRECHECK, ours] : []),
      ...(isBuiltin || checkout ? [] : [{ folder: "installer", name: action, text: content } as const]),
    ],
    faults: faultsOf(input, { ...catalogue, inventoryFile: context.inventoryFile }, withPodPaths(extra.words)),
    warnings: isBuiltin ? warningsOf(action, catalogue) : [],
    scope: "cluster",
    bringsOwnInputs: !areHarmlessOptions(input.words),
    // Ansible runs every playbook among its arguments, so `ping.yml reset.yml` is not read-only.
    isReadOnly: isBuiltin && isReadOnly(action) && input.words.flatMap(playbooksNamedIn).length === 0,
    converges: root !== undefined && converges(input),
  };
}

/** Kubespray's remove-node.yml takes its hosts from the variable `node`. */
function aimOf({ extraArgs }: Action, vars: Record<string, unknown>): unknown {
  const words = splitWords(extraArgs);
  const [limit = "all", node] = [limitOf(words), readGivenVariables(words).values.get("node") ?? vars.node];
  return node === undefined ? limit : [limit, node];
}

function converges({ action, words }: ActionInput): boolean {
  return [action, ...furtherPlaybooksIn(words)].every(lifecycleOf) && !isDryRun(words);
}

function commandStartOf({ action, words }: ActionInput, context: ActionContext): CommandWord[] {
  const confirmations = [action, ...furtherPlaybooksIn(words)].flatMap((name) => confirmationOf(name) ?? []);
  return [
    "ansible-playbook",
    "-i",
    { folder: "conf", name: context.inventoryFile ?? "" },
    ...AS_ROOT,
    ...context.variableFiles.flatMap((name): CommandWord[] => ["-e", { folder: "conf", name, prefix: "@" }]),
    ...(context.keyFile ? ["--private-key", { folder: "auth", name: context.keyFile } as const] : []),
    ...(context.vaultPasswordFile
      ? ["--vault-password-file", { folder: "auth", name: context.vaultPasswordFile } as const]
      : []),
    ...confirmations.flatMap(({ name, value }) => ["-e", `${name}=${value}`]),
  ];
}

async function filesAtStart(context: ClusterContext): Promise<StartFiles> {
  const parts = await Promise.all([pinFileAtStart(context), credentialsAtStart(context)]);
  return { files: parts.flatMap(({ files }) => files), secrets: parts.flatMap(({ secrets }) => secrets) };
}

function faultsOf(
  { action, content }: ActionInput,
  context: Catalogue & { inventoryFile?: string },
  words: string[],
): PlannedAction["faults"] {
  const faults: PlannedAction["faults"] = [];
  if (content === undefined && !context.playbooks.has(action) && !context.absentPlaybooks.has(action)) {
    const cause = `"${abbreviate(action, 80)}" is not a builtin playbook.`;
    const near = didYouMean(action, [...context.playbooks, ...context.absentPlaybooks]);
    const advice = "Give your own with actionSource: configmap or git, or start the service with --extra-playbooks.";
    faults.push({ field: "action", ...(near ? { message: cause + near } : advised("GivePlaybook", cause, advice)) });
  }
  if (!context.inventoryFile) {
    faults.push({ field: "action", message: "is a playbook, but the cluster has no inventory." });
  }
  const message =
    argumentsMasking.secrets(words).length > 0
      ? "holds a secret that would show in Ansible's argument list. Pass it as a variable."
      : argumentFault(words);
  if (message) faults.push({ field: "extraArgs", message });
  return faults;
}

function warningsOf(action: string, context: Catalogue): string[] {
  const { source, name } = context.installer ?? {};
  const place =
    source === "image" ? `was not in ${name} when that last ran` : "is not in the local runner's --installer-dir";
  return context.absentPlaybooks.has(action)
    ? [`${action} ${place}, so its step fails unless a hook supplies it.`]
    : [];
}
