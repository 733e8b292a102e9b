import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from "yaml";
import { childPath } from "../resources/json.ts";
import { Problem } from "../resources/problem.ts";
import { parseYaml, startOf } from "../resources/yaml.ts";
import { readPlainScalar } from "../resources/yaml-scalars.ts";
import { MASK, namesSecret } from "./secret-names.ts";
import type { Span } from "./span.ts";

export interface YamlFindings {
  spans: Span[];
  /** Where each key starts. The parser has judged these, so a search of the plain text must not. */
  keyStarts: Set<number>;
}

interface Position {
  path: string;
  inFlow: boolean;
  secret: boolean;
}

/** Keeps ids short however long a key is, since every value under the key repeats it. */
const LONGEST_LABEL = 256;

/** Returns nothing for a text that is no YAML mapping or list. */
export function findInYaml(text: string): YamlFindings | undefined {
  const roots = rootsOf(text);
  if (!roots.some((root) => isMap(root) || isSeq(root))) return undefined;

  const found: YamlFindings = { spans: [], keyStarts: new Set() };
  const anchors = new Map<string, { node: Node; at: Position }>();
  const visit = (node: unknown, at: Position): void => {
    if (isAlias(node)) {
      const target = at.secret ? anchors.get(node.source) : undefined;
      if (!target) return;
      anchors.delete(node.source);
      visitContents(target.node, { ...target.at, secret: true });
    } else if (isNode(node)) {
      visitContents(node, at);
      if (node.anchor && !at.secret) anchors.set(node.anchor, { node, at });
    }
  };
  const visitContents = (node: Node, at: Position): void => {
    if (isMap(node)) visitMapping(node, { ...at, inFlow: node.flow === true });
    else if (isSeq(node)) {
      for (const [index, item] of node.items.entries()) {
        const label = at.secret ? index : (labelOf(item) ?? index);
        visit(item, { ...at, path: childPath(at.path, label), inFlow: node.flow === true });
      }
    } else if (isScalar(node) && at.secret) found.spans.push(...spanOfScalar(text, node, at));
  };
  const visitMapping = (node: YAMLMap, at: Position): void => {
    // A host or a group may be called "secret-store" without being a secret.
    const holdsNames = /(?:^|\.)(?:hosts|children)$/.test(at.path.slice(-10));
    for (const { key, value } of node.items) {
      const name = textOf(key) ?? "";
      const isName = isMap(value) && (holdsNames || value.has("hosts") || value.has("children"));
      if (value) found.keyStarts.add(startOf(key));
      const secret = at.secret || (!isName && namesSecret(name));
      visit(value, { ...at, path: childPath(at.path, name.slice(0, LONGEST_LABEL)), secret });
    }
  };
  for (const root of roots) visit(root, { path: "", inFlow: false, secret: false });
  return found;
}

function rootsOf(text: string): unknown[] {
  try {
    return parseYaml(text).map((document) => document.contents);
  } catch (error) {
    if (error instanceof Problem) return [];
    throw error;
  }
}

function textOf(node: unknown): string | undefined {
  return isScalar(node) ? node.source : undefined;
}

/** Knows a list's item by its name or its first plain field, so that removing one shifts no password to the next. */
function labelOf(item: unknown): string | undefined {
  if (!isMap(item)) return undefined;
  // Only what a response shows as it is can serve, which rules out any text that may hold a secret itself.
  const fields = item.items.filter(({ key, value }) => {
    const text = textOf(value) ?? "";
    return !namesSecret(textOf(key) ?? "") && isScalar(value) && !value.anchor && /^[\w./:-]{1,256}$/.test(text);
  });
  const field = fields.find(({ key }) => textOf(key) === "name") ?? fields[0];
  return textOf(field?.value);
}

function spanOfScalar(text: string, scalar: Scalar, { path, inFlow }: Position): Span[] {
  const value = scalar.source ?? "";
  const typed = scalar.type === "PLAIN" ? readPlainScalar(value) : value;
  if (!scalar.range || value === "" || typed === null || typeof typed === "boolean") return [];
  const start = scalar.range[0];
  const end = start + text.slice(start, scalar.range[1]).trimEnd().length;
  return [{ id: path, start, end, value, mask: `"${MASK}"`, yaml: { inFlow, isString: typeof typed === "string" } }];
}
