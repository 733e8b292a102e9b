import { readAnsibleYaml } from "../../clusters/ansible-yaml.ts";
import type { CommandWord } from "../../engine/steps/command.ts";
import { isObject, type JsonObject } from "../../model/json.ts";
import { Problem } from "../../model/problem.ts";
import { argumentsMasking } from "../../platform/secrets/mask-arguments.ts";
import { toJson } from "../../platform/yaml/yaml-values.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { readOptions, valuesOf } from "./playbook-options.ts";

/** The variables that a playbook's `-e` arguments set. */
interface GivenVariables {
  /** A later `-e` beats an earlier one. */
  values: Map<string, unknown>;
  /** The `@file`s, which are not read. Any of them may set any variable. */
  unreadFiles: string[];
  /** Why Ansible would refuse or misread the arguments. No message quotes a value. */
  faults: string[];
}

const WORD = /(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\{\{[^{}]*\}\}|\S)+/gs;

export function readGivenVariables(words: readonly string[]): GivenVariables {
  const given: GivenVariables = { values: new Map(), unreadFiles: [], faults: [] };
  for (const text of valuesOf(readOptions(words), "extra-vars")) {
    if (text.startsWith("@")) {
      given.unreadFiles.push(text.slice(1));
      continue;
    }
    const read = /^[{[]/.test(text) ? fromYaml(text) : fromPairs(text);
    if (typeof read === "string") given.faults.push(read);
    else for (const [name, value] of Object.entries(read)) given.values.set(name, value);
  }
  return given;
}

function fromYaml(text: string): JsonObject | string {
  try {
    const value = toJson(readAnsibleYaml(text).root);
    if (isObject(value)) return value;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
  return `An -e that starts with a bracket, or names a file, must be a JSON or YAML mapping, such as '{"name": "value"}'.`;
}

function fromPairs(text: string): JsonObject | string {
  if (/^[./]/.test(text)) return 'An -e that names a file needs an "@" before the name.';
  const pairs = (text.match(WORD) ?? []).map((word) => /^([^=]+)=(.*)$/s.exec(unescaped(word)));
  if (pairs.includes(null)) {
    return "An -e holds a word that is not name=value, which Ansible drops. Write a list with commas and no spaces.";
  }
  return Object.fromEntries(pairs.map((pair) => [pair?.[1], unquoted(pair?.[2])]));
}

function unquoted(text = ""): string {
  return /^(["'])(.*)\1$/s.exec(text)?.[2] ?? text;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

function unescaped(text: string): string {
  return text.replace(
    /\\(?:([\\'"abfnrtv])|x([\da-fA-F]{2})|u([\da-fA-F]{4}))/g,
    (_, letter?: string, x?: string, u?: string) =>
      letter ? (ESCAPES[letter] ?? letter) : String.fromCharCode(Number.parseInt(x ?? u ?? "", 16)),
  );
}

const FLAG_WITH_VALUE = /^(?:--extra-vars=|-e=?)(.+)$/s;
const PAIR = /\s*([^\s=]+)=((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\{\{.*?\}\}|[^\s"'])*)(?:\s+|$)/gsy;

/** Ansible reads `a=1 b="x y"` as text values, and anything that starts with a bracket as YAML. */
function asVariablesFile(value: string): string | undefined {
  if (/^[{[]/.test(value)) return value;
  const pairs = [...value.matchAll(PAIR)];
  if (pairs.reduce((length, pair) => length + pair[0].length, 0) !== value.length) return undefined;
  return JSON.stringify(Object.fromEntries(pairs.map(([, key = "", text = ""]) => [key, unquoted(unescaped(text))])));
}

/** Any local user can read an argument list, so each `-e` that holds a secret is replaced with `-e @file`. */
export function moveSecretsToFiles(words: string[], step: number): { words: CommandWord[]; files: LaunchFile[] } {
  const files: LaunchFile[] = [];
  const moved = words.flatMap((word, index): CommandWord[] => {
    const followsFlag = words[index - 1] === "-e" || words[index - 1] === "--extra-vars";
    const value = followsFlag ? word : FLAG_WITH_VALUE.exec(word)?.[1];
    const text = value && argumentsMasking.secrets([value]).length > 0 ? asVariablesFile(value) : undefined;
    if (text === undefined) return [word];
    const file = { folder: "auth", name: `extra-vars-${step}-${files.length}.yml` } as const;
    files.push({ ...file, text });
    return [...(followsFlag ? [] : ["-e"]), { ...file, prefix: "@" }];
  });
  return { words: moved, files };
}
