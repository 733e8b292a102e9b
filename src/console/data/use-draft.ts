// What has been typed and not yet sent. It may hold secrets, so it stays in memory, and leaving the console asks first.
import { useSyncExternalStore } from "react";

const drafts = new Map<string, unknown>();
const listeners = new Set<() => void>();
let author: string | undefined;

addEventListener("beforeunload", (event) => {
  if (drafts.size > 0) event.preventDefault();
});

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function announce(): void {
  for (const listener of listeners) listener();
}

/** Like `useState`, but the value outlives its component. A value that equals `blank` is no draft. */
export function useDraft<Value>(key: string, blank: Value): [Value, (value: Value) => void] {
  const draft = useSyncExternalStore(subscribe, () => drafts.get(key)) as Value | undefined;
  const set = (value: Value): void => {
    if (JSON.stringify(value) === JSON.stringify(blank)) drafts.delete(key);
    else drafts.set(key, value);
    announce();
  };
  return [draft ?? blank, set];
}

export function useHasDrafts(): boolean {
  return useSyncExternalStore(subscribe, () => drafts.size > 0);
}

/** Drops a draft, and those whose keys add words to its key. Without a key, it drops all. */
export function dropDrafts(key?: string): void {
  for (const each of drafts.keys()) if (key === undefined || `${each} `.startsWith(`${key} `)) drafts.delete(each);
  announce();
}

/** Drafts outlast a token that expires, but only for the one who typed them. */
export function keepDraftsFor(user: string): void {
  if (user !== author) dropDrafts();
  author = user;
}
