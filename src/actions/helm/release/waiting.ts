import { pause } from "../../../platform/time/pause.ts";
import { readObjects } from "../live/objects.ts";
import type { Workload } from "../live/schema.ts";
import { listRevisions, type ReleaseId, type StoredRelease } from "../live/stored.ts";
import { readWorkloads } from "../live/workloads.ts";
import { ReleaseFailure } from "./failure.ts";
import { openRevision, POLL_MS, type Session, withRetries } from "./session.ts";

const MOST_NAMED = 5;
/** Our own check gets at least this long: Helm may use up the timeout, and its idea of ready is looser than ours. */
const LEAST_CHECK_MS = 5_000;

function describe({ kind, namespace, name, problem }: Workload): string {
  return `${kind} ${namespace}/${name}: ${problem}`;
}

function some(texts: string[]): string {
  const more = texts.length > MOST_NAMED ? `; and ${texts.length - MOST_NAMED} more` : "";
  return texts.slice(0, MOST_NAMED).join("; ") + more;
}

export function notReady(unready: Workload[]): ReleaseFailure {
  return new ReleaseFailure("ReleaseNotReady", `Not ready: ${some(unready.map(describe))}.`);
}

/** Checks a release's workloads, and logs each problem once. */
export class WorkloadWatcher {
  readonly #session: Session;
  readonly #said = new Set<string>();
  #task = "";

  constructor(session: Session) {
    this.#session = session;
  }

  async unready(stored: StoredRelease): Promise<Workload[]> {
    const all = await readWorkloads(this.#session.api, stored);
    const unready = all.filter(({ isReady }) => !isReady);
    for (const line of unready.map(describe).filter((each) => !this.#said.has(each))) {
      this.#said.add(line);
      this.#session.say(`Waiting for ${line}`);
    }
    const first = unready[0] ? `. ${describe(unready[0])}` : "";
    const task = `${all.length - unready.length} of ${all.length} workloads are ready${first}`;
    if (task !== this.#task) this.#session.progress(task);
    this.#task = task;
    return unready;
  }

  /** Reports the progress of a revision that Helm is making, until `done` fires. Errors are ignored. */
  async follow(release: ReleaseId, revision: number, done: AbortSignal): Promise<void> {
    let stored: StoredRelease | undefined;
    const look = async (): Promise<unknown> => {
      const ref =
        !stored && (await listRevisions(this.#session.api, release)).find((each) => each.revision === revision);
      if (ref) stored = await openRevision(this.#session, ref);
      return stored && this.unready(stored);
    };
    for (await pause(POLL_MS, done); !done.aborted; await pause(2 * POLL_MS, done)) await look().catch(() => undefined);
  }

  /** Returns the workloads that are still not ready at the deadline. */
  untilReady(stored: StoredRelease): Promise<Workload[]> {
    return untilNone(this.#session, () => this.unready(stored));
  }
}

/** Waits for deletion, since Helm marks a release uninstalled even if its wait ran out. Ignores recreated objects. */
export async function requireGone(session: Session, stored: StoredRelease): Promise<void> {
  const left = await untilNone(session, async () =>
    (await readObjects(session.api, stored)).filter(({ live }) => live?.metadata.deletionTimestamp),
  );
  if (left.length === 0) return;
  const held = left.map(({ wanted, live }) => {
    const finalizers = (live?.metadata.finalizers ?? []) as string[];
    return `${wanted.kind} ${wanted.metadata.name}${finalizers.length > 0 ? `, held by ${finalizers.join(", ")}` : ""}`;
  });
  throw new ReleaseFailure("ReleaseNotRemoved", `Still being deleted: ${some(held)}.`);
}

async function untilNone<Item>(session: Session, find: () => Promise<Item[]>): Promise<Item[]> {
  const deadline = Math.max(session.deadline, Date.now() + LEAST_CHECK_MS);
  for (;;) {
    const found = await withRetries({ ...session, deadline }, find);
    if (found.length === 0 || Date.now() >= deadline) return found;
    await pause(POLL_MS, session.abort);
    session.abort.throwIfAborted();
  }
}
