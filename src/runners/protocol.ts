// What entrypoint.sh tells, in two places.
//
// In the output, each at the end of a line:      In the summary, with times counted from `begin`:
//   ::clusterops:NONCE:begin::                      begin TIME
//   ::clusterops:NONCE:start:INDEX:TIME::           start INDEX TIME
//   ::clusterops:NONCE:end:INDEX:CODE:TIME::        end TIME CODE
//   ::clusterops:NONCE:inputs:ROUND::               signalled | restarted | fault MESSAGE
//   ::clusterops:NONCE:artifacts:CODE:ROUND::       artifacts
//
// In a pod it also prints heartbeats, which kubernetes/heartbeats.ts takes out.
import type { Cause, StepResult } from "./runner.ts";

/** The entrypoint waits for a worker: to deliver its inputs, or to take its artifacts. It asks again every 5 s. */
export type Request = { round: number } & ({ type: "inputs" } | { type: "artifacts"; exitCode: number });

export type Marker =
  | Request
  | { type: "begin" }
  | { type: "start"; index: number; time: number }
  | { type: "end"; index: number; exitCode: number; time: number };

// Limits numbers to 14 digits: a step can write to the output and the summary, and more could overflow a Date.
const MARKER_BODY = /^(?:begin|start:(\d{1,14}):(\d{1,14})|end:(\d{1,14}):(\d{1,14}):(\d{1,14}))::$/;

const REQUEST_BODY = /^(?:inputs|artifacts:(\d{1,3})):(\d{1,14})::$/;

function parseRequest(body: string): Request | undefined {
  const [, exitCode, round] = REQUEST_BODY.exec(body) ?? [];
  if (!round) return undefined;
  return {
    round: Number(round),
    ...(exitCode ? { type: "artifacts", exitCode: Number(exitCode) } : { type: "inputs" }),
  };
}

/** `before` is output that had no final newline. */
export function parseMarker(line: string, nonce: string): { before: string; marker: Marker } | undefined {
  if (!line.endsWith("::")) return undefined;
  const prefix = `::clusterops:${nonce}:`;
  const at = line.lastIndexOf(prefix);
  if (at < 0) return undefined;
  const [before, body] = [line.slice(0, at), line.slice(at + prefix.length)];
  const [request, match] = [parseRequest(body), MARKER_BODY.exec(body)];
  if (!match) return request && { before, marker: request };
  const [, started, startTime, ended, exitCode, endTime] = match;
  if (started) return { before, marker: { type: "start", index: Number(started), time: Number(startTime) } };
  if (!ended) return { before, marker: { type: "begin" } };
  return { before, marker: { type: "end", index: Number(ended), exitCode: Number(exitCode), time: Number(endTime) } };
}

/** Whether a log that starts with this line is whole. Only bash's own warnings can come before the first marker. */
export function opensOutput(line: string): boolean {
  return /^(?:::clusterops:\S+:begin::$|\S*bash: warning: )/.test(line);
}

export interface Summary {
  /** When the inputs had been written, and the steps could begin. */
  startTime?: number;
  steps: StepResult[];
  wasSignalled: boolean;
  leftArtifacts?: true;
  /** Why the entrypoint ran no step. */
  refusal?: Cause;
}

const RESTARTED: Cause = {
  reason: "Disrupted",
  message: "The container was restarted, as after a reboot of its node. Its steps did not run a second time.",
};

/** Parses a summary, skipping unknown lines and a last line that is still being written. */
export function parseSummary(text: string): Summary {
  const summary: Summary = { steps: [], wasSignalled: false };
  for (const line of text.split("\n").slice(0, -1)) {
    if (line === "signalled") summary.wasSignalled = true;
    if (line === "artifacts") summary.leftArtifacts = true;
    if (line === "restarted") summary.refusal = RESTARTED;
    if (line.startsWith("fault ")) summary.refusal = { reason: "ContainerFailed", message: line.slice(6) };
    const [, word, first, second] = /^(begin|start|end) (-?\d{1,14})(?: (-?\d{1,14}))?$/.exec(line) ?? [];
    if (word === "begin") summary.startTime = Number(first);
    if (summary.startTime === undefined || second === undefined) continue;
    if (word === "start") summary.steps.push({ index: Number(first), startTime: summary.startTime + Number(second) });
    const step = summary.steps.at(-1);
    if (word === "end" && step) {
      step.endTime = summary.startTime + Number(first);
      step.exitCode = Number(second);
    }
  }
  return summary;
}

/** The latest time that the summary holds, or 0. */
export function lastTimeOf({ startTime, steps }: Summary): number {
  const last = steps.at(-1);
  return last?.endTime ?? last?.startTime ?? startTime ?? 0;
}

/** In a limited retry, this file of the conf folder names a step's hosts, one a line. It is never empty. */
export function retryLimitFile(step: number): string {
  return `retry-hosts-${step}`;
}
