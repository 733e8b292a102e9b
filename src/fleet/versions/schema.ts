// kubean's Manifest and LocalArtifactSet, with kubean's field names, and the answer to where a cluster can go.

import { z } from "zod";
import { imageSchema } from "../../clusters/image.ts";
import { metadataSchema, ownApiVersionSchema, requestMetadataSchema } from "../../model/envelope.ts";

const word = z.string().max(255);
const address = z.string().max(2048);
const listOf = <Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodArray<Item>> =>
  z.array(item).max(1000).optional();

// A version is any text, since kubean also writes "latest", "default" and "null".
const componentSchema = z.strictObject({ name: word, versionRange: listOf(word) });
const dockerSchema = z.strictObject({ os: word, versionRange: listOf(word) });
const withDefault = { defaultVersion: word.optional() };

export type Component = z.infer<typeof componentSchema> & { defaultVersion?: string };

const localServiceSchema = z.strictObject({
  imageRepo: z.record(word, address).optional(),
  imageRepoAuth: listOf(
    z.strictObject({
      imageRepoAddress: address.optional(),
      userName: word.optional(),
      passwordBase64: z.string().max(65_536).optional().meta({ description: "It is masked in responses." }),
    }),
  ),
  imageRepoScheme: word.optional(),
  filesRepo: address.optional(),
  yumRepos: z.record(word, z.array(address).max(1000)).optional(),
  hostsMap: listOf(z.strictObject({ domain: word.optional(), address: word.optional() })),
});

const manifestSpecSchema = z
  .strictObject({
    kubesprayVersion: word.optional().meta({ description: "Kubespray's commit." }),
    kubeanVersion: word.optional().meta({ description: "The image's tag, unless annotations give one." }),
    components: listOf(componentSchema.extend(withDefault)).meta({ description: 'Kubernetes is named "kube".' }),
    docker: listOf(dockerSchema.extend(withDefault)),
    localService: localServiceSchema.optional().meta({ description: "It is stored, and has no effect." }),
  })
  .meta({ id: "ManifestSpec" });

/** kubean leaves the tag empty if a Manifest gives none. */
export const namesImage = (text: string): boolean => text !== "" && !text.endsWith(":");

const manifestStatusSchema = z
  .strictObject({
    localAvailable: z
      .strictObject({
        kubesprayImage: z
          .string()
          .max(512, { abort: true })
          .refine(
            (text) => !namesImage(text) || imageSchema.safeParse(text).success,
            "is not an image's name, such as registry.example/spray-job:v1.",
          )
          .optional(),
        components: listOf(componentSchema).meta({ description: "What an offline site held, as kubean recorded it." }),
        docker: listOf(dockerSchema),
      })
      .optional(),
  })
  .meta({ id: "ManifestStatus", description: "It is stored as it is written." });

const artifactSetSpecSchema = z
  .strictObject({
    arch: listOf(word),
    kubespray: word.optional().meta({ description: "Kubespray's commit." }),
    items: listOf(componentSchema).meta({ description: 'Kubernetes is named "kube".' }),
    docker: listOf(dockerSchema),
  })
  .meta({ id: "LocalArtifactSetSpec" });

const request = { apiVersion: ownApiVersionSchema, metadata: requestMetadataSchema };
const stored = { apiVersion: z.string(), metadata: metadataSchema };

export const manifestRequestSchema = z
  .strictObject({
    ...request,
    kind: z.literal("Manifest").optional(),
    spec: manifestSpecSchema,
    status: manifestStatusSchema.optional(),
  })
  .meta({ id: "ManifestRequest" });

export const manifestSchema = z
  .object({ ...stored, kind: z.literal("Manifest"), spec: manifestSpecSchema, status: manifestStatusSchema.optional() })
  .meta({ id: "Manifest" });

export const artifactSetRequestSchema = z
  .strictObject({
    ...request,
    kind: z.literal("LocalArtifactSet").optional(),
    spec: artifactSetSpecSchema,
    status: z.unknown().optional(),
  })
  .meta({ id: "LocalArtifactSetRequest" });

export const artifactSetSchema = z
  .object({ ...stored, kind: z.literal("LocalArtifactSet"), spec: artifactSetSpecSchema })
  .meta({ id: "LocalArtifactSet" });

export type ManifestRequest = z.infer<typeof manifestRequestSchema>;
export type Manifest = z.infer<typeof manifestSchema>;
export type LocalArtifactSetRequest = z.infer<typeof artifactSetRequestSchema>;
export type LocalArtifactSet = z.infer<typeof artifactSetSchema>;

const hopSchema = z.object({
  version: z.string(),
  image: z.string().optional().meta({ description: "Absent for the cluster's own installer." }),
  release: z.string().optional().meta({ description: "The installer's release of Kubespray." }),
});

const clusterVersionSchema = z
  .object({
    version: z.string(),
    isReachable: z.boolean(),
    hops: z.array(hopSchema).meta({ description: "The last is the version itself. None if the cluster is there." }),
    reason: z.enum(["VersionDowngraded", "VersionNotOffered", "VersionNotHeld", "InstallerUnread"]).optional(),
    message: z.string().optional().meta({ description: "Why it cannot be reached." }),
  })
  .meta({ id: "ClusterVersion" });

export const clusterVersionsSchema = z
  .object({
    running: z.array(z.string()).meta({ description: "Oldest first. With none known, each item is an install." }),
    installers: z
      .array(
        z.object({
          name: z.string().optional().meta({ description: "An image, or --installer-dir." }),
          isOwn: z.boolean(),
          manifest: z.string().optional().meta({ description: "The Manifest that describes it." }),
          release: z.string().optional(),
          kubeVersions: z.array(z.string()).optional().meta({ description: "Absent if they are not known." }),
          isOffline: z.boolean().meta({ description: "It offers only what the site's offline packages hold." }),
        }),
      )
      .meta({ description: "The cluster's own comes first." }),
    items: z.array(clusterVersionSchema).meta({ description: "Every version that an installer lists, oldest first." }),
  })
  .meta({ id: "ClusterVersions" });

export type ClusterVersion = z.infer<typeof clusterVersionSchema>;
export type ClusterVersions = z.infer<typeof clusterVersionsSchema>;
