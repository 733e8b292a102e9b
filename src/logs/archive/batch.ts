import type { Redis } from "ioredis";
import pLimit from "p-limit";
import type { BlobStore } from "../../platform/archive/blob-store.ts";

/** How long a dead worker's batch stays leased. */
export const LEASE_MS = 30_000;

/** The shared context for archiving logs and removing objects. */
export interface Archiving {
  redis: Redis;
  abort: AbortSignal;
  /** Returns once no failover can undo what Redis has been told so far. */
  confirm: () => Promise<void>;
}

interface Outcome<Result> {
  /** An entry is undefined if its item failed or was not tried. */
  results: (Result | undefined)[];
  failure?: { error: unknown };
}

/**
 * Does the work for each item, and makes it durable in the blob stores. It starts no more items after a failure: an
 * archive that is down would fail each slowly.
 */
export async function processBatch<Item, Result>(
  { confirm }: Archiving,
  blobStores: BlobStore[],
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Outcome<Result>> {
  let failure: Outcome<Result>["failure"];
  const tryItem = async (item: Item): Promise<Result | undefined> => {
    try {
      return failure ? undefined : await work(item);
    } catch (error) {
      failure ??= { error };
      return undefined;
    }
  };
  try {
    // A failover must not undo the claim, or bring back a log whose object is gone.
    await confirm();
    const results = await pLimit(Math.max(...blobStores.map(({ width }) => width))).map(items, tryItem);
    for (const blobStore of blobStores) await blobStore.flush();
    return { results, failure };
  } catch (error) {
    return { results: [], failure: { error } };
  }
}
