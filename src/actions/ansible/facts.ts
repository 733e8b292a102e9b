import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import { type CommandWord, withPodPaths } from "../action-type.ts";
import { readGivenVariables } from "../given-variables.ts";
import { limitOf, readOptions } from "../playbook-options.ts";

export interface PlaybookCall {
  /** The step's place in the plan. */
  index: number;
  action: string;
  isBuiltin: boolean;
  inventory: ResolvedInventory;
  /** The command is these three in a row. */
  start: CommandWord[];
  playbook: CommandWord;
  extra: CommandWord[];
}

/** Kubespray's playbooks that read every host's facts, whichever hosts they run on. */
const NEEDS_ALL_FACTS =
  /^(?:playbooks\/)?(?:cluster|scale|upgrade[-_]cluster|remove[-_]node|reset|recover[-_]control[-_]plane)\.yml$/;

const NARROWING = ["limit", "tags", "skip-tags", "start-at-task", "step"];
const RUNS_NOTHING = ["list-hosts", "list-tasks", "list-tags", "syntax-check", "help", "version"];

const SWITCH = "clusterops_gather_facts";

/**
 * The command that gathers facts, without its playbook: it logs in as the real one does, on every host.
 * Unless it `isCertain`, it is needed only in a limited retry.
 */
export function factsBefore(call: PlaybookCall): { words: CommandWord[]; isCertain: boolean } | undefined {
  const words = withPodPaths(call.extra);
  const options = readOptions(words);
  const isNeeded = call.isBuiltin && NEEDS_ALL_FACTS.test(call.action) && !isSwitchedOff(call.inventory, words);
  if (!isNeeded || options.some(({ name }) => RUNS_NOTHING.includes(name))) return undefined;
  const kept = options
    .filter(({ name }) => !NARROWING.includes(name))
    .flatMap(({ name, value, at }): CommandWord[] => {
      const word = call.extra[at];
      if (typeof word === "object") return [`--${name}`, word];
      return [value === undefined ? `--${name}` : `--${name}=${value}`];
    });
  return { words: [...call.start, ...kept], isCertain: Boolean(limitOf(words)) };
}

function isSwitchedOff(inventory: ResolvedInventory, words: string[]): boolean {
  const value = readGivenVariables(words).values.get(SWITCH) ?? inventory.variableOf(inventory.hosts[0] ?? "", SWITCH);
  return value === false || (typeof value === "string" && /^(?:false|no|off|0)$/i.test(value));
}

/** A later step of the attempt then need not gather them again. */
export function givesAllFacts({ action, isBuiltin, extra }: PlaybookCall): boolean {
  const isNarrowed = readOptions(withPodPaths(extra)).some(({ name }) =>
    [...NARROWING, ...RUNS_NOTHING].includes(name),
  );
  return isBuiltin && /^(?:playbooks\/)?facts\.yml$/.test(action) && !isNarrowed;
}
