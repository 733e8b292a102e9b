import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { pino } from "pino";
import { startEmbeddedRedis } from "../../src/service/embedded-redis/server.ts";

export interface TestRedis {
  socket: string;
  url: string;
  redis: Redis;
  stop(): Promise<void>;
}

/** A real, empty Redis of the caller's own. */
export async function startRedis(): Promise<TestRedis> {
  const folder = await mkdtemp(join(tmpdir(), "clusterops-test-"));
  const server = await startEmbeddedRedis(folder, pino({ level: "silent" }));
  const redis = new Redis({ path: server.socket });
  await redis.ping();
  return {
    socket: server.socket,
    url: `unix://${server.socket}`,
    redis,
    async stop() {
      redis.disconnect();
      await server.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
