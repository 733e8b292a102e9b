import { parseJson } from "../model/json.ts";
import { errorCode, messageOf } from "../model/problem.ts";
import { backOff, pause } from "../platform/time/pause.ts";
import { joined, NEWLINE, textOf } from "./bytes.ts";
import { ApiError, ConnectionError } from "./errors.ts";
import { type Incoming, send } from "./wire.ts";

interface OutageOptions {
  patienceMs: number;
  signal: AbortSignal | undefined;
  hasAnswered(): boolean;
  onBegin(error: Error): void;
}

const BUSY_STATUSES = new Set([502, 503, 504]);
/** These codes mean that a managed cluster is unavailable, not the service. */
const MANAGED_CLUSTER = /^Cluster(Unreachable|Refused)$/;
const CUT_CODES = new Set(["ECONNRESET", "EPIPE"]);

/** Retries one call with back-off while the service is unavailable, up to a time limit. */
class Outage {
  readonly #options: OutageOptions;
  #since = 0;
  #failures = 0;

  constructor(options: OutageOptions) {
    this.#options = options;
  }

  /** Returns when it is time to try again. Throws the error when another try cannot help. */
  async waitToRetry(error: unknown): Promise<void> {
    const { patienceMs, signal } = this.#options;
    if (!this.#isTransient(error)) throw error;
    if (this.#failures === 0) this.#since = performance.now();
    const asked = error instanceof ApiError ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
    const delay = Math.max(asked, backOff(this.#failures, 100, 2000));
    if (performance.now() + delay - this.#since > patienceMs) throw error;
    // A single failure that the next try fixes is not reported.
    if (++this.#failures === 2) this.#options.onBegin(error);
    await pause(delay, signal);
    signal?.throwIfAborted();
  }

  end(): void {
    this.#failures = 0;
  }

  #isTransient(error: unknown): error is Error {
    if (error instanceof ApiError) return BUSY_STATUSES.has(error.status) && !MANAGED_CLUSTER.test(error.code);
    // Where nothing has ever answered, the address is more likely wrong than the service restarting.
    return error instanceof ConnectionError && (this.#options.hasAnswered() || CUT_CODES.has(error.code));
  }
}

export interface ConnectionOptions {
  /** Where the service listens, without /api/v1. */
  url: string;
  token?: string;
  /** How long a wait, a watch or a followed log keeps reconnecting. Five minutes by default. */
  reconnectMs?: number;
  onWarning?(warning: string): void;
  /** Called once for each outage, when the client starts retrying. */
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
  /** The idle timeout of the connection. 0 means none. */
  silenceMs?: number;
}

interface Answer<Body> {
  headers: Incoming["headers"];
  body: Body;
  warnings: string[];
}

const SILENCE_MS = 120_000;
const REPEAT_MS = 20_000;
const RECONNECT_MS = 300_000;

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
        await outage.waitToRetry(error);
      }
    }
  }

  /** For a caller that needs only the body of the answer. */
  async json<Body>(call: Call): Promise<Body> {
    return (await this.call<Body>(call)).body;
  }

  /** Resolves once the headers of a successful answer are in. */
  async open(call: Call): Promise<Incoming> {
    const response = await this.#send(call).catch((error: unknown) => {
      throw this.#failure(error, call.signal);
    });
    this.#hasAnswered = true;
    if (response.status < 300) return response;
    const problem = parseJson(await this.textOf(response, call.signal));
    throw new ApiError(response.status, problem, Number(response.headers["retry-after"]) || undefined);
  }

  async textOf(response: Incoming, signal: AbortSignal | undefined): Promise<string> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of this.chunksOf(response, signal)) chunks.push(chunk);
    return textOf(joined(chunks));
  }

  /** Yields runs of whole lines. A last line with no newline comes only if the stream ended cleanly. */
  async *linesOf(response: Incoming, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
    let unfinished: Uint8Array[] = [];
    for await (const chunk of this.chunksOf(response, signal)) {
      const end = chunk.lastIndexOf(NEWLINE) + 1;
      if (end > 0) {
        yield joined([...unfinished, chunk.subarray(0, end)]);
        unfinished = [];
      }
      if (end < chunk.length) unfinished.push(chunk.subarray(end));
    }
    if (unfinished.length > 0) yield joined(unfinished);
  }

  async *chunksOf(response: Incoming, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
    try {
      yield* response.chunks;
    } catch (error) {
      throw this.#failure(error, signal);
    }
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

    const body = parseJson(await this.textOf(response, call.signal));
    if (body === undefined) {
      throw new ApiError(response.status, {
        detail: `${this.#url} did not answer in JSON. Is it a clusterops service?`,
      });
    }
    const warnings = readWarnings(String(response.headers.warning ?? ""));
    for (const warning of warnings) this.#options.onWarning?.(warning);
    return { headers: response.headers, body: body as Body, warnings };
  }

  async #send({ method, path, query = {}, body, headers, signal, silenceMs = SILENCE_MS }: Call): Promise<Incoming> {
    const url = new URL(`${this.#url}/api/v1${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const { token } = this.#options;
    const allHeaders = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body !== undefined && { "content-type": typeof body === "string" ? "application/yaml" : "application/json" }),
      ...headers,
    };
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const timeOut = (): Error => new ConnectionError(this.#url, "ETIMEDOUT");
    return send(url, { method, headers: allHeaders, body: text, signal, silenceMs, timeOut });
  }

  #failure(error: unknown, signal: AbortSignal | undefined): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof ConnectionError) return error;
    const code = errorCode(error);
    return new ConnectionError(this.#url, typeof code === "string" ? code : messageOf(error), error);
  }
}

function readWarnings(header: string): string[] {
  const texts = [...header.matchAll(/299 - ("(?:[^"\\]|\\.)*")/g)].map(([, quoted = ""]) => parseJson(quoted));
  return texts.filter((text) => typeof text === "string");
}
