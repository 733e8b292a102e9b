import { isIPv6 } from "node:net";
import { type Place, placeOf } from "../../platform/http/place.ts";
import type { Unresolved } from "../reference.ts";

/** A repository's address, normalized so that git and the allow-list cannot read it differently. */
export interface Remote {
  /** What git is given. */
  address: string;
  /** What the allow-list is given. */
  url: string;
  place: Place;
}

const SCP_FORM = /^(\w[\w.-]*)@([\w.-]+|\[[\da-f:]+\]):(?!\/\/)(.+)$/i;
const FORMS = "must be https://host/path, ssh://user@host/path or user@host:path.";

export function bracketed(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}

export function readRemote(given: string): Remote | Unresolved {
  const [, user, host, path] = SCP_FORM.exec(given.trim()) ?? [];
  const url = URL.parse(path ? `ssh://${user}@${host}/${path.replace(/^\//, "")}` : given);
  const place = url ? placeOf(url) : undefined;
  if (!url || !place || !isPlain(url, place)) return { unresolved: FORMS };
  if (url.password || (url.username && place.scheme !== "ssh")) {
    return { unresolved: "must not hold a user name or a password. Put them in the repository's Secret." };
  }
  const authority = `${url.username && `${url.username}@`}${bracketed(place.host)}`;
  const whole = `${place.scheme}://${authority}${url.port && `:${url.port}`}${url.pathname.replace(/\/+$/, "")}`;
  // In the short form, a path with no leading slash is within the user's home.
  const address = path ? `${authority}:${url.pathname.slice(path.startsWith("/") ? 0 : 1)}` : whole;
  return { address, url: whole, place };
}

function isPlain(url: URL, { scheme, host }: Place): boolean {
  // Over SSH, git decodes escapes, which could hide a ".." from the allow-list.
  const path = scheme === "ssh" ? /^\/[\w~.][\w~.+@/-]*$/ : /^\/./;
  const hasPlainNames = /^[\w:][\w.:-]*$/.test(host) && (scheme !== "ssh" || /^(?:\w[\w.-]*)?$/.test(url.username));
  return (
    ["https", "http", "ssh"].includes(scheme) && hasPlainNames && path.test(url.pathname) && !url.search && !url.hash
  );
}
