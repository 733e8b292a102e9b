import { expect, onTestFinished, test, vi } from "vitest";
import { ADMIN } from "../../src/access/rights.ts";
import { cancel } from "../../src/engine/control/cancel.ts";
import { operations } from "../../src/engine/record/record.ts";
import { FRONT } from "../../src/engine/running/queue-reader.ts";
import { reconcile } from "../../src/engine/running/reconcile.ts";
import { apply, engine, idOf, playWorker, read } from "./played-worker.ts";

playWorker();

const LENGTH = 4 * FRONT;
const attemptOf = async (name: string) => (await read(name)).state.attempt;
const define = (name: string, spec: object) => apply({ kind: "Cluster", metadata: { name }, spec });

/** A paused cluster, whose whole lane has been read once. `last` adds to the spec of the last operation. */
async function laneOf(cluster: string, last = {}) {
  const names = Array.from({ length: LENGTH }, (_, place) => `${cluster}-${place}`);
  await define(cluster, { paused: true });
  for (const name of names) {
    const spec = { cluster, actionType: "shell", action: `: ${name}`, ...(name === names.at(-1) && last) };
    await apply({ metadata: { name }, spec });
  }
  await reconcile(engine, idOf(cluster));
  return names;
}

test("a pass reads only the front of a lane that it knows", async () => {
  const names = await laneOf("known");
  const head = vi.spyOn(engine.store, "head");
  onTestFinished(() => head.mockRestore());
  await reconcile(engine, idOf("known"));
  const asked = head.mock.calls.filter(([kind]) => kind === operations).map(([, { name }]) => name);
  expect(asked).toEqual(names.slice(0, FRONT));
});

test("an edit of the cluster reaches the status of every operation", async () => {
  const names = await laneOf("edited");
  expect(await attemptOf(names.at(-1) ?? "")).toMatchObject({ reason: "ClusterPaused" });
  await define("edited", { paused: true, protection: { actions: ["shell"] } });
  await reconcile(engine, idOf("edited"));
  expect(await attemptOf(names.at(-1) ?? "")).toMatchObject({ reason: "AwaitingApproval" });
});

test("operations start in their order, though most of them were skipped", async () => {
  const names = await laneOf("ordered");
  await define("ordered", {});
  await expect
    .poll(
      async () => {
        await reconcile(engine, idOf("ordered"));
        return (await attemptOf(names[FRONT + 2] ?? "")).phase;
      },
      { interval: 10 },
    )
    .toBe("Succeeded");
  const ended = await Promise.all(names.slice(0, FRONT + 3).map(attemptOf));
  const times = ended.flatMap(({ startTime = Number.NaN, endTime = Number.NaN }) => [startTime, endTime]);
  expect(times.filter((time, at) => !(time >= (times[at - 1] ?? 0)))).toEqual([]);
});

test("one at the back whose dependency is cancelled does not wait for its turn to fail", async () => {
  const names = await laneOf("dependent", { after: ["dependent-0"] });
  await cancel(engine, idOf("dependent-0"), ADMIN);
  await expect
    .poll(async () => {
      await reconcile(engine, idOf("dependent"));
      return attemptOf(names.at(-1) ?? "");
    })
    .toMatchObject({ reason: "DependencyFailed" });
});
