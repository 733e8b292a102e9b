import { Queue, Worker } from "bullmq";
import type { RedisOptions } from "ioredis";
import type { Logger } from "pino";
import { formatId, parseId, type ResourceId } from "../resources/envelope.ts";
import { pause } from "../resources/pause.ts";
import { messageOf } from "../resources/problem.ts";
import { failFast, patient } from "../store/connection.ts";
import { keys } from "../store/keys.ts";

const NAME = "wake-ups";
const CONCURRENCY = 64;

interface WakeUp {
  cluster: string;
}

/** A wake-up only says "look at this cluster". The due set makes it harmless to lose one, or to double it. */
export class WakeUps {
  readonly #queue: Queue<WakeUp>;
  readonly #connection: RedisOptions;
  readonly #logger: Logger;

  constructor(connection: RedisOptions, logger: Logger) {
    this.#connection = connection;
    this.#logger = logger;
    this.#queue = new Queue(NAME, {
      connection: failFast(connection),
      prefix: keys.queue,
      skipVersionCheck: true,
      streams: { events: { maxLen: 100 } },
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    });
    this.#queue.on("error", (error) => this.#note(error));
  }

  /** Wake-ups for one cluster merge, but one sent while another is being handled is kept. */
  send(cluster: ResourceId): void {
    const id = formatId(cluster);
    this.#queue
      .add("wake", { cluster: id }, { deduplication: { id, keepLastIfActive: true } })
      .catch((error: unknown) => this.#note(error));
  }

  /** These do not merge, so a wake-up that a dead worker holds cannot swallow them. */
  async sendOverdue(clusters: ResourceId[]): Promise<void> {
    await this.#queue.addBulk(clusters.map((cluster) => ({ name: "sweep", data: { cluster: formatId(cluster) } })));
  }

  backlog(): Promise<number> {
    return this.#queue.getWaitingCount();
  }

  /** Returns a function that stops consuming. */
  consume(handle: (cluster: ResourceId) => Promise<void>): () => Promise<void> {
    const worker = new Worker<WakeUp>(NAME, (job) => handle(parseId(job.data.cluster)), {
      connection: patient(this.#connection),
      prefix: keys.queue,
      skipVersionCheck: true,
      concurrency: CONCURRENCY,
      lockDuration: 4000,
      stalledInterval: 2000,
      runRetryDelay: 500,
      drainDelay: 1,
    });
    worker.on("error", (error) => this.#note(error));
    return () => withinLimit(worker.close());
  }

  close(): Promise<void> {
    return withinLimit(this.#queue.close());
  }

  #note(error: unknown): void {
    this.#logger.debug({ cause: messageOf(error) }, "the wake-up queue failed; the sweep covers for it");
  }
}

/** Closing waits for Redis, which may be away. */
async function withinLimit(closing: Promise<void>): Promise<void> {
  const closed = new AbortController();
  await Promise.race([closing.catch(() => undefined), pause(3000, closed.signal)]);
  closed.abort();
}
