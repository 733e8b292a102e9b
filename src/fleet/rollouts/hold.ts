import type { ResourceId } from "../../model/envelope.ts";
import type { Transaction } from "../../store/transaction.ts";
import { Draft } from "./draft.ts";
import { isOver, rollouts } from "./record.ts";

export const RESTORED = {
  reason: "Restored",
  message: "It was restored from a backup or an export, and may have gone on since. Check, then resume or cancel it.",
};

/** Holds a restored roll-out. Its operations are held separately, and a worker updates its targets afterwards. */
export async function holdRollout(tx: Transaction, id: ResourceId): Promise<void> {
  const record = await tx.read(rollouts, id);
  if (!record) return;
  const draft = new Draft(tx, record, []);
  if (!isOver(record.state)) draft.set({ phase: "Paused", ...RESTORED });
  draft.save({ wake: () => undefined });
}
