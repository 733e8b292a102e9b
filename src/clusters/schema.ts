import { z } from "zod";
import {
  metadataSchema,
  nameSchemaOf,
  ownApiVersionSchema,
  requestMetadataSchema,
  timeSchema,
} from "../model/envelope.ts";
import { PHASES } from "../model/phases.ts";
import { gitSourceSchema } from "../sources/git/schema.ts";
import { referenceSchema } from "../sources/reference.ts";
import { isBase64 } from "../sources/schema.ts";
import { clusterFactsSchema } from "./health/schema.ts";
import { imageSchema } from "./image.ts";
import { podSchema } from "./pod/schema.ts";
import { maintenanceSchema } from "./policy/maintenance.ts";
import { protectionSchema } from "./policy/protection.ts";

const variableNameSchema = z.string().regex(/^[\w.-]{1,253}$/, "must be a variable's name.");

export const secretVarsSchema = z
  .array(variableNameSchema)
  .max(1000)
  .meta({ description: "The names of further variables whose values are secret, wherever they are set." });

const varsSourceSchema = z
  .strictObject({
    secretRef: referenceSchema,
    key: z.string().min(1).max(253).optional().meta({ description: "By default, each key is a variable." }),
    name: variableNameSchema.optional().meta({ description: "The variable's. By default, the key." }),
  })
  .refine(({ key, name }) => key !== undefined || name === undefined, { path: ["name"], error: "needs a key." })
  .meta({ id: "VarsSource" });

export type VarsSource = z.infer<typeof varsSourceSchema>;

export const varsFromSchema = z.array(varsSourceSchema).max(30).meta({ description: "Variables from Secrets." });

const inventoryGitSchema = gitSourceSchema
  .extend({
    path: gitSourceSchema.shape.path.meta({ description: "The inventory's folder. By default, the whole repository." }),
    file: z.string().min(1).max(1000).optional().meta({ description: "The hosts file in it, if it has several." }),
  })
  .meta({ id: "InventoryGit", description: "A folder in Git, in place of inventory and the files beside it." });

export type InventoryGit = z.infer<typeof inventoryGitSchema>;

const clusterSpecSchema = z
  .strictObject({
    inventory: z.string().optional().meta({ description: "Ansible's YAML or INI, as text." }),
    inventoryFiles: z
      .record(z.string(), z.string())
      .optional()
      .meta({ description: "The texts in the inventory's folder, such as group_vars/, by path." }),
    inventoryBinaryFiles: z
      .record(z.string(), z.string().refine(isBase64, "must be base64. Text goes under inventoryFiles."))
      .optional()
      .meta({ description: "Its other files, in base64." }),
    inventoryGit: inventoryGitSchema.optional(),
    vars: z
      .record(z.string(), z.unknown())
      .optional()
      .meta({ description: "Ansible's variables, which beat the inventory's." }),
    varsFrom: varsFromSchema.optional(),
    secretVars: secretVarsSchema.optional(),
    hostsConfRef: referenceSchema.optional().meta({ description: "A ConfigMap with the key hosts.yml." }),
    varsConfRef: referenceSchema.optional().meta({ description: "A ConfigMap with the key group_vars.yml." }),
    sshAuthRef: referenceSchema
      .optional()
      .meta({ description: "A Secret with the key ssh-privatekey, and perhaps passphrase." }),
    knownHosts: z.string().optional().meta({ description: "Host keys to pin, as ssh-keyscan prints them." }),
    ansibleVaultRef: referenceSchema.optional().meta({ description: "A Secret with the key password." }),
    kubeanVaultRef: referenceSchema.optional().meta({ description: "A Secret with the key sk, for VAULT; values." }),
    kubeconfRef: referenceSchema.optional(),
    apiRoute: z.enum(["auto", "bastion", "direct"]).optional().meta({
      description: "The way to its API. By default, through the inventory's bastion, or directly if that fails.",
    }),
    preCheckRef: referenceSchema.optional(),
    image: imageSchema.optional().meta({ description: "The installer of operations that name none." }),
    pod: podSchema.optional(),
    paused: z.boolean().optional().meta({ description: "Operations are accepted, and wait." }),
    follow: z.boolean().optional().meta({ description: "Start a change whenever it differs from this definition." }),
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
