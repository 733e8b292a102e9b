import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type Scalar } from "yaml";
import { childPath } from "../resources/json.ts";
import { Problem } from "../resources/problem.ts";
import { parseYaml } from "../resources/yaml.ts";
import { readPlainScalar } from "../resources/yaml-scalars.ts";
import { MASK, namesSecret } from "./secret-names.ts";

/** A secret's place in a text. */
export interface Span {
  /** Stays the same when the text around it is edited, so that a mask written back finds its value. */
  id: string;
  start: number;
  end: number;
  value: string;
  /** What stands there in a response. YAML needs it quoted. */
  mask: string;
}

/** In a script, `$name` refers to a secret and is none. Anywhere else it could be a password. */
export type Dialect = "data" | "script";

/** Finds values whose key names a secret, in YAML, JSON, INI or shell text. */
export function findSecrets(text: string, dialect: Dialect): Span[] {
  if (!/pass|secret|token|pw|key|:\/\//i.test(text)) return [];
  const inYaml = dialect === "data" ? findInYaml(text) : undefined;
  const spans = [...(inYaml ?? []), ...findAssignments(text, dialect, inYaml !== undefined), ...findInUrls(text)];
  const seen = new Map<string, number>();
  let covered = 0;
  return spans
    .toSorted((a, b) => a.start - b.start || b.end - a.end)
    .flatMap((span) => {
      if (span.start < covered) return [];
      covered = span.end;
      const count = seen.get(span.id) ?? 0;
      seen.set(span.id, count + 1);
      return [{ ...span, id: `${span.id}#${count}` }];
    });
}

function findInYaml(text: string): Span[] | undefined {
  let roots: unknown[];
  try {
    roots = parseYaml(text).map((document) => document.contents);
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
  if (!roots.some((root) => isMap(root) || isSeq(root))) return undefined;

  const spans: Span[] = [];
  const anchors = new Map<string, { node: Node; path: string }>();
  const visit = (node: unknown, path: string, secret: boolean): void => {
    if (isAlias(node)) {
      const target = secret ? anchors.get(node.source) : undefined;
      if (!target) return;
      anchors.delete(node.source);
      visitContents(target.node, target.path, true);
    } else if (isNode(node)) {
      visitContents(node, path, secret);
      if (node.anchor && !secret) anchors.set(node.anchor, { node, path });
    }
  };
  const visitContents = (node: Node, path: string, secret: boolean): void => {
    if (isScalar(node) && secret) spans.push(...spanOfScalar(text, node, path));
    if (isSeq(node)) {
      for (const [index, item] of node.items.entries()) {
        const name = isMap(item) ? item.get("name") : undefined;
        visit(item, childPath(path, typeof name === "string" ? name : index), secret);
      }
    }
    if (!isMap(node)) return;
    // A host or a group may be called "secret-store" without being a secret.
    const holdsNames = /(?:^|\.)(?:hosts|children)$/.test(path);
    for (const { key, value } of node.items) {
      const name = isScalar(key) ? String(key.value) : "";
      const isGroup = isMap(value) && (value.has("hosts") || value.has("children"));
      const isName = isGroup || (holdsNames && isMap(value));
      visit(value, childPath(path, name), secret || (!isName && namesSecret(name)));
    }
  };
  for (const root of roots) visit(root, "", false);
  return spans;
}

function spanOfScalar(text: string, scalar: Scalar, id: string): Span[] {
  const value = scalar.source ?? "";
  const typed = scalar.type === "PLAIN" ? readPlainScalar(value) : value;
  if (!scalar.range || value === "" || typed === null || typeof typed === "boolean") return [];
  const [start, end] = scalar.range;
  return [{ id, start, end: start + text.slice(start, end).trimEnd().length, value, mask: `"${MASK}"` }];
}

const KEY = /(?<![\w.-])([\w.-]{1,256})\\?["']?([ \t]{0,8}[=:][ \t]{0,8}| (?=[^-\s]))/g;
const VALUE = /\\"(.{0,4096}?)\\"|"([^"\\\n]*(?:\\.[^"\\\n]*)*)"|'([^'\n]*)'|(\S+)/y;

/** `key=value`, `key: value` and `--key value`, wherever no parser has said what the text means. */
function findAssignments(text: string, dialect: Dialect, isYaml: boolean): Span[] {
  const spans: Span[] = [];
  let covered = 0;
  for (const { 0: head, 1: key = "", 2: sign = "", index } of text.matchAll(KEY)) {
    if (index < covered || (sign === " " && !key.startsWith("--")) || !namesSecret(key)) continue;
    const before = lineBefore(text, index);
    if (sign.includes(":") && (/\[[\w.-]*$/.test(before + key) || (isYaml && !before.includes("#")))) continue;
    // In `a= b=c`, nothing is assigned to `a`.
    if (/^= +$/.test(sign)) continue;
    VALUE.lastIndex = index + head.length;
    const match = VALUE.exec(text);
    if (!match) continue;
    const [whole, escapedQuoted, doubleQuoted, singleQuoted, bare] = match;
    const value = escapedQuoted ?? doubleQuoted ?? singleQuoted ?? trimBare(bare ?? "", before);
    if (isNoSecret(value, dialect === "script" && singleQuoted === undefined)) continue;
    const start = match.index + (bare === undefined ? (whole.length - value.length) / 2 : 0);
    covered = start + value.length;
    spans.push({ id: `${/^\s*(\S*)\s/.exec(before)?.[1] ?? ""} ${key}`, start, end: covered, value, mask: MASK });
  }
  return spans;
}

function lineBefore(text: string, offset: number): string {
  const near = text.slice(Math.max(0, offset - 1024), offset);
  return near.slice(near.lastIndexOf("\n") + 1);
}

/** Leaves out the quote or the bracket that closes something opened before the key. */
function trimBare(value: string, before: string): string {
  const open = ['"', "'"].find((quote) => before.split(quote).length % 2 === 0 && value.includes(quote));
  if (open) return value.slice(0, value.lastIndexOf(open));
  return before.includes("{") ? value.replace(/[,}]{1,8}$/, "") : value;
}

function isNoSecret(value: string, expands: boolean): boolean {
  return /^(?:true|false|yes|no|null|)$/i.test(value) || value.startsWith("{{") || (expands && /^[$`]/.test(value));
}

function findInUrls(text: string): Span[] {
  return [...text.matchAll(/(:\/\/[^\s/:@]{1,256}:)([^\s/@]{1,1024})@/g)].flatMap(
    ({ 1: head = "", 2: value = "", index }) => {
      const start = index + head.length;
      return isNoSecret(value, true) ? [] : [{ id: head, start, end: start + value.length, value, mask: MASK }];
    },
  );
}
