// After a restore, or after Redis has lost writes, nothing that was unfinished goes on by itself.

import type { Redis } from "ioredis";
import { clusters, clusterTerms } from "../clusters/kind.ts";
import { hold } from "../engine/control/hold.ts";
import { operations } from "../engine/record/record.ts";
import { holdFollowing } from "../engine/submission/following.ts";
import { holdAutomation } from "../fleet/automations/hold.ts";
import { automations } from "../fleet/automations/record.ts";
import { holdChange } from "../fleet/changes/parent.ts";
import { changes, hasEnded } from "../fleet/changes/record.ts";
import { CHANGE_PHASES } from "../fleet/changes/status.ts";
import { holdRollout } from "../fleet/rollouts/hold.ts";
import { rollouts } from "../fleet/rollouts/record.ts";
import { parseId, type ResourceId } from "../model/envelope.ts";
import { isFinal, PHASES } from "../model/phases.ts";
import { keys } from "../store/keys.ts";
import { terms } from "../store/kind.ts";
import type { StoreOptions } from "../store/store.ts";
import { Transaction } from "../store/transaction.ts";

const HOLDS_AT_ONCE = 100;

const inPhase = (phase: string): string => terms.field("status.phase", phase);

/** Paused and halted roll-outs are held too, since they may have been resumed after the backup. */
const UNFINISHED_ROLLOUTS = ["Running", "Paused", "Halted"].map(inPhase);
const UNFINISHED_CHANGES = CHANGE_PHASES.filter((phase) => !hasEnded({ phase })).map(inPhase);

export const LOST_WRITES =
  "Redis has lost writes that it may have answered, so unfinished work is held as after a restore. " +
  'Check each, then resume or cancel it: "clusterops get operations -A --field-selector status.reason=Restored"';

/** The unfinished operations and roll-outs of a backup, and its automations. */
export interface Restored {
  /** Operations that wait for `resume`. */
  held: number;
  /** Operations that had begun. They are Lost until a worker finds them. */
  begun: number;
  /** Automations that wait for `resume`. */
  automations: number;
  /** Roll-outs that are paused. */
  rollouts: number;
  /** Changes that are paused. */
  changes: number;
  /** Clusters that follow their definitions, and wait for `resume`. */
  followers: number;
}

/** Holds the unfinished work in stale data, since that work may have continued after the data was saved. */
export async function holdWork(target: StoreOptions): Promise<Restored> {
  await outdateVersions(target.redis);
  const restored = {
    ...(await holdOperations(target)),
    automations: await holdEach(target, automations.plural, [terms.all], holdAutomation),
    rollouts: await holdEach(target, rollouts.plural, UNFINISHED_ROLLOUTS, holdRollout),
    changes: await holdEach(target, changes.plural, UNFINISHED_CHANGES, holdChange),
    followers: await holdEach(target, clusters.plural, [clusterTerms.following], holdFollowing),
  };
  await target.redis.set(keys.mayHaveStrays, 1);
  return restored;
}

/**
 * Clients may hold versions from after the backup. Setting the version to the time in microseconds exceeds them all and
 * leaves a gap in the events, so every earlier watch gets a 410 and every earlier edit a 409.
 */
async function outdateVersions(redis: Redis): Promise<void> {
  await redis.set(keys.version, Math.max(Number(await redis.get(keys.version)) + 1, Date.now() * 1000));
}

/** Holds each resource that is indexed under any of the terms, and returns how many there were. */
async function holdEach(
  { redis, cipher }: StoreOptions,
  plural: string,
  anyOf: string[],
  holdOne: (tx: Transaction, id: ResourceId) => Promise<unknown>,
): Promise<number> {
  const indexes = anyOf.map((term) => keys.index(plural, term));
  const ids = await redis.zunion(indexes.length, indexes);
  for (const id of ids) {
    const tx = new Transaction(redis, cipher);
    await holdOne(tx, parseId(id));
    await tx.commit();
  }
  return ids.length;
}

async function holdOperations({ redis, cipher }: StoreOptions): Promise<Pick<Restored, "held" | "begun">> {
  const ids = await operationsInDoubt(redis);
  const restored = { held: 0, begun: 0 };
  while (ids.length > 0) {
    const tx = new Transaction(redis, cipher);
    const records = await Promise.all(ids.splice(0, HOLDS_AT_ONCE).map((id) => tx.read(operations, id)));
    for (const record of records.filter((found) => found !== undefined)) {
      const { phase, instance } = hold(tx, record).state.attempt;
      if (!isFinal(phase)) restored[instance ? "begun" : "held"]++;
    }
    await tx.commit();
  }
  return restored;
}

/** Returns the unfinished operations, and those whose clean-up was not done. */
async function operationsInDoubt(redis: Redis): Promise<ResourceId[]> {
  const indexes = PHASES.filter((phase) => !isFinal(phase)).map((phase) =>
    keys.index(operations.plural, inPhase(phase)),
  );
  const unfinished = await Promise.all(indexes.map((index) => redis.zrange(index, 0, "-1")));
  const open = (await redis.zrange(keys.openAttempts, 0, "-1")).map((member) => {
    const [namespace, , operation] = member.split("/");
    return `${namespace}/${operation}`;
  });
  return [...new Set([...unfinished.flat(), ...open])].map(parseId);
}
