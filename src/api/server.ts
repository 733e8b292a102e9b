import { once } from "node:events";
import { readFileSync, unwatchFile, watchFile } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createSecureContext } from "node:tls";
import type { Express, Response } from "express";
import { errorCode, messageOf } from "../model/problem.ts";
import type { Service } from "../service/service.ts";
import { Signals } from "../store/signals.ts";
import { type AppOptions, createApp, createMetricsApp } from "./app.ts";

/** How long requests in flight may take to finish at shutdown. */
const DRAIN_MS = 10_000;

/** Starts the API, and returns its URL as seen from this machine. */
export function startApi(service: Service, options: AppOptions): Promise<string> {
  const signals = new Signals(service.connection);
  service.shutdown.add(() => signals.close());
  const help = "Watches and logs that this process is serving.";
  service.metrics.addOwnGauge("stream_listeners", help, () => signals.listenerCount);
  service.shutdown.add(() => options.helper?.stop());
  const app = createApp(service, signals, options);
  const { tlsCert, tlsKey, port } = service.config;
  const server = tlsCert && tlsKey ? secureServer(service, app, tlsCert, tlsKey) : http.createServer(app);
  return listen(service, server, port, "--port");
}

export function startMetrics(service: Service, port: number): Promise<string> {
  return listen(service, http.createServer(createMetricsApp(service)), port, "--metrics-port");
}

/** A renewed certificate is taken up without a restart. */
function secureServer({ engine, shutdown }: Service, app: Express, cert: string, key: string): https.Server {
  const read = (): https.ServerOptions => ({ cert: readFileSync(cert), key: readFileSync(key) });
  const server = https.createServer(app);
  try {
    server.setSecureContext(read());
  } catch (error) {
    const need = "--tls-cert and --tls-key must be a PEM certificate and its own private key, with no passphrase.";
    throw new Error(`${need} ${messageOf(error)}`, { cause: error });
  }
  const reload = (): void => {
    try {
      // Validates the files first, since the server keeps parts of options that it rejects.
      const renewed = read();
      createSecureContext(renewed);
      server.setSecureContext(renewed);
      engine.logger.info("the new certificate is in use");
    } catch (error) {
      engine.logger.warn({ cause: messageOf(error) }, "the new certificate cannot be used yet");
    }
  };
  for (const file of [cert, key]) {
    watchFile(file, { interval: 1000 }, reload);
    shutdown.add(() => unwatchFile(file, reload));
  }
  return server;
}

async function listen({ config, shutdown }: Service, server: http.Server, port: number, flag: string): Promise<string> {
  const open = new Set<Response>();
  // The server waits for sockets that are still in their TLS handshake, but does not list them.
  const sockets = new Set<Socket>();
  // Longer than load balancers keep an idle connection, so that they never reuse one that is closing.
  server.keepAliveTimeout = 65_000;
  server.on("connection", (socket: Socket) => {
    sockets.add(socket.setKeepAlive(true, 30_000));
    socket.once("close", () => sockets.delete(socket));
  });
  server.on("request", (_request, response) => {
    open.add(response as Response);
    response.once("close", () => open.delete(response as Response));
  });
  try {
    await once(server.listen(port, config.host), "listening");
  } catch (error) {
    const cause = errorCode(error) === "EADDRINUSE" ? `It is in use: choose another with ${flag}.` : messageOf(error);
    throw new Error(`Cannot listen on port ${port} of ${config.host}. ${cause}`, { cause: error });
  }
  shutdown.add(() => drain(server, open, sockets));

  const bound = server.address() as AddressInfo;
  const address = { "0.0.0.0": "127.0.0.1", "::": "::1" }[bound.address] ?? config.host;
  return `${server instanceof https.Server ? "https" : "http"}://${address.includes(":") ? `[${address}]` : address}:${bound.port}`;
}

/** Waits for requests to finish. Watches and logs are aborted, so that their clients resume elsewhere. */
async function drain(server: http.Server, open: Set<Response>, sockets: Set<Socket>): Promise<void> {
  const deadline = Date.now() + DRAIN_MS;
  const closed = new Promise((resolve) => server.close(resolve));
  // Otherwise a busy client would keep sending requests on its connection, and the last would be aborted.
  const closeAfter = (response: http.ServerResponse): void => {
    if (!response.headersSent) response.setHeader("Connection", "close");
  };
  for (const response of open) closeAfter(response);
  server.prependListener("request", (_request, response) => closeAfter(response));
  const timer = setInterval(() => {
    for (const response of open) if (response.locals.isStream) response.destroy();
    if (open.size === 0 || Date.now() > deadline) for (const socket of sockets) socket.destroy();
  }, 20);
  await closed;
  clearInterval(timer);
}
