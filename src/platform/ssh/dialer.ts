import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type LookupFunction } from "node:net";
import { homedir } from "node:os";
import type { Duplex } from "node:stream";
import type { Client, ParsedKey } from "ssh2";
import { errorCode, messageOf } from "../../model/problem.ts";
import { nameOfProxy } from "../http/proxy.ts";
import { tunnelThrough } from "../http/tunnel.ts";
import { backOff, pause } from "../time/pause.ts";
import { within } from "../time/within.ts";
import { ConnectionDropped, shakeHands } from "./handshake.ts";
import { endpointOf, type Pins } from "./host-keys.ts";
import { type Hop, HostFailure, type Login, type SeenKey } from "./login.ts";
import { readPrivateKey } from "./private-key.ts";

export interface DialerOptions {
  /** The dialer adds a pin at first contact with a host. */
  pins: Pins;
  onFirstContact: (seen: SeenKey) => void;
  keyPath?: string;
  passphrase?: string;
  /** The key, for a caller that has it in no file. */
  key?: ParsedKey | HostFailure;
  /** Resolves the name of the first hop, or of its proxy. */
  lookup?: LookupFunction;
  /** For each hop, from the first packet to the end of the login. */
  timeoutSeconds: number;
  silenceSeconds: number;
}

export interface Connection {
  client: Client;
  hostKey: SeenKey;
  /** Closes the connection without waiting for the host. */
  close: () => void;
}

const SOCKET_ERRORS = new Map([
  ["ECONNREFUSED", "nothing listens on that port"],
  ["ENOTFOUND", "the name does not resolve"],
  ["EAI_AGAIN", "the name does not resolve"],
  ["EHOSTUNREACH", "there is no route to it"],
  ["ENETUNREACH", "there is no route to it"],
]);

/** Opens connections to hosts. Those behind one jump host share one connection to it. */
export class Dialer {
  readonly #options: DialerOptions;
  readonly #keys = new Map<string, ParsedKey | HostFailure>();
  readonly #jumps = new Map<string, Promise<Connection>>();

  constructor(options: DialerOptions) {
    this.#options = options;
  }

  /** Throws a HostFailure. */
  async connect(login: Login): Promise<Connection> {
    if (login.unusable) throw new HostFailure("LoginFailed", login.unusable);
    return this.#open(login, await this.#through(login.jumps));
  }

  /** Opens a stream to any port, through the jump hosts or the proxy that lead to a host. Throws a HostFailure. */
  async tunnel({ jumps, proxy }: Login, { address, port }: Pick<Hop, "address" | "port">): Promise<Duplex> {
    const { timeoutSeconds, lookup } = this.#options;
    const via = await this.#through(jumps).catch((error: unknown) => {
      // A refused login is not tried again, since each try counts towards locking the account.
      if (error instanceof HostFailure && error.kind === "Unreachable") this.close();
      throw error;
    });
    const target = { address, port, proxy, user: "" };
    const late = `The ${via ? "jump host" : "proxy"} did not reach ${address} on port ${port} within ${timeoutSeconds} s.`;
    return within(
      timeoutSeconds,
      () => new HostFailure("Unreachable", late),
      async (signal) => {
        const stream = await (via ? forward(via.client, target) : dial(target, signal, lookup));
        if (signal.aborted) stream.destroy();
        return stream;
      },
    );
  }

  /** Closes the connections to jump hosts, and so everything that goes through them. */
  close(): void {
    for (const jump of this.#jumps.values()) jump.then(({ close }) => close()).catch(() => undefined);
    this.#jumps.clear();
  }

  async #through(jumps: Hop[]): Promise<Connection | undefined> {
    const last = jumps.at(-1);
    if (!last) return undefined;
    const id = JSON.stringify(jumps);
    const open = async (): Promise<Connection> => {
      const jump = await this.#open(last, await this.#through(jumps.slice(0, -1))).catch((error: unknown) => {
        if (!(error instanceof HostFailure)) throw error;
        throw new HostFailure(error.kind, `At the jump host ${endpointOf(last)}: ${error.message}`, error.offered);
      });
      jump.client.once("close", () => this.#jumps.get(id) === pending && this.#jumps.delete(id));
      return jump;
    };
    const pending: Promise<Connection> = this.#jumps.get(id) ?? open();
    this.#jumps.set(id, pending);
    return pending;
  }

  async #open(hop: Hop, via: Connection | undefined): Promise<Connection> {
    const { timeoutSeconds } = this.#options;
    // Loads the key before the timeout starts, since decrypting it is slow by design.
    const key = this.#keyAt(hop.keyPath ?? this.#options.keyPath) ?? this.#options.key;
    const way = hop.proxy ? `, behind the proxy ${nameOfProxy(hop.proxy)},` : "";
    const late = new HostFailure(
      "Unreachable",
      `${endpointOf(hop)}${way} did not let us log in within ${timeoutSeconds} s.`,
    );
    return within(
      timeoutSeconds,
      () => late,
      async (signal) => {
        for (let tries = 1; ; tries++) {
          const socket = await (via ? forward(via.client, hop) : dial(hop, signal, this.#options.lookup));
          signal.addEventListener("abort", () => socket.destroy());
          try {
            signal.throwIfAborted();
            return await this.#logIn(hop, socket, key);
          } catch (error) {
            socket.destroy();
            if (!(error instanceof ConnectionDropped) || signal.aborted) throw error;
            late.message = error.message;
            await pause(backOff(tries, 50, 2000), signal);
            signal.throwIfAborted();
          }
        }
      },
    );
  }

  async #logIn(hop: Hop, socket: Duplex, key: ParsedKey | HostFailure | undefined): Promise<Connection> {
    const { pins, onFirstContact, silenceSeconds } = this.#options;
    let hostKey: SeenKey = { endpoint: endpointOf(hop), key: "" };
    const onHostKey = (seen: SeenKey): void => {
      hostKey = seen;
      if (pins.has(seen.endpoint)) return;
      pins.set(seen.endpoint, [seen.key]);
      onFirstContact(seen);
    };
    const client = await shakeHands({
      hop,
      socket,
      key,
      onHostKey,
      silenceSeconds,
      pinned: pins.get(hostKey.endpoint) ?? [],
    });
    const close = (): void => {
      client.end();
      socket.destroy();
    };
    return { client, hostKey, close };
  }

  #keyAt(path: string | undefined): ParsedKey | HostFailure | undefined {
    if (path === undefined) return undefined;
    const key = this.#keys.get(path) ?? loadKey(path, this.#options.passphrase);
    this.#keys.set(path, key);
    return key;
  }
}

function loadKey(path: string, passphrase: string | undefined): ParsedKey | HostFailure {
  try {
    return readPrivateKey(readFileSync(path.replace(/^~(?=\/)/, homedir()), "utf8"), passphrase);
  } catch (error) {
    if (error instanceof HostFailure) return error;
    return new HostFailure(
      "LoginFailed",
      `The key file ${path} cannot be read where steps run. The inventory names it, as ansible_ssh_private_key_file does, which beats the cluster's SSH key. Remove it there.`,
    );
  }
}

async function dial({ address, port, proxy }: Hop, signal: AbortSignal, lookup?: LookupFunction): Promise<Duplex> {
  const fail = (error: unknown): never => {
    const cause = SOCKET_ERRORS.get(String(errorCode(error))) ?? messageOf(error);
    throw new HostFailure("Unreachable", `Cannot connect to ${address} on port ${port}: ${cause}.`);
  };
  if (proxy) return tunnelThrough(proxy, { host: address, port }, { signal, lookup }).catch(fail);
  const socket = connect({ host: address, port, noDelay: true, signal, lookup });
  await once(socket, "connect").catch(fail);
  return socket;
}

function forward(jump: Client, { address, port }: Hop): Promise<Duplex> {
  return new Promise<Duplex>((resolve, reject) => {
    jump.forwardOut("127.0.0.1", 0, address, port, (error, stream) => (error ? reject(error) : resolve(stream)));
  }).catch((error: unknown) => {
    const cause = messageOf(error).replace(/^\(SSH\) Channel open failure: /, "");
    throw new HostFailure("Unreachable", `The jump host cannot connect to ${address} on port ${port}: ${cause}.`);
  });
}
