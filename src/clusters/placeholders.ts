import { withUnixLines } from "../resources/text.ts";
import { findSecrets, type Span } from "../secrets/find-secrets.ts";
import { collectFaults, type TextFault } from "./text-faults.ts";

const PLACEHOLDER = /<[A-Z][A-Z0-9_-]{0,63}>/g;

/** Finds what an example leaves to be filled in, such as `<IP1>`, outside comments. */
export function findPlaceholders(given: string): TextFault[] {
  if (given.search(PLACEHOLDER) === -1) return [];
  const text = withUnixLines(given);
  const secrets = findSecrets(text, "data").toReversed();
  return collectFaults((report) => {
    let lineStart = 0;
    for (const [index, line] of text.split("\n").entries()) {
      const names = new Set<string>();
      for (const { 0: name, index: column } of withoutComment(line).matchAll(PLACEHOLDER)) {
        const secret = secretAt(secrets, lineStart + column);
        // `ab<C1>d` is a real password, and no part of it may be repeated.
        if (!secret || secret.value.trim() === name) names.add(name);
      }
      for (const name of names) report({ line: index + 1, message: `${name} is a placeholder. Write the real value.` });
      lineStart += line.length + 1;
    }
  });
}

/** `pending` runs backwards, and loses the spans that the offset has passed. */
function secretAt(pending: Span[], offset: number): Span | undefined {
  while ((pending.at(-1)?.end ?? Number.POSITIVE_INFINITY) <= offset) pending.pop();
  const next = pending.at(-1);
  return next && next.start <= offset ? next : undefined;
}

function withoutComment(line: string): string {
  if (!line.includes("<") || /^\s*[#;]/.test(line)) return "";
  let quote = "";
  for (let at = 1; at < line.length; at++) {
    const [before, character] = [line.charAt(at - 1), line.charAt(at)];
    if (quote === '"' && character === "\\") at++;
    else if (quote) quote = character === quote ? "" : quote;
    else if (/["']/.test(character) && /[\s=:,[{']/.test(before)) quote = character;
    else if (character === "#" && /\s/.test(before)) return line.slice(0, at);
  }
  return line;
}
