// Work starts only once its object shows that it was taken. So if Redis forgets the work, the object still remembers.

import type { Gate } from "../engine/engine.ts";
import { callWorker } from "../engine/lanes/lane.ts";
import { clusterOf, operations } from "../engine/record/record.ts";
import { RECHECK_MS } from "../engine/running/decide.ts";
import { type Link, readLink } from "../engine/submission/ownership.ts";
import { changes } from "../fleet/changes/record.ts";
import { rollouts } from "../fleet/rollouts/record.ts";
import { type Context, editLink } from "./context.ts";
import { isOperation } from "./kinds.ts";
import { ANNOTATIONS, annotationOf, type KubeObject, type Tracked } from "./object.ts";

interface Mark {
  installation: string;
  /** The highest number of the retry annotation that has been dealt with. */
  retries: number;
}

/** A mark names its object, so a manifest that is copied under a new name has none. */
export function markOf(object: KubeObject): Mark | undefined {
  const [name, installation = "", retries] = annotationOf(object, "taken")?.split(" ") ?? [];
  return name === object.metadata.name ? { installation, retries: Number(retries) || 0 } : undefined;
}

/** Writes the mark, and then lets the work start. Returns the object as it then is. */
export async function mark({ engine }: Context, tracked: Tracked, object: KubeObject, link: Link): Promise<KubeObject> {
  const retries = Math.max(link.retries ?? 0, markOf(object)?.retries ?? 0);
  const text = `${object.metadata.name} ${engine.store.installation} ${retries}`;
  const metadata = { annotations: { [ANNOTATIONS.taken]: text } };
  const marked = annotationOf(object, "taken") === text ? object : await tracked.merge(object, { metadata });
  if (!link.unmarked) return marked;
  await engine.store.transact(async (tx) => {
    await editLink(tx, tracked, link.uid, (now) =>
      now.retries === link.retries ? { ...now, unmarked: undefined } : now,
    );
    const record = isOperation(tracked.kind) && (await engine.store.head(operations, tracked.id));
    if (record) callWorker(engine, tx, clusterOf(record));
  });
  return marked;
}

export const WAITING_FOR_OBJECT = "WaitingForObject";

export const markGate: Gate = async ({ engine, tx, record: { metadata, state }, now }) => {
  const { namespace } = metadata;
  const { change } = state.attempt;
  const ofChange = change === undefined ? undefined : await engine.store.head(changes, { namespace, name: change });
  const rollout = state.attempt.rollout ?? ofChange?.state.rollout;
  const links = await Promise.all([
    readLink(tx, operations, metadata),
    change === undefined ? undefined : readLink(tx, changes, { namespace, name: change }),
    rollout === undefined ? undefined : readLink(tx, rollouts, { namespace, name: rollout }),
  ]);
  if (!links.some((link) => link?.unmarked)) return undefined;
  const message = "It waits until its custom resource shows that it was taken.";
  return { reason: WAITING_FOR_OBJECT, message, until: now + RECHECK_MS.changing };
};
