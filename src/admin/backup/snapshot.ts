import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { type Chunk, chunksAfter } from "../../logs/log-store.ts";
import { StoredLog } from "../../logs/stored-log.ts";
import { type Archive, NO_ARCHIVE } from "../../platform/archive/blob-store.ts";
import { scanKeys } from "../../service/stored-keys.ts";
import { KEY_PREFIX, keys } from "../../store/keys.ts";
import { loadScript } from "../../store/script.ts";
import { type Entry, entrySchema, pairsOf } from "./file.ts";

const readScript = loadScript(new URL("read.lua", import.meta.url));

/** How long the journal survives after its backup is killed. */
const LEASE_MS = 30_000;
const BYTES_AT_ONCE = 4 << 20;
const MEMBERS_AT_ONCE = 1000;
const MOST_CATCH_UPS = 10_000;

/** The journal does not track these keys: they change outside transactions, or in every transaction. */
const UNJOURNALLED = [
  keys.version,
  keys.tickets,
  keys.due,
  keys.dueMarks,
  keys.dueRollouts,
  keys.dueRolloutMarks,
  keys.dueChanges,
  keys.dueChangeMarks,
  keys.dueAutomations,
  keys.dueArtifacts,
  keys.slotQueue,
  keys.openAttempts,
  keys.outbox,
  keys.deliveriesDue,
];
/** A restore does not need these keys: no watch or worker survives it, and it writes objects of its own. */
const LEFT_OUT = [
  keys.events,
  keys.journal,
  keys.collectors,
  keys.lostWrites,
  keys.logsToArchive,
  keys.deletedLogPointers,
  keys.looseLogObjects,
  keys.looseArtifacts,
  keys.artifactCopies,
  keys.artifactImports,
];
const INDEXES = `${KEY_PREFIX}index:`;
const LOG_STATE = keys.logState("");

type Reply = ["busy" | "lapsed" | "more" | "done", [key: string, type: string, items: string[]][]];

/**
 * Reads every key while transactions go on, and then reads again those that they changed, until one short script
 * finds none left. The entries, applied in order, give the data as it was during that script.
 */
export class Snapshot {
  readonly #redis: Redis;
  readonly #archive: Archive | "leftOut";
  readonly #token = randomUUID();
  readonly #connection: unknown;
  /** How far each log that is still growing has been read. */
  readonly #openLogs = new Map<string, number>();

  /** With `leftOut`, an archived log keeps its size and none of its text. */
  constructor(redis: Redis, archive: Archive | "leftOut" = NO_ARCHIVE) {
    this.#archive = archive;
    this.#redis = redis;
    this.#connection = redis.stream;
  }

  async *entries(): AsyncGenerator<Entry> {
    const redis = this.#redis;
    await this.#read("begin", []);
    const renewal = setInterval(() => void redis.pexpire(keys.journal, LEASE_MS).catch(() => undefined), LEASE_MS / 10);
    try {
      yield* this.#scan();
      yield* this.#catchUp();
    } finally {
      clearInterval(renewal);
      await this.#dropJournal().catch(() => undefined);
    }
  }

  async *#scan(): AsyncGenerator<Entry> {
    for await (const batch of scanKeys(this.#redis)) {
      for (const key of batch.filter(isIndex)) yield* this.#index(key);
      const unread = batch.filter((key) => isCopied(key) && !isIndex(key));
      while (unread.length > 0) {
        const [, found] = await this.#read("scan", unread);
        unread.splice(0, found.length);
        yield* this.#withLogs(found);
      }
    }
  }

  async *#index(key: string): AsyncGenerator<Entry> {
    yield { key, type: "none", items: [] };
    let cursor = "0";
    do {
      const [next, items] = await this.#redis.zscan(key, cursor, "COUNT", MEMBERS_AT_ONCE);
      yield { key, type: "joined", items };
      cursor = next;
    } while (cursor !== "0");
  }

  async *#catchUp(): AsyncGenerator<Entry> {
    for (let rounds = 0; rounds < MOST_CATCH_UPS; rounds++) {
      const growing = [...this.#openLogs.keys()].map(keys.logState);
      const [progress, found] = await this.#read("catchUp", [...UNJOURNALLED, ...growing]);
      yield* this.#withLogs(found.filter(([key]) => isCopied(key)));
      if (progress === "done") return;
    }
    throw new Error(
      "The data changes faster than it can be read. Run the backup nearer to Redis, or at a quieter time.",
    );
  }

  async *#withLogs(found: Reply[1]): AsyncGenerator<Entry> {
    for (const [key, type, items] of found) {
      if (!isKnownType(type)) throw new Error(`${key} is a ${type}, which no release that this one knows has written.`);
      yield { key, type, items };
      if (key.startsWith(LOG_STATE)) yield* this.#log(key.slice(LOG_STATE.length), new Map(pairsOf(items)));
    }
  }

  /** A log only grows, so the chunks up to the state's size match that state whenever they are read. */
  async *#log(attemptId: string, state: Map<string, string>): AsyncGenerator<Entry> {
    const [key, size] = [keys.log(attemptId), Number(state.get("size") ?? 0)];
    let offset = this.#openLogs.get(attemptId) ?? 0;
    if (offset === 0 || state.size === 0) yield { key, type: "none", items: [] };
    const readAfter = this.#readerOf(attemptId);
    while (offset < size) {
      const chunks = (await readAfter(offset)).filter(({ start }) => start < size);
      if (chunks.length === 0) break;
      for (const { start, text } of chunks) {
        // An archived block may extend past the wanted range at either end.
        const wanted = text.subarray(Math.max(0, offset - start), size - start);
        offset = Math.min(size, start + text.length);
        yield { key, type: "chunk", items: [String(offset), wanted.toString()] };
      }
    }
    if (state.size === 0 || state.get("closed") === "1") this.#openLogs.delete(attemptId);
    else this.#openLogs.set(attemptId, size);
  }

  #readerOf(attemptId: string): (offset: number) => Promise<Chunk[]> {
    if (this.#archive === "leftOut") return (offset) => chunksAfter(this.#redis, attemptId, offset);
    const log = new StoredLog(this.#redis, this.#archive, attemptId);
    return (offset) => log.chunksAfter(offset);
  }

  async #read(step: "begin" | "scan" | "catchUp", names: string[]): Promise<Reply> {
    const values = [step, this.#token, LEASE_MS, BYTES_AT_ONCE, ...LEFT_OUT];
    const reply = (await readScript(this.#redis, [keys.journal, ...names], values)) as Reply;
    if (reply[0] === "busy") {
      throw new Error(`Another backup is running. If it was killed, this clears within ${LEASE_MS / 1000} s.`);
    }
    // A new connection may lead to a replica that lacks writes which were already read.
    if (reply[0] === "lapsed" || this.#redis.stream !== this.#connection) {
      throw new Error("The backup lost touch with Redis, and may have missed a change. Run it again.");
    }
    return reply;
  }

  async #dropJournal(): Promise<void> {
    if (await this.#redis.sismember(keys.journal, this.#token)) await this.#redis.del(keys.journal);
  }
}

/** Log chunks and pointers are not copied as keys: a log is read with its state, from Redis or the archive. */
function isCopied(key: string): boolean {
  return !LEFT_OUT.includes(key) && !key.startsWith(keys.log("")) && !key.startsWith(keys.logPointer(""));
}

function isIndex(key: string): boolean {
  return key.startsWith(INDEXES);
}

function isKnownType(type: string): type is Entry["type"] {
  return entrySchema.shape.type.safeParse(type).success;
}
