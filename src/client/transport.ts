import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { errorCode, messageOf } from "../resources/problem.ts";
import { ApiError, ConnectionError } from "./errors.ts";
import { Outage } from "./outage.ts";

export interface ConnectionOptions {
  /** Where the service listens, without /api/v1. */
  url: string;
  token?: string;
  /** How long a wait, a watch or a followed log bears with a service that is away. Five minutes by default. */
  reconnectMs?: number;
  onWarning?(warning: string): void;
  /** Called once for each outage that the client starts to ride out. */
  onOutage?(error: Error): void;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface Call extends CallOptions {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Below /api/v1. */
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Text is sent as YAML, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  /** Sending it twice does no harm. */
  isRepeatable?: boolean;
  /** How long the connection may be silent. 0 is for ever. */
  silenceMs?: number;
}

export interface Answer<Body> {
  status: number;
  headers: IncomingHttpHeaders;
  body: Body;
  warnings: string[];
}

const SILENCE_MS = 120_000;
const REPEAT_MS = 20_000;
const RECONNECT_MS = 300_000;
const KEEP_ALIVE_MS = 30_000;

/** Uses node:http, since fetch is slow to load and cuts a log that is silent for five minutes. */
export class Transport {
  readonly #options: ConnectionOptions;
  readonly #url: string;
  #hasAnswered = false;

  constructor(options: ConnectionOptions) {
    if (!/^https?:\/\//i.test(options.url) || !URL.canParse(options.url)) {
      throw new TypeError(`"${options.url}" is not a URL such as http://127.0.0.1:8080.`);
    }
    if (/[^\x20-\x7e]/.test(options.token ?? "")) throw new TypeError("The token holds a character that no token has.");
    const { origin, pathname } = new URL(options.url);
    this.#options = options;
    this.#url = origin + pathname.replace(/(\/api\/v1)?\/*$/, "");
  }

  async call<Body>(call: Call): Promise<Answer<Body>> {
    const outage = this.outage(call.signal, REPEAT_MS);
    for (;;) {
      try {
        return await this.#callOnce<Body>(call);
      } catch (error) {
        if (call.method && !call.isRepeatable) throw error;
        await outage.rideOut(error);
      }
    }
  }

  /** Resolves once the headers of a successful answer are in. */
  async open(call: Call): Promise<IncomingMessage> {
    const response = await this.#send(call).catch((error: unknown) => {
      throw this.#failure(error, call.signal);
    });
    this.#hasAnswered = true;
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const problem = parseJson(await buffer(this.chunksOf(response, call.signal)));
    throw new ApiError(status, problem, Number(response.headers["retry-after"]) || undefined);
  }

  async *chunksOf(response: IncomingMessage, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
    try {
      yield* response as AsyncIterable<Buffer>;
    } catch (error) {
      throw this.#failure(error, signal);
    }
  }

  /** Yields runs of whole lines. A last line with no newline comes only if the stream ended cleanly. */
  async *linesOf(response: IncomingMessage, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
    let unfinished: Buffer[] = [];
    for await (const chunk of this.chunksOf(response, signal)) {
      const end = chunk.lastIndexOf("\n") + 1;
      if (end > 0) {
        yield Buffer.concat([...unfinished, chunk.subarray(0, end)]);
        unfinished = [];
      }
      if (end < chunk.length) unfinished.push(chunk.subarray(end));
    }
    if (unfinished.length > 0) yield Buffer.concat(unfinished);
  }

  outage(signal: AbortSignal | undefined, patienceMs = Number.POSITIVE_INFINITY): Outage {
    return new Outage({
      patienceMs: Math.min(patienceMs, this.#options.reconnectMs ?? RECONNECT_MS),
      signal,
      hasAnswered: () => this.#hasAnswered,
      onBegin: (error) => this.#options.onOutage?.(error),
    });
  }

  /** For a stream that the service closed before its work was done. */
  closedEarly(): ConnectionError {
    return new ConnectionError(this.#url, "ECONNRESET");
  }

  async #callOnce<Body>(call: Call): Promise<Answer<Body>> {
    const response = await this.open(call);
    const status = response.statusCode ?? 0;
    const body = parseJson(await buffer(this.chunksOf(response, call.signal)));
    if (body === undefined) {
      throw new ApiError(status, { detail: `${this.#url} did not answer in JSON. Is it a clusterops service?` });
    }
    const warnings = readWarnings(response.headers.warning);
    for (const warning of warnings) this.#options.onWarning?.(warning);
    return { status, headers: response.headers, body: body as Body, warnings };
  }

  async #send({ method, path, query = {}, body, headers, signal, silenceMs }: Call): Promise<IncomingMessage> {
    const url = new URL(`${this.#url}/api/v1${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const { request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
    const { token } = this.#options;
    const allHeaders = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body !== undefined && { "content-type": typeof body === "string" ? "application/yaml" : "application/json" }),
      ...headers,
    };
    return new Promise((resolve, reject) => {
      const sent = request(url, { method, headers: allHeaders, signal }, resolve).on("error", reject);
      sent.setSocketKeepAlive(true, KEEP_ALIVE_MS);
      sent.setTimeout(silenceMs ?? SILENCE_MS, () => sent.destroy(new ConnectionError(this.#url, "ETIMEDOUT")));
      sent.end(typeof body === "string" ? body : JSON.stringify(body));
    });
  }

  #failure(error: unknown, signal: AbortSignal | undefined): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof ConnectionError) return error;
    const code = errorCode(error);
    return new ConnectionError(this.#url, typeof code === "string" ? code : messageOf(error), error);
  }
}

export function parseJson(text: Buffer | string): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}

function readWarnings(header = ""): string[] {
  const texts = [...header.matchAll(/299 - ("(?:[^"\\]|\\.)*")/g)].map(([, quoted = ""]) => parseJson(quoted));
  return texts.filter((text) => typeof text === "string");
}
