import { findAssignments } from "./find-assignments.ts";
import { findInYaml } from "./find-in-yaml.ts";
import { MASK } from "./secret-names.ts";
import type { Dialect, Span } from "./span.ts";

export type { Dialect, Span };

/** Finds values whose key names a secret, in YAML, JSON, INI or shell text. They come in order, and never overlap. */
export function findSecrets(text: string, dialect: Dialect): Span[] {
  if (!/pass|secret|token|pw|key|:\/\//i.test(text)) return [];
  const inYaml = dialect === "data" ? findInYaml(text) : undefined;
  const spans = [
    ...(inYaml?.spans ?? []),
    ...findAssignments(text, dialect, inYaml?.keyStarts),
    ...findInUrls(text, dialect),
  ];
  let covered = 0;
  return spans
    .toSorted((a, b) => a.start - b.start || b.end - a.end)
    .filter((span) => {
      if (span.start < covered) return false;
      covered = span.end;
      return true;
    });
}

function findInUrls(text: string, dialect: Dialect): Span[] {
  const logins = text.matchAll(/(:\/\/[^\s/:@]{0,256}:)([^\s/"]{1,1024})@([\w.-]{0,256})/g);
  return [...logins].flatMap(({ 1: head = "", 2: value = "", 3: host = "", index }) => {
    if (value.startsWith("{{") || (dialect === "script" && /^[$`]/.test(value))) return [];
    const start = index + head.length;
    return [{ id: head + host, start, end: start + value.length, value, mask: MASK }];
  });
}
