import { type ClusterState, clusters } from "../../clusters/kind.ts";
import { readLogState } from "../../logs/log-store.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { messageOf } from "../../model/problem.ts";
import { DUE_CLUSTERS, type Next, passUntilSettled } from "../../store/due.ts";
import type { Stored } from "../../store/kind.ts";
import { Overtaken } from "../../store/transaction.ts";
import { blockersOf, runnerFor, type WorkerEngine } from "../engine.ts";
import { WAITING_FOR_CAPACITY, WAITING_FOR_DEPENDENCY } from "../gates/turn.ts";
import { readLaneState } from "../lanes/lane.ts";
import { setWaitingForSlot } from "../lanes/slots.ts";
import { straysOn } from "../lanes/strays.ts";
import { handleOf, isFinished, operations } from "../record/record.ts";
import type { OperationRecord } from "../record/state.ts";
import { purgeCluster } from "../retention/delete-cluster.ts";
import { tidyHistory } from "../retention/prune.ts";
import { act } from "./act.ts";
import { type Blocker, type Decision, decide, type Seen } from "./decide.ts";
import { QueueReader } from "./queue-reader.ts";

const AFTER_ERROR_MS = 2000;

/** Moves a cluster's operations as far as they can go. Any number of workers may do so at once. */
export function reconcile(engine: WorkerEngine, cluster: ResourceId): Promise<void> {
  return passUntilSettled(engine.store.redis, DUE_CLUSTERS, cluster, () => pass(engine, cluster));
}

async function pass(engine: WorkerEngine, id: ResourceId): Promise<Next> {
  const { store } = engine;
  const [cluster, lane] = await Promise.all([store.head(clusters, id), readLaneState(store.view(), id)]);
  const holders = await store.heads(
    operations,
    lane.holders.map(({ name }) => ({ ...id, name })),
  );
  if (holders.some((record) => isFinished(record) || isQueued(record))) return "now";
  let soonest = Infinity;

  for (const holder of holders) {
    const next = await advanceHolder(engine, holder);
    if (next === "now") return next;
    soonest = Math.min(soonest, next);
  }
  const next = await advanceQueue(engine, id, cluster, holders);
  if (next === "now") return next;

  if (cluster?.metadata.deletionTimestamp) await purgeCluster(engine, id);
  else await tidyHistory(engine, id);
  return Math.min(soonest, next);
}

/** A runner error is not an observation: the attempt is unchanged, and the queue behind it is still processed. */
async function advanceHolder(engine: WorkerEngine, record: OperationRecord): Promise<Next> {
  try {
    const look = async (fresh: boolean): Promise<Decision> =>
      decide(record.state, await observe(engine, record, fresh), engine.store.now(), engine.settings);
    const decision = await look(false);
    // Never stop an attempt on cached data: observe it afresh first.
    return await act(engine, record, decision.action === "markStopping" ? await look(true) : decision);
  } catch (error) {
    if (error instanceof Overtaken) throw error;
    engine.logger.warn({ operation: formatId(record.metadata), cause: messageOf(error) }, "cannot move the attempt on");
    return engine.store.now() + AFTER_ERROR_MS;
  }
}

async function observe(engine: WorkerEngine, record: OperationRecord, fresh: boolean): Promise<Seen> {
  const { id, frozen, placement, reportKey } = record.state.attempt;
  const runner = runnerFor(engine, frozen);
  if (!runner) return { kind: "elsewhere" };
  if (!placement) return { kind: "unprepared" };
  const seen = await runner.observe(handleOf(record), { fresh });
  if (seen.kind !== "exited" || !reportKey) return seen;
  return { ...seen, isUnread: (await readLogState(engine.store.redis, id))?.closed === false };
}

/** A waiting operation blocks its scope for all behind it, so a stream of releases cannot starve an upgrade. */
async function advanceQueue(
  engine: WorkerEngine,
  id: ResourceId,
  cluster: Stored<ClusterState> | undefined,
  holders: OperationRecord[],
): Promise<Next> {
  const queue = new QueueReader(engine.store, id, cluster, holders);
  // Use one time for the whole queue, or a window that opens midway would let a later operation go first.
  const [tx, now] = [engine.store.view(), engine.store.now()];
  let strays: string[] | undefined = queue.taken === "cluster" ? [] : undefined;
  let needsSlot = false;
  for await (const record of queue.records(now)) {
    if (!isQueued(record)) return "now";
    strays ??= (await straysOn(engine, id)).filter((stray) => !holders.some(({ state }) => state.attempt.id === stray));
    const context = {
      engine,
      tx,
      record,
      cluster: cluster?.state,
      now,
      taken: queue.taken,
      strays,
      isAdmitting: false,
    };
    const blockers = await blockersOf(context);
    const decision = decide(record.state, { kind: "lane", blockers }, now, engine.settings);
    const until = await act(engine, record, decision);
    if (until === "now") return until;
    queue.note({ scope: record.state.scope, letsOthersPass: letsOthersPass(record, blockers), until });
    needsSlot ||= decision.action === "wait" && decision.why?.reason === WAITING_FOR_CAPACITY;
  }
  await setWaitingForSlot(engine, id, needsSlot);
  return queue.soonest;
}

function isQueued({ state }: OperationRecord): boolean {
  return state.attempt.phase === "Queued";
}

/** An attempt that is held after a restore keeps its place while it waits for a dependency, which may have ended since. */
function letsOthersPass({ state }: OperationRecord, blockers: Blocker[]): boolean {
  const counted = state.attempt.isHeld
    ? blockers.filter(({ reason }) => reason !== WAITING_FOR_DEPENDENCY)
    : blockers.slice(0, 1);
  return counted.some((blocker) => blocker.letsOthersPass);
}
