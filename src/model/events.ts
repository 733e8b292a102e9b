import type { Metadata } from "./envelope.ts";

/** All that a notifier can choose from. To add one, name it here, and return it from its kind's `eventsOf`. */
export const EVENT_TYPES = [
  "operation.submitted",
  "operation.awaitingApproval",
  "operation.started",
  "operation.retrying",
  "operation.lost",
  "operation.succeeded",
  "operation.failed",
  "operation.cancelled",
  "rollout.running",
  "rollout.awaitingApproval",
  "rollout.paused",
  "rollout.halted",
  "rollout.succeeded",
  "rollout.cancelled",
  "change.running",
  "change.awaitingApproval",
  "change.paused",
  "change.halted",
  "change.succeeded",
  "change.cancelled",
  "automation.degraded",
  "automation.recovered",
] as const;

/** Something that happened to a resource. It leaves the service, so it holds only what a viewer may read. */
export interface Occurrence {
  type: (typeof EVENT_TYPES)[number] | "notifier.test";
  /** For people. Its first line is a headline. */
  message: string;
  data?: Record<string, string | number | boolean | undefined>;
}

export interface ResourceEvent extends Occurrence {
  /** Ids sort in time order. */
  id: string;
  timestamp: string;
  resource: { kind: string } & Pick<Metadata, "namespace" | "name" | "uid" | "labels">;
}
