import { QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { ApiError, Client } from "../../client/index.ts";
import { dropDrafts, keepDraftsFor } from "../data/use-draft.ts";
import { newQueryClient } from "../data/use-live.ts";
import { Check, Field } from "../parts/field.tsx";
import { Problem } from "../parts/notice.tsx";
import type { Me } from "./rights.ts";
import { SessionContext } from "./session.ts";
import { announceSignOut, forgetToken, lastSignOut, onSignOut, storedTokens, storeToken } from "./stored-token.ts";

type SignedIn = { is: "in"; token: string; client: Client; me: Me; lastSignOut: string };
type State = { is: "starting" } | { is: "out"; error?: unknown } | SignedIn;

/** Reconnects only briefly, since pages reload by themselves and mark stale data. */
function clientFor(token: string): Client {
  return new Client({ url: new URL(".", location.href).href, token, reconnectMs: 3000 });
}

const isRefused = (error: unknown): boolean => error instanceof ApiError && error.status === 401;

async function enter(token: string, storage?: Storage): Promise<State> {
  try {
    const client = clientFor(token);
    const me = { ...(await client.whoAmI()), actionTypes: await client.actionTypes() };
    keepDraftsFor(JSON.stringify([me.user, me.rights]));
    if (storage) storeToken(token, storage);
    return { is: "in", token, client, me, lastSignOut: lastSignOut() };
  } catch (error) {
    if (isRefused(error)) forgetToken(token);
    return { is: "out", error };
  }
}

/** The service revokes only a token that the link made. One that it already refuses needs nothing more. */
async function revoke(tokens: string[]): Promise<void> {
  for (const token of new Set(tokens)) {
    await clientFor(token)
      .signOut()
      .catch((error: unknown) => {
        if (!isRefused(error)) throw error;
      });
  }
}

/** Signs in with the link's code. If that fails, a stored token still works. */
async function start(): Promise<State> {
  const code = /^#code=([\w-]+)$/.exec(location.hash)?.[1];
  const stored = storedTokens();
  if (code) {
    location.replace("#/");
    try {
      const { token = "" } = (await clientFor(code).signIn()).status;
      // An earlier link's token would otherwise be forgotten, and stay valid.
      await revoke(stored);
      return await enter(token, localStorage);
    } catch (error) {
      if (!stored[0]) return { is: "out", error };
    }
  }
  return stored[0] ? enter(stored[0]) : { is: "out" };
}

async function signOutEverywhere(token: string): Promise<State> {
  const tokens = [token, ...storedTokens()];
  for (const each of tokens) forgetToken(each);
  announceSignOut();
  dropDrafts();
  const advice =
    "You are signed out here, but the service could not be asked to revoke the token. An admin can, under Tokens.";
  return revoke(tokens).then(
    () => ({ is: "out" }),
    (cause: unknown) => ({ is: "out", error: new Error(advice, { cause }) }),
  );
}

function SessionOf({
  state,
  onEnd,
  children,
}: {
  state: SignedIn;
  onEnd: (state: State) => void;
  children: ReactNode;
}): ReactNode {
  const { token, client, me } = state;
  const [queries] = useState(() =>
    newQueryClient((error) => {
      if (!isRefused(error)) return;
      forgetToken(token);
      onEnd({ is: "out", error });
    }),
  );
  useEffect(
    () =>
      onSignOut(state.lastSignOut, () => {
        forgetToken(token);
        dropDrafts();
        onEnd({ is: "out" });
      }),
    [state, token, onEnd],
  );
  const session = useMemo(() => {
    const signOut = (): void => {
      onEnd({ is: "starting" });
      void signOutEverywhere(token).then(onEnd);
    };
    return { client, me, signOut };
  }, [token, client, me, onEnd]);
  return (
    <QueryClientProvider client={queries}>
      <SessionContext value={session}>{children}</SessionContext>
    </QueryClientProvider>
  );
}

export function SessionGate({ children }: { children: ReactNode }): ReactNode {
  const [state, setState] = useState<State>({ is: "starting" });
  useEffect(() => {
    const begin = (): void => void start().then(setState);
    const beginIfLink = (): void => (location.hash.startsWith("#code=") ? begin() : undefined);
    begin();
    addEventListener("hashchange", beginIfLink);
    return () => removeEventListener("hashchange", beginIfLink);
  }, []);

  if (state.is === "starting") return null;
  if (state.is === "in") {
    return (
      <SessionOf key={state.token} state={state} onEnd={setState}>
        {children}
      </SessionOf>
    );
  }
  const signIn = (token: string, isKept: boolean): void =>
    void enter(token, isKept ? localStorage : sessionStorage).then(setState);
  return <SignIn error={state.error} onSubmit={signIn} />;
}

function SignIn({
  error,
  onSubmit,
}: {
  error: unknown;
  onSubmit: (token: string, isKept: boolean) => void;
}): ReactNode {
  const [token, setToken] = useState("");
  const [isKept, setIsKept] = useState(false);
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(token.trim(), isKept);
        }}
      >
        <h1>Sign in to clusterops</h1>
        <Problem error={error} />
        <Field label="Token" type="password" required value={token} onChange={setToken} />
        <Check label="Stay signed in on this device" checked={isKept} onChange={setIsKept} />
        <button type="submit" className="primary">
          Sign in
        </button>
        <p className="muted">
          An admin makes one under Tokens. A token from your OIDC provider works too, if the service trusts it. On the
          service's own machine, the file <code>admin-token</code> in its data folder holds the admin's.
        </p>
      </form>
    </main>
  );
}
