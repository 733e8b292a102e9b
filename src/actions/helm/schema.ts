import { z } from "zod";
import { namespaceSchema } from "../../model/envelope.ts";
import { fieldMasking, variablesMasking } from "../../platform/secrets/masks.ts";
import { referenceSchema } from "../../sources/reference.ts";
import { isVersionOrRange } from "./charts/versions.ts";

export const HELM_ACTIONS = ["install", "upgrade", "configure", "rollback", "uninstall", "purge"] as const;

export type HelmAction = (typeof HELM_ACTIONS)[number];

const releaseNameSchema = z
  .string()
  .regex(
    /^(?=.{1,53}$)[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$/,
    'must be at most 53 lower-case letters, digits, "-" and ".", with a letter or a digit at each end.',
  );

/** A spec is shown to readers, so an address must hold no login. */
function isPlainAddress(text: string): boolean {
  const url = URL.parse(text);
  return /^(?:https?|oci):\/\/[^/]/.test(text) && url !== null && !url.username && !url.password && !url.search;
}

const ADDRESS = "an https://, http:// or oci:// address, with no login or query. A login goes in secretRef.";

const valuesSourceSchema = z
  .strictObject({
    configMapRef: referenceSchema.optional(),
    secretRef: referenceSchema.optional(),
    key: z.string().min(1).max(253).optional().meta({ description: "values.yaml by default." }),
    targetPath: z
      .string()
      .max(512)
      .regex(/^(?:\\\.|[^.\\[\]])+(?:\.(?:\\\.|[^.\\[\]])+)*$/, "must be keys joined by dots, such as auth.password.")
      .optional()
      .meta({ description: "The key's text is one value, which goes here. Otherwise it is a YAML mapping." }),
    optional: z.boolean().optional().meta({ description: "Pass over it if it or its key is absent." }),
  })
  .refine((entry) => !entry.configMapRef !== !entry.secretRef, "needs either configMapRef or secretRef.");

export type ValuesSource = z.infer<typeof valuesSourceSchema>;

export const helmSpecSchema = z
  .strictObject({
    release: releaseNameSchema,
    namespace: namespaceSchema.optional().meta({ description: "In the managed cluster. By default, default." }),
    chart: z
      .string()
      .max(2048)
      .refine(
        (text) => isPlainAddress(text) || /^\w[\w.-]*(?:\/\w[\w.-]*)*$/.test(text),
        `must be a chart's name, or ${ADDRESS}`,
      )
      .optional()
      .meta({ description: "A name in the repository, a key of chartRef, or the chart's own address." }),
    repository: z.string().max(2048).refine(isPlainAddress, `must be ${ADDRESS}`).optional(),
    secretRef: referenceSchema
      .optional()
      .meta({ description: "A Secret with any of the keys username, password, ca.crt and url." }),
    plainHttp: z.boolean().optional().meta({ description: "The OCI registry has no TLS." }),
    chartRef: referenceSchema.optional().meta({ description: "A ConfigMap with the archive in its binaryData." }),
    version: z
      .string('must be text. Quote a version such as "1.2".')
      .max(256, { abort: true })
      .refine(isVersionOrRange, "must be a version or a range, such as 1.2.3 or ^1.2. Leave it out for the newest.")
      .optional(),
    values: z.record(z.string(), z.unknown()).optional().meta({ description: "They beat valuesFrom." }),
    integers: z
      .array(z.string().max(1024))
      .max(1000)
      .optional()
      .meta({ description: "Paths in values, such as image.tag, that the chart gets as integers, as from --set." }),
    valuesFrom: z.array(valuesSourceSchema).max(30).optional().meta({ description: "A later one beats an earlier." }),
    dropEmptyValues: z.boolean().optional().meta({ description: "Remove empty strings from nested maps." }),
    revision: z.int().min(1).optional().meta({ description: "For rollback. By default, the last good one before." }),
    timeoutSeconds: z.int().min(1).max(86_400).optional().meta({ description: "300 by default." }),
    createNamespace: z.boolean().optional(),
    installIfMissing: z.boolean().optional().meta({ description: "Lets upgrade install a release that is absent." }),
    rollbackOnFailure: z.boolean().optional().meta({ description: "A failed install is purged." }),
  })
  .meta({ id: "HelmSpec" });

export type HelmSpec = z.infer<typeof helmSpecSchema>;

export const helmMasking = fieldMasking<HelmSpec>({ values: variablesMasking });

export const releasePlanSchema = z
  .object({
    name: z.string(),
    namespace: z.string(),
    action: z.enum(HELM_ACTIONS),
    chart: z.string().optional(),
    version: z.string().optional(),
    liveRevision: z.int().optional().meta({ description: "What the diff starts from." }),
    targetRevision: z.int().optional().meta({ description: "What a rollback would return to." }),
    objects: z
      .array(
        z.object({
          kind: z.string(),
          namespace: z.string().optional(),
          name: z.string(),
          change: z.enum(["Added", "Changed", "Removed"]),
        }),
      )
      .optional()
      .meta({ description: "Absent, with the diff, if it could not be worked out. A warning says why." }),
    diff: z.string().optional().meta({ description: "A unified diff of the manifests, with secrets hidden." }),
  })
  .meta({ id: "ReleasePlan" });

export type ReleasePlan = z.infer<typeof releasePlanSchema>;
