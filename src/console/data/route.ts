// The route and its query are in the URL's fragment, so the console works under any path, and shadows none of the API's.
import { useSearchParams } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import type { ResourceId } from "../../model/envelope.ts";

type Query = Record<string, string | number | undefined>;

function split(fragment: string): [path: string, search: string] {
  const [path = "", ...search] = fragment.split("?");
  return [path, search.join("?")];
}

export function navigate(to: string, { replace = false } = {}): void {
  location[replace ? "replace" : "assign"](to.replace(/^#?/, "#"));
}

/** wouter's own hook would move the query out of the fragment, where shared links have it. */
export const FRAGMENT_HOOKS = {
  hook: function usePath(): [string, typeof navigate] {
    return [split(useHashLocation()[0])[0], navigate];
  },
  searchHook: function useSearch(): string {
    return split(useHashLocation()[0])[1];
  },
};

export function useUrlQuery(): URLSearchParams {
  return useSearchParams()[0];
}

export function hrefOf(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export function hrefTo(plural: string, { namespace, name }: ResourceId, query?: Query): string {
  return hrefOf(`${plural}/${namespace}/${name}`, query);
}

/** A filter is kept in the URL, but adds no step to the history. */
export function changeQuery(change: Query): void {
  const [path, search] = split(location.hash.replace(/^#\/?/, ""));
  navigate(hrefOf(path, { ...Object.fromEntries(new URLSearchParams(search)), ...change }), { replace: true });
}
