// From a roll-out's spec to one cluster's operation.

import type { Plan } from "../../../engine/planning/plan.ts";
import type { Hook, OperationSpec } from "../../../engine/record/spec.ts";
import { isWithin } from "../../../model/json.ts";
import type { Fault } from "../../../model/problem.ts";
import type { Pins } from "../record.ts";
import type { RolloutSpec } from "../spec.ts";

export type OperationRollout = RolloutSpec & Required<Pick<RolloutSpec, "operation">>;

/** The gate is the last post hook, so a cluster has one operation, which succeeds only if the gate does. */
export function operationFor({ operation, gate }: OperationRollout, cluster: string, pins: Pins = {}): OperationSpec {
  const postHook = gate ? [...(operation.postHook ?? []), gate] : operation.postHook;
  const pinned = (stage: string, hooks: Hook[] | undefined): Hook[] | undefined =>
    hooks?.map((hook, index) => ({ ...hook, ...pins[`spec.${stage}[${index}]`] }));
  return {
    ...operation,
    ...pins.spec,
    cluster,
    preHook: pinned("preHook", operation.preHook),
    postHook: pinned("postHook", postHook),
    failureHook: pinned("failureHook", operation.failureHook),
  };
}

export function pinsOf({ steps }: Plan): Pins {
  return Object.fromEntries(steps.flatMap(({ path, pinned }) => (pinned ? [[path, pinned]] : [])));
}

/** Turns a path in the operation into one in the roll-out. */
export function inRollout<Placed extends Fault>({ operation }: OperationRollout, fault: Placed): Placed {
  const gate = `spec.postHook[${operation.postHook?.length ?? 0}]`;
  if (isWithin(fault.path, gate)) return { ...fault, path: `spec.gate${fault.path.slice(gate.length)}` };
  return { ...fault, path: fault.path.replace(/^spec\b/, "spec.operation") };
}
