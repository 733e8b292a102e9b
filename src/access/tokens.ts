import { randomBytes } from "node:crypto";
import type { z } from "zod";
import { DEFAULT_NAMESPACE, newMetadata, type ResourceId, requireCurrentVersion } from "../model/envelope.ts";
import { canonicalJson } from "../model/json.ts";
import { conflict, type Fault, invalid, notFound } from "../model/problem.ts";
import { check, withoutNulls } from "../model/validation.ts";
import { atTarget, relabel, type Target, type Written } from "../sources/definition.ts";
import { keys } from "../store/keys.ts";
import type { Listed, Stored } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { allowedActionFaults } from "./allowed-actions.ts";
import { bindingOf, callerByToken, Unauthorized } from "./caller.ts";
import { actorOf, isSamePerson } from "./identity.ts";
import { referenceFaults } from "./references.ts";
import { ADMIN, type Caller, describePlace, forbidden, may, type Need, namespacesOf, requireRight } from "./rights.ts";
import { EVERY_NAMESPACE } from "./schema.ts";
import {
  hasExpired,
  hashTerm,
  hashToken,
  TOKEN_PREFIX,
  TOKENS_TOPIC,
  type Token,
  type TokenRequest,
  type TokenSpec,
  type TokenState,
  tokenRequestSchema,
  tokens,
} from "./token-kind.ts";

const ADMINISTERS: Need = { role: "admin" };

type StoredToken = Listed<TokenState, TokenSpec>;

export async function callerBySecret(store: Store, secret: string): Promise<Caller> {
  const hash = hashToken(secret);
  const [id] = await store.indexed(tokens, hashTerm(hash), 1);
  const token = id && (await store.get(tokens, id));
  if (token?.head.state.hash !== hash) throw new Unauthorized("The token is wrong, or was revoked.");
  return callerByToken(token, store.now());
}

export function gistOfToken({ user, role, namespaces, grants = [], expiresAt }: TokenSpec): string {
  const granted = grants.length > 0 ? `, with ${grants.join(", ")}` : "";
  return `for ${user}${expiresAt ? ` until ${expiresAt}` : ""}, as ${role}${granted}, in ${namespaces.join(", ")}`;
}

export function presentToken({ head: { metadata, state }, shown }: StoredToken, now: number, secret?: string): Token {
  const phase = hasExpired(shown, now) ? "Expired" : "Active";
  const status = { phase, createdBy: actorOf(state.createdBy), token: secret } as const;
  return { apiVersion: tokens.apiVersion, kind: "Token", metadata, spec: shown, status };
}

/** `actionFields` are the schemas of an action's fields, used to check `spec.allow.actions`. */
export function readTokenRequest(
  actionFields: Record<string, z.ZodType>,
  value: unknown,
  target: Target,
): TokenRequest {
  const faults: Fault[] = [];
  const checked = check(tokenRequestSchema, atTarget(withoutNulls(value, ["values"]), target, faults));
  faults.push(...(checked.faults ?? allowedActionFaults(actionFields, checked.value.spec.allow, "spec.allow")));
  if (!checked.value || faults.length > 0) throw invalid(faults);
  return checked.value;
}

export async function createToken(
  tx: Transaction,
  caller: Caller,
  { metadata = {}, spec: given }: TokenRequest,
  { isSession }: Pick<TokenState, "isSession"> = {},
): Promise<StoredToken & { secret: string }> {
  const name = metadata.name ?? `${given.role}-${randomBytes(4).toString("hex")}`;
  const id = { namespace: metadata.namespace ?? DEFAULT_NAMESPACE, name };
  requireRight(caller, ADMINISTERS, id.namespace);
  const namespaces = given.namespaces ?? (metadata.namespace ? [id.namespace] : namespacesOf(caller, ADMINISTERS));
  const spec = { ...given, namespaces, user: given.user ?? caller.identity.user };
  requireWithinRights(caller, spec, userFaults(caller, spec));
  requireUnexpired(spec, tx.now());
  if (await tx.read(tokens, id)) {
    throw conflict("AlreadyExists", `Token "${name}" already exists. Revoke it first, or choose another name.`);
  }
  const secret = TOKEN_PREFIX + randomBytes(32).toString("base64url");
  const state = { hash: hashToken(secret), user: spec.user, role: spec.role, createdBy: caller.identity, isSession };
  const head = tx.put(tokens, { metadata: newMetadata(id, metadata), state }, { body: spec, shown: spec });
  return { head, shown: spec, secret };
}

/** Changes what a token may do. Its secret and its user stay. */
export async function replaceToken(
  tx: Transaction,
  caller: Caller,
  id: ResourceId,
  { metadata = {}, spec: given }: TokenRequest,
): Promise<Written<TokenState, TokenSpec>> {
  const { head, shown: stored } = await readOwn(tx, caller, id);
  requireCurrentVersion(head.metadata, metadata.resourceVersion);
  const spec = { ...given, namespaces: given.namespaces ?? stored.namespaces, user: given.user ?? stored.user };
  if (spec.user !== stored.user) throw invalid([{ path: "spec.user", message: "cannot change. Create a new token." }]);
  if (canonicalJson(spec) === canonicalJson(stored)) return relabel(tx, tokens, head, metadata);
  requireWithinRights(caller, spec);
  if (spec.expiresAt !== stored.expiresAt) requireUnexpired(spec, tx.now());

  const { labels, annotations } = metadata;
  const changed = { ...head.metadata, labels, annotations, generation: head.metadata.generation + 1 };
  announce(tx);
  const state = { ...head.state, role: spec.role };
  return {
    outcome: "configured",
    head: tx.put(tokens, { metadata: changed, state }, { body: spec, shown: spec }),
    shown: spec,
  };
}

export async function revokeToken(tx: Transaction, caller: Caller, id: ResourceId): Promise<StoredToken> {
  const token = await readOwn(tx, caller, id);
  tx.essential = true;
  tx.erase(tokens, token.head);
  announce(tx);
  return token;
}

/** Revokes a session's token, and keeps its rights for the work that it started. */
export async function endSession(tx: Transaction, id: ResourceId): Promise<void> {
  const { head, shown } = await revokeToken(tx, ADMIN, id);
  tx.writeCell(keys.signedOut(head.metadata.uid), bindingOf(shown));
}

function announce(tx: Transaction): void {
  tx.command("PUBLISH", keys.signals, TOKENS_TOPIC);
}

/** Reads a token for a change. The caller must be an admin of every namespace that the token covers. */
async function readOwn(tx: Transaction, caller: Caller, id: ResourceId): Promise<StoredToken> {
  const head: Stored<TokenState> | undefined = await tx.read(tokens, id);
  if (!head) throw notFound(tokens.kind, id);
  const shown = await tx.readShown(tokens, id);
  for (const namespace of shown.namespaces) requireRight(caller, ADMINISTERS, namespace);
  return { head, shown };
}

/** Whoever creates a token sees its secret, and could use it to act as a second person. */
function userFaults(caller: Caller, spec: TokenSpec): Fault[] {
  if (isSamePerson(spec, caller.identity) || may(caller, ADMINISTERS, EVERY_NAMESPACE)) return [];
  const message = `must be "${caller.identity.user}". Only an admin of every namespace can name another user.`;
  return [{ path: "spec.user", message }];
}

/** A caller cannot give a token more rights than they have. */
function requireWithinRights(caller: Caller, spec: TokenSpec, further: Fault[] = []): void {
  const faults: Fault[] = spec.namespaces.flatMap((namespace, index) =>
    may(caller, ADMINISTERS, namespace)
      ? []
      : [{ path: `spec.namespaces[${index}]`, message: `needs the role admin ${describePlace(namespace)}.` }],
  );
  faults.push(...further, ...referenceFaults(caller, spec.allow, "spec.allow", spec.namespaces[0] ?? EVERY_NAMESPACE));
  if (faults.length > 0) throw forbidden(faults);
}

function requireUnexpired(spec: TokenSpec, now: number): void {
  if (hasExpired(spec, now))
    throw invalid([{ path: "spec.expiresAt", message: "has passed. Give a time in the future." }]);
}
