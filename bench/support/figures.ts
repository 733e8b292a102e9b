import { expect, TestRunner } from "vitest";

interface Figure {
  ours: number;
  unit: string;
  /** With one, the bounds are on the ratio. */
  baseline?: number;
  atMost?: number;
  atLeast?: number;
}

/** Adds a row to the run's table. A missed target fails the run, but does not end it. */
export function record(measure: string, { ours, unit, baseline, atMost, atLeast }: Figure): void {
  const judged = baseline === undefined ? ours : ours / baseline;
  const isMet = judged <= (atMost ?? Infinity) && judged >= (atLeast ?? -Infinity);
  const shown = (value: number) => `${Number(value.toPrecision(3)).toLocaleString("en")} ${unit}`.trim();
  const target = atMost === undefined ? (atLeast === undefined ? "" : `≥ ${atLeast}`) : `≤ ${atMost}`;
  const compared = baseline === undefined ? ["", ""] : [shown(baseline), judged.toFixed(2)];
  const meta = TestRunner.getCurrentTest()?.meta as { rows?: string[][] };
  meta.rows = [...(meta.rows ?? []), [measure, shown(ours), ...compared, isMet ? target : `${target}, **missed**`]];
  expect.soft(isMet, `${measure}: ${judged.toPrecision(3)}, where the target is ${target}`).toBe(true);
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  return (
    (percentile(values, 0.5) -
      percentile(
        values.map((value) => -value),
        0.5,
      )) /
    2
  );
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The two take turns, so that a change in the machine's load meets both. Each returns what it measured. */
export async function inTurns(
  rounds: number,
  contenders: Record<"ours" | "baseline", (round: number) => Promise<number>>,
  summarize = median,
): Promise<{ ours: number; baseline: number }> {
  const samples = { ours: [] as number[], baseline: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    const order = round % 2 ? (["ours", "baseline"] as const) : (["baseline", "ours"] as const);
    for (const name of order) samples[name].push(await contenders[name](round));
  }
  return { ours: summarize(samples.ours), baseline: summarize(samples.baseline) };
}

export const upTo = (count: number, from = 0): number[] => Array.from({ length: count }, (_, index) => from + index);
