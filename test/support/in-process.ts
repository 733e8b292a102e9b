import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { createApp } from "../../src/api/app.ts";
import type { SignInCode } from "../../src/api/sign-in.ts";
import { type Flags, readConfig } from "../../src/service/config.ts";
import { openService, type Service } from "../../src/service/service.ts";
import { Shutdown } from "../../src/service/shutdown.ts";
import { Signals } from "../../src/store/signals.ts";
import { removeDataFolder } from "./data-folder.ts";
import { serveHttp } from "./http.ts";

/** A service inside the test's own process, on its embedded Redis and with no worker. `shutdown.run()` ends it. */
export function openInProcess(flags: Flags = {}): Promise<Service> {
  const logger = pino({ level: "silent" });
  const shutdown = new Shutdown(logger);
  const dataDir = mkdtempSync(join(tmpdir(), "clusterops-test-"));
  shutdown.add(() => removeDataFolder(dataDir));
  return openService(readConfig({ dataDir, ...flags }, {}), logger, shutdown);
}

export async function serveInProcess(service: Service, adminToken: string, code?: SignInCode) {
  const signals = new Signals(service.connection);
  const app = createApp(service, signals, adminToken, code);
  const server = await serveHttp(app);
  service.shutdown.add(() => signals.close());
  service.shutdown.add(() => server.close());
  return { app, url: server.url };
}
