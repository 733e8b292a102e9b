import { STATUS_CODES } from "node:http";
import type { RequestHandler, Response } from "express";
import { z } from "zod";
import { TooManyFailures } from "../access/failure-limit.ts";
import { Pruned } from "../engine/record/record.ts";
import { faultSchema } from "../model/findings.ts";
import { unicodeEscape } from "../model/json.ts";
import { PHASES } from "../model/phases.ts";
import { Problem, shownFault } from "../model/problem.ts";
import { outageOf } from "../store/connection.ts";
import { bodyTooLarge } from "./body.ts";

export const PROBLEM_TYPE = "application/problem+json";

export const problemSchema = z
  .object({
    title: z.string(),
    status: z.int(),
    code: z.string(),
    detail: z.string(),
    errors: z.array(faultSchema),
    errorCount: z.int().optional().meta({ description: "How many errors were found, if `detail` only sums them up." }),
    phase: z.enum(PHASES).optional().meta({ description: "How a pruned operation ended." }),
  })
  .meta({ id: "Problem" });

/** Converts an expected error to a Problem. Returns undefined for an internal error. */
export function knownProblem(error: unknown): Problem | undefined {
  if (error instanceof Problem) return error;
  // Express and its body reader mark a client's mistake with a status.
  const status = error instanceof Error && "status" in error ? Number(error.status) : 0;
  if (status === 413) return bodyTooLarge((error as { limit?: number }).limit);
  if (status === 415) return new Problem(415, "UnsupportedMediaType", "That Content-Encoding is not supported.");
  if (status === 400) return new Problem(400, "Unparsable", "The path or the body's encoding cannot be read.");
  return outageOf(error);
}

export function bodyOf(problem: Problem): z.infer<typeof problemSchema> {
  const { status, code, message, errorCount } = problem;
  const errors = problem.errors.map(shownFault);
  const phase = problem instanceof Pruned ? problem.phase : undefined;
  return { title: STATUS_CODES[status] ?? "", status, code, detail: message, errors, errorCount, phase };
}

export function sendProblem(response: Response, problem: Problem): void {
  if (problem.status === 503) response.set("Retry-After", "1");
  if (problem instanceof TooManyFailures) response.set("Retry-After", String(problem.retryAfterSeconds));
  response.status(problem.status).type(PROBLEM_TYPE).json(bodyOf(problem));
}

export function refuseOtherMethods(methods: string[]): RequestHandler {
  const allowed = methods.join(", ").toUpperCase();
  return (request, response) => {
    response.set("Allow", allowed);
    throw new Problem(405, "MethodNotAllowed", `This path takes ${allowed}, not ${request.method}.`);
  };
}

/** A header holds only printable ASCII, so anything else is escaped as in JSON. */
export function setWarnings(response: Response, warnings: string[]): void {
  const values = warnings
    .slice(0, 20)
    .map((text) => `299 - ${JSON.stringify(text.slice(0, 400)).replace(/[^ -~]/g, unicodeEscape)}`);
  if (values.length > 0) response.set("Warning", values.join(", "));
}
