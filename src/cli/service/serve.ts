import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { startWorkers } from "../../../workers/start.ts";
import { SignInCode } from "../../api/authenticate.ts";
import { Helper } from "../../api/helper.ts";
import { startApi, startMetrics } from "../../api/server.ts";
import { quoteWord } from "../../model/shell-words.ts";
import { type Flags, loadConfig } from "../../service/config.ts";
import {
  prepareDataDir,
  readLocalUrl,
  readOrCreateSecret,
  removeLocalUrl,
  writeLocalUrl,
} from "../../service/data-folder.ts";
import { createLogger } from "../../service/logger.ts";
import { openService, type Service } from "../../service/service.ts";
import { Shutdown, stopRequested } from "../../service/shutdown.ts";

/** A shutdown is forced after this long, which loses no data. */
const SHUTDOWN_MS = 25_000;

export async function serve(flags: Flags, parts: { api: boolean; workers: boolean }): Promise<void> {
  // On a large machine, V8 would let the heap grow to four times what is live before it collects.
  if (parts.workers) setFlagsFromString("--heap-growing-percent=20");
  const config = loadConfig(flags, process.env);
  const logger = createLogger(config.logLevel);
  const shutdown = new Shutdown(logger);
  const stopped = stopRequested();
  process.stdout.on("error", () => undefined);

  const start = async (): Promise<void> => {
    const service = await openService(config, logger, shutdown);
    if (parts.workers) await startWorkers(service);
    const metricsUrl = config.metricsPort === undefined ? undefined : await startMetrics(service, config.metricsPort);
    const url = parts.api ? await serveApi(service) : undefined;
    logger.info({ url, metricsUrl, runner: config.runner, workers: parts.workers }, "ready");
  };
  try {
    const signal = await Promise.race([stopped, start().then(() => stopped)]);
    logger.info({ signal }, "stopping; attempts go on running");
  } finally {
    setTimeout(() => process.exit(1), SHUTDOWN_MS).unref();
    await shutdown.run();
  }
  process.exit();
}

async function serveApi(service: Service): Promise<string> {
  const { dataDir, adminToken, redisUrl, runner, host } = service.config;
  // A deployed API gets its token and Redis from settings, and may have no writable folder.
  const usesDataDir = !adminToken || !redisUrl;
  if (usesDataDir) prepareDataDir(dataDir);
  // The sign-in link is only for a person at this machine: a deployed service's output goes to a log.
  const code = !adminToken && /^(localhost|127\.[\d.]+|::1)$/.test(host) ? new SignInCode() : undefined;
  const url = await startApi(service, {
    adminToken: adminToken ?? readOrCreateSecret(dataDir, "admin-token"),
    code,
    helper: new Helper(service, new URL("../api-helper.js", import.meta.url)),
  });
  if (usesDataDir) {
    writeLocalUrl(dataDir, url);
    service.shutdown.add(() => {
      if (readLocalUrl(dataDir) === url) removeLocalUrl(dataDir);
    });
  }
  const token = adminToken
    ? "...   # the admin token that you set"
    : `$(cat ${quoteWord(join(dataDir, "admin-token"))})`;
  process.stdout.write(
    `clusterops is serving at ${url} with the ${runner} runner.\nTo authenticate:\n\n` +
      `  export TOKEN=${token}\n  curl -H "Authorization: Bearer $TOKEN" ${url}/api/v1/operations\n\n` +
      (code ? `This link signs in to the console, once:\n\n  ${url}/#code=${code.text}\n\n` : ""),
  );
  return url;
}
