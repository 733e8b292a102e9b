import type { Actor, Token, WhoAmI } from "../../client/index.ts";
import type { Fields } from "./fields.ts";

export function describePlaces(namespaces: string[]): string {
  return namespaces.includes("*") ? "every namespace" : namespaces.join(", ");
}

export function credentialOf({ via, token, through }: Actor): string {
  return (
    through ??
    { adminToken: "the admin token", token: `token ${token}`, oidc: "OIDC", customResource: "a custom resource" }[via]
  );
}

export function describeActor(actor: Actor): string {
  return `${actor.user} (${credentialOf(actor)})`;
}

export function rightsFields({ role, namespaces, grants, allow = {} }: WhoAmI["rights"][number]): Fields {
  return {
    Role: `${role} in ${describePlaces(namespaces)}`,
    Grants: grants?.join(", "),
    Actions: allow.actions?.map((action) => `${JSON.stringify(action)}\n`).join(""),
    Images: allow.images?.join(", "),
    Variables: allow.variables?.join(", "),
  };
}

export function tokenFields({ spec, status }: Token): Fields {
  return {
    "Created by": describeActor(status.createdBy),
    User: spec.user,
    Description: spec.description,
    Phase: status.phase,
    Expires: spec.expiresAt ?? "never",
    ...rightsFields(spec),
  };
}
