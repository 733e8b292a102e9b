import { readAssignedValue } from "./assigned-value.ts";
import { MASK, namesSecret } from "./secret-names.ts";
import type { Dialect, Span } from "./span.ts";

/** An INI section's header, or a key with what joins it to a value. */
const LANDMARK =
  /^[ \t]{0,64}\[([^\]\s]{1,256})\][ \t]{0,64}(?=#|$)|(?<![\w.$-])([\w.-]{1,256})\\?["']?([ \t]{0,64}[=:][ \t]{0,64}|[ \t]{1,64}(?=[^-\s]))/gm;

interface Key {
  key: string;
  sign: string;
  /** Its line, up to the key. */
  before: string;
  /** The start of what follows the sign. */
  after: string;
}

/** `key=value`, `key: value` and `--key value`, but for the keys that a YAML parser has already judged. */
export function findAssignments(text: string, dialect: Dialect, yamlKeyStarts?: Set<number>): Span[] {
  const spans: Span[] = [];
  let [covered, section] = [0, ""];
  for (const { 0: head, 1: header, 2: key = "", 3: sign = "", index } of text.matchAll(LANDMARK)) {
    if (index < covered) continue;
    section = header ?? section;
    if (!namesSecret(key)) continue;
    const offset = index + head.length;
    const found = { key, sign, before: lineBefore(text, index), after: text.slice(offset, offset + 256) };
    if (isYamlKey(index, found, yamlKeyStarts) || !assigns(found) || isReference(found, dialect)) continue;
    const span = spanOf(text, offset, found, { dialect, section });
    if (/^(?:true|false|yes|no|null|)$/i.test(span.value)) continue;
    covered = span.end;
    spans.push(span);
  }
  return spans;
}

function spanOf(
  text: string,
  offset: number,
  found: Key,
  { dialect, section }: { dialect: Dialect; section: string },
): Span {
  const { key, sign, before } = found;
  const [hasColon, startsLine] = [sign.includes(":"), /^[\s#;-]*$/.test(before)];
  const takesWholeLine = startsLine && (hasColon || (dialect === "data" && section.endsWith(":vars")));
  // A group's variable is known by its section, and a host's by its host.
  const owner = startsLine ? section : (/^\s*(\S+)\s/.exec(before)?.[1] ?? "").replace(/=.*|:[^:]*@.*/, "");
  const assigned = readAssignedValue(text, { offset, before, dialect, hasColon, takesWholeLine });
  return { ...assigned, id: `${owner} ${key}`, mask: MASK };
}

function lineBefore(text: string, offset: number): string {
  const near = text.slice(Math.max(0, offset - 1024), offset);
  return near.slice(near.lastIndexOf("\n") + 1);
}

function isYamlKey(index: number, { sign, before }: Key, keyStarts: Set<number> | undefined): boolean {
  if (!keyStarts || !sign.includes(":")) return false;
  // The word that was found may be only the end of a key, such as `example.com/token`.
  const lead = before.length - Math.max(...[" ", "{", ",", "["].map((mark) => before.lastIndexOf(mark) + 1));
  return keyStarts.has(index - lead);
}

function assigns({ key, sign, before, after }: Key): boolean {
  if (sign.trim() === "") return key.startsWith("--");
  // In `a= b=c`, nothing is assigned to `a`.
  if (sign.includes("=")) return !/^=\s/.test(sign) || !/^[\w.-]+=/.test(after);
  // Neither an image's tag nor a host's port is a secret: `repo/secret-store:v1`, `token-server:2222`.
  return sign !== ":" || !(/[/@[]$/.test(before) || /^\d{1,5}(?:[\s/]|$)/.test(after));
}

/** Told from the value's start alone, so that a text full of references is not read again for each. */
function isReference({ after }: Key, dialect: Dialect): boolean {
  return /^\\?["']?\{\{/.test(after) || (dialect === "script" && /^\\?"?[$`]/.test(after));
}
