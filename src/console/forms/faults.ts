// Words the service's faults in the console's terms, and hands each to the field that it is about.
import { ApiError, type Fault, type FindingCode } from "../../client/index.ts";
import { isWithin } from "../../model/json.ts";
import { type Remedy, reworded } from "../../model/problem.ts";
import type { LineFault } from "../parts/code-field.tsx";

export type Advice = Partial<Record<Remedy, string>>;

const ADVICE = {
  Acknowledge: "To go ahead anyway, acknowledge it here.",
  AcceptFailures: "Retry it, or resume it again to go on without the clusters that failed.",
  AllHosts: "Untick the choice of hosts to run on all of them.",
  AllowSuperseded: "To run it anyway, tick that choice.",
  Cancel: "Cancel it first.",
  ChooseInputs: "Choose whether to take them as they are now, or as they were.",
  CreateNamespace: 'Tick "Create the namespace".',
  GivePlaybook: 'For a playbook of your own, fill in "From ConfigMap".',
  GiveRepository: 'Fill it in, unless "Chart" is an address or "From ConfigMap" names the archive.',
  GiveToken: "Sign in with one.",
  PruneClusters: "It stays.",
} satisfies Record<Remedy, string>;

export const NAME_TAKEN = "This name is taken. Choose another.";

/** A refusal that the console makes itself, in the form of the service's. */
export function refusalAt(path: string, message: string): ApiError {
  return new ApiError(422, { code: "Invalid", detail: message, errors: [{ path, message }] });
}

/** Throws the error again, with its faults as `move` places them. */
export function rethrowWithFaults(error: unknown, move: (faults: Fault[]) => Fault[]): never {
  if (!(error instanceof ApiError) || error.errors.length === 0) throw error;
  throw new ApiError(error.status, { code: error.code, detail: error.detail, errors: move(error.errors) });
}

export function faultsIn(error: unknown): Fault[] {
  if (!(error instanceof ApiError)) return [];
  return error.code === "SpecDiffers" ? [{ path: "metadata.name", message: NAME_TAKEN }] : error.errors;
}

/** The dangers that a refusal asks to have acknowledged. */
export function codesIn(error: unknown): FindingCode[] {
  const codes = faultsIn(error).flatMap(({ remedy, code }) => (remedy === "Acknowledge" ? (code as FindingCode) : []));
  return [...new Set(codes)];
}

export function worded(fault: Fault, advice?: Advice): string {
  return fault.textLine && !fault.remedy ? (fault.cause ?? fault.message) : reworded(fault, { ...ADVICE, ...advice });
}

/** A message that starts in lower case lacks its subject, which is its field. */
export function sentenceOf(fault: Fault, advice?: Advice): string {
  const message = fault.textLine ? `Line ${fault.textLine}: ${worded(fault, advice)}` : worded(fault, advice);
  const field = /(\w+)\W*$/.exec(fault.path.replace(/\[\d+\]/g, ""))?.[1] ?? "";
  const subject = field
    .replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`)
    .replace(/^./, (first) => first.toUpperCase());
  return [fault.document && `${fault.document}:`, /^[a-z]/.test(message) && subject, message].filter(Boolean).join(" ");
}

/** A fault in a part of the field, such as one variable, names that part. */
export function faultsAt(faults: Fault[], path: string, label?: string): LineFault[] {
  return faults
    .filter((fault) => isWithin(fault.path, path))
    .map((fault) => {
      const subject = fault.path.slice(path.length).replace(/^\./, "") || label;
      return { line: fault.textLine, message: [subject, worded(fault)].filter(Boolean).join(": ") };
    });
}

export function faultsBesides(faults: Fault[], paths: string[]): Fault[] {
  return faults.filter((fault) => !paths.some((path) => isWithin(fault.path, path)));
}
