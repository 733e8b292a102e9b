// Changes that go on at another time, or in another installation. The services run in the test's process.
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import * as offers from "../../../src/fleet/changes/offers.ts";
import type { ClusterChange } from "../../../src/fleet/changes/status.ts";
import { KEY, scratchRedis, site } from "../../admin/site.ts";
import { eventually } from "../../support/beacon.ts";
import { folderOf, writeFiles } from "../../support/folder.ts";
import { testClock } from "../../support/in-process.ts";
import { caller } from "../../support/service.ts";
import { createStandIn, inventoryOf, ONE_NODE, PATIENCE_MS } from "./stand-in.ts";

const HOUR_MS = 3600_000;

let standIn: Awaited<ReturnType<typeof createStandIn>>;
beforeAll(async () => {
  standIn = await createStandIn();
  writeFiles(standIn.installerDir, { "facts.yml": "[]\n" });
  vi.stubEnv("PATH", standIn.env.PATH);
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await standIn.close();
});

type Call = ReturnType<typeof caller>;

async function newSite() {
  const { url } = await scratchRedis();
  return site({
    CLUSTEROPS_ENCRYPTION_KEY: KEY,
    CLUSTEROPS_REDIS_URL: url,
    CLUSTEROPS_LOG_ARCHIVE: folderOf(),
    CLUSTEROPS_INSTALLER_DIR: standIn.installerDir,
  });
}

/** The change has its cluster's name. */
async function start(call: Call, name: string, cluster: object, change: object) {
  standIn.world(name).install("1.33.2", ONE_NODE);
  const inventory = inventoryOf(name, ONE_NODE, { kube_version: "1.33.2" });
  const body = [
    { kind: "Cluster", metadata: { name }, spec: { inventory, ...cluster } },
    { kind: "ClusterChange", metadata: { name }, spec: { cluster: name, acknowledge: ["DownloadMissing"], ...change } },
  ];
  const { status, text } = await call("POST", "/apply", { body });
  expect(status, text).toBe(200);
}

function expectStatus(call: Call, name: string, wanted: object) {
  return eventually(async () => {
    const { status }: ClusterChange = (await call("GET", `/changes/${name}`)).body;
    expect(status, status.message).toMatchObject(wanted);
    return status;
  }, PATIENCE_MS);
}

test("a change ends its stage when the window closes, and looks again before it goes on in the next", {
  timeout: PATIENCE_MS,
}, async () => {
  const [clock, world] = [testClock(), standIn.world("nightly")];
  const { call } = await (await newSite()).open({}, clock.now);
  const timeIn = (hours: number) => new Date(Date.now() + hours * HOUR_MS).toISOString().slice(11, 16);
  const maintenance = { windows: [{ start: timeIn(-1), end: timeIn(1) }] };
  const upgrade = world.hold("upgrade-cluster.yml");
  await start(call, "nightly", { maintenance }, { kubeVersion: "1.33.7", renewCertificates: true });
  await upgrade.reached();
  clock.offsetMs = 2 * HOUR_MS;
  await upgrade.release();
  const stages = ["Succeeded", "Succeeded", "Succeeded", "Pending"].map((phase) => ({ phase }));
  await expectStatus(call, "nightly", { phase: "Running", reason: "OutsideMaintenanceWindow", stages });

  clock.offsetMs = 24 * HOUR_MS;
  const status = await expectStatus(call, "nightly", { phase: "Succeeded" });
  expect(status.stages.slice(3).map(({ type }) => type)).toEqual(["Preflight", "RenewCertificates"]);
  expect(world.work()).toEqual(["upgrade-cluster.yml cp1 1.33.7", "renew-certificates.yml cp1"]);
});

test("a change downloads once it is approved and before its window, and gathers facts once for a hop", {
  timeout: PATIENCE_MS,
}, async () => {
  const [clock, world] = [testClock(), standIn.world("ahead")];
  const { call, url } = await (await newSite()).open({}, clock.now);
  const timeIn = (hours: number) => new Date(Date.now() + hours * HOUR_MS).toISOString().slice(11, 16);
  const cluster = {
    inventory: inventoryOf("ahead", {}, { kube_version: "1.33.2" }),
    maintenance: { windows: [{ start: timeIn(2), end: timeIn(4) }] },
    protection: { actions: ["upgrade-cluster.yml"] },
  };
  const hostsOf = (name: string) => world.runs().flatMap(({ playbook, hosts }) => (playbook === name ? [hosts] : []));
  world.install("1.33.2");
  await start(call, "ahead", cluster, { kubeVersion: "1.33.7", acknowledge: [] });
  await expectStatus(call, "ahead", { reason: "AwaitingApproval" });
  expect(hostsOf("prefetch.yml")).toEqual([]);

  const { body } = await call("POST", "/tokens", {
    body: { spec: { user: "second", role: "admin", namespaces: ["default"] } },
  });
  expect((await caller(url, body.status.token)("POST", "/changes/ahead/approve")).status).toBe(200);
  await expectStatus(call, "ahead", { reason: "OutsideMaintenanceWindow" });
  expect([hostsOf("prefetch.yml"), world.work()]).toEqual([[["cp1", "w1"]], []]);

  clock.offsetMs = 3 * HOUR_MS;
  await expectStatus(call, "ahead", { phase: "Succeeded" });
  expect(world.work()).toEqual(["upgrade-cluster.yml cp1 1.33.7", "upgrade-cluster.yml w1 1.33.7"]);
  expect([hostsOf("prefetch.yml").length, hostsOf("facts.yml").length]).toEqual([1, 1]);
});

test("a service with no archive refuses a plan that takes a snapshot, as soon as it knows that plan", {
  timeout: PATIENCE_MS,
}, async () => {
  const { call } = await (await newSite()).open({ logArchive: "none" });
  await start(call, "bare", {}, { kubeVersion: "1.33.7" });
  // It was planned as an install, which takes no snapshot.
  const { stages } = await expectStatus(call, "bare", { phase: "Halted", reason: "NoArchive" });
  expect(stages.flatMap(({ operations }) => operations)).toEqual([expect.stringContaining("preflight")]);
  await call("POST", "/changes/bare/cancel");

  const body = { spec: { cluster: "bare", kubeVersion: "1.33.7" } };
  const errors = [{ code: "NoArchive", message: expect.stringContaining("--log-archive") }];
  expect((await call("POST", "/changes?dryRun=true", { body })).body).toMatchObject({ outcome: "blocked", errors });
  expect(await call("POST", "/changes", { body })).toMatchObject({ status: 422, body: { errors } });
});

test("each hop runs in an image that offers it, which then becomes the cluster's, under one approval", {
  timeout: PATIENCE_MS,
}, async () => {
  // The local runner has one installer. This lets the planner choose among images, which that runner then ignores.
  const { offersFor } = offers;
  const spy = vi
    .spyOn(offers, "offersFor")
    .mockImplementation((engine, ...rest) =>
      offersFor({ ...engine, settings: { ...engine.settings, runner: "kubernetes" } }, ...rest),
    );
  onTestFinished(() => spy.mockRestore());
  const { call, url } = await (await newSite()).open({ ignoreImage: "true" });
  const imageOf = (tag: string) => `registry.example/spray-job:${tag}`;
  const manifests = Object.entries({ old: "1.33.2", middle: "1.33.7", new: "1.34.3" }).map(([name, version]) => ({
    kind: "Manifest",
    metadata: { name },
    spec: { kubeanVersion: name, components: [{ name: "kube", versionRange: [version] }] },
  }));
  expect((await call("POST", "/apply", { body: manifests })).status).toBe(200);
  const cluster = { image: imageOf("old"), protection: { actions: ["upgrade-cluster.yml"] } };
  const gate = { actionType: "shell", action: "true" };
  standIn.world("images").fail("upgrade-cluster.yml", { version: "1.34.3" });
  await start(call, "images", cluster, { kubeVersion: "1.34.3", via: ["1.33.7"], gate, acknowledge: [] });
  await expectStatus(call, "images", { reason: "AwaitingApproval" });
  const spec = { user: "approver", role: "admin" };
  const approver = caller(url, (await call("POST", "/tokens", { body: { spec } })).body.status.token);
  expect((await approver("POST", "/changes/images/approve")).status).toBe(200);
  await expectStatus(call, "images", { phase: "Halted", reason: "StageFailed" });
  const clusterImage = async () => (await call("GET", "/clusters/images")).body.spec.image;
  expect(await clusterImage()).toBe(imageOf("middle"));

  await call("POST", "/changes/images/retry");
  const { stages } = await expectStatus(call, "images", { phase: "Succeeded" });
  expect(await clusterImage()).toBe(imageOf("new"));
  const specs = await Promise.all(
    stages
      .flatMap(({ operations }) => operations)
      .map(async (name) => (await call("GET", `/operations/${name}`)).body.spec),
  );
  const imagesOf = (action: string) => specs.flatMap((each) => (each.action === action ? each.image : []));
  for (const action of ["downloads", "upgrade-cluster.yml"])
    expect(imagesOf(action), action).toEqual(["middle", "new", "new"].map(imageOf));
  expect(stages.filter(({ type }) => type === "Preflight")).toHaveLength(2);
});

test("a halted change is held for an admin after a restore or an import, and then does only what is left", {
  timeout: PATIENCE_MS,
}, async () => {
  const [old, restored, imported] = await Promise.all([newSite(), newSite(), newSite()]);
  const [world, folder] = [standIn.world("moved"), folderOf()];
  const first = await old.open();
  world.fail("health.yml");
  await start(first.call, "moved", {}, { renewCertificates: true, kubeVersion: "1.33.2" });
  await expectStatus(first.call, "moved", { phase: "Halted", reason: "GateFailed" });
  expect(await old.cli(["backup", join(folder, "backup")])).toMatchObject({ code: 0 });
  expect(await old.cli(["export", join(folder, "export"), "--url", first.url])).toMatchObject({ code: 0 });
  await first.stop();
  expect(await restored.cli(["restore", join(folder, "backup")])).toMatchObject({ code: 0 });
  const fresh = await imported.open();
  expect(await imported.cli(["import", join(folder, "export"), "--url", fresh.url])).toMatchObject({ code: 0 });

  for (const { call, url } of [await restored.open(), fresh]) {
    await expectStatus(call, "moved", { phase: "Paused", reason: "Restored" });
    const spec = { user: "operator", namespaces: ["default"], role: "operator", grants: ["variables"] };
    const operator = caller(url, (await call("POST", "/tokens", { body: { spec } })).body.status.token);
    expect((await operator("POST", "/changes/moved/resume")).status).toBe(403);
    expect((await operator("POST", "/changes/moved/retry")).body.code).toBe("NotRetryable");
    expect((await call("POST", "/changes", { body: { spec: { cluster: "moved" } } })).body.code).toBe(
      "ChangeInProgress",
    );
    expect((await call("POST", "/changes/moved/resume")).body.status).toMatchObject({ reason: "GateFailed" });
    await operator("POST", "/changes/moved/retry");
    await expectStatus(call, "moved", { phase: "Succeeded" });
  }
  expect(world.work()).toEqual(["renew-certificates.yml cp1"]);
  expect(world.runs().filter(({ playbook }) => playbook === "health.yml")).toHaveLength(3);
});
