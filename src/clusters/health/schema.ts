import { z } from "zod";
import { timeSchema } from "../../model/envelope.ts";

const probeSchema = z.object({
  time: timeSchema,
  message: z.string().optional().meta({ description: "Why it is not reachable." }),
  certificates: z
    .object({ server: timeSchema.optional(), client: timeSchema.optional(), authority: timeSchema.optional() })
    .meta({ description: "When each expires." }),
});

/** The result of the last probe. The version and the server's certificate are kept through an outage. */
export interface Health extends z.infer<typeof probeSchema> {
  reachable: boolean;
  version?: string;
  /** Why the nodes could not be listed, although the API answered. */
  nodesFailure?: string;
}

export const nodeSchema = z
  .object({
    name: z.string(),
    version: z.string().meta({ description: "Its kubelet's." }),
    roles: z.array(z.string()).meta({ description: "As kubectl shows them. A plain worker has none." }),
    ready: z.boolean(),
    cordoned: z.boolean(),
  })
  .meta({ id: "Node" });

export type Node = z.infer<typeof nodeSchema>;

export const nodeListSchema = z
  .object({
    items: z.array(nodeSchema.extend({ host: z.string().optional().meta({ description: "In the inventory." }) })),
  })
  .meta({ id: "NodeList" });

export type NodeList = z.infer<typeof nodeListSchema>;

export const CONDITION_TYPES = ["Healthy", "Converged"] as const;

const conditionSchema = z
  .object({
    type: z.enum(CONDITION_TYPES),
    status: z.enum(["True", "False", "Unknown"]),
    reason: z.string(),
    message: z.string(),
    lastTransitionTime: timeSchema.optional(),
  })
  .meta({ id: "ClusterCondition" });

export type ClusterCondition = z.infer<typeof conditionSchema>;

const followSchema = z
  .object({
    phase: z.enum(["Converged", "Changing", "Waiting", "Blocked", "Stopped"]),
    reason: z.string().optional(),
    message: z.string().optional(),
    change: z.string().optional().meta({ description: "The one that is under way, or that stopped it." }),
  })
  .meta({ id: "FollowStatus", description: "For a cluster with spec.follow." });

export type FollowStatus = z.infer<typeof followSchema>;

const left = { operation: z.string(), time: timeSchema };

/** The part of a cluster's status that describes the managed cluster itself. */
export const clusterFactsSchema = z.object({
  version: z.string().optional().meta({ description: "Of Kubernetes, as its API says, or else as it was installed." }),
  reachable: z.boolean().optional().meta({ description: "Absent while it has no kubeconfig." }),
  certificateExpiry: timeSchema.optional().meta({ description: "The earliest of probe.certificates." }),
  probe: probeSchema.optional(),
  nodes: z
    .object({
      total: z.int(),
      ready: z.int(),
      cordoned: z.int(),
      versions: z.record(z.string(), z.int()).meta({ description: "How many kubelets run each." }),
      operation: z.string().optional().meta({ description: "The one that saw them last, if it was no probe." }),
    })
    .optional(),
  conditions: z.array(conditionSchema),
  change: z.string().optional().meta({ description: "Its unfinished change." }),
  follow: followSchema.optional(),
  kubeconfig: z
    .object({ server: z.string(), ...left })
    .optional()
    .meta({ description: "The one that kubeconfig.yml left." }),
  inventoryGit: z
    .object({ commit: z.string(), time: timeSchema })
    .optional()
    .meta({ description: "The commit that the inventory was last read from, and when it was first seen." }),
  credentials: z.object({ files: z.array(z.string()), ...left }).optional(),
  precheck: z.object({ hosts: z.int(), failed: z.int(), warned: z.int(), ...left }).optional(),
});

export type ClusterFacts = z.infer<typeof clusterFactsSchema>;
