// The program of the API's helper process, which api/helper.ts starts.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createHelperApp } from "../api/app.ts";
import type { HelperStart } from "../api/helper.ts";
import { useNetworkOf } from "../service/config.ts";
import { createLogger } from "../service/logger.ts";
import { openService } from "../service/service.ts";
import { Shutdown } from "../service/shutdown.ts";
import { Signals } from "../store/signals.ts";

/** A caller's rights travel in a header, and an issuer's roles can make them long. */
const MOST_HEADER_BYTES = 1024 * 1024;

process.once("disconnect", () => process.exit());
// A supervisor may signal every process of the service. The parent ends this one once its requests are answered.
process.on("SIGTERM", () => undefined);

const [{ config, secret }] = (await once(process, "message")) as [HelperStart];
useNetworkOf(config);
const logger = createLogger(config.logLevel).child({ process: "helper" });
const service = await openService(config, logger, new Shutdown(logger));
const app = createHelperApp(service, new Signals(service.connection), secret);
// Only the parent closes a connection, so none closes just as it is used. One request may hold up the next for long.
const timeouts = { keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0 };
const server = createServer({ maxHeaderSize: MOST_HEADER_BYTES, ...timeouts }, app);
await once(server.listen(0, "127.0.0.1"), "listening");
process.send?.((server.address() as AddressInfo).port);
