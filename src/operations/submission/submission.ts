import type { Caller } from "../../access/rights.ts";
import type { Listed } from "../../store/kind.ts";
import type { Leave } from "../planning/clearance.ts";
import type { Plan } from "../planning/plan.ts";
import type { OperationState } from "../record/record.ts";
import type { OperationSpec } from "../record/spec.ts";
import type { ReadRequest } from "./request.ts";

export interface Submission {
  request: ReadRequest;
  caller: Caller;
  force?: boolean;
  leave?: Leave;
  idempotencyKey?: string;
  /** An operation that must succeed first, though the spec does not say so. */
  follows?: string;
  /** The uid of what submits it, by which that finds its operations again. */
  origin?: string;
  /** Nothing will be committed, so a finding that blocks is left for the plan to show. */
  dryRun?: boolean;
}

export interface Submitted extends Listed<OperationState, OperationSpec> {
  outcome: "created" | "unchanged";
  warnings: string[];
  /** Absent when the answer needed none. */
  plan?: Plan;
}
