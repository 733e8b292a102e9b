// A plan as a comment on a pull request. All that a user wrote is in a fence or a code span, where it stays text.
import type { AppliedItem } from "../../client/index.ts";
import { describeChangePlan } from "../changes/display.ts";
import { OPERATION, qualifiedName } from "../kinds.ts";
import { warningsOf } from "../output/applied.ts";
import { describePlan } from "../output/plan.ts";
import { printable } from "../output/terminal.ts";
import { clusterNameOf, errorsOf, fateOf, linesOf, outcomeOf, summaryOf, textOfChange } from "./wording.ts";

/** GitHub refuses a comment of more than 65,536 characters, and a bot may add some of its own. */
const MOST_CHARACTERS = 60_000;
const MOST_IN_TABLE = 20_000;
const MOST_IN_FENCE = 10_000;
const MOST_IN_CELL = 5;

const TITLES = {
  unchanged: "Nothing would change",
  changed: "This would change the fleet",
  blocked: "This is blocked",
};

export function failureInMarkdown(message: string): string {
  return `## No plan could be made\n\n${fence(message)}\n`;
}

export function planInMarkdown(items: AppliedItem[]): string {
  const notable = items.filter(
    (item) => item.outcome !== "unchanged" || item.nextChanges || warningsOf(item).length > 0,
  );
  // What is left out for room is then what matters least.
  const sorted = notable.toSorted((a, b) => urgencyOf(b) - urgencyOf(a));
  const rows = fitting(sorted.map(rowOf), MOST_IN_TABLE);
  const table = ["| Resource | Namespace | Outcome | Fields | Change that follows |", "|---|---|---|---|---|", ...rows];
  const head = [`## ${TITLES[outcomeOf(items)]}`, summaryOf(items), ...(rows.length > 0 ? [table.join("\n")] : [])];
  const all = sorted.flatMap((item) => sectionOf(item) || []);
  const sections = fitting(all, MOST_CHARACTERS - head.join("\n\n").length);
  const isCut = rows.length < sorted.length || sections.length < all.length;
  const foot = `This comment has room for ${rows.length} of ${sorted.length} rows and ${sections.length} of ${all.length} sections. For all of them, run the plan without \`-o markdown\`.`;
  return `${[...head, ...sections, ...(isCut ? [foot] : [])].join("\n\n")}\n`;
}

function urgencyOf(item: AppliedItem): number {
  if (outcomeOf([item]) === "blocked") return 2;
  const plans = [item.plan, item.changePlan, ...(item.nextChanges ?? []).map(({ plan }) => plan)];
  return Number(item.outcome === "pruned" || plans.some((plan) => plan?.isDestructive));
}

function fitting(parts: string[], room: number): string[] {
  let left = room;
  return parts.filter((part) => {
    const size = part.length + 2;
    if (size > left) return false;
    left -= size;
    return true;
  });
}

function nameOf({ kind, name }: AppliedItem): string {
  return code(name ? qualifiedName(kind, name) : OPERATION.singular);
}

function rowOf(item: AppliedItem): string {
  const { namespace, outcome, diff = [], nextChanges = [] } = item;
  const some = (entries: string[]): string =>
    [
      ...entries.slice(0, MOST_IN_CELL),
      ...(entries.length > MOST_IN_CELL ? [`and ${entries.length - MOST_IN_CELL} more`] : []),
    ].join("<br>");
  const cells = [
    nameOf(item),
    code(namespace),
    outcome === "blocked" || outcome === "pruned" ? `**${outcome}**` : outcome,
    some(outcome === "configured" ? diff.map(({ path }) => code(path)) : []),
    some(nextChanges.map((next) => `${code(clusterNameOf(next, item))}: ${fateOf(next)}`)),
  ];
  return `| ${cells.join(" | ")} |`;
}

/** Returns "" for an item with nothing more to say than its row. */
function sectionOf(item: AppliedItem): string {
  const { diff = [], nextChanges = [], plan, changePlan } = item;
  const block = (heading: string, text: string | undefined, language?: string): string[] =>
    text ? [`${heading}\n\n${fence(text, language)}`] : [];
  const blocks = [
    ...block("Why it is blocked:", errorsOf(item).join("\n")),
    ...block("Warnings:", warningsOf(item).join("\n")),
    ...block("What would run:", unindent(plan ? describePlan(plan) : changePlan && describeChangePlan(changePlan))),
    ...diff.flatMap((field) => block(code(field.path), linesOf(field), "diff")),
    ...nextChanges.flatMap((next) =>
      block(`Change of ${code(clusterNameOf(next, item))}: ${fateOf(next)}`, unindent(textOfChange(next))),
    ),
  ];
  const heading = `### ${nameOf(item)} in ${code(item.namespace)}: ${item.outcome}`;
  return blocks.length > 0 ? [heading, ...blocks].join("\n\n") : "";
}

function unindent(text = ""): string {
  return text.replace(/^ {2}/gm, "");
}

/** Only a fence at least as long closes one, so this is longer than any run of backticks in the text. */
function fence(given: string, language = "text"): string {
  const whole = printable(given);
  const text = whole.length > MOST_IN_FENCE ? `${whole.slice(0, MOST_IN_FENCE)}\n(The rest does not fit here.)` : whole;
  const longest = Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const marker = "`".repeat(longest + 1);
  return `${marker}${language}\n${text}\n${marker}`;
}

/** Safe in a table's cell too. Renderers disagree on escapes in a span there, so an awkward text becomes entities. */
function code(given: string): string {
  const text = printable(given);
  if (!/[`|\\\n]/.test(text)) return `\`${text}\``;
  return `<code>${text.replace(/[^A-Za-z0-9]/gu, (character) => `&#${character.codePointAt(0)};`)}</code>`;
}
