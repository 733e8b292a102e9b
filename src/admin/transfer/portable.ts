import type { Portability, ResourceKind } from "../../service/kinds/kind.ts";
import { KINDS } from "../../service/kinds/table.ts";
import type { Whole } from "../../store/companion.ts";

export type PortableKind = ResourceKind & Portability;

/** The kinds that an export holds, in import order. */
export const PORTABLE_KINDS: PortableKind[] = KINDS.flatMap((kind) =>
  kind.portable ? { ...kind, ...kind.portable } : [],
);

/** What a file's `sealed` holds. */
export interface ExportedRecord extends Whole {
  companions: Record<string, unknown>;
  /** The hash of the file's readable part. */
  fingerprint: string;
  warning?: string;
}
