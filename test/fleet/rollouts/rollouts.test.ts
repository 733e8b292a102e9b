import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startGitServer } from "../../support/git.ts";
import { hasGit } from "../../support/needs.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";
import { clientFor, fleetOf, OPENS_AT, SHUT } from "./fleet.ts";

let rig: Rig;
beforeAll(async () => {
  rig = await startRig("local", ["--allowed-addresses", "http://127.0.0.1"]);
});
afterAll(() => rig.stop());

const rollouts = () => rig.service.client.rollouts;
const phases = (...names: string[]) => names.map((phase) => ({ phase }));

describe.concurrent("a roll-out", () => {
  test("whose name is too long for a label makes operations that can be applied again", async () => {
    const [fleet, name] = [await fleetOf(rig, "wordy", 1), "w".repeat(64)];
    fleet.answer(0);
    await fleet.start({}, name);
    const { clusters } = await fleet.reaches({ phase: "Succeeded" }, name);
    const operation = await rig.service.client.operations.get(clusters[0]?.operation ?? "");
    const manifest = { ...operation, metadata: { ...operation.metadata, resourceVersion: undefined } };
    expect((await rig.apply(manifest)).items).toMatchObject([{ outcome: "unchanged" }]);
  });

  test("halts past maxFailures, and a retry runs only the failed cluster again", async () => {
    const fleet = await fleetOf(rig, "halt", 5);
    fleet.answer(0, 3, 3, 0, 0);
    await fleet.start({ maxConcurrent: 1, maxFailures: 1 });
    const halted = await fleet.reaches({ phase: "Halted", reason: "TooManyFailures" });
    expect(halted).toMatchObject({
      counts: { total: 5, succeeded: 1, failed: 2, pending: 2 },
      failures: [{ reason: "StepFailed", clusters: ["halt-2", "halt-3"] }],
      estimatedSecondsLeft: expect.any(Number),
    });
    await expect(rollouts().resume("halt")).rejects.toMatchObject({ code: "TooManyFailures" });

    for (const name of ["halt-2", "halt-3"]) rig.beacon.answer(name, 0);
    await rollouts().retry("halt");
    await fleet.reaches({ phase: "Succeeded", failures: [] });
    expect(
      fleet
        .seen()
        .map((name) => name.at(-1))
        .join(""),
    ).toBe("1232345");
    expect(await fleet.operations()).toHaveLength(5);
  });

  test("goes on without its failures on a person's word, and with onlyIfChanged does only what is left", async () => {
    const fleet = await fleetOf(rig, "again", 3);
    fleet.answer(1, 0, 0);
    await fleet.start();
    await fleet.reaches({ phase: "Halted" });
    await rollouts().resume("again", { acceptFailures: true });
    await fleet.reaches({ phase: "Succeeded", reason: "SomeFailed" });

    const plan = await rollouts().plan(fleet.request({ gate: shell("true") }), { onlyIfChanged: true });
    expect(plan.waves).toEqual([{ clusters: ["again-1"] }]);
    fleet.answer(0);
    await rollouts().create(fleet.request({}, "again-b"), { onlyIfChanged: true });
    await fleet.reaches({ phase: "Succeeded", clusters: phases("Succeeded", "Skipped", "Skipped") }, "again-b");
    expect(fleet.seen().toSorted()).toEqual(["again-1", "again-1", "again-2", "again-3"]);
  });

  test("keeps its set of clusters, and a deleted canary is replaced", async () => {
    const fleet = await fleetOf(rig, "frozen", 4, (name) => ({ paused: name === "frozen-1" }));
    await fleet.start({ waves: [1, 1, "100%"] });
    await fleet.reaches({ reason: "ClusterPaused" });
    await rig.apply({ kind: "Cluster", metadata: { name: "frozen-late", labels: { fleet: "frozen" } } });
    await rig.patch("/clusters/frozen-3", { metadata: { labels: { fleet: null } } });
    await rig.service.client.clusters.delete("frozen-1");
    await fleet.reaches({ wave: 1, clusters: phases("Skipped", "Running", "Pending", "Pending") });
    fleet.answer(0, 0, 0, 0);
    await fleet.reaches({ phase: "Succeeded", waves: [{ total: 1 }, { total: 1 }, { total: 1 }] });
    expect(fleet.seen().toSorted()).toEqual(["frozen-2", "frozen-3", "frozen-4"]);
  });

  test("fails a cluster whose gate fails, and can run the gate alone again", async () => {
    const fleet = await fleetOf(rig, "gate", 2);
    fleet.answer(0, 0);
    rig.beacon.answer("check", 1, 0, 0);
    await fleet.start({ gate: shell(rig.beacon.step("check")) });
    await fleet.reaches({ phase: "Halted", failures: [{ reason: "PostHookFailed" }] });
    await rollouts().retry("gate", { from: "failedStep" });
    await fleet.reaches({ phase: "Succeeded" });
    expect([fleet.seen(), rig.beacon.seen("check").length]).toEqual([["gate-1", "gate-2"], 3]);
  });

  test("soaks between waves", async () => {
    const fleet = await fleetOf(rig, "soak", 2);
    fleet.answer(0, 0);
    await fleet.start({ soakSeconds: 2 });
    await fleet.reaches({ phase: "Succeeded" });
    const [second, first] = (await fleet.operations()).map(({ status }) => status);
    expect(Date.parse(second?.queueTime ?? "") - Date.parse(first?.endTime ?? "")).toBeGreaterThanOrEqual(2000);
  });

  test("when paused holds even an operation that it has queued, and lets others pass it", async () => {
    const fleet = await fleetOf(rig, "pause", 1);
    await rig.submit("before-pause", { cluster: "pause-1", ...shell(rig.beacon.step("before-pause")) });
    await fleet.start();
    const { clusters } = await fleet.reaches({ clusters: [{ phase: "Queued", reason: "WaitingForLane" }] });
    await rollouts().pause("pause");
    rig.beacon.answer("before-pause", 0);
    await rig.ended("before-pause");
    const held = clusters[0]?.operation ?? "";
    await rig.reaches(held, { phase: "Queued", reason: "RolloutPaused" });
    expect(await rig.run("after-pause", { cluster: "pause-1", ...shell("true") })).toMatchObject({
      phase: "Succeeded",
    });
    expect(await rig.ended(held)).toMatchObject({ reason: "Outdated", supersededBy: "after-pause" });
    fleet.answer(0);
    await fleet.reaches({ phase: "Paused", failures: [{ reason: "Outdated" }] });
    await expect(rollouts().resume("pause")).rejects.toThrow("more failures than it allows");
    await rollouts().retry("pause", { allowSuperseded: true });
    await rollouts().resume("pause");
    await fleet.reaches({ phase: "Succeeded" });
  });

  test("when cancelled lets what runs finish, unless told to stop it, and leaves nothing when deleted", async () => {
    const fleet = await fleetOf(rig, "cancel", 3);
    await fleet.start({ waves: [2] });
    await Promise.all(["cancel-1", "cancel-2"].map(rig.beacon.arrival));
    await rollouts().cancel("cancel");
    await expect(rollouts().delete("cancel")).rejects.toMatchObject({ code: "Unfinished" });
    fleet.answer(0);
    await fleet.reaches({ phase: "Cancelled", clusters: phases("Succeeded", "Running", "Cancelled") });
    await rollouts().cancel("cancel", { stopRunning: true });
    await fleet.reaches({ clusters: phases("Succeeded", "Cancelled", "Cancelled") });
    await rollouts().delete("cancel");
    expect([...(await rig.dump()).keys()].filter((key) => /rollout.*:default\/cancel$/.test(key))).toEqual([]);
  });

  test("when cancelled starts no automatic retry", async () => {
    const fleet = await fleetOf(rig, "final", 1);
    await fleet.start({ operation: { ...fleet.operation, retry: { limit: 1, backoffSeconds: 0 } } });
    await rig.beacon.arrival("final-1");
    await rollouts().cancel("final");
    rig.beacon.answer("final-1", 1, 0);
    const { clusters } = await fleet.reaches({ counts: { running: 0 } });
    expect([clusters, fleet.seen()]).toMatchObject([phases("Cancelled"), ["final-1"]]);
  });

  test("retried with a mended script runs the old one nowhere, and its canary waits for what still runs", async () => {
    const fleet = await fleetOf(rig, "mend", 3);
    const write = (version: string) => rig.configMap("mend", { "run.sh": rig.beacon.step(`$CLUSTER_NAME-${version}`) });
    await write("old");
    await rig.submit("before-mend", { cluster: "mend-3", ...shell(rig.beacon.step("before-mend")) });
    const operation = shell("run.sh", { actionSource: "configmap", actionSourceRef: { name: "mend" } });
    await fleet.start({ operation, waves: [3] });
    await fleet.reaches({ clusters: phases("Running", "Running", "Queued") });
    rig.beacon.answer("mend-1-old", 1);
    await fleet.reaches({ phase: "Halted" });
    await write("new");
    const { status } = await rollouts().retry("mend");
    expect(status).toMatchObject({ wave: 1, clusters: phases("Pending", "Running", "Pending") });
    for (const name of ["before-mend", "mend-2-old", "mend-1-new", "mend-3-new"]) rig.beacon.answer(name, 0);
    await fleet.reaches({ phase: "Succeeded" });
    expect(fleet.seen().toSorted()).toEqual(["mend-1-new", "mend-1-old", "mend-2-old", "mend-3-new"]);
  });

  test("retried by another gives its submitter no right to approve its operations", async () => {
    const fleet = await fleetOf(rig, "own", 2, (name) => ({ protection: { actions: name === "own-2" ? ["*"] : [] } }));
    const { client: retrier } = await clientFor(rig, "retrier");
    rig.beacon.answer("own-1", 1, 0);
    await fleet.start();
    await fleet.reaches({ phase: "Halted" });
    await retrier.rollouts.retry("own");
    const { clusters } = await fleet.reaches({ reason: "AwaitingApproval" });
    for (const { operations } of [rig.service.client, retrier]) {
      await expect(operations.approve(clusters[1]?.operation ?? "")).rejects.toMatchObject({ code: "SelfApproval" });
    }
  });

  test("halts when its script changes under it, and takes the change only by a retry, with a new canary", async () => {
    const fleet = await fleetOf(rig, "script", 3);
    await rig.configMap("script", { "run.sh": fleet.operation.action });
    await fleet.start({
      operation: shell("run.sh", { actionSource: "configmap", actionSourceRef: { name: "script" } }),
    });
    await rig.beacon.arrival("script-1");
    await rig.configMap("script", { "run.sh": `: changed\n${fleet.operation.action}` });
    fleet.answer(0, 0, 0);
    await fleet.reaches({ phase: "Halted", reason: "PlanChanged", counts: { pending: 2 } });
    await rollouts().retry("script");
    const { clusters } = await fleet.reaches({ phase: "Succeeded" });
    expect(clusters.map(({ wave }) => wave)).toEqual([1, 2, 3]);
  });

  test("passes over a cluster whose window is shut, until an admin overrides it", async () => {
    const fleet = await fleetOf(rig, "night", 2, (name) => (name === "night-1" ? { maintenance: SHUT } : {}));
    fleet.answer(0, 0);
    await fleet.start({ waves: [2], maxConcurrent: 1 });
    await fleet.reaches({
      reason: "OutsideMaintenanceWindow",
      message: expect.stringContaining(OPENS_AT),
      clusters: phases("Pending", "Succeeded"),
    });
    await rollouts().overrideWindow("night", { comment: "A fix that cannot wait" });
    await fleet.reaches({ phase: "Succeeded", windowOverride: { by: { user: "admin" } } });
  });

  test("keeps an override of its windows through a retry of the same plan, and not of another", async () => {
    const fleet = await fleetOf(rig, "urgent", 1, () => ({ maintenance: SHUT }));
    await rig.configMap("urgent", { "run.sh": "false" });
    await fleet.start({
      operation: shell("run.sh", { actionSource: "configmap", actionSourceRef: { name: "urgent" } }),
    });
    await rollouts().overrideWindow("urgent", { comment: "A fix that cannot wait" });
    await fleet.reaches({ phase: "Halted" });
    expect((await rollouts().retry("urgent")).status.windowOverride).toMatchObject({ by: { user: "admin" } });
    await fleet.reaches({ phase: "Halted" });

    await rig.configMap("urgent", { "run.sh": "true" });
    await rollouts().retry("urgent");
    const status = await fleet.reaches({ reason: "OutsideMaintenanceWindow", clusters: phases("Pending") });
    expect(status.windowOverride).toBeUndefined();
  });

  test("needs one approval, which covers each cluster only as it was planned", async () => {
    const fleet = await fleetOf(rig, "signed", 3, () => ({ protection: { actions: ["shell"] } }));
    const { client: second } = await clientFor(rig, "second");
    fleet.answer(0, 0, 0);
    const { digest, clusters } = await rollouts().plan(fleet.request());
    expect(clusters.map(({ needsApproval }) => needsApproval)).toEqual([true, true, true]);
    await fleet.start();
    await fleet.reaches({ reason: "AwaitingApproval", digest });
    await rig.patch("/clusters/signed-3", { spec: { vars: { edited: true } } });
    await expect(rollouts().approve("signed")).rejects.toMatchObject({ code: "SelfApproval" });
    await expect(second.rollouts.approve("signed", { digest: "0" })).rejects.toMatchObject({ code: "DigestDiffers" });
    await second.rollouts.approve("signed", { digest });
    await fleet.reaches({ reason: "AwaitingApproval", clusters: phases("Succeeded", "Succeeded", "Queued") });
    await second.rollouts.reject("signed", { comment: "Not that edit" });
    await fleet.reaches({
      phase: "Cancelled",
      reason: "Rejected",
      clusters: phases("Succeeded", "Succeeded", "Cancelled"),
    });
    expect(fleet.seen()).toEqual(["signed-1", "signed-2"]);
  });

  test("has its submitter's rights, and halts when they end", async () => {
    const fleet = await fleetOf(rig, "rights", 2);
    const [plain, granted] = await Promise.all([
      clientFor(rig, "plain", { role: "operator" }),
      clientFor(rig, "granted", { role: "operator", grants: ["script"] }),
    ]);
    const refusal = { status: 403, errors: [{ path: "spec.operation.action" }] };
    await expect(plain.client.rollouts.create(fleet.request())).rejects.toMatchObject(refusal);
    await granted.client.rollouts.create(fleet.request());
    await expect(plain.client.rollouts.cancel("rights")).rejects.toMatchObject(refusal);
    await rig.beacon.arrival("rights-1");
    await rig.call("DELETE", `/tokens/${granted.tokenName}`);
    fleet.answer(0, 0);
    await fleet.reaches({ phase: "Halted", reason: "Forbidden", counts: { succeeded: 1, pending: 1 } });
    await rollouts().retry("rights");
    await fleet.reaches({ phase: "Succeeded" });
  });

  test("fails a cluster that has since become invalid", async () => {
    const fleet = await fleetOf(rig, "broken", 2);
    await fleet.start();
    await rig.beacon.arrival("broken-1");
    await rig.patch("/clusters/broken-2", { spec: { sshAuthRef: { name: "missing" } } });
    fleet.answer(0);
    await fleet.reaches({
      phase: "Halted",
      failures: [{ reason: "Invalid", message: expect.stringContaining("missing") }],
    });
    expect(await fleet.operations()).toHaveLength(1);
  });
});

describe.concurrent("submitting a roll-out", () => {
  test("shows every cluster's findings in the dry run, and one danger refuses it all", async () => {
    const inventoryOf = (name: string) => ({
      inventory: name === "risky-2" ? "other\n" : `node1 ansible_host=${name}\n`,
    });
    const fleet = await fleetOf(rig, "risky", 3, inventoryOf);
    await rig.configMap("plays", { "site.yml": "- {hosts: all, tasks: []}" });
    const source = { actionSource: "configmap", actionSourceRef: { name: "plays" } };
    const request = fleet.request({
      operation: { actionType: "playbook", action: "site.yml", extraArgs: "-l node1", ...source },
    });
    expect(await rollouts().plan(request)).toMatchObject({
      outcome: "blocked",
      waves: [{ clusters: ["risky-1"] }, { clusters: ["risky-2", "risky-3"] }],
      clusters: [
        { findings: [] },
        { outcome: "blocked", findings: [{ path: "spec.operation.extraArgs" }] },
        { findings: [] },
      ],
    });
    const refusal = { code: "Unacknowledged", detail: expect.stringContaining("(on risky-2)") };
    await expect(rollouts().create(request)).rejects.toMatchObject(refusal);
    expect((await rig.call("GET", "/rollouts/risky")).status).toBe(404);
  });

  test.each([
    [{ clusterSelector: " " }, "spec.clusterSelector", "must not be empty"],
    [{ clusterSelector: "fleet=none" }, "spec.clusterSelector", "matches none"],
    [{ clusterSelector: "a b" }, "spec.clusterSelector", ""],
    [{ waves: [0] }, "spec.waves[0]", ""],
    [{ waves: ["110%"] }, "spec.waves[0]", "percentage"],
    [{ maxConcurent: 1 }, "spec.maxConcurent", 'Did you mean "maxConcurrent"?'],
    [{ operation: { ...shell("true"), cluster: "a" } }, "spec.operation.cluster", "is not a field"],
    [{ gate: { actionType: "playbook", action: "nope.yml" } }, "spec.gate.action", ""],
  ])("refuses %j", async (spec, path, message) => {
    const fleet = await fleetOf(rig, "refused", 1, () => ({ inventory: "refused-host\n" }));
    const errors = [{ path, message: expect.stringContaining(message) }];
    await expect(fleet.start(spec)).rejects.toMatchObject({ status: 422, errors });
  });

  test("makes one for a key, and keeps its secrets", async () => {
    const fleet = await fleetOf(rig, "keyed", 1, () => ({ paused: true }));
    const { spec } = fleet.request({ operation: { ...shell("true"), vars: { db_password: "Hunter-2-keyed" } } });
    const send = (body: object) => rig.call("POST", "/rollouts", { body, headers: { "idempotency-key": "k" } });
    const answers = await Promise.all([send({ spec }), send({ spec })]);
    expect(answers.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 201]);
    expect((await send({ spec: { ...spec, waves: [2] } })).body.code).toBe("IdempotencyKeyReused");
    expect([...answers.map(({ text }) => text), ...(await rig.dump()).values()].join()).not.toContain("Hunter-2-keyed");
    const labelled = await rig.patch(`/rollouts/${answers[0].body.metadata.name}`, {
      metadata: { labels: { a: "b" } },
    });
    expect(labelled.metadata.labels).toEqual({ a: "b" });
  });

  test("works in the request that makes its clusters, and applied again starts nothing", async () => {
    const spec = { clusterSelector: "fleet=applied", operation: shell("true") };
    const documents = [
      { kind: "Rollout", metadata: { name: "applied" }, spec },
      { kind: "Cluster", metadata: { name: "applied-1", labels: { fleet: "applied" } } },
    ];
    const first = await rig.service.cli(["apply", "-f", "-", "--wait"], { input: JSON.stringify(documents) });
    expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining("applied: Succeeded\n  1 succeeded of 1") });
    expect((await rig.apply(...documents)).items).toMatchObject([{ outcome: "unchanged" }, { outcome: "unchanged" }]);
    const edited = [{ ...documents[0], spec: { ...spec, waves: [2] } }];
    await expect(rig.service.client.apply(edited)).rejects.toMatchObject({ code: "SpecDiffers" });
  });
});

describe.skipIf(!hasGit)("a roll-out from Git", () => {
  test("keeps its commit though the branch moves, until a retry", async () => {
    const server = await startGitServer();
    onTestFinished(() => server.stop());
    const repository = await server.repository("fleet");
    const push = (version: string) => repository.push({ "run.sh": rig.beacon.step(`$CLUSTER_NAME-${version}`) });
    const fleet = await fleetOf(rig, "git", 2);
    await push("old");
    await fleet.start({ operation: shell("run.sh", { actionSource: "git", git: { url: repository.url } }) });
    await rig.beacon.arrival("git-1-old");
    await push("new");
    rig.beacon.answer("git-1-old", 0);
    rig.beacon.answer("git-2-old", 1);
    rig.beacon.answer("git-2-new", 0);
    await fleet.reaches({ phase: "Halted", reason: "TooManyFailures" });
    await rig.service.client.rollouts.retry("git");
    await fleet.reaches({ phase: "Succeeded" });
    expect(fleet.seen()).toEqual(["git-1-old", "git-2-old", "git-2-new"]);
  });
});
