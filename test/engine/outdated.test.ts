// What has waited is judged again before it starts.
import { describe, expect, onTestFinished, test } from "vitest";
import { playbook, twoHosts, useSite } from "../actions/kubespray/site.ts";
import { automation, hookSecret, operationsOf } from "../fleet/automations/fixtures.ts";
import { clientFor, fleetOf, SHUT } from "../fleet/rollouts/fleet.ts";
import { eventually } from "../support/beacon.ts";
import { serveHttp } from "../support/http.ts";
import { hasAnsible } from "../support/needs.ts";
import { shell } from "../support/rig.ts";

const site = useSite();
const OUTDATED = { phase: "Failed", reason: "Outdated" };

const retry = (name: string, body: object) => site.rig.call("POST", `/operations/${name}/retry`, { body });

async function runUrgently(name: string, spec: object) {
  await site.rig.submit(name, spec);
  await site.rig.service.client.operations.overrideWindow(name, { comment: "It cannot wait" });
  expect(await site.rig.ended(name)).toMatchObject({ phase: "Succeeded" });
}

describe.skipIf(!hasAnsible)("Kubespray's playbooks", () => {
  test("one that an upgrade overtook does not start, and its retry is held to the guard rails", async () => {
    const { rig } = site;
    const events: string[] = [];
    const receiver = await serveHttp((request, response) => {
      request.on("data", (chunk) => events.push(String(chunk))).on("end", () => response.end());
    });
    onTestFinished(() => receiver.close());
    const spec = { type: "webhook", url: receiver.url, secretRef: { name: "hook" }, events: ["operation.failed"] };
    await rig.apply(hookSecret("hook"), { kind: "Notifier", metadata: { name: "on-call" }, spec });
    await rig.cluster("edge", { inventory: twoHosts(), vars: { kube_version: "1.32.1" } });
    await rig.run("install", { cluster: "edge", ...playbook("cluster.yml") });
    await rig.patch("/clusters/edge", { spec: { maintenance: SHUT } });
    await rig.submit("late", { cluster: "edge", ...playbook("cluster.yml"), retry: { limit: 3, backoffSeconds: 0 } });
    await rig.patch("/clusters/edge", { spec: { vars: { kube_version: "1.33.1" } } });
    await runUrgently("urgent", { cluster: "edge", ...playbook("upgrade-cluster.yml") });

    const status = await rig.ended("late");
    expect(status).toMatchObject({ ...OUTDATED, attempt: 1, supersededBy: "urgent", changes: ["variables"] });
    expect(status.startTime).toBeUndefined();
    await eventually(() => expect(events.join("")).toContain("Outdated"));

    await rig.patch("/clusters/edge", { spec: { maintenance: null } });
    const asked = await retry("late", {});
    expect(asked.body.errors.map(({ path }: { path: string }) => path)).toEqual(["inputs", "allowSuperseded"]);
    const frozen = await retry("late", { inputs: "frozen", allowSuperseded: true });
    expect(frozen.body).toMatchObject({ code: "Unacknowledged", errors: [{ code: "VersionDowngraded" }] });
    await rig.retry("late", { inputs: "current", allowSuperseded: true });
    expect(await rig.ended("late")).toMatchObject({ phase: "Succeeded", attempt: 2 });
  });

  test("one whose host has gone to another cluster does not start, until that is acknowledged", async () => {
    const { rig } = site;
    const inventory = twoHosts();
    await rig.cluster("giver", { inventory, paused: true });
    await rig.submit("wipe", { cluster: "giver", ...playbook("reset.yml") });
    await rig.cluster("taker", { inventory });
    await rig.patch("/clusters/giver", { spec: { inventory: twoHosts(), paused: false } });
    expect(await rig.ended("wipe")).toMatchObject({ ...OUTDATED, message: expect.stringContaining("SharedHosts") });
    await rig.retry("wipe", { inputs: "frozen", acknowledge: ["SharedHosts"] });
    expect(await rig.ended("wipe")).toMatchObject({ phase: "Succeeded" });
  });

  test("those that run in their order keep their frozen inputs", async () => {
    const { rig } = site;
    await rig.cluster("steps", { inventory: twoHosts(), vars: { kube_version: "1.32.1" }, paused: true });
    await rig.submit("to-32", { cluster: "steps", ...playbook("cluster.yml") });
    await rig.patch("/clusters/steps", { spec: { vars: { kube_version: "1.33.1" } } });
    await rig.submit("to-33", { cluster: "steps", ...playbook("upgrade-cluster.yml"), after: ["to-32"] });
    await rig.patch("/clusters/steps", { spec: { vars: { kube_version: "1.34.1" }, paused: false } });
    for (const name of ["to-32", "to-33"]) expect(await rig.ended(name)).toMatchObject({ phase: "Succeeded" });
  });
});

test("an approver sees what has changed, and the approval starts nothing", async () => {
  const { rig } = site;
  const approver = await clientFor(rig, "approver");
  await rig.configMap("scripts", { "wipe.sh": rig.beacon.step("protected") });
  await rig.cluster("guarded", { vars: { size: 1, db_password: "first-one" }, protection: { actions: ["wipe.sh"] } });
  const source = { actionSource: "configmap", actionSourceRef: { name: "scripts" } };
  await rig.submit("asked", { cluster: "guarded", ...shell("wipe.sh", source) });
  await rig.patch("/clusters/guarded", { spec: { vars: { size: 2, db_password: "second-one" } } });
  await rig.run("meanwhile", { cluster: "guarded", ...shell("true") });
  expect(await rig.status("asked")).toMatchObject({ reason: "AwaitingApproval", supersededBy: "meanwhile" });

  const { code, stdout, stderr } = await rig.service.cli(["approve", "asked", "--yes", "--token", approver.token]);
  expect(stdout).toMatch(/"meanwhile" has changed the cluster[^]*-"?size"?: 1\n\s*\+"?size"?: 2/);
  expect(stdout).not.toMatch(/(first|second)-one/);
  expect([code, stderr]).toEqual([1, expect.stringContaining("retry asked --inputs current --allow-superseded")]);
  expect(await rig.status("asked")).toMatchObject(OUTDATED);
  expect(rig.beacon.seen("protected")).toEqual([]);

  rig.beacon.answer("protected", 0);
  await rig.retry("asked", { inputs: "frozen", allowSuperseded: true });
  expect(await rig.ended("asked")).toMatchObject({ phase: "Succeeded" });
});

test("an approval from before the change does not cover the retry, and a cancel dismisses it", async () => {
  const { rig } = site;
  const { operations } = (await clientFor(rig, "approver")).client;
  await rig.apply({
    kind: "Cluster",
    metadata: { name: "approved" },
    spec: { protection: { actions: ["shell"] }, maintenance: SHUT },
  });
  for (const name of ["early", "dismissed"]) {
    await rig.submit(name, { cluster: "approved", ...shell("true") });
    await operations.approve(name);
  }
  await rig.patch("/clusters/approved", { spec: { protection: null } });
  await runUrgently("cut-in", { cluster: "approved", ...shell("true") });
  for (const name of ["early", "dismissed"]) expect(await rig.ended(name)).toMatchObject(OUTDATED);
  expect((await rig.retry("early", { allowSuperseded: true })).status.reason).toBe("AwaitingApproval");
  expect((await rig.cancel("dismissed")).status).toMatchObject({ phase: "Cancelled", reason: "Cancelled" });
});

test("a calendar's routine outdates nothing, and nor does what was ahead of a retry", async () => {
  const { rig } = site;
  await Promise.all([rig.cluster("routine"), rig.cluster("elsewhere")]);
  await rig.submit("awaited", { cluster: "elsewhere", ...shell(rig.beacon.step("awaited")) });
  await rig.submit("patient", { cluster: "routine", ...shell(rig.beacon.step("patient")), after: ["awaited"] });
  await rig.apply(automation("routine", { slot: { calendar: { interval: "1s" } } }));
  await eventually(async () =>
    expect((await operationsOf(rig.service.client, "routine"))[0]?.status.phase).toBe("Succeeded"),
  );
  await rig.patch("/automations/routine", { spec: { paused: true } });
  rig.beacon.answer("awaited", 0);
  rig.beacon.answer("patient", 1, 0);
  expect(await rig.ended("patient")).toMatchObject({ reason: "StepFailed" });

  await rig.patch("/clusters/routine", { spec: { paused: true } });
  await rig.submit("ahead", { cluster: "routine", ...shell("true") });
  await rig.retry("patient", { allowSuperseded: true });
  await rig.patch("/clusters/routine", { spec: { paused: false } });
  expect(await rig.ended("patient")).toMatchObject({ phase: "Succeeded" });
});

test("an old roll-out that is resumed does not undo a newer one, unless a retry allows it", async () => {
  const { rig } = site;
  const { rollouts } = rig.service.client;
  const fleet = await fleetOf(rig, "old", 3);
  await fleet.start({ waves: [1] });
  await rig.beacon.arrival("old-1");
  await rollouts.pause("old");
  fleet.answer(0, 0, 0);
  await fleet.start({ operation: shell("echo newer") }, "newer");
  await fleet.reaches({ phase: "Succeeded", counts: { succeeded: 3 } }, "newer");

  await rollouts.resume("old");
  await fleet.reaches({ phase: "Halted", failures: [{ reason: "Outdated", clusters: ["old-2"] }] });
  await expect(rollouts.retry("old")).rejects.toMatchObject({ code: "Superseded" });
  expect(fleet.seen()).toEqual(["old-1"]);
  await rollouts.retry("old", { allowSuperseded: true });
  await fleet.reaches({ phase: "Succeeded", counts: { succeeded: 3 } });
});

test("a roll-out is not outdated by the operations of its own apply", async () => {
  const fleet = await fleetOf(site.rig, "together", 2);
  fleet.answer(0, 0);
  await site.rig.apply({ kind: "Rollout", ...fleet.request() }, { spec: { cluster: "together-2", ...shell("true") } });
  expect(await fleet.reaches({ phase: "Succeeded" })).toMatchObject({ counts: { succeeded: 2 } });
});
