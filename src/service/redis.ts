import type { RedisOptions } from "ioredis";
import type { Logger } from "pino";
import { connect, parseRedisUrl } from "../store/connection.ts";
import type { StoreOptions } from "../store/store.ts";
import type { Config } from "./config.ts";
import { prepareDataDir, readOrCreateSecret } from "./data-folder.ts";
import { startEmbeddedRedis } from "./embedded-redis/server.ts";
import { cipherOf, KEY_FILE } from "./encryption-keys.ts";
import { connectionNameOf, type Role } from "./processes.ts";
import type { Shutdown } from "./shutdown.ts";

/** A service waits long enough for Redis to start beside it, and to load its data. */
export const CONNECT_MS = { service: 60_000, command: 5000 };

export interface Connected extends StoreOptions {
  connection: RedisOptions;
}

/** Connects to the given Redis, or starts the embedded one. */
export async function connectToRedis(
  config: Config,
  logger: Logger,
  shutdown: Shutdown,
  role: Role = "service",
): Promise<Connected> {
  const connection = await connectionOf(config, logger, shutdown);
  if (role === "service" && !config.encryptionKey) readOrCreateSecret(config.dataDir, KEY_FILE);
  const cipher = cipherOf(config);
  const redis = await connect(
    { ...connection, connectionName: connectionNameOf(role, cipher) },
    CONNECT_MS[role === "service" ? role : "command"],
  );
  shutdown.add(() => redis.disconnect());
  return { connection, redis, replicas: replicasOf(config, connection), cipher };
}

export function replicasOf(config: Config, connection: RedisOptions): number {
  return config.redisReplicas ?? (connection.sentinels ? 1 : 0);
}

export async function connectionOf(config: Config, logger: Logger, shutdown: Shutdown): Promise<RedisOptions> {
  if (config.redisUrl) {
    const parsed = parseRedisUrl(config.redisUrl, config.redisCa);
    return { ...parsed, password: parsed.password || config.redisPassword };
  }
  prepareDataDir(config.dataDir);
  const embedded = await startEmbeddedRedis(config.dataDir, logger);
  shutdown.add(() => embedded.stop());
  return { path: embedded.socket };
}
