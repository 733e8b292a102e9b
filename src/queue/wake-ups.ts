import type { Queue } from "bullmq";
import type { RedisOptions } from "ioredis";
import type { Logger } from "pino";
import { formatId, parseId, type ResourceId } from "../resources/envelope.ts";
import { messageOf } from "../resources/problem.ts";
import { closeWithinLimit, consumeQueue, openQueue, type QueuePlace } from "./open.ts";

const CONCURRENCY = 64;

interface WakeUp {
  cluster: string;
}

/** A wake-up only says "look at this cluster". The due set makes it harmless to lose one, or to double it. */
export class WakeUps {
  readonly #queue: Queue<WakeUp>;
  readonly #place: QueuePlace;

  constructor(connection: RedisOptions, logger: Logger) {
    const onError = (error: unknown): void =>
      logger.debug({ cause: messageOf(error) }, "the wake-up queue failed; the sweep covers for it");
    this.#place = { name: "wake-ups", connection, onError };
    this.#queue = openQueue(this.#place);
  }

  /** Wake-ups for one cluster merge, but one sent while another is being handled is kept. */
  send(cluster: ResourceId): void {
    const id = formatId(cluster);
    this.#queue
      .add("wake", { cluster: id }, { deduplication: { id, keepLastIfActive: true } })
      .catch((error: unknown) => this.#place.onError(error));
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
    return consumeQueue<WakeUp>(this.#place, (job) => handle(parseId(job.data.cluster)), { concurrency: CONCURRENCY });
  }

  close(): Promise<void> {
    return closeWithinLimit(this.#queue);
  }
}
