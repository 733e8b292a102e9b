import type { Duplex } from "node:stream";
import { parseJson } from "../../model/json.ts";
import { formatBytes } from "../../model/limits.ts";
import { readUpTo } from "../../model/read-up-to.ts";
import { causeOf, HttpClient, type Incoming, type Route } from "../http/client.ts";
import { Connector } from "../http/route.ts";
import { backOff, pause } from "../time/pause.ts";
import { errorFrom, hasStatus, KubernetesError, Silence, Unreachable } from "./errors.ts";
import { type Exec, execOver } from "./exec.ts";
import type { Kubeconfig } from "./kubeconfig.ts";
import { type Certificates, Login } from "./login.ts";
import { loadOwnKubeconfig } from "./own-kubeconfig.ts";

/** A type of @kubernetes/client-node as JSON has it: times are text. */
export type Wire<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Key in keyof Value]: Wire<Value[Key]> }
    : Value;

export const PATCH_TYPES = {
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
} as const;

/** A call may be sent twice, so it must be safe to repeat. */
export interface Call {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** The total timeout of a request, or the idle timeout of a stream. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** A way to the server that is closed with its client. `dial` throws a `TunnelFailure`. */
export interface Tunnel {
  dial(): Promise<Duplex>;
  close(): void;
}

const TIMEOUT_MS = 15_000;
const MOST_RETRIES = 4;
/** Clients with older certificates stay open for their streams, up to this many clients. */
const MOST_CLIENTS = 4;
const PAGE_SIZE = 500;
const MOST_BYTES = 256 * 1024 * 1024;

async function textOf(response: Incoming): Promise<string> {
  const body = await readUpTo(response.body, MOST_BYTES);
  if (body.length > MOST_BYTES) throw new Error(`its answer is larger than ${formatBytes(MOST_BYTES)}`);
  return body.toString();
}

function verbOf({ method = "GET", path, query }: Call): string {
  if (query?.watch) return "watch";
  return path.endsWith("/log") ? "log" : method.toLowerCase();
}

/** Aborts a call when its caller does, or when it has waited too long. */
class Timeout {
  readonly #controller = new AbortController();
  readonly #call: Call;
  readonly #giveUp = (): void => this.#controller.abort();
  #timer: NodeJS.Timeout | undefined;
  readonly signal = this.#controller.signal;

  constructor(call: Call) {
    this.#call = call;
    if (call.signal?.aborted) this.#giveUp();
    call.signal?.addEventListener("abort", this.#giveUp);
    this.resume();
  }

  resume(): void {
    this.#timer = setTimeout(this.#giveUp, this.#call.timeoutMs ?? TIMEOUT_MS);
  }

  suspend(): void {
    clearTimeout(this.#timer);
  }

  end(): void {
    this.suspend();
    this.#call.signal?.removeEventListener("abort", this.#giveUp);
  }

  explain(error: unknown): unknown {
    if (error instanceof KubernetesError || this.#call.signal?.aborted) return error;
    const { method = "GET", path, timeoutMs = TIMEOUT_MS } = this.#call;
    if (this.signal.aborted)
      return new Silence(`Kubernetes did not answer ${method} ${path} in ${timeoutMs / 1000} s.`);
    return new Unreachable(`Cannot reach Kubernetes for ${method} ${path}: ${causeOf(error)}`, { cause: error });
  }
}

/** Replaces @kubernetes/client-node, whose calls open a connection each, never time out, and quote bodies in errors. */
export class KubernetesApi {
  readonly defaultNamespace: string;
  /** Called for each request that is sent. */
  onCall: ((verb: string) => void) | undefined;
  readonly server: string;
  readonly tunnel: Tunnel | undefined;
  readonly #login: Login;
  readonly #route: Route;
  /** Clients by their certificates, with the most recently used last. */
  readonly #clients = new Map<string, HttpClient>();

  static async fromEnvironment(env: NodeJS.ProcessEnv = process.env): Promise<KubernetesApi> {
    const kubeconfig = loadOwnKubeconfig(env);
    // As with kubectl, a static token beats a plugin.
    const { user } = kubeconfig;
    return new KubernetesApi(user.token ? { ...kubeconfig, user: { ...user, exec: undefined } } : kubeconfig);
  }

  constructor(kubeconfig: Kubeconfig, { tunnel, ...way }: Pick<Route, "allowList"> & { tunnel?: Tunnel } = {}) {
    const { cluster, namespace } = kubeconfig;
    this.server = cluster.server.replace(/\/+$/, "");
    this.defaultNamespace = namespace?.trim() || "default";
    this.#login = new Login(kubeconfig);
    this.tunnel = tunnel;
    this.#route = {
      servername: cluster["tls-server-name"],
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      proxy: cluster["proxy-url"],
      dial: tunnel && (() => tunnel.dial()),
      ...way,
    };
  }

  /** Throws a `KubernetesError` when Kubernetes says no. */
  async request<Answer>(call: Call): Promise<Answer> {
    const timeout = new Timeout(call);
    try {
      const answer = parseJson(await textOf(await this.#open(call, timeout.signal)));
      if (answer === undefined) throw new Error("its answer is not JSON");
      return answer as Answer;
    } catch (error) {
      throw timeout.explain(error);
    } finally {
      timeout.end();
    }
  }

  /** `trim` removes unneeded fields from each item as its page arrives. */
  async list<Item>(call: Call, trim?: (item: Item) => void): Promise<{ items: Item[]; resourceVersion: string }> {
    type Page = { items: Item[] | null; metadata: { resourceVersion: string; continue?: string } };
    const items: Item[] = [];
    for (let token: string | undefined; ; ) {
      const page = await this.request<Page>({ ...call, query: { ...call.query, limit: PAGE_SIZE, continue: token } });
      for (const item of page.items ?? []) trim?.(item);
      items.push(...(page.items ?? []));
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  /** Ends only when the server ends it. A cut connection throws, and a quiet one throws `Silence`. */
  async *stream(call: Call): AsyncGenerator<Buffer> {
    const timeout = new Timeout(call);
    try {
      const response = await this.#open(call, timeout.signal);
      for await (const chunk of response.body) {
        // A slow reader is not a silent server.
        timeout.suspend();
        yield chunk as Buffer;
        timeout.resume();
      }
    } catch (error) {
      throw timeout.explain(error);
    } finally {
      timeout.end();
    }
  }

  /** Runs a command in the pod at `path`, and yields its output. Throws unless it exits with 0. */
  async *exec(target: { path: string; container: string; command: string[] }, exec: Exec): AsyncGenerator<Buffer> {
    const url = new URL(`${this.server}${target.path}/exec`);
    const streams = { stdin: String(exec.input !== undefined), stdout: "true", stderr: "true" };
    url.search = new URLSearchParams({ container: target.container, ...streams }).toString();
    for (const word of target.command) url.searchParams.append("command", word);
    const { certificates, headers } = await this.#login.credentials();
    this.onCall?.("exec");
    try {
      yield* execOver({ url, headers, connection: await this.#clientWith(certificates).connect() }, exec);
    } catch (error) {
      if (hasStatus(error, 401)) this.#login.forget();
      throw error;
    }
  }

  /** Connects to the server as requests do, for a caller that does its own TLS. */
  connector(): Connector {
    return new Connector(new URL(this.server), this.#route);
  }

  close(): void {
    for (const client of this.#clients.values()) client.close();
    this.#clients.clear();
    this.tunnel?.close();
  }

  #clientWith(certificates: Certificates): HttpClient {
    const name = [certificates.ca, certificates.cert, certificates.key].join();
    const client = this.#clients.get(name) ?? new HttpClient(new URL(this.server), { ...this.#route, ...certificates });
    this.#clients.delete(name);
    this.#clients.set(name, client);
    for (const [old, replaced] of [...this.#clients].slice(0, -MOST_CLIENTS)) {
      replaced.close();
      this.#clients.delete(old);
    }
    return client;
  }

  async #open(call: Call, signal: AbortSignal): Promise<Incoming> {
    for (let retries = 0; ; retries++) {
      const response = await this.#send(call, signal);
      const status = response.statusCode;
      if (status >= 200 && status < 300) return response;
      if (status === 401) this.#login.forget();
      const sentSecret = call.body !== undefined && call.method !== "DELETE" && /\/secrets(?:\/|$)/.test(call.path);
      const error = errorFrom(status, await textOf(response), sentSecret);
      if (status !== 429 || retries === MOST_RETRIES) throw error;
      await pause((Number(response.headers["retry-after"]) || 0) * 1000 + backOff(retries, 100, 2_000), signal);
      if (signal.aborted) throw error;
    }
  }

  async #send(call: Call, signal: AbortSignal): Promise<Incoming> {
    const url = new URL(this.server + call.path);
    for (const [key, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const body = call.body === undefined ? undefined : JSON.stringify(call.body);
    const { certificates, headers } = await this.#login.credentials();
    this.onCall?.(verbOf(call));
    return this.#clientWith(certificates).send(url, {
      method: call.method,
      headers: { ...headers, accept: call.accept, "content-type": body && (call.contentType ?? "application/json") },
      body,
      signal,
      isRepeatable: true,
    });
  }
}
