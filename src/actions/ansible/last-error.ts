import type { Report } from "../../runners/report-lines.ts";

// oxlint-disable-next-line no-control-regex -- colour codes start with ESC
const ERROR = /^(?:\x1b\[[\d;]*m)*(?:ERROR!|\[ERROR\]:) (?!Task failed)([^\x1b]{1,500})/;

/**
 * Ansible tells no callback when it cannot load a playbook or gives up on one. It only prints a line.
 * A task's error is left to the callback, which honours no_log where that line may not.
 */
export function errorIn(line: string): string | undefined {
  return ERROR.exec(line)?.[1];
}

/** Stands in for the report that the callback could not send. */
export function reportOfError(step: number, playbook: string, error: string): Report {
  const data = { message: `${playbook} failed: ${error}`, isGuess: true };
  return { writer: `error-${step}`, number: 1, step, type: "failure", data };
}
