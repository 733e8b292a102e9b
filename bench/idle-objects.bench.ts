import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { expect, test } from "vitest";
import { inSources, kubean, kubeanCluster, useSite } from "../test/custom-resources/site.ts";
import { eventually } from "../test/support/beacon.ts";
import { record, upTo } from "./support/figures.ts";
import { NO_OP } from "./support/fleet.ts";
import { residentMebibytes } from "./support/machine.ts";

const [CLUSTERS, OPERATIONS] = [500, 4500];
const IDLE_MS = 120_000;

const site = useSite({ resyncSeconds: 30 });

/** The API server's own count of the writes that it was sent, whether or not they changed anything. */
async function writesToKubernetes() {
  const lines = (await site.plane.kubectl(["get", "--raw", "/metrics"])).split("\n");
  const writes = lines.filter(
    (line) =>
      /^apiserver_request_total\{.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line) &&
      /group="(kubean|clusterops)\.io"|resource="(events|secrets|configmaps)"/.test(line),
  );
  return writes.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

test("5,000 idle objects", async () => {
  const { service, call } = site.rig;
  const versionInRedis = async () => Number((await call("GET", "/clusters?limit=1")).body.resourceVersion);
  await service.halt();
  const [hosts, vars, { spec }] = kubeanCluster("shared");
  await site.create(hosts, vars);
  await pLimit(8).map(upTo(CLUSTERS), (number) => site.create(kubean("Cluster", `edge-${number}`, spec)));
  await pLimit(8).map(upTo(OPERATIONS), async (number) => {
    const cluster = `edge-${number % CLUSTERS}`;
    const labels = { clusterName: cluster, hasCompleted: "done" };
    const operation = kubean("ClusterOperation", `done-${number}`, { cluster, ...NO_OP }, { labels });
    await site.create(operation);
    await site.setStatus(operation, { status: "Succeeded", jobRef: inSources(`kubean-done-${number}-job`) });
  });

  await service.resume();
  await eventually(
    async () => expect((await call("GET", "/operations?limit=1")).body.totalItems).toBe(OPERATIONS),
    900_000,
  );
  await eventually(async () => {
    const before = await writesToKubernetes();
    await sleep(10_000);
    expect(await writesToKubernetes()).toBe(before);
  }, 300_000);

  const [writes, version] = [await writesToKubernetes(), await versionInRedis()];
  expect(writes).toBeGreaterThan(CLUSTERS + OPERATIONS);
  await service.restart();
  await sleep(IDLE_MS);
  const measure = "a restart and two minutes with 5,000 idle objects";
  record(`Writes to Kubernetes, in ${measure}`, { ours: (await writesToKubernetes()) - writes, unit: "", atMost: 0 });
  record("Writes of resources in Redis, in the same time", {
    ours: (await versionInRedis()) - version,
    unit: "",
    atMost: 0,
  });
  record("The service's memory with those objects", { ours: residentMebibytes(service.pid()), unit: "MiB" });
});
