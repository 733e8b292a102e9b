import { keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import type { Shelf } from "./archive.ts";
import { type Archiving, LEASE_MS, type Outcome, untilFailure } from "./batch.ts";

const claimScript = loadScript(new URL("claim-loose.lua", import.meta.url));
const settleScript = loadScript(new URL("settle-loose.lua", import.meta.url));

/**
 * Removes a batch of the objects that no log points to, and returns how many were due. They are those of deleted
 * logs, and of uploads that came to nothing. It throws if any had to stay, and those are due again.
 */
export async function removeObjects(archiving: Archiving, shelves: Shelf[], most: number): Promise<number> {
  const { redis } = archiving;
  const leaseEnd = Date.now() + LEASE_MS;
  const claim = [keys.logState(""), Date.now(), leaseEnd, most];
  const names = (await claimScript(redis, [keys.looseLogObjects, keys.deletedLogPointers], claim)) as string[];
  if (names.length === 0) return 0;

  const { results, failure } = await removeAll(archiving, shelves, names);
  const pairs = names.flatMap((name, index) => [name, results[index] ? 1 : 0]);
  await settleScript(redis, [keys.looseLogObjects], [leaseEnd, Date.now(), ...pairs]);
  if (failure) throw failure.error;
  return names.length;
}

async function removeAll({ abort, confirm }: Archiving, shelves: Shelf[], names: string[]): Promise<Outcome<true>> {
  try {
    // A failover must not bring back a log whose object is gone.
    await confirm();
    const outcome = await untilFailure(names, Math.max(...shelves.map(({ width }) => width)), async (name) => {
      for (const shelf of shelves) await shelf.remove(name, abort);
      return true as const;
    });
    for (const shelf of shelves) await shelf.flush();
    return outcome;
  } catch (error) {
    return { results: [], failure: { error } };
  }
}
