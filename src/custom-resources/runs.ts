// The kinds that ask for work, each of which runs at most once under its name.

import type { z } from "zod";
import { cancel, cancelWithin } from "../engine/control/cancel.ts";
import { retryWithin } from "../engine/control/retry.ts";
import type { Engine } from "../engine/engine.ts";
import { operations, requireKept } from "../engine/record/record.ts";
import { retryRequestSchema } from "../engine/record/spec.ts";
import { erase } from "../engine/retention/delete.ts";
import type { DefinedKind } from "../engine/submission/define.ts";
import { readRequest } from "../engine/submission/request.ts";
import { submitWithin } from "../engine/submission/submit.ts";
import { cancelChange, retryChange } from "../fleet/changes/control.ts";
import { retryChangeSchema } from "../fleet/changes/spec.ts";
import { definedChanges } from "../fleet/changes/submit.ts";
import type { Order } from "../fleet/order.ts";
import { cancel as cancelRollout } from "../fleet/rollouts/control.ts";
import { retryRollout } from "../fleet/rollouts/retry.ts";
import { retryRolloutSchema } from "../fleet/rollouts/spec.ts";
import { definedRollouts } from "../fleet/rollouts/submit.ts";
import type { ResourceId } from "../model/envelope.ts";
import type { JsonObject } from "../model/json.ts";
import { invalid } from "../model/problem.ts";
import { check } from "../model/validation.ts";
import { keys } from "../store/keys.ts";
import type { Transaction } from "../store/transaction.ts";
import type { CustomKind } from "./kinds.ts";
import { annotationFault, type ObjectRequest } from "./request.ts";

export interface Run {
  /** Stores new work, or finds the work of this name. Throws a 409 if that has another spec. */
  submit(order: Order, tx: Transaction, request: ObjectRequest): Promise<"created" | "recorded" | "unchanged">;
  retry(order: Order, options: JsonObject): Promise<unknown>;
  cancel(order: Order, options: { stopRunning?: boolean }): Promise<unknown>;
}

function optionsIn<Options>(schema: z.ZodType<Options>, given: JsonObject): Options {
  const { value, faults } = check(schema, given);
  if (faults) throw invalid(faults.map(({ path, message }) => annotationFault("retryOptions", `${path} ${message}`)));
  return value;
}

function submitting(defined: DefinedKind): Run["submit"] {
  return async ({ engine, id, caller }, tx, request) => {
    // Labels are taken once, since changing them needs an admin.
    const known = (await tx.read(defined.kind, id))?.metadata;
    const metadata = known ? { ...id, labels: known.labels, annotations: known.annotations } : request.metadata;
    await defined.define(engine, tx, { value: { ...request, metadata }, target: id, mode: "apply", caller });
    return known ? "unchanged" : request.status ? "recorded" : "created";
  };
}

const RUNS: Record<string, Run> = {
  ClusterOperation: {
    async submit({ engine, id, caller }, tx, request) {
      const read = readRequest(engine.actions, request, id);
      return (await submitWithin(engine, tx, { request: read, caller })).outcome;
    },
    retry: ({ engine, id, caller, alongside }, options) =>
      engine.store.transact(async (tx) => {
        const record = requireKept(await tx.read(operations, id), id);
        await retryWithin(engine, tx, record, { request: optionsIn(retryRequestSchema, options), caller });
        await alongside?.(tx);
      }),
    cancel: ({ engine, id, caller }) => cancel(engine, id, caller),
  },
  ClusterChange: {
    submit: submitting(definedChanges),
    retry: async (order, options) => retryChange(order, optionsIn(retryChangeSchema, options)),
    cancel: cancelChange,
  },
  Rollout: {
    submit: submitting(definedRollouts),
    retry: async (order, options) => retryRollout(order, optionsIn(retryRolloutSchema, options)),
    cancel: cancelRollout,
  },
};

export function runOf({ kind }: CustomKind): Run | undefined {
  return RUNS[kind];
}

/**
 * Takes back an operation that `user` submitted, unless it has begun. One that has certainly never run is removed, so
 * that its object may be created again.
 */
export async function withdraw(engine: Engine, tx: Transaction, id: ResourceId, user: string): Promise<void> {
  const record = await tx.read(operations, id);
  if (record?.state.attempt.phase !== "Queued" || record.state.submittedBy.user !== user) return;
  const { number, isHeld } = record.state.attempt;
  const dependents = await tx.readMembers(keys.neededBy(operations.plural, id));
  const cancelled = await cancelWithin(engine, tx, record);
  if (number === 1 && !isHeld && dependents.length === 0) await erase(tx, cancelled);
}
