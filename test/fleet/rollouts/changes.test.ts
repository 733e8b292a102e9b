// Roll-outs, automations and following, on simulated clusters. They share one service.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { RolloutRequest } from "../../../src/client/index.ts";
import { eventually } from "../../support/beacon.ts";
import { shell } from "../../support/rig.ts";
import { deliver, expectStatus, hookSecret } from "../automations/fixtures.ts";
import { inventoryOf, type StandInRig, startStandIn } from "../changes/stand-in.ts";
import { clientFor, SHUT } from "./fleet.ts";

let rig: StandInRig;
let client: StandInRig["service"]["client"];
beforeAll(async () => {
  // So that nothing here is owed to the periodic look.
  rig = await startStandIn(["--resync-seconds", "3600", "--probe-seconds", "3600"]);
  client = rig.service.client;
});
afterAll(() => rig?.stop());

const ONE_NODE = { workers: ["cp1"] };

/** Acknowledging this spares each hop the two operations for its downloads. */
const DOWNLOADS = "DownloadMissing";

/** A cluster that the service has seen, in the fleet that its name begins with. */
async function adopted(name: string, running: string, given: Parameters<StandInRig["simulate"]>[1] = ONE_NODE) {
  const world = await rig.simulate(name, { running, labels: { fleet: name.split("-")[0] }, ...given });
  const status = await rig.changes.run(`adopt-${name}`, { cluster: name });
  expect(status, status.message).toMatchObject({ phase: "Succeeded", reason: "Unchanged" });
  return world;
}

const request = (name: string, spec: object) =>
  ({ metadata: { name }, spec: { clusterSelector: `fleet=${name}`, ...spec } }) as RolloutRequest;

const reaches = (name: string, wanted: object) =>
  eventually(async () => {
    const { status } = await client.rollouts.get(name);
    expect(status).toMatchObject(wanted);
    return status;
  });

describe.concurrent("a roll-out of changes", () => {
  test("takes a mixed fleet to one version, and clusters that are there take no canary's place", async () => {
    const [seen, unseen, far, near] = await Promise.all([
      adopted("mixed-1", "1.34.3"),
      rig.simulate("mixed-2", { running: "1.34.3", labels: { fleet: "mixed" }, ...ONE_NODE }),
      adopted("mixed-3", "1.32.3"),
      adopted("mixed-4", "1.33.7"),
    ]);
    const flags = ["-l", "fleet=mixed", "--kube-version", "1.34.3", "--via", "1.33.2", "--acknowledge", DOWNLOADS];
    const { stdout } = await rig.service.cli(["rollout", "plan", ...flags]);
    expect(stdout).toContain("Wave 1 (1): mixed-2");
    expect(stdout).toContain("Unchanged, so skipped (1): mixed-1");
    expect(stdout).toMatch(/mixed-2: .* \(provisional until its preflight\)/);
    expect(stdout).toContain("mixed-3: Upgrade to 1.33.2, then Upgrade to 1.34.3\n");
    expect(stdout).toContain("mixed-4: Upgrade to 1.34.3\n");

    const started = await rig.service.cli(["rollout", "start", ...flags, "--name", "mixed", "--wait"]);
    expect(started.code, started.stdout + started.stderr).toBe(0);
    const { clusters } = await reaches("mixed", { phase: "Succeeded" });
    expect(clusters.map(({ phase, wave }) => [phase, wave])).toEqual([
      ["Skipped", undefined],
      ["Skipped", undefined],
      ["Succeeded", 1],
      ["Succeeded", 2],
    ]);
    expect([seen, unseen, far, near].map((world) => world.work())).toEqual([
      [],
      [],
      ["upgrade-cluster.yml cp1 1.33.2", "upgrade-cluster.yml cp1 1.34.3"],
      ["upgrade-cluster.yml cp1 1.34.3"],
    ]);
    expect(await rig.changes.status(clusters[2]?.change ?? "")).toMatchObject({ rollout: "mixed" });

    const read = await client.rollouts.get("mixed");
    expect(read.spec).not.toHaveProperty("operation");
    expect((await rig.apply({ ...read, status: undefined })).items).toMatchObject([{ outcome: "unchanged" }]);
  });

  test("ends a hop and frees the lane when it halts, holds between stages when paused, and cancels", async () => {
    const [broken, sound] = await Promise.all([adopted("halt-1", "1.33.7"), adopted("halt-2", "1.32.3", {})]);
    const [first, second] = ["1.33.7", "1.34.3"].map((version) =>
      sound.hold("upgrade-cluster.yml", { host: "cp1", version }),
    );
    const failing = broken.hold("snapshot.yml");
    broken.fail("upgrade-cluster.yml");
    const change = { kubeVersion: "1.34.3", acknowledge: [DOWNLOADS] };
    await client.rollouts.create(request("halt", { change, waves: [2] }));
    await first?.reached();
    await failing.release();
    await reaches("halt", { phase: "Halted", reason: "TooManyFailures" });
    await first?.release();
    const halted = await reaches("halt", {
      clusters: [
        { phase: "Failed", reason: "StageFailed" },
        { phase: "Queued", reason: "RolloutHalted" },
      ],
    });
    expect(sound.versions()).toEqual({ cp1: "1.33.7", w1: "1.33.7" });
    expect(await rig.run("meanwhile", { cluster: "halt-2", ...shell("true") })).toMatchObject({ phase: "Succeeded" });

    await client.rollouts.retry("halt");
    const [retried, held = ""] = halted.clusters.map(({ change }) => change);
    await reaches("halt", { clusters: [{ phase: "Succeeded", change: retried }, {}] });
    await second?.reached();
    await client.rollouts.pause("halt");
    await second?.release();
    await reaches("halt", { clusters: [{}, { phase: "Queued", reason: "RolloutPaused" }] });
    await client.rollouts.cancel("halt");
    await reaches("halt", { phase: "Cancelled", clusters: [{ phase: "Succeeded" }, { phase: "Cancelled" }] });
    expect((await rig.changes.status(held)).progress?.notDone).toBe("Upgrade w1 to 1.34.3");
    expect(sound.versions()).toEqual({ cp1: "1.34.3", w1: "1.33.7" });
    expect((await client.clusters.get("halt-2")).status.change).toBeUndefined();
  });

  test("covers with one approval and one override only the plans that were shown", async () => {
    const [shown, edited] = await Promise.all([adopted("guard-1", "1.33.7"), adopted("guard-2", "1.33.7")]);
    const spec = { protection: { actions: ["*"] }, maintenance: SHUT };
    for (const name of ["guard-1", "guard-2"]) await rig.patch(`/clusters/${name}`, { spec });
    shown.fail("renew-certificates.yml");
    await client.rollouts.create(request("guard", { change: { renewCertificates: true } }));
    await reaches("guard", { reason: "OutsideMaintenanceWindow" });
    await client.rollouts.overrideWindow("guard", { comment: "They expire tonight." });
    const { digest } = await reaches("guard", { reason: "AwaitingApproval" });
    await rig.patch("/clusters/guard-2", { spec: { vars: { kube_version: "1.34.3" } } });
    await (await clientFor(rig, "second")).client.rollouts.approve("guard", { digest });

    // A direct retry is not held by the halt that it mends.
    const { clusters } = await reaches("guard", { phase: "Halted", counts: { failed: 1 } });
    await rig.changes.control(clusters[0]?.change ?? "", "retry");
    const waiting = { phase: "Queued", reason: "AwaitingApproval", message: expect.stringContaining("does not cover") };
    await reaches("guard", { phase: "Running", clusters: [{ phase: "Succeeded" }, waiting] });
    expect(edited.work()).toEqual([]);
    await client.rollouts.reject("guard");
    await reaches("guard", { clusters: [{}, { phase: "Cancelled" }] });
  });

  test("refuses what it cannot carry, and names the clusters that block it", async () => {
    await rig.simulate("bad-1", { labels: { fleet: "bad" } });
    const refusals: [object, string, string][] = [
      [{}, "spec.operation", "is required"],
      [{ change: {}, operation: shell("true") }, "spec.change", "cannot stand beside"],
      [{ change: {}, gate: "nodesReady" }, "spec.gate", "change.gate"],
      [{ change: { restoreFrom: { operation: "a" } } }, "spec.change.restoreFrom", "is not a field"],
      [{ change: { kubeVersion: "1.40.0" } }, "spec.change.kubeVersion", "(on bad-1)"],
    ];
    for (const [spec, path, words] of refusals) {
      const errors = [{ path, message: expect.stringContaining(words) }];
      await expect(client.rollouts.create(request("bad", spec))).rejects.toMatchObject({ status: 422, errors });
    }
    const operator = (await clientFor(rig, "plain", { role: "operator" })).client;
    await expect(operator.rollouts.create(request("bad", { change: { gate: shell("true") } }))).rejects.toMatchObject({
      status: 403,
      errors: [{ path: "spec.change.gate.action" }],
    });
  });
});

describe.concurrent("an automation's change", () => {
  const version = { name: "version", type: "string", from: "body.version", to: "kubeVersion" };
  const automation = (name: string, template: object, trigger: object = {}) => ({
    kind: "Automation",
    metadata: { name },
    spec: {
      eventSources: [{ name: "hook", webhook: { secretRef: { name: "hook" } } }],
      templates: [{ name: "job", ...template }],
      triggers: [{ eventSource: "hook", template: "job", parameters: [version], ...trigger }],
    },
  });
  const fire = (name: string, given: string) => deliver(rig.service.url, `default/${name}/hook`, { version: given });
  beforeAll(() => rig.apply(hookSecret("hook")));

  test("takes its version from the event, waits for the last, and removes no node by itself", async () => {
    const world = await adopted("auto-1", "1.33.2", { workers: ["cp1", "w1"] });
    await rig.apply(automation("auto", { change: { cluster: "auto-1" } }));
    expect((await fire("auto", "latest")).status).toBe(422);
    expect((await fire("auto", "v1.33.2")).body.firings).toMatchObject([{ outcome: "Unchanged" }]);

    await rig.patch("/clusters/auto-1", { spec: { inventory: inventoryOf("auto-1", ONE_NODE) } });
    const [{ change }] = (await fire("auto", "1.33.7")).body.firings;
    await rig.changes.reaches(change, { reason: "AwaitingApproval", kubeVersion: "1.33.7", isDestructive: true });
    expect((await fire("auto", "1.34.3")).body.firings).toMatchObject([{ outcome: "Pending", reason: "StillRunning" }]);
    await rig.changes.control(change, "reject");
    const { recentFirings } = await expectStatus(client, "auto", {
      recentFirings: [{ outcome: "Submitted" }, { change }, { outcome: "Unchanged" }],
    });
    const next = recentFirings[0]?.change ?? "";
    await rig.call("DELETE", "/automations/auto?cancel=true");
    await rig.changes.reaches(next, { phase: "Cancelled", kubeVersion: "1.34.3" });
    expect(world.work()).toEqual([]);
  });

  test("can be a roll-out's, and takes no variables", async () => {
    await rig.simulate("wave-1", { labels: { fleet: "wave" }, spec: { paused: true } });
    const template = { rollout: { clusterSelector: "fleet=wave", change: {} } };
    const body = automation("wave", template, { parameters: [{ ...version, to: undefined }] });
    const refused = await rig.call("POST", "/automations", { body });
    expect(refused.body.errors).toMatchObject([{ path: "spec.triggers[0].parameters[0].to" }]);
    await rig.apply(automation("wave", template));
    const read = await client.automations.get("wave");
    expect((await rig.apply(read)).items).toMatchObject([{ outcome: "unchanged" }]);
    const [{ rollout }] = (await fire("wave", "1.34.1")).body.firings;
    expect((await client.rollouts.get(rollout)).spec.change).toEqual({ kubeVersion: "1.34.1" });
  });
});

describe.concurrent("a cluster that follows its definition", () => {
  const follows = (name: string, wanted: object) =>
    eventually(async () => {
      const { follow } = (await client.clusters.get(name)).status;
      expect(follow).toMatchObject(wanted);
      return follow?.change ?? "";
    });
  const startedFor = (name: string) => client.changes.listAll({ labelSelector: `clusterops.io/follow=${name}` });

  test("gets one change for an edit of its ConfigMap, and shows a plan that is blocked", async () => {
    const setVersion = (version: string) => rig.configMap("led", { "group_vars.yml": `kube_version: ${version}\n` });
    await setVersion("1.33.2");
    const world = await adopted("led", "1.33.2", {
      ...ONE_NODE,
      spec: { vars: undefined, varsConfRef: { name: "led" } },
    });
    const editor = (await clientFor(rig, "editor", { role: "operator", grants: ["variables", "inventory"] })).client;
    await expect(editor.clusters.patch("led", { spec: { follow: true } })).rejects.toMatchObject({ status: 403 });
    await rig.patch("/clusters/led", { spec: { follow: true } });
    await follows("led", { phase: "Converged" });

    await setVersion("1.32.3");
    await follows("led", { phase: "Blocked", reason: "VersionDowngraded" });
    await setVersion("1.33.7");
    await eventually(() => expect(world.versions()).toEqual({ cp1: "1.33.7" }));
    await follows("led", { phase: "Converged" });
    expect(await startedFor("led")).toHaveLength(1);

    await rig.patch("/clusters/led", { spec: { follow: false } });
    expect((await client.clusters.get("led")).status.follow).toBeUndefined();
  });

  test("mends a drift, asks before it removes a node, and does not ask again after a rejection", async () => {
    const both = { workers: ["cp1", "w1"] };
    const world = await adopted("drift", "1.33.2", both);
    await rig.patch("/clusters/drift", { spec: { follow: true } });
    await follows("drift", { phase: "Converged" });
    world.edit(({ nodes }) => delete nodes.w1);
    // The probe that follows an operation finds the node gone.
    await rig.run("nudge", { cluster: "drift", ...shell("true") });
    await eventually(() => expect(world.versions()).toEqual({ cp1: "1.33.2", w1: "1.33.2" }));
    await follows("drift", { phase: "Converged" });

    const list = (shape: object) => rig.patch("/clusters/drift", { spec: { inventory: inventoryOf("drift", shape) } });
    await list(ONE_NODE);
    const rejected = await follows("drift", { phase: "Changing" });
    await rig.changes.reaches(rejected, { reason: "AwaitingApproval" });
    await rig.changes.control(rejected, "reject");
    await follows("drift", { phase: "Stopped", reason: "ChangeCancelled", change: rejected });
    expect(await startedFor("drift")).toHaveLength(2);

    await client.clusters.resume("drift");
    const asked = await follows("drift", { phase: "Changing" });
    await rig.changes.reaches(asked, { reason: "AwaitingApproval" });
    // With the node listed again, there is nothing left to approve.
    await list(both);
    await rig.changes.reaches(asked, { phase: "Succeeded", reason: "Unchanged" });
    expect(world.work()).toEqual(["scale.yml w1 1.33.2"]);
  });
});
