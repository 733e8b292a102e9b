import { join } from "node:path";
import type { RedisOptions } from "ioredis";
import type { Logger } from "pino";
import type { Engine } from "../engine/engine.ts";
import { nextInPattern } from "../fleet/automations/calendar/schedulers.ts";
import type { KubernetesApi } from "../platform/kubernetes/api.ts";
import { UnknownKey } from "../platform/secrets/cipher.ts";
import { pause } from "../platform/time/pause.ts";
import { Vault } from "../sources/vault/vault.ts";
import { outageOf } from "../store/connection.ts";
import { diskSpaceOf } from "../store/disk.ts";
import { Schedulers } from "../store/queue/schedulers.ts";
import { WakeUps } from "../store/queue/wake-ups.ts";
import { followReplicas } from "../store/sentinels.ts";
import { Store, UnfinishedRestore } from "../store/store.ts";
import type { Clock } from "../store/transaction.ts";
import type { Config } from "./config.ts";
import { objectRightsOf, openKubernetes, outsideSourcesOf } from "./kubernetes.ts";
import { openArchive } from "./log-archive.ts";
import { watchForLostWrites } from "./lost-writes.ts";
import { Metrics } from "./metrics.ts";
import { connectToRedis } from "./redis.ts";
import { checkRedisSettings } from "./redis-checks.ts";
import type { Shutdown } from "./shutdown.ts";
import { extensionsOf } from "./wiring.ts";

/** The parts that the API and the workers share. */
export interface Service {
  config: Config;
  engine: Engine;
  connection: RedisOptions;
  wakeUps: WakeUps;
  schedulers: Schedulers;
  metrics: Metrics;
  kubernetes: KubernetesApi | undefined;
  shutdown: Shutdown;
}

export async function openService(config: Config, logger: Logger, shutdown: Shutdown, now?: Clock): Promise<Service> {
  const kubernetes = await openKubernetes(config, shutdown);
  const { connection, ...options } = await connectToRedis(config, logger, shutdown);
  const store = await Store.open({ ...options, now });
  for (const { level, finding, remedy } of await checkRedisSettings(store.redis, store.replicas)) {
    if (level !== "ok") logger.warn({ remedy }, finding);
  }
  const stopping = new AbortController();
  shutdown.add(() => stopping.abort());
  if (connection.sentinels && config.redisReplicas === undefined) {
    await followReplicas(store, connection, stopping.signal);
  }
  reportOutages(store, logger);
  exitIfDataIsReplaced(store, logger);
  // The embedded Redis has its file checked before it starts.
  if (config.redisUrl) await watchForLostWrites(store, logger, stopping.signal);

  const wakeUps = new WakeUps(connection, logger);
  shutdown.add(() => wakeUps.close());
  const vault = config.vaultAddress ? new Vault(config, logger) : undefined;
  shutdown.add(() => vault?.close());
  const schedulers = new Schedulers(connection, logger, nextInPattern);
  shutdown.add(() => schedulers.close());
  const metrics = new Metrics();
  if (kubernetes) kubernetes.onCall = (verb) => metrics.kubernetesCalled(verb);
  const engine: Engine = {
    store,
    archive: await openArchive(config),
    outside: { ...outsideSourcesOf(config, kubernetes), vault },
    settings: { ...config, objectRights: objectRightsOf(config, kubernetes) },
    logger,
    hasRoomForLogs: async () =>
      config.redisUrl !== undefined || !(await diskSpaceOf(join(config.dataDir, "redis"))).isShort,
    wake: (cluster) => wakeUps.send(cluster),
    ...extensionsOf(metrics),
  };
  return { config, engine, connection, wakeUps, schedulers, metrics, kubernetes, shutdown };
}

function reportOutages({ redis }: Store, logger: Logger): void {
  let isAway = false;
  redis.on("reconnecting", () => {
    if (!isAway) logger.error("Redis is away");
    isAway = true;
  });
  redis.on("ready", () => {
    if (isAway) logger.info("Redis is back");
    isAway = false;
  });
}

/** A restore refuses a Redis that is in use, but cannot see a disconnected service. So this checks on reconnect. */
function exitIfDataIsReplaced(store: Store, logger: Logger): void {
  const check = async (): Promise<void> => {
    const isReplaced = await Store.openExisting(store).then(
      (found) => found !== undefined && found.installation !== store.installation,
      (error: unknown) =>
        outageOf(error) ? undefined : error instanceof UnfinishedRestore || error instanceof UnknownKey,
    );
    // For a user who may not run INFO, a connection is ready while Redis still loads its data.
    if (isReplaced === undefined && store.redis.status === "ready") return pause(100).then(check);
    if (!isReplaced) return;
    logger.fatal("the data in Redis was replaced or sealed under another key while this process was cut off");
    process.exit(1);
  };
  store.redis.on("ready", () => void check());
}
