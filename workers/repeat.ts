import type { Logger } from "pino";
import { pause } from "../src/resources/pause.ts";
import { messageOf } from "../src/resources/problem.ts";
import { outageOf } from "../src/store/connection.ts";

/** An outage of Redis is logged once, where the connection is made. */
export function reportFailure(logger: Logger, duty: string, error: unknown): void {
  logger[outageOf(error) ? "debug" : "warn"]({ duty, cause: messageOf(error) }, "a duty failed, and will run again");
}

/** Runs a duty until the signal fires. A failure only waits for the next round. */
export async function repeat(
  duty: { name: string; everyMs: number; runOnce(): Promise<void> },
  logger: Logger,
  abort: AbortSignal,
): Promise<void> {
  while (!abort.aborted) {
    await duty.runOnce().catch((error: unknown) => reportFailure(logger, duty.name, error));
    await pause(duty.everyMs, abort);
  }
}
