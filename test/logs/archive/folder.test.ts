import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { folderStore } from "../../../src/platform/archive/folder.ts";
import { readConfig } from "../../../src/service/config.ts";
import { keys } from "../../../src/store/keys.ts";
import { addClusters, KEY, ledger, scratchRedis, site, submit } from "../../admin/site.ts";
import { archivedLogsIn } from "../../support/archived-logs.ts";
import { folderOf } from "../../support/folder.ts";
import { archiveContract } from "./contract.ts";
import { backlogOf, expectAllArchived, run, type Served } from "./site.ts";

const METRICS = { CLUSTEROPS_METRICS_PORT: "0", CLUSTEROPS_ENCRYPTION_KEY: KEY };

describe("logs in a folder", () => {
  archiveContract(() => {
    const folder = folderOf();
    return {
      blobStore: folderStore(folder, { isOwn: false }),
      list: async () => readdirSync(folder),
      get: async (name) => readFileSync(join(folder, name)),
    };
  });
});

async function everyRead({ call }: Served, name: string) {
  const queries = ["", "follow=true", "tail=3", "tail=0", "tail=99999", "offset=7", "offset=100000&follow=true"];
  const answers = await Promise.all(queries.map((query) => call("GET", `/operations/${name}/log?${query}`)));
  return answers.map(({ status, headers, text }) => ({ status, offset: headers.get("clusterops-log-offset"), text }));
}

describe("a service", () => {
  it("archives to its data folder what waited while that was off, and answers as before", async () => {
    const machine = site({ ...METRICS, CLUSTEROPS_MAX_LOG_BYTES: "200000" });
    const folder = join(machine.dataDir, "logs");
    const first = await machine.open({ logArchive: "none" });
    await addClusters(first.client, "one");
    // Each burst is stored before the next begins, so the second is dropped however the output is cut into chunks.
    const [steps, bursts] = [ledger(), ["head", "middle"]];
    const script = bursts.map((name) => `seq 50000; echo "${name} done"; ${steps.wait(name)}`).join("\n");
    await submit(first.client, "long", "one", `${script}\nseq 3; echo 'größe ✓'`);
    for (const name of bursts) {
      await expect.poll(() => first.client.operations.log("long", { tail: 1 })).toBe(`${name} done\n`);
      steps.letGo(name);
    }
    expect(await first.client.operations.log("long", { follow: true })).toContain("bytes are not kept");
    const before = await everyRead(first, "long");
    expect([await backlogOf(first), existsSync(folder)]).toEqual([{ unarchived: 1, loose: 0 }, false]);
    await first.stop();

    const second = await machine.open();
    await expectAllArchived(second);
    expect(await everyRead(second, "long")).toEqual(before);
    const [name, text] = archivedLogsIn(folder)[0] ?? ["", ""];
    expect(text).toContain("3\ngröße ✓\n");
    expect([folder, join(folder, name)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    await second.stop();

    const third = await machine.open({ logArchive: folderOf() });
    expect(await everyRead(third, "long")).toEqual(before);
    await third.call("DELETE", "/clusters/one");
    await expect.poll(() => backlogOf(third)).toEqual({ unarchived: 0, loose: 0 });
    expect(readdirSync(folder)).toEqual([]);
  });

  it("puts no log on its own disk when Redis is shared, and explains one that another process archived", async () => {
    const [{ url, redis }, shared] = [await scratchRedis(), folderOf()];
    const machine = site({ ...METRICS, CLUSTEROPS_REDIS_URL: url });
    const service = await machine.open();
    await addClusters(service.client, "one");
    const log = await run(service, "first", "echo hello");
    await run(service, "second", "true");
    expect(await redis.keys(keys.log("*"))).toHaveLength(2);
    expect((await machine.cli(["doctor", "--api-only"])).stdout).toMatch(/^ok +Finished logs stay in Redis.* 2\.$/m);

    const other = await site({ ...machine.env, CLUSTEROPS_LOG_ARCHIVE: shared }).open();
    await expectAllArchived(other);
    expect([readdirSync(shared).length, existsSync(join(machine.dataDir, "logs"))]).toEqual([2, false]);
    expect(await other.client.operations.log("first")).toBe(log);
    expect((await service.call("GET", "/operations/first/log")).body).toMatchObject({
      status: 503,
      code: "LogNotInArchive",
      detail: expect.stringContaining("this process has no archive"),
    });
    expect(await machine.cli(["doctor", "--api-only"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Give every process the same --log-archive"),
    });
  });

  it("carries an archived log through a backup and an export, or says why it cannot", async () => {
    const [{ url }, scratch] = [await scratchRedis(), folderOf()];
    const [volume, file] = [join(scratch, "volume"), join(scratch, "backup")];
    mkdirSync(volume);
    const old = site({ ...METRICS, CLUSTEROPS_REDIS_URL: url, CLUSTEROPS_LOG_ARCHIVE: volume });
    const first = await old.open();
    await addClusters(first.client, "one");
    const log = await run(first, "a", `seq 1000; echo 'größe ✓'; echo kept >"$ARTIFACTS_DIR/file"`);
    await expectAllArchived(first);
    expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
    const exported = (await first.call("GET", "/export")).text.trim().split("\n");
    const pieces = exported.map((line) => JSON.parse(line)).filter(({ path }) => path.endsWith("/a.attempt-1.log"));
    expect(pieces.map(({ text }) => text).join("")).toBe(log);

    renameSync(volume, `${volume}-unmounted`);
    expect((await first.call("GET", "/export")).status).toBe(503);
    const partial = ["backup", join(scratch, "partial")];
    expect(await old.cli(partial)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("add --without-archived-logs"),
    });
    expect(await old.cli([...partial, "--without-archived-logs"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("does not hold their bytes"),
    });
    expect((await old.cli(["doctor", "--api-only", "--log-archive", "none"])).stdout).toMatch(
      /^error +There is no archive to read artifacts from/m,
    );
    await first.stop();

    const fresh = site(METRICS);
    expect(await fresh.cli(["restore", file])).toMatchObject({ code: 0 });
    const second = await fresh.open();
    await expectAllArchived(second);
    expect(await second.client.operations.log("a")).toBe(log);
    const logs = archivedLogsIn(join(fresh.dataDir, "logs")).filter(([name]) => !name.endsWith(".artifact"));
    expect(logs.map(([, text]) => text)).toEqual([log]);
    expect((await second.call("GET", "/operations/a/artifacts/file")).text).toBe("kept\n");
  });
});

it.for<[NodeJS.ProcessEnv, string]>([
  [{ CLUSTEROPS_LOG_ARCHIVE: "s3://bucket" }, "--log-archive must be none, a folder"],
  [{ CLUSTEROPS_LOG_ARCHIVE: "off" }, "--log-archive must be none, a folder"],
  [{ CLUSTEROPS_LOG_ARCHIVE: "https://id:hunter2@s3.test/bucket" }, "a URL with no login"],
  [{ CLUSTEROPS_LOG_ARCHIVE: "https://s3.test/b", CLUSTEROPS_LOG_ARCHIVE_SECRET_KEY: "hunter2" }, "_ACCESS_KEY and"],
  [{ CLUSTEROPS_LOG_ARCHIVE_SECRET_KEY: "hunter2" }, "need the bucket's URL"],
])("refuses the settings %j", ([variables, complaint]) => {
  expect(() => readConfig({}, variables)).toThrow(complaint);
  expect(() => readConfig({}, variables)).not.toThrow("hunter2");
});
