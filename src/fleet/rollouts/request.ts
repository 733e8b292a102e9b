import type { Caller } from "../../access/rights.ts";
import type { RepeatOptions } from "../../engine/submission/repeat.ts";
import { LIMITS } from "../../model/limits.ts";
import { invalid } from "../../model/problem.ts";
import type { Target } from "../../sources/definition.ts";
import { readSubmission, requireMaySubmitAs, type Submission, type SubmittedKind } from "../submission.ts";
import { type RolloutState, rollouts } from "./record.ts";
import { type RolloutSpec, rolloutMasking, rolloutRequestSchema } from "./spec.ts";
import { workFor } from "./work/work.ts";

export interface RolloutSubmission extends Submission<RolloutSpec>, RepeatOptions {
  isScheduled?: boolean;
}

export const submittedRollouts: SubmittedKind<RolloutState, RolloutSpec> = {
  kind: rollouts,
  noun: "roll-out",
  masking: rolloutMasking,
  namePrefixOf: () => "rollout-",
};

export function readRollout(given: unknown, target: Target, caller: Caller): RolloutSubmission {
  return readSubmission(rolloutRequestSchema, { given, target, caller }, (namespace, spec) => {
    if (spec.gate && spec.operation?.postHook?.length === LIMITS.hooksPerStage) {
      const message = `is a post hook too, and there may be only ${LIMITS.hooksPerStage}.`;
      throw invalid([{ path: "spec.gate", message }]);
    }
    requireMayRollOut(caller, namespace, spec);
  });
}

/** Requires the right to submit the work, which is the same for every cluster of a namespace. */
export function requireMayRollOut(caller: Caller, namespace: string, spec: RolloutSpec): void {
  const kind = workFor(spec);
  requireMaySubmitAs(caller, namespace, kind.rightsSpecOf(spec), (fault) => kind.place(spec, fault));
}
