import type { Verdict, Word } from "../../client/index.ts";
import { lengthOf } from "../../model/time.ts";
import { indent, printable, printLine, write } from "./terminal.ts";

/** A field with no value is left out, and one of several lines becomes a section. */
export type Fields = Record<string, string | number | undefined>;

export function formatFields(fields: Fields): string {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");
  const lines = present.map(([label, value]) =>
    String(value).includes("\n") ? `${label}:\n${indent(String(value))}` : `${`${label}:`.padEnd(14)} ${value}`,
  );
  return lines.join("\n");
}

export function table(headings: string[], rows: string[][]): string {
  return rows.length > 0 ? new Table().format([headings, ...rows]) : "";
}

export function moment(time: string | undefined): string | undefined {
  return time && `${time} (${elapsed(time)} ago)`;
}

/** Such as "Halted (GateFailed): The gate failed." */
export function describePhase(status: { phase: string; reason?: string; message?: string }): string {
  const { phase, reason, message } = status;
  return `${phase}${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;
}

/** Who approved an operation, a change or a roll-out, and who let it start outside maintenance windows. */
export function signoffFields({ approval, windowOverride }: { approval?: Verdict; windowOverride?: Word }): Fields {
  return {
    Approval: approval && `${approval.outcome} ${describeSignoff(approval)}`,
    Window: windowOverride && `Overridden ${describeSignoff(windowOverride)}`,
  };
}

function describeSignoff({ by, time, comment }: Word): string {
  return `by ${by.user} at ${time}${comment ? `: ${comment}` : ""}`;
}

export function pairs(record: Record<string, string> = {}): string[] {
  return Object.entries(record).map(([key, value]) => `${key}=${value}`);
}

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

/** Prints a list's rows. With no rows, it prints `none` on stderr. */
export async function printTable(
  { headers }: { headers?: boolean },
  headings: string[],
  rows: string[][],
  none: string,
): Promise<void> {
  if (rows.length === 0) printLine(none, process.stderr);
  else await write(new Table().format(headers ? [headings, ...rows] : rows));
}

/** Such as 45s, 3m20s or 12d. Without an end it runs until now. */
export function elapsed(start: string | undefined, end?: string): string {
  if (!start) return "-";
  return lengthOf(Math.max(0, Math.floor(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000)));
}
