import { offsetAfter } from "../model/log-notices.ts";
import { NEWLINE, textOf } from "./bytes.ts";
import type { CallOptions, Transport } from "./transport.ts";

export interface LogOptions extends CallOptions {
  /** The latest by default. */
  attempt?: number;
  /** Go on until the attempt ends. */
  follow?: boolean;
  /** Start at this byte. */
  offset?: number;
  /** Start this many lines before the end. */
  tail?: number;
  /** Called with the offset to resume from, before each batch of lines is yielded. */
  onOffset?: (offset: number) => void;
}

/** Yields whole lines, each once, however often the connection is cut. */
export async function* readLog(transport: Transport, path: string, options: LogOptions): AsyncGenerator<string> {
  const { follow, signal } = options;
  const outage = transport.outage(signal);
  let { attempt, offset, tail } = options;
  for (;;) {
    try {
      const query = { attempt, follow, offset, tail };
      const response = await transport.open({ path, query, signal, silenceMs: follow ? 0 : undefined });
      outage.end();
      // Pins the attempt: a retry may begin during a reconnect, and an offset is valid in only one log.
      attempt = Number(response.headers["clusterops-attempt"]) || attempt;
      offset = Number(response.headers["clusterops-log-offset"] ?? offset ?? 0);
      tail = undefined;
      for await (const lines of transport.linesOf(response, signal)) {
        offset = offsetAfterLines(lines, offset);
        options.onOffset?.(offset);
        yield textOf(lines);
      }
      return;
    } catch (error) {
      await outage.waitToRetry(error);
    }
  }
}

function offsetAfterLines(lines: Uint8Array, from: number): number {
  let offset = from;
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf(NEWLINE, start) + 1 || lines.length;
    offset = offsetAfter(lines.subarray(start, end), offset);
    start = end;
  }
  return offset;
}
