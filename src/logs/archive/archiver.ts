import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { Archive, BlobStore } from "../../platform/archive/blob-store.ts";
import { backOff, pause } from "../../platform/time/pause.ts";
import { reportFailure } from "../../store/control-loop.ts";
import { keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import type { Store } from "../../store/store.ts";
import { type Archiving, LEASE_MS, processBatch } from "./batch.ts";
import { moveLogs } from "./move-logs.ts";

const TICK_MS = 1000;
const MOST_PAUSE_MS = 30_000;
/** A batch costs Redis two writes, however many logs it holds. */
const BATCH = 64;

/** Moves finished logs from Redis to the archive, and removes the objects of deleted ones. */
export async function runArchiver(
  { store, archive, logger }: { store: Store; archive: Archive; logger: Logger },
  stop: AbortSignal,
): Promise<void> {
  const { target, blobStores } = archive;
  if (blobStores.length === 0) return;
  const abort = AbortSignal.any([stop]);
  setMaxListeners(0, abort);
  const archiving: Archiving = { redis: store.redis, abort, confirm: () => store.commit(store.view()) };
  await Promise.all([
    target && drain("archive logs", (most) => moveLogs(archiving, target, most), logger, abort),
    drain("remove archived logs", (most) => removeObjects(archiving, blobStores, most), logger, abort),
  ]);
}

/** Runs full batches back to back. After a failure it tries one item at a time, and less and less often. */
async function drain(
  duty: string,
  runBatch: (most: number) => Promise<number>,
  logger: Logger,
  abort: AbortSignal,
): Promise<void> {
  let failures = 0;
  while (!abort.aborted) {
    const most = failures > 0 ? 1 : BATCH;
    try {
      const due = await runBatch(most);
      failures = 0;
      if (due < most) await pause(TICK_MS, abort);
    } catch (error) {
      if (!abort.aborted) reportFailure(logger, duty, error);
      await pause(backOff(failures++, TICK_MS, MOST_PAUSE_MS), abort);
    }
  }
}

const claimScript = loadScript(new URL("claim-loose.lua", import.meta.url));
const settleScript = loadScript(new URL("settle-loose.lua", import.meta.url));

/**
 * Removes a batch of objects that no log points to, and returns how many were due. They come from deleted logs and
 * failed uploads. Throws if any could not be removed, and those become due again.
 */
export async function removeObjects(archiving: Archiving, blobStores: BlobStore[], most: number): Promise<number> {
  const { redis, abort } = archiving;
  const leaseEnd = Date.now() + LEASE_MS;
  const claim = [keys.logState(""), Date.now(), leaseEnd, most];
  const names = (await claimScript(redis, [keys.looseLogObjects, keys.deletedLogPointers], claim)) as string[];
  if (names.length === 0) return 0;

  const { results, failure } = await processBatch(archiving, blobStores, names, async (name) => {
    for (const blobStore of blobStores) await blobStore.remove(name, abort);
    return true;
  });
  const pairs = names.flatMap((name, index) => [name, results[index] ? 1 : 0]);
  await settleScript(redis, [keys.looseLogObjects], [leaseEnd, Date.now(), ...pairs]);
  if (failure) throw failure.error;
  return names.length;
}
