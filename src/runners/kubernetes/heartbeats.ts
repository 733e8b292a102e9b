// A quiet step and a dead connection look the same, so in a pod the entrypoint prints a heartbeat every 20 s.

/** A log's connection that is silent for this long has missed a heartbeat, and is replaced. */
export const SILENCE_MS = 30_000;

export const HEARTBEAT = "::clusterops:alive::\n";

const STAMP = String.raw`\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) `;
const ON_ITS_OWN = new RegExp(`(?<=^|\n)${STAMP}${HEARTBEAT}`, "g");
/** A runtime logs a long line in parts, and a heartbeat can come between two. The next part then gets a timestamp. */
const WITHIN_A_LINE = new RegExp(`${HEARTBEAT}${STAMP}`, "g");
/** More than a heartbeat with its timestamp. */
const STAMPED_BYTES = 64;

/** Takes the heartbeats out of a log with timestamps, and rejoins any line that one of them split. */
export class HeartbeatFilter {
  #held = "";

  /** It holds back only the end of an unfinished line, so no line is delayed. */
  push(chunk: Buffer): Buffer {
    const text = (this.#held + chunk.toString("latin1")).replace(ON_ITS_OWN, "");
    const lastLine = text.lastIndexOf("\n") + 1;
    // The last line may yet turn out to be another heartbeat, so nothing is joined to it while it is that short.
    const isOpen = text.length - lastLine < STAMPED_BYTES;
    const end = isOpen ? lastLine - (text.endsWith(HEARTBEAT, lastLine) ? HEARTBEAT.length : 0) : text.length;
    const whole = text.slice(0, end).replace(WITHIN_A_LINE, "");
    const given = isOpen ? whole.length : whole.length - HEARTBEAT.length;
    this.#held = whole.slice(given) + text.slice(end);
    return Buffer.from(whole.slice(0, given), "latin1");
  }

  end(): Buffer {
    return Buffer.from(this.#held.replace(WITHIN_A_LINE, "").replace(HEARTBEAT, ""), "latin1");
  }
}
