import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { keys } from "../../../src/store/keys.ts";
import { KEY, launchRedis, site, TOKEN } from "../../admin/site.ts";
import { eventually } from "../../support/beacon.ts";
import { folderOf } from "../../support/folder.ts";
import { freePort } from "../../support/http.ts";
import { openInProcess, serveInProcess, testClock } from "../../support/in-process.ts";
import { hasVault } from "../../support/needs.ts";
import { type ServiceProcess, startProcess } from "../../support/process.ts";
import { startVault } from "../../support/vault.ts";
import { startRedisProxy } from "../../system/chaos/rig/redis-proxy.ts";
import {
  automation,
  bearer,
  cluster,
  conditions,
  deliver,
  expectStatus,
  HOOK_TOKEN,
  hookSecret,
  operationsOf,
} from "./fixtures.ts";

const EVERY_SECOND = { tick: { calendar: { schedule: "* * * * * *" } } };
const QUEUE = { overlap: "queue" };
/** Its operations stay queued, which spares the machine. */
const idleCluster = (name: string) => cluster(name, { paused: true });

async function slotsOf(client: Client, name: string) {
  const operations = await operationsOf(client, name);
  return operations.map(({ metadata }) => Date.parse(metadata.annotations?.["clusterops.io/event-time"] ?? ""));
}

function expectSlotAfter(client: Client, name: string, time: number) {
  return eventually(async () => expect((await slotsOf(client, name)).at(-1)).toBeGreaterThan(time));
}

async function startWorker(env: NodeJS.ProcessEnv) {
  const worker = await startProcess(["worker"], env);
  onTestFinished(() => worker.stop("SIGKILL"));
  return worker;
}

type TestClock = ReturnType<typeof testClock>;

/** Stores documents as if that had been done some seconds ago. */
async function applyEarlier(client: Client, clock: TestClock, seconds: number, documents: object[]) {
  clock.offsetMs = -seconds * 1000;
  await client.apply(documents).finally(() => (clock.offsetMs = 0));
}

/** Gives an automation one slot in the year, which has just come. */
async function applyOneSlot(client: Client, clock: TestClock, name: string) {
  const slot = new Date(Math.floor(Date.now() / 1000) * 1000);
  const [, month, day, hour, minute, second] = slot.toISOString().split(/\D/);
  const sources = { once: { calendar: { schedule: `${second} ${minute} ${hour} ${day} ${month} *` } } };
  await applyEarlier(client, clock, 3600, [idleCluster(name), automation(name, sources, {}, QUEUE)]);
  expect((await client.automations.get(name)).status.nextFiring).toBe(slot.toISOString());
  return slot.getTime();
}

/** Both workers stand still while the queue is emptied. Of the slots that they find missed, at most one is caught up. */
async function expectToOutliveAnEmptiedQueue(
  client: Client,
  clock: TestClock,
  redis: Redis,
  workers: ServiceProcess[],
) {
  await client.apply([idleCluster("late"), automation("late", EVERY_SECOND, {}, QUEUE)]);
  await expectSlotAfter(client, "late", Date.now() + 1000);

  for (const { child } of workers) child.kill("SIGSTOP");
  const queue = `${keys.queue}:schedules:`;
  expect(await redis.zrange(`${queue}repeat`, 0, "-1")).toContain("default/late");
  await applyEarlier(client, clock, 10, [idleCluster("missed"), automation("missed", EVERY_SECOND, {}, QUEUE)]);
  await redis.del(await redis.keys(`${keys.queue}:*`));
  const woken = Date.now();
  for (const { child } of workers) child.kill("SIGCONT");

  for (const name of ["late", "missed"]) {
    await expectSlotAfter(client, name, woken + 1000);
    const slots = await slotsOf(client, name);
    expect(slots).toEqual([...new Set(slots)].toSorted((one, other) => one - other));
    // The sweep alone would keep it firing. This shows that its scheduler is back, and makes job after job.
    await eventually(async () =>
      expect(Number(await redis.hget(`${queue}repeat:default/${name}`, "ic"))).toBeGreaterThan(1),
    );
  }
  expect((await slotsOf(client, "missed")).filter((slot) => slot <= woken).length).toBeLessThanOrEqual(1);
}

/** Of the writes to an automation's record, only the one that takes a slot marks it due too. */
const WRITES = { take: `"ZADD","${keys.dueAutomations}","LT"`, submit: '"type":"append"' };

const KILLS = [
  { side: "before", write: "take", leaves: [] },
  { side: "after", write: "take", leaves: ["Pending"] },
  { side: "after", write: "submit", leaves: ["Submitted"] },
] as const;

test("a slot gives one operation though workers are killed around it, or stall while the queue is emptied", async () => {
  const port = await freePort();
  await launchRedis(folderOf(), ["--port", String(port)]);
  const machine = site({ CLUSTEROPS_REDIS_URL: `redis://127.0.0.1:${port}`, CLUSTEROPS_ENCRYPTION_KEY: KEY });
  const clock = testClock();
  const api = await openInProcess({}, { ...clock, env: machine.env });
  onTestFinished(() => api.shutdown.run());
  const client = new Client({ url: (await serveInProcess(api, TOKEN)).url, token: TOKEN });
  const slots = new Map<string, number>();

  for (const { side, write, leaves } of KILLS) {
    const name = `${side}-${write}`;
    slots.set(name, await applyOneSlot(client, clock, name));
    const marks = [`"key":"${keys.record("automations", { namespace: "default", name })}"`, WRITES[write]];
    let isHeld = false;
    const spring = () =>
      new Promise<never>(() => {
        isHeld = true;
      });
    const proxy = await startRedisProxy(() => port, {
      check: (_sighting, command) => (marks.every((mark) => command.includes(mark)) ? { side, spring } : undefined),
    });
    const worker = await startWorker({ ...machine.env, CLUSTEROPS_REDIS_URL: proxy.url });
    await eventually(() => expect(isHeld).toBe(true));
    await worker.stop("SIGKILL");
    proxy.close();
    expect((await client.automations.get(name)).status.recentFirings.map(({ outcome }) => outcome)).toEqual(leaves);
  }

  const workers = await Promise.all([startWorker(machine.env), startWorker(machine.env)]);
  const redis = new Redis({ host: "127.0.0.1", port });
  onTestFinished(() => redis.disconnect());
  await expectToOutliveAnEmptiedQueue(client, clock, redis, workers);
  for (const [name, slot] of slots) {
    await expectStatus(client, name, {
      recentFirings: [{ outcome: "Submitted" }],
      ...conditions("Listening", "Sound"),
    });
    expect(await slotsOf(client, name)).toEqual([slot]);
  }
});

test("after a restore nothing fires until a person resumes it, and nothing is caught up", async () => {
  const settings = { CLUSTEROPS_ENCRYPTION_KEY: KEY };
  const [old, fresh, file] = [site(settings), site(settings), join(folderOf(), "backup")];
  const first = await old.open({ apiOnly: true });
  const body = automation("held", { ...EVERY_SECOND, call: { webhook: { secretRef: { name: "hook" } } } }, {}, QUEUE);
  await first.client.apply([idleCluster("held"), hookSecret("hook"), body]);
  const known = { ...bearer(), "idempotency-key": "known" };
  const [{ operation }] = (await deliver(first.url, "default/held/call", {}, known)).body.firings;
  expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
  expect((await fresh.cli(["restore", file])).stdout).toContain("Automations that are held, and fire nothing: 1");

  const { client, url } = await fresh.open();
  await client.automations.patch("held", { spec: { paused: false } });
  await expectStatus(client, "held", { observedGeneration: 2, ...conditions("Restored", "Sound") });
  expect((await deliver(url, "default/held/call")).body.code).toBe("Restored");
  expect((await operationsOf(client, "held")).map(({ metadata }) => metadata.name)).toEqual([operation]);

  const asked = Date.now();
  expect((await fresh.cli(["resume", "automation/held"])).stdout).toBe("automation/held resumed\n");
  await expectSlotAfter(client, "held", asked);
  expect((await slotsOf(client, "held"))[1]).toBeGreaterThan(asked);
  expect((await deliver(url, "default/held/call", {}, known)).body.outcome).toBe("Duplicate");
  await expect(client.automations.resume("held")).rejects.toMatchObject({ code: "NotHeld" });
});

test.skipIf(!hasVault)("while Vault is down nothing is disabled or removed, and a firing waits for it", async () => {
  const vault = await startVault();
  onTestFinished(() => vault.stop());
  const [{ client, url }] = await Promise.all([
    site({ ...vault.env, CLUSTEROPS_RESYNC_SECONDS: "1" }).open(),
    vault.put("default/hook", { token: HOOK_TOKEN }),
    vault.put("default/lost", { token: HOOK_TOKEN }),
    vault.put("default/ssh", { "ssh-privatekey": "a key" }),
  ]);
  const inVault = (name: string) => ({ name, source: "vault" });
  const sources = {
    kept: { webhook: { secretRef: inVault("hook") } },
    lost: { webhook: { secretRef: inVault("lost") } },
    plain: { webhook: { secretRef: { name: "hook" } } },
    daily: { calendar: { interval: "1d" } },
  };
  const parameters = [{ name: "round", type: "integer", from: "body.round" }];
  const body = automation("safe", sources, { sshAuthRef: inVault("ssh") });
  body.spec.triggers = body.spec.triggers.map((each) =>
    each.eventSource === "plain" ? { ...each, parameters } : each,
  );
  await client.apply([idleCluster("safe"), hookSecret("hook"), body]);
  await client.apply([idleCluster("other"), automation("other", { kept: sources.kept })]);
  await vault.remove("default/lost");
  const illegalEventSources = [{ name: "lost", reason: "SecretMissing" }];
  const { nextFiring } = await expectStatus(client, "safe", { illegalEventSources });

  await vault.halt();
  await expectStatus(client, "other", { illegalEventSources: [], ...conditions("Listening", "Outage") });
  const refused = await deliver(url, "default/other/kept");
  expect([refused.status, refused.headers.has("retry-after")]).toEqual([503, true]);
  for (const round of [1, 2]) {
    const waiting = { status: 202, body: { firings: [{ outcome: "Pending", reason: "Outage" }] } };
    expect(await deliver(url, "default/safe/plain", { round })).toMatchObject(waiting);
  }
  await expectStatus(client, "safe", { illegalEventSources, nextFiring });

  await vault.resume();
  await vault.put("default/lost", { token: HOOK_TOKEN });
  const recentFirings = [{ outcome: "Submitted" }, { reason: "Superseded" }];
  await expectStatus(client, "safe", {
    illegalEventSources: [],
    recentFirings,
    nextFiring,
    ...conditions("Listening", "Sound"),
  });
  expect((await operationsOf(client, "safe")).map(({ spec }) => spec.vars)).toEqual([{ round: 2 }]);
  await expectStatus(client, "other", conditions("Listening", "Sound"));
  expect((await deliver(url, "default/other/kept")).status).toBe(202);
});
