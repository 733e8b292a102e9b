import type { AppliedItem } from "../../client/index.ts";
import { describeChangePlan } from "../changes/display.ts";
import type { Context } from "../context.ts";
import { qualifiedName, ROLLOUT } from "../kinds.ts";
import { describePlan } from "./plan.ts";
import { warn } from "./terminal.ts";

export function warningsOf({ warnings = [], plan }: AppliedItem): string[] {
  return [...new Set([...warnings, ...(plan?.warnings ?? [])])];
}

/** Prints what an apply did with one document, or would do. */
export function announce(context: Context, item: AppliedItem, isDryRun: boolean): void {
  const name = qualifiedName(item.kind, item.name);
  for (const warning of warningsOf(item)) warn(`${name}: ${warning}`);
  if (context.format) return;
  const place = item.namespace === context.namespace ? "" : ` in ${item.namespace}`;
  context.say(`${name} ${item.outcome}${place}${isDryRun ? " (dry run)" : ""}`);
  if (isDryRun && item.kind === ROLLOUT.kind)
    context.say(`  For its waves: ${context.suggest(["rollout", "plan", "-f", "FILE"])}`);
  if (item.plan) context.say(describePlan(item.plan));
  if (item.changePlan) context.say(describeChangePlan(item.changePlan));
}
