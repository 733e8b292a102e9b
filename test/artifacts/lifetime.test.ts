// What becomes of artifacts when the archive, the limits or the retention have a say.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { issue } from "../access/team.ts";
import { addClusters, site, submit } from "../admin/site.ts";
import { kubeconfigWith, RUNNER_RULES } from "../runners/service-account.ts";
import { artifactObjectsIn } from "../support/archived-logs.ts";
import { eventually } from "../support/beacon.ts";
import { makeDataFolder, removeDataFolder } from "../support/data-folder.ts";
import { folderOf } from "../support/folder.ts";
import { BASE_IMAGE, type Rig, shell, startRig } from "../support/rig.ts";
import { createNamespace, deleteNamespace, hasTestbed } from "../support/testbed.ts";

const leave = (text: string, name = "etcd.db") => shell(`echo ${text} >"$ARTIFACTS_DIR/${name}"`);
const taking = (operation: string, path = "etcd.db") => ({
  artifacts: [{ operation, path }],
  ...shell(`cat "$INPUTS_DIR/${path}"`),
});

describe("with an archive", () => {
  let rig: Rig;
  const volume = makeDataFolder();
  const archive = join(volume, "archive");
  const paths = async (name: string) => (await rig.artifacts(name)).map(({ path }) => path);
  beforeAll(async () => {
    mkdirSync(archive);
    const limits = ["--retention", "1", "--artifact-retention", "2", "--artifact-retry-seconds", "3"];
    rig = await startRig("local", ["--log-archive", archive, "--stop-grace-seconds", "1", ...limits]);
    await Promise.all(["a", "b", "c", "paused"].map((name) => rig.cluster(name, { paused: name === "paused" })));
  });
  afterAll(async () => {
    await rig.stop();
    await removeDataFolder(volume);
  });

  test("they outlive their operations, expire by count unless needed, and go with their cluster", async () => {
    const run = (number: number) => rig.run(`old-${number}`, { cluster: "a", ...leave(`v202${number}`) });
    await run(1);
    await rig.submit("reader", { cluster: "paused", ...taking("old-1") });
    for (const number of [2, 3, 4]) await run(number);
    await eventually(async () => expect(await paths("old-2")).toEqual([]));
    await eventually(async () => expect((await rig.call("GET", "/operations/old-3")).body.code).toBe("Pruned"));
    expect(String(await rig.download("old-3", "etcd.db"))).toBe("v2023\n");
    for (const [action, status] of [
      [leave("v2023"), 200],
      [shell("true"), 403],
    ] as const) {
      const operator = await issue(rig.service, { role: "operator", allow: { actions: [action] } });
      expect((await operator("GET", "/operations/old-3/artifacts/etcd.db")).status).toBe(status);
    }
    for (const path of ["/operations/old-1/artifacts", "/operations/old-1", "/clusters/a"])
      expect((await rig.call("DELETE", path)).body, path).toMatchObject({
        code: "InUse",
        detail: expect.stringContaining("reader"),
      });

    await rig.patch("/clusters/paused", { spec: { paused: false } });
    await rig.ended("reader");
    expect(await rig.output("reader")).toBe("v2021\n");
    await rig.call("DELETE", "/operations/old-3");
    await eventually(() => expect(artifactObjectsIn(archive, "old-3")).toEqual([]));
    expect(artifactObjectsIn(archive, "old-4")).toHaveLength(1);
    await rig.call("DELETE", "/clusters/a");
    await eventually(() => expect(artifactObjectsIn(archive, "old-")).toEqual([]));
  });

  test("an input's content is part of the digest, and its source is not", async () => {
    const digests: string[] = [];
    for (const [index, text] of ["same", "same", "other"].entries()) {
      await rig.run(`source-${index}`, { cluster: "b", ...leave(text) });
      const body = { spec: { cluster: "b", ...taking(`source-${index}`) } };
      digests.push((await rig.call("POST", "/operations?dryRun=true", { body })).body.digest);
    }
    expect(digests.map((digest) => digests.indexOf(digest))).toEqual([0, 0, 2]);
  });

  test("what a carried step left stays listed and protected after its operation is pruned", async () => {
    await rig.cluster("d");
    const spec = { cluster: "d", preHook: [leave("snapshot")], ...shell(rig.beacon.step("carried")) };
    rig.beacon.answer("carried", 1, 0, 1, 1, 1);
    const retry = { limit: 1, backoffSeconds: 0, from: "failedStep" };
    expect(await rig.run("carried", { ...spec, retry })).toMatchObject({ phase: "Succeeded", attempt: 2 });
    for (const number of [1, 2, 3]) await rig.run(`failed-${number}`, spec);
    await eventually(async () => expect(await paths("failed-1")).toEqual([]));
    expect(String(await rig.download("carried", "etcd.db"))).toBe("snapshot\n");
  });

  test("a damaged object is neither downloaded nor given to a step", async () => {
    await rig.run("damaged", { cluster: "c", ...leave("whole") });
    const file = join(archive, artifactObjectsIn(archive, "damaged")[0] ?? "");
    writeFileSync(file, readFileSync(file).reverse());
    const cause = expect.stringContaining("is damaged in the archive");
    expect(await rig.call("GET", "/operations/damaged/artifacts/etcd.db")).toMatchObject({
      status: 409,
      body: { code: "ArtifactUnreadable", detail: cause },
    });
    expect(await rig.run("misled", { cluster: "c", ...taking("damaged") })).toMatchObject({
      phase: "Failed",
      reason: "InputsNotDelivered",
      message: cause,
      steps: [{ phase: "Skipped" }],
    });
  });

  test.each([
    ["many", 'for n in {1..1001}; do : >"$ARTIFACTS_DIR/$n"; done', "more than 1000 files"],
    ["large", 'truncate -s 17G "$ARTIFACTS_DIR/sparse"', "are 17 GiB, and the limit is 16 GiB"],
  ])("files that are too %s fail the attempt", async (name, action, cause) => {
    expect(await rig.run(name, { cluster: "c", ...shell(action) })).toMatchObject({
      phase: "Failed",
      reason: "ArtifactsNotKept",
      message: expect.stringContaining(cause),
    });
  });

  test("an archive that stays away fails the attempt, whose steps are not repeated", async () => {
    renameSync(archive, `${archive}.away`);
    onTestFinished(() => renameSync(`${archive}.away`, archive));
    const retry = { limit: 1, backoffSeconds: 0 };
    expect(await rig.run("away", { cluster: "c", retry, ...leave("lost") })).toMatchObject({
      phase: "Failed",
      reason: "ArtifactsNotKept",
      message: expect.stringContaining("archive is unavailable"),
      attempt: 1,
      steps: [{ phase: "Succeeded" }],
    });
  });

  test("an attempt that is stopped before a worker takes its files says so, and is not repeated", async () => {
    await rig.cluster("e");
    const action = `${leave("x").action}; ${rig.beacon.step("unattended")}`;
    await rig.submit("unattended", { cluster: "e", retry: { limit: 1, backoffSeconds: 0 }, ...shell(action) });
    await rig.beacon.arrival("unattended");
    await rig.service.halt();
    rig.beacon.answer("unattended", 0);
    const attempts = join(rig.service.dataDir, "attempts");
    const folder = join(attempts, readdirSync(attempts).find((name) => name.startsWith("unattended")) ?? "");
    await eventually(() => expect(readFileSync(join(folder, "summary"), "utf8")).toContain("artifacts"));
    // The supervisor stops the attempt as it would at a deadline.
    writeFileSync(join(folder, "stop"), "");
    await eventually(() => expect(readdirSync(folder)).toContain("result"));
    await rig.service.resume();
    expect(await rig.ended("unattended")).toMatchObject({
      phase: "Failed",
      attempt: 1,
      steps: [{ phase: "Succeeded" }],
      message: expect.stringContaining("Its artifacts could not be kept. It ended before a worker could take them."),
    });
  });
});

test("with no archive, only an attempt that leaves a file fails for it, and a step's failure comes first", async () => {
  const { client } = await site().open({ logArchive: "none" });
  await addClusters(client, "a");
  const run = async (name: string, action: string) => {
    await submit(client, name, "a", action);
    return (await client.operations.wait(name)).status;
  };
  const cause = "It left etcd.db, and the service has no archive. Start it with --log-archive.";
  expect(await run("empty", 'mkdir -p "$CONF_DIR/artifacts/folder"')).toMatchObject({ phase: "Succeeded" });
  expect(await run("left", leave("x").action)).toMatchObject({
    reason: "ArtifactsNotKept",
    message: `Its artifacts could not be kept. ${cause}`,
  });
  const both = await run("both", `${leave("x").action}; exit 3`);
  expect(both).toMatchObject({ phase: "Failed", reason: "StepFailed", exitCode: 3 });
  expect(both.message).toMatch(/failed with exit code 3\. Its artifacts could not be kept/);
});

test.skipIf(!hasTestbed)("a worker that may not exec in pods says so, and stops the pod", async () => {
  const namespace = await createNamespace();
  onTestFinished(() => deleteNamespace(namespace));
  const rules = RUNNER_RULES.filter(({ resources }) => !resources?.includes("pods/exec"));
  const KUBECONFIG = join(folderOf({ config: await kubeconfigWith(namespace, rules) }), "config");
  const flags = ["--runner", "kubernetes", "--job-namespace", namespace, "--default-image", BASE_IMAGE];
  const { client } = await site({ KUBECONFIG }).serve([...flags, "--stop-grace-seconds", "1"]);
  await client.clusters.create({ metadata: { name: "a" }, spec: {} });
  await submit(client, "forbidden", "a", leave("x").action);
  expect((await client.operations.wait("forbidden")).status).toMatchObject({
    phase: "Failed",
    reason: "ArtifactsNotKept",
    message: expect.stringMatching(/403 Forbidden.* needs get and create on pods\/exec\.$/),
  });
});
