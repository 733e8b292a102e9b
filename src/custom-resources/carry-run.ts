// Carries an operation, a change or a roll-out from its object into the service, and then its cancel and its retries.

import { type Link, requireUnowned, writeLink } from "../engine/submission/ownership.ts";
import type { Order } from "../fleet/order.ts";
import { canonicalJson } from "../model/json.ts";
import { conflict, invalid, Problem } from "../model/problem.ts";
import type { Transaction } from "../store/transaction.ts";
import { requireStated } from "./carry-definition.ts";
import { Waiting } from "./conditions.ts";
import { auditObject, type Context, editLink, linkOf } from "./context.ts";
import { isOperation } from "./kinds.ts";
import { mark, markOf } from "./mark.ts";
import { ANNOTATIONS, annotationOf, type KubeObject, ObjectChanged, type Tracked } from "./object.ts";
import { isOver, pastOf, phaseOf, TAKEN } from "./past.ts";
import { recordEvent } from "./report.ts";
import { annotationFault, callerFor, mappingIn, requestOf } from "./request.ts";
import { type Run, withdraw } from "./runs.ts";

interface Work {
  context: Context;
  tracked: Tracked;
  run: Run;
  order: Order;
  object: KubeObject;
}

const hasCode = (error: unknown, ...codes: string[]): error is Problem =>
  error instanceof Problem && codes.includes(error.code);

function orderFor({ engine }: Context, tracked: Tracked): Order {
  return { engine, id: tracked.id, caller: callerFor(engine, tracked) };
}

export async function carryRun(context: Context, tracked: Tracked, run: Run, object: KubeObject): Promise<void> {
  const work = { context, tracked, run, order: orderFor(context, tracked), object };
  const found = await linkOf(context, tracked);
  const link = found?.uid === object.metadata.uid ? found : await submitAnew(work, found);
  await cancelIfAsked(work, link);
  work.object = await markIfNeeded(work, link);
  if (link.hash !== hashOf(work)) await requireSameSpec(work);
  const retried = await retryIfAsked(work, link);
  if (retried) await mark(context, tracked, work.object, retried);
}

function hashOf({ context, tracked, object }: Work): string {
  return context.engine.store.hash(canonicalJson(requestOf(tracked, object).spec));
}

function retriesIn(object: KubeObject): number {
  const text = annotationOf(object, "retry") ?? "0";
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw invalid([annotationFault("retry", "must be a whole number. Raise it for each retry.")]);
}

function cancelIn(object: KubeObject): "true" | "stopRunning" | undefined {
  const text = annotationOf(object, "cancel");
  if (text === undefined || text === "false") return undefined;
  if (text === "true" || text === "stopRunning") return text;
  throw invalid([annotationFault("cancel", 'must be "true" or "stopRunning".')]);
}

/** `earlier` is the link of an object that had this name. Its deletion counts only if this one asks for other work. */
function submitAnew(work: Work, earlier: Link | undefined): Promise<Link> {
  return submit(work).catch(async (error: unknown) => {
    if (!earlier || !hasCode(error, "SpecDiffers")) throw error;
    await releaseRun(work.context, work.tracked, work.run, earlier);
    return submit(work);
  });
}

async function submit(work: Work): Promise<Link> {
  const { context, tracked, run, order, object } = work;
  const [{ engine, id, caller }, { kind }, { uid }] = [order, tracked.kind.served, object.metadata];
  const { link, outcome } = await engine.store.transact(async (tx) => {
    const [earlier, known] = await Promise.all([linkOf(context, tracked, tx), tx.read(kind, id)]);
    if (earlier?.uid === uid) return { link: earlier };
    const status = known ? undefined : (pastOf(object) ?? (earlier && TAKEN));
    await Promise.all([tracked.requireCurrent(object), known || status ? undefined : requireMayStart(work, tx)]);
    await requireUnowned(engine, tx, { kind, id, writer: caller.identity });
    const outcome = await run.submit(order, tx, { ...requestOf(tracked, object), status });
    // A retry number that a new object already has asks for no retry.
    const retries = Math.max(earlier?.retries ?? 0, retriesIn(object));
    const unmarked = outcome === "created" ? "submission" : earlier?.unmarked;
    const link: Link = { object: tracked.objectId, uid, hash: hashOf(work), retries, unmarked };
    await writeLink(tx, kind, id, link);
    return { link, outcome };
  });
  if (outcome) void auditObject(context, tracked, "applyObject", outcome);
  return link;
}

async function requireMayStart({ context, tracked, object }: Work, tx: Transaction): Promise<void> {
  if (object.metadata.deletionTimestamp) throw conflict("Deleting", "It is being deleted, so it does not start.");
  if (cancelIn(object))
    throw conflict("CancelRequested", `It does not start while it has the annotation ${ANNOTATIONS.cancel}.`);
  const { cluster } = object.spec ?? {};
  if (typeof cluster === "string") await requireStated(tx, { ...tracked.id, name: cluster });
  const operator = tracked.kind.isKubean && (await context.takeover.lookForOperator());
  if (operator) throw new Waiting(operator.reason, operator.message);
}

async function markIfNeeded({ context, tracked, run, object }: Work, link: Link): Promise<KubeObject> {
  const found = markOf(object);
  if (link.unmarked === "submission" && found && found.installation !== context.engine.store.installation) {
    // Another installation serves the same objects, and was first.
    await releaseRun(context, tracked, run, link);
    throw new ObjectChanged();
  }
  const isShown = (found ?? isOver(phaseOf(object))) && (found?.retries ?? 0) >= (link.retries ?? 0);
  return isShown && !link.unmarked ? object : mark(context, tracked, object, link);
}

/** Throws `SpecDiffers`, unless the edit made no difference. */
function requireSameSpec(work: Work): Promise<void> {
  const { tracked, run, order, object } = work;
  return order.engine.store.transact(async (tx) => {
    if (!(await tx.read(tracked.kind.served.kind, tracked.id))) return;
    await run.submit(order, tx, requestOf(tracked, object));
    await editLink(tx, tracked, object.metadata.uid, (link) => ({ ...link, hash: hashOf(work) }));
  });
}

async function cancelIfAsked({ context, tracked, run, order, object }: Work, link: Link): Promise<void> {
  const cancelled = cancelIn(object);
  if (cancelled === link.cancelled) return;
  await tracked.requireCurrent(object);
  if (cancelled && (await cancel(run, order, { stopRunning: cancelled === "stopRunning" })))
    await auditObject(context, tracked, "cancelObject", cancelled);
  await order.engine.store.transact((tx) => editLink(tx, tracked, link.uid, (now) => ({ ...now, cancelled })));
}

/** Returns false if there was nothing left to cancel. */
function cancel(run: Run, order: Order, options: { stopRunning?: boolean }): Promise<boolean> {
  return run.cancel(order, options).then(
    () => true,
    (error: unknown) => (hasCode(error, "AlreadyFinished", "NotFound", "Pruned") ? false : Promise.reject(error)),
  );
}

/** Returns the link after a retry. Its number is stored in the write that retries, so each number counts once. */
async function retryIfAsked(work: Work, link: Link): Promise<Link | undefined> {
  const { context, tracked, run, order, object } = work;
  const retries = retriesIn(object);
  if (retries <= Math.max(link.retries ?? 0, markOf(object)?.retries ?? 0)) return undefined;
  if (cancelIn(object)) throw conflict("CancelRequested", `To retry it, remove the annotation ${ANNOTATIONS.cancel}.`);
  const counting =
    (unmarked: Link["unmarked"]): NonNullable<Order["alongside"]> =>
    (tx) =>
      editLink(tx, tracked, link.uid, (now) => {
        if ((now.retries ?? 0) >= retries) throw new ObjectChanged();
        return { ...now, retries, unmarked };
      });
  await tracked.requireCurrent(object);
  try {
    await run.retry({ ...order, alongside: counting("retry") }, mappingIn(object, "retryOptions"));
    await auditObject(context, tracked, "retryObject", `retry ${retries}`);
    return { ...link, retries, unmarked: "retry" };
  } catch (error) {
    if (!hasCode(error, "NotRetryable", "NotFound", "Pruned")) throw error;
    // The number is used up, or it would retry some later failure that nobody has seen.
    await order.engine.store.transact(counting(undefined));
    await recordEvent(context, tracked, object, { state: "Stalled", reason: "NotRetryable", message: error.message });
    return { ...link, retries, unmarked: undefined };
  }
}

/** For an object that is gone. Nothing further starts for it, and what is running goes on to its end. */
export async function releaseRun(context: Context, tracked: Tracked, run: Run, { uid }: Link): Promise<void> {
  const order = orderFor(context, tracked);
  const { engine, id } = order;
  const { state } = (await engine.store.head(tracked.kind.served.kind, id)) ?? {};
  const isOwn = (state as { submittedBy?: { user: string } } | undefined)?.submittedBy?.user === tracked.key;
  const alongside: Order["alongside"] = (tx) => editLink(tx, tracked, uid, () => undefined);
  if (isOwn && !isOperation(tracked.kind) && (await cancel(run, { ...order, alongside }, {}))) return;
  await engine.store.transact(async (tx) => {
    await alongside(tx);
    if (isOperation(tracked.kind)) await withdraw(engine, tx, id, tracked.key);
  });
}
