// A full disk, a damaged file and a missing key. Whatever is not known is never run again.
import { execFileSync, spawnSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { addClusters, site, submit } from "../admin/site.ts";
import { eventually } from "../support/beacon.ts";
import { runCli } from "../support/process.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";

const MIB = 1024 * 1024;
const RETRY = { retry: { limit: 2, backoffSeconds: 0 } };
const FLOOD = `seq -f '%099.0f' 600000; echo the last line`;
const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0;

async function start(dataDir?: string) {
  const rig = await startRig("local", [], {}, dataDir);
  await rig.cluster("a");
  return rig;
}

const folderOfAttempt = ({ service }: Rig, name: string) => {
  const root = join(service.dataDir, "attempts");
  return join(root, readdirSync(root).find((each) => each.startsWith(`${name}-1-`)) ?? "");
};

describe("a service on the local runner", () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await start();
  });
  afterAll(() => rig.stop());

  test("loses no line of a flood while a worker reads it", async () => {
    await rig.run("read", { cluster: "a", ...shell("seq -f '%099.0f' 200000") });
    const lines = (await rig.output("read")).trimEnd().split("\n");
    expect([lines.length, lines.findIndex((line, index) => Number(line) !== index + 1)]).toEqual([200_000, -1]);
  });

  test("keeps the start and the end of one that nobody reads, and says what is missing", async () => {
    await rig.submit("flood", { cluster: "a", ...shell(`${rig.beacon.step("go")}; ${FLOOD}`) });
    await rig.beacon.arrival("go");
    await rig.service.halt();
    rig.beacon.answer("go", 0);
    const folder = folderOfAttempt(rig, "flood");
    await eventually(() => expect(existsSync(join(folder, "result"))).toBe(true));
    const sizes = readdirSync(folder).map((name) => statSync(join(folder, name)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(12 * MIB);

    await rig.service.resume();
    expect(await rig.ended("flood")).toMatchObject({ phase: "Succeeded" });
    const odd = (await rig.log("flood")).split("\n").filter((line) => !/^\d{99}$/.test(line));
    expect(odd.slice(1, -2)).toEqual([expect.stringContaining("some output is missing here"), "the last line"]);
  });

  test("never retries by itself what has no result", async () => {
    await rig.submit("unknown", { cluster: "a", ...shell(rig.beacon.step("unknown")), ...RETRY });
    await rig.beacon.arrival("unknown");
    const folder = folderOfAttempt(rig, "unknown");
    rmSync(join(folder, "result.part"));
    execFileSync("mkdir", [join(folder, "result.part")]);
    rig.beacon.answer("unknown", 0, 0);
    expect(await rig.ended("unknown")).toMatchObject({
      phase: "Failed",
      reason: "ResultUnknown",
      resultUnknown: true,
      attempt: 1,
    });
  });

  test("without its key file the service refuses, names the file and makes no other", async () => {
    const { service } = rig;
    await service.halt();
    const path = join(service.dataDir, "encryption-key");
    renameSync(path, `${path}.moved`);
    const { code, stderr } = await runCli(["serve", "--data-dir", service.dataDir, "--port", "0"]);
    expect([code, stderr, existsSync(path)]).toEqual([1, expect.stringContaining(`${path} is missing`), false]);
    renameSync(`${path}.moved`, path);
    await service.resume();
    expect((await service.call("GET", "/clusters/a")).status).toBe(200);
  });
});

describe.skipIf(!canMount)("a data folder of 48 MiB", () => {
  let rig: Rig;
  let mount: string;
  beforeAll(async () => {
    mount = mkdtempSync(join(tmpdir(), "clusterops-small-"));
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=48m", "tmpfs", mount]);
    rig = await start(join(mount, "data"));
  });
  afterAll(async () => {
    await rig.stop();
    execFileSync("umount", ["--lazy", mount]);
    rmdirSync(mount);
  });

  test("keeps the result of a step that ends while it is full", async () => {
    await rig.submit("once", { cluster: "a", ...shell(`${rig.beacon.step("once")}; seq 100000`), ...RETRY });
    await rig.beacon.arrival("once");
    await rig.service.halt();
    expect(() => writeFileSync(join(mount, "filler"), Buffer.alloc(48 * MIB))).toThrow(/ENOSPC/);
    rig.beacon.answer("once", 0, 0);
    await eventually(() => expect(existsSync(join(folderOfAttempt(rig, "once"), "result"))).toBe(true));
    rmSync(join(mount, "filler"));
    await rig.service.resume();
    expect(await rig.ended("once")).toMatchObject({ phase: "Succeeded", attempt: 1 });
    expect(await rig.log("once")).toContain("some output is missing here");
  });

  test("outlasts a step that prints 60 MB", async () => {
    for (const name of ["flood", "flood-2"]) {
      expect(await rig.run(name, { cluster: "a", ...shell(FLOOD) })).toMatchObject({ phase: "Succeeded" });
      expect(await rig.log(name, "?tail=3")).toContain("the last line");
    }
    expect(rig.service.output()).not.toContain("Redis has stopped");
  });
});

describe("the embedded Redis's file", () => {
  type Machine = ReturnType<typeof site>;

  /** The file as it was before and after a second submission, with the service stopped. */
  async function withTwoSubmissions() {
    const machine = site();
    const inRedis = (name: string) => join(machine.dataDir, "redis", name);
    const first = await machine.open();
    await addClusters(first.client, "a", "b");
    await first.client.clusters.patch("a", { spec: { paused: true } });
    await submit(first.client, "first", "a", "true");
    await first.stop();
    const written = readFileSync(inRedis("written"));
    const second = await machine.open();
    await submit(second.client, "second", "b", "true", { after: ["first"] });
    await second.stop();
    const folder = inRedis("appendonlydir");
    const file = join(folder, readdirSync(folder).find((name) => name.endsWith(".incr.aof")) ?? "");
    const text = readFileSync(file, "latin1");
    const named = text.indexOf("record:operations:default/second");
    return {
      machine,
      file,
      begin: text.lastIndexOf("*1\r\n$5\r\nMULTI", named),
      end: text.indexOf("EXEC\r\n", named),
      forgetTheAnswer: () => writeFileSync(inRedis("written"), written),
      earlierOutput: first.output() + second.output(),
    };
  }

  /** Starts the service three times, and leaves the last running. */
  async function expectSecondGone(machine: Machine, earlierOutput: string) {
    let output = earlierOutput;
    for (let start = 1; ; start++) {
      const service = await machine.open();
      expect((await service.call("GET", "/operations/second")).status).toBe(404);
      if (start === 3) return { client: service.client, output: output + service.output() };
      await service.stop();
      output += service.output();
    }
  }

  test("cut inside an unanswered write, it loses only that, and for good", async () => {
    const { machine, file, end, forgetTheAnswer, earlierOutput } = await withTwoSubmissions();
    truncateSync(file, end + 2);
    forgetTheAnswer();
    const { client, output } = await expectSecondGone(machine, earlierOutput);
    expect(output).toMatch(/Cut the last \d+ bytes off .* They wrote operations default\/second\b.* They are kept in/);
    expect(
      readFileSync(join(machine.dataDir, "redis/redis.log"), "utf8").match(/Ready to accept|ready to accept/g),
    ).toHaveLength(5);
    await client.clusters.patch("a", { spec: { paused: false } });
    expect((await client.operations.wait("first")).status).toMatchObject({ phase: "Succeeded" });
  });

  test.for(["inside a write", "between two writes", "damaged in the middle"])(
    "%s that was answered, it holds work as after a restore",
    async (how) => {
      const { machine, file, begin, end, forgetTheAnswer, earlierOutput } = await withTwoSubmissions();
      const rest = readFileSync(file).subarray(begin);
      truncateSync(file, how === "inside a write" ? end : begin);
      if (how === "damaged in the middle") {
        appendFileSync(file, Buffer.concat([Buffer.alloc(10), rest]));
        forgetTheAnswer();
      }
      const { client, output } = await expectSecondGone(machine, earlierOutput);
      expect(output.match(/unfinished work is held as after a restore/g)).toHaveLength(1);
      await client.clusters.patch("a", { spec: { paused: false } });
      expect((await client.operations.get("first")).status).toMatchObject({ phase: "Queued", reason: "Restored" });
      await client.operations.resume("first");
      expect((await client.operations.wait("first")).status).toMatchObject({ phase: "Succeeded" });
    },
  );
});
