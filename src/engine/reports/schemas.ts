// What any step can report of its hosts, its tasks and its failure.

import { z } from "zod";
import { timeSchema } from "../../model/envelope.ts";

/** From the best to the worst. */
export const HOST_STATES = [
  "Skipped",
  "Succeeded",
  "PartlyDone",
  "NotStarted",
  "Running",
  "Unfinished",
  "Failed",
  "Unreachable",
] as const;
export const HOST_COUNTS = ["ok", "changed", "failed", "unreachable", "skipped", "rescued", "ignored"] as const;

const count = z.int().min(0).default(0);

export const hostResultSchema = z
  .object({
    name: z.string().regex(/^[^\n]{1,255}$/),
    status: z.enum(HOST_STATES).meta({
      description:
        "Skipped: no play was for it. PartlyDone: it finished its plays so far, and later ones remain. " +
        "NotStarted: the play has not got to it. Unfinished: it was cut short.",
    }),
    ok: count,
    changed: count,
    failed: count,
    unreachable: count,
    skipped: count,
    rescued: count,
    ignored: count,
    task: z.string().optional().meta({ description: "Where it failed." }),
    message: z.string().optional(),
  })
  .meta({ id: "HostResult" });

export type HostResult = z.infer<typeof hostResultSchema>;

/** Whether a limited retry skips the host. */
export function isDone({ status }: HostResult): boolean {
  return status === "Succeeded" || status === "Skipped";
}

const SLOWEST = 10;

export const stepProgressSchema = z.object({
  play: z.string().optional(),
  task: z.string().optional(),
  tasks: z.int().min(0).optional().meta({ description: "How many the step has begun." }),
});

export type StepProgress = z.infer<typeof stepProgressSchema>;

export const playSchema = z
  .object({
    name: z.string(),
    startTime: timeSchema.optional().meta({ description: "Absent until it begins." }),
    endTime: timeSchema.optional().meta({ description: "Absent for one that runs, or that was cut short." }),
  })
  .meta({ id: "Play" });

export type Play = z.infer<typeof playSchema>;

export const taskTimeSchema = z.object({ task: z.string(), seconds: z.number().min(0) }).meta({ id: "TaskTime" });
export type TaskTime = z.infer<typeof taskTimeSchema>;

export function slowestOf(times: TaskTime[]): TaskTime[] {
  return times.toSorted((a, b) => b.seconds - a.seconds).slice(0, SLOWEST);
}

export const RESULT_STATES = ["ok", "changed", "skipped", "failed", "ignored", "rescued", "unreachable"] as const;

export const taskResultSchema = z
  .object({
    step: z.int().meta({ description: "Its place in status.steps." }),
    play: z.string().optional(),
    task: z.string(),
    path: z.string().optional().meta({ description: "The task's file and line." }),
    host: z.string().max(255),
    status: z
      .enum(RESULT_STATES)
      .meta({ description: "ignored and rescued: it failed, and the playbook allows that." }),
    seconds: z.number().min(0).optional(),
    exitCode: z.int().optional(),
    message: z.string().optional(),
    stdout: z.string().optional(),
    stderr: z.string().optional(),
  })
  .meta({ id: "TaskResult" });

export type TaskResult = z.infer<typeof taskResultSchema>;

export const failureSchema = z.object({
  reason: z
    .string()
    .regex(/^[A-Z][A-Za-z]{1,63}$/)
    .optional(),
  message: z.string().min(1),
  /** A guess is used only if the step has reported no other failure. */
  isGuess: z.boolean().optional(),
});
export type Failure = z.infer<typeof failureSchema>;

/** The combined state of one step's reports. */
export interface StepReports {
  progress?: StepProgress;
  plays?: Play[];
  hosts?: HostResult[];
  slowestTasks?: TaskTime[];
  failure?: Failure;
  /** The step reported the state of the cluster as it ended. */
  hasObserved?: boolean;
  /** Shown as the step's `outputs`. */
  outputs?: Record<string, string | number | boolean>;
}
