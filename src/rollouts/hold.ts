import { parseId, type ResourceId } from "../resources/envelope.ts";
import { keys } from "../store/keys.ts";
import { terms } from "../store/kind.ts";
import type { StoreOptions } from "../store/store.ts";
import { Transaction } from "../store/transaction.ts";
import { Draft } from "./draft.ts";
import { rollouts } from "./record.ts";

export const RESTORED = {
  reason: "Restored",
  message: "It was restored from a backup or an export, and may have gone on since. Check, then resume or cancel it.",
};

/** Pauses those that were running when a backup was made. */
export async function holdRollouts({ redis, cipher }: StoreOptions): Promise<void> {
  for (const id of await redis.zrange(keys.index(rollouts.plural, terms.field("status.phase", "Running")), 0, "-1")) {
    const tx = new Transaction(redis, cipher);
    await holdRollout(tx, parseId(id));
    await tx.commit();
  }
}

/** A worker then brings its clusters up to date. Its operations are held apart, so its targets are not needed. */
export async function holdRollout(tx: Transaction, id: ResourceId): Promise<void> {
  const record = await tx.read(rollouts, id);
  if (!record) return;
  const draft = new Draft(tx, record, []);
  if (record.state.phase === "Running") draft.set({ phase: "Paused", ...RESTORED });
  draft.save({ wake: () => undefined });
}
