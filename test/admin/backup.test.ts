import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import type { Client } from "../../src/client/index.ts";
import { keys } from "../../src/store/keys.ts";
import { folderOf } from "../support/folder.ts";
import { addClusters, expectStatus, KEY, keepBusy, ledger, PASSWORD, scratchRedis, site, submit } from "./site.ts";

const refusal = (words: string) => ({ code: 1, stderr: expect.stringContaining(words) });

async function finishedState(client: Client) {
  const [operation, log] = [await client.operations.get("done"), await client.operations.log("done")];
  const { resourceVersion: _, ...metadata } = operation.metadata;
  return { operation: { ...operation, metadata }, log, secret: await client.secrets.get("login") };
}

describe("backup and restore", () => {
  it("brings everything back on a new machine, and starts nothing until it is resumed", async () => {
    const [old, fresh, steps, file] = [site(), site(), ledger(), join(folderOf(), "backup")];
    const first = await old.open();
    await addClusters(first.client, "idle", "busy", "churn");
    await first.client.secrets.create({ metadata: { name: "login" }, stringData: { password: PASSWORD } });
    await submit(first.client, "done", "idle", `seq 200000; echo 'größe ✓'; echo ${PASSWORD} >"$ARTIFACTS_DIR/key"`);
    await submit(first.client, "running", "busy", `${steps.note("running")}; ${steps.wait("running")}`);
    await submit(first.client, "queued", "busy", steps.note("queued"));
    await submit(first.client, "behind", "busy", steps.note("behind"), { after: ["queued"] });
    await first.client.operations.wait("done");
    await expectStatus(first.client, "running", { phase: "Running" });
    const before = await finishedState(first.client);
    const stopLoad = keepBusy(async (round) => {
      await submit(first.client, `churn-${round}`, "churn", "echo churn");
      await first.client.operations.wait(`churn-${round}`);
    });
    expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
    await stopLoad();
    const { resourceVersion } = await first.client.operations.list();
    await first.stop();
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(gunzipSync(readFileSync(file)).toString()).not.toContain(PASSWORD);

    expect(await fresh.cli(["restore", file])).toMatchObject(refusal("There is no encryption key"));
    copyFileSync(join(old.dataDir, "encryption-key"), join(fresh.dataDir, "encryption-key"));
    expect(await fresh.cli(["restore", file, "--log-archive", "none"])).toMatchObject(refusal("there is no archive"));
    expect(readdirSync(fresh.dataDir)).toEqual(["encryption-key"]);
    expect(await fresh.cli(["restore", file])).toMatchObject({ code: 0 });
    const { client, call } = await fresh.open();
    expect((await call("GET", "/operations/done/artifacts/key")).text).toBe(`${PASSWORD}\n`);
    expect(await finishedState(client)).toEqual(before);
    const again = await call("POST", "/operations?dryRun=true", { body: { spec: before.operation.spec } });
    expect(again.body.digest).toBe(before.operation.status.digest);
    for (const version of [resourceVersion, "1"]) {
      expect((await call("GET", `/operations?watch=true&resourceVersion=${version}`)).status).toBe(410);
    }

    await expectStatus(client, "running", { phase: "Lost", reason: "UnseenSinceRestore" });
    expect(await fresh.cli(["resume", "running"])).toMatchObject(refusal("not held"));
    steps.letGo("running");
    await client.operations.resolve("running", { outcome: "Succeeded" });
    await submit(client, "new", "busy", steps.note("new"));
    // The worker has been through the whole lane by the time that it says this of the last in line.
    await expectStatus(client, "new", { phase: "Queued", reason: "WaitingForLane" });
    for (const name of ["queued", "behind"]) await expectStatus(client, name, { phase: "Queued", reason: "Restored" });
    expect(steps.starts()).toEqual(["running"]);

    expect(await fresh.cli(["resume", "--all"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("behind resumed"),
    });
    await expectStatus(client, "new", { phase: "Succeeded" });
    expect(steps.starts()).toEqual(["running", "queued", "behind", "new"]);
  });

  it("adopts what still runs when only Redis was lost, and holds its automatic retry", async () => {
    const [lost, empty] = await Promise.all([scratchRedis(), scratchRedis()]);
    const [machine, steps, file] = [site({ CLUSTEROPS_ENCRYPTION_KEY: KEY }), ledger(), join(folderOf(), "backup")];
    const first = await machine.open({ redisUrl: lost.url });
    await addClusters(first.client, "one", "two");
    const action = `${steps.note("flaky")}; echo before; ${steps.wait("flaky")}; echo after; false`;
    await submit(first.client, "flaky", "one", action, { retry: { limit: 1, backoffSeconds: 0 } });
    await first.client.clusters.patch("two", { spec: { paused: true } });
    await submit(first.client, "late", "two", `${steps.note("late")}; ${steps.wait("late")}`);
    await expect.poll(() => first.client.operations.log("flaky")).toContain("before");
    expect(await machine.cli(["backup", file, "--redis-url", lost.url])).toMatchObject({ code: 0 });
    await first.client.clusters.patch("two", { spec: { paused: false } });
    await expect.poll(steps.starts).toEqual(["flaky", "late"]);
    await first.stop();

    expect(await machine.cli(["restore", file, "--redis-url", empty.url])).toMatchObject({ code: 0 });
    const { client } = await machine.open({ redisUrl: empty.url });
    await expectStatus(client, "flaky", { phase: "Running" });
    steps.letGo("flaky");
    await expectStatus(client, "flaky", { phase: "Queued", reason: "Restored", attempt: 2 });
    await expect.poll(() => client.operations.log("flaky", { attempt: 1 })).toMatch(/started\nbefore\nafter\n/);

    // It began after the backup, so resuming it finds that run, and starts no other.
    await client.clusters.patch("two", { spec: { paused: false } });
    await client.operations.resume("late");
    await expectStatus(client, "late", { phase: "Running" });
    steps.letGo("late");
    await expectStatus(client, "late", { phase: "Succeeded" });
    expect(steps.starts()).toEqual(["flaky", "late"]);

    await client.operations.resume("flaky");
    await expectStatus(client, "flaky", { phase: "Failed", attempt: 2 });
    expect(steps.starts()).toEqual(["flaky", "late", "flaky"]);
  });

  it("starts nothing on a cluster while something that began after the backup still runs there", async () => {
    const [lost, empty] = await Promise.all([scratchRedis(), scratchRedis()]);
    const [machine, steps, file] = [site({ CLUSTEROPS_ENCRYPTION_KEY: KEY }), ledger(), join(folderOf(), "backup")];
    const first = await machine.open({ redisUrl: lost.url });
    await addClusters(first.client, "one", "two");
    expect(await machine.cli(["backup", file, "--redis-url", lost.url])).toMatchObject({ code: 0 });
    await submit(
      first.client,
      "stray",
      "one",
      `${steps.note("began")}; ${steps.wait("stray")}; ${steps.note("ended")}`,
    );
    await expect.poll(steps.starts).toEqual(["began"]);
    await first.stop();

    expect(await machine.cli(["restore", file, "--redis-url", empty.url])).toMatchObject({ code: 0 });
    const { client } = await machine.open({ redisUrl: empty.url });
    await submit(client, "next", "one", steps.note("next"));
    await submit(client, "beside", "two", steps.note("beside"));
    await expectStatus(client, "next", { phase: "Queued", message: expect.stringContaining("waits for stray-1-") });
    await expectStatus(client, "beside", { phase: "Succeeded" });
    steps.letGo("stray");
    await expectStatus(client, "next", { phase: "Succeeded" });
    expect(steps.starts()).toEqual(["began", "beside", "ended", "next"]);
  });

  it("refuses a bad file, a wrong key and a Redis in use, and never serves half a restore", async () => {
    const [source, target] = await Promise.all([scratchRedis(), scratchRedis()]);
    const machine = site({ CLUSTEROPS_ENCRYPTION_KEY: KEY, CLUSTEROPS_REDIS_URL: target.url });
    const folder = folderOf();
    const file = join(folder, "backup");
    expect(await machine.cli(["backup", file])).toMatchObject(refusal("No service has used"));
    const first = await machine.open({ apiOnly: true, redisUrl: source.url });
    await addClusters(first.client, "one");
    await machine.cli(["backup", file, "--redis-url", source.url]);
    expect(readdirSync(folder)).toEqual(["backup"]);

    const whole = readFileSync(file);
    const text = gunzipSync(whole).toString();
    const faults: [Buffer, string][] = [
      [whole.subarray(0, -20), "is damaged"],
      [gzipSync(text.replace(/.*\n$/, "")), "cut short"],
      [gzipSync(text.replace("default/one", "default/two")), "is damaged"],
      [gzipSync(text.replace(/.*index:clusters:all.*\n/, "")), "checksum does not match"],
      [gzipSync(text.replace('"format":1', '"format":99')), "Upgrade clusterops"],
    ];
    for (const [bytes, words] of faults) {
      writeFileSync(join(folder, "bad"), bytes);
      expect(await machine.cli(["restore", join(folder, "bad")])).toMatchObject(refusal(words));
    }
    expect(await machine.cli(["restore", file, "--encryption-key", `other-${KEY}`])).toMatchObject(
      refusal("another key"),
    );
    expect(await machine.cli(["restore", file, "--dry-run"])).toMatchObject({ code: 0 });
    expect(await target.redis.dbsize()).toBe(0);

    expect(await machine.cli(["restore", file, "--redis-url", source.url])).toMatchObject(
      refusal("in use by a service"),
    );
    await first.stop();
    expect(await machine.cli(["restore", file, "--redis-url", source.url])).toMatchObject(refusal("already holds"));

    // Taking a command away stops the restore part of the way through.
    await target.redis.acl("SETUSER", "default", "-zadd");
    expect(await machine.cli(["restore", file])).toMatchObject(refusal("NOPERM"));
    await target.redis.acl("SETUSER", "default", "+zadd");
    expect(await target.redis.exists(keys.record("clusters", { namespace: "default", name: "one" }))).toBe(1);
    expect(await machine.cli(["serve", "--port", "0"])).toMatchObject(refusal("restore that has not finished"));
    expect(await machine.cli(["restore", file])).toMatchObject({ code: 0 });
    const second = await machine.serve(["--api-only"]);
    expect((await second.client.clusters.list()).totalItems).toBe(1);

    // A service that was cut off while a restore began must not carry on when it is back.
    await target.redis.multi().client("KILL", "TYPE", "normal").set(keys.format, "restoring").exec();
    await expect.poll(() => second.child.exitCode).toBe(1);
  });
});
