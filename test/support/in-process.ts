import { pino } from "pino";
import { createApp } from "../../src/api/app.ts";
import type { SignInCode } from "../../src/api/authenticate.ts";
import { type Flags, readConfig } from "../../src/service/config.ts";
import { openService, type Service } from "../../src/service/service.ts";
import { Shutdown } from "../../src/service/shutdown.ts";
import { Signals } from "../../src/store/signals.ts";
import type { Clock } from "../../src/store/transaction.ts";
import { makeDataFolder, removeDataFolder } from "./data-folder.ts";
import { serveHttp } from "./http.ts";

/** It runs with the real time, at a distance that a test sets. */
export function testClock(offsetMs = 0) {
  const clock = { offsetMs, now: () => Date.now() + clock.offsetMs };
  return clock;
}

/**
 * A service inside the test's own process, with no worker. `shutdown.run()` ends it.
 * Unless the flags name another's data, it has a folder and an embedded Redis of its own.
 */
export function openInProcess(flags: Flags = {}, { now, env = {} }: { now?: Clock; env?: NodeJS.ProcessEnv } = {}) {
  const logger = pino({ level: "silent" });
  const shutdown = new Shutdown(logger);
  const dataDir = String(flags.dataDir ?? makeDataFolder());
  if (!flags.dataDir) shutdown.add(() => removeDataFolder(dataDir));
  return openService(readConfig({ ...flags, dataDir }, env), logger, shutdown, now);
}

export async function serveInProcess(service: Service, adminToken: string, code?: SignInCode) {
  const signals = new Signals(service.connection);
  const app = createApp(service, signals, { adminToken, code });
  const server = await serveHttp(app);
  service.shutdown.add(() => signals.close());
  service.shutdown.add(() => server.close());
  return { app, url: server.url };
}
