import { type AttemptStatus, isFinal, type Operation, type StepStatus } from "../../client/index.ts";
import type { Context } from "../context.ts";
import { elapsed } from "./time.ts";

/** Returns a function that says what is new in each state of one operation. */
export function progressReporter(context: Context, { showsSteps }: { showsSteps: boolean }): (seen: Operation) => void {
  const said = new Map<string, string>();
  let firstAttempt: number | undefined;
  return ({ metadata, status }) => {
    const sayIfNew = (topic: string, line: string): void => {
      if (said.get(topic) !== line) context.say(`${metadata.name}: ${line}`);
      said.set(topic, line);
    };
    const first = firstAttempt ?? status.attempt;
    firstAttempt = first;
    // An automatic retry shows the end of an attempt only in the history.
    for (const attempt of [...status.attempts.filter((earlier) => earlier.attempt >= first), status]) {
      const sayPhase = (): void => sayIfNew(`${attempt.attempt}`, phaseLine(attempt));
      if (!isFinal(attempt.phase)) sayPhase();
      for (const [index, step] of showsSteps ? attempt.steps.entries() : []) {
        const line = stepLine(step);
        if (line) sayIfNew(`${attempt.attempt}/${index}`, `  ${line}`);
      }
      if (isFinal(attempt.phase)) sayPhase();
    }
    if (status.phase !== "Lost") return;
    const command = context.suggest(["resolve", metadata.name, "--outcome", "Failed"], metadata.namespace);
    sayIfNew("lost", `Once you know that it has stopped, say how it ended: ${command} (or Succeeded)`);
  };
}

function phaseLine(status: AttemptStatus & { queuePosition?: number }): string {
  const { phase, attempt, reason, message, startTime, endTime, queuePosition = 1 } = status;
  const notes = [reason, attempt > 1 && `attempt ${attempt}`, queuePosition > 1 && `number ${queuePosition} in line`];
  const noted = notes.filter(Boolean).join(", ");
  const took = startTime && endTime ? ` after ${elapsed(startTime, endTime)}` : "";
  return `${phase}${took}${noted && ` (${noted})`}${message && !isFinal(phase) ? `: ${message}` : ""}`;
}

function stepLine({ stage, action, phase, exitCode, startTime, endTime, fromAttempt }: StepStatus): string | undefined {
  if (fromAttempt) return `${stage} ${action}: passed in attempt ${fromAttempt}`;
  if (phase === "Pending" || phase === "Skipped") return undefined;
  const code = exitCode ? ` with exit code ${exitCode}` : "";
  return `${stage} ${action}: ${phase}${code}${startTime && endTime ? ` (${elapsed(startTime, endTime)})` : ""}`;
}
