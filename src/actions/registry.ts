import type { Action } from "./action.ts";
import type { ActionType } from "./action-type.ts";
import { helmType } from "./helm/type.ts";
import { planPlaybook } from "./playbook.ts";
import { planShell } from "./shell.ts";

export const ACTION_TYPES: Record<Action["actionType"], ActionType> = {
  playbook: { plan: planPlaybook, takesRetryLimit: true },
  shell: { plan: planShell, isMute: true },
  helm: helmType,
};
