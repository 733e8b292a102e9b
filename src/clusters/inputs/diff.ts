// How a cluster's inventory and variables differ from earlier ones, with their secrets hidden.

import { structuredPatch } from "diff";
import { z } from "zod";
import { own } from "../../model/json.ts";
import { withFinalNewline } from "../../model/text.ts";
import { type Marks, withNames } from "../../platform/secrets/marks.ts";
import { dataMasking, type Masking, variablesMasking } from "../../platform/secrets/masks.ts";
import type { Store } from "../../store/store.ts";
import { readText } from "../../store/texts.ts";
import type { InputFiles } from "./files.ts";

export const fileDiffSchema = z.object({
  file: z.string(),
  patch: z.string().meta({ description: "The hunks of a unified diff, with secrets masked." }),
  note: z.string().optional().meta({ description: "Why the patch is empty." }),
});

export type FileDiff = z.infer<typeof fileDiffSchema>;

export type Compared = Pick<InputFiles, "definition" | "marks">;

/** Whoever may edit a part sees it masked. Anyone else sees only the values that are known to be harmless. */
export type MayEdit = (part: "inventory" | "variables") => boolean;

/** Stored beside a definition's files. What made a variable secret may be deleted with it, and a diff still shows it. */
export const SECRET_NAMES = "/secret-names";

const OPERATION_VARIABLES = "vars.json";
const VARIABLE_FILES = /^[^/]*vars\.(?:yml|json)$/;
const MOST_CHANGED_LINES = 2000;

/** `before` has the hashes of stored texts, by the names of their files. */
export async function diffFrom(
  store: Store,
  { [SECRET_NAMES]: names, ...before }: Record<string, string>,
  { definition, marks: present }: Compared,
  mayEditPart: MayEdit,
): Promise<FileDiff[]> {
  const marks = withNames(present, JSON.parse((names && (await readText(store, names))) ?? "[]") as string[]);
  const now = new Map(definition.map(({ name, text }) => [name, text]));
  const diffs: FileDiff[] = [];
  for (const file of new Set([...now.keys(), ...Object.keys(before)])) {
    // This file only repeats some of the operation's variables.
    if (file === "literal-vars.json") continue;
    const [hash, text] = [own(before, file), now.get(file)];
    if (text !== undefined && store.hash(text) === hash) continue;
    const earlier = hash === undefined ? undefined : await readText(store, hash);
    const mayEdit = mayEditPart(VARIABLE_FILES.test(file) ? "variables" : "inventory");
    const [was = "", is = ""] = [earlier, text].map((each) => each && shown(file, each, marks, mayEdit));
    diffs.push({ file, ...diffOf(was, is, mayEdit) });
  }
  return diffs;
}

function shown(file: string, text: string, marks: Marks, mayEdit: boolean): string {
  const hide = <Value>(masking: Masking<Value>, value: Value): Value =>
    mayEdit ? masking.mask(value, marks) : masking.conceal(value, marks);
  if (file !== OPERATION_VARIABLES) return withFinalNewline(hide(dataMasking, text));
  const variables = Object.entries(hide(variablesMasking, JSON.parse(text) as Record<string, unknown>));
  return variables.map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`).join("");
}

/** Both texts are masked before they are compared, so no line of a secret can show as context. */
function diffOf(before: string, after: string, mayEdit: boolean): Omit<FileDiff, "file"> {
  if (before === after) return { patch: "", note: `Only ${mayEdit ? "secrets" : "hidden values"} changed.` };
  return patchBetween(before, after);
}

/** The texts must be masked already. */
export function patchBetween(before: string, after: string): Omit<FileDiff, "file"> {
  const found = structuredPatch("", "", before, after, "", "", { context: 2, maxEditLength: MOST_CHANGED_LINES });
  if (!found) return { patch: "", note: `More than ${MOST_CHANGED_LINES} lines changed.` };
  const lines = found.hunks.flatMap((hunk) => [
    `@@ -${rangeOf(hunk.oldStart, hunk.oldLines)} +${rangeOf(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  return { patch: `${lines.join("\n")}\n` };
}

/** A unified diff numbers an empty range by the line before it. */
function rangeOf(start: number, count: number): string {
  return `${count === 0 ? start - 1 : start},${count}`;
}
