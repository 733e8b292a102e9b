import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Client } from "../../../src/client/index.ts";
import { sharedFolderOf } from "../../support/folder.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { clientFor, OPENS_AT, SHUT } from "./fleet.ts";

const installer = sharedFolderOf({ "ping.yml": "- {hosts: all, tasks: []}" });
let rig: Rig;
let second: Client;
beforeAll(async () => {
  rig = await startRig("local", ["--installer-dir", installer, "--ignore-image"]);
  second = (await clientFor(rig, "second")).client;
  await rig.configMap("scripts", { "wipe.sh": 'exit "$(grep -c fail "$CONF_DIR"/group_vars.yml)"' });
});
afterAll(() => rig.stop());

const PROTECTED = { protection: { actions: ["wipe.sh"] }, vars: { mode: "pass" } };
const wipe = shell("wipe.sh", { actionSource: "configmap", actionSourceRef: { name: "scripts" } });
const AWAITING = { phase: "Queued", reason: "AwaitingApproval" };

describe.concurrent("a protected operation", () => {
  test("waits for another person, and does not block the lane", async () => {
    await rig.cluster("lane", PROTECTED);
    const { status } = await rig.submit("wipe", { cluster: "lane", ...wipe });
    expect(status).toMatchObject(AWAITING);
    const harmless = { spec: { cluster: "lane", actionType: "shell", action: "true" } } as const;
    await rig.ended((await rig.service.client.operations.create(harmless)).metadata.name);

    const { client: sameAgain } = await clientFor(rig, "Admin");
    const { client: ungranted } = await clientFor(rig, "third", { role: "operator" });
    await expect(sameAgain.operations.approve("wipe")).rejects.toMatchObject({ code: "SelfApproval" });
    await expect(ungranted.operations.approve("wipe")).rejects.toMatchObject({ code: "Forbidden" });
    await expect(second.operations.approve("wipe", { digest: "0" })).rejects.toMatchObject({ code: "DigestDiffers" });
    await rig.patch("/clusters/lane", { spec: { protection: null } });
    await rig.run("after-lifting", { cluster: "lane", ...shell("true") });
    expect(await rig.status("wipe")).toMatchObject(AWAITING);

    await second.operations.approve("wipe", { digest: status.digest, comment: "Checked" });
    const approval = { outcome: "Approved", by: { user: "second" }, digest: status.digest, comment: "Checked" };
    expect(await rig.ended("wipe")).toMatchObject({ reason: "Outdated", supersededBy: "after-lifting", approval });
    await rig.retry("wipe", { inputs: "frozen", allowSuperseded: true });
    expect(await rig.ended("wipe")).toMatchObject({ phase: "Succeeded", approval });
    await expect(second.operations.approve("wipe")).rejects.toMatchObject({ code: "NotAwaitingApproval" });
    // The wipe came after the last one to be submitted, so that one no longer stands.
    expect((await rig.service.client.operations.submit(harmless, { onlyIfChanged: true })).outcome).toBe("created");
  });

  test.each(["preHook", "postHook", "failureHook"])("waits as a %s too, and a rejection cancels it", async (stage) => {
    const name = stage.toLowerCase();
    await rig.cluster(name, PROTECTED);
    await rig.submit(name, { cluster: name, ...shell("true"), [stage]: [wipe], retry: { limit: 2 } });
    await second.operations.reject(name, { comment: "No" });
    expect(await rig.ended(name)).toMatchObject({
      phase: "Cancelled",
      reason: "Rejected",
      message: '"second" rejected it: No',
    });
    expect((await rig.retry(name)).status).toMatchObject(AWAITING);
  });

  test("keeps its approval for the same digest, and needs another for a new one", async () => {
    await rig.cluster("digest", { ...PROTECTED, vars: { mode: "fail" } });
    await rig.submit("digest", { cluster: "digest", ...wipe });
    await second.operations.approve("digest");
    await rig.ended("digest");
    await rig.patch("/clusters/digest", { spec: { vars: { mode: "pass" } } });
    await rig.retry("digest", { inputs: "frozen" });
    expect(await rig.ended("digest")).toMatchObject({ phase: "Failed", attempt: 2 });
    expect((await second.operations.retry("digest", { inputs: "current" })).status).toMatchObject(AWAITING);
    await expect(second.operations.approve("digest")).rejects.toMatchObject({ code: "SelfApproval" });
  });

  test("waits if the protection came while it was queued", async () => {
    await rig.cluster("late", { paused: true, vars: PROTECTED.vars });
    await rig.submit("late", { cluster: "late", ...wipe });
    await rig.patch("/clusters/late", { spec: { ...PROTECTED, paused: false } });
    expect(await rig.reaches("late", AWAITING)).not.toHaveProperty("startTime");
  });
});

describe("a maintenance window", () => {
  test("holds changes in order and says until when, and an override is on the record", async () => {
    const { status: cluster } = await rig.cluster("shut", { maintenance: SHUT });
    expect(cluster.windowOpensAt).toBe(OPENS_AT);
    const names = ["shut-overtaken", "shut-urgent", "shut-a", "shut-b"];
    for (const name of names) {
      rig.beacon.answer(name, 0);
      const { status } = await rig.submit(name, { cluster: "shut", ...shell(rig.beacon.step(name)) });
      expect(status).toMatchObject({ phase: "Queued", reason: "OutsideMaintenanceWindow", windowOpensAt: OPENS_AT });
    }
    expect((await rig.call("POST", "/operations/shut-urgent/override-window")).status).toBe(422);
    expect(await rig.service.cli(["override-window", "shut-urgent", "--comment", "An outage"])).toMatchObject({
      code: 0,
    });
    expect(await rig.ended("shut-urgent")).toMatchObject({
      windowOverride: { by: { user: "admin" }, comment: "An outage" },
    });
    expect((await rig.call("GET", "/audit")).body.items).toContainEqual(
      expect.objectContaining({
        action: "overrideOperationWindow",
        resource: "operations/shut-urgent",
        detail: "An outage",
      }),
    );

    await rig.patch("/clusters/shut", { spec: { maintenance: { blackoutDates: null } } });
    await rig.ended("shut-b");
    expect(rig.beacon.seen("shut-")).toEqual(["shut-urgent", "shut-a", "shut-b"]);
    expect(await rig.status("shut-overtaken")).toMatchObject({ reason: "Outdated", supersededBy: "shut-b" });
  });

  test("does not hold a check, unless it carries a change or inputs of its own", async () => {
    await rig.cluster("checked", { maintenance: SHUT, inventory: "node1\n", protection: { actions: ["*"] } });
    const ping = { cluster: "checked", actionType: "playbook", action: "ping.yml" };
    expect((await rig.submit("carrier", { ...ping, failureHook: [shell("true")] })).status).toMatchObject(AWAITING);
    expect((await rig.submit("second", { ...ping, extraArgs: "reset.yml" })).status).toMatchObject(AWAITING);
    const bringing = { image: { image: "other:1" }, vars: { vars: { a: 1 } }, option: { extraArgs: "-e a=1" } };
    for (const [name, more] of Object.entries(bringing)) {
      expect((await rig.submit(name, { ...ping, ...more })).status, name).toMatchObject(AWAITING);
    }
    expect(await rig.run("limited", { ...ping, extraArgs: "--limit node1 -v" })).toHaveProperty("startTime");
    expect(await rig.run("ping", ping)).toHaveProperty("startTime");
  });
});
