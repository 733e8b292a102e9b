import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request, STATUS_CODES } from "node:http";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { errorCode, messageOf } from "../../model/problem.ts";
import { authoritiesWith } from "./network.ts";
import type { Place } from "./place.ts";
import { authorityOf, nameOfProxy, type ProxyServer } from "./proxy.ts";

type Target = Pick<Place, "host" | "port">;

interface Opening {
  signal: AbortSignal;
  /** Resolves the proxy's own name. */
  lookup?: LookupFunction;
}

/** Its message is a clause. It quotes neither the login nor the proxy's own words, which could repeat the login. */
export class ProxyFailure extends Error {
  constructor(proxy: ProxyServer, fault: string) {
    super(`the proxy ${nameOfProxy(proxy)} ${fault}`);
  }
}

export const KEEP_ALIVE_MS = 30_000;

export async function connectToProxy(proxy: ProxyServer, opening: Opening): Promise<Socket> {
  const { host, port } = proxy;
  const isSecure = proxy.protocol === "https";
  const socket = isSecure
    ? connectTls({ host, port, ...opening, servername: isIP(host) ? undefined : host, ca: authoritiesWith() })
    : connect({ host, port, ...opening });
  // An error may come between the handshake's end and the next owner's listener. That owner then sees a closed socket.
  socket.on("error", () => undefined);
  await once(socket, isSecure ? "secureConnect" : "connect").catch((error: unknown) => {
    const cause = messageOf(error).trim() || String(errorCode(error));
    throw new ProxyFailure(proxy, `cannot be reached: ${cause.replace(/\.$/, "")}`);
  });
  return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
}

/** Returns a connection to `target` through a proxy. Throws `ProxyFailure`. */
export async function tunnelThrough(proxy: ProxyServer, target: Target, opening: Opening): Promise<Socket> {
  const socket = await connectToProxy(proxy, opening);
  try {
    const early = await (isSocks(proxy) ? askBySocks : askByConnect)(socket, proxy, target);
    // An SSH server speaks first, so its greeting may have come with the proxy's answer.
    if (early.length > 0) socket.unshift(early);
    return socket;
  } catch (error) {
    socket.destroy();
    if (error instanceof ProxyFailure) throw error;
    throw new ProxyFailure(proxy, `opened no tunnel to ${authorityOf(target)}: ${messageOf(error)}`);
  }
}

export function isSocks({ protocol }: ProxyServer): boolean {
  return protocol.startsWith("socks");
}

export function basicAuthorization(username: string, password = ""): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

export function loginHeaderOf({ user, password }: ProxyServer): Record<string, string> {
  return user ? { "proxy-authorization": basicAuthorization(user, password) } : {};
}

async function askByConnect(socket: Socket, proxy: ProxyServer, target: Target): Promise<Buffer> {
  const path = authorityOf(target);
  const headers = { host: path, connection: "keep-alive", ...loginHeaderOf(proxy) };
  const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [{ statusCode = 0 }, , early] = (await once(asking, "connect")) as [IncomingMessage, Socket, Buffer];
  if (statusCode < 200 || statusCode > 299) throw refusalOf(proxy, target, statusCode);
  return early;
}

async function askBySocks(socket: Socket, proxy: ProxyServer, target: Target): Promise<Buffer> {
  const { SocksClient } = (await import("socks")).default;
  const { host, port, user: userId, password } = proxy;
  const type = proxy.protocol === "socks4" ? 4 : 5;
  // SOCKS4 takes only addresses. A name that does not resolve here is sent as in SOCKS4a.
  const found = type === 4 ? await lookup(target.host, 4).catch(() => undefined) : undefined;
  await SocksClient.createConnection({
    command: "connect",
    proxy: { host, port, type, userId, password },
    destination: { host: found?.address ?? target.host, port: target.port },
    existing_socket: socket,
  });
  // A turn later, the library emits what it has read ahead and sets the socket flowing, whether anyone listens or not.
  const early: Buffer[] = [];
  const keep = (chunk: Buffer): number => early.push(chunk);
  socket.on("data", keep);
  await setImmediate();
  Object.assign(socket.pause().off("data", keep), { readableFlowing: null });
  return Buffer.concat(early);
}

export function refusalOf(proxy: ProxyServer, target: Target, status: number): ProxyFailure {
  const answer = `(${`${status} ${STATUS_CODES[status] ?? ""}`.trim()})`;
  if (status === 407 || status === 401) {
    return new ProxyFailure(proxy, `${proxy.user ? "refused the login" : "wants a login"} ${answer}`);
  }
  return new ProxyFailure(
    proxy,
    `${status < 500 ? "does not allow" : "cannot reach"} ${authorityOf(target)} ${answer}`,
  );
}

/** Plain HTTP has no tunnel, so only its status or a mark tells a proxy's own error from the server's. */
export function isProxysOwn(status: number, headers: IncomingHttpHeaders): boolean {
  const isMarked =
    headers["x-squid-error"] !== undefined ||
    /;\s*error=/.test(String(headers["proxy-status"])) ||
    String(headers.server).startsWith("tinyproxy");
  return status === 407 || (status >= 400 && isMarked);
}
