import type { Action } from "../../engine/steps/action.ts";
import { splitWords } from "../../model/shell-words.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import { destroys, isPlaybookName, playbookIdentity, playbooksNamedIn } from "../../platform/kubespray/playbooks.ts";

/** An option of ansible-playbook, under its long name, however it was spelt. */
export interface PlaybookOption {
  name: string;
  value?: string;
  /** The index of the option's last word, which holds its value. */
  at: number;
}

const WITH_VALUE = `limit extra-vars inventory inventory-file tags skip-tags forks user connection timeout module-path
  private-key key-file ssh-common-args ssh-extra-args sftp-extra-args scp-extra-args connection-password-file
  conn-pass-file become-method become-user become-password-file become-pass-file vault-id vault-password-file
  vault-pass-file start-at-task`.split(/\s+/);

const WITHOUT_VALUE = `help version verbose become check diff ask-pass ask-become-pass ask-vault-password ask-vault-pass
  force-handlers flush-cache list-hosts list-tasks list-tags syntax-check step`.split(/\s+/);

const LONG_NAMES = [...WITH_VALUE, ...WITHOUT_VALUE];

const SHORT_NAMES: Record<string, string> = {
  l: "limit",
  e: "extra-vars",
  i: "inventory",
  t: "tags",
  f: "forks",
  u: "user",
  c: "connection",
  T: "timeout",
  M: "module-path",
  h: "help",
  v: "verbose",
  b: "become",
  C: "check",
  D: "diff",
  k: "ask-pass",
  K: "ask-become-pass",
  J: "ask-vault-password",
};

/** Parses as Python's argparse does: `-l a`, `-la`, `-l=a`, `-vl a`, `--limit=a` and `--lim a` all set the limit. */
export function readOptions(words: readonly string[]): PlaybookOption[] {
  const options: PlaybookOption[] = [];
  for (let at = 0; at < words.length && words[at] !== "--"; at++) {
    for (const { name, attached } of spelledIn(words[at] ?? "")) {
      const takesNext = attached === undefined && WITH_VALUE.includes(name);
      const value = takesNext ? (words[++at] ?? "") : attached;
      options.push({ name, value, at });
    }
  }
  return options;
}

/** With one of these, Ansible changes nothing. */
export const DRY_RUN_OPTIONS = "check syntax-check list-hosts list-tasks list-tags help version".split(" ");

export function isDryRun(words: readonly string[]): boolean {
  return readOptions(words).some(({ name }) => DRY_RUN_OPTIONS.includes(name));
}

function spelledIn(word: string): { name: string; attached?: string }[] {
  const [, start, attached] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
  if (start) {
    const fitting = LONG_NAMES.includes(start) ? [start] : LONG_NAMES.filter((name) => name.startsWith(start));
    return [{ name: (fitting.length === 1 && fitting[0]) || start, attached }];
  }
  const found: { name: string; attached?: string }[] = [];
  for (let at = 1; word.startsWith("-") && at < word.length; at++) {
    const name = SHORT_NAMES[word.charAt(at)];
    if (!name) break;
    const rest = word.slice(at + 1);
    if (WITH_VALUE.includes(name)) return [...found, { name, attached: rest ? rest.replace(/^=/, "") : undefined }];
    found.push({ name });
  }
  return found;
}

export function valuesOf(options: PlaybookOption[], name: string): string[] {
  return options.flatMap((option) => (option.name === name ? (option.value ?? "") : []));
}

/** Only the last `--limit` counts. An empty one means every host to Ansible. */
export function limitOf(words: readonly string[]): string | undefined {
  return valuesOf(readOptions(words), "limit").at(-1);
}

/** Returns the leading arguments that are playbooks. Ansible runs them after the step's own playbook. */
export function furtherPlaybooksIn(words: readonly string[]): string[] {
  const end = words.findIndex((word) => word.startsWith("-") || !isPlaybookName(word));
  return words.slice(0, end === -1 ? undefined : end);
}

const NUMBERS = ["forks", "timeout"];
const quoted = (word: string): string => `"${abbreviate(word, 60)}"`;

/** Describes the first word that ansible-playbook would refuse or misread. */
export function argumentFault(words: readonly string[]): string | undefined {
  for (let at = furtherPlaybooksIn(words).length; at < words.length; at++) {
    const word = words[at] ?? "";
    const fault = spellingFault(word);
    if (fault) return fault;
    const { name = "", attached } = spelledIn(word).at(-1) ?? {};
    if (!WITH_VALUE.includes(name)) continue;
    const value = attached ?? words[++at];
    // argparse takes the next word for an option, unless it is a negative number or holds a space.
    if (value === undefined || (attached === undefined && /^-(?!\d+$)\S+$/.test(value)))
      return `--${name} needs a value.`;
    if (NUMBERS.includes(name) && !/^\s*\+?0*[1-9]\d*\s*$/.test(value))
      return `--${name} needs a whole number above 0.`;
  }
  const limits = new Set(valuesOf(readOptions(words), "limit"));
  return limits.size > 1
    ? "--limit is given twice, and Ansible keeps only the last. Join them with a comma."
    : undefined;
}

function spellingFault(word: string): string | undefined {
  const [flag = "", ...value] = word.split("=");
  const bare = flag.replace(/^[-\u2010-\u2015\u2212]+/, "");
  if (bare !== flag && flag !== `--${bare}` && LONG_NAMES.includes(bare)) {
    return `${quoted(flag)} is no option of ansible-playbook. Write --${bare}, with two hyphens.`;
  }
  if (!word.startsWith("-") || bare === "") return strayFault(word);
  const spelled = spelledIn(word);
  const { name = "" } = spelled.at(-1) ?? {};
  if (!word.startsWith("--")) {
    const isWhole = WITH_VALUE.includes(name) || spelled.length === word.length - 1;
    return isWhole ? undefined : `${quoted(flag)} is no option of ansible-playbook.`;
  }
  if (WITHOUT_VALUE.includes(name)) return value.length > 0 ? `--${name} takes no value.` : undefined;
  return WITH_VALUE.includes(name) ? undefined : unknownOptionFault(flag);
}

function unknownOptionFault(flag: string): string {
  const fitting = LONG_NAMES.filter((other) => other.startsWith(flag.slice(2))).map((other) => `--${other}`);
  if (fitting.length > 1) return `${quoted(flag)} could be ${fitting.join(" or ")}. Write it out.`;
  const near = didYouMean(
    flag,
    LONG_NAMES.map((other) => `--${other}`),
  );
  return `${quoted(flag)} is no option of ansible-playbook.${near}`;
}

function strayFault(word: string): string {
  if (isPlaybookName(word)) return `${quoted(word)} is a playbook, which Ansible takes only before the first option.`;
  const [, name] = /^([\w.-]+)=/.exec(word) ?? [];
  if (name) return `${quoted(`${name}=`)} belongs to no option. Put -e before it.`;
  return `${quoted(word)} belongs to no option, so Ansible would take it for a playbook. Join several values with commas.`;
}

const HARMLESS_OPTIONS = [...DRY_RUN_OPTIONS, ..."limit tags skip-tags forks timeout verbose diff become".split(" ")];

/** Whether the options only narrow or slow down what the playbook does. */
export function areHarmlessOptions(words: readonly string[]): boolean {
  return readOptions(words).every(({ name }) => HARMLESS_OPTIONS.includes(name));
}

/** Whether an action or its arguments mention a destructive playbook. */
export function namesDestructivePlaybook({ action = "", extraArgs = "" }: Action): boolean {
  return [action, extraArgs].flat().flatMap(playbooksNamedIn).some(destroys);
}

const CHOOSING_TASKS = [...DRY_RUN_OPTIONS, "tags", "skip-tags", "start-at-task"];

/** The playbooks, with the options that choose among their tasks. */
export function purposeOfPlaybook({ action = "", extraArgs }: Action): unknown {
  const words = splitWords(extraArgs);
  const options = readOptions(words).filter(({ name }) => CHOOSING_TASKS.includes(name));
  return [
    [action, ...furtherPlaybooksIn(words)].map(playbookIdentity),
    options.map(({ name, value }) => [name, value]),
  ];
}
