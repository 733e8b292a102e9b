import { LIMITS } from "./limits.ts";

/** Codes for how to fix a fault, which each client words in its own terms. docs/api.md explains each. */
export const REMEDIES = [
  "Acknowledge",
  "AcceptFailures",
  "AllHosts",
  "AllowSuperseded",
  "Cancel",
  "ChooseInputs",
  "CreateNamespace",
  "GivePlaybook",
  "GiveRepository",
  "GiveToken",
  "PruneClusters",
] as const;

export type Remedy = (typeof REMEDIES)[number];

export interface Fault {
  path: string;
  message: string;
  line?: number;
  /** Set for a finding of the guard rails. */
  code?: string;
  /** Which document of several, as `Kind/name`. */
  document?: string;
  remedy?: Remedy;
  /** The message without the parts that `remedy` and `textLine` stand for. */
  cause?: string;
  /** The line within the text that `path` holds, such as an inventory. */
  textLine?: number;
  /** The missing resource, as `labelOf` names it. Only apply uses this, and responses omit it. */
  missing?: string;
}

/** What a fault says, apart from where it is. */
export type Complaint = Pick<Fault, "message" | "remedy" | "cause" | "missing">;

/** `advice` words the remedy in the API's terms. */
export function advised(remedy: Remedy, cause: string, advice: string): Complaint {
  return { remedy, cause, message: `${cause} ${advice}` };
}

/** Rewords a fault with a client's own advice. Without advice for its remedy, the API's message is returned. */
export function reworded({ message, remedy, cause }: Complaint, advice: Partial<Record<Remedy, string>>): string {
  const own = remedy && advice[remedy];
  return own && cause ? `${cause} ${own}` : message;
}

export function labelOf(kind: string, id: { namespace: string; name: string }): string {
  return `${kind} "${id.namespace}/${id.name}"`;
}

export function shownFault(fault: Fault): Fault {
  return { ...fault, missing: undefined };
}

/** A refusal that the caller can act on. Its text goes into responses, so it never holds a secret. */
export class Problem extends Error {
  readonly status: number;
  readonly code: string;
  readonly errors: Fault[];
  /** The number of faults found, if the detail is only their summary. `errors` may hold fewer. */
  readonly errorCount: number | undefined;

  constructor(status: number, code: string, detail: string, errors: Fault[] = [], errorCount?: number) {
    super(detail);
    this.status = status;
    this.code = code;
    this.errors = errors;
    this.errorCount = errorCount;
  }
}

export function describeFault(fault: Fault): string {
  const place = [fault.document, fault.line && `line ${fault.line}`, fault.path].filter(Boolean).join(", ");
  return place ? `${place}: ${fault.message}` : fault.message;
}

export function refusal(status: number, code: string, faults: Fault[], count = faults.length): Problem {
  const first = faults[0] ? describeFault(faults[0]) : code;
  const detail = count > 1 ? `${first} (and ${count - 1} more)` : first;
  return new Problem(status, code, detail, faults.slice(0, LIMITS.faults), count);
}

export function invalid(faults: Fault[]): Problem {
  return refusal(422, "Invalid", faults);
}

export function unparsable(message: string, line?: number): Problem {
  return refusal(400, "Unparsable", [{ path: "", message, line }]);
}

export function tooLarge(message: string, line?: number): Problem {
  return refusal(413, "TooLarge", [{ path: "", message, line }]);
}

export function conflict(code: string, detail: string, errors: Fault[] = []): Problem {
  return new Problem(409, code, detail, errors);
}

export function notFound(kind: string, id: { namespace: string; name: string }): Problem {
  return new Problem(404, "NotFound", `There is no ${kind} "${id.name}" in the namespace "${id.namespace}".`);
}

export function unavailable(code: string, detail: string): Problem {
  return new Problem(503, code, detail);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function errorCode(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** For a `catch` that does without the result if a `Problem` is thrown. Any other error is thrown again. */
export function unlessProblem(error: unknown): undefined {
  if (!(error instanceof Problem)) throw error;
}
