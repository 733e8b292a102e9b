// The built-in report types. An action type may add others.

import { z } from "zod";
import { reportType } from "./report-type.ts";
import {
  failureSchema,
  hostResultSchema,
  playSchema,
  slowestOf,
  stepProgressSchema,
  taskResultSchema,
  taskTimeSchema,
} from "./schemas.ts";

const MOST_HOSTS = 20_000;

const MOST_OUTPUTS = 20;

/** A few small values for the step's status, such as a release's revision. They are merged with earlier outputs. */
const outputsReport = reportType({
  schema: z.record(z.string().regex(/^[a-z]\w{0,62}$/i), z.union([z.string(), z.number(), z.boolean()])),
  apply(given, { reported, mask }) {
    const masked = Object.entries(given).map(
      ([name, value]) => [name, typeof value === "string" ? mask(value, 300) : value] as const,
    );
    const merged = new Map([...Object.entries(reported.outputs ?? {}), ...masked]);
    reported.outputs = Object.fromEntries([...merged].slice(0, MOST_OUTPUTS));
  },
});

/** Each row replaces the step's last for that host. A step names all of its hosts as NotStarted before it begins. */
const hostsReport = reportType({
  schema: z.array(hostResultSchema),
  apply(rows, { reported, mask }) {
    const hosts = new Map(reported.hosts?.map((host) => [host.name, host]));
    for (const { task, message, ...row } of rows) {
      hosts.set(row.name, { ...row, task: task && mask(task, 200), message: message && mask(message, 300) });
    }
    reported.hosts = [...hosts.values()].slice(0, MOST_HOSTS);
  },
});

/** What the step is doing now. `ended` has the durations of tasks finished since the last progress report. */
const progressReport = reportType({
  schema: stepProgressSchema.extend({ ended: z.array(taskTimeSchema).optional() }),
  apply({ play, task, tasks, ended }, { reported, mask }) {
    reported.progress = { play: play && mask(play, 200), task: task && mask(task, 200), tasks };
    const times = ended?.map((time) => ({ ...time, task: mask(time.task, 200) }));
    if (times) reported.slowestTasks = slowestOf([...(reported.slowestTasks ?? []), ...times]);
  },
});

const MOST_PLAYS = 100;

/** All of the step's plays, including those that have yet to begin. It replaces the last such report. */
const playsReport = reportType({
  schema: z.array(playSchema),
  apply(plays, { reported, mask }) {
    reported.plays = plays.slice(0, MOST_PLAYS).map((play) => ({ ...play, name: mask(play.name, 100) }));
  },
});

/** What one task did on one host. A sender must truncate at a greater length than here, or it may split a secret. */
const resultsReport = reportType({
  schema: z.array(taskResultSchema.omit({ step: true })),
  results: (rows, mask) =>
    rows.map((row) => ({
      ...row,
      play: row.play && mask(row.play, 200),
      task: mask(row.task, 200),
      path: row.path ? mask(row.path, 300) : undefined,
      message: row.message && mask(row.message, 2000),
      stdout: row.stdout && mask(row.stdout, 16_000),
      stderr: row.stderr && mask(row.stderr, 16_000),
    })),
});

/** Why the step is about to fail. Only the exit code decides: after exit code 0, this is shown as a caveat. */
export const failureReport = reportType({
  schema: failureSchema,
  apply({ reason, message, isGuess }, { reported, mask }) {
    if (!isGuess || !reported.failure) reported.failure = { reason, message: mask(message, 1500) };
  },
});

export const BUILTIN_REPORTS = {
  failure: failureReport,
  hosts: hostsReport,
  outputs: outputsReport,
  plays: playsReport,
  progress: progressReport,
  results: resultsReport,
};
