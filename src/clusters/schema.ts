import { z } from "zod";
import {
  metadataSchema,
  nameSchemaOf,
  ownApiVersionSchema,
  requestMetadataSchema,
  timeSchema,
} from "../resources/envelope.ts";
import { PHASES } from "../resources/phases.ts";
import { referenceSchema } from "../sources/reference.ts";
import { clusterFactsSchema } from "./health/schema.ts";
import { imageSchema } from "./image.ts";
import { maintenanceSchema } from "./policy/maintenance.ts";
import { protectionSchema } from "./policy/protection.ts";

export const clusterSpecSchema = z
  .strictObject({
    inventory: z.string().optional().meta({ description: "Ansible's YAML or INI, as text." }),
    inventoryFiles: z
      .record(z.string(), z.string())
      .optional()
      .meta({ description: "The texts of the inventory's group_vars/ and host_vars/, by path." }),
    vars: z.record(z.string(), z.unknown()).optional(),
    hostsConfRef: referenceSchema.optional().meta({ description: "A ConfigMap with the key hosts.yml." }),
    varsConfRef: referenceSchema.optional().meta({ description: "A ConfigMap with the key group_vars.yml." }),
    sshAuthRef: referenceSchema
      .optional()
      .meta({ description: "A Secret with the key ssh-privatekey, and perhaps passphrase." }),
    knownHosts: z.string().optional().meta({ description: "Host keys to pin, as ssh-keyscan prints them." }),
    ansibleVaultRef: referenceSchema.optional().meta({ description: "A Secret with the key password." }),
    kubeanVaultRef: referenceSchema.optional().meta({ description: "A Secret with the key sk, for VAULT; values." }),
    kubeconfRef: referenceSchema.optional(),
    preCheckRef: referenceSchema.optional(),
    image: imageSchema.optional(),
    paused: z.boolean().optional().meta({ description: "Operations are accepted, and wait." }),
    protection: protectionSchema.optional(),
    maintenance: maintenanceSchema.optional(),
  })
  .meta({ id: "ClusterSpec" });

export type ClusterSpec = z.infer<typeof clusterSpecSchema>;

export const clusterRequestSchema = z
  .strictObject({
    apiVersion: ownApiVersionSchema,
    kind: z.literal("Cluster").optional(),
    // The name is also a label's value on each operation.
    metadata: requestMetadataSchema.extend({ name: nameSchemaOf(63) }),
    spec: clusterSpecSchema.optional(),
    status: z.unknown().optional(),
  })
  .meta({ id: "ClusterRequest" });

export type ClusterRequest = z.infer<typeof clusterRequestSchema>;

export const clusterSchema = z
  .object({
    apiVersion: z.string(),
    kind: z.literal("Cluster"),
    metadata: metadataSchema,
    spec: clusterSpecSchema,
    status: z.object({
      phase: z.enum(["Idle", "Busy", "Paused", "Deleting"]),
      running: z.array(z.string()).meta({ description: "The operations that hold its lane." }),
      queued: z.int(),
      windowOpensAt: timeSchema.optional().meta({ description: "While its maintenance window is shut." }),
      operations: z.int().meta({ description: "How many are kept, finished or not." }),
      latestOperation: z
        .object({
          name: z.string(),
          phase: z.enum(PHASES),
          reason: z.string().optional(),
          endTime: timeSchema.optional(),
        })
        .optional(),
      lastSuccess: z.object({ name: z.string(), endTime: timeSchema }).optional(),
      ...clusterFactsSchema.shape,
    }),
  })
  .meta({ id: "Cluster" });

export type Cluster = z.infer<typeof clusterSchema>;
