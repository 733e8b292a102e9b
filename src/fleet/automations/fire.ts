import { audit } from "../../access/audit.ts";
import type { Engine } from "../../engine/engine.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { Problem } from "../../model/problem.ts";
import type { Transaction } from "../../store/transaction.ts";
import { isExcluded } from "./calendar/slots.ts";
import { type Verdict, verdict, withVerdict } from "./firings.ts";
import { actingIdentity, isDenial, ownerOf } from "./legality.ts";
import { automations, type Loaded, load, save } from "./record.ts";
import { type EventSource, isSameTrigger, named, type Trigger } from "./spec.ts";
import type { AutomationRecord, Firing, PendingFiring } from "./state.ts";
import { Turns } from "./turns.ts";
import { forgetDelivery } from "./webhooks/deliveries.ts";
import { startWork, statusOfWork } from "./work/work.ts";
import type { Order, Started, Work } from "./work/work-kind.ts";

interface Result extends Verdict {
  work?: Work;
}

type Judge = (tx: Transaction, loaded: Loaded, firing: PendingFiring) => Promise<Result> | Result;

const turns = new Turns();

/** Submits the pending firings, in order for each template. */
export function firePending(engine: Engine, id: ResourceId): Promise<void> {
  return turns.take(id, async () => {
    const waiting = new Set<string>();
    for (const firing of (await engine.store.head(automations, id))?.state.pending ?? []) {
      if (waiting.has(firing.template)) continue;
      if ((await fire(engine, id, firing.id))?.outcome === "Pending") waiting.add(firing.template);
    }
  });
}

async function fire(engine: Engine, id: ResourceId, firingId: string): Promise<Verdict | undefined> {
  try {
    return await conclude(engine, id, firingId, (tx, loaded, firing) => attempt(engine, tx, loaded, firing));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // Record the refusal in a new transaction, since the refused one may hold half of a submission.
    return conclude(engine, id, firingId, () => verdictOn(error));
  }
}

function verdictOn(problem: Problem): Verdict {
  if (problem.status >= 500) return verdict("Pending", "Outage", problem.message);
  return verdict("Refused", isDenial(problem) ? "Forbidden" : problem.code, problem.message);
}

/** Removes a firing from the pending list in the write that stores its operation, so it submits exactly one. */
function conclude(engine: Engine, id: ResourceId, firingId: string, judge: Judge): Promise<Verdict | undefined> {
  return engine.store.transact(async (tx) => {
    const loaded = await load(tx, id);
    const firing = loaded?.head.state.pending.find((each) => each.id === firingId);
    if (!loaded || !firing) return undefined;
    const { work, ...given } = await judge(tx, loaded, firing);
    if (given.outcome === "Pending" && given.message === firing.message) return given;

    const { head } = loaded;
    const { template } = firing;
    const state = withVerdict(head.state, firing, given);
    const others = state.lastWork.filter((last) => last.template !== template);
    save(tx, { ...head, state: work ? { ...state, lastWork: [...others, { ...work, template }] } : state });
    if (given.outcome === "Refused") forgetDelivery(tx, id, firingId);
    tx.afterCommit(() => report(engine, head, firing, given));
    return given;
  });
}

function report(engine: Engine, { metadata, state }: AutomationRecord, firing: Firing, given: Verdict): void {
  const { eventSource, template } = firing;
  const { outcome, reason, operation, rollout, change } = given;
  const facts = { automation: formatId(metadata), eventSource, template, outcome, reason, operation, rollout, change };
  engine.logger[outcome === "Refused" ? "warn" : "info"](facts, "a trigger fired");
  if (outcome !== "Submitted" && outcome !== "Refused") return;
  const submitted =
    (operation && `operations/${operation}`) ?? (rollout && `rollouts/${rollout}`) ?? (change && `changes/${change}`);
  void audit(engine, {
    identity: actingIdentity(metadata, state.owner),
    action: "fireTrigger",
    namespace: metadata.namespace,
    resource: submitted ?? `automations/${metadata.name}`,
    outcome: outcome === "Submitted" ? "done" : reason === "Forbidden" ? "refused" : "failed",
    detail: `${eventSource} fired ${template}${outcome === "Refused" ? `: ${reason}` : ""}`,
  });
}

async function attempt(
  engine: Engine,
  tx: Transaction,
  { head, spec }: Loaded,
  firing: PendingFiring,
): Promise<Result> {
  const { metadata, state } = head;
  const trigger = spec.triggers.find((each) => isSameTrigger(each, firing));
  const template = named(spec.templates, firing.template);
  if (!trigger || !template) return verdict("Skipped", "SpecChanged", "Its trigger is gone.");

  const source = named(spec.eventSources, firing.eventSource);
  const isScheduled = source?.calendar !== undefined;
  // The defaults differ: a calendar will fire again, but a skipped push would never be applied.
  const { overlap = isScheduled ? "skip" : "latest", startDeadlineSeconds = Infinity, onlyIfChanged } = trigger;
  const deadline = Date.parse(firing.time) + startDeadlineSeconds * 1000;
  const tooLate = whyTooLate(deadline, source, tx.now());
  if (tooLate) return tooLate;
  const last = state.lastWork.find((work) => work.template === template.name);
  const lastStatus = last && (await statusOfWork(tx, metadata.namespace, last));
  if (last && lastStatus === "running" && overlap !== "queue")
    return overlapping(overlap, `The template's last firing, "${last.name}", has not finished.`);
  const unlessSameAs = onlyIfChanged && lastStatus !== "failed" ? last : undefined;
  const context = { engine, tx, caller: await ownerOf(engine, head), namespace: metadata.namespace };
  const order = { ...context, ...marksOf(head, firing), deadline, onlyIfChanged, unlessSameAs, isScheduled };
  return resultOf(await startWork(order, template, firing.arguments), firing, overlap);
}

function overlapping(overlap: Trigger["overlap"], message: string): Verdict {
  return verdict(overlap === "skip" ? "Skipped" : "Pending", "StillRunning", message);
}

function resultOf({ isNew, work, waitsFor }: Started, firing: Firing, overlap: Trigger["overlap"]): Result {
  if (waitsFor) return overlapping(overlap, waitsFor);
  const naming = work && { [work.kind]: work.name };
  if (!isNew) return { outcome: "Unchanged", ...naming };
  const lateness = firing.reason === "CaughtUp" && { reason: firing.reason, message: firing.message };
  return { outcome: "Submitted", work, ...naming, ...lateness };
}

function marksOf({ metadata: { name, uid } }: AutomationRecord, firing: Firing): Pick<Order, "origin" | "metadata"> {
  const { eventSource, template, time } = firing;
  const metadata = {
    generateName: `${name.replaceAll(".", "-")}-${template}-`,
    labels: {
      "clusterops.io/automation": name,
      "clusterops.io/event-source": eventSource,
      "clusterops.io/template": template,
    },
    annotations: { "clusterops.io/event-time": time },
  };
  return { origin: uid, metadata };
}

function whyTooLate(deadline: number, source: EventSource | undefined, now: number): Verdict | undefined {
  if (deadline <= now) return verdict("Skipped", "Expired", "Its start deadline has passed.");
  if (!source?.calendar || !isExcluded(source.calendar, now)) return undefined;
  return verdict("Skipped", "Excluded", "It would be caught up on a date that it excludes.");
}
