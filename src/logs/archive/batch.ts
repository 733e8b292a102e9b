import type { Redis } from "ioredis";
import pLimit from "p-limit";

/** How long a worker that dies holds up its batch. */
export const LEASE_MS = 30_000;

/** What moving logs and removing objects both work with. */
export interface Archiving {
  redis: Redis;
  abort: AbortSignal;
  /** Returns once no failover can undo what Redis has been told so far. */
  confirm: () => Promise<void>;
}

export interface Outcome<Result> {
  /** Nothing, for an item that failed or was not tried. */
  results: (Result | undefined)[];
  failure?: { error: unknown };
}

/** Works through a batch, and starts no more after a failure: an archive that is down would fail them all, slowly. */
export async function untilFailure<Item, Result>(
  items: Item[],
  width: number,
  work: (item: Item) => Promise<Result>,
): Promise<Outcome<Result>> {
  let failure: Outcome<Result>["failure"];
  const results = await pLimit(width).map(items, async (item) => {
    try {
      return failure ? undefined : await work(item);
    } catch (error) {
      failure ??= { error };
      return undefined;
    }
  });
  return { results, failure };
}
