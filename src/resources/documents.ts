import { checkSize, childPath, isObject } from "./json.ts";
import { LIMITS } from "./limits.ts";
import { type Fault, Problem, tooLarge, unparsable } from "./problem.ts";
import { lineAt, withUnixLines } from "./text.ts";
import { offsetOfPath, parseYaml } from "./yaml.ts";
import { toJson, YamlValues } from "./yaml-values.ts";

/** One value of a request's body, which can say on what line a field stood. */
export interface SourceDocument {
  value: unknown;
  lineOf(path: string): number | undefined;
}

export function withoutSource(value: unknown): SourceDocument {
  return { value, lineOf: () => undefined };
}

export function withLines(faults: Fault[], document: SourceDocument): Fault[] {
  return faults.map((fault, index) =>
    index < LIMITS.faults ? { ...fault, line: fault.line ?? document.lineOf(fault.path) } : fault,
  );
}

/** Reads JSON, or any number of YAML documents, leaving out the empty ones. */
export function readDocuments(text: string, format: "json" | "yaml"): SourceDocument[] {
  const clean = withUnixLines(text);
  if (clean.trim() === "") return [];
  if (format === "json") return [readJson(clean)];
  // JSON is YAML too, but for numbers such as 1e3, and it is far quicker to read as what it is.
  if (/^\s*[{[]/.test(clean) && isJson(clean)) return [readJson(clean)];
  return readYaml(clean);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function readJson(text: string): SourceDocument {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    // The engine's message quotes the text, so only its position is passed on.
    const position = /position (\d+)/.exec(String(error))?.[1];
    const hint = /^\s*[{[]/.test(text) ? "" : " To send YAML, set Content-Type: application/yaml.";
    throw unparsable(`This is not valid JSON.${hint}`, position ? lineAt(text, Number(position)) : undefined);
  }
  checkSize(value);
  let tree: unknown;
  const lineOf = (path: string): number | undefined => {
    if (!text.trim().includes("\n")) return 1;
    try {
      tree ??= parseYaml(text)[0]?.contents;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      tree = false;
    }
    return tree ? lineAt(text, offsetOfPath(tree, path)) : undefined;
  };
  return { value, lineOf };
}

function readYaml(text: string): SourceDocument[] {
  const values = new YamlValues(text);
  const documents = parseYaml(text).map(({ contents }) => ({
    value: toJson(values.read(contents)),
    lineOf: (path: string) => lineAt(text, offsetOfPath(contents, path)),
  }));
  const [oddity] = values.oddities;
  if (oddity) {
    const message = {
      repeatedKey: `The key "${oddity.name}" stands twice. Remove one, or put --- between two documents.`,
      tag: "A value starts with !, which makes it a YAML tag. Quote it, or keep it in a ConfigMap's text.",
      hugeNumber: "A number is too large to keep exactly. Quote it.",
    }[oddity.kind];
    throw unparsable(message, lineAt(text, oddity.offset));
  }
  return documents.filter(({ value }) => value !== null);
}

/** Opens arrays, and lists as the API and kubectl print them, into their members. */
export function flattenLists(documents: SourceDocument[]): SourceDocument[] {
  const members = documents.flatMap((document) => {
    const { value } = document;
    const [items, path] = isObject(value) && !value.metadata && !value.spec ? [value.items, "items"] : listOf(value);
    if (!Array.isArray(items)) return [document];
    return items.map((item: unknown, index) => ({
      value: item,
      lineOf: (inner: string) => document.lineOf(`${childPath(path, index)}${inner && "."}${inner}`),
    }));
  });
  if (members.length > LIMITS.documents) throw tooLarge(`It holds more than ${LIMITS.documents} documents.`);
  return members;
}

function listOf(value: unknown): [items: unknown, path: string] {
  return isObject(value) && String(value.kind).endsWith("List") ? [value.items, "items"] : [value, ""];
}
