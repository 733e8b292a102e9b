import { z } from "zod";
import { timeSchema } from "../../resources/envelope.ts";

const probeSchema = z.object({
  time: timeSchema,
  message: z.string().optional().meta({ description: "Why it is not reachable." }),
  certificates: z
    .object({ server: timeSchema.optional(), client: timeSchema.optional(), authority: timeSchema.optional() })
    .meta({ description: "When each expires." }),
});

/** What the last look at a cluster's API showed. The version and the server's certificate outlast an outage. */
export interface Health extends z.infer<typeof probeSchema> {
  reachable: boolean;
  version?: string;
}

const left = { operation: z.string(), time: timeSchema };

/** The part of a cluster's status that tells of the cluster itself. */
export const clusterFactsSchema = z.object({
  version: z.string().optional().meta({ description: "Of Kubernetes, as its API says, or else as it was installed." }),
  reachable: z.boolean().optional().meta({ description: "Absent while it has no kubeconfig." }),
  certificateExpiry: timeSchema.optional().meta({ description: "The earliest of probe.certificates." }),
  probe: probeSchema.optional(),
  kubeconfig: z
    .object({ server: z.string(), ...left })
    .optional()
    .meta({ description: "The one that kubeconfig.yml left." }),
  credentials: z.object({ files: z.array(z.string()), ...left }).optional(),
  precheck: z.object({ hosts: z.int(), failed: z.int(), warned: z.int(), ...left }).optional(),
});

export type ClusterFacts = z.infer<typeof clusterFactsSchema>;
