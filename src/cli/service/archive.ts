import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { messageOf } from "../../model/problem.ts";
import { archiveServer } from "../../platform/archive/server.ts";
import type { AcceptedKeys } from "../../platform/archive/signature.ts";
import { authorityOf } from "../../platform/http/proxy.ts";
import { createLogger } from "../../service/logger.ts";
import { variableOf } from "../../service/settings.ts";
import { stopRequested } from "../../service/shutdown.ts";

export interface ArchiveFlags {
  host: string;
  port: string;
}

/** How long requests in flight may take to finish at shutdown. */
const DRAIN_MS = 10_000;

function readKeys(): AcceptedKeys {
  const names = ["logArchiveAccessKey", "logArchiveSecretKey", "logArchiveOtherSecretKeys"].map(variableOf);
  // Trimmed as the service trims its settings, since a key from a file often ends in a newline.
  const [accessKeyId, secretKey, others = ""] = names.map((name) => process.env[name]?.trim());
  if (!accessKeyId || !secretKey) throw new Error(`Set ${names[0]} and ${names[1]} to the keys that clients must use.`);
  const secretAccessKeys = [secretKey, ...others.split(",").map((key) => key.trim())].filter(Boolean);
  return { accessKeyId, secretAccessKeys };
}

/** The chart's own archive. It needs no Redis. */
export async function serveArchive(folder: string, { host, port }: ArchiveFlags): Promise<void> {
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new Error("--port must be a whole number up to 65535.");
  const [keys, logger, stopped] = [readKeys(), createLogger("info"), stopRequested()];
  const server = await archiveServer(resolve(folder), keys, logger).catch((error: unknown) => {
    throw new Error(`${folder} must be a folder that this user can write to. ${messageOf(error)}`, { cause: error });
  });
  await once(server.listen(Number(port), host), "listening");
  const url = `http://${authorityOf({ host, port: (server.address() as AddressInfo).port })}`;
  logger.info({ url, folder }, "ready");

  logger.info({ signal: await stopped }, "stopping");
  setTimeout(() => server.closeAllConnections(), DRAIN_MS).unref();
  setInterval(() => server.closeIdleConnections(), 50).unref();
  await once(server.close(), "close");
}
