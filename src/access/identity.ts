import { formatId, type ResourceId } from "../model/envelope.ts";
import type { ObjectId } from "./objects.ts";
import type { Actor } from "./schema.ts";

/** A user's OIDC claims, limited to those that the role rules match on. */
export type Claims = Record<string, string[]>;

type Proof =
  | { via: "adminToken" }
  | { via: "token"; token: ResourceId & { uid: string }; isSession?: true }
  | { via: "oidc"; issuer: string; claims: Claims }
  | { via: "customResource"; object: ObjectId };

/** Who called, in a form that can be stored. It holds no secret and no rights: `callerOf` looks the rights up. */
export type Identity = Proof & {
  /** The person, who is the same across their tokens. */
  user: string;
  through?: string;
};

export const ADMIN_IDENTITY: Identity = { via: "adminToken", user: "admin" };

export function isSamePerson(one: Pick<Identity, "user">, other: Pick<Identity, "user">): boolean {
  return one.user.toLowerCase() === other.user.toLowerCase();
}

export function actorOf(identity: Identity): Actor {
  const { user, via, through } = identity;
  return { user, via, token: identity.via === "token" ? formatId(identity.token) : undefined, through };
}

/** Names the credential. A user's name is not enough, since one user may hold tokens with different rights. */
export function loginOf(identity: Identity): string {
  return `${identity.via} ${identity.via === "token" ? identity.token.uid : identity.user}`;
}
