import type { ScalarTag } from "yaml";
import { unicodeEscape } from "../../model/json.ts";

/** YAML 1.1 reads 1e-7 as text: a number needs its point. */
const exponentTag: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^-?\d\.0e[-+]\d+$/,
  identify: (value) => typeof value === "number" && /^-?\de/.test(String(value)),
  resolve: Number,
  stringify: ({ value }) => String(value).replace("e", ".0e"),
};

/** Text that the library would leave bare or in a block, where it does not read back the same everywhere. */
const AWKWARD_TEXT = /^(?:<<|=|\s+|[^\n\t]*\t[^\n]*)$/;
/** YAML 1.1 refuses these, or reads them as line breaks. */
const NEEDS_ESCAPE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** JSON that YAML reads as the same text. YAML allows fewer raw characters than JSON does. */
export function toYamlSafeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(NEEDS_ESCAPE, unicodeEscape);
}

const awkwardTextTag: ScalarTag = {
  tag: "tag:yaml.org,2002:str",
  default: true,
  test: /(?!)/,
  identify: (value) => typeof value === "string" && (AWKWARD_TEXT.test(value) || value.search(NEEDS_ESCAPE) !== -1),
  resolve: String,
  stringify: ({ value }) => toYamlSafeJson(value),
};

/** Reads back the same under YAML 1.1, which Ansible and the service use, and under 1.2. */
export async function toYaml(value: unknown): Promise<string> {
  const { stringify } = await import("yaml");
  return stringify(value, {
    compat: "yaml-1.1",
    aliasDuplicateObjects: false,
    lineWidth: 0,
    customTags: (tags) => [exponentTag, awkwardTextTag, ...tags],
  });
}
