import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Redis } from "ioredis";
import { describe, expect, it } from "vitest";
import { Cipher } from "../../src/platform/secrets/cipher.ts";
import { artifactObjectsIn } from "../support/archived-logs.ts";
import { folderOf } from "../support/folder.ts";
import { addClusters, expectStatus, KEY, keepBusy, ledger, PASSWORD, scratchRedis, site, submit } from "./site.ts";

const NEW_KEY = `new-${KEY}`;

/** Looks at every value, so that a sealed one in a place that rotation does not know of is found. */
async function keysSealedUnder(redis: Redis, key: string) {
  const readers: Record<string, (name: string) => Promise<unknown>> = {
    string: (name) => redis.get(name),
    hash: (name) => redis.hgetall(name),
    stream: (name) => redis.xrange(name, "-", "+"),
  };
  const names = await redis.keys("*");
  const values = await Promise.all(names.map(async (name) => readers[await redis.type(name)]?.(name)));
  return names.filter((_, at) => JSON.stringify(values[at] ?? "").includes(`${new Cipher(key).keyId}:`));
}

describe("rotate-key", () => {
  it("seals everything again under load, and then the old key can go", async () => {
    const { redis, url } = await scratchRedis();
    const archive = folderOf();
    const machine = site({
      CLUSTEROPS_REDIS_URL: url,
      CLUSTEROPS_ENCRYPTION_KEY: NEW_KEY,
      CLUSTEROPS_LOG_ARCHIVE: archive,
    });
    const objects = () => artifactObjectsIn(archive).map((name) => [name, readFileSync(join(archive, name))]);
    const both = ["--other-encryption-keys", KEY];
    const first = await machine.open({ encryptionKey: KEY });
    await addClusters(first.client, "paused", "churn");
    await first.client.clusters.patch("paused", { spec: { paused: true } });
    const large = await first.client.configMaps.create({
      metadata: { name: "large" },
      data: { text: "x".repeat(20_000) },
    });
    const counters = Array.from({ length: 100 }, (_, at) => ({
      kind: "ConfigMap",
      metadata: { name: `count-${at}` },
      data: { round: "none" },
    }));
    await first.client.apply(counters);
    await submit(first.client, "frozen", "paused", `grep -q ${PASSWORD} "$CONF_DIR"/*`);
    const { spec, status } = await first.client.operations.get("frozen");
    await submit(first.client, "leaves", "churn", 'echo snapshot >"$ARTIFACTS_DIR/etcd.db"');
    await expectStatus(first.client, "leaves", { phase: "Succeeded" });
    const stored = objects();
    const refused = await machine.cli(["rotate-key", ...both]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("Not every process") });
    await first.stop();

    const second = await machine.open({ otherEncryptionKeys: KEY });
    expect((await machine.cli(["doctor", ...both])).stdout).toContain("still sealed under an earlier key");
    const stopOperations = keepBusy(async (round) => {
      await submit(second.client, `churn-${round}`, "churn", "true");
      expect((await second.client.operations.wait(`churn-${round}`)).status.phase).toBe("Succeeded");
    });
    const stopEdits = keepBusy((round) =>
      second.client.configMaps.patch(`count-${round % 100}`, { metadata: { labels: { [`round-${round}`]: "done" } } }),
    );
    const rotated = await machine.cli(["rotate-key", ...both]);
    const [edits] = await Promise.all([stopEdits(), stopOperations()]);
    expect(rotated).toMatchObject({ code: 0, stdout: expect.stringContaining("The old key may go") });
    expect(await keysSealedUnder(redis, KEY)).toEqual([]);
    expect((await keysSealedUnder(redis, NEW_KEY)).length).toBeGreaterThan(100);
    expect((await machine.cli(["rotate-key", ...both])).stdout).toContain("Sealed 0 values");
    await second.stop();

    expect(await machine.cli(["worker", "--encryption-key", KEY])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("another key"),
    });
    const { client, call } = await machine.open();
    expect(await client.configMaps.get("large")).toEqual(large);
    expect((await call("GET", "/operations/leaves/artifacts/etcd.db")).text).toBe("snapshot\n");
    expect([stored.length, objects()]).toEqual([1, stored]);
    const labels = (await client.configMaps.listAll()).flatMap(({ metadata }) => Object.keys(metadata.labels ?? {}));
    expect(labels).toHaveLength(edits);
    expect((await call("POST", "/operations?dryRun=true", { body: { spec } })).body.digest).toBe(status.digest);
    expect((await call("GET", "/configmaps?watch=true&resourceVersion=1")).status).toBe(410);
    await client.clusters.patch("paused", { spec: { paused: false } });
    await expectStatus(client, "frozen", { phase: "Succeeded", hasModified: false });
  });

  it("replaces the data folder's key in one command, and goes on after a crash", async () => {
    const [machine, steps] = [site(), ledger()];
    const keyFile = join(machine.dataDir, "encryption-key");
    const first = await machine.open();
    const original = readFileSync(keyFile, "utf8");
    await addClusters(first.client, "one");
    await submit(first.client, "long", "one", steps.wait("long"));
    await expectStatus(first.client, "long", { phase: "Running" });
    expect(await machine.cli(["rotate-key"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Stop the service"),
    });
    expect(readFileSync(keyFile, "utf8")).toBe(original);
    await first.stop();

    expect(await machine.cli(["rotate-key"])).toMatchObject({ code: 0 });
    const rotated = readFileSync(keyFile, "utf8");
    expect(rotated).toMatch(/^[0-9a-f]{64}\n$/);
    expect(rotated).not.toBe(original);
    const retired = readdirSync(machine.dataDir).filter((name) => name.startsWith("retired-key-"));
    expect(retired.map((name) => readFileSync(join(machine.dataDir, name), "utf8"))).toEqual([original]);

    // What a rotation leaves when it is killed after its first write.
    writeFileSync(keyFile, `${NEW_KEY}\n${rotated}`);
    const second = await machine.open();
    await addClusters(second.client, "two");
    await second.stop();
    expect(await machine.cli(["rotate-key"])).toMatchObject({ code: 0 });
    expect(readFileSync(keyFile, "utf8")).toBe(`${NEW_KEY}\n`);
    const { client } = await machine.open();
    steps.letGo("long");
    await expectStatus(client, "long", { phase: "Succeeded" });
    expect((await client.clusters.list()).totalItems).toBe(2);
  });
});
