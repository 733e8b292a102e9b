// Chooses between the two kinds of work that a roll-out can carry.

import type { Draft } from "../draft.ts";
import type { RolloutSpec } from "../spec.ts";
import { changeWork } from "./change.ts";
import { operationWork } from "./operation.ts";
import type { WorkKind } from "./work-kind.ts";

export function workFor(spec: RolloutSpec): WorkKind {
  return spec.change ? changeWork : operationWork;
}

/** The same, for a stored roll-out whose spec has not been read. */
export function workIn({ state }: Draft): WorkKind {
  return state.carriesChange ? changeWork : operationWork;
}
