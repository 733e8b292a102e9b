import { rm } from "node:fs/promises";
import { Redis } from "ioredis";
import { pino } from "pino";
import { startEmbeddedRedis } from "../../src/service/embedded-redis/server.ts";
import { makeDataFolder } from "./data-folder.ts";

export interface TestRedis {
  socket: string;
  url: string;
  redis: Redis;
  stop(): Promise<void>;
}

/** A real, empty Redis of the caller's own. */
export async function startRedis(): Promise<TestRedis> {
  const folder = makeDataFolder();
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
