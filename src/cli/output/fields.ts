import type { Word } from "../../client/index.ts";
import { Table } from "./table.ts";
import { indent } from "./terminal.ts";
import { elapsed } from "./time.ts";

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

export function wordOf({ by, time, comment }: Word): string {
  return `by ${by.user} at ${time}${comment ? `: ${comment}` : ""}`;
}
