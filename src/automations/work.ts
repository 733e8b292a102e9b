// All that automations know of what a template starts.

import type { Caller } from "../access/rights.ts";
import { blockingFaults } from "../guards/finding.ts";
import { cancelWithin } from "../operations/cancel.ts";
import { erase } from "../operations/delete.ts";
import type { Engine } from "../operations/engine.ts";
import { requireMaySubmit } from "../operations/permit.ts";
import { plan } from "../operations/plan.ts";
import { isFinished, type OperationRecord, operations, operationTerms } from "../operations/record.ts";
import { readRequest } from "../operations/request.ts";
import { type OperationSpec, operationSpecSchema, specMasking } from "../operations/spec.ts";
import { submitWithin } from "../operations/submit.ts";
import type { Metadata } from "../resources/envelope.ts";
import type { Fault } from "../resources/problem.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Arguments } from "./parameters.ts";
import type { PendingFiring } from "./record.ts";
import { atRevision, repositoryOf } from "./revision.ts";

export const workFields = { operation: operationSpecSchema };

export interface WorkTemplate {
  operation: OperationSpec;
}

export const workMaskings = { operation: specMasking };

/** What a firing submitted. The uid tells it from a later one of its name. */
export interface Work {
  name: string;
  uid: string;
  digest: string;
}

export interface Order {
  automation: Metadata;
  caller: Caller;
  template: WorkTemplate;
  firing: PendingFiring;
  /** When it must have started, or Infinity. */
  deadline: number;
  onlyIfChanged?: boolean;
  /** Work that makes this needless, if the digests are the same. */
  unlessSameAs?: Work;
}

const BATCH = 100;

export function hasRevision({ operation }: WorkTemplate): boolean {
  return repositoryOf(operation) !== undefined;
}

function specOf({ operation }: WorkTemplate, { vars, revision }: Arguments): OperationSpec {
  const spec = revision === undefined ? operation : atRevision(operation, revision);
  const names = Object.keys(vars);
  if (names.length === 0) return spec;
  return {
    ...spec,
    vars: { ...spec.vars, ...vars },
    literalVars: [...new Set([...(spec.literalVars ?? []), ...names])],
  };
}

export function requireMayStart(caller: Caller, namespace: string, template: WorkTemplate, given: Arguments): void {
  requireMaySubmit(caller, namespace, specOf(template, given));
}

/** Why the template could not be submitted now. The paths lie within the template. */
export async function workFaults(
  engine: Engine,
  tx: Transaction,
  namespace: string,
  template: WorkTemplate,
  { takesVariables }: { takesVariables: boolean },
): Promise<Fault[]> {
  const { faults, review } = await plan(engine, tx, namespace, template.operation);
  // An event may bring the very variable that the guard rails miss. They look again at each firing.
  const dangers = takesVariables ? [] : blockingFaults(review.findings);
  const advice = "is one moment, and a template runs many times. Use the trigger's startDeadlineSeconds.";
  const fixed = template.operation.startDeadline ? [{ path: "spec.startDeadline", message: advice }] : [];
  return [...fixed, ...faults, ...dangers].map((fault) => ({
    ...fault,
    path: fault.path.replace(/^spec/, "operation"),
  }));
}

export async function startWork(
  engine: Engine,
  tx: Transaction,
  order: Order,
): Promise<{ isNew: boolean; work: Work }> {
  const { automation, caller, firing, deadline, unlessSameAs } = order;
  const { namespace, name, uid } = automation;
  const startDeadline = Number.isFinite(deadline) ? new Date(deadline).toISOString() : undefined;
  const metadata = {
    generateName: `${name.replaceAll(".", "-")}-${firing.template}-`,
    labels: {
      "clusterops.io/automation": name,
      "clusterops.io/event-source": firing.eventSource,
      "clusterops.io/template": firing.template,
    },
    annotations: { "clusterops.io/event-time": firing.time },
  };
  const spec = { ...specOf(order.template, firing.arguments), startDeadline };
  if (unlessSameAs) {
    requireMaySubmit(caller, namespace, spec);
    const { digest, faults } = await plan(engine, tx, namespace, spec);
    if (faults.length === 0 && digest === unlessSameAs.digest) return { isNew: false, work: unlessSameAs };
  }
  const request = readRequest({ metadata, spec }, { namespace });
  const submission = { request, caller, force: !order.onlyIfChanged, origin: uid };
  const { head, outcome } = await submitWithin(engine, tx, submission);
  const work = { name: head.metadata.name, uid: head.metadata.uid, digest: head.state.attempt.frozen.digest };
  return { isNew: outcome === "created", work };
}

/** Work that was deleted counts as failed: nothing shows that it did what it should. */
export async function standingOf(
  tx: Transaction,
  namespace: string,
  { name, uid }: Work,
): Promise<"running" | "succeeded" | "failed"> {
  const record = await tx.read(operations, { namespace, name });
  if (record?.metadata.uid !== uid) return "failed";
  if (!isFinished(record)) return "running";
  return record.state.attempt.phase === "Succeeded" ? "succeeded" : "failed";
}

async function forEachIn(
  { store }: Engine,
  term: string,
  visit: (tx: Transaction, record: OperationRecord) => Promise<unknown> | undefined,
): Promise<void> {
  const ids = await store.indexed(operations, term);
  while (ids.length > 0) {
    const batch = ids.splice(0, BATCH);
    await store.transact(async (tx) => {
      tx.essential = true;
      for (const record of await Promise.all(batch.map((id) => tx.read(operations, id)))) {
        if (record) await visit(tx, record);
      }
    });
  }
}

export function cancelWork(engine: Engine, { uid }: Metadata): Promise<void> {
  return forEachIn(engine, operationTerms.unfinishedFrom(uid), (tx, record) =>
    isFinished(record) ? undefined : cancelWithin(engine, tx, record),
  );
}

/** Pruning keeps a name so that an old manifest cannot run again. These had none, and would pile up for ever. */
export function forgetPrunedWork(engine: Engine, { uid }: Metadata, kept: Work[] = []): Promise<void> {
  return forEachIn(engine, operationTerms.prunedFrom(uid), (tx, record) =>
    record.state.pruned && !kept.some((work) => work.uid === record.metadata.uid) ? erase(tx, record) : undefined,
  );
}
