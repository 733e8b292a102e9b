import { canonicalJson } from "../../model/json.ts";
import type { Engine } from "../engine.ts";
import { typeOf } from "../steps/catalog.ts";
import { isEmptyScope } from "../steps/scope.ts";
import type { OperationSpec } from "./spec.ts";
import type { OperationState } from "./state.ts";

/**
 * Returns a hash that is the same for operations that do the same job, whatever their hosts, variables and hooks.
 * All work on one part of a cluster, such as a release, is one job.
 */
export function purposeOf(
  { store, actions }: Pick<Engine, "store" | "actions">,
  { scope, mainScope = scope }: OperationState,
  spec: OperationSpec,
): string {
  const { actionType, action, extraArgs, actionSourceRef, git } = spec;
  const job = typeOf(actions, spec).purposeOf?.(spec) ?? [action, extraArgs];
  const isOfParts = mainScope !== "cluster" && !isEmptyScope(mainScope);
  const purpose = isOfParts ? mainScope : [actionType, job, actionSourceRef?.name, git?.url, git?.path];
  return store.hash(canonicalJson(purpose)).slice(0, 16);
}

/** Returns a hash of how the operation chooses its hosts, or undefined if it is for all of them. */
export function aimOf({ store, actions }: Pick<Engine, "store" | "actions">, spec: OperationSpec): string | undefined {
  const aim = typeOf(actions, spec).aimOf?.(spec, spec.vars ?? {}) ?? "all";
  return aim === "all" ? undefined : store.hash(canonicalJson(aim)).slice(0, 16);
}
