import { expect, test } from "vitest";
import { inTurns, median, milliseconds, record, upTo } from "./support/figures.ts";
import { createClusters, NO_OP, rigFor, watchPhases } from "./support/fleet.ts";
import { atRandomMoment, bareNode } from "./support/machine.ts";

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

test("the command line", async () => {
  const rig = await rigFor("local");
  for (const cluster of await createClusters(rig, 20)) await rig.run(`${cluster}-run`, { cluster, ...NO_OP });
  const list = async () =>
    expect((await rig.service.cli(["get", "operations"])).stdout.match(/Succeeded/g)).toHaveLength(20);
  const times = await inTurns(20, { ours: afterAPause(() => milliseconds(list)), baseline: afterAPause(bareNode) });
  record("`clusterops get operations`, as a whole process", { ...times, unit: "ms", atMost: 5 });
});

/** Each version has other addresses, so that no round finds the last one's work in a cache. */
function inventoryOf(count: number, version: number): string {
  const names = upTo(count).map((number) => `node${number}`);
  const members = (hosts: string[]) => `      hosts:\n${hosts.map((name) => `        ${name}:\n`).join("")}`;
  const hosts = names.map((name, at) => {
    const address = `127.${version + 1}.${at >> 8}.${at & 255}`;
    return `    ${name}:\n      ansible_host: ${address}\n      ip: ${address}\n      ansible_user: ops\n`;
  });
  return `all:\n  hosts:\n${hosts.join("")}  children:
    kube_control_plane:\n${members(names.slice(0, 3))}    etcd:\n${members(names.slice(0, 3))}    kube_node:
${members(names)}    k8s_cluster:\n      children:\n        kube_control_plane:\n        kube_node:\n`;
}

test("a dry run on a large inventory", async () => {
  const rig = await rigFor("local", ["--api-only"]);
  let version = 0;
  const planFor = (count: number) => async () => {
    const cluster = `fleet-${++version}`;
    await rig.cluster(cluster, { inventory: inventoryOf(count, version) });
    await rig.service.restart();
    const spec = { cluster, actionType: "playbook", action: "cluster.yml" } as const;
    // A first request also pays for loading code.
    await rig.service.client.operations.plan({ spec: { cluster: "small", ...NO_OP } });
    return milliseconds(async () =>
      expect((await rig.service.client.operations.plan({ spec })).hosts).toHaveLength(count),
    );
  };
  await rig.cluster("small", { inventory: inventoryOf(3, 0) });
  const times = await inTurns(5, { ours: planFor(5000), baseline: planFor(500) });
  record("Dry run, 5,000 hosts beside 500", { ...times, unit: "ms", atMost: 12 });
});
