import { formatId } from "../model/envelope.ts";
import { own } from "../model/json.ts";
import { type Fault, Problem } from "../model/problem.ts";
import { keys } from "../store/keys.ts";
import type { Listed } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Identity } from "./identity.ts";
import { bindingsOf, type ObjectRights } from "./objects.ts";
import { ADMIN, type Caller } from "./rights.ts";
import type { Binding, ClaimRule } from "./schema.ts";
import { hasExpired, type TokenSpec, type TokenState, tokens } from "./token-kind.ts";

export interface AccessSettings {
  oidcIssuer?: string;
  oidcRoles: ClaimRule[];
  /** Absent without --custom-resources. */
  objectRights?: ObjectRights;
}

export class Unauthorized extends Problem {
  /** The credential's owner, if the credential was once valid. */
  readonly identity: Identity | undefined;

  constructor(detail: string, identity?: Identity, errors?: Fault[]) {
    super(401, "Unauthorized", detail, errors);
    this.identity = identity;
  }
}

interface Authority {
  store: Store;
  settings: AccessSettings;
}

/**
 * Returns the rights that a stored identity's work has now. Throws `Unauthorized` if it has none, never for an outage.
 * What a session of the console starts outlasts the session's expiry and its sign-out, but not a revocation.
 */
export async function callerOf(authority: Authority, identity: Identity): Promise<Caller> {
  if (identity.via !== "token" || !identity.isSession) return holderOf(authority, identity);
  const { store } = authority;
  const token = await store.get(tokens, identity.token);
  const binding =
    token?.head.metadata.uid === identity.token.uid
      ? bindingOf(token.shown)
      : await store.view().readCell<Binding>(keys.signedOut(identity.token.uid));
  return binding ? { identity, bindings: [binding] } : holderOf(authority, identity);
}

export function bindingOf({ role, namespaces, grants, allow }: TokenSpec): Binding {
  return { role, namespaces, grants, allow };
}

/** Like `callerOf`, for whoever still holds the credential. */
export async function holderOf({ store, settings }: Authority, identity: Identity): Promise<Caller> {
  if (identity.via === "adminToken") return { ...ADMIN, identity };
  if (identity.via === "oidc") return callerByClaims(settings, identity);
  if (identity.via === "customResource") return callerByObject(settings, identity);
  const token = await store.get(tokens, identity.token);
  if (token?.head.metadata.uid !== identity.token.uid) {
    throw new Unauthorized(`The token "${formatId(identity.token)}" was revoked.`, identity);
  }
  return { ...callerByToken(token, store.now()), identity };
}

export function callerByToken({ head, shown }: Listed<TokenState, TokenSpec>, now: number): Caller {
  const { namespace, name, uid } = head.metadata;
  const { user, expiresAt } = shown;
  const identity: Identity = { via: "token", user, token: { namespace, name, uid }, isSession: head.state.isSession };
  if (hasExpired(shown, now))
    throw new Unauthorized(`The token "${namespace}/${name}" expired at ${expiresAt}.`, identity);
  return { identity, bindings: [bindingOf(shown)], expiresAt };
}

export function callerByClaims(settings: AccessSettings, identity: Identity & { via: "oidc" }): Caller {
  if (identity.issuer !== settings.oidcIssuer) {
    throw new Unauthorized(`"${identity.user}" came from an issuer that is no longer --oidc-issuer.`, identity);
  }
  const bindings = settings.oidcRoles.flatMap(({ claim, value, ...binding }) =>
    own(identity.claims, claim)?.includes(String(value)) ? [binding] : [],
  );
  return { identity, bindings };
}

export function callerByObject(settings: AccessSettings, identity: Identity & { via: "customResource" }): Caller {
  const bindings = bindingsOf(identity.object, settings.objectRights);
  if (bindings.length === 0)
    throw new Unauthorized(`The custom resource ${identity.user} is no longer served.`, identity);
  return { identity, bindings };
}
