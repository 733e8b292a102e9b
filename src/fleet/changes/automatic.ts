import type { Engine } from "../../engine/engine.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type ChangeRecord, changes } from "./record.ts";
import { type ChangeSubmission, changeIdOf, createChange } from "./submit.ts";

/** Stores a change that a roll-out, an automation or following asks for. It removes and restores only with an approval. */
export async function createAutomaticChange(
  engine: Engine,
  tx: Transaction,
  submission: ChangeSubmission,
): Promise<ChangeRecord> {
  let id = changeIdOf(engine.store, submission);
  while (await tx.read(changes, id)) id = changeIdOf(engine.store, submission);
  return (await createChange(engine, tx, id, { ...submission, isAutomatic: true })).head;
}
