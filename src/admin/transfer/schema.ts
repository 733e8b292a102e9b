import { z } from "zod";

export const exportLineSchema = z
  .object({
    path: z.string().meta({ description: "Within the folder. A long file comes in several lines." }),
    text: z.string(),
    warning: z.string().optional(),
  })
  .meta({ id: "ExportLine" });

export type ExportLine = z.infer<typeof exportLineSchema>;

const pieceSchema = z.strictObject({
  path: z.string().max(1024),
  text: z.string(),
  offset: z.int().min(0).optional().meta({ description: "For a log that is sent in pieces of whole lines." }),
  hasMore: z.boolean().optional(),
});

export type Piece = z.infer<typeof pieceSchema>;

export const importRequestSchema = z
  .strictObject({
    manifest: z.string().meta({ description: "The text of export.yaml." }),
    keys: z
      .array(z.string().min(1))
      .max(16)
      .optional()
      .meta({ description: "The exporting service's, if this one lacks it." }),
    files: z
      .array(pieceSchema)
      .max(1000)
      .meta({ description: "Objects in the manifest's order, then the rest in the export's." }),
  })
  .meta({ id: "ImportRequest" });

export type ImportRequest = z.infer<typeof importRequestSchema>;

export const importResultSchema = z
  .object({
    items: z.array(
      z.object({
        kind: z.string(),
        namespace: z.string(),
        name: z.string(),
        outcome: z.enum(["created", "kept", "skipped"]).meta({ description: "One that exists is kept as it is." }),
        warning: z.string().optional(),
      }),
    ),
  })
  .meta({ id: "ImportResult" });

export type ImportResult = z.infer<typeof importResultSchema>;

export const manifestSchema = z.object({
  kind: z.literal("Export"),
  format: z.int(),
  time: z.string(),
  /** Object counts by plural, in import order. */
  objects: z.record(z.string(), z.int()),
  /** How many attempts' artifacts it holds, if any. */
  artifacts: z.int().optional(),
  sealed: z.string(),
});

export type Manifest = z.infer<typeof manifestSchema>;
