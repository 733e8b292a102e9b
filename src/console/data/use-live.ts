// The console polls, and opens no watch. A browser allows six connections to one server, across all of its windows.
import { MutationCache, QueryCache, QueryClient, type QueryKey, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import type { Collection, Resource } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";

export interface Live<Value> {
  /** The last value that loaded. It is kept after an error. */
  value?: Value;
  error?: unknown;
}

const AFTER_ERROR_MS = 3000;

/** Every write reloads all that is on the screen. Nothing is kept for a page that is not, since it would be stale. */
export function newQueryClient(onError: (error: unknown) => void): QueryClient {
  const queries: QueryClient = new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError, onSettled: () => void queries.invalidateQueries() }),
    // The service may be on this very machine, so being offline says nothing.
    defaultOptions: {
      queries: { retry: false, gcTime: 0, networkMode: "always" },
      mutations: { networkMode: "always" },
    },
  });
  return queries;
}

/** Loads, and loads again every so often. A slow load pauses longer, so that a large fleet cannot swamp the service. */
export function useLive<Value>(
  key: QueryKey,
  load: (signal: AbortSignal) => Promise<Value>,
  everyMs: number | false = 1000,
): Live<Value> {
  // A query with no value forgets its error while it tries again, which would make the message flicker.
  const last = useRef<{ key?: string; tookMs: number; error?: unknown }>({ tookMs: 0 });
  const own = JSON.stringify(key);
  const { data, error } = useQuery({
    queryKey: key,
    async queryFn({ signal }) {
      const began = performance.now();
      try {
        const value = await load(signal);
        last.current = { tookMs: performance.now() - began };
        return value;
      } catch (cause) {
        if (!signal.aborted) last.current = { key: own, tookMs: 0, error: cause };
        throw cause;
      }
    },
    refetchInterval: ({ state }) =>
      state.error ? AFTER_ERROR_MS : everyMs && Math.max(everyMs, 3 * last.current.tookMs),
  });
  return { value: data, error: error ?? (last.current.key === own ? last.current.error : undefined) };
}

export function useOne<Item extends Resource>(
  plural: string,
  collection: Pick<Collection<Item, never>, "get">,
  { namespace, name }: ResourceId,
): Live<Item> {
  return useLive([plural, namespace, name], (signal) => collection.get(name, { signal }));
}
