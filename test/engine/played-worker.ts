// An engine on which no duty runs, so that a test can play each worker's part in the order that it wants.

import { beforeAll, expect } from "vitest";
import { ADMIN } from "../../src/access/rights.ts";
import type { WorkerEngine } from "../../src/engine/engine.ts";
import { operations, requireKept } from "../../src/engine/record/record.ts";
import { reconcile } from "../../src/engine/running/reconcile.ts";
import { applyWithin } from "../../src/engine/submission/apply.ts";
import type { Phase } from "../../src/model/phases.ts";
import { KINDS } from "../../src/service/kinds/table.ts";
import { openRunners } from "../../src/service/runners.ts";
import { openInProcess } from "../support/in-process.ts";

export let engine: WorkerEngine;

/** Opens a new `engine` for the calling file. */
export function playWorker() {
  beforeAll(async () => {
    const service = await openInProcess();
    engine = { ...service.engine, ...(await openRunners(service)), onAttemptOpened: () => undefined };
    return async () => {
      engine.runner.close();
      await service.shutdown.run();
    };
  });
}

export const idOf = (name: string) => ({ namespace: "default", name });
export const read = async (name: string) => requireKept(await engine.store.head(operations, idOf(name)), idOf(name));

export async function apply(...values: object[]) {
  const documents = values.map((value) => ({ value, lineOf: () => undefined }));
  const options = { caller: ADMIN, kinds: KINDS.flatMap(({ defined }) => defined ?? []) };
  await engine.store.transact((tx) => applyWithin(engine, tx, documents, options));
}

/** An operation on a new cluster of the same name. */
export function submit(name: string, action = "true") {
  const spec = { cluster: name, actionType: "shell", action };
  return apply({ kind: "Cluster", metadata: { name } }, { metadata: { name }, spec });
}

export async function reconcileUntil(name: string, phase: Phase) {
  await expect
    .poll(async () => {
      await reconcile(engine, idOf(name));
      return (await read(name)).state.attempt.phase;
    })
    .toBe(phase);
}
