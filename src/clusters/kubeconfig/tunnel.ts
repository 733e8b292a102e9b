import { setMaxListeners } from "node:events";
import type { Duplex } from "node:stream";
import {
  AddressRefused,
  type AddressSettings,
  requireAllowedAddress,
  requireAllowedByProxy,
} from "../../platform/http/allow-list.ts";
import { causeOf } from "../../platform/http/client.ts";
import { authorityOf } from "../../platform/http/proxy.ts";
import { addressOfProxy, Connector, lookupOf } from "../../platform/http/route.ts";
import type { Tunnel } from "../../platform/kubernetes/api.ts";
import { TunnelFailure } from "../../platform/kubernetes/errors.ts";
import type { Kubeconfig } from "../../platform/kubernetes/kubeconfig.ts";
import { readServerCertificate, serverOf } from "../../platform/kubernetes/server-certificate.ts";
import type { Dialer, DialerOptions } from "../../platform/ssh/dialer.ts";
import { type Hop, HostFailure, type Login } from "../../platform/ssh/login.ts";
import { pause } from "../../platform/time/pause.ts";
import { within } from "../../platform/time/within.ts";

/** The way to a cluster's API. It is JSON, so that a step can be given it, and it may hold passwords. */
export interface ApiRoute {
  /** A host of the cluster. The API is reached the way that this host is. */
  login?: Login;
  /** Why there is no login. */
  fault?: string;
  mayGoDirect: boolean;
}

export interface Bastion {
  route: ApiRoute;
  credentials?: () => Promise<Omit<DialerOptions, "timeoutSeconds" | "silenceSeconds">>;
}

/** For each hop. With the head start it stays below a request's timeout, so that an error can name the hop. */
const HOP_SECONDS = 10;
const HEAD_START_MS = 3000;
const SILENCE_SECONDS = 30;

const WAYS = { bastion: "Through the bastion", direct: "Directly" };
type Way = keyof typeof WAYS;

/** Returns undefined if the API is not reached through a bastion. Nothing connects before the first `dial`. */
export function tunnelTo(
  { cluster }: Kubeconfig,
  settings: AddressSettings,
  bastion: Bastion | undefined,
): Tunnel | undefined {
  return bastion && !cluster["proxy-url"] ? new BastionTunnel(cluster, settings, bastion) : undefined;
}

/** All of its streams share one SSH connection, which is made again if it breaks. */
class BastionTunnel implements Tunnel {
  readonly #cluster: Kubeconfig["cluster"];
  readonly #settings: AddressSettings;
  readonly #bastion: Bastion;
  readonly #closed = new AbortController();
  #dialer: Promise<Dialer> | undefined;
  #way: Promise<Way> | undefined;

  constructor(cluster: Kubeconfig["cluster"], settings: AddressSettings, bastion: Bastion) {
    this.#cluster = cluster;
    this.#settings = settings;
    this.#bastion = bastion;
    setMaxListeners(0, this.#closed.signal);
  }

  async dial(): Promise<Duplex> {
    this.#way ??= this.#bastion.route.mayGoDirect ? this.#choose() : Promise.resolve("bastion");
    const chosen = this.#way;
    try {
      return await this.#open(await chosen);
    } catch (error) {
      if (this.#way === chosen) this.#way = undefined;
      throw error;
    }
  }

  close(): void {
    this.#closed.abort();
    this.#dialer?.then((dialer) => dialer.close()).catch(() => undefined);
  }

  /**
   * Takes the first way on which the cluster's own certificate answers, since sites reuse private addresses. The bastion
   * has only a head start, so that one which drops packets does not hide an API that answers directly.
   */
  async #choose(): Promise<Way> {
    const [bastion, waiting] = [this.#verify("bastion"), new AbortController()];
    const early = await Promise.race([bastion.catch(() => undefined), pause(HEAD_START_MS, waiting.signal)]);
    waiting.abort();
    if (early) return early;
    return Promise.any([bastion, this.#verify("direct")]).catch(({ errors }: { errors: TunnelFailure[] }) => {
      const message = errors.map((error) => error.message).join(" ");
      throw new TunnelFailure(
        message,
        errors.every(({ isLasting }) => isLasting),
      );
    });
  }

  async #verify(way: Way): Promise<Way> {
    const stream = await this.#open(way);
    const { isTrusted } = await within(
      HOP_SECONDS,
      () => new Error(`The server did not answer TLS within ${HOP_SECONDS} s.`),
      (signal) => readServerCertificate(this.#cluster, stream, signal),
    ).catch((error: unknown) => {
      throw failureOn(way, error);
    });
    if (isTrusted) return way;
    throw new TunnelFailure(`${WAYS[way]}: The server's certificate is not one that the kubeconfig trusts.`, true);
  }

  async #open(way: Way): Promise<Duplex> {
    const { signal } = this.#closed;
    try {
      signal.throwIfAborted();
      const stream = await (way === "bastion" ? this.#forward() : this.#connect());
      const cut = (): void => void stream.destroy();
      signal.addEventListener("abort", cut);
      stream.once("close", () => signal.removeEventListener("abort", cut));
      if (signal.aborted) cut();
      signal.throwIfAborted();
      return stream;
    } catch (error) {
      throw failureOn(way, error);
    }
  }

  /** As for a cluster without a bastion. */
  #connect(): Promise<Duplex> {
    const connector = new Connector(new URL(this.#cluster.server), { allowList: this.#settings });
    const { host, port } = connector.target;
    const late = (): Error => new Error(`${host} did not answer on port ${port} within ${HOP_SECONDS} s.`);
    return within(HOP_SECONDS, late, (signal) => connector.openStream(signal));
  }

  async #forward(): Promise<Duplex> {
    const { route, credentials } = this.#bastion;
    if (!route.login || !credentials) throw new HostFailure("LoginFailed", route.fault ?? "It has no login.");
    this.#dialer ??= this.#makeDialer(route.login, credentials).catch((error: unknown) => {
      this.#dialer = undefined;
      throw error;
    });
    const dialer = await this.#dialer;
    this.#closed.signal.throwIfAborted();
    return dialer.tunnel(route.login, serverOf(this.#cluster));
  }

  /**
   * What lies behind a jump host is judged as it is written. Its name often resolves only there, and whoever may log in
   * there can reach it anyway. A proxy may ask for no login, so its target is judged as for any other proxy.
   */
  async #makeDialer({ jumps, ...host }: Login, credentials: NonNullable<Bastion["credentials"]>): Promise<Dialer> {
    const [settings, { proxy }] = [this.#settings, jumps[0] ?? host];
    const [first = this.#cluster.server, ...further] = jumps.map(urlOf);
    for (const url of further) requireAllowedAddress(settings, url);
    if (proxy) await requireAllowedByProxy(settings, first);
    const lookup = await lookupOf(settings, proxy ? addressOfProxy(proxy) : first);
    // ssh2 is slow to load, and most clusters have no bastion.
    const [ssh, given] = await Promise.all([import("../../platform/ssh/dialer.ts"), credentials()]);
    return new ssh.Dialer({ ...given, lookup, timeoutSeconds: HOP_SECONDS, silenceSeconds: SILENCE_SECONDS });
  }
}

function urlOf({ address, port }: Pick<Hop, "address" | "port">): string {
  return `ssh://${authorityOf({ host: address, port })}`;
}

function failureOn(way: Way, error: unknown): TunnelFailure {
  const isLasting = error instanceof AddressRefused || (error instanceof HostFailure && error.kind !== "Unreachable");
  return new TunnelFailure(`${WAYS[way]}: ${causeOf(error).replace(/\.?$/, ".")}`, isLasting);
}
