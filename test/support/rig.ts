import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Redis } from "ioredis";
import { expect } from "vitest";
import { Cipher } from "../../src/platform/secrets/cipher.ts";
import { SOCKET_NAME } from "../../src/service/embedded-redis/socket.ts";
import { archivedLogsIn } from "./archived-logs.ts";
import { eventually, startBeacon } from "./beacon.ts";
import { startService } from "./service.ts";
import { createNamespace, deleteNamespace, objectsIn, testbedEnv } from "./testbed.ts";

export const BASE_IMAGE = "testbed.local/base:1";

export const shell = (action: string, more = {}) => ({ actionType: "shell", action, ...more });

/** A service on one of the runners, with a beacon that its steps can reach, and shorthand for what tests do. */
export async function startRig(runner: "local" | "kubernetes", extraArgs: string[] = [], env = {}, dataDir?: string) {
  const namespace = runner === "kubernetes" ? await createNamespace() : "";
  const runnerArgs = namespace ? ["--runner", runner, "--job-namespace", namespace, "--default-image", BASE_IMAGE] : [];
  const service = await startService({
    args: [...runnerArgs, ...extraArgs],
    env: { ...(namespace && testbedEnv), ...env },
    dataDir,
  });
  const beacon = await startBeacon(namespace ? "10.77.0.1" : "127.0.0.1");
  const { call } = service;
  const accepted = async (status: number, answer: ReturnType<typeof call>) => {
    const { body, ...rest } = await answer;
    expect(rest.status, rest.text).toBe(status);
    return body;
  };

  const rig = {
    service,
    beacon,
    namespace,
    call,
    cluster: (name: string, spec = {}) =>
      accepted(201, call("POST", "/clusters", { body: { metadata: { name }, spec } })),
    apply: (...documents: object[]) => accepted(200, call("POST", "/apply", { body: documents })),
    configMap: (name: string, data: object) => rig.apply({ kind: "ConfigMap", metadata: { name }, data }),
    submit: (name: string, spec: object) =>
      accepted(202, call("POST", "/operations", { body: { metadata: { name }, spec } })),
    retry: (name: string, body?: object) => accepted(202, call("POST", `/operations/${name}/retry`, { body })),
    cancel: (name: string) => accepted(202, call("POST", `/operations/${name}/cancel`)),
    patch: (path: string, body: object) =>
      accepted(200, call("PATCH", path, { body, headers: { "content-type": "application/merge-patch+json" } })),
    status: async (name: string) => (await accepted(200, call("GET", `/operations/${name}`))).status,
    ended: async (name: string) => {
      const { status } = await service.client.operations.wait(name);
      // A busy process may read this answer just before the beacon's sockets that closed earlier.
      await setImmediate();
      return status;
    },
    log: async (name: string, query = "") => (await call("GET", `/operations/${name}/log${query}`)).text,
    /** The log without the lines that the service adds. */
    output: async (name: string, query = "") => (await rig.log(name, query)).replace(/^\[clusterops\] .*\n/gm, ""),
    artifacts: async (name: string, query = "") =>
      (await accepted(200, call("GET", `/operations/${name}/artifacts${query}`))).items,
    async download(name: string, path: string) {
      const headers = { authorization: `Bearer ${service.token}` };
      const response = await fetch(`${service.url}/api/v1/operations/${name}/artifacts/${path}`, { headers });
      const bytes = Buffer.from(await response.arrayBuffer());
      expect(response.status, bytes.toString("utf8", 0, 500)).toBe(200);
      return bytes;
    },
    reaches: (name: string, wanted: object) =>
      eventually(async () => {
        const status = await rig.status(name);
        expect(status).toMatchObject(wanted);
        return status;
      }),
    async run(name: string, spec: object) {
      await rig.submit(name, spec);
      return rig.ended(name);
    },
    /** What the runner still has of the operations whose name starts so. */
    async leftovers(prefix: string) {
      const folder = join(service.dataDir, "attempts");
      const names = namespace
        ? await objectsIn(namespace)
        : (existsSync(folder) ? readdirSync(folder) : []).map((name) => `folder/${name}`);
      return names.filter((name) => name.includes(`/${prefix}`));
    },
    /** Every key in Redis and every archived log, with all that it holds as one text. */
    async dump() {
      const redis = new Redis({ path: socketIn(service.dataDir), enableAutoPipelining: true });
      try {
        const keys = await redis.keys("*");
        const inRedis = await Promise.all(keys.map(async (key) => [key, await contentsOf(redis, key)] as const));
        // The files come second, so that a log which moves meanwhile is seen in one place or the other.
        return new Map([...inRedis, ...archivedLogsIn(join(service.dataDir, "logs"))]);
      } finally {
        redis.disconnect();
      }
    },
    /** Every input that is frozen in Redis, unsealed. */
    async frozenTexts() {
      const cipher = new Cipher(readFileSync(join(service.dataDir, "encryption-key"), "utf8").trim());
      const texts = [...(await rig.dump())].filter(([key]) => key.includes(":text:"));
      return texts.map(([key, fields]) => cipher.open(JSON.parse(fields).text, key));
    },
    async stop() {
      beacon.close();
      await service.stop();
      if (namespace) await deleteNamespace(namespace);
    },
  };
  return rig;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;

export function socketIn(dataDir: string) {
  return join(dataDir, "redis", SOCKET_NAME);
}

async function contentsOf(redis: Redis, key: string) {
  const readers: Record<string, () => Promise<unknown>> = {
    string: () => redis.get(key),
    hash: () => redis.hgetall(key),
    list: () => redis.lrange(key, 0, -1),
    set: () => redis.smembers(key),
    zset: () => redis.zrange(key, 0, "-1"),
    stream: () => redis.xrange(key, "-", "+"),
  };
  return JSON.stringify((await readers[await redis.type(key)]?.()) ?? null);
}
