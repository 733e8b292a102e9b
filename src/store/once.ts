import type { Transaction } from "./transaction.ts";

type Once<Result> = (tx: Transaction, key: string, work: () => Promise<Result>) => Promise<Result>;

/** Returns a function that does the work for each key once in a transaction. Later callers share the first result. */
export function oncePerTransaction<Result>(): Once<Result> {
  const started = new WeakMap<Transaction, Map<string, Promise<Result>>>();
  return (tx, key, work) => {
    const results = started.get(tx) ?? new Map<string, Promise<Result>>();
    const result = results.get(key) ?? work();
    started.set(tx, results.set(key, result));
    return result;
  };
}
