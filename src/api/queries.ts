import { z } from "zod";
import { namespaceSchema } from "../model/envelope.ts";
import { acknowledgeSchema } from "../model/findings.ts";
import { LIMITS } from "../model/limits.ts";

export const DEFAULT_LIMIT = 100;

export function flag(description: string): z.ZodType<boolean | undefined> {
  // Accepts Kubernetes' `dryRun=All`, and treats a bare `?watch` as true.
  const options = { truthy: ["true", "1", "", "all"], falsy: ["false", "0"], error: "must be true or false." };
  return z.stringbool(options).meta({ type: "boolean", description }).optional();
}

export function count(description: string, minimum: number, maximum = 2 ** 48): z.ZodType<number | undefined> {
  return z
    .string()
    .regex(/^\d+$/, "must be a whole number.")
    .transform(Number)
    .pipe(z.number().min(minimum).max(maximum))
    .meta({ type: "integer", minimum, maximum, description })
    .optional();
}

export function text(description: string): z.ZodType<string | undefined> {
  return z.string().max(4096).meta({ description }).optional();
}

function splitAtCommas(list: string): string[] {
  return list.split(",").flatMap((word) => word.trim() || []);
}

export const noQuery = z.strictObject({});

export const dryRunQuery = z.strictObject({ dryRun: flag("Check everything, and store nothing.") });

export const repeatQuery = dryRunQuery
  .extend({
    force: flag("Run an operation that has no name, or a roll-out's, even if it only repeats the latest."),
    onlyIfChanged: flag("Skip a repeat of the last success, even of an action that does not converge."),
  })
  .refine(({ force, onlyIfChanged }) => !(force && onlyIfChanged), {
    path: ["onlyIfChanged"],
    error: "cannot go with force.",
  });

export const submitQuery = repeatQuery.safeExtend({
  acknowledge: z
    .string()
    .transform(splitAtCommas)
    .pipe(acknowledgeSchema)
    .meta({ type: "string", description: "Codes of findings, with commas between, to add to each spec's acknowledge." })
    .optional(),
});

export const applyQuery = submitQuery.safeExtend({
  track: flag("With false, a later apply that lacks one of these fields leaves it. By default it removes it."),
  prune: flag("Delete the definitions that an apply labelled as labelSelector says, and that these documents lack."),
  labelSelector: text("What prune may delete, such as repo=fleet. It does not filter the documents."),
  pruneClusters: flag("Let prune delete a cluster that has operations, kept credentials or pinned host keys."),
  pruneNamespaces: z
    .string()
    .max(4096)
    .transform(splitAtCommas)
    .pipe(z.array(namespaceSchema))
    .meta({ type: "string", description: "Namespaces to prune beside those of the definitions, with commas between." })
    .optional(),
});

const masks = z
  .enum(["plain", "tagged"])
  .optional()
  .meta({ description: "A tagged mask knows its value, so an edit may move it. Only a resource's editors get them." });

export const editQuery = dryRunQuery.extend({ masks });

export const watchQuery = z.strictObject({
  masks,
  watch: flag("Stream changes: one a line, or as server-sent events by Accept."),
  // The maximum is this high because a restore sets the version to the time in microseconds.
  resourceVersion: count(
    "Resume a watch after this version. Without it, a watch starts with what there is.",
    0,
    Number.MAX_SAFE_INTEGER,
  ),
});

export const listQuery = watchQuery.extend({
  page: count("From 1.", 1, 2 ** 32),
  limit: count(`${DEFAULT_LIMIT} by default.`, 1, LIMITS.pageSize),
  sortBy: text("A field that fieldSelector takes. By default, creationTimestamp."),
  ascending: flag("By default the newest, or the greatest, comes first."),
  labelSelector: text("Such as tier=edge,region in (eu,us)."),
  fieldSelector: text("Such as status.phase=Failed,spec.cluster=edge-1."),
  name: text("A substring of the name, in any case."),
});

export type ListQuery = z.infer<typeof listQuery>;

/** Returns the requested page of an in-memory list. */
export function pageOf<Item>(
  all: Item[],
  { page = 1, limit = DEFAULT_LIMIT }: Pick<ListQuery, "page" | "limit">,
): { items: Item[]; totalItems: number } {
  return { items: all.slice((page - 1) * limit, page * limit), totalItems: all.length };
}
