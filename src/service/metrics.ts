import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { EVERY_NAMESPACE } from "../access/schema.ts";
import type { Engine } from "../engine/engine.ts";
import { operations } from "../engine/record/record.ts";
import type { Attempt } from "../engine/record/state.ts";
import { listAttention } from "../fleet/attention/list.ts";
import { ATTENTION_REASONS } from "../fleet/attention/schema.ts";
import { automations } from "../fleet/automations/record.ts";
import { PHASES } from "../model/phases.ts";
import { keys } from "../store/keys.ts";
import { terms } from "../store/kind.ts";

const SECONDS = [0.1, 0.5, 1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 21_600];
/** A retry gives an old operation a recent queue time, so several of the oldest are checked. */
const OLDEST_SAMPLE = 100;

/** Gauges describe the whole fleet, and read the same in every process. Counters count this process's work. */
export class Metrics {
  readonly registry = new Registry();
  readonly #redisUp = this.#gauge("redis_up", "1 if Redis answered this scrape.");
  readonly #operations = this.#gauge("operations", "Operations that are kept, by phase.", ["phase"]);
  readonly #attention = this.#gauge("attention_items", "What needs a person, by reason.", ["reason"]);
  readonly #queueAge = this.#gauge("queue_oldest_age_seconds", "How long the oldest Queued attempt has waited.");
  readonly #overdue = this.#gauge("overdue_seconds", "How late the workers are for the most overdue cluster.");
  readonly #degraded = this.#gauge("automations_degraded", "Automations whose Degraded condition is true.");
  readonly #unarchived = this.#gauge("logs_unarchived", "Finished logs that are still in Redis.");
  readonly #looseArtifacts = this.#gauge(
    "artifact_sets_loose",
    "Sets of artifacts whose objects are being written, or are still to be removed.",
  );
  readonly #loose = this.#gauge(
    "log_objects_loose",
    "Objects in the archive that are being written, or await removal.",
  );
  readonly #ended = new Counter({
    name: "clusterops_attempts_ended_total",
    help: "Attempts that ended, by outcome.",
    labelNames: ["phase", "reason"],
    registers: [this.registry],
  });
  readonly #kubernetesCalls = new Counter({
    name: "clusterops_kubernetes_calls_total",
    help: "Requests to the Kubernetes that runs the Jobs.",
    labelNames: ["verb"],
    registers: [this.registry],
  });
  readonly #duration = this.#histogram("attempt_duration_seconds", "From Starting to the end.", ["phase"]);
  readonly #wait = this.#histogram("attempt_wait_seconds", "From Queued to Starting.", []);
  readonly #requests = this.#histogram(
    "http_request_duration_seconds",
    "API requests, streams aside.",
    ["method", "route", "status"],
    [0.005, 0.025, 0.1, 0.5, 2.5, 10],
  );

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    // promtool refuses gauges that are named like counters. Each has a twin without the suffix.
    for (const kind of ["handles", "requests", "resources"])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  }

  attemptEnded({ phase, reason = "", queueTime, startTime, endTime = 0 }: Attempt): void {
    this.#ended.inc({ phase, reason });
    if (startTime === undefined) return;
    this.#duration.observe({ phase }, (endTime - startTime) / 1000);
    this.#wait.observe((startTime - queueTime) / 1000);
  }

  /** A gauge of this process alone. */
  addOwnGauge(name: string, help: string, count: () => number): void {
    this.registry.registerMetric(
      new Gauge({
        name: `clusterops_${name}`,
        help,
        registers: [],
        collect() {
          this.set(count());
        },
      }),
    );
  }

  kubernetesCalled(verb: string): void {
    this.#kubernetesCalls.inc({ verb });
  }

  requestServed(labels: { method: string; route: string; status: number }, seconds: number): void {
    this.#requests.observe(labels, seconds);
  }

  async render(engine: Engine): Promise<string> {
    try {
      await this.#readFleet(engine);
      this.#redisUp.set(1);
    } catch {
      // A stale or a zero value would read as good news.
      this.#operations.reset();
      this.#attention.reset();
      for (const gauge of [this.#degraded, this.#queueAge, this.#overdue, this.#unarchived, this.#loose])
        gauge.remove();
      this.#looseArtifacts.remove();
      this.#redisUp.set(0);
    }
    return this.registry.metrics();
  }

  async #readFleet(engine: Engine): Promise<void> {
    const { store } = engine;
    const items = await listAttention(engine, { namespaces: [EVERY_NAMESPACE] });
    for (const reason of ATTENTION_REASONS)
      this.#attention.set({ reason }, items.filter((item) => item.reason === reason).length);
    const inPhase = (phase: string): string => terms.field("status.phase", phase);
    const counts = await Promise.all(PHASES.map((phase) => store.count(operations, inPhase(phase))));
    const queued = await store.heads(operations, await store.indexed(operations, inPhase("Queued"), OLDEST_SAMPLE));
    const [, due] = await store.redis.zrange(keys.due, 0, "0", "WITHSCORES");
    this.#degraded.set(await store.count(automations, terms.field("status.degraded", "True")));
    this.#unarchived.set(await store.redis.zcard(keys.logsToArchive));
    this.#looseArtifacts.set(await store.redis.zcard(keys.looseArtifacts));
    this.#loose.set(
      (await store.redis.llen(keys.deletedLogPointers)) + (await store.redis.zcard(keys.looseLogObjects)),
    );
    const now = Date.now();
    for (const [index, phase] of PHASES.entries()) this.#operations.set({ phase }, counts[index] ?? 0);
    this.#queueAge.set((now - Math.min(now, ...queued.map(({ state }) => state.attempt.queueTime))) / 1000);
    this.#overdue.set(Math.max(0, now - Number(due ?? now)) / 1000);
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `clusterops_${name}`, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, labelNames: string[], buckets = SECONDS): Histogram {
    return new Histogram({ name: `clusterops_${name}`, help, labelNames, buckets, registers: [this.registry] });
  }
}
