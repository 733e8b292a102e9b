/** A line's bytes, one character each (latin1), so that nothing is decoded before it is whole. */
export interface RawLine {
  text: string;
  /** Set for a line that was too long to keep: `text` is then its start. */
  cut?: { bytes: number; tail: string };
  /** Its length in the source, with the newline. */
  size: number;
}

export const LINE_HEAD_BYTES = 48 * 1024;
export const LINE_TAIL_BYTES = 16 * 1024;

/** Assembles lines from chunks in bounded memory, however long a line is. */
export class LineSplitter {
  #head = "";
  #tail = "";
  #size = 0;

  push(chunk: Buffer): RawLine[] {
    const pieces = chunk.toString("latin1").split("\n");
    const rest = pieces.pop() ?? "";
    const lines = pieces.map((piece) => {
      this.#add(piece);
      return this.#take(1);
    });
    this.#add(rest);
    return lines;
  }

  /** The last line, if no newline ended it. */
  end(): RawLine[] {
    return this.#size > 0 ? [this.#take(0)] : [];
  }

  #add(piece: string): void {
    const room = LINE_HEAD_BYTES - this.#head.length;
    this.#size += piece.length;
    this.#head += piece.slice(0, room);
    if (piece.length > room) this.#tail = (this.#tail + piece.slice(room)).slice(-LINE_TAIL_BYTES);
  }

  #take(newline: number): RawLine {
    const bytes = this.#size - this.#head.length - this.#tail.length;
    const size = this.#size + newline;
    const line =
      bytes > 0
        ? { text: this.#head, cut: { bytes, tail: this.#tail }, size }
        : { text: this.#head + this.#tail, size };
    [this.#head, this.#tail, this.#size] = ["", "", 0];
    return line;
  }
}
