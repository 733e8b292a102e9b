import { readFileSync } from "node:fs";
import { joinWords, quoteWord } from "../../resources/shell-words.ts";
import { retryLimitFile } from "../../runners/retry-limit.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { type CommandWord, toScript, withPodPaths } from "../action-type.ts";
import { factsBefore, givesAllFacts, type PlaybookCall } from "./facts.ts";

const FILES = ["callback.py", "details.py", "ledger.py", "run.sh"].map(
  (name): LaunchFile => ({
    folder: "conf",
    name: `clusterops/${name}`,
    text: readFileSync(new URL(name, import.meta.url), "utf8"),
  }),
);

/** Runs a playbook with our callback, within a retry's limit, and after the facts that a limit needs. */
export function reportedRun(call: PlaybookCall): { script: string; command: string; files: LaunchFile[] } {
  const { start, playbook, extra } = call;
  const main = [...start, playbook, ...extra];
  const limitFile = toScript([{ folder: "conf", name: retryLimitFile(call.index) }]);
  const title = quoteWord(call.action);
  const facts = factsBefore(call);
  const gather = facts && `gather_facts ${title} ${toScript(facts.words)}`;
  const lines = [
    'source "$CONF_DIR/clusterops/run.sh"',
    "keep_facts_apart",
    // The last --limit counts. Without the comma, Ansible would split the path at a space.
    `if [[ -e ${limitFile} ]]; then set -- --limit @${limitFile},; fi`,
    gather && (facts.isCertain ? gather : `if (($#)); then ${gather}; fi`),
    `run_reported ${title} ${toScript([playbook, ...main])} \${1+"$@"}`,
    givesAllFacts(call) && "(($#)) || note_facts",
  ];
  const shown: CommandWord[][] = facts?.isCertain ? [[...facts.words, { folder: "installer", name: "facts.yml" }]] : [];
  return {
    script: lines.filter(Boolean).join("\n"),
    command: [...shown, main].map((words) => joinWords(withPodPaths(words))).join(" && "),
    files: FILES,
  };
}
