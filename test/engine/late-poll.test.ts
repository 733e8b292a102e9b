import { afterAll, beforeAll, expect, test } from "vitest";
import { ADMIN } from "../../src/access/rights.ts";
import { clusters } from "../../src/clusters/kind.ts";
import { cancel } from "../../src/operations/control/cancel.ts";
import { retry } from "../../src/operations/control/retry.ts";
import type { WorkerEngine } from "../../src/operations/engine.ts";
import { operations, requireKept } from "../../src/operations/record/record.ts";
import { act } from "../../src/operations/running/act.ts";
import type { Decision } from "../../src/operations/running/decide.ts";
import { reconcile } from "../../src/operations/running/reconcile.ts";
import { apply } from "../../src/operations/submission/apply.ts";
import { plainlyDefined } from "../../src/operations/submission/define.ts";
import { openRunners } from "../../src/service/runners.ts";
import type { Service } from "../../src/service/service.ts";
import { Overtaken } from "../../src/store/transaction.ts";
import { openInProcess } from "../support/in-process.ts";

// No duty runs here. Each test plays a worker that read a record, stalled, and acts on it too late.
let service: Service;
let engine: WorkerEngine;

beforeAll(async () => {
  service = await openInProcess();
  engine = { ...service.engine, ...(await openRunners(service)), onAttemptOpened: () => undefined };
});
afterAll(async () => {
  engine.runner.close();
  await service.shutdown.run();
});

const idOf = (name: string) => ({ namespace: "default", name });
const read = async (name: string) => requireKept(await engine.store.head(operations, idOf(name)), idOf(name));
const why = { reason: "Late", message: "" };

const LATE_DECISIONS: Decision[] = [
  { action: "admit" },
  { action: "commit", instance: "late" },
  { action: "markRunning" },
  { action: "markStopping", why },
  { action: "markLost", why },
  { action: "wait", until: 0, why },
  { action: "finish", outcome: { phase: "Failed", steps: [], hasRun: true } },
];

/** Returns the record as it was once it held the lane. */
async function admitted(name: string) {
  const documents = [
    { kind: "Cluster", metadata: { name } },
    { metadata: { name }, spec: { cluster: name, actionType: "shell", action: "true" } },
  ].map((value) => ({ value, lineOf: () => undefined }));
  await apply(engine, documents, { caller: ADMIN, kinds: [plainlyDefined(clusters)] });
  await act(engine, await read(name), { action: "admit" });
  return read(name);
}

async function runToItsEnd(name: string) {
  await expect
    .poll(async () => {
      await reconcile(engine, idOf(name));
      return (await read(name)).state.attempt.phase;
    })
    .toBe("Succeeded");
}

test.each([
  ["cancelled", (name: string) => cancel(engine, idOf(name), ADMIN)],
  ["succeeded", runToItsEnd],
  ["retried", (name: string) => cancel(engine, idOf(name), ADMIN).then(() => retry(engine, idOf(name), {}, ADMIN))],
])("a late poll changes nothing once the operation was %s", async (name, moveOn) => {
  const stale = await admitted(name);
  await moveOn(name);
  const version = await engine.store.version();
  for (const decision of LATE_DECISIONS) await expect(act(engine, stale, decision)).rejects.toThrow(Overtaken);
  expect(await engine.store.version()).toBe(version);
});
