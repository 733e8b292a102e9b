import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { closedWindow } from "../../engine/gates/policy.ts";
import type { Blocker } from "../../engine/running/decide.ts";
import { denialOf } from "../../engine/submission/permit.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { AWAITING_APPROVAL } from "../../model/phases.ts";
import { Problem } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import type { Controller } from "../../store/control-loop.ts";
import { claimDue, type Next, passUntilSettled } from "../../store/due.ts";
import { Overtaken } from "../../store/transaction.ts";
import { forgetRefusal, noteRefusal } from "../attention/failures.ts";
import { cancelDraft } from "./control.ts";
import { pruneRollouts } from "./delete.ts";
import { Draft, readTargets } from "./draft.ts";
import { observe } from "./observe.ts";
import { decideStep, SOME_FAILED, type Step, TOO_MANY_FAILURES } from "./pace.ts";
import { DUE_ROLLOUTS, isActive, isOver, type RolloutState, rollouts, type Target } from "./record.ts";
import { workFor, workIn } from "./work/work.ts";

/** An operation's end wakes its roll-out. These intervals bound the delay in noticing any other change. */
const RECHECK_MS = { running: 1000, waiting: 5000 };

/** A roll-out whose worker dies comes due again after this long. */
const LEASE_MS = 3000;

export function rolloutController(engine: Engine): Controller {
  const { redis } = engine.store;
  return {
    name: "rollout",
    everyMs: 200,
    claim: (most) => claimDue(engine.store, DUE_ROLLOUTS.times, LEASE_MS, most),
    pass: (id) => passUntilSettled(redis, DUE_ROLLOUTS, id, (mark) => pass(engine, id, mark)),
  };
}

async function open({ store }: Engine, id: ResourceId): Promise<Draft | undefined> {
  const tx = store.view();
  const record = await tx.read(rollouts, id);
  return record && new Draft(tx, record, await readTargets(store, id));
}

/** Each pass is one write. */
async function pass(engine: Engine, id: ResourceId, mark: string): Promise<Next> {
  const draft = await open(engine, id);
  if (!draft) return Infinity;
  await observe(engine, draft);
  // An operation that was left to finish may have failed since, and queued its automatic retry.
  if (draft.state.phase === "Cancelled") await cancelDraft(engine, draft, {});
  const step = decideStep(draft.state, draft.targets, draft.tx.now());
  let next: number;
  if (step.action === "start") {
    // An ending operation changes the mark, so nothing starts after a failure that this pass has not seen.
    draft.tx.requireEqual(["HGET", DUE_ROLLOUTS.marks, formatId(id)], mark);
    next = await startNext(engine, draft);
  } else {
    next = follow(draft, step);
  }
  if (draft.hasChanged || draft.tx.hasWrites) {
    draft.save(engine);
    await engine.store.commit(draft.tx);
    return "now";
  }
  const active = draft.targets.filter(isActive);
  if (isOver(draft.state) && active.length === 0) await pruneRollouts(engine, id.namespace);
  const recheck =
    RECHECK_MS[active.some(({ phase, reason }) => phase === "Running" || !reason) ? "running" : "waiting"];
  return Math.min(next, active.length > 0 ? draft.tx.now() + recheck : Infinity);
}

function clustersHave(count: number): string {
  return count === 1 ? "1 cluster has" : `${count} clusters have`;
}

export function follow(draft: Draft, step: Exclude<Step, { action: "start" }>): number {
  switch (step.action) {
    case "wait":
      if (draft.state.phase === "Running") draft.set(whyWaiting(draft));
      return Infinity;
    case "soak":
      draft.set({
        reason: "Soaking",
        message: `Wave ${draft.state.wave} begins at ${new Date(step.until).toISOString()}.`,
      });
      return step.until;
    case "enterWave":
      draft.set({ wave: step.wave, soakEndTime: step.soakEndTime });
      return Infinity;
    case "halt":
      draft.set({
        phase: "Halted",
        reason: TOO_MANY_FAILURES,
        message: `${clustersHave(step.failed)} failed, which is more than the ${step.allowed} allowed.`,
      });
      return Infinity;
    case "resume":
      draft.set({ phase: "Running", reason: undefined, message: undefined });
      return Infinity;
    case "succeed": {
      const failures = step.failed > 0 ? { reason: SOME_FAILED, message: `${clustersHave(step.failed)} failed.` } : {};
      draft.set({ phase: "Succeeded", reason: undefined, message: undefined, ...failures });
      return Infinity;
    }
  }
}

/** Returns the reason to show: a cluster that needs a person's attention, or else why nothing is running. */
function whyWaiting(
  { targets }: Draft,
  blocker?: Blocker & { name: string },
): Pick<RolloutState, "reason" | "message"> {
  const active = targets.filter(isActive);
  const lost = active.find(({ phase }) => phase === "Lost");
  if (lost) {
    const what = lost.operation ? `its operation ${lost.operation} is Lost.` : lost.message;
    return { reason: "OperationLost", message: `${lost.name}: ${what}` };
  }
  const idle = active.every(({ phase, reason }) => phase === "Queued" && reason) ? (active[0] ?? blocker) : undefined;
  const cause = active.find(({ reason }) => reason === AWAITING_APPROVAL) ?? idle;
  return { reason: cause?.reason, message: cause && `${cause.name}: ${cause.message}` };
}

async function blockerOf(engine: Engine, draft: Draft, target: Target): Promise<Blocker | undefined> {
  const { isChanging, windowOverride } = draft.state;
  const cluster = (await engine.store.head(clusters, draft.clusterOf(target)))?.state;
  if (isChanging && cluster?.paused) return { reason: "ClusterPaused", message: "Its cluster is paused." };
  const closed = isChanging && !windowOverride ? closedWindow(cluster, draft.tx.now()) : undefined;
  return closed ?? workIn(draft).blockerOf?.(engine, draft, target);
}

/** Starts the next cluster. One outside its window is passed over, so it does not block others in other time zones. */
async function startNext(engine: Engine, draft: Draft): Promise<number> {
  let soonest: (Blocker & { name: string }) | undefined;
  for (const target of draft.targets) {
    if (target.phase !== "Pending" || (target.wave ?? 0) > draft.state.wave) continue;
    const blocker = await blockerOf(engine, draft, target);
    if (!blocker) {
      draft.set(whyWaiting(draft));
      await startOrFail(engine, draft, target);
      return Infinity;
    }
    draft.setTarget(target, { reason: blocker.reason, message: blocker.message });
    if (!soonest || (blocker.until ?? Infinity) < (soonest.until ?? Infinity))
      soonest = { ...blocker, name: target.name };
  }
  draft.set(whyWaiting(draft, soonest));
  return Math.min(soonest?.until ?? Infinity, draft.tx.now() + RECHECK_MS.waiting);
}

/** A refusal fails the cluster, and an outage only delays it. Both are recorded in a fresh transaction. */
async function startOrFail(engine: Engine, draft: Draft, target: Target): Promise<void> {
  try {
    await startTarget(engine, draft, target);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const fresh = await open(engine, draft.metadata);
    const same = fresh?.targets[target.index];
    if (!same || fresh?.metadata.resourceVersion !== draft.metadata.resourceVersion || (await draft.tx.isTorn())) {
      throw new Overtaken();
    }
    const cause = { reason: error.code, message: abbreviate(error.message, 500) };
    if (error.status >= 500) fresh.set(cause);
    else {
      fresh.setTarget(same, { phase: "Failed", ...cause });
      await noteRefusal(engine, fresh.tx, fresh.clusterOf(same), {
        ...cause,
        rollout: fresh.metadata.name,
        work: same.work,
      });
    }
    if (fresh.hasChanged) fresh.save(engine);
    await engine.store.commit(fresh.tx);
    throw error.status >= 500 ? error : new Overtaken();
  }
}

/** The cluster's work and the roll-out's target are one write, so a cluster never gets it twice. */
async function startTarget(engine: Engine, draft: Draft, target: Target): Promise<void> {
  const { tx, metadata, state } = draft;
  const cluster = await tx.read(clusters, draft.clusterOf(target));
  if (cluster?.metadata.uid !== target.clusterUid || cluster.metadata.deletionTimestamp) {
    return draft.skip(target, { reason: "ClusterDeleted", message: undefined });
  }
  const spec = await tx.readBody(rollouts, metadata);
  const kind = workFor(spec);
  const denial = await denialOf(engine, tx, state.actor, {
    namespace: metadata.namespace,
    spec: kind.rightsSpecOf(spec),
  });
  if (denial) {
    const message = `${denial.message} Someone who may can retry the roll-out.`;
    return draft.set({ phase: "Halted", reason: "Forbidden", message });
  }
  await forgetRefusal(tx, cluster.metadata, target.work);
  await kind.start(engine, draft, { target, cluster, spec });
}
