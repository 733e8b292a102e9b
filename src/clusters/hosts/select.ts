import { parseFieldSelector, type Requirement, resolveField } from "../../model/selectors.ts";
import { HOST_STATUSES, type HostHealth } from "./schema.ts";
import type { HostRow } from "./table.ts";

type Row = HostRow & HostHealth;

const COLUMNS = ["name", "address", "port", "user", "ipv4", "ipv6", "status", "arch", "os", "checkTime"] as const;
export const HOST_FIELDS = [...COLUMNS, "group"];

export interface HostSelection {
  fieldSelector?: string;
  /** A substring of the name. */
  name?: string;
  sortBy?: string;
  ascending?: boolean;
}

/** Puts node2 before node10, and 10.0.0.9 before 10.0.0.10. */
const NATURAL = new Intl.Collator("en", { numeric: true });

export function selectHosts(rows: Row[], { fieldSelector, name, sortBy, ascending }: HostSelection): Row[] {
  const selector = parseFieldSelector(fieldSelector ?? "", HOST_FIELDS, { status: HOST_STATUSES });
  const part = name?.trim().toLowerCase() ?? "";
  const found = rows.filter(
    (row) => row.name.toLowerCase().includes(part) && selector.every((wanted) => meets(row, wanted)),
  );
  if (sortBy !== undefined) {
    const column = resolveField(sortBy, COLUMNS, "sortBy");
    found.sort((a, b) => NATURAL.compare(cellsOf(a, column).join(), cellsOf(b, column).join()));
  }
  // As in every list, a sort puts the greatest first unless told otherwise.
  return (ascending ?? sortBy === undefined) ? found : found.reverse();
}

function meets(row: Row, { key, values, negated }: Requirement): boolean {
  return cellsOf(row, key).some((cell) => (values ? values.includes(cell) : cell !== "")) !== negated;
}

function cellsOf(row: Row, field: string): string[] {
  const column = COLUMNS.find((known) => known === field);
  return column ? [String(row[column] ?? "")] : ["all", ...row.groups.map(({ name }) => name)];
}
