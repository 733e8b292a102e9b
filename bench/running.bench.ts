import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../test/support/beacon.ts";
import { metricOf } from "../test/support/metrics.ts";
import type { Rig } from "../test/support/rig.ts";
import { median, milliseconds, percentile, record, upTo } from "./support/figures.ts";
import { createClusters, NO_OP, rigFor, watchPhases } from "./support/fleet.ts";
import { atRandomMoment, peakMebibytes, residentMebibytes } from "./support/machine.ts";
import { playNode } from "./support/played-node.ts";

const [FEW, MANY] = [20, Number(process.env.BENCH_ATTEMPTS ?? 2000)];
const [EXITS, WARM_UP] = [500, 1000];
const QUIET_MINUTES = 2;

async function addWorker({ service }: Rig) {
  const worker = await service.addWorker();
  onTestFinished(() => worker.stop());
  return worker;
}

const kubernetesCalls = (url: string) => metricOf(url, "clusterops_kubernetes_calls_total", /verb="(?!log)/);

test(`${MANY} attempts at once`, async () => {
  const node = await playNode();
  const flags = ["--api-only", "--metrics-port", "0", "--max-running", String(MANY), ...node.flags];
  const rig = await rigFor("kubernetes", flags);
  const clusters = await createClusters(rig, MANY);
  const worker = await addWorker(rig);
  const pid = worker.child.pid ?? 0;
  const reaches = await watchPhases(rig.service.client);
  await sleep(30_000);
  record("An idle worker's memory", { ours: residentMebibytes(pid), unit: "MiB", atMost: 200 });

  const running: string[] = [];
  let started = 0;
  const inTurn = pLimit(16);
  const startOn = async (place: number) => {
    const name = `run-${++started}`;
    running[place] = name;
    await Promise.all([
      reaches(name, "Running"),
      inTurn(() => rig.submit(name, { cluster: clusters[place], ...NO_OP })),
    ]);
  };

  /** Or the few would be timed on code that is not yet compiled, which would flatter the ratio. */
  async function warmUp(place: number) {
    for (let round = 0; round < WARM_UP / FEW; round++) {
      await startOn(place);
      const name = running[place] ?? "";
      await Promise.all([reaches(name, "Succeeded"), node.exit(name)]);
    }
    await startOn(place);
  }

  async function measureWith(count: number) {
    await Promise.all(upTo(count - running.length, running.length).map(startOn));
    await eventually(() => expect(node.logStreams()).toEqual(upTo(count).map(() => 1)));
    const callsBefore = await kubernetesCalls(worker.metricsUrl);
    await sleep(QUIET_MINUTES * 60_000);
    const calls = ((await kubernetesCalls(worker.metricsUrl)) - callsBefore) / QUIET_MINUTES;

    const exits: { recorded: number; watched: number }[] = [];
    for (const round of upTo(EXITS)) {
      const place = round % count;
      const name = running[place] ?? "";
      await atRandomMoment(200, 200);
      const [recorded, watched] = await Promise.all([
        milliseconds(() => reaches(name, "Succeeded")),
        milliseconds(() => node.exit(name)),
      ]);
      exits.push({ recorded, watched });
      await startOn(place);
    }
    const delays = exits.map(({ recorded }) => recorded);
    const [theirs, ours] = [exits.map(({ watched }) => watched), exits.map((exit) => exit.recorded - exit.watched)];
    const p99Of = (times: number[]) => percentile(times, 0.99);
    return { calls, p99: p99Of(delays), median: median(delays), theirs: p99Of(theirs), ours: p99Of(ours) };
  }

  await Promise.all(upTo(FEW).map(warmUp));
  await node.clearFinished(rig.namespace);
  const few = await measureWith(FEW);
  let many = few;
  const peak = await peakMebibytes(pid, async () => {
    many = await measureWith(MANY);
  });
  const beside = `${MANY.toLocaleString("en")} attempts beside ${FEW}`;
  const timesOf = (figure: keyof typeof few) => ({ ours: many[figure], baseline: few[figure], unit: "ms" });
  record(`p99 from a pod's exit to our record, ${beside}`, { ...timesOf("p99"), atMost: 2 });
  record("The median of the same", timesOf("median"));
  record("p99 of its first part, until a bare watch sees the exit", timesOf("theirs"));
  record("p99 of the rest, from there to our record", timesOf("ours"));
  record(`Kubernetes calls while quiet, ${beside}`, { ours: many.calls, baseline: few.calls, unit: "/min", atMost: 2 });
  record(`A worker's peak memory with ${MANY.toLocaleString("en")} attempts`, { ours: peak, unit: "MiB", atMost: 400 });

  const heldBack = await Promise.all(
    running.slice(0, FEW).map(async (name) => {
      await atRandomMoment(0, 20_000);
      node.printUnheard(name, "unheard");
      return milliseconds(async () => {
        for await (const text of rig.service.client.operations.streamLog(name, { follow: true })) {
          if (text.includes("unheard")) return;
        }
        throw new Error(`The log of ${name} ended without its line.`);
      });
    }),
  );
  const longest = { ours: Math.max(...heldBack) / 1000, unit: "s", atMost: 60 };
  record(`The longest delay of a log whose connection died silently, among ${MANY.toLocaleString("en")}`, longest);

  const second = await addWorker(rig);
  // It has taken its share once the first has stopped giving logs up.
  const followed = () => metricOf(second.metricsUrl, "clusterops_attempts_followed");
  for (let last = -1; last < (await followed()); await sleep(10_000)) last = await followed();
  await eventually(() => expect(node.logStreams()).toEqual(upTo(MANY).map(() => 1)));
  const share = { ours: await followed(), baseline: MANY, unit: "", atLeast: 0.4 };
  record("Logs that a second worker takes over, beside all", share);
});
