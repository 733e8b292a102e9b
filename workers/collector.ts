import { attend } from "../src/operations/attend.ts";
import type { WorkerEngine } from "../src/operations/engine.ts";
import { claimAttempts, LEASE_MS, setLeases } from "../src/operations/open-attempts.ts";
import type { AttemptRef } from "../src/runners/runner.ts";
import { repeat, reportFailure } from "./repeat.ts";

const BATCH = 50;

/** Leases open attempts, stores their logs, and cleans up after them. */
export class Collector {
  readonly #engine: WorkerEngine;
  readonly #abort: AbortSignal;
  readonly #attended = new Map<string, { ref: AttemptRef; stop: AbortController }>();

  constructor(engine: WorkerEngine, abort: AbortSignal) {
    this.#engine = engine;
    this.#abort = abort;
  }

  async run(): Promise<void> {
    const { logger, store } = this.#engine;
    await Promise.all([
      repeat({ name: "claim attempts", everyMs: 250, runOnce: () => this.#claim() }, logger, this.#abort),
      repeat({ name: "renew leases", everyMs: LEASE_MS / 6, runOnce: () => this.#renew() }, logger, this.#abort),
    ]);
    const held = [...this.#attended.values()];
    for (const { stop } of held) stop.abort();
    // Ending the leases now lets another worker take the logs over at once.
    await setLeases(
      store.redis,
      held.map(({ ref }) => ref),
      Date.now(),
    ).catch(() => undefined);
  }

  claimNow(): void {
    this.#claim().catch((error: unknown) => reportFailure(this.#engine.logger, "claim attempts", error));
  }

  async #claim(): Promise<void> {
    if (this.#abort.aborted) return;
    for (const ref of await claimAttempts(this.#engine.store.redis, BATCH)) void this.#attend(ref);
  }

  async #attend(ref: AttemptRef): Promise<void> {
    this.#attended.get(ref.id)?.stop.abort();
    const turn = { ref, stop: new AbortController() };
    this.#attended.set(ref.id, turn);
    try {
      const isDone = await attend(this.#engine, ref, turn.stop.signal);
      if (isDone && !turn.stop.signal.aborted) await setLeases(this.#engine.store.redis, [ref], undefined);
    } catch (error) {
      // Its lease runs out, and then it is tried again.
      reportFailure(this.#engine.logger, `attend ${ref.id}`, error);
    } finally {
      if (this.#attended.get(ref.id) === turn) this.#attended.delete(ref.id);
    }
  }

  async #renew(): Promise<void> {
    const turns = [...this.#attended.values()];
    if (turns.length === 0) return;
    const held = await setLeases(
      this.#engine.store.redis,
      turns.map(({ ref }) => ref),
      Date.now() + LEASE_MS,
    );
    for (const [index, { stop }] of turns.entries()) if (!held[index]) stop.abort();
  }
}
