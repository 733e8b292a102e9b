import { isObject, unicodeEscape } from "../../model/json.ts";

/** A host's line is split as a shell would split it. A line under `:vars` is taken whole. */
export type IniPlace = "host" | "vars";

/** The text that Ansible reads back as this value. */
export function toIniValue(value: unknown, place: IniPlace): string {
  const literal = typeof value === "string" && staysText(value) ? value : toPython(value);
  if (place === "vars" || /^[\w./:@+,=%~*-]+$/.test(literal)) return literal;
  return `"${literal.replace(/["\\]/g, "\\$&")}"`;
}

/** Whether Python would read the text as no literal. In doubt it returns false, which only adds quotes. */
function staysText(text: string): boolean {
  if (text !== text.trim() || /[\p{Cc}\p{Zl}\p{Zp}]/u.test(text)) return false;
  if (/^\d/.test(text)) return !/[,#(]/.test(text) && /^\d+\.\d+\.\d|[^\d\s._+a-fxoj-]/i.test(text);
  return /^(?:[\p{L}/_$~@%*:]|\{[{%] )/u.test(text) && !/^(?:True|False|None|set\s*\(|[bru]{1,2}["'])/i.test(text);
}

export function toPython(value: unknown): string {
  if (typeof value === "string") return `'${value.replace(/['\\\p{Cc}\p{Zl}\p{Zp}]/gu, escaped)}'`;
  if (typeof value === "number") return String(value);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(toPython).join(", ")}]`;
  if (!isObject(value)) return "None";
  const entries = Object.entries(value).map(([key, child]) => `${toPython(key)}: ${toPython(child)}`);
  return `{${entries.join(", ")}}`;
}

function escaped(character: string): string {
  if (character === "\n") return "\\n";
  return /['\\]/.test(character) ? `\\${character}` : unicodeEscape(character);
}
