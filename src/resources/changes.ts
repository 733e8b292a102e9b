/** The input `hooks` is all that steps take from ConfigMaps and Git, which includes the main action's own file. */
export function nameChanges(changes: readonly string[]): string[] {
  return changes.map((input) => (input === "hooks" ? "playbooks or scripts" : input));
}

/** A plan's diff also covers the operation's own variables, which are no input. */
export function changesSinceSuccess(plan: { lastSuccess?: string; changes: string[]; diff: unknown[] }): string {
  const changed =
    nameChanges(plan.changes).join(", ") || (plan.diff.length > 0 ? "the operation's own variables" : "nothing");
  return `Changed since ${plan.lastSuccess} succeeded: ${changed}`;
}
