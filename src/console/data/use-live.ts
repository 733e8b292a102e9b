import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import { ApiError, type Collection, type Resource } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { pause } from "../../platform/time/pause.ts";
import { useSession } from "../session/session.ts";

export interface Source<Value> {
  load(signal: AbortSignal): Promise<Value>;
  /** Each value that it yields triggers a reload. */
  watch?(signal: AbortSignal, loaded: Value): AsyncIterable<unknown>;
  /** The polling interval, for changes that no watch reports. */
  everyMs?: number;
}

export interface Live<Value> {
  /** The last value that loaded. It is kept after an error. */
  value?: Value;
  error?: unknown;
  reload: () => void;
}

const SHORTEST_REST_MS = 200;
const AFTER_ERROR_MS = 3000;

/** Loads, and reloads on each change. A slow load pauses longer, so a busy fleet cannot swamp the service. */
async function keepFresh<Value>(
  source: Source<Value>,
  signal: AbortSignal,
  show: (result: { value: Value } | { error: unknown }) => void,
): Promise<void> {
  let [news, isWatching] = [new AbortController(), false];
  const watch = async (loaded: Value): Promise<void> => {
    isWatching = true;
    try {
      for await (const _ of source.watch?.(signal, loaded) ?? []) news.abort();
    } catch {
      await pause(AFTER_ERROR_MS, signal);
      isWatching = false;
      news.abort();
    }
  };
  while (!signal.aborted) {
    news = new AbortController();
    const began = performance.now();
    const result = await source.load(signal).then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    );
    if (signal.aborted) return;
    show(result);
    if ("value" in result && !isWatching) void watch(result.value);
    const isRefusal = "error" in result && result.error instanceof ApiError && result.error.status < 500;
    await pause(Math.max(SHORTEST_REST_MS, 3 * (performance.now() - began)), signal);
    const waitMs = "error" in result && !isRefusal ? AFTER_ERROR_MS : (source.everyMs ?? 2 ** 31 - 1);
    await pause(waitMs, AbortSignal.any([signal, news.signal]));
  }
}

/** `key` names what the source loads. With another key, it starts over. */
export function useLive<Value>(key: string, source: Source<Value>): Live<Value> {
  const { onError } = useSession();
  const [state, setState] = useState<{ key: string; value?: Value; error?: unknown }>({ key });
  const [round, setRound] = useState(0);
  const isVisible = useIsVisible();
  const latest = useRef(source);
  useEffect(() => {
    latest.current = source;
  });
  useEffect(() => {
    if (!isVisible) return undefined;
    const stop = new AbortController();
    void keepFresh(latest.current, stop.signal, (result) => {
      if ("error" in result) onError(result.error);
      setState((old) => ({ key, value: old.key === key ? old.value : undefined, ...result }));
    });
    return () => stop.abort();
  }, [key, round, isVisible, onError]);
  return { ...(state.key === key && state), reload: () => setRound((count) => count + 1) };
}

function subscribe(onChange: () => void): () => void {
  document.addEventListener("visibilitychange", onChange);
  return () => document.removeEventListener("visibilitychange", onChange);
}

/** A browser allows six connections to one server, across all tabs. So a hidden tab must hold none. */
export function useIsVisible(): boolean {
  return useSyncExternalStore(subscribe, () => !document.hidden);
}

/** Watches the collection, since a watch of one resource ends when it finishes and would miss a later retry. */
export function useOne<Item extends Resource>(
  collection: Pick<Collection<Item, never>, "get" | "watch">,
  id: ResourceId,
): Live<Item> {
  return useLive(`${id.namespace}/${id.name}`, {
    load: (signal) => collection.get(id.name, { signal }),
    watch: (signal) => collection.watch({ signal, fieldSelector: `metadata.name=${id.name}` }),
    everyMs: 15_000,
  });
}

/** Makes a field selector of filter values by field. Empty values are ignored. */
export function selectorOf(fields: Record<string, string | null>): string {
  return Object.entries(fields)
    .flatMap(([field, value]) => (value ? `${field}=${value.trim()}` : []))
    .join(",");
}
