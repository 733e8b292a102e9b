// Writes a request as YAML, with the YAML that a person typed left as it is. Parsing that would turn 1.30 into 1.3.
import { parseDocument, stringify } from "yaml";
import { randomKey } from "../../client/bytes.ts";
import type { Fault, FindingCode } from "../../client/index.ts";
import { childPath, isObject } from "../../model/json.ts";

/** Under this key, typed YAML adds its entries to the mapping that holds the key. */
export const ENTRIES = "...";

const NO_CONTENT = /^\s*(?:#.*)?$/;
const MARKER = /^(?:%(?:YAML|TAG) .*|(?:---|\.\.\.)(?=\s|$))/;

export class TypedYaml {
  readonly lines: string[];

  /** The markers around a document mean something else once it is indented, so they become blanks. */
  constructor(text: string) {
    const lines = text.replace(/^\uFEFF/, "").split(/\r\n?|\n/);
    const bare = lines.map((line) => line.replace(MARKER, ""));
    const hasContent = (line: string): boolean => !NO_CONTENT.test(line);
    const [first, last] = [bare.findIndex(hasContent), bare.findLastIndex(hasContent)];
    this.lines =
      first === -1 ? [] : lines.map((line, index) => (index <= first || index > last ? (bare[index] ?? "") : line));
  }
}

/** Returns undefined for a text of only blanks and comments. */
export function typedYaml(text: string): TypedYaml | undefined {
  const typed = new TypedYaml(text);
  return typed.lines.length > 0 ? typed : undefined;
}

export interface Manifest {
  text: string;
  /** Where each typed text is. `after` is the number of lines above it. */
  spans: { path: string; after: number; lines: number }[];
}

export function manifestOf(document: object): Manifest {
  const mark = `typed-${randomKey()}-`;
  const typed: { path: string; lines: string[] }[] = [];
  const marked = (value: unknown, path: string): unknown => {
    if (value instanceof TypedYaml) return mark + (typed.push({ path, lines: value.lines }) - 1);
    if (Array.isArray(value)) return value.map((each, index) => marked(each, childPath(path, index)));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, marked(each, key === ENTRIES ? path : childPath(path, key))]),
    );
  };
  const skeleton = stringify(marked(document, ""), { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false });
  const [written, spans]: [string[], Manifest["spans"]] = [[], []];
  for (const line of skeleton.split("\n")) {
    const [before = "", index] = line.split(` ${mark}`);
    const own = index === undefined ? undefined : typed[Number(index)];
    const isEntries = own && before.includes(ENTRIES);
    if (!isEntries) written.push(before);
    if (!own) continue;
    spans.push({ path: own.path, after: written.length, lines: own.lines.length });
    const indent = " ".repeat(before.search(/[^ -]/) + (isEntries ? 0 : 2));
    for (const each of own.lines) written.push(each && indent + each);
  }
  return { text: written.join("\n"), spans };
}

/** Gives a fault in typed YAML its line there, and a path if it has none. Lines of the rest mean nothing to a person. */
export function placed(faults: Fault[], { spans }: Manifest): Fault[] {
  return faults.map(({ line = 0, ...fault }) => {
    // An unclosed quote or bracket is noticed only on the line after the text.
    const reach = fault.path ? 0 : 1;
    const span = spans.find(({ after, lines }) => line > after && line <= after + lines + reach);
    if (!span || fault.textLine) return fault;
    return { ...fault, path: fault.path || span.path, textLine: Math.min(line - span.after, span.lines) };
  });
}

/** Adds codes to the `acknowledge` of each spec that the manifest has at one of these paths. */
export function acknowledging(text: string, paths: (string | number)[][], codes: FindingCode[]): string {
  if (codes.length === 0) return text;
  // With this schema every scalar is text, and so is written again as it was spelled.
  const document = parseDocument(text, { schema: "failsafe" });
  if (document.errors.length > 0) return text;
  for (const path of paths.filter((each) => document.hasIn(each))) {
    const place = [...path, "acknowledge"];
    if (document.hasIn(place)) for (const code of codes) document.addIn(place, code);
    else document.setIn(place, codes);
  }
  return document.toString({ lineWidth: 0 });
}
