// The proxies and the private authority are the same for every connection of a process, so no caller passes them on.

import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { rootCertificates } from "node:tls";
import { placeOf } from "./place.ts";
import { isListed, PROXY_FORM, type ProxyServer, readProxy } from "./proxy.ts";
import { reachOf } from "./ranges.ts";

export interface Network {
  httpsProxy?: string;
  httpProxy?: string;
  noProxy?: string;
  /** Authorities to trust beside the usual ones, as PEM. */
  ca?: string;
}

export const PROXY_VARIABLES = { httpsProxy: "HTTPS_PROXY", httpProxy: "HTTP_PROXY", noProxy: "NO_PROXY" } as const;

/** A step program finds the service's network in this file of its auth folder. */
export const NETWORK_FILE = "clusterops-network.json";

/** These mean something else at a proxy, or nothing. */
const LOCAL_NAMES = "localhost,svc,cluster.local,kubernetes.default";
/** Where Debian and Alpine, and Red Hat, keep the authorities that programs trust. */
const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/** Has only the fields that are set. As for curl, a variable in lower case wins. */
export function proxiesIn(environment: NodeJS.ProcessEnv): Network {
  const found = Object.entries(PROXY_VARIABLES).map(([field, name]) => [
    field,
    environment[name.toLowerCase()]?.trim() || environment[name]?.trim(),
  ]);
  return Object.fromEntries(found.filter(([, value]) => value)) as Network;
}

let network = proxiesIn(process.env);

export function currentNetwork(): Network {
  return network;
}

/** Call it as the process starts. A client keeps the proxy that it first used. */
export function useNetwork(chosen: Network): void {
  network = chosen;
}

/** Returns the proxy that the process reaches a URL through, or undefined if it connects directly. */
export function proxyFor(url: string | URL): ProxyServer | undefined {
  const place = placeOf(url);
  if (!place || !["http", "https", "oci"].includes(place.scheme)) return undefined;
  const field = place.scheme === "http" ? "httpProxy" : "httpsProxy";
  const { [field]: text, noProxy = "" } = network;
  if (!text) return undefined;
  // A pod's link-local services and its own API server must work, however careless NO_PROXY is.
  if (isIP(place.host) && ["loopback", "forbidden"].includes(reachOf(place.host))) return undefined;
  if (isListed([LOCAL_NAMES, process.env.KUBERNETES_SERVICE_HOST, noProxy].join(), place)) return undefined;
  const proxy = readProxy(text);
  if (!proxy) throw new Error(`${PROXY_VARIABLES[field]} ${PROXY_FORM}`);
  return proxy;
}

/** The usual authorities, the private ones and `own`. Undefined if Node's default says the same. */
export function authoritiesWith(own?: string): string[] | undefined {
  const added = [network.ca, own].flatMap((pem) => pem || []);
  // Node leaves its extra certificates out of any list that it is given.
  return added.length > 0 ? [...rootCertificates, ...textsOf([process.env.NODE_EXTRA_CA_CERTS]), ...added] : undefined;
}

/** The same as a file's text, for Git and Helm. Undefined if there is no private authority. */
export function bundleWith(own?: string): string | undefined {
  if (!network.ca) return undefined;
  const [system = rootCertificates.join("\n")] = textsOf(SYSTEM_BUNDLES);
  return [system, network.ca, own ?? ""].join("\n");
}

function textsOf(paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => (path && existsSync(path) ? readFileSync(path, "utf8") : []));
}
