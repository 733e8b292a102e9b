import { own } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";

const TOKEN = /\s*(?:#.*|([[\](){},:]|[uUrR]?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|[\w.+-]+))/gy;
const INTEGER = /^(?:0+|[1-9](?:_?\d)*|0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+)$/i;
const FLOAT = /^(?:(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+)$/i;
const CONSTANTS: Record<string, boolean | null> = { True: true, False: false, None: null };
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const LONGEST_LITERAL = 65_536;

class NotALiteral extends Error {}

/** May give something else in place of a number: JavaScript has no 1.0 beside 1, and no exact large integer. */
type Respell = (value: number, number: { token: string; isFloat: boolean }) => unknown;

/** Ansible reads a value in an INI inventory as Python would: `True` and `[1]` are typed, and `true` is text. */
export function readPythonLiteral(text: string, respell: Respell = (value) => value): unknown {
  if (text.length > LONGEST_LITERAL || !/^(?:[-+.\d[({]|[uUrR]?["']|True|False|None)/.test(text)) return text;
  if (/^\d+\.\d+\./.test(text)) return text;
  const matches = [...text.matchAll(TOKEN)];
  if (matches.reduce((length, [piece]) => length + piece.length, 0) < text.length) return text;
  // A whole value reads like the inside of parentheses: `1,2` is a tuple.
  const pending = [...matches.flatMap(([, token]) => token ?? []), ")"].toReversed();
  try {
    const value = readBracketed(pending, "(", 0, respell);
    return pending.length === 0 ? value : text;
  } catch (error) {
    if (error instanceof NotALiteral) return text;
    throw error;
  }
}

function take(pending: string[], token: string): boolean {
  return pending.at(-1) === token && pending.pop() !== undefined;
}

function readValue(pending: string[], depth: number, respell: Respell): unknown {
  const token = pending.pop() ?? "";
  if (/^[[({]$/.test(token)) return readBracketed(pending, token, depth + 1, respell);
  if (/["']$/.test(token)) return readString(token);
  if (Object.hasOwn(CONSTANTS, token)) return CONSTANTS[token];
  const digits = token.replace(/^[-+]/, "");
  if (!INTEGER.test(digits) && !FLOAT.test(digits)) throw new NotALiteral();
  const magnitude = Number(digits.replaceAll("_", ""));
  return respell(token.startsWith("-") ? 0 - magnitude : magnitude, { token, isFloat: !INTEGER.test(digits) });
}

function readBracketed(pending: string[], opener: string, depth: number, respell: Respell): unknown {
  if (depth > LIMITS.nesting) throw new NotALiteral();
  const closer = ")]}".charAt("([{".indexOf(opener));
  const [items, mapping]: [unknown[], Map<string, unknown>] = [[], new Map()];
  let hasComma = true;
  while (!take(pending, closer)) {
    if (!hasComma) throw new NotALiteral();
    const value = readValue(pending, depth, respell);
    if (opener !== "{") items.push(value);
    else if (take(pending, ":")) mapping.set(String(value), readValue(pending, depth, respell));
    else throw new NotALiteral();
    hasComma = take(pending, ",");
  }
  if (opener === "{") return mapping;
  return opener === "(" && items.length === 1 && !hasComma ? items[0] : items;
}

function readString(token: string): string {
  const inside = token.slice(token.search(/["']/) + 1, -1);
  if (/^r/i.test(token)) return inside;
  return inside.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|[0-7]{1,3}|.)/g, (whole: string, code: string) => {
    if (/^[0-7]/.test(code)) return String.fromCharCode(Number.parseInt(code, 8));
    if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    return /["'\\]/.test(code) ? code : (own(ESCAPES, code) ?? whole);
  });
}
