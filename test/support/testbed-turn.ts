import { tmpdir } from "node:os";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { beforeAll } from "vitest";

const TURN = join(tmpdir(), "clusterops-testbed-turn");

/** Suites that stop parts of the testbed run one at a time. Call it before a suite's other hooks. */
export function takeTurnAtTestbed(): void {
  const retries = { forever: true, minTimeout: 500, maxTimeout: 500 };
  // What the hook returns releases the lock, after the suite's own clean-up.
  beforeAll(() => lock(TURN, { realpath: false, stale: 60_000, retries }), 900_000);
}
