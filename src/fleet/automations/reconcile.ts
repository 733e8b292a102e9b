import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { canonicalJson } from "../../model/json.ts";
import { Problem } from "../../model/problem.ts";
import type { Controller } from "../../store/control-loop.ts";
import { claimDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { patternOf } from "./calendar/schedulers.ts";
import { nextSlotOf, withCalendarsSet, withSlotsTaken } from "./calendar/take-slots.ts";
import { type Automator, finalize } from "./delete.ts";
import { firePending } from "./fire.ts";
import { giveUp } from "./firings.ts";
import { illegalityOf } from "./legality.ts";
import { automations, type Loaded, load, loadAlone, markDue, save, withState } from "./record.ts";
import { clustersNamedIn, named } from "./spec.ts";
import type { AutomationRecord, AutomationState } from "./state.ts";
import { Turns } from "./turns.ts";
import { forgetPrunedOperations } from "./work/operation.ts";

/** How long the scheduler's job has to arrive before the sweep does its work instead. */
const GRACE_MS = 2000;
const RETRY_MS = { least: 1000, most: 10_000 };

type Resyncing = Automator & { config: { resyncSeconds: number } };

const upkeep = new Turns();

/** An automation whose worker dies comes due again after this long. */
const LEASE_MS = 4000;

/** Handles resyncs, retries, and slots whose scheduler job was lost. */
export function automationController(automator: Resyncing): Controller {
  return {
    name: "automation",
    everyMs: 500,
    claim: (most) => claimDue(automator.engine.store, keys.dueAutomations, LEASE_MS, most),
    pass: (id) => reconcileAutomation(automator, id),
  };
}

/** Does all that an automation needs now. Any number of workers may run it, at any time. */
async function reconcileAutomation(automator: Resyncing, id: ResourceId): Promise<void> {
  const { engine, schedulers } = automator;
  const head = await takeSlots(engine.store, id);
  if (head?.metadata.deletionTimestamp) {
    await finalize(automator, head);
    return;
  }
  if (head?.state.pending.length) await firePending(engine, id);
  await upkeep.take(id, async () => {
    await resync(engine, id);
    const loaded = await loadAlone(engine.store, id);
    if (loaded) await forgetPrunedOperations(engine, loaded.head.metadata, loaded.head.state);
    // Update the due set even if the queue refuses the schedule, so that the schedule still fires.
    await schedulers.set(id, loaded && patternOf(loaded)).finally(() => settle(automator, id, loaded?.head));
  });
}

function takeSlots(store: Store, id: ResourceId): Promise<AutomationRecord | undefined> {
  return store.transact(async (tx) => {
    const loaded = await load(tx, id);
    if (!loaded) return undefined;
    const { head, spec } = loaded;
    const state = withSlotsTaken(head.state, spec, tx.now());
    if (state === head.state) return head;
    markDue(tx, id, tx.now() + GRACE_MS);
    return save(tx, { ...head, state });
  });
}

function nextLook({ metadata, state }: AutomationRecord, resyncMs: number, now: number): number {
  if (metadata.deletionTimestamp || state.observedGeneration < metadata.generation) return now;
  const retries = state.pending.map(({ time }) => {
    const waited = now - Date.parse(time);
    return now + Math.min(Math.max(waited / 10, RETRY_MS.least), RETRY_MS.most);
  });
  return Math.ceil(Math.min(now + resyncMs, (nextSlotOf(state) ?? Infinity) + GRACE_MS, ...retries));
}

/** Schedules the next pass: at once, if the calendars have changed since the scheduler was set. */
function settle({ engine, config }: Resyncing, id: ResourceId, seen: AutomationRecord | undefined): Promise<void> {
  return engine.store.transact(async (tx) => {
    const head = await tx.read(automations, id);
    tx.essential = true;
    if (!head && !seen) return tx.command("ZREM", keys.dueAutomations, formatId(id));
    const isScheduled = head && seen && nextSlotOf(seen.state) === nextSlotOf(head.state);
    const time = isScheduled ? nextLook(head, config.resyncSeconds * 1000, tx.now()) : tx.now();
    tx.command("ZADD", keys.dueAutomations, time, formatId(id));
  });
}

type SourceCheck = Pick<AutomationState, "illegal" | "outage" | "missingClusters">;

/** Checks every source. One that cannot be checked because of an outage keeps its previous state. */
async function examine(engine: Engine, loaded: Loaded): Promise<SourceCheck> {
  const { head, spec } = loaded;
  const outages: string[] = [];
  const found = await Promise.all(
    spec.eventSources.map((source) =>
      illegalityOf(engine, loaded, source).catch((error: unknown) => {
        if (!(error instanceof Problem)) throw error;
        outages.push(error.message);
        return named(head.state.illegal, source.name);
      }),
    ),
  );
  return {
    illegal: found.filter((source) => source !== undefined),
    outage: outages.toSorted()[0],
    missingClusters: await missingClustersOf(engine, loaded),
  };
}

/** Reports missing clusters now, not at a distant firing. No source is stopped: its other templates may work. */
async function missingClustersOf({ store }: Engine, { head, spec }: Loaded): Promise<string[] | undefined> {
  const { namespace } = head.metadata;
  const names = clustersNamedIn(spec);
  const found = await Promise.all(names.map((name) => store.head(clusters, { namespace, name })));
  const missing = names.filter((_, index) => !found[index]);
  return missing.length > 0 ? missing : undefined;
}

/** Stops the sources that have become illegal, and restarts those that have been fixed. */
async function resync(engine: Engine, id: ResourceId): Promise<void> {
  const examined = await loadAlone(engine.store, id);
  if (!examined) return;
  const findings = await examine(engine, examined);
  const basisOf = ({ head: { metadata } }: Loaded): string => `${metadata.uid} ${metadata.generation}`;

  await engine.store.transact(async (tx) => {
    const loaded = await load(tx, id);
    if (!loaded || basisOf(loaded) !== basisOf(examined)) return;
    const { head, spec } = loaded;
    let state: AutomationState = { ...head.state, ...findings, observedGeneration: head.metadata.generation };
    for (const { name, reason, message } of findings.illegal) {
      if (named(head.state.illegal, name)) continue;
      state = giveUp(tx, { ...head, state }, { reason, message }, ({ eventSource }) => eventSource === name);
      tx.afterCommit(() =>
        engine.logger.warn(
          { automation: id.name, namespace: id.namespace, source: name, reason },
          "an event source is stopped",
        ),
      );
    }
    const next = withCalendarsSet(withState(head, state), spec, engine.store.now());
    if (canonicalJson(next.state) !== canonicalJson(head.state)) save(tx, next);
  });
}
