import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Ending, withEnding } from "../../src/fleet/attention/failures.ts";
import { keys } from "../../src/store/keys.ts";
import { eventually } from "../support/beacon.ts";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, shell, socketIn, startRig } from "../support/rig.ts";
import { clientFor, fleetOf } from "./rollouts/fleet.ts";

const ending = (name: string, more: Partial<Ending>): Ending => ({
  name,
  uid: name,
  attempt: 1,
  purpose: "scale",
  specHash: name,
  hasFailed: false,
  hosts: [],
  reached: [],
  ...more,
});

const failedOn = (name: string, ...hosts: string[]) => ending(name, { hasFailed: true, hosts, reached: hosts });

test.each([
  [
    "another job's success leaves it",
    [ending("ping", { purpose: "ping", reached: ["a", "b"] })],
    { first: ["a", "b"] },
  ],
  ["the same job on other hosts leaves it", [ending("next", { reached: ["c"] })], { first: ["a", "b"] }],
  ["the same job mends the hosts that it reaches", [ending("next", { reached: ["a"] })], { first: ["b"] }],
  ["the same job on all of them mends it", [ending("a", { reached: ["a"] }), ending("b", { reached: ["b"] })], {}],
  ["its own retry mends it", [ending("first", {})], {}],
  ["the same request mends it, though a host has left", [ending("next", { specHash: "first", reached: ["a"] })], {}],
  ["a later failure stands for it", [failedOn("next", "a", "b")], { next: ["a", "b"] }],
  ["a retry that reaches no host keeps its hosts", [failedOn("first")], { first: ["a", "b"] }],
  [
    "the same request that never ran leaves it",
    [{ ...failedOn("next"), specHash: "first", reason: "Outdated" }],
    { first: ["a", "b"], next: [] },
  ],
])("after a failure on two hosts, %s", (_, later, left) => {
  const { open } = [failedOn("first", "a", "b"), ...later].reduce(withEnding, { open: [] });
  expect(Object.fromEntries(open.map(({ name, hosts }) => [name, hosts]))).toEqual(left);
});

test("no failure is dropped from a long list", () => {
  const endings = Array.from({ length: 1003 }, (_, index) => failedOn(`run-${index}`, `host-${index}`));
  const { open } = endings.reduce(withEnding, { open: [] });
  expect(open.map(({ name }) => name)).toEqual(endings.map(({ name }) => name));
});

describe("what needs a person", () => {
  let rig: Rig;
  beforeAll(async () => {
    rig = await startRig("local", ["--retention", "3"]);
  });
  afterAll(() => rig.stop());

  const needs = async (cluster?: string) =>
    (await rig.service.client.attention.list({ cluster })).map(({ reason, name }) => `${reason} ${name}`);

  test("a failure outlasts other work, a rejection and its own pruning, until it is dismissed", async () => {
    await rig.cluster("stays");
    await rig.run("broken", { cluster: "stays", ...shell("exit 3") });
    await rig.patch("/clusters/stays", { spec: { protection: { actions: ["*"] } } });
    await rig.submit("unwanted", { cluster: "stays", ...shell("true") });
    expect(await needs("stays")).toEqual(["Failed broken", "AwaitingApproval unwanted"]);
    await rig.service.client.operations.reject("unwanted");
    await rig.patch("/clusters/stays", { spec: { protection: null } });
    for (const name of ["one", "two", "three"]) await rig.run(name, { cluster: "stays", ...shell(`: ${name}`) });
    await eventually(async () => expect((await rig.call("GET", "/operations/broken")).body.code).toBe("Pruned"));
    const [item] = await rig.service.client.attention.list({ cluster: "stays" });
    expect(item).toMatchObject({
      name: "broken",
      message: expect.stringContaining("exit code 3"),
      isDismissible: true,
    });

    const { client: viewer } = await clientFor(rig, "val", { role: "viewer" });
    expect(await viewer.attention.list({ cluster: "stays" })).toEqual([{ ...item, isDismissible: false }]);
    expect((await rig.service.cli(["get", "attention"])).stdout).toMatch(
      new RegExp(`${item?.id} +Failed +operation/broken +stays`),
    );
    expect(await rig.service.cli(["dismiss", "nothing"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("does not need"),
    });
    expect(await rig.service.cli(["dismiss", "operation/broken"])).toMatchObject({ code: 0 });
    expect(await needs("stays")).toEqual([]);
    const dismissals = () => rig.service.client.audit({ action: "dismissAttentionItem" });
    await expect.poll(dismissals).toMatchObject([{ detail: "Failed: ClusterOperation broken" }]);
  });

  test("a dismissed failure comes back with its retry's, and leaves when that succeeds or it is deleted", async () => {
    await rig.cluster("again");
    rig.beacon.answer("again", 1, 1, 0);
    await rig.run("again", { cluster: "again", ...shell(rig.beacon.step("again")) });
    await rig.service.cli(["dismiss", "again"]);
    for (const left of [["Failed again"], []]) {
      await rig.retry("again");
      await rig.ended("again");
      expect(await needs("again")).toEqual(left);
    }
    await rig.run("gone", { cluster: "again", ...shell("false") });
    await rig.service.client.operations.delete("gone");
    expect(await needs("again")).toEqual([]);
  });

  test("a dismissed cluster that cannot follow its definition comes back with another cause", async () => {
    const items = () => rig.service.client.attention.list({ cluster: "led" });
    await rig.cluster("led", { inventory: "[kube_node]\na\n", follow: true });
    await expect.poll(items).toMatchObject([{ reason: "NotFollowing" }]);
    await rig.service.cli(["dismiss", "cluster/led"]);
    expect(await items()).toEqual([]);
    await rig.patch("/clusters/led", { spec: { inventory: "[kube_control_plane]\na\nb\n" } });
    await expect.poll(items).toMatchObject([{ reason: "NotFollowing", message: expect.stringContaining("etcd") }]);
    await rig.patch("/clusters/led", { spec: { follow: false } });
    await expect.poll(items).toEqual([]);
  });

  test("failures that were stored without their list are found among the operations", async () => {
    await rig.cluster("old");
    rig.beacon.answer("old", 1, 0);
    for (const name of ["old-1", "old-2"]) await rig.run(name, { cluster: "old", ...shell(rig.beacon.step("old")) });
    await rig.run("old-3", { cluster: "old", ...shell("false") });
    const redis = new Redis({ path: socketIn(rig.service.dataDir) });
    expect(await redis.del(keys.failures({ namespace: "default", name: "old" }))).toBe(1);
    redis.disconnect();
    expect(await needs("old")).toEqual(["Failed old-3"]);
  });

  test.skipIf(!hasAnsible)("a playbook's failure is mended by a real run on its host, and by no other", async () => {
    await rig.cluster("hosts", { inventory: "one ansible_connection=local\ntwo ansible_connection=local\n" });
    await rig.configMap("plays", {
      "own.yml": "[{hosts: all, gather_facts: false, tasks: [{assert: {that: fine}}]}]",
      "hook.yml": "[{hosts: all, gather_facts: false, tasks: [debug: ]}]",
    });
    const run = (name: string, extraArgs: string, fine: boolean, more = {}) =>
      rig.run(name, {
        cluster: "hosts",
        actionType: "playbook",
        action: "own.yml",
        actionSource: "configmap",
        actionSourceRef: { name: "plays" },
        extraArgs,
        vars: { fine },
        ...more,
      });
    await run("on-one", "-l one", false);
    await run("before-one", "-l one -v", true, { preHook: [shell("false")] });
    const hook = {
      actionType: "playbook",
      action: "hook.yml",
      actionSource: "configmap",
      actionSourceRef: { name: "plays" },
    };
    expect(await run("on-two", "-l two", true, { preHook: [hook] })).toMatchObject({ hostCounts: { Succeeded: 2 } });
    await run("rehearsal", "--check", true);
    expect(await needs("hosts")).toEqual(["Failed before-one", "Failed on-one"]);
    await run("on-all", "-v", true);
    expect(await needs("hosts")).toEqual([]);
  });

  test("a roll-out is one item while it awaits approval and while it is halted, and leaves its failures when cancelled", async () => {
    const fleet = await fleetOf(rig, "wave", 3, () => ({ protection: { actions: ["shell"] } }));
    const ofWave = async () => (await needs()).filter((line) => line.includes("wave"));
    fleet.answer(1, 1, 0);
    await fleet.start({ waves: [3] });
    await eventually(async () => expect(await fleet.operations()).toHaveLength(3));
    expect(await ofWave()).toEqual(["AwaitingApproval wave"]);
    expect(await needs("wave-2")).toEqual(["AwaitingApproval wave"]);
    await rig.service.cli(["dismiss", "rollout/wave"]);
    expect(await ofWave()).toEqual([]);
    await (await clientFor(rig, "second")).client.rollouts.approve("wave");
    await fleet.reaches({ phase: "Halted" });
    expect(await ofWave()).toEqual(["Halted wave"]);
    await rig.service.client.rollouts.cancel("wave");
    await expect.poll(ofWave).toContainEqual(expect.stringMatching(/^Failed wave-wave-[12]-/));
  });

  test("a failure stays when its automatic retry is cancelled", async () => {
    await rig.cluster("cut");
    await rig.submit("cut", { cluster: "cut", ...shell("false"), retry: { limit: 1, backoffSeconds: 3600 } });
    await rig.reaches("cut", { attempt: 2 });
    expect(await needs("cut")).toEqual([]);
    await rig.cancel("cut");
    expect(await needs("cut")).toEqual(["Failed cut"]);
  });

  test("a cluster that a roll-out could not start stays, until that work is started on it", async () => {
    await rig.configMap("doomed", { "group_vars.yml": "a: 1" });
    const fleet = await fleetOf(rig, "past", 2, (name) =>
      name === "past-2" ? { varsConfRef: { name: "doomed" } } : {},
    );
    await fleet.start({ maxFailures: 1 });
    await rig.beacon.arrival("past-1");
    await rig.service.client.configMaps.delete("doomed");
    fleet.answer(0);
    await fleet.reaches({ phase: "Succeeded", reason: "SomeFailed" });
    expect(await rig.service.client.attention.list({ cluster: "past-2" })).toMatchObject([
      { reason: "Failed", kind: "Rollout", name: "past", message: expect.stringContaining("doomed") },
    ]);
    await rig.configMap("doomed", { "group_vars.yml": "a: 1" });
    await rig.service.client.rollouts.retry("past");
    await rig.beacon.arrival("past-2");
    expect(await needs("past-2")).toEqual([]);
    rig.beacon.answer("past-2", 0);
  });

  test("the API, the command line and the metrics agree, past any page size", async () => {
    await rig.cluster("crowded", { protection: { actions: ["*"] } });
    const spec = { cluster: "crowded", ...shell("true") };
    await Promise.all(Array.from({ length: 123 }, (_, index) => rig.submit(`crowd-${index}`, spec)));
    expect(await needs("crowded")).toHaveLength(123);
    const asking = await rig.service.client.attention.list({ reason: "AwaitingApproval" });
    const printed = JSON.parse((await rig.service.cli(["get", "attention", "-A", "-o", "json"])).stdout);
    expect(printed.items).toEqual(expect.arrayContaining(asking));
    const headers = { authorization: `Bearer ${rig.service.token}` };
    const metrics = await (await fetch(`${rig.service.url}/metrics`, { headers })).text();
    expect(metrics).toContain(`clusterops_attention_items{reason="AwaitingApproval"} ${asking.length}\n`);
  });
});
