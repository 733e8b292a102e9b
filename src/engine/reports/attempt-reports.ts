import type { Report } from "../../runners/report-lines.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Attempt } from "../record/state.ts";
import type { StepStatus } from "../record/status.ts";
import { HOST_COUNTS, HOST_STATES, type HostResult, type StepReports, slowestOf } from "./schemas.ts";

/** A record is rewritten whole, and holds every attempt. */
const MOST_SHOWN_HOSTS = 250;
const MOST_WRITERS = 500;

/** The number of the last report accepted from each writer. */
export type Marks = Record<string, number>;

/** The combined state of an attempt's reports. Like the log, it is masked and stored beside the record. */
export interface AttemptReports {
  marks: Marks;
  steps: Record<number, StepReports & { hasGap?: boolean }>;
}

export async function readReports(tx: Transaction, attemptId: string): Promise<AttemptReports> {
  return (await tx.readCell<AttemptReports>(keys.findings(attemptId))) ?? { marks: {}, steps: {} };
}

/** Advances the writer's mark to this report, unless the report was already accepted. */
export function take(marks: Marks, { writer, number }: Report): "next" | "afterGap" | "again" {
  const last = marks[writer] ?? 0;
  if (number <= last) return "again";
  delete marks[writer];
  marks[writer] = number;
  for (const old of Object.keys(marks).slice(0, -MOST_WRITERS)) delete marks[old];
  return number === last + 1 ? "next" : "afterGap";
}

type Shown = Pick<Attempt, "steps" | "hosts" | "hostCounts" | "slowestTasks" | "plays" | "progress">;

/** Returns the reported data that a status shows, given the current state of the steps. */
export function shownOf(reported: AttemptReports, { steps, progress }: Pick<Attempt, "steps" | "progress">): Shown {
  const found = steps.map((_, index) => reported.steps[index]);
  const hosts = hostsOf(reported, steps);
  const slowestTasks = slowestOf(found.flatMap((step) => step?.slowestTasks ?? []));
  const current = found[steps.findIndex(({ phase }) => phase === "Running")];
  const main = found[steps.findIndex(({ stage }) => stage === "main")];
  const counts = current?.hosts && countsOf(current.hosts);
  return {
    steps: steps.map((step, index) => ({ ...step, outputs: found[index]?.outputs ?? step.outputs })),
    hosts: hosts.length > 0 ? mostTelling(hosts) : undefined,
    hostCounts: hosts.length > 0 ? countByStatus(hosts) : undefined,
    slowestTasks: slowestTasks.length > 0 ? slowestTasks : undefined,
    plays: (current ?? found[steps.findIndex(({ phase }) => phase === "Failed")])?.plays ?? main?.plays,
    progress: progress && {
      lastOutputTime: progress.lastOutputTime,
      ...(current?.progress ?? { task: progress.task }),
      counts,
    },
  };
}

const rankOf = ({ status }: HostResult): number => HOST_STATES.indexOf(status);

/** Returns every host, with its counts summed over the steps and its worst status. Failure hooks are excluded. */
export function hostsOf(reported: AttemptReports, steps: StepStatus[]): HostResult[] {
  const hosts = new Map<string, HostResult>();
  for (const [index, step] of steps.entries()) {
    if (step.stage === "failureHook") continue;
    for (const row of reported.steps[index]?.hosts ?? []) {
      const host = settled(row, step);
      const known = hosts.get(host.name) ?? host;
      const worse = rankOf(known) > rankOf(host) ? known : host;
      hosts.set(host.name, known === host ? host : { ...worse, ...countsOf([known, host]) });
    }
  }
  return [...hosts.values()];
}

function settled(host: HostResult, { phase }: StepStatus): HostResult {
  if (host.status !== "Running" || phase === "Running" || phase === "Pending") return host;
  return { ...host, status: phase === "Succeeded" ? "Succeeded" : "Unfinished" };
}

function countsOf(hosts: HostResult[]): Record<(typeof HOST_COUNTS)[number], number> {
  const sums = HOST_COUNTS.map((name) => [name, hosts.reduce((sum, host) => sum + host[name], 0)]);
  return Object.fromEntries(sums) as ReturnType<typeof countsOf>;
}

function countByStatus(hosts: HostResult[]): Attempt["hostCounts"] {
  const counts: Attempt["hostCounts"] = {};
  for (const { status } of hosts) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

function mostTelling(hosts: HostResult[]): HostResult[] {
  const kept = new Set(hosts.toSorted((a, b) => rankOf(b) - rankOf(a)).slice(0, MOST_SHOWN_HOSTS));
  return hosts.filter((host) => kept.has(host));
}
