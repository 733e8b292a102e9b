import { randomBytes } from "node:crypto";
import { sha256Of } from "../../model/sha256.ts";
import type { BlobStore } from "./blob-store.ts";

const PROBE_MS = 10_000;

/** Writes, reads and removes a small object. Throws if any of that fails. */
export async function probe(blobStore: BlobStore): Promise<void> {
  const [name, body] = [`doctor.${randomBytes(6).toString("hex")}`, randomBytes(32)];
  const content = { bytes: body.length, sha256: sha256Of(body), pieces: () => [body] };
  await blobStore.put(name, content, AbortSignal.timeout(PROBE_MS));
  const found = await blobStore.read(name, 8, 16).finally(() => blobStore.remove(name, AbortSignal.timeout(PROBE_MS)));
  if (!found?.equals(body.subarray(8, 24))) throw new Error(`${blobStore.place} does not give back what it was given.`);
}
