import { type AttemptStatus, isFinal, type Operation, type StepStatus } from "../../client/index.ts";
import type { Context } from "../context.ts";
import { describeError } from "./errors.ts";
import { elapsed } from "./fields.ts";
import { taskLine, troubleOf } from "./hosts.ts";
import { warn, write } from "./terminal.ts";

const MOST_TROUBLES = 10;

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
    // After an automatic retry, the earlier attempt's end appears only in the history.
    for (const attempt of [...status.attempts.filter((earlier) => earlier.attempt >= first), status]) {
      const sayPhase = (): void => sayIfNew(`${attempt.attempt}`, phaseLine(attempt));
      if (!isFinal(attempt.phase)) sayPhase();
      for (const [topic, line] of showsSteps ? detailsOf(attempt) : []) {
        if (line) sayIfNew(`${attempt.attempt}/${topic}`, line);
      }
      if (isFinal(attempt.phase)) sayPhase();
    }
    const advice = adviceOnReservation(context, { metadata, status });
    if (advice) sayIfNew("reserved", advice);
    if (status.phase !== "Lost") return;
    const command = context.suggest(["resolve", metadata.name, "--outcome", "Failed"], metadata.namespace);
    sayIfNew("lost", `Once you know that it has stopped, say how it ended: ${command} (or Succeeded)`);
  };
}

/** Returns "" unless the operation waits for a change that has reserved its cluster. */
export function adviceOnReservation(
  { suggest }: Pick<Context, "suggest">,
  { metadata: { name, namespace }, status }: Pick<Operation, "metadata" | "status">,
): string {
  if (status.reason !== "WaitingForChange") return "";
  return `To let it run between the change's stages: ${suggest(["change", "allow", name], namespace)}`;
}

/** Returns progress lines by topic. A host's failure shows at once, even if its step is still running. */
function detailsOf(attempt: AttemptStatus): [topic: string, line: string | undefined][] {
  const steps = attempt.steps.map((step, index): [string, string | undefined] => {
    const line = stepLine(step);
    return [String(index), line && `  ${line}`];
  });
  if (!attempt.steps.some(({ phase }) => phase === "Running")) return steps;
  const task = taskLine(attempt);
  const troubled = (attempt.hosts ?? []).filter(({ status }) => status === "Failed" || status === "Unreachable");
  return [
    ...steps,
    ...troubled
      .slice(0, MOST_TROUBLES)
      .map((host): [string, string] => [`host ${host.name}`, `    ${host.name} ${host.status}: ${troubleOf(host)}`]),
    ["task", task && `    ${task}`],
  ];
}

function phaseLine(status: AttemptStatus & { queuePosition?: number }): string {
  const { phase, attempt, reason, message, startTime, endTime, queuePosition = 1 } = status;
  const notes = [reason, attempt > 1 && `attempt ${attempt}`, queuePosition > 1 && `number ${queuePosition} in line`];
  const noted = notes.filter(Boolean).join(", ");
  const took = startTime && endTime ? ` after ${elapsed(startTime, endTime)}` : "";
  return `${phase}${took}${noted && ` (${noted})`}${message && (!isFinal(phase) || phase === "Succeeded") ? `: ${message}` : ""}`;
}

function stepLine({ stage, action, phase, exitCode, startTime, endTime, fromAttempt }: StepStatus): string | undefined {
  if (fromAttempt) return `${stage} ${action}: passed in attempt ${fromAttempt}`;
  if (phase === "Pending" || phase === "Skipped") return undefined;
  const code = exitCode ? ` with exit code ${exitCode}` : "";
  return `${stage} ${action}: ${phase}${code}${startTime && endTime ? ` (${elapsed(startTime, endTime)})` : ""}`;
}

/** Prints the log of an operation's current attempt and of each automatic retry, with the phases between them. */
export class LogFollower {
  readonly #context: Context;
  readonly #report: (operation: Operation) => void;
  readonly #signal: AbortSignal | undefined;
  #nextAttempt: number | undefined;
  #printed = Promise.resolve();

  constructor(context: Context, report: (operation: Operation) => void, signal: AbortSignal | undefined) {
    this.#context = context;
    this.#report = report;
    this.#signal = signal;
  }

  see(operation: Operation): void {
    const { phase, attempt } = operation.status;
    const report = (): void => this.#report(operation);
    const begun = phase === "Queued" || phase === "Starting" ? attempt - 1 : attempt;
    for (this.#nextAttempt ??= attempt; this.#nextAttempt <= begun; this.#nextAttempt++) {
      const next = this.#nextAttempt;
      this.#printed = this.#printed.then(() => this.#print(operation, next));
    }
    // A Lost attempt's log does not end until someone acts, so Lost is reported at once.
    if (phase === "Lost") report();
    else if (phase !== "Running") this.#printed = this.#printed.then(report);
  }

  finish(): Promise<void> {
    return this.#printed;
  }

  /** The outcome decides the exit code, so a log that cannot be read is only a warning. */
  async #print({ metadata }: Operation, attempt: number): Promise<void> {
    const { operations } = this.#context.client.inNamespace(metadata.namespace);
    try {
      for await (const lines of operations.streamLog(metadata.name, { attempt, follow: true, signal: this.#signal })) {
        await write(lines, this.#context.narration);
      }
    } catch (error) {
      if (!this.#signal?.aborted) warn(`The log of attempt ${attempt} is not whole. ${describeError(error)}`);
    }
  }
}
