import type { Logger } from "pino";
import { createLogger } from "../../service/logger.ts";
import { Shutdown } from "../../service/shutdown.ts";
import { Store, type StoreOptions } from "../../store/store.ts";

export interface CommandContext {
  logger: Logger;
  shutdown: Shutdown;
}

/** Runs a command on the service's data, and then closes what it opened, the embedded Redis included. */
export async function maintain<Result>(work: (context: CommandContext) => Promise<Result>): Promise<Result> {
  const logger = createLogger("warn");
  const shutdown = new Shutdown(logger);
  try {
    return await work({ logger, shutdown });
  } finally {
    await shutdown.run();
  }
}

export async function requireStore(options: StoreOptions): Promise<Store> {
  const store = await Store.openExisting(options);
  if (store) return store;
  throw new Error("No service has used this Redis. Give the service's own --data-dir or --redis-url.");
}
