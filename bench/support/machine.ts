import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { milliseconds } from "./figures.ts";

export const run = promisify(execFile);

export const bareNode = (): Promise<number> => milliseconds(() => run(process.execPath, ["-e", "0"]));

export function residentMebibytes(pid: number): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

/** The processor time that a process has used itself, without its children. */
export function processorMs(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return (Number(user) + Number(system)) * 10;
}

/** The most that the process held while the work ran. */
export async function peakMebibytes(pid: number, work: () => Promise<unknown>): Promise<number> {
  let peak = residentMebibytes(pid);
  const timer = setInterval(() => {
    peak = Math.max(peak, residentMebibytes(pid));
  }, 50);
  await work().finally(() => clearInterval(timer));
  return peak;
}

/** Lets the last round's clean-up pass, and keeps the next from falling in step with any timer. */
export function atRandomMoment(leastMs: number, spreadMs: number): Promise<void> {
  return sleep(leastMs + Math.random() * spreadMs);
}
