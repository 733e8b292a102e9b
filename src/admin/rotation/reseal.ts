import { randomUUID } from "node:crypto";
import { describeProcesses, otherProcesses } from "../../service/processes.ts";
import { scanKeys, sealedFieldsOf } from "../../service/stored-keys.ts";
import { keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import type { Store } from "../../store/store.ts";
import { pairsOf } from "../backup/file.ts";

const replaceScript = loadScript(new URL("replace.lua", import.meta.url));
const dropEventsScript = loadScript(new URL("drop-events.lua", import.meta.url));

const MOST_PASSES = 5;
/** Writes that are sent together share one flush of Redis' disk. A value may be megabytes, so they are few. */
const KEYS_AT_ONCE = 16;
const EVENTS_AT_ONCE = 200;

/** Re-encrypts everything with the current key, so that no other key is needed. Returns the number of values. */
export async function resealAll(store: Store): Promise<number> {
  let total = 0;
  for (let passes = 0; passes < MOST_PASSES; passes++) {
    await requireOneKey(store);
    const found = await resealValues(store);
    const hadEvents = await dropOldEvents(store);
    total += found;
    // Only an empty pass proves that nothing was written with an old key during the previous pass.
    if (found > 0 || hadEvents) continue;
    await requireOneKey(store);
    await store.commit(store.view());
    return total;
  }
  throw new Error("Some process keeps sealing under another key. Keep the old key, and run this again without it.");
}

async function requireOneKey({ redis, cipher }: Store): Promise<void> {
  const behind = (await otherProcesses(redis)).filter(({ keyId }) => keyId !== cipher.keyId);
  if (behind.length === 0) return;
  throw new Error(
    `Not every process seals under this key yet: ${describeProcesses(behind)}. ` +
      "Restart each with the new --encryption-key and the old one in --other-encryption-keys, then run this again.",
  );
}

async function resealValues(store: Store): Promise<number> {
  // The identity goes first: from then on, a process that lacks the new key cannot start.
  let found = await reseal(store, keys.identity, "", await store.redis.get(keys.identity));
  for await (const batch of scanKeys(store.redis)) {
    const sealed = batch.filter((key) => sealedFieldsOf(key).length > 0);
    while (sealed.length > 0) {
      const counts = await Promise.all(sealed.splice(0, KEYS_AT_ONCE).map((key) => resealHash(store, key)));
      found += counts.flat().reduce((sum, count) => sum + count, 0);
    }
  }
  return found;
}

async function resealHash(store: Store, key: string): Promise<number[]> {
  const fields = sealedFieldsOf(key);
  const values = await store.redis.hmget(key, ...fields);
  return Promise.all(fields.map((field, index) => reseal(store, key, field, values[index] ?? null)));
}

/** Returns 1 for a value under an old key, even if a concurrent write won. The next pass checks that write. */
async function reseal({ redis, cipher }: Store, key: string, field: string, sealed: string | null): Promise<number> {
  if (!sealed || cipher.isCurrent(sealed)) return 0;
  await replaceScript(redis, [key], [field, sealed, cipher.seal(cipher.open(sealed, key), key), randomUUID()]);
  return 1;
}

/** Drops events under an old key, as stream entries are immutable. A watcher that needs them gets a 410 and relists. */
async function dropOldEvents({ redis, cipher }: Store): Promise<boolean> {
  const isOld = (pairs: string[]): boolean =>
    pairsOf(pairs).some(([field, value]) => (field === "head" || field === "shown") && !cipher.isCurrent(value));
  for (let end = "+"; ; ) {
    const events = await redis.xrevrange(keys.events, end, "-", "COUNT", EVENTS_AT_ONCE);
    const [newestOld] = events.find(([, pairs]) => isOld(pairs)) ?? [];
    if (newestOld) {
      await dropEventsScript(redis, [keys.version, keys.events], [Number.parseInt(newestOld, 10) + 1]);
      return true;
    }
    if (events.length < EVENTS_AT_ONCE) return false;
    end = `(${events.at(-1)?.[0]}`;
  }
}
