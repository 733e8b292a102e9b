/** A quiet step and a dead connection look the same, so a quiet connection is replaced. */
export const SILENCE_MS = 30_000;
/** While the watch shows its pod running, a log is in no hurry. */
const LEAST_QUIET_MS = 5 * 60_000;
const MS_BETWEEN_REPLACEMENTS = 1000;

export interface QuietLog {
  /** Whether its connection is kept after that many silences in a row. */
  isKept(silences: number): boolean;
  close(): void;
}

/** Logs that began together would all reconnect together, and those handshakes would hold up every result. */
export class QuietLogs {
  #count = 0;

  /** `share` is its place among the others, from 0 to 1. */
  open(share = Math.random()): QuietLog {
    this.#count++;
    return {
      isKept: (silences) => silences * SILENCE_MS < LEAST_QUIET_MS + share * this.#count * MS_BETWEEN_REPLACEMENTS,
      close: () => {
        this.#count--;
      },
    };
  }
}
