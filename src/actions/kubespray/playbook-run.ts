import { membersOf, withKubesprayGroups } from "../../clusters/inventory/kubespray.ts";
import { isYes, type ReadVariable, variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import { describeUnmatched, type HostMatch, matchHosts } from "../../clusters/inventory/match-hosts.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import { danger, type Finding, warning } from "../../model/findings.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import {
  confirmationOf,
  type LifecyclePlaybook,
  lifecycleOf,
  NODE_VARIABLE,
  runsOnFirstControlPlane,
  UPGRADE_PROMPTS,
} from "../../platform/kubespray/playbooks.ts";
import { readGivenVariables } from "../ansible/given-variables.ts";
import type { Installer } from "../ansible/installers/installer.ts";
import {
  DRY_RUN_OPTIONS,
  furtherPlaybooksIn,
  limitOf,
  type PlaybookOption,
  readOptions,
} from "../ansible/playbook-options.ts";

/** A playbook's step, as it was asked for. */
interface PlaybookStep {
  /** The step's index in the plan. */
  step: number;
  /** The path of the step's action in the request. */
  path: string;
  action: string;
  words: string[];
  installer?: Installer;
  /** An earlier step runs the user's own code, which may edit the installer. */
  followsOwnCode: boolean;
}

/** One playbook of a step, read as Ansible will read it. */
export interface PlaybookRun extends Omit<PlaybookStep, "action" | "words"> {
  /** The playbook's name, as the user wrote it. */
  playbook: string;
  lifecycle?: LifecyclePlaybook;
  /** The inventory, with the step's `-e` variables applied. */
  inventory: ResolvedInventory;
  read: ReadVariable;
  /** An `-e` names a file, which may set any variable. */
  hasUnreadVariables: boolean;
  /** The hosts that the playbook reaches. Absent if they cannot be determined. */
  hosts?: string[];
  /** The run skips tasks, so its success shows nothing about the cluster. */
  isPartial: boolean;
  findings: Finding[];
}

export type LifecycleRun = PlaybookRun & { lifecycle: LifecyclePlaybook };

const PARTIAL_OPTIONS = [...DRY_RUN_OPTIONS, "tags", "start-at-task"];

/** Ansible also runs the playbooks that a step's arguments begin with. `opened` has the encrypted variables too. */
export function readPlaybookRuns(
  { action, words, ...step }: PlaybookStep,
  cluster: { inventory: ResolvedInventory; opened: ResolvedInventory },
): PlaybookRun[] {
  const field = `${step.path}.extraArgs`;
  const options = readOptions(words);
  const has = (...names: string[]): boolean => options.some(({ name }) => names.includes(name));
  const given = readGivenVariables(words);
  const inventory = cluster.inventory.withVariables(given.values);
  const read = variablesIn(inventory, cluster.opened.withVariables(given.values));
  const common = { ...step, inventory, read, hasUnreadVariables: given.unreadFiles.length > 0 };
  return [action, ...furtherPlaybooksIn(words)].map((playbook) => {
    const lifecycle = lifecycleOf(playbook);
    const findings = given.faults.map((fault) => danger("ExtraVarsMisread", field, fault));
    const run: PlaybookRun = { ...common, playbook, lifecycle, isPartial: has(...PARTIAL_OPTIONS), findings };
    run.hosts = reachOf(run, limitOf(words)?.trim(), has("inventory", "inventory-file"));
    findings.push(...promptFindings(run, options, given.values));
    if (lifecycle && has("check")) {
      const why =
        "its tasks read the results of commands that --check skips. A failure says nothing about the real run.";
      findings.push(warning("CheckModeFails", field, `Kubespray fails under --check: ${why}`));
    }
    return run;
  });
}

/** Returns the hosts that the run reaches, and adds any mistakes in their selection to its findings. */
function reachOf(run: PlaybookRun, limit: string | undefined, addsInventory: boolean): string[] | undefined {
  const { playbook, inventory, findings } = run;
  const field = `${run.path}.extraArgs`;
  if (limit === "")
    findings.push(danger("LimitEmpty", field, "--limit is empty, which Ansible takes to mean every host."));

  // Ansible refuses a limit that matches nothing before any playbook has made a group.
  const limited = matchHosts(inventory, limit || "all");
  const isRemoval = run.lifecycle === "remove-node.yml";
  const obstacle = [
    addsInventory && "-i adds an inventory",
    inventory.hosts.length === 0 && "the inventory shows no host",
    limited.unreadFiles.length > 0 && "--limit names a file",
    isRemoval && !nodePatternOf(inventory) && run.hasUnreadVariables && "-e names a file",
  ].find(Boolean);
  if (obstacle) {
    findings.push(warning("NotChecked", field, `The hosts of ${playbook} were not checked, since ${obstacle}.`));
    return undefined;
  }

  findings.push(...mismatchesOf(limited, inventory).map((text) => danger("LimitUnknown", field, `--limit: ${text}`)));
  const within = new Set(limited.hosts);
  const played = isRemoval ? nodesToRemove(withKubesprayGroups(inventory), field, findings) : playedHostsOf(run);
  const hosts = played.filter((host) => within.has(host));
  if (hosts.length === 0 && limit && findings.length === 0) {
    const message = `With --limit "${abbreviate(limit, 80)}", ${playbook} reaches no host, and would do nothing.`;
    findings.push(danger("NoHostsReached", field, message));
  }
  return hosts;
}

function playedHostsOf({ playbook, inventory }: PlaybookRun): readonly string[] {
  return runsOnFirstControlPlane(playbook) ? membersOf(inventory, "kube_control_plane").slice(0, 1) : inventory.hosts;
}

function mismatchesOf({ fault, unmatched }: HostMatch, inventory: ResolvedInventory): string[] {
  return fault ? [fault] : unmatched.slice(0, 10).map((term) => describeUnmatched(inventory, term));
}

/** A play's `hosts:` sees extra variables, and no host's or group's. */
function nodePatternOf(inventory: ResolvedInventory): string[] | undefined {
  const terms = [inventory.extraVariableOf(NODE_VARIABLE)]
    .flat()
    .flatMap((term) => (typeof term === "string" || typeof term === "number" ? String(term) : []));
  return terms.some((term) => /[^\s,:]/.test(term)) ? terms : undefined;
}

function nodesToRemove(inventory: ResolvedInventory, field: string, findings: Finding[]): string[] {
  const pattern = nodePatternOf(inventory);
  if (!pattern) {
    findings.push(danger("NodeMissing", field, describeMissingNode(Object.keys(inventory.variablesOf("")))));
    return [];
  }
  const matched = matchHosts(inventory, pattern);
  const mismatches = mismatchesOf(matched, inventory);
  if (mismatches.length === 0 && matched.hosts.length === 0) mismatches.push("it selects no host.");
  findings.push(...mismatches.map((text) => danger("NodeUnknown", field, `node: ${text}`)));
  return matched.hosts;
}

function describeMissingNode(names: string[]): string {
  const need = "remove-node.yml needs the hosts to remove, as in -e node=NAME";
  if (names.includes("node")) return `${need}, and node is empty.`;
  const near = names.find((name) => /^nodes?(?:_?names?)?$/i.test(name) || didYouMean(name, ["node"]));
  return near ? `${need}, and was given "${near}". Did you mean "node"?` : `${need}.`;
}

const VAULT = "Give the cluster its Ansible Vault password.";

/** The advice for each option that prompts for input. */
const ASKING_OPTIONS = new Map([
  ["ask-pass", "Set ansible_password, or give the cluster an SSH key."],
  ["ask-become-pass", "Set ansible_become_password."],
  ["ask-vault-password", VAULT],
  ["ask-vault-pass", VAULT],
  ["step", "Leave it out."],
]);

/** An attempt has no terminal. Ansible then takes an empty answer, so a pause approves itself. */
function promptFindings(run: PlaybookRun, options: PlaybookOption[], given: Map<string, unknown>): Finding[] {
  const asks = (what: string, advice: string, field = `${run.path}.extraArgs`): Finding =>
    danger("PromptUnanswered", field, `${what} asks a person, and nobody can answer in an operation. ${advice}`);
  const findings = options.flatMap(({ name, value = "" }) => {
    const advice =
      name === "vault-id" && /(?:^|@)prompt(?:_ask_vault_pass)?$/.test(value) ? VAULT : ASKING_OPTIONS.get(name);
    return advice ? asks(`--${name}`, advice) : [];
  });
  const answer = confirmationOf(run.playbook)?.name;
  if (answer && given.has(answer) && !isYes(given.get(answer))) {
    findings.push(asks(`With that ${answer}, ${run.playbook}`, "Leave it out. To ask someone, protect the playbook."));
  }
  if (lifecycleOf(run.playbook) !== "upgrade-cluster.yml") return findings;
  for (const [name, pause] of Object.entries(UPGRADE_PROMPTS)) {
    if (!(run.hosts ?? [""]).some((host) => isYes(run.read(host, name)))) continue;
    const advice = `Every pause would approve itself. Set ${pause}, or upgrade a few nodes at a time with --limit.`;
    findings.push(asks(name, advice, given.has(name) ? undefined : "spec.cluster"));
  }
  return findings;
}
