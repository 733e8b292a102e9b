import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { LineSplitter, type RawLine } from "../../logs/lines.ts";
import { Bell } from "../../resources/bell.ts";
import type { Observation, Output } from "../runner.ts";
import { unlessMissing } from "./attempt-folder.ts";
import { watchFolder } from "./watch.ts";

const CHUNK_BYTES = 256 * 1024;
const POLL_MS = 500;

function isOver(seen: Observation): boolean {
  if (seen.kind === "unknown") return seen.cause.reason === "FolderMissing";
  return seen.kind === "exited" || seen.kind === "neverStarted" || seen.kind === "absent";
}

/** The cursor is the number of bytes that the lines so far take in the file. */
export async function* followOutput(
  path: string,
  observe: () => Promise<Observation>,
  cursor: string,
  abort: AbortSignal,
): AsyncGenerator<Output> {
  const splitter = new LineSplitter();
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  const bell = new Bell();
  const watcher = watchFolder(path, bell.ring);
  let delivered = Number(cursor);
  let position = delivered;
  let file: FileHandle | undefined;

  const deliver = (lines: RawLine[]): Output => {
    for (const line of lines) delivered += line.size;
    return { lines: lines.map(({ text, cut }) => (cut ? { text, cut } : { text })), cursor: String(delivered) };
  };

  try {
    for (; !abort.aborted; await bell.wait(POLL_MS, abort)) {
      // Asked before the read, so that the read is sure to reach the true end.
      const seen = await observe();
      file ??= await open(join(path, "output")).catch(unlessMissing);
      while (file) {
        const { bytesRead } = await file.read(buffer, 0, CHUNK_BYTES, position);
        if (abort.aborted) return;
        if (bytesRead === 0) break;
        position += bytesRead;
        const lines = splitter.push(buffer.subarray(0, bytesRead));
        if (lines.length > 0) yield deliver(lines);
      }
      if (!isOver(seen)) continue;
      const isLost = !file && (seen.kind === "unknown" || seen.kind === "exited");
      yield { ...deliver(splitter.end()), isLast: true, ...(isLost && { afterGap: true }) };
      return;
    }
  } finally {
    watcher?.close();
    await file?.close();
  }
}
