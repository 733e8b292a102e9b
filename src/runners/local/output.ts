// The supervisor writes output in segments: `output`, then `output.OFFSET`. It deletes old ones, except the first.
import { type FileHandle, open, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LineSplitter, type RawLine } from "../../logs/lines.ts";
import { Bell } from "../../platform/time/bell.ts";
import { pause } from "../../platform/time/pause.ts";
import type { Observation, Output } from "../runner.ts";
import { unlessMissing } from "./attempt-folder.ts";
import { watchFolder } from "./watch.ts";

const CHUNK_BYTES = 256 * 1024;
const POLL_MS = 500;
/** A playbook writes dozens of times a second, and storing each write alone takes the processor from it. */
const PACE = { ms: 200, afterReads: 30 };

function isOver(seen: Observation): boolean {
  if (seen.kind === "unknown") return seen.cause.reason === "FolderMissing";
  return seen.kind === "exited" || seen.kind === "neverStarted" || seen.kind === "absent";
}

/** Returns the segments' offsets, in order. */
async function listSegments(path: string): Promise<number[]> {
  const names = (await readdir(path).catch(unlessMissing)) ?? [];
  const segments = names.filter((name) => /^output(?:\.\d+)?$/.test(name));
  return segments.map((name) => Number(name.slice("output.".length))).sort((a, b) => a - b);
}

/** Reads segments from a cursor, which counts the bytes of the lines so far and of all that was dropped between them. */
class SegmentReader {
  readonly #path: string;
  readonly #splitter = new LineSplitter();
  readonly #buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  #delivered: number;
  #position: number;
  #isAfterGap = false;

  constructor(path: string, cursor: string) {
    this.#path = path;
    this.#delivered = this.#position = Number(cursor);
  }

  /** Yields everything in the given segments. A segment is complete once a later one exists. */
  async *read(offsets: number[]): AsyncGenerator<Output> {
    for (const [index, offset] of offsets.entries()) {
      const next = offsets[index + 1];
      if (next !== undefined && next <= this.#position) continue;
      const file = await open(join(this.#path, offset === 0 ? "output" : `output.${offset}`)).catch(unlessMissing);
      if (file) yield* this.#readSegment(file, offset);
      // The supervisor pauses a step for a reader that keeps up. If this write fails, it only waits less.
      if (next !== undefined) await writeFile(join(this.#path, "output-read"), `${next}\n`).catch(() => undefined);
    }
  }

  end(): Output {
    return this.#deliver(this.#splitter.end());
  }

  async *#readSegment(file: FileHandle, offset: number): AsyncGenerator<Output> {
    try {
      if (offset > this.#position) {
        this.#splitter.end();
        [this.#delivered, this.#position, this.#isAfterGap] = [offset, offset, true];
      }
      for (;;) {
        const { bytesRead } = await file.read(this.#buffer, 0, CHUNK_BYTES, this.#position - offset);
        if (bytesRead === 0) return;
        this.#position += bytesRead;
        const lines = this.#splitter.push(this.#buffer.subarray(0, bytesRead));
        if (lines.length > 0) yield this.#deliver(lines);
      }
    } finally {
      await file.close();
    }
  }

  /** The lines that a gap cuts are left out, since half of a secret would not be masked. */
  #deliver(lines: RawLine[]): Output {
    for (const line of lines) this.#delivered += line.size;
    const afterGap = this.#isAfterGap;
    this.#isAfterGap = false;
    const whole = lines.slice(afterGap ? 1 : 0).map(({ text, cut }) => (cut ? { text, cut } : { text }));
    return { lines: whole, cursor: String(this.#delivered), ...(afterGap && { afterGap }) };
  }
}

export async function* followOutput(
  path: string,
  observe: () => Promise<Observation>,
  cursor: string,
  abort: AbortSignal,
): AsyncGenerator<Output> {
  const reader = new SegmentReader(path, cursor);
  const bell = new Bell();
  const watcher = watchFolder(path, bell.ring);
  try {
    for (let reads = 0; !abort.aborted; await bell.wait(POLL_MS, abort)) {
      // Observe before reading, so that the read of a finished attempt is sure to reach the end.
      const seen = await observe();
      const offsets = await listSegments(path);
      const before = reads;
      for await (const output of reader.read(offsets)) {
        if (abort.aborted) return;
        reads++;
        yield output;
      }
      if (!isOver(seen)) {
        if (reads === before + 1 && reads > PACE.afterReads) await pause(PACE.ms, abort);
        continue;
      }
      const isLost = offsets.length === 0 && (seen.kind === "unknown" || seen.kind === "exited");
      yield { ...reader.end(), isLast: true, ...(isLost && { afterGap: true }) };
      return;
    }
  } finally {
    watcher?.close();
  }
}
