// Which custom resource a resource belongs to. src/custom-resources writes these links.

import type { Identity } from "../../access/identity.ts";
import { bindingsOf, formatObject, type ObjectId } from "../../access/objects.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { conflict } from "../../model/problem.ts";
import { keys } from "../../store/keys.ts";
import type { Kind } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";

export interface Link {
  object: ObjectId;
  /** The object's uid. A different one means that the object was created again, or restored. */
  uid: string;
  /** A hash of what was last taken from the object. */
  hash: string;
  /** For a definition, the generation that it had then. */
  generation?: number;
  /** The highest number of the object's retry annotation that has been dealt with. */
  retries?: number;
  /** The value of its cancel annotation that has been dealt with. */
  cancelled?: string;
  /** The work may not start yet, since the object does not show that it was taken. */
  unmarked?: "submission" | "retry";
  /** For a cluster, what has been written to Kubernetes for each of its references. */
  published?: Partial<Record<"kubeconfRef" | "preCheckRef", string>>;
  /** The cluster's object was deleted. A later object may take the cluster over. */
  isReleased?: boolean;
}

type Named = Pick<Kind, "plural">;

export function readLink(tx: Transaction, { plural }: Named, id: ResourceId): Promise<Link | undefined> {
  return tx.readCell<Link>(keys.link(plural, id));
}

export async function writeLink(tx: Transaction, kind: Named, id: ResourceId, link: Link | undefined): Promise<void> {
  const before = await readLink(tx, kind, id);
  if (before) tx.command("SREM", keys.linkedObjects, formatObject(before.object));
  if (link && !link.isReleased) tx.command("SADD", keys.linkedObjects, formatObject(link.object));
  tx.writeCell(keys.link(kind.plural, id), link);
}

/** An object owns a resource only while it is served, so that turning custom resources off locks nothing. */
export async function ownerOf(
  { settings }: Pick<Engine, "settings">,
  tx: Transaction,
  kind: Named,
  id: ResourceId,
): Promise<string | undefined> {
  const link = settings.objectRights && (await readLink(tx, kind, id));
  const isOwned = link && !link.isReleased && bindingsOf(link.object, settings.objectRights).length > 0;
  return isOwned ? formatObject(link.object) : undefined;
}

/** Throws a 409 if the resource belongs to a custom resource other than the writer. */
export async function requireUnowned(
  engine: Pick<Engine, "settings">,
  tx: Transaction,
  { kind, id, writer }: { kind: Named; id: ResourceId; writer?: Identity },
): Promise<void> {
  const owner = await ownerOf(engine, tx, kind, id);
  if (!owner || (writer?.via === "customResource" && owner === formatObject(writer.object))) return;
  throw conflict("OwnedByObject", `"${id.name}" belongs to the custom resource ${owner}. Edit or delete that instead.`);
}
