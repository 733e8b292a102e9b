import { describe, expect, test } from "vitest";
import { ADMIN } from "../../src/access/rights.ts";
import { blockersOf } from "../../src/engine/engine.ts";
import { operations, save, withAttempt } from "../../src/engine/record/record.ts";
import { reconcile } from "../../src/engine/running/reconcile.ts";
import { readRequest } from "../../src/engine/submission/request.ts";
import { submit as submitOperation } from "../../src/engine/submission/submit.ts";
import { keys } from "../../src/store/keys.ts";
import { engine, idOf, playWorker, read, reconcileUntil, submit } from "./played-worker.ts";

playWorker();

const NOW = 1_000_000_000;

/** The blockers of a queued operation, as the changes leave it and its surroundings. */
async function blockersWith({ attempt = {}, state = {}, engine: parts = {}, ...context }) {
  await submit("waiting");
  const stored = await read("waiting");
  const record = { ...stored, state: { ...stored.state, ...state, attempt: { ...stored.state.attempt, ...attempt } } };
  const usual = { tx: engine.store.view(), cluster: {}, now: NOW, taken: [], strays: [], isAdmitting: false };
  return blockersOf({ ...usual, ...context, engine: { ...engine, ...parts }, record });
}

describe("a queued attempt", () => {
  test.each([
    ["is first in a free lane", {}, []],
    ["finds the lane held", { taken: "cluster" }, [{ reason: "WaitingForLane" }]],
    ["finds another part of its cluster held", { taken: ["a"], state: { scope: ["b"] } }, []],
    ["finds its cluster paused", { cluster: { paused: true } }, [{ reason: "ClusterPaused" }]],
    ["is a check on a paused cluster", { cluster: { paused: true }, state: { scope: [] } }, []],
    ["finds the fleet full", { engine: { settings: { maxRunning: 0 } } }, [{ reason: "WaitingForCapacity" }]],
    ["needs another runner", { attempt: { frozen: { runner: "kubernetes" } } }, [{ reason: "WaitingForRunner" }]],
    ["meets work that a backup did not know", { strays: ["a"] }, [{ reason: "WaitingForLane", until: NOW + 2000 }]],
    ["backs off", { attempt: { notBefore: NOW + 5 } }, [{ reason: "BackingOff", until: NOW + 5 }]],
    [
      "needs approval on a paused cluster",
      { cluster: { paused: true, protection: { actions: ["shell"] } } },
      [{ reason: "AwaitingApproval", letsOthersPass: true }, { reason: "ClusterPaused" }],
    ],
  ])("that %s", async (_situation, changes, blockers) => {
    expect(await blockersWith(changes)).toMatchObject(blockers);
  });

  test.each([
    ["Lost", { reason: "WaitingForDependency", letsOthersPass: true }],
    ["Succeeded", undefined],
    ["Failed", { reason: "DependencyFailed", ends: "refused" }],
    [undefined, { reason: "DependencyFailed", ends: "refused", message: expect.stringContaining("was deleted") }],
  ])("whose dependency is %s", async (phase, blocker) => {
    const name = `dependency-${phase}`.toLowerCase();
    await submit(name);
    const dependency = await read(name);
    const tx = engine.store.view();
    await tx.read(operations, idOf(name));
    save(tx, withAttempt(dependency, { phase: phase ?? "Succeeded" }));
    // Another uid means that the name was freed, and used again.
    const dependencies = [{ name, uid: phase ? dependency.metadata.uid : "another" }];
    const [first] = await blockersWith({ tx, state: { dependencies } });
    expect(first).toEqual(blocker && expect.objectContaining(blocker));
  });
});

describe("a parent that has reserved a lane", () => {
  async function reasonsWith(changes: object, allowed: object[] = []) {
    const tx = engine.store.view();
    tx.writeCell(keys.clusterChange(idOf("waiting")), { name: "upgrade", isReserved: true, allowed });
    return blockersWith({ ...changes, tx });
  }

  test("keeps others out, but not its own children, a check, or what a person lets through", async () => {
    expect(await reasonsWith({})).toMatchObject([{ reason: "WaitingForChange" }]);
    expect(await reasonsWith({ attempt: { change: "other" } })).toMatchObject([{ letsOthersPass: true }]);
    expect(await reasonsWith({ attempt: { change: "upgrade" } })).toEqual([]);
    expect(await reasonsWith({ state: { scope: [], actionNames: [] } })).toEqual([]);
    expect(await reasonsWith({ state: { actionNames: [] } })).toEqual([]);
    expect(await reasonsWith({}, [(await read("waiting")).metadata])).toEqual([]);
  });
});

test("a gate that shuts only at admission keeps the attempt from starting", async () => {
  await submit("late");
  const gate = ({ isAdmitting }) => (isAdmitting ? { reason: "Shut", message: "It has just shut." } : undefined);
  await reconcile({ ...engine, gates: [...engine.gates, gate] }, idOf("late"));
  expect((await read("late")).state.attempt.phase).toBe("Queued");
  await reconcileUntil("late", "Succeeded");
});

test("one that is held after a restore keeps its place while it waits for its dependency", async () => {
  await submit("first");
  await submit("held");
  const spec = { cluster: "held", actionType: "shell", action: "true" };
  const request = readRequest(engine.actions, { metadata: { name: "behind" }, spec }, {});
  await submitOperation(engine, { request, caller: ADMIN });
  const dependencies = [{ name: "first", uid: (await read("first")).metadata.uid }];
  await engine.store.transact(async (tx) => {
    const held = await tx.read(operations, idOf("held"));
    save(tx, withAttempt({ ...held, state: { ...held.state, dependencies } }, { isHeld: true }));
  });
  await reconcile(engine, idOf("held"));
  expect((await read("behind")).state.attempt).toMatchObject({ phase: "Queued", reason: "WaitingForLane" });
});
