import { resetsNodes, textOf, variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import { type CommandWord, toScript, withPodPaths } from "../../engine/steps/command.ts";
import { joinWords, quoteWord } from "../../model/shell-words.ts";
import { installs, lifecycleOf, playbookIdentity } from "../../platform/kubespray/playbooks.ts";
import { retryLimitFile } from "../../runners/protocol.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { packagedFile } from "../packaged-file.ts";
import { readGivenVariables } from "./given-variables.ts";
import { PRECOMPUTE } from "./keep/keeping.ts";
import { limitOf, type PlaybookOption, readOptions } from "./playbook-options.ts";

const FILES = ["callback.py", "details.py", "forks.py", "ledger.py", "run.sh"].map((name) =>
  packagedFile(import.meta.url, "clusterops", name),
);

/** With this variable, a limited run leaves the facts that it gathered as an artifact. One that is given it gathers none. */
export const KEEP_FACTS = "clusterops_keep_facts";
export const FACTS_FILE = "clusterops-facts.tar.gz";

const ANSIBLES_FORKS = 5;
const PRECOMPUTED = `\${precomputed:+-e "@$precomputed"}`;

interface ReportedRun {
  script: string;
  /** Bash to run at the step's end, with its exit code in `$code`. */
  after: string;
  command: string;
  files: LaunchFile[];
}

/** Runs a playbook with our callback and any retry limit, first gathering the facts that a limited run needs. */
export function reportedRun(call: PlaybookCall): ReportedRun {
  const { start, playbook, extra, root = "" } = call;
  const main = [...start, playbook, ...extra];
  const limitFile = toScript([{ folder: "conf", name: retryLimitFile(call.index) }]);
  const title = quoteWord(call.action);
  const [login, facts] = [loginOf(call), factsBefore(call)];
  const keeping = variableOf(call, KEEP_FACTS) === true ? "keep" : "";
  const gather = `gather_facts ${title} ${quoteWord(root)} ${FACTS_FILE} ${keeping}`;
  const downloads = precomputesDownloads(call);
  const lines = [
    'source "$CONF_DIR/clusterops/run.sh"',
    call.setUp,
    `login=(${toScript(login)})`,
    "keep_facts_apart",
    !setsConnectTimeout(call) && "give_up_on_dead_hosts",
    ...tuningOf(call),
    "check_installer",
    // The last --limit counts. Without the comma, Ansible would split the path at a space.
    `if [[ -e ${limitFile} ]]; then set -- --limit @${limitFile},; fi`,
    facts && (facts === "always" ? gather : `if (($#)); then ${gather}; fi`),
    downloads && `precompute_downloads ${joinWords([root, ...limitWordsOf(call)])} \${1+"$@"}`,
    observesAfter(call) && "observes=1",
    `run_reported ${title} ${toScript([playbook, ...main])} \${1+"$@"}${downloads ? ` ${PRECOMPUTED}` : ""}`,
    givesAllFacts(call) && "(($#)) || note_facts",
  ];
  const shown: CommandWord[][] =
    facts === "always" ? [[...login, { folder: "installer", name: `${root}facts.yml` }]] : [];
  return {
    script: lines.filter(Boolean).join("\n"),
    after: '[[ -z ${login-} ]] || follow_up "$code"',
    command: [...shown, main].map((words) => joinWords(withPodPaths(words))).join(" && "),
    files: downloads ? [...FILES, ...PRECOMPUTE] : FILES,
  };
}

/** Bash snippets that run in the step's own shell. */
interface ScriptParts {
  before: string[];
  run: string;
  /** These also run after a failure or a SIGTERM, with the exit code in `$code`. Their failures do not change it. */
  after: string[];
}

/** This EXIT trap replaces the prelude's, so variables exported for Ansible do not carry to the next step. */
export function playbookScript({ before, run, after }: ScriptParts): string {
  const onExit = ["on_exit() {", "local code=$?", "set +e", "builtin trap : TERM", ...after, 'exit "$code"', "}"];
  return `${[...onExit, "builtin trap on_exit EXIT", ...before, run].join("\n")}\n`;
}

// Which playbooks run before and after the one that was asked for, and how they log in.

interface PlaybookCall {
  /** The step's index in the plan. */
  index: number;
  action: string;
  /** The playbook's installer, as a path within the installer's folder. Absent for a user's own playbook. */
  root?: string;
  inventory: ResolvedInventory;
  /** Bash to run before any playbook. */
  setUp?: string;
  /** The command is `start`, `playbook` and `extra`, in that order. */
  start: CommandWord[];
  playbook: CommandWord;
  extra: CommandWord[];
}

const NARROWING = ["limit", "tags", "skip-tags", "start-at-task", "step"];
const RUNS_NOTHING = ["list-hosts", "list-tasks", "list-tags", "syntax-check", "help", "version"];

const optionsOf = ({ extra }: PlaybookCall): PlaybookOption[] => readOptions(withPodPaths(extra));
const hasOption = (call: PlaybookCall, names: string[]): boolean =>
  optionsOf(call).some(({ name }) => names.includes(name));

/** The inventory, with the call's `-e` variables applied. */
function inventoryOf({ inventory, extra }: PlaybookCall): ResolvedInventory {
  return inventory.withVariables(readGivenVariables(withPodPaths(extra)).values);
}

function variableOf(call: PlaybookCall, name: string): unknown {
  return variablesIn(inventoryOf(call))(call.inventory.hosts[0] ?? "", name);
}

const isOff = (call: PlaybookCall, name: string): boolean =>
  /^(?:false|no|off|0)$/i.test(textOf(variableOf(call, name)));

/** Returns the command without its playbook or narrowing options, so it logs in the same way on every host. */
function loginOf(call: PlaybookCall): CommandWord[] {
  const kept = optionsOf(call)
    .filter(({ name }) => !NARROWING.includes(name))
    .flatMap(({ name, value, at }): CommandWord[] => {
      const word = call.extra[at];
      if (typeof word === "object") return [`--${name}`, word];
      return [value === undefined ? `--${name}` : `--${name}=${value}`];
    });
  return [...call.start, ...kept];
}

/** Kubespray needs every host's facts, even in a limited run. `ifLimited`: gather only under a retry's limit. */
function factsBefore(call: PlaybookCall): "always" | "ifLimited" | undefined {
  const lifecycle = call.root === undefined ? undefined : lifecycleOf(call.action);
  if (!lifecycle || hasOption(call, RUNS_NOTHING)) return undefined;
  if (isOff(call, "clusterops_gather_facts")) return undefined;
  if (lifecycle === "remove-node.yml" && !resetsNodes(variableOf(call, "reset_nodes"))) return undefined;
  return limitOf(withPodPaths(call.extra)) ? "always" : "ifLimited";
}

const isTuned = (call: PlaybookCall): boolean => !isOff(call, "clusterops_tuning");

function tuningOf(call: PlaybookCall): string[] {
  const hosts = call.inventory.hosts.length;
  const isMany = hosts > ANSIBLES_FORKS;
  const tuning = ["export CLUSTEROPS_TUNING=1", ...(isMany ? [`size_forks ${hosts}`] : [])];
  return [...(isTuned(call) ? tuning : []), ...(isMany ? ["outwait_busy_servers"] : [])];
}

function limitWordsOf({ extra }: PlaybookCall): string[] {
  const limit = limitOf(withPodPaths(extra));
  return limit ? [`--limit=${limit}`] : [];
}

function precomputesDownloads(call: PlaybookCall): boolean {
  const lifecycle = call.root === undefined ? undefined : lifecycleOf(call.action);
  return lifecycle !== undefined && installs(lifecycle) && !hasOption(call, RUNS_NOTHING) && isTuned(call);
}

/** Whether the call gathers every host's facts, so that later steps of the attempt need not. */
function givesAllFacts(call: PlaybookCall): boolean {
  const isFacts = call.root !== undefined && playbookIdentity(call.action) === "facts.yml";
  return isFacts && !hasOption(call, [...NARROWING, ...RUNS_NOTHING]);
}

function observesAfter(call: PlaybookCall): boolean {
  return lifecycleOf(call.action) !== undefined && !hasOption(call, [...RUNS_NOTHING, "check"]);
}

const SSH_TIMEOUT_OPTION = /Connect(?:ionAttempts|Timeout)/i;

/** Whether the user has said how long to wait for a host. The installer's ansible.cfg does not count. */
function setsConnectTimeout(call: PlaybookCall): boolean {
  if (optionsOf(call).some(({ name, value = "" }) => name === "timeout" || SSH_TIMEOUT_OPTION.test(value))) return true;
  const inventory = inventoryOf(call);
  const isSetFor = (host: string): boolean =>
    ["ansible_timeout", "ansible_ssh_timeout"].some((name) => inventory.variableOf(host, name) !== undefined) ||
    ["args", "common_args", "extra_args"].some((name) =>
      SSH_TIMEOUT_OPTION.test(textOf(inventory.variableOf(host, `ansible_ssh_${name}`))),
    );
  return inventory.hosts.some(isSetFor);
}
