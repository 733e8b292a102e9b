import { existsSync, mkdtempSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { listAttempts, unlessMissing } from "../../src/runners/local/attempt-folder.ts";
import { readBootId } from "../../src/runners/local/processes.ts";
import { removeAttempt } from "../../src/runners/local/stop.ts";
import { removeFolder } from "./folder.ts";

const MEMORY = "/dev/shm";

function hasRoomInMemory() {
  if (!existsSync(MEMORY)) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  return bavail * bsize > 4 * 2 ** 30;
}

/** On a disk that other tests fill, one fsync can take seconds, and the API would report Redis as away. */
export function makeDataFolder() {
  const parent = process.env.TEST_DATA_PARENT ?? (hasRoomInMemory() ? MEMORY : tmpdir());
  return mkdtempSync(join(parent, "clusterops-test-"));
}

/** Local attempts outlive their service on purpose, and would go on writing, so they are ended first. */
export async function removeDataFolder(dataDir: string) {
  const attempts = join(dataDir, "attempts");
  for (const name of (await listAttempts(attempts).catch(unlessMissing)) ?? []) {
    await removeAttempt(join(attempts, name), readBootId());
  }
  await removeFolder(dataDir);
}
