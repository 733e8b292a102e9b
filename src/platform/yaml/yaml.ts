import {
  Composer,
  CST,
  type Document,
  type ErrorCode,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  Parser,
  visit,
  type YAMLError,
} from "yaml";
import { childPath, isWithin } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Problem, tooLarge, unparsable } from "../../model/problem.ts";
import { lineAt } from "../../model/text.ts";

/**
 * Caches parsed texts, since an inventory is checked, searched for secrets and edited in turn, and parsing is most of
 * each cost. It holds two, because the original text and the masked text alternate.
 */
let lastParsed: WeakRef<{ text: string; documents: Document.Parsed[] }>[] = [];

/** Parses to syntax trees in which every scalar is still text. yaml-values.ts gives them their types. */
export function parseYaml(text: string): readonly Document.Parsed[] {
  if (text.length <= 4096) return compose(text);
  const known = lastParsed.map((entry) => entry.deref()).find((entry) => entry?.text === text);
  if (known) return known.documents;
  const documents = compose(text);
  lastParsed = [...lastParsed.slice(-1), new WeakRef({ text, documents })];
  return documents;
}

/**
 * Matches a document marker or directive, a Markdown fence, JSON or its comment, a list, or `key:`. It does not match
 * `host:22` or `host a="b: c"`.
 */
const YAML_START = /^(?:---|%|```|\/\/|\{|\[\s*(?:["{]|$)|-(?:\s|$)|["'][^"']*["']\s*:|[^\s=[]+\s*:(?:\s|$))/;

/** Tells YAML from INI by the first line of substance. A text that has none is YAML. */
export function startsLikeYaml(text: string): boolean {
  const first = /^[^\S\n]*([^\s#].*)/m.exec(text)?.[1]?.trim();
  return first === undefined || (!first.startsWith(";") && YAML_START.test(first));
}

function compose(text: string): Document.Parsed[] {
  // A value takes at least two characters, with its separator.
  if (text.length > 2 * LIMITS.values) requireFewValues(text);
  // The library's own check for repeated keys is quadratic, which a large inventory cannot afford.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false });
  const documents: Document.Parsed[] = [];
  for (const document of composer.compose(tokensOf(text))) {
    const [error] = document.errors;
    if (error) throw unclosedQuote(text, document) ?? syntaxProblem(text, error);
    documents.push(document);
    if (documents.length > 2 * LIMITS.documents) throw tooLarge(`It holds more than ${LIMITS.documents} documents.`);
  }
  return documents;
}

/** Counts the values that the lexer shows, which takes a fraction of the time that building their tree would. */
function requireFewValues(text: string): void {
  let [values, isScalarsText] = [0, false];
  for (const lexeme of new Lexer().lex(text)) {
    const type: string | null = isScalarsText ? null : CST.tokenType(lexeme);
    isScalarsText = type === "scalar";
    if (type?.endsWith("scalar") || type === "alias" || type === "flow-seq-start" || type === "flow-map-start")
      values++;
    else if (type === "map-value-ind") values--;
    if (values > LIMITS.values) throw tooLarge(`It holds more than ${LIMITS.values} values.`);
  }
}

/** Feeds the parser piece by piece, so that a limit stops it at once. */
function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let pieces = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > LIMITS.nesting + 2) {
      throw tooLarge(`It is nested more than ${LIMITS.nesting} levels deep.`, lineAt(text, parser.offset));
    }
    if (++pieces > 3 * LIMITS.values) throw tooLarge(`It holds more than ${LIMITS.values} values.`);
  }
  yield* parser.end();
}

/** Our own words, because the library's messages quote the offending text, which may be a password. */
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_INDENT: "a line is indented wrongly, or a bracket is not closed.",
  TAB_AS_INDENT: "a line is indented with a tab. Use spaces.",
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no known escape. Double it, or use single quotes.",
  BAD_SCALAR_START: "a value starts with a character that YAML reserves. Quote it.",
  BLOCK_AS_IMPLICIT_KEY: 'a line is indented wrongly, or a value holds ": " and needs quotes.',
  MULTILINE_IMPLICIT_KEY: 'a line is indented wrongly, or a key lacks the ": " after it.',
  MISSING_CHAR: "a closing quote, a colon, a comma or a space is missing, or a line is indented wrongly.",
  TAG_RESOLVE_FAILED: "a value starts with !, which makes it a tag. Quote it.",
};

/** Reports an unclosed quote where it opens. The library reports where the value ends, which may be far away. */
function unclosedQuote(text: string, document: Document.Parsed): Problem | undefined {
  const end = document.errors.find(({ message }) => /^Missing closing .quote/.test(message))?.pos[0];
  if (end === undefined) return undefined;
  let start: number | undefined;
  visit(document, {
    Scalar(_key, { range }) {
      if (range?.[1] === end) start = range[0];
    },
  });
  return unparsable("This is not valid YAML: a closing quote is missing.", lineAt(text, start ?? end));
}

function syntaxProblem(text: string, { code, pos }: YAMLError): Problem {
  const offset = Math.min(pos[0], text.trimEnd().length);
  const line = lineAt(text, offset);
  const near = text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset + 4096).split("\n", 1)[0] ?? "";
  const pasted = pastedCauseOf(near);
  const cause = pasted ?? CAUSES[code] ?? "something is out of place. Quote a value that holds special characters.";
  return unparsable(`This is not valid YAML: ${cause}`, line);
}

/** What copying from a web page or a chat leaves on a line. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, "a Markdown fence (```) was copied with it. Remove the fences."],
  [/^\s*\u00a0|[:=]\u00a0|\u00a0=/, "a no-break space stands where a plain space must."],
  [/^\s*\/\//, "a comment starts with //. Neither YAML nor JSON has those."],
];

export function pastedCauseOf(line: string): string | undefined {
  return PASTED.find(([pattern]) => pattern.test(line))?.[1];
}

/** Returns the offset of the path's node, or of its nearest existing ancestor. */
export function offsetOfPath(root: unknown, target: string, path = ""): number {
  for (const [key, start, child] of childrenOf(root)) {
    const next = childPath(path, key);
    if (next === target) return start;
    if (isWithin(target, next))
      return childrenOf(child).some(leadsTo(next)) ? offsetOfPath(child, target, next) : start;
  }
  return startOf(root);

  function leadsTo(parent: string): (child: Child) => boolean {
    return ([key]) => isWithin(target, childPath(parent, key));
  }
}

type Child = [key: string | number, start: number, node: unknown];

function childrenOf(node: unknown): Child[] {
  if (isSeq(node)) return node.items.map((item, index) => [index, startOf(item), item]);
  if (!isMap(node)) return [];
  return node.items.map(({ key, value }) => [isScalar(key) ? String(key.value) : "", startOf(key), value]);
}

export function startOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}
