import { printable } from "./terminal.ts";

/** Lays out rows in columns. It keeps its widths, so that the later rows of a watch line up. */
export class Table {
  readonly #widths: number[] = [];

  format(rows: string[][]): string {
    const cleaned = rows.map((row) => row.map((cell) => printable(cell).replace(/\s+/g, " ")));
    for (const row of cleaned) {
      for (const [column, cell] of row.entries()) {
        this.#widths[column] = Math.max(this.#widths[column] ?? 0, cell.length);
      }
    }
    const padded = cleaned.map((row) => row.map((cell, column) => cell.padEnd(this.#widths[column] ?? 0)));
    return padded.map((row) => `${row.join("   ").trimEnd()}\n`).join("");
  }
}
