import { Composer, type CST, type Document, isMap, isNode, isScalar, isSeq, Lexer, Parser } from "yaml";
import { childPath, isWithin } from "./json.ts";
import { LIMITS } from "./limits.ts";
import { type Problem, tooLarge, unparsable } from "./problem.ts";
import { lineAt } from "./text.ts";

/** Parses to syntax trees in which every scalar is still text. yaml-values.ts gives them their types. */
export function parseYaml(text: string): Document.Parsed[] {
  // The library's own check for repeated keys is quadratic, which a large inventory cannot afford.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false });
  const documents: Document.Parsed[] = [];
  for (const document of composer.compose(tokensOf(text))) {
    const [error] = document.errors;
    if (error) throw syntaxProblem(text, error);
    documents.push(document);
    if (documents.length > 2 * LIMITS.documents) throw tooLarge(`It holds more than ${LIMITS.documents} documents.`);
  }
  return documents;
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

function syntaxProblem(text: string, error: Document.Parsed["errors"][number]): Problem {
  // The library quotes the offending text after a colon, and that text may be a password.
  const cause = error.message.replace(/(?<=\w): .*|(?<=escape sequence|start with .*character) .*/s, "");
  return unparsable(`This is not valid YAML: ${cause}.`, lineAt(text, error.pos[0]));
}

/** Where the path leads, or its nearest ancestor that exists. */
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
