// What is stored for a cluster that follows its definition. src/fleet/following acts on it.

import type { Identity } from "../../access/identity.ts";
import type { FollowStatus } from "../../clusters/health/schema.ts";
import { clusters } from "../../clusters/kind.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { type DueSet, markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";

export const DUE_FOLLOWERS: DueSet = { times: keys.dueFollowers, marks: keys.dueFollowerMarks, graceMs: 0 };

/** The last change that following started, or someone else's that was cancelled since. */
export interface LastChange {
  name: string;
  /** The hash of the definition that it was for. For someone else's change, the next pass sets it. */
  definition?: string;
  /** The digest of the plan that it was started for. */
  digest?: string;
  end?: { isCancelled: boolean; time: number };
  /** The plan has been empty since it ended. */
  hasConverged?: boolean;
}

export interface Following {
  status?: FollowStatus;
  /** When the status got its phase. */
  statusTime?: number;
  /** Whoever last edited the definition through the service. They count as having asked for the next change. */
  editor?: Identity;
  /** The hash of the definition at the last pass. */
  definition?: string;
  last?: LastChange;
  /** It came from a backup or an export, and waits for a person. */
  isHeld?: boolean;
}

export function readFollowing(tx: Transaction, cluster: ResourceId): Promise<Following | undefined> {
  return tx.readCell<Following>(keys.following(cluster));
}

/** Stores the fields, and makes the cluster due for a pass. */
export async function updateFollowing(tx: Transaction, cluster: ResourceId, fields: Following): Promise<void> {
  tx.writeCell(keys.following(cluster), { ...(await readFollowing(tx, cluster)), ...fields });
  markDue(tx, cluster, DUE_FOLLOWERS);
}

export function forgetFollowing(tx: Transaction, cluster: ResourceId): void {
  tx.writeCell(keys.following(cluster), undefined);
  tx.command("ZREM", keys.dueFollowers, formatId(cluster));
  tx.command("HDEL", keys.dueFollowerMarks, formatId(cluster));
}

/** Call it in the write that edits a cluster, or a ConfigMap that has its hosts or variables. */
export async function noteEdit(tx: Transaction, cluster: ResourceId, editor: Identity): Promise<void> {
  const follows = (await tx.read(clusters, cluster))?.state.follow;
  // An edit that a change makes does not count as a person's request.
  if (follows) await updateFollowing(tx, cluster, editor.through ? {} : { editor });
  else if (await readFollowing(tx, cluster)) forgetFollowing(tx, cluster);
}

/** Call it in the write that ends any change, so that following never starts again what a person has just cancelled. */
export async function noteChangeEnded(
  tx: Transaction,
  cluster: ResourceId,
  { name, definition, isCancelled }: { name: string; definition: string; isCancelled: boolean },
): Promise<void> {
  const following = await readFollowing(tx, cluster);
  if (!following) return;
  const end = { isCancelled, time: tx.now() };
  const others = isCancelled ? { name, end } : undefined;
  await updateFollowing(tx, cluster, {
    last: following.last?.name === name ? { ...following.last, definition, end } : others,
  });
}

const HELD: FollowStatus = {
  phase: "Stopped",
  reason: "Restored",
  message: "It was restored from a backup or an export, so its definition may be out of date. Check, then resume it.",
};

/** Returns whether the cluster follows its definition, and so is now held. */
export async function holdFollowing(tx: Transaction, cluster: ResourceId): Promise<boolean> {
  if (!(await tx.read(clusters, cluster))?.state.follow) return false;
  await updateFollowing(tx, cluster, { isHeld: true, status: HELD, statusTime: tx.now() });
  tx.touch(clusters, cluster);
  return true;
}

export async function showFollowing(tx: Transaction, cluster: ResourceId): Promise<{ follow?: FollowStatus }> {
  const following = await readFollowing(tx, cluster);
  return { follow: following && (following.status ?? { phase: "Waiting", reason: "Progressing" }) };
}
