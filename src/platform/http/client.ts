import type { Socket } from "node:net";
import type { Duplex, Readable } from "node:stream";
import type { buildConnector, Dispatcher } from "undici";
import { errorCode, messageOf } from "../../model/problem.ts";
import { Connector, type Route } from "./route.ts";
import { basicAuthorization, isProxysOwn, KEEP_ALIVE_MS, loginHeaderOf, refusalOf } from "./tunnel.ts";

export type { Route };
export { basicAuthorization };

export interface Outgoing {
  method?: string;
  headers?: Record<string, string | string[] | undefined>;
  /** A stream is given as a function, since a repeat needs a new one. */
  body?: string | Buffer | (() => Readable);
  signal?: AbortSignal;
  /** The longest wait for the answer to start or to go on. Without it, only `signal` ends the wait. */
  silenceMs?: number;
  /** Sends the request once more if its connection closes unanswered, as an idle one may just when it is reused. */
  isRepeatable?: boolean;
}

/** Its body must be read, or the connection stays busy. */
export type Incoming = Dispatcher.ResponseData;

const CLOSED = new Set<unknown>(["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"]);
const SILENT = new Set<unknown>(["UND_ERR_CONNECT_TIMEOUT", "UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"]);

/** The connections to one origin. It follows no redirect, and any status is an answer, except a proxy's refusal. */
export class HttpClient {
  readonly #url: URL;
  readonly #route: Route;
  readonly #connecting = new Set<AbortController>();
  #connector: Connector | undefined;
  #dispatcher: Promise<Dispatcher> | undefined;

  constructor(url: URL, route: Route = {}) {
    this.#url = url;
    this.#route = route;
  }

  /** It is made at first use, so that a bad proxy URL fails a request as any other connection error does. */
  get connector(): Connector {
    this.#connector ??= new Connector(this.#url, this.#route);
    return this.#connector;
  }

  async send(url: URL, request: Outgoing): Promise<Incoming> {
    const { method = "GET", body, signal, silenceMs = 0 } = request;
    const { origin } = this.#url;
    const forwarder = this.connector.forwards ? this.connector.proxy : undefined;
    this.#dispatcher ??= this.#openPool();
    const dispatcher = await this.#dispatcher;
    signal?.throwIfAborted();
    const options = {
      origin,
      path: (forwarder ? origin : "") + url.pathname + url.search,
      method,
      headers: { ...headersOf(url, request), ...(forwarder && loginHeaderOf(forwarder)) },
      body: typeof body === "function" ? body() : body,
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
    };
    try {
      const answer = await requestUntilAborted(dispatcher, options, signal);
      if (!forwarder || !isProxysOwn(answer.statusCode, answer.headers)) return answer;
      answer.body.on("error", () => undefined).destroy();
      throw refusalOf(forwarder, this.connector.target, answer.statusCode);
    } catch (error) {
      if (!request.isRepeatable || !CLOSED.has(errorCode(error))) throw error;
      return this.send(url, { ...request, isRepeatable: false });
    }
  }

  /** Opens a connection for the caller to keep, as a WebSocket needs. It is tunnelled through any proxy. */
  async connect(): Promise<Duplex> {
    return this.#whileOpen((signal) => this.connector.connect(signal));
  }

  /** Cuts every connection, including those that are still being made, but none that `connect` has returned. */
  close(): void {
    void Promise.resolve(this.#dispatcher)
      .then((dispatcher) => dispatcher?.destroy())
      .catch(() => undefined)
      .finally(() => {
        for (const stop of this.#connecting) stop.abort();
      });
  }

  /** undici is slow to load, so a process loads it only for its first request. */
  async #openPool(): Promise<Dispatcher> {
    const { Pool } = await import("undici");
    const connect: buildConnector.connector = (_target, done) =>
      void this.#whileOpen((signal) => this.connector.connectForRequests(signal)).then(
        (stream) => done(null, stream as Socket),
        (error: Error) => done(error, null),
      );
    return new Pool(this.#url.origin, { keepAliveTimeout: KEEP_ALIVE_MS, allowH2: false, connect });
  }

  /** Each socket has a signal of its own, since Node never takes a socket's listener off a shared one. */
  #whileOpen(connect: (signal: AbortSignal) => Promise<Duplex>): Promise<Duplex> {
    const stop = new AbortController();
    this.#connecting.add(stop);
    return connect(stop.signal).finally(() => this.#connecting.delete(stop));
  }
}

/** Normalises headers: undici sends names that differ in case twice, and ignores credentials in the URL. */
function headersOf({ username, password }: URL, { headers = {} }: Outgoing): Outgoing["headers"] {
  const given = Object.entries(headers).flatMap(([name, value]) =>
    value === undefined ? [] : [[name.toLowerCase(), value] as const],
  );
  const authorization =
    username || password ? basicAuthorization(decodeURIComponent(username), decodeURIComponent(password)) : undefined;
  return { "user-agent": "clusterops", authorization, ...Object.fromEntries(given) };
}

/** undici heeds a request's signal only once it has a connection, so a caller's abort also rejects here. */
function requestUntilAborted(
  dispatcher: Dispatcher,
  options: Dispatcher.RequestOptions,
  signal?: AbortSignal,
): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const stop = new AbortController();
    const giveUp = (): void => {
      stop.abort(signal?.reason);
      reject(signal?.reason);
    };
    const release = (): void => signal?.removeEventListener("abort", giveUp);
    signal?.addEventListener("abort", giveUp);
    const answer = dispatcher.request({ ...options, signal: stop.signal });
    answer.then(({ body }) => body.once("close", release), release);
    answer.then(resolve, reject);
  });
}

/** Why a request got no whole answer, as a clause. */
export function causeOf(error: unknown): string {
  return SILENT.has(errorCode(error)) ? "it stayed silent" : messageOf(error).trim() || String(errorCode(error));
}
