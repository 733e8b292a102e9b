import type { LookupFunction, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext, type SecureContextOptions } from "node:tls";
import { within } from "../time/within.ts";
import { type AddressSettings, requireAllowedByProxy, resolveAllowed } from "./allow-list.ts";
import { authoritiesWith, currentNetwork, type Network, proxyFor } from "./network.ts";
import { nameOfProxy, PROXY_FORM, type ProxyServer, readProxy } from "./proxy.ts";
import { connectToProxy, isSocks, KEEP_ALIVE_MS, ProxyFailure, tunnelThrough } from "./tunnel.ts";

/** How to connect to an origin. Without `proxy` or `dial`, the process's own proxy settings decide. */
export interface Route extends Pick<SecureContextOptions, "ca" | "cert" | "key"> {
  servername?: string;
  rejectUnauthorized?: boolean;
  /** Holds each connection to the allow-list, and `proxy` too. The far end of `dial` is not judged. */
  allowList?: AddressSettings;
  /** The URL of an HTTP or SOCKS5 proxy that was chosen for this origin. It beats `dial`. */
  proxy?: string;
  /** Opens the stream that TLS runs over, in place of a connection of our own, as through a bastion. */
  dial?: (host: string, port: number) => Promise<Duplex>;
  connectTimeoutMs?: number;
}

const CONNECT_TIMEOUT_MS = 30_000;

/** Parsing the usual authorities takes long, so clients with no certificates of their own share the result. */
const sharedContexts = new WeakMap<Network, SecureContext>();

/** Makes every connection to one origin: directly, through a proxy, or through the route's `dial`. */
export class Connector {
  readonly proxy: ProxyServer | undefined;
  /** The proxy is handed each request, since most allow tunnels only to port 443. */
  readonly forwards: boolean;
  readonly target: { host: string; port: number };
  readonly #url: URL;
  readonly #route: Route;
  #context: SecureContext | undefined;

  /** The allow-list judges the whole of `url`, with its path. */
  constructor(url: URL, route: Route) {
    this.#url = url;
    this.#route = route;
    this.target = { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || (this.#isSecure ? 443 : 80)) };
    if (route.proxy) {
      this.proxy = readProxy(route.proxy);
      if (!this.proxy) throw new Error(`its proxy-url ${PROXY_FORM}`);
    } else if (!route.dial) this.proxy = proxyFor(url);
    this.forwards = this.proxy !== undefined && !isSocks(this.proxy) && !this.#isSecure && !route.proxy;
  }

  get #isSecure(): boolean {
    return this.#url.protocol === "https:";
  }

  get isDirect(): boolean {
    return !this.proxy && !this.#route.dial;
  }

  /** As `connect`, but if the proxy `forwards`, the connection ends there. */
  connectForRequests(signal: AbortSignal): Promise<Duplex> {
    return this.proxy && this.forwards ? this.#atProxy(this.proxy, signal, true) : this.connect(signal);
  }

  /** Returns a connection to the origin, with TLS if it is an https:// one. `signal` cuts it. */
  async connect(signal: AbortSignal): Promise<Duplex> {
    if (!this.isDirect && !this.#isSecure) return this.openStream(signal);
    return this.#connectAs(this.#url.protocol, signal, !this.isDirect);
  }

  /** Returns a connection without TLS, for a caller that does its own. `signal` cuts it. */
  async openStream(signal: AbortSignal): Promise<Duplex> {
    const { dial } = this.#route;
    if (this.proxy) return this.#atProxy(this.proxy, signal, false);
    if (!dial) return this.#connectAs("http:", signal, false);
    const stream = await dial(this.target.host, this.target.port);
    if (signal.aborted) stream.destroy();
    signal.throwIfAborted();
    return stream;
  }

  async #atProxy(proxy: ProxyServer, stop: AbortSignal, endsThere: boolean): Promise<Duplex> {
    const { allowList, connectTimeoutMs = CONNECT_TIMEOUT_MS } = this.#route;
    if (allowList) await requireAllowedByProxy(allowList, this.#url);
    // The process's own proxy is the admin's choice. A route's proxy may be a user's.
    const lookup = allowList && this.#route.proxy ? await lookupOf(allowList, addressOfProxy(proxy)) : undefined;
    const late = (): Error => new ProxyFailure(proxy, "stayed silent");
    return within(connectTimeoutMs / 1000, late, (timeout) => {
      const opening = { lookup, signal: AbortSignal.any([stop, timeout]) };
      return endsThere ? connectToProxy(proxy, opening) : tunnelThrough(proxy, this.target, opening);
    });
  }

  async #connectAs(protocol: string, signal: AbortSignal, isTunnelled: boolean): Promise<Duplex> {
    const { buildConnector } = await import("undici");
    const { allowList, servername, rejectUnauthorized = true, connectTimeoutMs = CONNECT_TIMEOUT_MS } = this.#route;
    const secureContext = protocol === "https:" ? this.#secureContext() : undefined;
    const lookup = allowList && !isTunnelled ? await lookupOf(allowList, this.#url) : undefined;
    const httpSocket = isTunnelled ? ((await this.openStream(signal)) as Socket) : undefined;
    const socket = { timeout: connectTimeoutMs, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS, lookup, signal };
    const connector = buildConnector({ ...socket, servername, rejectUnauthorized, secureContext });
    const { host: hostname, port } = this.target;
    return new Promise((give, fail) =>
      connector({ hostname, host: this.#url.host, protocol, port: String(port), httpSocket }, (error, connected) => {
        if (!error) return give(connected);
        httpSocket?.destroy();
        fail(error);
      }),
    );
  }

  /** Without a shared context, each connection parses the certificates and keeps a copy of its own. */
  #secureContext(): SecureContext {
    const { ca, cert, key } = this.#route;
    const isOwn = Boolean(ca || cert);
    this.#context ??= isOwn ? undefined : sharedContexts.get(currentNetwork());
    this.#context ??= createSecureContext({ ca: ca || authoritiesWith(), cert, key });
    if (!isOwn) sharedContexts.set(currentNetwork(), this.#context);
    return this.#context;
  }
}

/** The allow-list has no scheme for SOCKS, so such a proxy counts as an http:// address. */
export function addressOfProxy(proxy: ProxyServer): string {
  return nameOfProxy(isSocks(proxy) ? { ...proxy, protocol: "http" } : proxy);
}

/** Gives only the addresses that were checked, so that the name is not resolved again. */
export async function lookupOf(settings: AddressSettings, url: string | URL): Promise<LookupFunction> {
  const found = await resolveAllowed(settings, url);
  return (_host, { all }, done) =>
    process.nextTick(() => (all ? done(null, found) : done(null, found[0]?.address ?? "", found[0]?.family)));
}
