// Prints a dry run of an apply in the chosen format, and sets the exit code.
import type { AppliedItem } from "../../client/index.ts";
import { listSome } from "../../model/text.ts";
import type { Context } from "../context.ts";
import type { Format } from "../flags.ts";
import { qualifiedName } from "../kinds.ts";
import { announce } from "../output/applied.ts";
import { printData } from "../output/data.ts";
import { reportError } from "../output/errors.ts";
import { failIfBlocked } from "../output/plan.ts";
import { indent, write } from "../output/terminal.ts";
import { planInMarkdown } from "./markdown.ts";
import { blockedChangesIn, errorsOf, headingOf, linesOf, outcomeOf, summaryOf, textOfChange } from "./wording.ts";

export interface ReportFlags {
  output?: Format | "markdown";
  exitCode?: boolean;
}

export async function reportPlan(context: Context, items: AppliedItem[], flags: ReportFlags): Promise<void> {
  const { output } = flags;
  for (const item of items) {
    announce(context, item, true);
    const details = output ? "" : detailsOf(item);
    if (details) context.say(indent(details));
  }
  if (!output) context.say(summaryOf(items));
  setExitCode(items, flags);
  const names = items.map(({ kind, name }) => qualifiedName(kind, name));
  if (output === "markdown") await write(planInMarkdown(items));
  else if (output) await printData(output, { outcome: outcomeOf(items), items }, names);
}

function detailsOf(item: AppliedItem): string {
  const { diff = [], nextChanges = [] } = item;
  return [
    ...errorsOf(item),
    ...diff.map((field) => `${field.path}:\n${indent(linesOf(field))}`),
    ...nextChanges.map((next) => `${headingOf(next, item)}\n${textOfChange(next)}`.trimEnd()),
  ].join("\n");
}

/** Without --exit-code, a plan fails only if the apply would, and that stores a definition whose change is blocked. */
export function setExitCode(items: AppliedItem[], { exitCode }: ReportFlags): void {
  if (exitCode && outcomeOf(items) === "changed") process.exitCode = 2;
  failIfBlocked(items.flatMap((item) => item.plan ?? []));
  if (items.some(({ errors }) => errors)) reportError("It would be refused, since something cannot be pruned.");
  const blocked = blockedChangesIn(items).map(({ cluster }) => cluster);
  if (exitCode && blocked.length > 0) reportError(`The change that would follow is blocked for ${listSome(blocked)}.`);
}
