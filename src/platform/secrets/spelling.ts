// Writes a stored secret in the syntax of the place where its mask now is.

import { parseJson } from "../../model/json.ts";
import { quoteWord } from "../../model/shell-words.ts";
import { toIniValue, toPython } from "../ansible/ini-value.ts";
import { readPythonLiteral } from "../ansible/python-literal.ts";
import { toYamlSafeJson } from "../yaml/yaml-output.ts";
import { toJson, YamlValues } from "../yaml/yaml-values.ts";
import { rootsOf } from "./find-in-yaml.ts";
import type { Secret, Span, Syntax } from "./span.ts";

/** Matches text that needs no quoting or escaping in any syntax. */
const INERT = /^[\w.~-]+$/;

/** Returns the secret's value as its syntax's parser would read it. */
export function typedValueOf({ value, syntax, source }: Secret): unknown {
  if (syntax === "json") return parseJson(source);
  if (syntax === "iniHost") return toJson(readPythonLiteral(value));
  if (syntax === "iniVars") return toJson(readPythonLiteral(source));
  if (syntax === "url") return percentDecoded(value);
  if (syntax !== "yaml" || /^[|>]|\n/.test(source)) return value;
  const [root] = rootsOf(source);
  return (root && toJson(new YamlValues(source).read(root))) ?? value;
}

function percentDecoded(text: string): string {
  return new URLSearchParams(`a=${text.replace(/[+&]/g, encodeURIComponent)}`).get("a") ?? text;
}

/** Returns the secret quoted for the slot, or undefined if it cannot be written there safely. */
export function spell(
  secret: Secret,
  slot: Pick<Span, "syntax" | "scalar">,
  isBeforeComment = false,
): string | undefined {
  const { syntax, scalar } = slot;
  // Under :vars a comment is part of the value, unless that is a Python literal.
  if (isBeforeComment) return toPython(typedValueOf(secret));
  if (syntax === secret.syntax && !(syntax === "yaml" && isFragile(secret.source, scalar?.inFlow)))
    return secret.source;
  return spellValue(typedValueOf(secret), syntax);
}

function spellValue(value: unknown, syntax: Syntax): string | undefined {
  if (syntax === "yaml" || syntax === "json") return toYamlSafeJson(value);
  if (syntax === "iniHost" || syntax === "iniVars") return toIniValue(value, syntax === "iniHost" ? "host" : "vars");
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  if (syntax === "shell") return quoteWord(String(value));
  if (syntax === "url") return encodeURIComponent(value).replaceAll("'", "%27");
  return INERT.test(String(value)) ? String(value) : undefined;
}

/** A block scalar depends on its indentation, and a plain one on having no brackets around it. Edits change both. */
function isFragile(source: string, inFlow = false): boolean {
  return /^[|>]|\n/.test(source) || (inFlow && /^[^"']*[,[\]{}?]/.test(source) && !/^["']/.test(source));
}
