import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { expect, onTestFinished, test, vi } from "vitest";
import { eventually } from "../test/support/beacon.ts";
import { socketIn } from "../test/support/rig.ts";
import { milliseconds, record, upTo } from "./support/figures.ts";
import { clusterName, createClusters, NO_OP, rigFor, watchPhases } from "./support/fleet.ts";

const [OPERATIONS, WARM_UP] = [Number(process.env.BENCH_OPERATIONS ?? 20_000), 3000];
const [CLUSTERS, AT_ONCE] = [1000, 8];
/** Long enough for the last logs to be archived, and for the last timers to fire. */
const REST_MS = 30_000;

/** In MiB, after a full collection. */
async function liveHeap(pid: number, output: () => string): Promise<number> {
  const seen = output().length;
  process.kill(pid, "SIGUSR2");
  const reading = () => /^live heap (\d+)$/m.exec(output().slice(seen))?.[1];
  await eventually(() => expect(reading()).toBeDefined());
  return Number(reading()) / 2 ** 20;
}

test(`${OPERATIONS} operations in a row`, async () => {
  vi.stubEnv("NODE_OPTIONS", `--expose-gc --import ${new URL("support/heap-on-signal.mjs", import.meta.url)}`);
  const rig = await rigFor("local", ["--api-only"]);
  const { service } = rig;
  const worker = await service.addWorker();
  onTestFinished(() => worker.stop());
  const pid = worker.child.pid ?? 0;
  const redis = new Redis({ path: socketIn(service.dataDir) });
  onTestFinished(() => redis.disconnect());
  await createClusters(rig, CLUSTERS);
  const reaches = await watchPhases(service.client);

  let submitted = 0;
  const runUntil = (count: number) =>
    Promise.all(
      upTo(AT_ONCE).map(async () => {
        while (submitted < count) {
          const [name, cluster] = [`run-${++submitted}`, clusterName(submitted % CLUSTERS)];
          // Each has a script of its own, so that they share no frozen input.
          await Promise.all([reaches(name, "Succeeded"), rig.submit(name, { cluster, ...NO_OP, action: `: ${name}` })]);
        }
      }),
    );
  const survey = async () => {
    await eventually(async () => expect(await rig.leftovers("run-")).toEqual([]));
    await sleep(REST_MS);
    const [api, work] = await Promise.all([liveHeap(service.pid(), service.output), liveHeap(pid, worker.output)]);
    return { API: api, worker: work, redis: Number(/used_memory:(\d+)/.exec(await redis.info("memory"))?.[1]) };
  };

  // By its end, the bounded stream of events is full.
  await runUntil(WARM_UP);
  const before = await survey();
  const time = await milliseconds(() => runUntil(WARM_UP + OPERATIONS));
  const after = await survey();
  for (const part of ["worker", "API"] as const) {
    const measure = `The ${part}'s live heap after ${OPERATIONS.toLocaleString("en")} operations, beside before`;
    record(measure, { ours: after[part], baseline: before[part], unit: "MiB", atMost: 1.05 });
  }
  const each = (after.redis - before.redis) / OPERATIONS / 1000;
  record("Redis for each finished operation", { ours: each, unit: "KB", atMost: 10 });
  record("No-ops finished on the local runner, 8 at once", { ours: OPERATIONS / (time / 1000), unit: "/s" });
});
