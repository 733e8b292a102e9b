import { type Document, isCollection, isScalar, type Scalar, type ScalarTag, stringify, type Tags, visit } from "yaml";
import { unparsable } from "../model/problem.ts";
import { lineAt } from "../model/text.ts";
import { parseYaml, startOf } from "../platform/yaml/yaml.ts";
import { YamlValues } from "../platform/yaml/yaml-values.ts";

const ANSIBLE_TAGS = new Set(["!", "!vault", "!vault-encrypted", "!unsafe"]);

export interface AnsibleYaml {
  /** Null for a text of nothing but comments. */
  root: unknown;
  line: number;
  values: YamlValues;
}

/** True for a whole file that `ansible-vault` wrote, and for a single encrypted value. */
export function isVaultFile(text: string): boolean {
  return text.startsWith("$ANSIBLE_VAULT;");
}

/** A scalar that is written out exactly as given, since Ansible would read its plain value differently. */
export class Verbatim {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export function tagged(tag: string, text: string): Verbatim {
  return new Verbatim(`${tag} ${JSON.stringify(text)}`);
}

/** Preserves the spelling of tagged values, dates, floats and huge numbers. */
function keepSpelling({ tag, type, source = "" }: Scalar, value: unknown): unknown {
  if (tag && ANSIBLE_TAGS.has(tag) && tag !== "!") return tagged(tag, source);
  const isDelicate =
    typeof value === "number" || (typeof value === "string" && /^\d{4}-\d\d?-\d\d?(?:$|[Tt ]\d)/.test(value));
  return type === "PLAIN" && !tag && isDelicate && !/^\d{1,15}$|\n/.test(source) ? new Verbatim(source) : value;
}

/** A tag on a list or a mapping is not written out again, so each template within gets one. */
function spellingIn(document: Document | undefined): typeof keepSpelling {
  const unsafe = new Set<Scalar>();
  visit(document ?? null, {
    Scalar(_role, scalar, ancestors) {
      if (scalar.tag || !scalar.source?.includes("{")) return;
      if (ancestors.some((node) => isCollection(node) && node.tag === "!unsafe")) unsafe.add(scalar);
    },
  });
  return (scalar, value) => (unsafe.has(scalar) ? tagged("!unsafe", String(value)) : keepSpelling(scalar, value));
}

/** Spells a number of Python's so that YAML reads the same. A float needs a point there, also before an exponent. */
export function spellNumber(value: number, { token, isFloat }: { token: string; isFloat: boolean }): unknown {
  if (isFloat) return Number.isFinite(value) ? new Verbatim(String(value).replace(/^-?\d+(?=e|$)/, "$&.0")) : value;
  return Number.isSafeInteger(value) ? value : new Verbatim(token);
}

const VERBATIM: ScalarTag = {
  tag: "!verbatim",
  default: true,
  identify: (value) => value instanceof Verbatim,
  resolve: (text) => text,
  stringify: ({ value }) => (value as Verbatim).text,
};

/** For a text that is written out again: tags, dates and floats are read as `Verbatim`. */
export interface Spelling {
  keepsSpelling: boolean;
}

/** Reads a file as Ansible's loader does, and throws a Problem where that would fail. */
export function readAnsibleYaml(text: string, { keepsSpelling = false } = {}): AnsibleYaml {
  const [first, second] = parseYaml(text);
  if (second) {
    const isBlank = isScalar(second.contents) && second.contents.source === "";
    const advice = isBlank ? 'Remove the "---" at its end.' : "Join them into one.";
    throw unparsable(`Ansible reads one YAML document, and this has more. ${advice}`, lineAt(text, second.range[0]));
  }
  const values = new YamlValues(text, keepsSpelling ? spellingIn(first) : undefined);
  const root = values.read(first?.contents);
  const tag = values.oddities.find(({ kind, name }) => kind === "tag" && !ANSIBLE_TAGS.has(name));
  if (tag) {
    const message = "Ansible knows no YAML tag but !vault and !unsafe. Quote a value that starts with !.";
    throw unparsable(message, lineAt(text, tag.offset));
  }
  return { root, line: lineAt(text, startOf(first?.contents)), values };
}

/** Quotes every text, so that Ansible reads none as a number or a boolean. */
export function toAnsibleYaml(value: unknown): string {
  const options = { version: "1.1", defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", lineWidth: 0 } as const;
  return stringify(value, {
    ...options,
    doubleQuotedAsJSON: true,
    aliasDuplicateObjects: false,
    customTags: (tags) => [VERBATIM, ...withoutOrderedMap(tags)],
  });
}

/** Removes the omap tag, with which the library would write a Map as a list of pairs. */
function withoutOrderedMap(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || !tag.tag.endsWith(":omap"));
}
