import Anser from "anser";
import type { ReactNode } from "react";
import { isFailure, plainText } from "./lines.ts";

/** Ansible prints no colour without a terminal, so its lines get the colours that they would have had. */
const USUAL_COLOURS: [RegExp, string][] = [
  [/^\[clusterops\] /, "ansi-blue"],
  [/^(TASK|PLAY|RUNNING HANDLER) /, "ansi-bold"],
  [/^ok: /, "ansi-green"],
  [/^(changed: |\[WARNING\])/, "ansi-yellow"],
  [/^(skipping|included): /, "ansi-cyan"],
];

function piecesOf(line: string): { text: string; classes?: string }[] {
  if (!line.includes("\x1b[")) {
    const text = plainText(line);
    return [{ text, classes: isFailure(text) ? "ansi-red" : USUAL_COLOURS.find(([start]) => start.test(text))?.[1] }];
  }
  return Anser.ansiToJson(line, { use_classes: true, remove_empty: true }).map(({ content, fg, decorations }) => ({
    text: plainText(content),
    classes: [fg?.replace("bright-", ""), decorations.includes("bold") && "ansi-bold"].filter(Boolean).join(" "),
  }));
}

function marked(text: string, search: string): ReactNode {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 === 1 ? <mark key={index}>{part}</mark> : part));
}

export function LineText({ line, search }: { line: string; search: string }): ReactNode {
  return piecesOf(line).map(({ text, classes }, index) => (
    <span key={index} className={classes}>
      {marked(text, search)}
    </span>
  ));
}
