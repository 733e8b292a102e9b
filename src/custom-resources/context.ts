import { audit } from "../access/audit.ts";
import type { OBJECT_ACTIONS } from "../access/objects.ts";
import { type Link, readLink, writeLink } from "../engine/submission/ownership.ts";
import type { Problem } from "../model/problem.ts";
import type { KubernetesApi } from "../platform/kubernetes/api.ts";
import type { Service } from "../service/service.ts";
import type { Transaction } from "../store/transaction.ts";
import type { CustomKind } from "./kinds.ts";
import { ObjectChanged, type Tracked } from "./object.ts";
import type { Structural } from "./structural.ts";
import type { Takeover } from "./takeover.ts";

/** What the work on an object needs. */
export interface Context extends Pick<Service, "config" | "engine" | "schedulers"> {
  api: KubernetesApi;
  takeover: Takeover;
  /** The status fields that each installed definition allows. */
  schemas: Map<CustomKind, Structural>;
}

export function linkOf(
  { engine }: Context,
  { kind, id }: Tracked,
  tx = engine.store.view(),
): Promise<Link | undefined> {
  return readLink(tx, kind.served.kind, id);
}

/** Changes the link of the object with this uid. */
export async function editLink(
  tx: Transaction,
  { kind, id }: Tracked,
  uid: string,
  edit: (link: Link) => Link | undefined,
): Promise<void> {
  const link = await readLink(tx, kind.served.kind, id);
  if (link?.uid !== uid) throw new ObjectChanged();
  await writeLink(tx, kind.served.kind, id, edit(link));
}

type Action = (typeof OBJECT_ACTIONS)[number];

/** Only the message of a 403 is audited, as in the API. */
export function auditObject(
  { engine }: Context,
  tracked: Tracked,
  action: Action,
  end: string | Problem,
): Promise<void> {
  const { kind, id, key, objectId } = tracked;
  const subject = { action, namespace: id.namespace, resource: `${kind.served.kind.plural}/${id.name}` };
  const entry = { identity: { via: "customResource", user: key, object: objectId } as const, ...subject };
  if (typeof end === "string") return audit(engine, { ...entry, outcome: "done", detail: end });
  const isRefused = end.status === 403;
  return audit(engine, {
    ...entry,
    outcome: isRefused ? "refused" : "failed",
    detail: isRefused ? end.message : end.code,
  });
}
