// What the text and the Markdown of a plan both say.
import type { AppliedItem, FieldDiff, NextChange } from "../../client/index.ts";
import { describeChangePlan } from "../changes/display.ts";
import { inFlags } from "../output/errors.ts";
import { indent } from "../output/terminal.ts";

const COUNTED = {
  created: "to create",
  configured: "to configure",
  recorded: "to record",
  pruned: "to prune",
  blocked: "blocked",
  unchanged: "unchanged",
} satisfies Record<AppliedItem["outcome"], string>;

/** The header of a hunk that replaces a text of one line says nothing. */
const NEEDLESS_HEADER = /^@@ -[01],[01] \+[01],[01] @@\n/;

export function blockedChangesIn(items: AppliedItem[]): NextChange[] {
  return items.flatMap(({ nextChanges = [] }) => nextChanges.filter(({ outcome }) => outcome === "blocked"));
}

export function outcomeOf(items: AppliedItem[]): "unchanged" | "changed" | "blocked" {
  if (items.some(({ outcome }) => outcome === "blocked") || blockedChangesIn(items).length > 0) return "blocked";
  return items.every(({ outcome }) => outcome === "unchanged") ? "unchanged" : "changed";
}

/** Such as "Plan: 1 to configure, 2 unchanged. Changes that would follow: 1, 1 destructive." */
export function summaryOf(items: AppliedItem[]): string {
  if (outcomeOf(items) === "unchanged") return "Plan: nothing would change.";
  const tally = (counts: [number, string][]): string =>
    counts.flatMap(([count, words]) => (count > 0 ? `${count} ${words}` : [])).join(", ");
  const outcomes = Object.entries(COUNTED).map(([outcome, words]): [number, string] => [
    items.filter((item) => item.outcome === outcome).length,
    words,
  ]);
  const next = items.flatMap(({ nextChanges = [] }) => nextChanges);
  const ready = next.filter(({ outcome }) => outcome === "created");
  const changes = tally([
    [ready.filter(({ startsByItself }) => startsByItself).length, "automatic"],
    [ready.filter(({ startsByItself }) => !startsByItself).length, "to start"],
    [blockedChangesIn(items).length, "blocked"],
  ]);
  const destructive = ready.filter(({ plan }) => plan?.isDestructive).length;
  return [
    `Plan: ${tally(outcomes)}.`,
    changes && `Changes that would follow: ${changes}.`,
    destructive > 0 && `Destructive: ${destructive}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function errorsOf({ errors = [] }: AppliedItem): string[] {
  return errors.map(inFlags);
}

export function linesOf({ patch, note }: FieldDiff): string {
  return [patch.replace(NEEDLESS_HEADER, "").replace(/\n$/, ""), note].filter(Boolean).join("\n");
}

/** Such as "starts by itself, destructive". */
export function fateOf({ outcome, startsByItself, plan }: NextChange): string {
  if (outcome === "unplanned") return "not planned";
  if (outcome === "unchanged") return "none needed";
  const start = outcome === "blocked" ? "blocked" : startsByItself ? "starts by itself" : "does not start by itself";
  return [start, plan?.isDestructive && "destructive", plan?.needsApproval && "needs approval"]
    .filter(Boolean)
    .join(", ");
}

/** `item` is the one that has the change. */
export function clusterNameOf({ namespace, cluster }: NextChange, item: AppliedItem): string {
  return namespace === item.namespace ? cluster : `${namespace}/${cluster}`;
}

export function headingOf(next: NextChange, item: AppliedItem): string {
  return `Change of ${clusterNameOf(next, item)}: ${fateOf(next)}`;
}

/** Indented, and "" for a change that is not needed. */
export function textOfChange({ outcome, message, plan }: NextChange): string {
  if (outcome === "unchanged") return "";
  return [message && indent(message), plan && describeChangePlan(plan)].filter(Boolean).join("\n");
}
