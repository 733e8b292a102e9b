import { z } from "zod";
import { timeSchema } from "../../model/envelope.ts";

/** Each reason with its severity, the most urgent first. docs/attention.md explains them. */
export const SEVERITIES = {
  Lost: "danger",
  Halted: "danger",
  Failed: "danger",
  Unreachable: "danger",
  Unhealthy: "danger",
  CertificateExpired: "danger",
  Degraded: "danger",
  AwaitingApproval: "warning",
  Restored: "warning",
  Outdated: "warning",
  NotFollowing: "warning",
  CertificateExpiring: "warning",
} as const;

export type AttentionReason = keyof typeof SEVERITIES;

export const ATTENTION_REASONS = Object.keys(SEVERITIES) as [AttentionReason, ...AttentionReason[]];

export const attentionItemSchema = z
  .object({
    id: z.string().meta({ description: "Dismisses the item. A problem that comes back has another." }),
    reason: z.enum(ATTENTION_REASONS),
    severity: z.enum(["danger", "warning"]),
    kind: z.enum(["ClusterOperation", "ClusterChange", "Rollout", "Automation", "Cluster"]),
    namespace: z.string(),
    name: z.string(),
    cluster: z.string().optional().meta({ description: "Absent for a roll-out and an automation." }),
    message: z.string(),
    time: timeSchema.optional().meta({ description: "When it began, if that is known." }),
    isDismissible: z.boolean().meta({ description: "The caller may dismiss it." }),
  })
  .meta({ id: "AttentionItem" });

export type AttentionItem = z.infer<typeof attentionItemSchema>;

export const attentionListSchema = z
  .object({ items: z.array(attentionItemSchema), totalItems: z.int() })
  .meta({ id: "AttentionList" });

/** An item as it is found, before it gets its id. */
export interface Trouble extends Omit<AttentionItem, "id" | "severity" | "isDismissible"> {
  /** Whatever tells this occurrence from a later one. */
  occurrence: unknown;
  /** The roll-out or the change that it is a part of. */
  rollout?: string;
  change?: string;
}
