import { stripVTControlCharacters } from "node:util";
import type { AttemptStatus, Operation, StepStatus } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { isObject, parseJson } from "../../model/json.ts";
import type { Context } from "../context.ts";
import { hostSummary } from "./hosts.ts";
import { indent, printLine } from "./terminal.ts";

/** The tail is this long because a recap, timings and the failure hooks follow a failed task. */
const TAIL_LINES = 2000;
const LOG_TIMEOUT_MS = 10_000;

/** For these reasons, a retry with the same inputs would be refused again. */
const INSTALLER_REFUSAL = /^(?:Version[A-Z]\w+|PlaybookMissing)$/;

const BEFORE_RETRY = new Map<string | undefined, string>([
  ["DependencyFailed", ", once that has succeeded"],
  ["HostUnreachable", ", once every host answers"],
  ["Outdated", ", if it is still wanted"],
  ["ResultUnknown", ", if it did not do its work"],
]);

/** Says why an operation did not succeed, and what to type next. */
export async function reportFailure(
  context: Context,
  operation: Operation,
  options: { showsLog: boolean },
): Promise<void> {
  const { metadata, status } = operation;
  const details = [status.message, await describeCause(context, operation, options), ...retriesOf(context, operation)];
  const outcome = status.phase === "Cancelled" ? "was cancelled" : "failed";
  const heading = `error: ${metadata.name} ${outcome}${status.reason ? ` (${status.reason})` : ""}.`;
  printLine(`${heading}\n${indent(details.filter(Boolean).join("\n"))}`, process.stderr);
}

/** Returns the step that failed, the hosts, and the part of the log that tells why. */
export async function describeCause(
  context: Context,
  operation: Operation,
  { showsLog }: { showsLog: boolean },
): Promise<string> {
  const { metadata, status } = operation;
  const suggest = suggesting(context, metadata);
  const log = showsLog && status.startTime ? await lastLines(context, operation) : "";
  const { heading, text } = excerptOf(log);
  const failed = status.steps.find(({ phase }) => phase === "Failed");
  const details = [
    stepLine(failed, status.reason),
    status.hostCounts && `Hosts: ${hostSummary(status)}. Each of them: ${suggest("results", "--by-host")}`,
    text && `${heading}:\n${indent(text)}\nThe whole log: ${suggest("logs")}`,
  ];
  return details.filter(Boolean).join("\n");
}

function suggesting({ suggest }: Context, { name, namespace }: ResourceId): (...words: string[]) => string {
  return (verb, ...flags) => suggest([verb, name, ...flags], namespace);
}

function retriesOf(context: Context, { metadata, status }: Operation): (string | false | undefined)[] {
  // A change takes no notice of a retry of its operation.
  const change = metadata.labels?.["clusterops.io/change"];
  if (change)
    return [`To see how its change stands: ${context.suggest(["change", "status", change], metadata.namespace)}`];
  const suggest = suggesting(context, metadata);
  const failedAt = status.steps.findIndex(({ phase }) => phase === "Failed");
  const isRefusal = INSTALLER_REFUSAL.test(status.reason ?? "");
  const condition = isRefusal ? ", once that is fixed" : (BEFORE_RETRY.get(status.reason) ?? "");
  const retry = retryFlagsOf(status, isRefusal);
  return [
    status.hasModified && `Changed since it was submitted: ${nameChanges(status.changes).join(", ")}`,
    `To try again${condition}: ${suggest("retry", ...retry)}`,
    failedAt > 0 && `From that step: ${suggest("retry", "--from", "failedStep", ...retry)}`,
    canSpareHosts(status) && `Only where it did not finish: ${suggest("retry", "--hosts", "unfinished", ...retry)}`,
  ];
}

function retryFlagsOf({ hasModified, supersededBy }: Operation["status"], isRefusal: boolean): string[] {
  const inputs = hasModified || isRefusal ? ["--inputs", "current"] : [];
  return [...inputs, ...(supersededBy ? ["--allow-superseded"] : []), "--wait"];
}

function canSpareHosts({ hostCounts = {}, hosts = [], steps }: AttemptStatus): boolean {
  const hasMainFailed = steps.some(
    ({ stage, phase }) => stage === "main" && phase !== "Succeeded" && phase !== "Skipped",
  );
  // Kubespray checks Ansible's version in a play for localhost.
  const local = hosts.filter(({ name, status }) => name === "localhost" && status === "Succeeded");
  return hasMainFailed && (hostCounts.Succeeded ?? 0) > local.length && Object.keys(hostCounts).length > 1;
}

/** A script that fails gives no cause, so the status's message already names its step and its exit code. */
function stepLine(step: StepStatus | undefined, reason: string | undefined): string | undefined {
  if (!step || (step.actionType === "shell" && (reason === "StepFailed" || reason === "PostHookFailed")))
    return undefined;
  return `Step: ${step.stage} ${step.action}${step.exitCode === undefined ? "" : `, exit code ${step.exitCode}`}`;
}

/** Returns "" if the log cannot be read, since the report is still useful without it. */
function lastLines({ client }: Context, { metadata, status }: Operation): Promise<string> {
  const options = { attempt: status.attempt, tail: TAIL_LINES, signal: AbortSignal.timeout(LOG_TIMEOUT_MS) };
  const { operations } = client.inNamespace(metadata.namespace);
  return operations.log(metadata.name, options).catch(() => "");
}

const LAST_LINES = 20;
const OUTPUT_LINES = 8;
const LONGEST_LINE = 1000;

const HEADING = /^(?:TASK|RUNNING HANDLER|PLAY|NO MORE HOSTS LEFT) /;
const FAILURE = /^(?:fatal|failed): \[/;
const STEP_END = /^\[clusterops\] .* exited with code [1-9]/;
/** What the profile_tasks and timer callbacks print: a clock under each heading, and a table of the slowest tasks. */
const TIMING = /^\w+ \d+ \w+ \d{4} +[\d:]+ [-+]\d{4} \(|^={20,}\s*$| -+ +\d+\.\d\ds$|^TASKS RECAP|^Playbook run took/;

/** The lines of a log that tell of its failure: the failed step's last failed task, or else the log's end. */
export function excerptOf(log: string): { heading: string; text: string } {
  const lines = stripVTControlCharacters(log)
    .split("\n")
    .filter((line) => !TIMING.test(line));
  const end = lines.findIndex((line) => STEP_END.test(line));
  const start = lines.findLastIndex(
    (line, index) => index < end && line.endsWith(" started") && line.startsWith("[clusterops]"),
  );
  const task = tasksIn(lines.slice(start + 1, Math.max(0, end))).findLast(hasFailed);
  if (!task) return { heading: "The log ends", text: cut(lines.join("\n").trimEnd().split("\n").slice(-LAST_LINES)) };
  const first = task.findIndex((line) => FAILURE.test(line));
  const told = task.slice(first).filter((line) => !/^(?:ok|changed|skipping): \[|^FAILED - RETRYING|^\s*$/.test(line));
  const heading = first > 0 && HEADING.test(task[0] ?? "") ? task.slice(0, 1) : [];
  return { heading: "Where it failed", text: cut([...heading, ...told.flatMap(unfolded)].slice(0, LAST_LINES)) };
}

function cut(lines: string[]): string {
  return lines.map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line)).join("\n");
}

/** Extracts the cause from a result, which Ansible prints as one very long line of JSON. */
function unfolded(line: string): string[] {
  const at = line.indexOf(' => {"');
  const result = FAILURE.test(line) && at !== -1 ? parseJson(line.slice(at + 4)) : undefined;
  if (!isObject(result)) return [line];
  const texts = [result.msg, result.stderr || result.stdout].filter((text) => typeof text === "string");
  const said = texts.flatMap((text) =>
    text
      .split("\n")
      .filter((part) => part.trim())
      .slice(-OUTPUT_LINES),
  );
  return said.length > 0 ? [line.slice(0, at), ...said.map((part) => `  ${part.trimEnd()}`)] : [line];
}

function tasksIn(lines: string[]): string[][] {
  const tasks: string[][] = [[]];
  for (const line of lines) {
    if (HEADING.test(line)) tasks.push([line]);
    else tasks.at(-1)?.push(line);
  }
  return tasks;
}

function hasFailed(task: string[]): boolean {
  const last = task.findLastIndex((line) => FAILURE.test(line));
  const failures = task.filter((line) => line.startsWith("fatal: [")).length;
  const ignored = task.filter((line) => line.startsWith("...ignoring")).length;
  return last !== -1 && (ignored === 0 || failures > ignored);
}
