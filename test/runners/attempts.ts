// Drives a runner as the engine would.
import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { expect, vi } from "vitest";
import { parseMarker } from "../../src/runners/protocol.ts";
import type { Handle, Launch, Observation, Output, Runner, Stage } from "../../src/runners/runner.ts";

export const NONCE = "f00dfeedf00dfeed";
export const WAIT = { timeout: 90_000, interval: 100 };
export const logger = pino({ level: "silent" });

/** Says "ready", then lasts until it is stopped. */
export const LINGER = "echo ready; while :; do sleep 0.2; done";

export type Script = string | [Stage, string];

export function launchOf(scripts: Script[], rest: Partial<Launch> = {}): Launch {
  const id = `attempt-${randomBytes(6).toString("hex")}`;
  return {
    ref: { id, cluster: { namespace: "team", name: "edge-1" }, operation: "upgrade" },
    image: "testbed.local/base:1",
    files: [],
    steps: scripts.map((script, index) =>
      typeof script === "string" ? { index, stage: "main", script } : { index, stage: script[0], script: script[1] },
    ),
    nonce: NONCE,
    ...rest,
  };
}

export function until<Kind extends Observation["kind"]>(
  runner: Runner,
  handle: Handle,
  kind: Kind,
  details: object = {},
): Promise<Extract<Observation, { kind: Kind }>> {
  return vi.waitFor(async () => {
    const seen = await runner.observe(handle);
    expect(seen).toMatchObject({ kind, ...details });
    return seen as Extract<Observation, { kind: Kind }>;
  }, WAIT);
}

export async function commit(runner: Runner, launch: Launch): Promise<Handle> {
  const prepared = { ref: launch.ref, placement: await runner.prepare(launch) };
  return { ...prepared, instance: (await until(runner, prepared, "candidate")).instance };
}

export async function begin(runner: Runner, launch: Launch): Promise<Handle> {
  const handle = await commit(runner, launch);
  await runner.start(handle);
  return handle;
}

export interface Log {
  /** What the steps printed, without the markers. */
  lines: string[];
  outputs: Output[];
  cursor: string;
  hasGap: boolean;
}

export function withoutMarkers(lines: string[]): string[] {
  return lines.flatMap((line) => {
    const parsed = parseMarker(line, NONCE);
    return parsed ? parsed.before || [] : line;
  });
}

/** Reads to the end, or until the line `stopAt` has come. */
export async function readLog(runner: Runner, handle: Handle, { from = "", stopAt = "" } = {}): Promise<Log> {
  const outputs: Output[] = [];
  for await (const output of runner.output(handle, from, AbortSignal.timeout(WAIT.timeout))) {
    outputs.push(output);
    if (stopAt && output.lines.some((line) => line.text === stopAt)) break;
  }
  const lines = withoutMarkers(outputs.flatMap((output) => output.lines.map((line) => line.text)));
  if (stopAt) expect(lines).toContain(stopAt);
  else expect(outputs.at(-1)?.isLast).toBe(true);
  return { lines, outputs, cursor: outputs.at(-1)?.cursor ?? from, hasGap: outputs.some((output) => output.afterGap) };
}

/** Returns once a step has said "ready". */
export async function beginLingering(runner: Runner, launch: Launch): Promise<Handle> {
  const handle = await begin(runner, launch);
  await readLog(runner, handle, { stopAt: "ready" });
  return handle;
}

export function numbers(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index + 1));
}
