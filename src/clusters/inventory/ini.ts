import { appendTo } from "../../model/json.ts";
import { didYouMean } from "../../model/suggest.ts";
import { readPythonLiteral } from "../../platform/ansible/python-literal.ts";
import { type Spelling, spellNumber } from "../ansible-yaml.ts";
import type { TextFault } from "../text-faults.ts";
import { CONVERT, type Membership, quoteName } from "./membership.ts";

export const SECTION = /^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$/;
const CHILD = /^([^:\]\s]+)\s*(?:#.*)?$/;
const SECTION_KINDS = ["hosts", "children", "vars"];

export function readIniInventory(
  text: string,
  membership: Membership,
  report: (fault: TextFault) => void,
  options?: Spelling,
): void {
  if (/^#!.*(?:python|sh|ruby|perl|node)/.test(text)) {
    return report({ line: 1, message: `This is a script, which the service does not run. ${CONVERT}` });
  }
  // An earlier file of the same folder may have declared groups already.
  const declared = new Set(membership.groupNames);
  const mentions: { name: string; line: number }[] = [];
  const met = new Set(declared);
  // Ansible adds a child that it has not met yet only at the child's own section, which decides the hosts' order.
  const waiting = new Map<string, (() => void)[]>();
  let [group, kind] = ["ungrouped", "hosts"];

  const readHeader = (content: string, line: number): string | undefined => {
    const [, name, suffix = "hosts"] = SECTION.exec(content) ?? [];
    // The lines under a faulty header are skipped: they may be variables, and would only be misread.
    kind = name ? suffix : "";
    if (!name) return "A section must read [group], [group:children] or [group:vars], with no spaces.";
    if (!SECTION_KINDS.includes(kind)) {
      return `A section's suffix must be :children or :vars.${didYouMean(kind, SECTION_KINDS)}`;
    }
    group = name;
    membership.addGroup(name);
    met.add(name);
    if (kind === "vars") mentions.push({ name, line });
    else declared.add(name);
    for (const join of kind === "vars" ? [] : (waiting.get(name)?.splice(0) ?? [])) join();
    return undefined;
  };
  const readEntry = (content: string, line: number): string | undefined => {
    if (kind === "hosts") return readHostLine(content, group, line, membership, options);
    if (kind === "vars") {
      if (!content.includes("=")) return "A line under :vars must read name=value.";
      membership.setVariable(group, ...readAssignment(content, options));
    }
    if (kind !== "children") return undefined;
    const name = CHILD.exec(content)?.[1];
    if (!name || name.includes("=")) return "A line under :children must be one group's name.";
    const parent = group;
    const join = (): void => membership.addChild(parent, name, () => line);
    if (met.has(name)) join();
    else appendTo(waiting, name, join);
    mentions.push({ name, line });
    return undefined;
  };

  for (const [index, raw] of text.split("\n").entries()) {
    const content = raw.trim();
    if (/^(?:[#;]|$)/.test(content)) continue;
    const isHeader = SECTION.test(content) || (content.startsWith("[") && content.endsWith("]"));
    const message = (isHeader ? readHeader : readEntry)(content, index + 1);
    if (message) report({ line: index + 1, message });
  }
  for (const { name, line } of mentions.filter((mention) => !declared.has(mention.name))) {
    report({ line, message: `The group ${quoteName(name)} has no section of its own.${didYouMean(name, declared)}` });
  }
}

/** The lines under `:vars` where Ansible takes what looks like a comment as part of the value. */
export function linesWithFalseComments(text: string): number[] {
  let isUnderVars = false;
  return text.split("\n").flatMap((raw, index) => {
    const header = SECTION.exec(raw.trim());
    if (header) isUnderVars = header[2] === "vars";
    const written = /^\s*[^#;[\s][^=]*=(.*\s[#;].*)$/s.exec(raw)?.[1]?.trim();
    return isUnderVars && written && readPythonLiteral(written) === written ? [index + 1] : [];
  });
}

function readHostLine(
  content: string,
  group: string,
  line: number,
  membership: Membership,
  options?: Spelling,
): string | undefined {
  const words = splitHostLine(content);
  if (!Array.isArray(words)) return words.fault;
  const [pattern = "", ...variables] = words;
  if (pattern === "---" || /[^:]:$/.test(pattern)) return "This line is YAML, but the inventory began as INI.";
  if (variables.some((word) => !word.includes("="))) {
    return "After a host's name, each word must read name=value. Quote a value that holds spaces.";
  }
  const given = new Map(variables.map((word) => readAssignment(word, options)));
  return membership.addHosts(group, pattern, given, () => line)?.message;
}

function readAssignment(text: string, options?: Spelling): [name: string, value: unknown] {
  const sign = text.indexOf("=");
  const respell = options?.keepsSpelling ? spellNumber : undefined;
  return [text.slice(0, sign).trim(), readPythonLiteral(text.slice(sign + 1).trim(), respell)];
}

const PIECE = /([ \t]+)|([^ \t"'\\#]+)|\\(.)|'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"/gsy;

/** Splits as Python's shlex does, for which a # starts a comment even inside a word. */
function splitHostLine(content: string): string[] | { fault: string } {
  const words: string[] = [];
  let [word, end]: [string | undefined, number] = [undefined, 0];
  for (const [piece, space, bare, escaped, single, double] of content.matchAll(PIECE)) {
    if (space && word !== undefined) words.push(word);
    word = space ? undefined : (word ?? "") + [bare, escaped, single, unescaped(double)].join("");
    end += piece.length;
  }
  const rest = content.slice(end);
  if (rest !== "" && !rest.startsWith("#")) return { fault: "A quote is not closed, or the line ends in a backslash." };
  if (word?.includes("=") && /^#\S/.test(rest)) {
    return { fault: "Ansible would cut a value short at its #. Quote the value, or put a space before a comment." };
  }
  return word === undefined ? words : [...words, word];
}

function unescaped(doubleQuoted = ""): string {
  return doubleQuoted.replace(/\\(["\\])/g, "$1");
}
