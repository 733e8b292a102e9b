import { randomBytes } from "node:crypto";
import { archiveUnavailable, type BlobStore } from "../../platform/archive/blob-store.ts";
import { keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import { type Archiving, LEASE_MS, processBatch } from "./batch.ts";
import { formatPointer } from "./format.ts";
import { pack } from "./pack.ts";

const claimScript = loadScript(new URL("claim-logs.lua", import.meta.url));
const renewScript = loadScript(new URL("renew.lua", import.meta.url));
const settleScript = loadScript(new URL("settle-logs.lua", import.meta.url));

const SETS = [keys.logsToArchive, keys.looseLogObjects];
const [LOGS, STATES, POINTERS] = [keys.log(""), keys.logState(""), keys.logPointer("")];
/** After this long, a dead worker's upload has either completed or never will. */
const LOOSE_MS = 2 * LEASE_MS;

/**
 * Moves a batch of closed logs to a blob store, and returns how many were due. A log leaves Redis only after its object
 * is durable and has been read back. Throws if any could not be moved, and those become due again.
 */
export async function moveLogs(archiving: Archiving, blobStore: BlobStore, most: number): Promise<number> {
  const { redis } = archiving;
  // Each try uses a new name, so that a late write or removal cannot affect the object in use.
  const ending = `.${randomBytes(6).toString("hex")}.gz`;
  const terms = (): number[] => [Date.now() + LEASE_MS, Date.now() + LOOSE_MS];
  const claim = [LOGS, STATES, Date.now(), ...terms(), most, ending];
  const [due, ids] = (await claimScript(redis, SETS, claim)) as [number, string[]];
  if (ids.length === 0) return due;

  const renew = (): void => void renewScript(redis, SETS, [STATES, ...terms(), ending, ...ids]).catch(() => undefined);
  const renewal = setInterval(renew, LEASE_MS / 6);
  const uploading = processBatch(archiving, [blobStore], ids, (id) => upload(archiving, blobStore, id, id + ending));
  const { results, failure } = await uploading.finally(() => clearInterval(renewal));

  const pairs = ids.flatMap((id, index) => [id, results[index] ?? ""]);
  await settleScript(redis, SETS, [LOGS, STATES, POINTERS, Date.now(), Date.now() + LOOSE_MS, ending, ...pairs]);
  if (failure) throw failure.error;
  return due;
}

async function upload({ redis, abort }: Archiving, blobStore: BlobStore, logId: string, name: string): Promise<string> {
  const packed = await pack(redis, logId, abort);
  const { bytes, index } = packed;
  await blobStore.put(name, packed, abort);
  // Read back: a wrong address may answer 200 to anything, and credentials may allow writes but not reads.
  const indexAt = bytes - index.length;
  if (!(await blobStore.read(name, indexAt, index.length))?.equals(index)) {
    throw archiveUnavailable(`${blobStore.place} took ${name}, and does not give it back`);
  }
  return formatPointer({ name, indexAt, bytes });
}
