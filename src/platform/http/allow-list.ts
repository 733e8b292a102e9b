import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { Problem } from "../../model/problem.ts";
import { Recent } from "../../model/recent.ts";
import { within } from "../time/within.ts";
import { proxyFor } from "./network.ts";
import { type Place, placeOf, SCHEMES } from "./place.ts";
import { reachOf } from "./ranges.ts";
import { type AddressRule, readRule } from "./rules.ts";

export interface AddressSettings {
  allowedAddresses: string[];
}

/** Its message names no more of the URL than the host, since the rest may be secret. */
export class AddressRefused extends Problem {
  constructor(message: string) {
    super(422, "AddressNotAllowed", message, [{ path: "", message }], 1);
  }
}

/** Loopback addresses are allowed by default only if the service itself listens on loopback. */
export function defaultAllowedAddresses(listensOn: string): string[] {
  const isLocal = listensOn === "localhost" || (isIP(listensOn) > 0 && reachOf(listensOn) === "loopback");
  return ["public", "private", ...(isLocal ? ["loopback"] : [])];
}

const rules = new Recent<AddressRule | undefined>(1000);

function rulesFor({ allowedAddresses }: AddressSettings, place: Place): AddressRule[] {
  return allowedAddresses
    .flatMap((entry) => rules.get(entry, () => readRule(entry)) ?? [])
    .filter((rule) => rule.covers(place));
}

/** Returns why a URL is refused, or undefined. A host name's address is checked only if `resolvesTo` is given. */
export function addressFault(settings: AddressSettings, url: string | URL, resolvesTo?: string): string | undefined {
  const place = placeOf(url);
  if (!place) return `The address must be a URL with a host, and one of the schemes ${SCHEMES.join(", ")}.`;
  const address = isIP(place.host) ? place.host : resolvesTo;
  const subject = address && address !== place.host ? `${place.host}, which is ${address},` : place.host;
  if (address && reachOf(address) === "forbidden") {
    return `${subject} is a link-local, metadata or multicast address. Those are never allowed.`;
  }
  if (rulesFor(settings, place).some((rule) => !address || rule.admits(address))) return undefined;
  return `This ${place.scheme} address on ${subject} is not in the service's --allowed-addresses. Ask an admin to add it.`;
}

/** Checks what the URL itself says. */
export function requireAllowedAddress(settings: AddressSettings, url: string | URL): void {
  const fault = addressFault(settings, url);
  if (fault) throw new AddressRefused(fault);
}

/** Returns the host's allowed addresses, or throws if it has none. Connect to these without resolving again. */
export async function resolveAllowed(settings: AddressSettings, url: string | URL): Promise<LookupAddress[]> {
  requireAllowedAddress(settings, url);
  const found = await lookup(placeOf(url)?.host ?? "", { all: true });
  const faults = found.map(({ address }) => addressFault(settings, url, address));
  const allowed = found.filter((_, index) => !faults[index]);
  if (allowed.length === 0) throw new AddressRefused(faults[0] ?? "The host has no address.");
  return allowed;
}

/** Behind a proxy, queries for outside names often get no answer at all. */
const LOOKUP_SECONDS = { needed: 8, optional: 2 };

/**
 * Checks a URL whose name a proxy will resolve. The proxy may choose any of its addresses, so all must be allowed.
 * A name that does not resolve here could lead anywhere, so no range admits it.
 */
export async function requireAllowedByProxy(settings: AddressSettings, url: string | URL): Promise<void> {
  requireAllowedAddress(settings, url);
  const place = placeOf(url);
  if (!place) return;
  const isTrusted = rulesFor(settings, place).some((rule) => rule.trustsName);
  const found = await within(
    LOOKUP_SECONDS[isTrusted ? "optional" : "needed"],
    () => new Error("The lookup took too long."),
    () => lookup(place.host, { all: true }),
  ).catch(() => []);
  const fault = found.map(({ address }) => addressFault(settings, url, address)).find(Boolean);
  if (fault) throw new AddressRefused(fault);
  if (found.length > 0 || isTrusted) return;
  throw new AddressRefused(
    `The service cannot resolve ${place.host}, so it cannot tell where the proxy would connect. ` +
      'Ask an admin to add that name, or the entry "unresolved", to --allowed-addresses.',
  );
}

/** Checks a URL that another program will fetch. Returns the addresses to connect to, or none if a proxy is the way. */
export async function resolveUnlessProxied(settings: AddressSettings, url: string | URL): Promise<LookupAddress[]> {
  if (!proxyFor(url)) return resolveAllowed(settings, url);
  await requireAllowedByProxy(settings, url);
  return [];
}
