// Carries a cluster, an automation or another definition from its object into the service.

import { formatObject } from "../access/objects.ts";
import { clusters } from "../clusters/kind.ts";
import { define } from "../engine/submission/define.ts";
import { type Link, readLink, requireUnowned, writeLink } from "../engine/submission/ownership.ts";
import { deleteAutomation } from "../fleet/automations/delete.ts";
import type { ResourceId } from "../model/envelope.ts";
import { canonicalJson } from "../model/json.ts";
import { conflict } from "../model/problem.ts";
import type { Head } from "../store/kind.ts";
import type { Transaction } from "../store/transaction.ts";
import { Waiting } from "./conditions.ts";
import { auditObject, type Context, editLink, linkOf } from "./context.ts";
import { isCluster } from "./kinds.ts";
import { ANNOTATIONS, annotationOf, type KubeObject, type Tracked } from "./object.ts";
import { callerFor, requestOf } from "./request.ts";

export async function carryDefinition(context: Context, tracked: Tracked, object: KubeObject): Promise<void> {
  const { engine } = context;
  const [{ kind, defined }, { id }, { uid }] = [tracked.kind.served, tracked, object.metadata];
  if (!defined) throw new Error(`A ${kind.kind} cannot be defined.`);
  const caller = callerFor(engine, tracked);
  const outcome = await engine.store.transact(async (tx) => {
    const [link, known] = await Promise.all([linkOf(context, tracked, tx), tx.read(kind, id)]);
    const value = requestOf(tracked, object, link);
    const hash = engine.store.hash(canonicalJson(value));
    if (link?.uid === uid && link.hash === hash && known && link.generation === known.metadata.generation) return;
    await tracked.requireCurrent(object);
    await requireUnowned(engine, tx, { kind, id, writer: caller.identity });
    const isFromApi = known && (!link || (link.isReleased && link.generation !== known.metadata.generation));
    const before = isFromApi && canonicalJson(await tx.readBody(kind, id));
    const written = await defined.define(engine, tx, { value, target: id, mode: known ? "replace" : "create", caller });
    if (before && before !== canonicalJson(await tx.readBody(kind, id))) requireAdoption(tracked, object);
    const { generation } = written.head.metadata;
    await writeLink(tx, kind, id, { object: tracked.objectId, uid, hash, generation, published: link?.published });
    return written.outcome;
  });
  if (outcome) await auditObject(context, tracked, "applyObject", outcome);
}

function requireAdoption({ kind, id }: Tracked, object: KubeObject): void {
  if (annotationOf(object, "adopt") === "true") return;
  throw conflict(
    "AlreadyExists",
    `The service has a ${kind.kind} "${id.name}" with another spec, which came through its API. ` +
      `To replace that, set the annotation ${ANNOTATIONS.adopt} to "true".`,
  );
}

/** For an object that is gone. */
export async function releaseDefinition(context: Context, tracked: Tracked, link: Link): Promise<void> {
  const { engine } = context;
  const [{ kind, remove }, { id }] = [tracked.kind.served, tracked];
  if (isCluster(tracked.kind)) return releaseCluster(context, tracked, link);
  if (await engine.store.head(kind, id)) await (remove ? remove(engine, id) : deleteAutomation(context, id, {}));
  await engine.store.transact((tx) => editLink(tx, tracked, link.uid, () => undefined));
}

/**
 * The cluster stays, since its history is what keeps its operations from running again. It stops following a
 * definition that nobody states any more.
 */
function releaseCluster({ engine }: Context, tracked: Tracked, { uid }: Link): Promise<void> {
  return engine.store.transact(async (tx) => {
    let cluster: Head<unknown> | undefined = await tx.read(clusters, tracked.id);
    const spec = cluster && (await tx.readBody(clusters, tracked.id));
    if (cluster && spec?.follow) {
      const { labels, annotations } = cluster.metadata;
      const value = { metadata: { labels, annotations }, spec: { ...spec, follow: undefined } };
      const caller = callerFor(engine, tracked);
      cluster = (await define(engine, tx, clusters, { value, target: tracked.id, mode: "replace", caller })).head;
    }
    const generation = cluster?.metadata.generation;
    await editLink(tx, tracked, uid, (link) => cluster && { ...link, uid: "", generation, isReleased: true });
  });
}

/** A cluster whose object was deleted is out of date until that returns, or until someone edits it through the API. */
export async function requireStated(tx: Transaction, id: ResourceId): Promise<void> {
  const link = await readLink(tx, clusters, id);
  if (!link?.isReleased || link.generation !== (await tx.read(clusters, id))?.metadata.generation) return;
  throw new Waiting("Missing", `The cluster's object, ${formatObject(link.object)}, was deleted.`);
}
