import { unavailable } from "../../../model/problem.ts";
import type { AddressSettings } from "../../../platform/http/allow-list.ts";
import { basicAuthorization } from "../../../platform/http/client.ts";
import type { HttpAnswer } from "../../../platform/http/exchange.ts";
import { fetchAllowed } from "../../../platform/http/fetch.ts";
import { ChartFault } from "./fault.ts";

const TIMEOUT_MS = 60_000;

export interface RepositoryAccess {
  settings: AddressSettings;
  username?: string;
  password?: string;
  /** A certificate authority to trust, as PEM. */
  ca?: string;
}

export type Answer = HttpAnswer & { url: URL };

export function basicLogin({ username, password }: RepositoryAccess): string | undefined {
  if (username === undefined && password === undefined) return undefined;
  return basicAuthorization(username ?? "", password);
}

export function download(
  { settings, ca }: RepositoryAccess,
  url: URL,
  { mostBytes, ...given }: { mostBytes: number; authorization?: string; accept?: string },
): Promise<Answer> {
  const headers = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return fetchAllowed(settings, url, { headers, ca, mostBytes, timeoutMs: TIMEOUT_MS });
}

/** Returns the body of a 200. A server error or a 429 becomes a 503, since the request may be valid. */
export function requireFound(answer: Answer, access: RepositoryAccess, absent: ChartFault): Buffer {
  const { status, url, body } = answer;
  if (status === 200) return body;
  if (status === 429 || status >= 500) throw unavailable("AddressUnreachable", `${url.host} answered ${status}.`);
  if (status !== 401 && status !== 403) throw absent;
  const fault = basicLogin(access)
    ? `holds a login that ${url.host} refuses (${status}).`
    : `is required, as ${url.host} wants a login (${status}). Name a Secret with the keys username and password.`;
  throw new ChartFault("secretRef", fault);
}
