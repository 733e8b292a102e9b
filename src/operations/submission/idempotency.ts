import type { ResourceId } from "../../resources/envelope.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";

/** What a request with an Idempotency-Key was answered. */
export interface Answered {
  operation: string;
  bodyHash: string;
}

/** A job that submits the same thing every minute brings a new key each time. */
const MOST_LATER_KEYS = 100;

/** An operation keeps its first key for as long as its name, and the latest of the others. */
export async function rememberAnswer(
  tx: Transaction,
  key: string,
  operation: ResourceId,
  bodyHash: string,
): Promise<void> {
  tx.writeCell(key, { operation: operation.name, bodyHash } satisfies Answered);
  await keepKeys(tx, operation, (known) =>
    [...known, key].filter((_, at, all) => at === 0 || at >= all.length - MOST_LATER_KEYS),
  );
}

export function forgetAnswers(tx: Transaction, operation: ResourceId, { butFirst = false } = {}): Promise<void> {
  return keepKeys(tx, operation, (known) => known.slice(0, butFirst ? 1 : 0));
}

async function keepKeys(tx: Transaction, operation: ResourceId, choose: (known: string[]) => string[]): Promise<void> {
  const list = keys.idempotencyKeysOf(operation);
  const known = (await tx.readCell<string[]>(list)) ?? [];
  const kept = choose(known);
  for (const key of known) if (!kept.includes(key)) tx.writeCell(key, undefined);
  tx.writeCell(list, kept.length > 0 ? kept : undefined);
}
