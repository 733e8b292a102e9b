import { on } from "node:events";
import { existsSync, mkdirSync, readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startWorkers } from "../../../workers/start.ts";
import { artifactObjectsIn } from "../../support/archived-logs.ts";
import { eventually } from "../../support/beacon.ts";
import { openInProcess, testClock } from "../../support/in-process.ts";
import { BASE_IMAGE, type Rig, shell, startRig } from "../../support/rig.ts";
import { listIn, testbedEnv } from "../../support/testbed.ts";

const HOUR_MS = 3_600_000;

export function restarts(runner: "local" | "kubernetes") {
  let rig: Rig;
  beforeAll(async () => {
    rig = await startRig(runner, ["--api-only", "--max-running", "2"]);
  });
  afterAll(() => rig.stop());
  /** A worker that can be killed. */
  async function addWorkerProcess() {
    const worker = await rig.service.addWorker();
    onTestFinished(() => worker.stop());
    return worker;
  }
  /** A worker in this process. */
  async function addWorker({ hoursAhead = 0 } = {}) {
    const { namespace, service } = rig;
    if (namespace) vi.stubEnv("KUBECONFIG", testbedEnv.KUBECONFIG);
    const flags = {
      dataDir: service.dataDir,
      runner,
      probeSeconds: "0",
      maxRunning: "2",
      ...(namespace && { jobNamespace: namespace, defaultImage: BASE_IMAGE }),
    };
    const worker = await openInProcess(flags, testClock(hoursAhead * HOUR_MS)).finally(() => vi.unstubAllEnvs());
    onTestFinished(() => worker.shutdown.run());
    await startWorkers(worker);
  }
  /** Asks the runner's own evidence, with no service alive. */
  async function hasExited(name: string) {
    if (rig.namespace) {
      const pods = await listIn(rig.namespace, "pods");
      return pods.some(({ metadata, status }) => metadata?.name?.startsWith(`${name}-`) && status?.phase === "Failed");
    }
    const folder = join(rig.service.dataDir, "attempts");
    return readdirSync(folder).some((id) => id.startsWith(`${name}-`) && existsSync(join(folder, id, "result")));
  }

  test("after a worker is killed, the next adopts the same attempt, and each line is stored once", async () => {
    const { beacon } = rig;
    const first = await addWorkerProcess();
    await rig.cluster("adopt");
    await rig.submit("adopt", {
      cluster: "adopt",
      ...shell(`seq 1 5000\n${beacon.step("adopt-1")}\nseq 5001 10000\n${beacon.step("adopt-2")}\nseq 10001 15000`),
    });
    const { jobRef } = await rig.reaches("adopt", { phase: "Running" });
    await eventually(async () => expect(await rig.output("adopt")).toMatch(/\n5000\n$/));
    await first.stop("SIGKILL");
    beacon.answer("adopt-1", 0);
    await beacon.arrival("adopt-2");

    await addWorker();
    await eventually(async () => expect(await rig.output("adopt")).toMatch(/\n10000\n$/));
    beacon.answer("adopt-2", 0);
    const status = await rig.ended("adopt");
    expect([status.phase, status.attempt, status.jobRef]).toEqual(["Succeeded", 1, jobRef]);
    expect(await rig.output("adopt", "?follow=true")).toBe(
      Array.from({ length: 15_000 }, (_, index) => `${index + 1}\n`).join(""),
    );
    expect(beacon.seen("adopt")).toEqual(["adopt-1", "adopt-2"]);
  });

  test("a worker that is killed while it takes the artifacts loses none, and leaves no orphan", async () => {
    const first = await addWorkerProcess();
    const archive = join(rig.service.dataDir, "logs");
    await rig.cluster("midway");
    const action = `head -c 60000000 /dev/zero >"$ARTIFACTS_DIR/large"; ${rig.beacon.step("midway")}`;
    await rig.submit("midway", { cluster: "midway", ...shell(action) });
    await rig.beacon.arrival("midway");
    mkdirSync(archive, { recursive: true });
    const watcher = watch(archive);
    onTestFinished(() => watcher.close());
    rig.beacon.answer("midway", 0);
    // It dies as it begins the first of 15 parts.
    for await (const [, name] of on(watcher, "change")) if (name.endsWith(".artifact")) break;
    await first.stop("SIGKILL");
    const orphans = artifactObjectsIn(archive, "midway");
    expect([(await rig.status("midway")).phase, await rig.artifacts("midway")]).toEqual(["Running", []]);

    await addWorker();
    expect(await rig.ended("midway")).toMatchObject({ phase: "Succeeded", attempt: 1 });
    expect((await rig.download("midway", "large")).equals(Buffer.alloc(60_000_000))).toBe(true);
    await addWorker({ hoursAhead: 1 });
    await eventually(() =>
      expect(artifactObjectsIn(archive, "midway").filter((name) => orphans.includes(name))).toEqual([]),
    );
    expect(artifactObjectsIn(archive, "midway")).toHaveLength(15);
  });

  test("an attempt that ends while the service is dead gets its true result, and its own end time", async () => {
    const worker = await addWorkerProcess();
    await rig.cluster("meanwhile");
    await rig.submit("meanwhile", {
      cluster: "meanwhile",
      ...shell(rig.beacon.step("meanwhile")),
      failureHook: [shell(rig.beacon.step("meanwhile-last"))],
    });
    await rig.beacon.arrival("meanwhile");
    await Promise.all([worker.stop("SIGKILL"), rig.service.halt("SIGKILL")]);
    rig.beacon.answer("meanwhile", 5);
    await rig.beacon.arrival("meanwhile-last");
    rig.beacon.answer("meanwhile-last", 0);
    await expect.poll(() => hasExited("meanwhile")).toBe(true);

    await rig.service.resume();
    const returned = Date.now();
    await addWorker();
    const status = await rig.ended("meanwhile");
    expect(status).toMatchObject({ phase: "Failed", reason: "StepFailed", exitCode: 5, attempt: 1 });
    expect(Date.parse(status.endTime ?? "")).toBeLessThan(returned);
  });

  test("workers that are down past a night job's startDeadline do not run it in the morning", async () => {
    await rig.cluster("night");
    const deadline = Date.now() + HOUR_MS;
    await rig.submit("night", {
      cluster: "night",
      startDeadline: new Date(deadline).toISOString(),
      ...shell(rig.beacon.step("night")),
    });
    await addWorker({ hoursAhead: 8 });
    expect(await rig.ended("night")).toMatchObject({ phase: "Failed", reason: "Expired" });
    expect(rig.beacon.seen("night")).toEqual([]);
  });

  test("no more attempts run at once than the fleet's limit, and a busy cluster does not starve a waiting one", async () => {
    const { beacon } = rig;
    await Promise.all([addWorkerProcess(), addWorker()]);
    const submit = (name: string) => rig.submit(name, { cluster: name.slice(0, 7), ...shell(beacon.step(name)) });
    for (const cluster of ["fleet-a", "fleet-b", "fleet-c"]) await rig.cluster(cluster);
    for (const name of ["fleet-a1", "fleet-a2", "fleet-b1"]) await submit(name);
    await Promise.all([beacon.arrival("fleet-a1"), beacon.arrival("fleet-b1")]);
    await submit("fleet-c1");
    await rig.reaches("fleet-c1", { phase: "Queued", reason: "WaitingForCapacity" });

    beacon.answer("fleet-a1", 0);
    await beacon.arrival("fleet-c1");
    await rig.reaches("fleet-a2", { phase: "Queued", reason: "WaitingForCapacity" });
    for (const name of ["fleet-a2", "fleet-b1", "fleet-c1"]) beacon.answer(name, 0);
    for (const name of ["fleet-a2", "fleet-b1", "fleet-c1"]) expect((await rig.ended(name)).phase).toBe("Succeeded");
  });
}
