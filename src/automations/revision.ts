import { stepsOf } from "../operations/inputs.ts";
import type { Hook, OperationSpec } from "../operations/spec.ts";

/** The repository that an event's commit belongs to: the main action's, or else the first hook's that has one. */
export function repositoryOf(spec: OperationSpec): string | undefined {
  return spec.git?.url ?? stepsOf(spec).find(({ action }) => action.git)?.action.git?.url;
}

/** A step from another repository keeps its own revision. */
export function atRevision(spec: OperationSpec, revision: string): OperationSpec {
  const url = repositoryOf(spec);
  const moved = <Step extends Hook>(step: Step): Step =>
    step.git && step.git.url === url ? { ...step, git: { ...step.git, revision } } : step;
  return {
    ...moved(spec),
    preHook: spec.preHook?.map(moved),
    postHook: spec.postHook?.map(moved),
    failureHook: spec.failureHook?.map(moved),
  };
}
