import { parseId } from "../resources/envelope.ts";
import { keys } from "../store/keys.ts";
import { terms } from "../store/kind.ts";
import type { StoreOptions } from "../store/store.ts";
import { Transaction } from "../store/transaction.ts";
import { Draft } from "./draft.ts";
import { rollouts } from "./record.ts";

export const RESTORED = {
  reason: "Restored",
  message: "It was restored from a backup, and may have gone on since. Check, then resume or cancel it.",
};

/** Pauses those that were running when a backup was made. */
export async function holdRollouts({ redis, cipher }: StoreOptions): Promise<void> {
  for (const id of await redis.zrange(keys.index(rollouts.plural, terms.field("status.phase", "Running")), 0, "-1")) {
    const tx = new Transaction(redis, cipher);
    const record = await tx.read(rollouts, parseId(id));
    if (!record) continue;
    // The restore holds its operations itself, so its targets are not needed.
    const draft = new Draft(tx, record, []);
    draft.set({ phase: "Paused", ...RESTORED });
    draft.save({ wake: () => undefined });
    await tx.commit();
  }
}
