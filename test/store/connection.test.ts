import { setImmediate } from "node:timers/promises";
import { describe, expect, it, type TestContext } from "vitest";
import { connect, outageOf, parseRedisUrl } from "../../src/store/connection.ts";
import { startRedis } from "../support/redis.ts";

describe("a Redis URL", () => {
  it.each<[string, object]>([
    ["unix:///run/r.sock", { path: "/run/r.sock" }],
    ["redis://h", { host: "h", port: 6379, db: 0, tls: undefined }],
    ["rediss://u:p%40ss@h:7000/3", { host: "h", port: 7000, db: 3, username: "u", password: "p@ss", tls: {} }],
    ["redis://:a@b/c?d@[::1]:7000", { host: "::1", port: 7000, username: undefined, password: "a@b/c?d" }],
    [
      "redis+sentinel://:p@a,b:26380/main/2?sentinelPassword=s",
      {
        name: "main",
        db: 2,
        password: "p",
        sentinelPassword: "s",
        sentinels: [
          { host: "a", port: 26379 },
          { host: "b", port: 26380 },
        ],
      },
    ],
  ])("is read from %s", (url, options) => {
    expect(parseRedisUrl(url)).toMatchObject(options);
  });

  it.each([
    "http://:hunter2@h",
    "redis://user:hunter2",
    "redis://:hunter2%@h",
    "redis://:hunter2@h/-1",
    "redis://:hunter2@h:70000",
    "redis://:hunter2@a,b",
    "redis+sentinel://:hunter2@h",
    "unix://",
  ])("is refused, and not repeated, for %s", (url) => {
    expect(() => parseRedisUrl(url)).toThrow(/^(?!.*hunter2).*--redis-url/);
  });
});

describe("a connection", () => {
  async function connected({ onTestFinished }: TestContext) {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const redis = await connect(parseRedisUrl(server.url), 60_000);
    onTestFinished(() => redis.disconnect());
    return { server, redis };
  }

  it.concurrent("fails its commands as an outage once Redis has gone, and a new one says why it cannot be made", async (context) => {
    const { server, redis } = await connected(context);
    await server.stop();
    expect(await redis.ping().catch(outageOf)).toMatchObject({ status: 503, code: "StoreUnavailable" });
    await expect(connect(parseRedisUrl(server.url), 200)).rejects.toThrow("Cannot connect to Redis");
  });

  it.concurrent("drops a Redis that has frozen, even with no command of ours to wait for", async (context) => {
    const { redis } = await connected(context);
    await redis.client("PAUSE", 6000);
    await new Promise((resolve) => redis.once("close", resolve));
    expect(await redis.ping().catch(outageOf)).toMatchObject({ code: "StoreUnavailable" });
  });

  it.concurrent("gives up an answer that trickles in and never ends", async (context) => {
    const { redis } = await connected(context);
    await redis.set("long", "x".repeat(8 * 2 ** 20));
    // A reader that takes one chunk a second makes the link a slow one.
    const { stream } = redis;
    stream.pause().on("data", () => stream.pause());
    const trickle = setInterval(() => stream.resume(), 1000);
    context.onTestFinished(() => clearInterval(trickle));
    expect(await redis.get("long").then(() => "answered", outageOf)).toMatchObject({ code: "StoreUnavailable" });
  });

  // It blocks this process, so it runs alone.
  it("does not take a long stall of our own process for an outage", async (context) => {
    const { redis } = await connected(context);
    // From here the event loop comes to its timers before it reads the answer.
    await setImmediate();
    const answer = redis.ping();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 13_000);
    expect(await answer).toBe("PONG");
  });

  it("takes no other error for an outage", () => {
    expect(outageOf(new Error("WRONGTYPE Operation against a key"))).toBeUndefined();
  });
});
