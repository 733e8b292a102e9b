import type { Caller } from "../../access/rights.ts";
import { ACTIONS } from "../../actions/catalog.ts";
import { HISTORY_NEEDS_NAME, type PastOutcome, pastOutcomeOf } from "../../engine/record/history.ts";
import { requireMaySubmit } from "../../engine/submission/permit.ts";
import type { RepeatOptions } from "../../engine/submission/repeat.ts";
import { DEFAULT_NAMESPACE } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Fault, invalid, Problem, refusal } from "../../model/problem.ts";
import { check, withoutNulls } from "../../model/validation.ts";
import { atTarget, type Target as Place } from "../../sources/definition.ts";
import { type RolloutRequest, type RolloutSpec, rolloutRequestSchema } from "./spec.ts";
import { workFor } from "./work/work.ts";

export interface RolloutSubmission extends RepeatOptions {
  namespace: string;
  metadata: NonNullable<RolloutRequest["metadata"]>;
  spec: RolloutSpec;
  caller: Caller;
  idempotencyKey?: string;
  isScheduled?: boolean;
  /** The outcome in the request's status. If set, the roll-out is recorded as history. */
  past?: PastOutcome;
}

export function readRollout(given: unknown, place: Place, caller: Caller): RolloutSubmission {
  const faults: Fault[] = [];
  const checked = check(rolloutRequestSchema, atTarget(withoutNulls(given, ["vars", "values"]), place, faults));
  if (checked.faults || faults.length > 0) throw invalid([...faults, ...(checked.faults ?? [])]);
  const { metadata = {}, spec } = checked.value;
  if (spec.gate && spec.operation?.postHook?.length === LIMITS.hooksPerStage) {
    throw invalid([
      { path: "spec.gate", message: `is a post hook too, and there may be only ${LIMITS.hooksPerStage}.` },
    ]);
  }
  const namespace = metadata.namespace ?? DEFAULT_NAMESPACE;
  requireMayRollOut(caller, namespace, spec);
  const past = pastOutcomeOf(checked.value.status);
  if (past && metadata.name === undefined) throw invalid([HISTORY_NEEDS_NAME]);
  return { namespace, metadata, spec, caller, past };
}

/** Requires the right to submit the work, which is the same for every cluster of a namespace. */
export function requireMayRollOut(caller: Caller, namespace: string, spec: RolloutSpec): void {
  const kind = workFor(spec);
  try {
    requireMaySubmit(ACTIONS, caller, namespace, kind.rightsSpecOf(spec));
  } catch (error) {
    if (!(error instanceof Problem) || error.errors.length === 0) throw error;
    throw refusal(
      error.status,
      error.code,
      error.errors.map((fault) => kind.place(spec, fault)),
    );
  }
}
