// If a login has templates that only Ansible can expand, Ansible runs first in the step, before the step's program.

import { LOGIN_VARIABLES, Logins, TemplatedLogin, UnknownLogin } from "../../clusters/hosts/logins.ts";
import { BASTION } from "../../clusters/inventory/kubespray.ts";
import { describeUnmatched, matchHosts } from "../../clusters/inventory/match-hosts.ts";
import type { ActionContext, PlannedAction } from "../../engine/steps/action-type.ts";
import { type CommandWord, toScript } from "../../engine/steps/command.ts";
import { appendTo } from "../../model/json.ts";
import { listSome } from "../../model/text.ts";
import type { Login } from "../../platform/ssh/login.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { packagedFile } from "../packaged-file.ts";
import { programStep } from "../programs/program-step.ts";
import { PIN_FILE } from "./pins.ts";
import type { Reach } from "./program/reach.ts";

const UNEXPANDED = "Ansible could not work out its login. The log says why.";

interface Targets extends Pick<PlannedAction, "faults" | "warnings" | "hosts" | "secrets"> {
  logins: Login[];
}

/** The hosts that a pattern names, and how to log in to each. A name that matches nothing is a fault. */
export function chooseTargets(
  context: ActionContext,
  field: string,
  pattern: string | string[],
  usesSudo = true,
): Targets {
  const { inventory } = context;
  const refuse = (messages: string[], at = field): Targets => ({
    logins: [],
    warnings: [],
    faults: messages.map((message) => ({ field: at, message, needsCluster: at === field })),
  });
  if (!context.inventoryFile) return refuse(["needs hosts, but the cluster has no inventory."], "actionType");
  const match = matchHosts(inventory, pattern);
  if (match.fault) return refuse([match.fault]);
  if (match.unreadFiles.length > 0) return refuse(["cannot name a file with @. List the hosts."]);
  if (match.unmatched.length > 0)
    return refuse(match.unmatched.slice(0, 20).map((term) => describeUnmatched(inventory, term)));

  const { logins, others, unknown } = readLogins(new Logins(context.openedInventory, { usesSudo }), match.hosts);
  if (unknown.size > 0) return refuse([...unknown].map(([why, names]) => `reaches ${listSome(names)}, which ${why}`));
  if (logins.length === 0) return refuse(["matches no host that is reached over SSH."]);
  return {
    logins,
    hosts: logins.map(({ name }) => name),
    // Mask every password, since one may come from a variable whose name does not look secret.
    secrets: logins.flatMap((login) =>
      [login, login.sudo, login.proxy, ...login.jumps, login.jumps[0]?.proxy].flatMap((part) => part?.password ?? []),
    ),
    faults: [],
    warnings: others.length > 0 ? [`Left out, since their ansible_connection is not SSH: ${listSome(others)}.`] : [],
  };
}

function readLogins(
  reader: Logins,
  names: string[],
): { logins: Login[]; others: string[]; unknown: Map<string, string[]> } {
  const logins: Login[] = [];
  const others: string[] = [];
  const unknown = new Map<string, string[]>();
  for (const name of names) {
    try {
      const login = reader.of(name);
      if (login) logins.push(login);
      else others.push(name);
    } catch (error) {
      if (!(error instanceof UnknownLogin)) throw error;
      if (error instanceof TemplatedLogin) {
        logins.push({ name, address: name, port: 22, user: "", jumps: [], unusable: UNEXPANDED });
        continue;
      }
      appendTo(unknown, error.message, name);
    }
  }
  return { logins, others, unknown };
}

/** Runs a step program for these hosts. */
export function loginStep(
  program: string,
  job: { hosts: Login[] },
  { index, context }: { index: number; context: ActionContext },
): Step {
  const step = programStep(program, index, job);
  if (!job.hosts.some(({ unusable }) => unusable)) return step;
  const names = job.hosts.map(({ name }) => name);
  return afterAskingAnsible(step, context, index, names);
}

export function reachOf(
  { keyFile, passphraseFile }: Pick<Reach, "keyFile" | "passphraseFile">,
  timeoutSeconds = 10,
  silenceSeconds = 30,
): Reach {
  return { pinFile: PIN_FILE, keyFile, passphraseFile, timeoutSeconds, silenceSeconds };
}

const PARTS = ["logins.yml", "action_plugins/clusterops_login.py"].map((name) =>
  packagedFile(import.meta.url, "clusterops-logins", name),
);

const NO_ANSIBLE =
  "clusterops: A login has a template that only Ansible can work out, and ansible-playbook is not here.";

type Step = Pick<PlannedAction, "script" | "files" | "needsInstaller">;

/** `names` are all of the step's hosts, since one may be another's jump host. */
function afterAskingAnsible(step: Step, context: ActionContext, index: number, names: string[]): Step {
  const hosts = context.inventory.hosts.includes(BASTION) ? [...names, BASTION] : names;
  const limit: LaunchFile = { folder: "conf", name: `clusterops-logins/hosts-${index}`, text: `${hosts.join("\n")}\n` };
  const command: CommandWord[] = [
    "ansible-playbook",
    "-i",
    { folder: "conf", name: context.inventoryFile ?? "" },
    ...context.variableFiles.flatMap((name): CommandWord[] => ["-e", { folder: "conf", name, prefix: "@" }]),
    ...(context.vaultPasswordFile
      ? ["--vault-password-file", { folder: "auth", name: context.vaultPasswordFile } as const]
      : []),
    ...PARTS.slice(0, 1),
  ];
  // Ansible's output is printed only if it fails. The comma stops Ansible from splitting the path at a space.
  const script = `command -v ansible-playbook >/dev/null || { echo "${NO_ANSIBLE}"; exit 127; }
export CLUSTEROPS_LOGINS=$AUTH_DIR/logins-${index}
mkdir -p "$CLUSTEROPS_LOGINS"
said=$(CLUSTEROPS_LOGIN_VARIABLES="${LOGIN_VARIABLES.join(" ")}" ${toScript(command)} --limit ${toScript([{ ...limit, prefix: "@" }])}, 2>&1 </dev/null) || printf '%s\\n' "$said"
${step.script}`;
  return {
    script,
    files: [...step.files, ...PARTS, limit],
    needsInstaller: "a login has a template that only Ansible can work out",
  };
}
