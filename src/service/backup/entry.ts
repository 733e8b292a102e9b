import { z } from "zod";
import { KEY_PREFIX } from "../../store/keys.ts";

/**
 * A key's whole value, which replaces any earlier entry's. `none` says that it is gone.
 * A `chunk` adds to a log instead: its items are the offset of its end, and its text.
 */
export const entrySchema = z.object({
  key: z.string().startsWith(KEY_PREFIX),
  type: z.enum(["none", "string", "hash", "set", "zset", "chunk"]),
  items: z.array(z.string()),
});

export type Entry = z.infer<typeof entrySchema>;

/** A hash's fields and values, or a sorted set's members and scores. */
export function pairsOf(items: string[]): [string, string][] {
  return items.flatMap((item, at): [string, string][] => (at % 2 === 0 ? [[item, items[at + 1] ?? ""]] : []));
}
