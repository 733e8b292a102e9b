// Conditions as kubectl wait, Flux and Argo CD read them.

import { z } from "zod";
import { type Fault, Problem } from "../model/problem.ts";

export const conditionsSchema = z
  .array(
    z.object({
      type: z.string(),
      status: z.string().meta({ description: "True, False or Unknown." }),
      reason: z.string(),
      message: z.string(),
      observedGeneration: z.int(),
      lastTransitionTime: z.string(),
    }),
  )
  .meta({ description: "Accepted and Ready, and Reconciling or Stalled while it is not Ready." });

export type Condition = z.infer<typeof conditionsSchema>[number];

export type Statement = Pick<Condition, "type" | "status" | "reason" | "message">;

/** How an object stands. `Reconciling` ends by itself, and `Stalled` needs a person. */
export interface Standing {
  state: "Ready" | "Reconciling" | "Stalled";
  reason: string;
  message: string;
}

/** A refusal that will pass without an edit of the object. */
export class Waiting extends Problem {
  constructor(code: string, detail: string) {
    super(409, code, detail);
  }
}

const isMissing = ({ missing }: Fault): boolean => missing !== undefined;

export function standingOfRefusal(problem: Problem): Standing {
  const { status, code, message, errors } = problem;
  // Other faults often only follow from what is missing.
  if (errors.some(isMissing)) return { state: "Reconciling", reason: "Missing", message };
  const state = problem instanceof Waiting || status >= 500 ? "Reconciling" : "Stalled";
  return { state, reason: errors.find((fault) => fault.code)?.code ?? code, message };
}

export function statementsOf({ state, ...why }: Standing, refusal: Standing | undefined): Statement[] {
  const accepted = refusal
    ? { status: "False", reason: refusal.reason, message: refusal.message }
    : { status: "True", reason: "Accepted", message: "" };
  return [
    { type: "Accepted", ...accepted },
    { type: "Ready", status: state === "Ready" ? "True" : "False", ...why },
    ...(state === "Ready" ? [] : [{ type: state, status: "True", ...why }]),
  ];
}

export function conditionsIn(value: unknown): Condition[] {
  return Array.isArray(value) ? (value as Condition[]) : [];
}

/** A condition keeps its time for as long as it keeps its status. */
export function stamp(statements: Statement[], before: Condition[], observedGeneration: number): Condition[] {
  return statements.map(({ type, status, reason, message }) => {
    const same = before.find((known) => known.type === type && known.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? toSeconds(new Date().toISOString());
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  });
}

/** Kubernetes' own times have no fraction. */
export function toSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, "Z");
}
