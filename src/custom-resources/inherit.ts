// Follows the Job of an operation that began elsewhere. Its cluster's lane is held until that has ended.

import { operations } from "../engine/record/record.ts";
import { formatId } from "../model/envelope.ts";
import { toSeconds, Waiting } from "./conditions.ts";
import { type Context, editLink, linkOf } from "./context.ts";
import type { KubeObject, Tracked } from "./object.ts";
import { isOver, jobOf, kubeanJobOf, phaseOf } from "./past.ts";
import { withdraw } from "./runs.ts";
import { type JobRef, type JobState, stateOfJob } from "./takeover.ts";

export const RUNNING_ELSEWHERE = "RunningElsewhere";

const stillRuns = (job: JobRef): Waiting =>
  new Waiting(RUNNING_ELSEWHERE, `The Job ${formatId(job)} began elsewhere, and holds the lane until it ends.`);

/** For a Job whose object was deleted, or no longer names it. */
export async function awaitAbandonedJob({ api, takeover, engine }: Context, { key }: Tracked): Promise<void> {
  const held = takeover.jobs.get(key);
  if (!held) return;
  if ((await stateOfJob(api, held.job)).phase === "Running") throw stillRuns(held.job);
  takeover.jobs.delete(key);
  engine.wake(held.cluster);
}

/** Throws while such a Job runs. Otherwise returns the object, with the Job's outcome in its status. */
export async function inherit(context: Context, tracked: Tracked, object: KubeObject): Promise<KubeObject> {
  const { takeover } = context;
  const isLinked = (await linkOf(context, tracked))?.uid === object.metadata.uid;
  const job = kubeanJobOf(object) ?? (isLinked ? undefined : jobOf(object));
  if (!job) return awaitAbandonedJob(context, tracked).then(() => object);

  const held = { cluster: { namespace: tracked.id.namespace, name: String(object.spec?.cluster) }, job };
  takeover.jobs.set(tracked.key, held);
  const shown = await follow(context, tracked, { object, job, isLinked });
  takeover.jobs.delete(tracked.key);
  if (shown !== object) context.engine.wake(held.cluster);
  return shown;
}

async function follow(
  context: Context,
  tracked: Tracked,
  { object, job, isLinked }: { object: KubeObject; job: JobRef; isLinked: boolean },
): Promise<KubeObject> {
  const state = isOver(phaseOf(object)) ? undefined : await stateOfJob(context.api, job);
  // kubean was stopped before it made the Job.
  if (state?.phase === "Missing" && !jobOf(object)) return object;
  if (isLinked) await giveUp(context, tracked, object);
  const shown = state ? await show(tracked, object, job, state) : object;
  if (state?.phase === "Running") throw stillRuns(job);
  return shown;
}

/** The status names a Job as soon as it is seen. Otherwise its deletion would look as if it had never been made. */
async function show(tracked: Tracked, object: KubeObject, jobRef: JobRef, state: JobState): Promise<KubeObject> {
  if (state.phase === "Running" && jobOf(object)) return object;
  const phase = state.phase === "Missing" ? "Failed" : state.phase;
  const endTime = phase === "Running" ? undefined : (state.endTime ?? toSeconds(new Date().toISOString()));
  return tracked.writeStatus(object, { ...object.status, phase, status: phase, jobRef, endTime });
}

/** kubean has run an operation that was still queued here. */
function giveUp({ engine }: Context, tracked: Tracked, { metadata }: KubeObject): Promise<void> {
  return engine.store.transact(async (tx) => {
    await withdraw(engine, tx, tracked.id, tracked.key);
    if (!(await tx.read(operations, tracked.id))) await editLink(tx, tracked, metadata.uid, () => undefined);
  });
}
