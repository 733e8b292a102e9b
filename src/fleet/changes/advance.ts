import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { OUTSIDE_WINDOW } from "../../engine/gates/policy.ts";
import type { OperationRecord } from "../../engine/record/state.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { Problem } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import type { Controller } from "../../store/control-loop.ts";
import { claimDue, type Next, passUntilSettled } from "../../store/due.ts";
import { Overtaken } from "../../store/transaction.ts";
import { RESTORED } from "../rollouts/hold.ts";
import { prefetchesOf } from "./ahead.ts";
import { pruneChanges } from "./delete.ts";
import { ChangeDraft } from "./draft.ts";
import { partsOf } from "./operations.ts";
import { contextOf, type Planning } from "./plan.ts";
import { followOperation, halt, noteDangers, succeed } from "./progress.ts";
import { type ChangeState, changes, DUE_CHANGES, type Stage } from "./record.ts";
import { checkAgain, judgeSurvey } from "./replan.ts";
import { isOutOfDate, submitPart, whyNotYet } from "./start.ts";

/** An operation's end wakes its change. This bounds the delay in showing why the operation waits. */
const RECHECK_MS = 2000;
/** A change whose worker dies comes due again after this long. */
const LEASE_MS = 5000;

export function changeController(engine: Engine): Controller {
  return {
    name: "change",
    everyMs: 250,
    claim: (most) => claimDue(engine.store, DUE_CHANGES.times, LEASE_MS, most),
    pass: (id) => passUntilSettled(engine.store.redis, DUE_CHANGES, id, () => pass(engine, id)),
  };
}

/** Each pass takes one step, in one write. */
async function pass(engine: Engine, id: ResourceId): Promise<Next> {
  const { store } = engine;
  const tx = store.view();
  if (!(await tx.read(changes, id))) return Infinity;
  const draft = await ChangeDraft.open(store, tx, id);
  const next = await step(engine, draft).catch((error: unknown) => noteRefusal(engine, draft, error));
  if (draft.hasChanged) {
    await draft.save(engine);
    await store.commit(tx);
    return "now";
  }
  if (draft.state.endTime) await pruneChanges(engine, draft.cluster);
  return next;
}

/** A refusal halts the change, and an outage only delays it. Both are recorded in a fresh transaction. */
async function noteRefusal(engine: Engine, draft: ChangeDraft, error: unknown): Promise<never> {
  if (!(error instanceof Problem)) throw error;
  const fresh = await ChangeDraft.open(engine.store, engine.store.view(), draft.metadata);
  if (fresh.metadata.resourceVersion !== draft.metadata.resourceVersion || (await draft.tx.isTorn()))
    throw new Overtaken();
  const cause = error.errors.map(({ message }) => message).join(" ") || error.message;
  if (error.status < 500) {
    const dangers = error.errors.filter(({ remedy }) => remedy === "Acknowledge");
    noteDangers(fresh, dangers);
    halt(fresh, error.errors[0]?.code ?? error.code, cause);
  } else if (fresh.state.phase === "Running")
    fresh.set({ reason: error.code, message: abbreviate(error.message, 500) });
  if (!fresh.hasChanged) throw error;
  await fresh.save(engine);
  await engine.store.commit(fresh.tx);
  throw error.status >= 500 ? error : new Overtaken();
}

/** Returns when the next pass is due, if this one changed nothing. */
async function step(engine: Engine, draft: ChangeDraft): Promise<number> {
  const { tx, state, stage } = draft;
  if (state.endTime) return Infinity;
  const [cluster, spec] = await Promise.all([tx.read(clusters, draft.cluster), tx.readBody(changes, draft.metadata)]);
  if (cluster?.metadata.uid !== state.clusterUid || cluster.metadata.deletionTimestamp) {
    if (stage?.phase === "Running") draft.setStage({ phase: "Cancelled", endTime: tx.now() });
    draft.set({
      phase: "Cancelled",
      reason: "ClusterDeleted",
      message: "Its cluster was deleted.",
      operation: undefined,
    });
    return Infinity;
  }
  const planning = { cluster, spec, acknowledged: state.acknowledged };
  if (state.operation) {
    const record = await followOperation(engine, draft, planning);
    if (record && state.phase === "Running") draft.set(whyUnfinished(record));
    return record ? tx.now() + RECHECK_MS : Infinity;
  }
  if (!mayGoOn(draft)) return Infinity;
  if (!stage) await succeed(engine, draft, spec);
  else if (stage.phase === "Pending") return beginStage(engine, draft, planning);
  else await continueStage(engine, draft, stage, planning);
  return Infinity;
}

/** A pause takes effect at the end of a stage, but the hold after a restore at once. */
function mayGoOn({ state: { phase, reason }, stage }: ChangeDraft): boolean {
  return phase === "Running" || (phase === "Paused" && stage?.phase === "Running" && reason !== RESTORED.reason);
}

function whyUnfinished({ metadata, state: { attempt } }: OperationRecord): Pick<ChangeState, "reason" | "message"> {
  if (attempt.phase === "Lost") return { reason: "OperationLost", message: `Its operation ${metadata.name} is Lost.` };
  const isWaiting = attempt.phase === "Queued" || attempt.phase === "Starting";
  return { reason: isWaiting ? attempt.reason : undefined, message: isWaiting ? attempt.message : undefined };
}

async function beginStage(engine: Engine, draft: ChangeDraft, planning: Planning): Promise<number> {
  const wait = await whyNotYet(engine, draft, planning);
  // A change that was approved after its preflight has downloaded nothing. It does so while it waits for its window.
  if (wait?.reason === OUTSIDE_WINDOW && prefetchesOf(draft, planning).length > 0) {
    draft.set({ reason: undefined, message: undefined });
    checkAgain(draft);
    return Infinity;
  }
  draft.set({ reason: wait?.reason, message: wait?.message });
  if (wait) return wait.until;
  if (draft.stage?.type !== "Preflight" && (await isOutOfDate(engine, draft, planning))) checkAgain(draft);
  else await submitPart(engine, draft, planning);
  return Infinity;
}

async function continueStage(engine: Engine, draft: ChangeDraft, stage: Stage, planning: Planning): Promise<void> {
  if (stage.type === "Preflight" && !stage.rest) return judgeSurvey(engine, draft, planning);
  if (stage.passed < partsOf(stage, contextOf(planning)).length) return submitPart(engine, draft, planning);
  draft.completeStage();
}
