import { ADVICE } from "../resources/advice.ts";
import { own } from "../resources/json.ts";
import { didYouMean } from "../resources/suggest.ts";
import { abbreviate } from "../resources/text.ts";
import { argumentsMasking } from "../secrets/mask-arguments.ts";
import {
  type ActionContext,
  type ActionInput,
  type ClusterContext,
  type CommandWord,
  type PlannedAction,
  type StartFiles,
  withPodPaths,
} from "./action-type.ts";
import { reportedRun } from "./ansible/run.ts";
import { CONFIRMATIONS, READ_ONLY_PLAYBOOKS, RECURRING_PLAYBOOKS } from "./builtin-playbooks.ts";
import { moveSecretsToFiles } from "./extra-vars.ts";
import { credentialsAtStart, KEEPING, keepingFiles, OWN_PLAYBOOKS } from "./keep/keeping.ts";
import { playbookScript } from "./playbook-script.ts";
import { openSshPinning, pinFileAtStart } from "./ssh/pins.ts";

/** Ansible looks for its settings in the working directory, which a hook may have changed. */
const FIND_SETTINGS = `if [[ -z \${ANSIBLE_CONFIG:-} && ! -f ansible.cfg && -f $INSTALLER_DIR/ansible.cfg ]]; then
  export ANSIBLE_CONFIG=$INSTALLER_DIR/ansible.cfg
fi`;

const AS_ROOT = ["-b", "--become-user", "root"];

export function planPlaybook(input: ActionInput, context: ActionContext): PlannedAction {
  const { action, content } = input;
  const isBuiltin = content === undefined;
  const extra = moveSecretsToFiles(input.words, input.index);
  const confirmation = own(CONFIRMATIONS, action);
  const pinning = openSshPinning(context);
  const start: CommandWord[] = [
    "ansible-playbook",
    "-i",
    { folder: "conf", name: context.inventoryFile ?? "" },
    ...AS_ROOT,
    ...context.variableFiles.flatMap((name): CommandWord[] => ["-e", { folder: "conf", name, prefix: "@" }]),
    ...(context.keyFile ? ["--private-key", { folder: "auth", name: context.keyFile } as const] : []),
    ...(context.vaultPasswordFile
      ? ["--vault-password-file", { folder: "auth", name: context.vaultPasswordFile } as const]
      : []),
    ...(confirmation ? ["-e", confirmation] : []),
  ];
  const ours = isBuiltin ? OWN_PLAYBOOKS.get(action) : undefined;
  const playbook: CommandWord = input.file ?? ours ?? { folder: "installer", name: action };
  const run = reportedRun({ ...input, isBuiltin, inventory: context.inventory, start, playbook, extra: extra.words });
  return {
    script: playbookScript({
      before: [FIND_SETTINGS, pinning.before, KEEPING.before],
      run: run.script,
      after: [KEEPING.after, pinning.after],
    }),
    command: run.command,
    files: [
      ...run.files,
      ...pinning.files,
      ...extra.files,
      ...keepingFiles(ours),
      ...(isBuiltin || input.file ? [] : [{ folder: "installer", name: action, text: content } as const]),
    ],
    faults: faultsOf(input, context, withPodPaths(extra.words)),
    warnings: isBuiltin ? warningsOf(action, context) : [],
    scope: "cluster",
    isReadOnly: isBuiltin && READ_ONLY_PLAYBOOKS.includes(action) && !input.words.some(namesPlaybook),
    recurs: isBuiltin && RECURRING_PLAYBOOKS.includes(action),
  };
}

/** Ansible runs every playbook among its arguments, so `ping.yml reset.yml` is no mere ping. */
function namesPlaybook(word: string): boolean {
  return /\.ya?ml\b/.test(word);
}

export async function playbookFilesAtStart(context: ClusterContext): Promise<StartFiles> {
  const parts = await Promise.all([pinFileAtStart(context), credentialsAtStart(context)]);
  return { files: parts.flatMap(({ files }) => files), secrets: parts.flatMap(({ secrets }) => secrets) };
}

function faultsOf({ action, content }: ActionInput, context: ActionContext, words: string[]): PlannedAction["faults"] {
  const faults: PlannedAction["faults"] = [];
  if (content === undefined && !context.playbooks.has(action) && !context.absentPlaybooks.has(action)) {
    const advice =
      didYouMean(action, [...context.playbooks, ...context.absentPlaybooks]) ||
      ` ${ADVICE.ownPlaybook}, or start the service with --extra-playbooks.`;
    faults.push({ field: "action", message: `"${abbreviate(action, 80)}" is not a builtin playbook.${advice}` });
  }
  if (!context.inventoryFile) {
    faults.push({ field: "action", message: "is a playbook, but the cluster has no inventory or hostsConfRef." });
  }
  if (argumentsMasking.secrets(words).length > 0) {
    const message = "holds a secret that would show in Ansible's argument list. Pass it in spec.vars.";
    faults.push({ field: "extraArgs", message });
  }
  return faults;
}

function warningsOf(action: string, context: ActionContext): string[] {
  if (context.absentPlaybooks.has(action)) {
    return [`${action} is not in the local runner's --installer-dir, so its step fails unless a hook supplies it.`];
  }
  return [];
}
