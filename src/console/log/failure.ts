// Finds, in a log, the failure that its attempt's diagnosis names. Errors that were ignored or rescued look the same.
import type { HostResult } from "../../client/index.ts";
import { isFailure, type LogLines, plainText } from "./lines.ts";

const LAST_WORDS = 6;
const TASK = /^(?:TASK|RUNNING HANDLER) \[(.*)\]/;

interface Line {
  index: number;
  text: string;
}

/** The output of the first step that failed or was cut short, or else of the one that still runs. */
function outputOfFailedStep(
  { lines, steps }: LogLines,
  most = Number.POSITIVE_INFINITY,
): { output: Line[]; end: number } | undefined {
  const at = steps.findIndex(({ exitCode, isFailureHook }) => exitCode !== 0 && !isFailureHook);
  const step = steps[at];
  if (!step) return undefined;
  const end = step.last ?? steps[at + 1]?.first ?? lines.length;
  const output: Line[] = [];
  for (let index = end - 1; index > step.first && output.length < most; index--) {
    const text = plainText(lines[index] ?? "");
    if (text.trim()) output.push({ index, text });
  }
  return { output: output.reverse(), end: Math.min(end, lines.length - 1) };
}

export function lastWordsOf(log: LogLines): string[] {
  return outputOfFailedStep(log, LAST_WORDS)?.output.map(({ text }) => text) ?? [];
}

/** The diagnosis names the first host that failed, or else the first that was unreachable. */
export function blamedAmong(hosts: HostResult[] = []): HostResult | undefined {
  return hosts.find(({ status }) => status === "Failed") ?? hosts.find(({ status }) => status === "Unreachable");
}

/** Of tasks with one name, the last to fail is the one that counted. Of a loop's items, the first is shown. */
function failureOf(output: Line[], { name, task }: HostResult): number | undefined {
  const failures: { index: number; task: string }[] = [];
  let current = { task: "", hasFailed: false };
  for (const { index, text } of output) {
    const banner = TASK.exec(text)?.[1];
    if (banner !== undefined) current = { task: banner, hasFailed: false };
    const isOwn =
      isFailure(text) &&
      [`: [${name}]`, `: [${name} -> `].some((mark) => text.slice(0, name.length + 20).includes(mark));
    if (isOwn && !current.hasFailed) failures.push({ index, task: current.task });
    current.hasFailed ||= isOwn;
  }
  const found = failures.findLast((failure) => failure.task === task) ?? failures.at(-1);
  return (found ?? output.findLast(({ text }) => text.startsWith(`${name}:`) || text.startsWith(`[${name}]`)))?.index;
}

/** Where no host is blamed, the step's last words are the diagnosis. */
export function lineOfFailure(log: LogLines, blamed: HostResult | undefined): number | undefined {
  const step = outputOfFailedStep(log);
  if (!step) return undefined;
  const { output, end } = step;
  const ofAnsible = output.findLast(({ text }) => /^(?:ERROR!|\[ERROR\])/.test(text));
  const last = output.slice(-LAST_WORDS).findLast(({ text }) => isFailure(text)) ?? ofAnsible ?? output.at(-1);
  return (blamed && failureOf(output, blamed)) ?? last?.index ?? end;
}
