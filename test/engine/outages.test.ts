import { once } from "node:events";
import { connect } from "node:net";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually } from "../support/beacon.ts";
import { metricOf } from "../support/metrics.ts";
import { type Rig, shell, socketIn, startRig } from "../support/rig.ts";

let rig: Rig;
let redis: Redis;
beforeAll(async () => {
  // With no archive, all that is read from a log in Redis is read for a client.
  rig = await startRig("local", ["--max-log-bytes", "20000000", "--log-archive", "none"]);
  redis = new Redis({ path: socketIn(rig.service.dataDir) }).on("error", () => undefined);
});
afterAll(async () => {
  redis.disconnect();
  await rig.stop();
});

const info = async (name: string) =>
  Number(new RegExp(`^${name}:(\\d+)`, "m").exec(await redis.info("everything"))?.[1]);

async function hold(name: string, after = "") {
  await rig.cluster(name);
  await rig.submit(name, { cluster: name, ...shell(`${rig.beacon.step(name)}\n${after}`) });
  await rig.reaches(name, { phase: "Running" });
}

test("while Redis is frozen the API answers 503, and everything goes on once it is back", async () => {
  await hold("frozen", "echo done");
  const pid = await info("process_id");
  process.kill(pid, "SIGSTOP");
  try {
    rig.beacon.answer("frozen", 0);
    const body = { metadata: { name: "refused" }, spec: { cluster: "frozen", ...shell("true") } };
    for (const answer of [await rig.call("GET", "/operations"), await rig.call("POST", "/operations", { body })]) {
      expect([answer.status, answer.body.code, answer.headers.get("retry-after")]).toEqual([
        503,
        "StoreUnavailable",
        "1",
      ]);
    }
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await rig.reaches("frozen", { phase: "Succeeded" });
  expect(await rig.output("frozen", "?follow=true")).toBe("done\n");
  expect((await rig.call("GET", "/operations/refused")).status).toBe(404);
});

test("a killed embedded Redis comes back with all that was accepted", async () => {
  await hold("killed");
  await rig.submit("behind", { cluster: "killed", ...shell("true") });
  process.kill(await info("process_id"), "SIGKILL");
  rig.beacon.answer("killed", 0);
  await rig.reaches("behind", { phase: "Succeeded" });
  expect(rig.beacon.seen("killed")).toEqual(["killed"]);
});

test("a full Redis refuses new work, and still records the end of what runs, with a marked gap in its log", async () => {
  await hold("full", "echo unkept");
  await redis.config("SET", "maxmemory", String((await info("used_memory")) >> 1));
  try {
    const { body } = await rig.call("POST", "/operations", { body: { spec: { cluster: "full", ...shell("true") } } });
    expect(body).toMatchObject({ status: 503, code: "StoreFull" });
    rig.beacon.answer("full", 0);
    await rig.reaches("full", { phase: "Succeeded" });
    expect(await rig.log("full", "?follow=true")).toMatch(/bytes are not kept/);
    expect((await rig.call("DELETE", "/operations/full")).status).toBe(200);
  } finally {
    await redis.config("SET", "maxmemory", "0");
  }
  expect((await rig.run("roomy", { cluster: "full", ...shell("true") })).phase).toBe("Succeeded");
});

test("a long log keeps its head and tail, and a client that stops reading it is cut off", async () => {
  await rig.cluster("long");
  await rig.run("long", { cluster: "long", ...shell("seq -f '%0999.0f' 1 30000") });
  // The log is stored after the result, and a follower that keeps up with it gets the middle too.
  await rig.log("long", "?follow=true&tail=1");
  const log = await rig.log("long");
  expect(log).toMatch(/started\n0+1\n.*bytes are not kept.*0+30000\n\[clusterops\] .* exited with code 0\n$/s);
  expect(log.length).toBeLessThan(20_001_000);

  const sentBefore = await info("total_net_output_bytes");
  const stalled = connect(Number(new URL(rig.service.url).port), "127.0.0.1").pause();
  stalled.write(
    `GET /api/v1/operations/long/log HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${rig.service.token}\r\nX-Request-Id: stalled\r\n\r\n`,
  );
  await eventually(() => expect(rig.service.output()).toMatch(/"requestId":"stalled".*stopped reading/));
  // The service read from Redis only what the socket's buffers took, and not the whole log.
  expect((await info("total_net_output_bytes")) - sentBefore).toBeLessThan(15_000_000);
  await once(stalled.on("error", () => undefined).resume(), "close");
});

test("watchers and followers that disconnect leave nothing running", async () => {
  await hold("watched");
  const streams = () => metricOf(rig.service.url, "clusterops_stream_listeners", /.*/, rig.service.token);
  const leave = new AbortController();
  const options = { headers: { authorization: `Bearer ${rig.service.token}` }, signal: leave.signal };
  const paths = ["operations?watch=true", "operations/watched?watch=true", "operations/watched/log?follow=true"];
  const open = await Promise.all(
    paths.flatMap((path) => Array.from({ length: 20 }, () => fetch(`${rig.service.url}/api/v1/${path}`, options))),
  );
  await expect.poll(streams).toBe(open.length);
  leave.abort();
  await expect.poll(streams).toBe(0);
  rig.beacon.answer("watched", 0);
  await rig.ended("watched");
});

test("a supervisor that is killed makes its attempt Lost, and a person's word ends it and what was left", async () => {
  await rig.cluster("orphan");
  // The supervisor leads the attempt's session.
  const supervisor = "$(cut -d' ' -f6 /proc/$$/stat)";
  await rig.submit("orphan", {
    cluster: "orphan",
    retry: { limit: 1 },
    ...shell(`kill -KILL ${supervisor}\n${rig.beacon.step("orphan")}`),
  });
  await rig.reaches("orphan", { phase: "Lost", reason: "SupervisorLost" });
  await rig.beacon.arrival("orphan");
  const { body } = await rig.call("POST", "/operations/orphan/resolve", { body: { outcome: "Failed" } });
  expect(body.status).toMatchObject({ phase: "Failed", reason: "Resolved", attempt: 1 });
  await expect.poll(() => rig.beacon.held("orphan")).toEqual([]);
  await expect.poll(() => rig.leftovers("orphan")).toEqual([]);
});
