/** The input `hooks` is all that steps take from ConfigMaps and Git, which includes the main action's own file. */
export function nameChanges(changes: readonly string[]): string[] {
  return changes.map((input) => (input === "hooks" ? "playbooks or scripts" : input));
}
