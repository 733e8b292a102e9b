import type { RedisOptions } from "ioredis";
import type { Logger } from "pino";
import { Cipher } from "../secrets/cipher.ts";
import { connect, parseRedisUrl } from "../store/connection.ts";
import type { StoreOptions } from "../store/store.ts";
import type { Config } from "./config.ts";
import { prepareDataDir, readOrCreateSecret } from "./data-folder.ts";
import { startEmbeddedRedis } from "./embedded-redis/server.ts";
import type { Shutdown } from "./shutdown.ts";

/** Long enough for Redis to start beside us, and to load its data. */
const CONNECT_MS = 60_000;

export interface Connected extends StoreOptions {
  connection: RedisOptions;
}

/** Connects to the given Redis, or starts the embedded one. */
export async function connectToRedis(
  config: Config,
  logger: Logger,
  shutdown: Shutdown,
  timeoutMs = CONNECT_MS,
): Promise<Connected> {
  const connection = await connectionOf(config, logger, shutdown);
  const key = config.encryptionKey ?? readOrCreateSecret(config.dataDir, "encryption-key");
  const redis = await connect(connection, timeoutMs);
  shutdown.add(() => redis.disconnect());
  const replicas = config.redisReplicas ?? (connection.sentinels ? 1 : 0);
  return { connection, redis, replicas, cipher: new Cipher(key, config.otherEncryptionKeys) };
}

async function connectionOf(config: Config, logger: Logger, shutdown: Shutdown): Promise<RedisOptions> {
  if (config.redisUrl) {
    const parsed = parseRedisUrl(config.redisUrl, config.redisCa);
    return { ...parsed, password: parsed.password || config.redisPassword };
  }
  prepareDataDir(config.dataDir);
  const embedded = await startEmbeddedRedis(config.dataDir, logger);
  shutdown.add(() => embedded.stop());
  return { path: embedded.socket };
}
