// Where the browser keeps the token, and how one tab's sign-out reaches the others.

const TOKEN_KEY = "clusterops.token";
const SIGNED_IN_KEY = "clusterops.signed-in";
/** Changes at each sign-out. A tab that slept through one finds out by comparing. */
const SIGNED_OUT_KEY = "clusterops.signed-out";

export const lastSignOut = (): string => localStorage.getItem(SIGNED_OUT_KEY) ?? "";

function tokenIn(storage: Storage): string[] {
  const token = storage.getItem(TOKEN_KEY);
  return token && (storage.getItem(SIGNED_IN_KEY) ?? "") === lastSignOut() ? [token] : [];
}

/** This tab's own token comes first. */
export function storedTokens(): string[] {
  return [sessionStorage, localStorage].flatMap(tokenIn);
}

export function storeToken(token: string, storage: Storage): void {
  sessionStorage.removeItem(TOKEN_KEY);
  storage.setItem(TOKEN_KEY, token);
  storage.setItem(SIGNED_IN_KEY, lastSignOut());
}

/** Leaves any other token, which another tab may have stored since. */
export function forgetToken(token: string): void {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(TOKEN_KEY) === token) storage.removeItem(TOKEN_KEY);
  }
}

export function announceSignOut(): void {
  localStorage.setItem(SIGNED_OUT_KEY, `${Date.now()} ${Math.random()}`);
}

/** Calls back once any tab has signed out since `known`. Returns a function that stops listening. */
export function onSignOut(known: string, listener: () => void): () => void {
  const stop = new AbortController();
  const check = (): void => (lastSignOut() === known ? undefined : listener());
  for (const event of ["storage", "pageshow", "visibilitychange"])
    addEventListener(event, check, { signal: stop.signal });
  check();
  return () => stop.abort();
}
