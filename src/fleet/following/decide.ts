// The rules of following. They read no clock and no store.

import type { FollowStatus } from "../../clusters/health/schema.ts";
import type { LastChange } from "../../engine/submission/following.ts";
import type { Fault } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";

/** A plan that comes back this soon after its change is something that the change cannot mend. */
const RELAPSE_MS = 24 * 3_600_000;

export interface Situation {
  /** The hash of the definition, and the digest of the plan. */
  definition: string;
  digest: string;
  isEmpty: boolean;
  obstacles: Fault[];
  last?: LastChange;
  isPaused?: boolean;
  /** An operation that is changing the cluster. */
  operation?: string;
}

export function blockedBy(obstacles: Fault[]): FollowStatus {
  const message = abbreviate(obstacles.map(({ cause, message }) => cause ?? message).join(" "), 2000);
  return { phase: "Blocked", reason: obstacles[0]?.code ?? "Invalid", message };
}

function stopAfter({ last, definition, digest }: Situation, now: number): FollowStatus | undefined {
  if (!last?.end || last.definition !== definition) return undefined;
  if (last.hasConverged && (last.digest !== digest || now >= last.end.time + RELAPSE_MS)) return undefined;
  const [reason, what] = last.end.isCancelled
    ? ["ChangeCancelled", "was cancelled or rejected"]
    : ["NotConverged", "succeeded, but the cluster differs from its definition"];
  const message = `The change "${last.name}" ${what}. No other starts until the definition changes, or an admin resumes the cluster.`;
  return { phase: "Stopped", reason, message, change: last.name };
}

/** For a cluster that has no unfinished change. Returns why none starts, or undefined if one does. */
export function whyNoChange(situation: Situation, now: number): FollowStatus | undefined {
  const { obstacles, isEmpty, isPaused, operation } = situation;
  // While an operation is under way, the cluster differs from its definition for a reason.
  if (operation) return { phase: "Waiting", reason: "WaitingForLane", message: `It waits for "${operation}".` };
  if (obstacles.length > 0) return blockedBy(obstacles);
  if (isEmpty) return { phase: "Converged" };
  const paused: FollowStatus = { phase: "Waiting", reason: "ClusterPaused", message: "The cluster is paused." };
  return stopAfter(situation, now) ?? (isPaused ? paused : undefined);
}
