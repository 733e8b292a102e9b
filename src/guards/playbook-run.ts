import { readGivenVariables } from "../actions/given-variables.ts";
import { limitOf, readOptions } from "../actions/playbook-options.ts";
import { describeUnmatched, type HostMatch, matchHosts } from "../clusters/inventory/match-hosts.ts";
import type { ResolvedInventory } from "../clusters/inventory/resolve.ts";
import { didYouMean } from "../resources/suggest.ts";
import { abbreviate } from "../resources/text.ts";
import { danger, type Finding, warning } from "./finding.ts";
import { controlPlanesOf } from "./layout.ts";

/** A playbook's step, read as Ansible will read it. */
export interface PlaybookRun {
  playbook: string;
  /** Where its action stands in the request. */
  path: string;
  /** Under the step's own `-e`. */
  inventory: ResolvedInventory;
  /** Absent when its arguments leave that open. */
  hosts?: string[];
  /** It passes over tasks, so its success shows nothing about the cluster. */
  isPartial: boolean;
  findings: Finding[];
}

const PARTIAL_OPTIONS = ["check", "tags", "start-at-task", "syntax-check", "list-hosts", "list-tasks", "list-tags"];
const ON_FIRST_CONTROL_PLANE = ["kubeconfig.yml", "cluster-info.yml"];

export function readPlaybookRun(
  { action: playbook, path, words }: { action: string; path: string; words: string[] },
  cluster: ResolvedInventory,
): PlaybookRun {
  const field = `${path}.extraArgs`;
  const options = readOptions(words).map(({ name }) => name);
  const given = readGivenVariables(words);
  const inventory = cluster.withVariables(given.values);
  const run = { playbook, path, inventory, isPartial: options.some((name) => PARTIAL_OPTIONS.includes(name)) };
  const findings = given.faults.map((fault) => danger("ExtraVarsMisread", field, fault));
  const limit = limitOf(words)?.trim();
  if (limit === "")
    findings.push(danger("LimitEmpty", field, "--limit is empty, which Ansible takes to mean every host."));

  const limited = matchHosts(inventory, limit || "all");
  const isRemoval = playbook === "remove-node.yml";
  const obstacle = [
    options.some((name) => name.startsWith("inventory")) && "-i adds an inventory",
    inventory.hosts.length === 0 && "the inventory shows no host",
    limited.unreadFiles.length > 0 && "--limit names a file",
    isRemoval && !nodePatternOf(inventory) && given.unreadFiles.length > 0 && "-e names a file",
  ].find(Boolean);
  if (obstacle) {
    const message = `The hosts of ${playbook} were not checked, since ${obstacle}.`;
    return { ...run, findings: [...findings, warning("NotChecked", field, message)] };
  }

  findings.push(...mismatchesOf(limited, inventory).map((text) => danger("LimitUnknown", field, `--limit: ${text}`)));
  const within = new Set(limited.hosts);
  const played = isRemoval ? nodesToRemove(inventory, field, findings) : playedHostsOf(playbook, inventory);
  const hosts = played.filter((host) => within.has(host));
  if (hosts.length === 0 && limit && findings.length === 0) {
    const message = `With --limit "${abbreviate(limit, 80)}", ${playbook} reaches no host, and would do nothing.`;
    findings.push(danger("NoHostsReached", field, message));
  }
  return { ...run, hosts, findings };
}

function playedHostsOf(playbook: string, inventory: ResolvedInventory): readonly string[] {
  return ON_FIRST_CONTROL_PLANE.includes(playbook) ? controlPlanesOf(inventory).slice(0, 1) : inventory.hosts;
}

function mismatchesOf({ fault, unmatched }: HostMatch, inventory: ResolvedInventory): string[] {
  return fault ? [fault] : unmatched.slice(0, 10).map((term) => describeUnmatched(inventory, term));
}

/** A play's `hosts:` sees extra variables, and no host's or group's. */
function nodePatternOf(inventory: ResolvedInventory): string[] | undefined {
  const terms = [inventory.variableOf("", "node")]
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
