import { setTimeout } from "node:timers/promises";

/** Waits, but no longer than until the signal fires. */
export async function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(milliseconds, undefined, { signal }).catch(() => undefined);
}

/** Doubles with each failure, with jitter so that processes do not come back in step. */
export function backOff(failures: number, first: number, most: number): number {
  return Math.min(most, first * 2 ** failures) * (0.5 + Math.random() / 2);
}
