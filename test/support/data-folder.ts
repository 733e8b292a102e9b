import { existsSync, mkdtempSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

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
