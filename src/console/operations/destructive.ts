import { actionsOf, type Work } from "../session/rights.ts";

const PLAYBOOKS = /(?<![\w-])(reset|remove[-_]node|remove-pkgs|recover[-_]control[-_]plane)\.ya?ml\b/;

/** Whether any of its steps takes something away. */
export function isDestructive(work: Work): boolean {
  return actionsOf(work).some(({ actionType, action = "", extraArgs = "" }) =>
    actionType === "helm" ? /^(uninstall|purge)\b/.test(action) : PLAYBOOKS.test([action, extraArgs].flat().join(" ")),
  );
}
