// Conceals a masked text further, for a user who may not edit it. Text that cannot be parsed is hidden.

import { CST, isMap, isScalar, isSeq, Lexer, visit } from "yaml";
import { withUnixLines } from "../../model/text.ts";
import { parseYaml, startsLikeYaml } from "../yaml/yaml.ts";
import { findAssignments } from "./find-assignments.ts";
import { findInYaml, rootsOf } from "./find-in-yaml.ts";
import { withoutOverlaps } from "./find-secrets.ts";
import { isHarmless } from "./harmless.ts";
import { type Marks, NO_MARKS } from "./marks.ts";
import { withPlainMasks } from "./masking.ts";
import { MASK } from "./secret-names.ts";
import { replaceSpans, type Span } from "./span.ts";

const PLAYS_VARIABLES = /(?:^|\.)(?:vars|environment|set_fact)\b|set_fact"\]/;
const NAME = /^[\w.@/:[\]<-]{1,256}$/;

function where(isVariable: (name: string, path: string) => boolean): Marks {
  return { ...NO_MARKS, hasValue: (value, name, path) => isVariable(name, path) && !isHarmless(name, value) };
}

/** Hides the values that a script assigns to variables. The code stays readable. */
export function concealScript(shown: string): string {
  const text = withPlainMasks(shown);
  const marks = where((name, sign) => sign === "=" && !name.startsWith("-"));
  const spans = findAssignments(text, { format: "shell", marks }).filter(({ isReference }) => !isReference);
  return replaceSpans(text, spans, () => MASK);
}

export function concealData(given: string): string {
  const text = withUnixLines(withPlainMasks(given));
  if (!startsLikeYaml(text)) return concealIni(text);
  const isPlaybook = rootsOf(text).some(
    (root) =>
      isSeq(root) && root.items.some((play) => isMap(play) && (play.has("hosts") || play.has("import_playbook"))),
  );
  const source = isPlaybook ? text : withoutComments(text);
  const found = findInYaml(
    source,
    where((_name, path) => !isPlaybook || PLAYS_VARIABLES.test(path)),
  );
  if (!found) return /^(?:\s|---)*$/.test(source) ? source : MASK;
  const ranges = withoutOverlaps([...found.spans, ...(isPlaybook ? [] : strayKeysOf(source))]);
  return replaceSpans(source, ranges, () => `"${MASK}"`);
}

/** Finds values that parse as keys, such as `{password:hunter2}`, which lacks a space. */
function strayKeysOf(text: string): Span[] {
  const found: Span[] = [];
  for (const document of parseYaml(text)) {
    visit(document, {
      Pair(_, { key, value }) {
        if (!isScalar(key) || (value && NAME.test(key.source ?? "")) || /^[\w.-]+$/.test(key.source ?? "")) return;
        const [start = 0, end = 0] = key.range ?? [];
        found.push({ id: "", name: "", value: "", syntax: "yaml", start, end });
      },
    });
  }
  return found;
}

function withoutComments(text: string): string {
  if (!text.includes("#")) return text;
  let [result, isScalarNext] = ["", false];
  for (const piece of new Lexer().lex(text)) {
    const isMarker = piece === CST.SCALAR || piece === CST.DOCUMENT || piece === CST.FLOW_END;
    if (!isMarker) result += !isScalarNext && piece.startsWith("#") ? "\0" : piece;
    isScalarNext = piece === CST.SCALAR;
  }
  const lines = result.split("\n").filter((line) => line.trim() !== "\0");
  return lines.map((line) => (line.endsWith("\0") ? line.slice(0, -1).trimEnd() : line)).join("\n");
}

const INI_WORD = /(?:[^\s"'\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|["'].*)+/g;

/** Conceals INI, or any other text that is not YAML, line by line. */
function concealIni(text: string): string {
  let isUnderVars = false;
  const hasSections = /^\s*\[[\w.:-]+\]/m.test(text);
  const lines = text.split("\n").flatMap((raw) => {
    const line = raw.trim();
    if (/^[#;]/.test(line)) return [];
    const header = /^\[[\w.:-]+\](?=\s*(?:#|$))/.exec(line)?.[0];
    if (header) isUnderVars = header.endsWith(":vars]");
    if (header || line === "") return header ?? "";
    if (isUnderVars || /^[\w.-]+\s*=/.test(line)) return concealAssignment(line);
    const [host = "", ...words] = line.match(INI_WORD) ?? [];
    const comment = words.findIndex((word) => word.startsWith("#"));
    const variables = comment === -1 ? words : words.slice(0, comment);
    const isHost = NAME.test(host) && (hasSections || variables.some((word) => word.includes("=")));
    return isHost ? [host, ...variables.map(concealAssignment)].join(" ") : MASK;
  });
  return lines.join("\n");
}

function concealAssignment(text: string): string {
  const [, head, name = "", value = ""] = /^(([\w.-]{1,256})\s*=\s*)(.*)$/s.exec(text) ?? [];
  if (head === undefined) return MASK;
  return isHarmless(name, value.replace(/^(["'])(.*)\1$/s, "$2")) ? text : head + MASK;
}
