import { expect, test } from "vitest";
import { largeInventory } from "../test/support/large-inventory.ts";
import { inTurns, median, milliseconds, record, upTo } from "./support/figures.ts";
import { createClusters, NO_OP, rigFor, watchPhases } from "./support/fleet.ts";
import { atRandomMoment, bareNode, processorMs } from "./support/machine.ts";

const afterAPause = (measure: (round: number) => Promise<number>) => async (round: number) => {
  await atRandomMoment(100, 250);
  return measure(round);
};

test("a no-op on the local runner", async () => {
  const rig = await rigFor("local");
  const [cluster] = await createClusters(rig, 1);
  const reaches = await watchPhases(rig.service.client);
  const run = (name: string) => Promise.all([reaches(name, "Succeeded"), rig.submit(name, { cluster, ...NO_OP })]);
  const times = await inTurns(20, {
    ours: afterAPause((round) => milliseconds(() => run(`run-${round}`))),
    baseline: afterAPause(bareNode),
  });
  record("Submit to Succeeded, a no-op on the local runner", { ...times, unit: "ms", atMost: 4 });
});

test("a no-op beside a cluster with a full lane", async () => {
  const rig = await rigFor("local");
  const [quiet, busy] = await createClusters(rig, 2);
  const reaches = await watchPhases(rig.service.client);
  const timesOf = async (stem: string) => {
    const run = (name: string) =>
      Promise.all([reaches(name, "Succeeded"), rig.submit(name, { cluster: quiet, ...NO_OP })]);
    const times: number[] = [];
    for (const round of upTo(20))
      times.push(await afterAPause(() => milliseconds(() => run(`${stem}-${round}`)))(round));
    return median(times);
  };
  const baseline = await timesOf("alone");
  const queued = (number: number) => ({
    kind: "ClusterOperation",
    metadata: { name: `busy-${number}` },
    spec: { cluster: busy, ...NO_OP },
  });
  await rig.apply(...upTo(1000).map(queued));
  const ours = await timesOf("beside");
  expect((await rig.status("busy-999")).phase).toBe("Queued");
  record("The same while another cluster works through 1,000, beside alone", { ours, baseline, unit: "ms" });
});

test("a no-op at the front of a long lane", async () => {
  const rig = await rigFor("local");
  const reaches = await watchPhases(rig.service.client);
  const [SKIPPED, COUNTED] = [10, 60];
  let lanes = 0;
  const withQueued = (count: number) => async () => {
    const cluster = `lane-${++lanes}`;
    const nameOf = (number: number) => `${cluster}-${number}`;
    const queued = (number: number) => ({
      kind: "ClusterOperation",
      metadata: { name: nameOf(number) },
      spec: { cluster, ...NO_OP },
    });
    await rig.cluster(cluster, { paused: true });
    await rig.apply(...upTo(count).map(queued));
    const readings = [SKIPPED, SKIPPED + COUNTED].map(async (number) => {
      await reaches(nameOf(number), "Succeeded");
      return processorMs(rig.service.pid());
    });
    await rig.patch(`/clusters/${cluster}`, { spec: { paused: false } });
    const [before = 0, after = 0] = await Promise.all(readings);
    await rig.patch(`/clusters/${cluster}`, { spec: { paused: true } });
    for (const number of upTo(count - SKIPPED - COUNTED, SKIPPED + COUNTED).toReversed())
      await rig.call("POST", `/operations/${nameOf(number)}/cancel`);
    return (after - before) / COUNTED;
  };
  await withQueued(100)();
  const times = await inTurns(3, { ours: withQueued(1000), baseline: withQueued(100) });
  record("Processor time for one operation, 1,000 queued beside 100", { ...times, unit: "ms", atMost: 1.3 });
});

test("the command line", async () => {
  const rig = await rigFor("local");
  for (const cluster of await createClusters(rig, 20)) await rig.run(`${cluster}-run`, { cluster, ...NO_OP });
  const list = async () =>
    expect((await rig.service.cli(["get", "operations"])).stdout.match(/Succeeded/g)).toHaveLength(20);
  const times = await inTurns(20, { ours: afterAPause(() => milliseconds(list)), baseline: afterAPause(bareNode) });
  record("`clusterops get operations`, as a whole process", { ...times, unit: "ms", atMost: 5 });
});

test("a dry run on a large inventory", async () => {
  const rig = await rigFor("local", ["--api-only"]);
  let version = 0;
  const planFor = (count: number) => async () => {
    const cluster = `fleet-${++version}`;
    await rig.cluster(cluster, { inventory: largeInventory(count, version) });
    await rig.service.restart();
    const spec = { cluster, actionType: "playbook", action: "cluster.yml" } as const;
    // A first request also pays for loading code, and a first large one for starting the helper process.
    for (const other of ["small", "padded"])
      await rig.service.client.operations.plan({ spec: { cluster: other, ...NO_OP } });
    return milliseconds(async () =>
      expect((await rig.service.client.operations.plan({ spec })).hosts).toHaveLength(count),
    );
  };
  await rig.cluster("small", { inventory: largeInventory(3) });
  await rig.cluster("padded", { inventory: `${"# padding\n".repeat(20_000)}${largeInventory(3)}` });
  const times = await inTurns(5, { ours: planFor(5000), baseline: planFor(500) });
  record("Dry run, 5,000 hosts beside 500", { ...times, unit: "ms", atMost: 12 });
});
