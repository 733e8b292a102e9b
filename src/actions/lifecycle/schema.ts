import { z } from "zod";
import { LIMITS } from "../../model/limits.ts";

export const LIFECYCLE_ACTIONS = [
  "preflight",
  "downloads",
  "prefetch",
  "health",
  "snapshot",
  "restore",
  "renew-certificates",
  "prepare-join",
  "sync-control-plane",
] as const;

export type LifecycleAction = (typeof LIFECYCLE_ACTIONS)[number];

const namesSchema = z
  .array(z.string().regex(/^\w[\w.:-]{0,252}$/, "must be a name."))
  .max(LIMITS.hosts)
  .optional();

export const lifecycleSchema = z
  .strictObject({
    hosts: namesSchema.meta({
      description:
        "downloads: the hosts that ask, by default the first control plane. prefetch: those that download, by default all.",
    }),
    file: z
      .string()
      .regex(/^\w[\w.-]{0,200}$/, "must be a file's name, with no folder.")
      .optional()
      .meta({ description: "snapshot and restore: the artifact's name. etcd.db by default." }),
    keepsWorkloads: z
      .boolean()
      .optional()
      .meta({ description: "preflight: leave the list of ready workloads as an earlier preflight made it." }),
    keepsNodes: namesSchema.meta({
      description: "restore: delete any other node that the snapshot brings back, unless its kubelet reports.",
    }),
    nodes: namesSchema.meta({ description: "health: these must be in the cluster, at kubeVersion." }),
    kubeVersion: z.string().max(20).optional(),
    gone: namesSchema.meta({ description: "health: these must not be in the cluster." }),
    excused: namesSchema.meta({ description: "health: these are not judged." }),
    cordoned: namesSchema.meta({ description: "health: these may be cordoned." }),
    etcdMembers: z.int().min(1).max(100).optional().meta({ description: "health: how many etcd must have." }),
    etcdMembersDown: z.int().min(0).max(100).optional().meta({ description: "health: how many may be unhealthy." }),
    timeoutSeconds: z.int().min(0).max(86_400).optional().meta({ description: "health: 600 by default." }),
  })
  .meta({ id: "LifecycleOptions" });

export type LifecycleOptions = z.infer<typeof lifecycleSchema>;
