import { ACTIONS } from "../../../actions/catalog.ts";
import { cancelWithin } from "../../../engine/control/cancel.ts";
import type { Engine } from "../../../engine/engine.ts";
import { type Plan, plan } from "../../../engine/planning/plan.ts";
import { clusterOf, isFinished, operations, operationTerms } from "../../../engine/record/record.ts";
import type { OperationSpec } from "../../../engine/record/spec.ts";
import type { OperationRecord } from "../../../engine/record/state.ts";
import { erase } from "../../../engine/retention/delete.ts";
import { requireMaySubmit } from "../../../engine/submission/permit.ts";
import { runsTheSame } from "../../../engine/submission/repeat.ts";
import { readRequest } from "../../../engine/submission/request.ts";
import { submitWithin } from "../../../engine/submission/submit.ts";
import type { Metadata } from "../../../model/envelope.ts";
import { blockingFaults } from "../../../model/findings.ts";
import type { Transaction } from "../../../store/transaction.ts";
import { readStoredFailures } from "../../attention/failures.ts";
import type { Work, WorkKind } from "./work-kind.ts";

const BATCH = 100;

export const operationWork: WorkKind<OperationSpec> = {
  requireMayStart: (caller, namespace, spec) => requireMaySubmit(ACTIONS, caller, namespace, spec),

  async faults({ engine, tx, namespace }, spec, { withGuardRails }) {
    const { faults, review } = await plan(engine, tx, namespace, spec);
    return [...faults, ...(withGuardRails ? blockingFaults(review.findings) : [])];
  },

  async start({ engine, tx, caller, namespace, metadata, deadline, unlessSameAs, ...order }, given) {
    const spec = { ...given, startDeadline: Number.isFinite(deadline) ? new Date(deadline).toISOString() : undefined };
    if (unlessSameAs) {
      requireMaySubmit(ACTIONS, caller, namespace, spec);
      if (await stillStands(tx, namespace, unlessSameAs, await plan(engine, tx, namespace, spec))) {
        return { isNew: false, work: unlessSameAs };
      }
    }
    const request = readRequest(ACTIONS, { metadata, spec }, { namespace });
    const { head, outcome } = await submitWithin(engine, tx, {
      ...order,
      request,
      caller,
      force: !order.onlyIfChanged,
    });
    const { name, uid } = head.metadata;
    const { digest, inputs } = head.state.attempt.frozen;
    return {
      isNew: outcome === "created",
      work: { kind: "operation", name, uid, digest, installer: inputs.installer },
    };
  },

  async statusOf(tx, namespace, { name, uid }) {
    const record = await tx.read(operations, { namespace, name });
    if (record?.metadata.uid !== uid) return "failed";
    if (!isFinished(record)) return "running";
    return record.state.attempt.phase === "Succeeded" ? "succeeded" : "failed";
  },
};

async function stillStands(tx: Transaction, namespace: string, last: Work, planned: Plan): Promise<boolean> {
  const { name, digest, installer } = last;
  if (planned.faults.length > 0 || !runsTheSame({ digest, inputs: { installer } }, planned)) return false;
  const endTime = (await tx.read(operations, { namespace, name }))?.state.attempt.endTime;
  return endTime === undefined || (await planned.contradictionSince(endTime)) === undefined;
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

export function cancelOperations(engine: Engine, { uid }: Metadata): Promise<void> {
  return forEachIn(engine, operationTerms.unfinishedFrom(uid), (tx, record) =>
    isFinished(record) ? undefined : cancelWithin(engine, tx, record),
  );
}

/**
 * Erases an automation's pruned operations. Their generated names guard no manifest, and would pile up forever.
 * While the automation lives, its `lastWork` stays, and so does a failure that needs a person.
 */
export function forgetPrunedOperations(
  engine: Engine,
  { uid }: Metadata,
  lives?: { lastWork?: Work[] },
): Promise<void> {
  return forEachIn(engine, operationTerms.prunedFrom(uid), async (tx, record) => {
    const failures = lives && (await readStoredFailures(tx, clusterOf(record)));
    const kept = [...(lives?.lastWork ?? []), ...(failures?.open ?? [])];
    if (record.state.pruned && !kept.some((each) => each.uid === record.metadata.uid)) await erase(tx, record);
  });
}
