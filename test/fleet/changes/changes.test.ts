import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { ClusterChange } from "../../../src/fleet/changes/status.ts";
import { eventually } from "../../support/beacon.ts";
import { shell } from "../../support/rig.ts";
import { caller } from "../../support/service.ts";
import { clientFor } from "../rollouts/fleet.ts";
import { inventoryOf, ONE_NODE, PATIENCE_MS, type StandInRig, startStandIn } from "./stand-in.ts";

let rig: StandInRig;
let changes: StandInRig["changes"];
beforeAll(async () => {
  rig = await startStandIn(["--artifact-retention", "1"]);
  changes = rig.changes;
});
afterAll(() => rig.stop());

type Status = ClusterChange["status"];

/** This spares a change the operations that look for its downloads. */
const QUICK = { acknowledge: ["DownloadMissing"] };

const outline = ({ stages }: Pick<Status, "stages">) =>
  stages.map(({ type, hosts, version }) => [type, hosts.join(), type === "Upgrade" ? version : ""].join(" ").trim());
const phases = ({ stages }: Status) => stages.map(({ type, phase }) => `${type} ${phase}`);
const specOf = async (cluster: string) => (await rig.call("GET", `/clusters/${cluster}`)).body.spec;
const callAs = async (user: string, spec?: object) => {
  const { token, tokenName } = await clientFor(rig, user, spec);
  return Object.assign(caller(rig.service.url, token), { tokenName });
};

const kubeconfigOf = async (cluster: string) => (await rig.call("GET", `/clusters/${cluster}/kubeconfig`)).text;

async function expectEnd(settling: Promise<Status>, wanted: object = { phase: "Succeeded" }) {
  const status = await settling;
  expect(status, status.message).toMatchObject(wanted);
  return status;
}

async function retried(name: string, body?: object) {
  await changes.control(name, "retry", body);
  return changes.settled(name);
}

describe.concurrent("a change", { timeout: PATIENCE_MS }, () => {
  test("installs a cluster, has nothing to do next time, and runs cluster.yml where variables differ", async () => {
    const world = await rig.simulate("new");
    const manifest = { kind: "ClusterChange", metadata: { name: "install" }, spec: { cluster: "new" } };
    expect(await changes.plan(manifest.spec)).toMatchObject({ outcome: "created", isProvisional: true });
    await rig.apply(manifest);
    const second = await rig.call("POST", "/changes", { body: { spec: manifest.spec } });
    expect(second).toMatchObject({ status: 409, body: { code: "ChangeInProgress" } });
    expect(outline(await expectEnd(changes.settled("install")))).toEqual(["Preflight", "Install cp1,w1"]);
    expect(world.versions()).toEqual({ cp1: "1.32.3", w1: "1.32.3" });
    expect(await kubeconfigOf("new")).toContain("token-of-new");

    await rig.apply(manifest);
    const other = await rig.call("POST", "/apply", { body: [{ ...manifest, spec: { cluster: "new", batchSize: 2 } }] });
    expect(other.text).toContain("a spec never changes");
    expect(await changes.plan(manifest.spec)).toMatchObject({ outcome: "unchanged", stages: [] });
    expect((await changes.start("nothing", manifest.spec)).status).toMatchObject({ reason: "Unchanged", stages: [] });
    expect(world.work()).toEqual(["cluster.yml cp1,w1 1.32.3"]);

    const inventory = inventoryOf("new").replace("ansible_user: w1-user", "$&\n      kubelet_max_pods: 50");
    await rig.patch("/clusters/new", { spec: { inventory } });
    await expectEnd(changes.run("variables", { ...manifest.spec, ...QUICK }));
    expect(world.work().slice(1)).toEqual(["cluster.yml w1 1.32.3"]);
    expect((await changes.plan(manifest.spec)).outcome).toBe("unchanged");
  });

  test("adopts a cluster as it is, and then adds a host before it removes one with its former login", async () => {
    const world = await rig.simulate("old", { running: "1.32.3" });
    const before = world.read();
    await expectEnd(changes.run("adopt", { cluster: "old" }), { phase: "Succeeded", reason: "Unchanged" });
    expect(world.runs().map(({ playbook }) => playbook)).toEqual(["preflight.yml", "kubeconfig.yml"]);
    expect(world.read()).toEqual(before);

    await rig.patch("/clusters/old", { spec: { inventory: inventoryOf("old", { workers: ["w2"] }) } });
    world.fail("remove-node.yml");
    const halted = { phase: "Halted", isDestructive: true, cordoned: ["w1"] };
    await expectEnd(changes.run("swap", { cluster: "old", ...QUICK }), halted);
    expect(await expectEnd(retried("swap"))).not.toHaveProperty("cordoned");
    expect(world.work()).toEqual(["scale.yml w2 1.32.3", "remove-node.yml w1 1.32.3", "remove-node.yml w1 1.32.3"]);
    const removal = world.runs().findLast(({ playbook }) => playbook === "remove-node.yml");
    expect(removal?.hostVariables.w1).toMatchObject({ ansible_user: "w1-user" });
    expect(world.versions()).toEqual({ cp1: "1.32.3", w2: "1.32.3" });

    const inventory = inventoryOf("old", { controlPlanes: ["cp2"], workers: ["w2"] });
    await rig.patch("/clusters/old", { spec: { inventory } });
    const refused = await rig.call("POST", "/changes", { body: { spec: { cluster: "old" } } });
    expect(refused).toMatchObject({ status: 422, body: { errors: [{ code: "EtcdQuorumAtRisk" }] } });
    expect((await changes.plan({ cluster: "old", acknowledge: ["EtcdQuorumAtRisk"] })).outcome).toBe("created");
  });

  test("takes two hops, and writes each version to the definition, of whichever kind that is", async () => {
    const world = await rig.simulate("hops", { ...ONE_NODE, running: "1.32.3" });
    const spec = { cluster: "hops", kubeVersion: "1.34" };
    const lastHop = world.hold("upgrade-cluster.yml", { version: "1.34.3" });
    await changes.start("hops", spec);
    await lastHop.reached();
    expect((await specOf("hops")).vars).toEqual({ kube_version: "1.33.7" });
    await lastHop.release();
    const status = await expectEnd(changes.settled("hops"));
    expect(outline(status).slice(1)).toEqual([
      "Snapshot cp1",
      "Upgrade cp1 1.33.7",
      "Snapshot cp1",
      "Upgrade cp1 1.34.3",
    ]);
    const sought = world.runs().filter(({ playbook }) => playbook === "downloads.yml");
    expect(sought.map(({ variables }) => variables.kube_version)).toEqual(["1.33.7", "1.34.3"]);
    expect((await specOf("hops")).vars).toEqual({ kube_version: "1.34.3" });

    // The cluster has the version now, so each of these only writes it.
    let count = 0;
    const written = async (definition: object, text = "{}") => {
      await rig.configMap("hops-vars", { "group_vars.yml": text });
      const bare = { inventory: inventoryOf("hops", ONE_NODE), vars: null, varsConfRef: null, inventoryFiles: null };
      await rig.patch("/clusters/hops", { spec: { ...bare, ...definition } });
      const { editsNeeded } = await expectEnd(changes.run(`write-${count++}`, spec));
      const { data } = (await rig.call("GET", "/configmaps/hops-vars")).body;
      return { ...(await specOf("hops")), editsNeeded, text: data["group_vars.yml"] };
    };
    const inventoryAt = (version: string) => inventoryOf("hops", ONE_NODE, { kube_version: version });
    const filesAt = (version: string) => ({ "group_vars/all.yml": `kube_version: "${version}" # pinned\n` });
    const varsConfRef = { name: "hops-vars" };
    const editsNeeded = ['Set kube_version to 1.34.3 in group_vars.yml of the ConfigMap "hops-vars".'];
    expect((await written({})).vars).toEqual({ kube_version: "1.34.3" });
    expect((await written({ inventory: inventoryAt("1.32.3") })).inventory).toBe(inventoryAt("1.34.3"));
    expect((await written({ inventoryFiles: filesAt("1.32.3") })).inventoryFiles).toEqual(filesAt("1.34.3"));
    expect((await written({ varsConfRef }, "kube_version: 1.32.3\n")).text).toBe("kube_version: 1.34.3\n");
    expect((await written({ varsConfRef }, "# None.")).text).toBe("# None.\nkube_version: 1.34.3\n");
    expect(await written({ varsConfRef }, "{}")).toMatchObject({ editsNeeded, text: "{}" });
    await rig.cluster("shares-vars", { varsConfRef });
    const shared = "kube_version: 1.32.3\n";
    expect(await written({ varsConfRef }, shared)).toMatchObject({ editsNeeded, text: shared });
  });

  test("fetches the kubeconfig again when its certificate is renewed, unless the user's own is in use", async () => {
    const world = await rig.simulate("renewed", { ...ONE_NODE, running: "1.33.2" });
    const spec = { cluster: "renewed", kubeVersion: "1.33.7", ...QUICK };
    await expectEnd(changes.run("renewed-1", spec));
    const first = await kubeconfigOf("renewed");
    expect(first).toContain("Renewals: 1");

    await rig.apply({ kind: "Secret", metadata: { name: "renewed" }, stringData: { config: first } });
    await rig.patch("/clusters/renewed", { spec: { kubeconfRef: { name: "renewed" } } });
    await expectEnd(changes.run("renewed-2", { ...spec, renewCertificates: true }));
    expect(await kubeconfigOf("renewed")).toBe(first);

    // The kept one overrides the reference from here on. After the edit, the retry does not repeat the gate that failed.
    await rig.run("renewed-keep", { cluster: "renewed", actionType: "playbook", action: "kubeconfig.yml" });
    world.fail("kubeconfig.yml");
    await expectEnd(changes.run("renewed-3", { ...spec, renewCertificates: true }), { reason: "GateFailed" });
    await rig.patch("/clusters/renewed", { spec: { vars: { ansible_port: 2222 } } });
    await expectEnd(retried("renewed-3"));
    expect(await kubeconfigOf("renewed")).toContain("Renewals: 3");
  });

  test("finishes a hop that was begun by hand, says what a failure left cordoned, and repeats only that", async () => {
    const world = await rig.simulate("half", { running: "1.32.3" });
    world.install("1.33.7", { workers: [] });
    world.fail("upgrade-cluster.yml", { failure: "The kubelet did not start." });
    const halted = await expectEnd(changes.run("half", { cluster: "half", kubeVersion: "1.33.7", ...QUICK }), {
      phase: "Halted",
      reason: "StageFailed",
      cordoned: ["w1"],
    });
    expect(halted.message).toMatch(/^Upgrade w1 to 1.33.7 failed: .*The kubelet did not start\.$/);
    expect(halted.progress).toEqual({ notDone: "Upgrade w1 to 1.33.7" });
    expect((await rig.status(halted.operation ?? "")).phase).toBe("Failed");
    expect((await rig.call("POST", "/changes/half/resume")).body.code).toBe("StageFailed");
    const { cordoned, progress } = await expectEnd(retried("half"));
    expect([cordoned, progress]).toEqual([undefined, undefined]);
    expect(world.work()).toEqual(["upgrade-cluster.yml w1 1.33.7", "upgrade-cluster.yml w1 1.33.7"]);
    expect(world.read().nodes.w1).toMatchObject({ version: "1.33.7", isCordoned: false });
  });

  test("repeats a gate that failed and not its work, skips none, and shows no secret of it", async () => {
    const secret = "hunter2-of-the-gate";
    const world = await rig.simulate("gated", { ...ONE_NODE, running: "1.32.3" });
    const setReady = (isReady: boolean) => world.edit(({ workloads }) => (workloads["Deployment shop/web"] = isReady));
    const gate = shell(`export API_PASSWORD=${secret}\n${rig.beacon.step("gated")}`);
    const spec = { cluster: "gated", renewCertificates: true, gate };
    const work = world.hold("renew-certificates.yml");
    setReady(true);
    const shown: unknown[] = [await changes.plan(spec), await changes.start("gated", spec)];
    // It was shown as an install, since the service had not seen the cluster.
    await expectEnd(changes.settled("gated"), { phase: "Halted", reason: "PlanChanged" });
    await changes.control("gated", "resume");
    await work.reached();
    setReady(false);
    await work.release();
    const halted = await expectEnd(changes.settled("gated"), { phase: "Halted", reason: "GateFailed" });
    expect(halted.message).toMatch(/Ready before, but not now: Deployment shop\/web/);
    expect(halted.progress).toEqual({ done: "RenewCertificates cp1" });
    expect(halted.stages.map(({ isApplied }) => isApplied)).toEqual([undefined, true]);
    expect(rig.beacon.seen("gated")).toEqual([]);

    setReady(true);
    rig.beacon.answer("gated", 1, 0);
    const again = await expectEnd(retried("gated"), { phase: "Halted", reason: "GateFailed" });
    expect(phases(again)).toEqual(["Preflight Succeeded", "RenewCertificates Failed"]);
    // With another definition it plans anew, finds no work left, and still owes the gate.
    await rig.patch("/clusters/gated", { spec: { vars: { ansible_port: 2222 } } });
    const status = await expectEnd(retried("gated"));
    expect(phases(status).slice(2)).toEqual(["Preflight Succeeded"]);
    expect(rig.beacon.seen("gated")).toEqual(["gated", "gated"]);
    expect(world.work()).toEqual(["renew-certificates.yml cp1 1.32.3"]);

    for (const path of ["/changes/gated", "/changes", `/operations/${again.operation}`, "/audit"]) {
      shown.push((await rig.call("GET", path)).body);
    }
    expect(JSON.stringify(shown)).toContain("API_PASSWORD");
    expect(JSON.stringify(shown)).not.toContain(secret);
  });

  test("finds what would fail before anything changes, and goes on once that is mended or acknowledged", async () => {
    const world = await rig.simulate("unfit", { running: "1.33.7", version: "1.34.3" });
    world.addBudget("shop/web", ["cp1"]);
    world.kill("w1");
    world.edit(({ fullDisks, deprecatedApis, missingDownloads }) => {
      fullDisks.push("cp1");
      deprecatedApis.push({ name: "example.io/v1beta1 widgets", removedIn: "1.34" });
      missingDownloads.push("1.34.3");
    });
    const { findings } = await expectEnd(changes.run("unfit", { cluster: "unfit", kubeVersion: "1.34.3" }), {
      phase: "Halted",
    });
    const dangers = findings.flatMap(({ code, severity }) => (severity === "danger" ? code : []));
    expect(dangers.toSorted()).toEqual(["DiskFull", "DrainBlocked", "HostUnreachable", "RemovedApiInUse"]);

    world.edit((all) => Object.assign(all, { dead: [], budgets: [] }));
    const acknowledge = ["DiskFull", "RemovedApiInUse"];
    const halted = await expectEnd(retried("unfit", { acknowledge }), { phase: "Halted", reason: "DownloadMissing" });
    expect(halted.findings.filter(({ acknowledged }) => acknowledged).map(({ code }) => code)).toEqual(acknowledge);
    expect(halted.findings.at(-1)).toEqual({
      code: "DownloadMissing",
      severity: "danger",
      path: "spec.cluster",
      message: expect.stringContaining("kubeadm (HTTP 404)"),
    });
    expect(await changes.control("unfit", "cancel")).toMatchObject({ phase: "Cancelled", endTime: expect.any(String) });
    expect(world.work()).toEqual([]);
  });

  test("shows the guard rails' findings against its gate at once and a later one at its turn, and takes both as acknowledged", async () => {
    const world = await rig.simulate("railed", { ...ONE_NODE, running: "1.33.2" });
    const gate = { actionType: "playbook", action: "ping.yml", extraArgs: "--limit cp1,absent" };
    const spec = { cluster: "railed", kubeVersion: "1.33.7", gate };
    const findings = [{ code: "LimitUnknown", severity: "danger", path: "spec.gate.extraArgs" }];
    expect(await changes.plan(spec)).toMatchObject({ outcome: "blocked", findings });

    const snapshot = world.hold("snapshot.yml");
    await changes.start("railed", { ...spec, acknowledge: ["DownloadMissing", "LimitUnknown"] });
    await snapshot.reached();
    await rig.cluster("railed-twin", { inventory: inventoryOf("railed", ONE_NODE) });
    await snapshot.release();
    const halted = await expectEnd(changes.settled("railed"), { phase: "Halted", reason: "SharedHosts" });
    expect(halted.findings.at(-1)).toMatchObject({ code: "SharedHosts", severity: "danger", path: "spec.cluster" });
    await expectEnd(retried("railed", { acknowledge: ["SharedHosts"] }));
  });

  test("keeps its lane through a pause, but for checks and what a person lets through", async () => {
    const world = await rig.simulate("lane", { running: "1.33.2", version: "1.33.7" });
    const [first, second] = [world.hold("upgrade-cluster.yml"), world.hold("upgrade-cluster.yml")];
    await changes.start("lane", { cluster: "lane", kubeVersion: "1.33.7", ...QUICK });
    await first.reached();
    for (const name of ["lane-waits", "lane-allowed"]) await rig.submit(name, { cluster: "lane", ...shell(": $0") });
    await changes.control("lane", "pause");
    await first.release();
    const paused = ["Preflight Succeeded", "Snapshot Succeeded", "Upgrade Succeeded", "Upgrade Pending"];
    await eventually(async () => expect(phases(await changes.status("lane"))).toEqual(paused), PATIENCE_MS);
    const ping = { cluster: "lane", actionType: "playbook", action: "ping.yml" };
    expect((await rig.run("lane-check", ping)).phase).toBe("Succeeded");
    await rig.reaches("lane-allowed", { phase: "Queued", reason: "WaitingForChange" });
    await changes.control("lane", "allow", { operation: "lane-allowed" });
    expect((await rig.ended("lane-allowed")).phase).toBe("Succeeded");
    expect(phases(await changes.status("lane"))).toEqual(paused);
    await rig.cancel("lane-waits");
    await rig.submit("lane-later", { cluster: "lane", ...shell("true") });

    await changes.control("lane", "resume");
    await second.reached();
    expect(await changes.control("lane", "cancel")).not.toHaveProperty("endTime");
    expect((await rig.status("lane-later")).phase).toBe("Queued");
    await second.release();
    const status = await expectEnd(changes.settled("lane"), { phase: "Cancelled" });
    expect(phases(status).slice(3)).toEqual(["Preflight Succeeded", "Snapshot Succeeded", "Upgrade Cancelled"]);
    expect(status.message).toBe('"admin" cancelled it.');
    expect(status.progress).toEqual({ done: expect.stringMatching(/^Upgrade cp1 to 1.33.7.* Upgrade w1 to 1.33.7$/) });
    expect((await rig.ended("lane-later")).phase).toBe("Succeeded");
  });

  test("lets an operation through only after the stage's gate, and then looks at what it did", async () => {
    const world = await rig.simulate("between", { running: "1.33.2", version: "1.33.7" });
    const [upgrade, gate] = [world.hold("upgrade-cluster.yml"), world.hold("health.yml")];
    await changes.start("between", { cluster: "between", kubeVersion: "1.33.7", ...QUICK });
    await upgrade.reached();
    await rig.submit("repair", { cluster: "between", ...shell("true") });
    await changes.control("between", "allow", { operation: "repair" });
    await upgrade.release();
    await gate.reached();
    expect(await rig.status("repair")).toMatchObject({ phase: "Queued", reason: "WaitingForChange" });
    await gate.release();
    const repair = await rig.ended("repair");
    const { stages } = await expectEnd(changes.settled("between"));
    expect(outline({ stages }).slice(2)).toEqual([
      "Upgrade cp1 1.33.7",
      "Preflight",
      "Snapshot cp1",
      "Upgrade w1 1.33.7",
    ]);
    const times = [stages[2]?.endTime, repair.startTime, repair.endTime, stages[3]?.startTime];
    expect(times).toEqual(times.map(String).toSorted());
  });

  test("needs one approval for the plan that was shown, and another for a plan that has changed", async () => {
    const spec = { protection: { actions: ["upgrade-cluster.yml"] } };
    const world = await rig.simulate("guarded", { ...ONE_NODE, running: "1.33.2", version: "1.33.7", spec });
    const approver = await callAs("approver");
    const approve = (digest: string) => approver("POST", "/changes/guarded/approve", { body: { digest } });
    const awaited = (earlier?: string) =>
      eventually(async () => {
        const { reason, digest } = await changes.status("guarded");
        expect([reason, digest === earlier]).toEqual(["AwaitingApproval", false]);
        return digest;
      }, PATIENCE_MS);
    const provisional = (await changes.start("guarded", { cluster: "guarded", ...QUICK })).status.digest;
    const shown = await awaited();
    expect((await approve(provisional)).body.code).toBe("DigestDiffers");
    expect((await rig.call("POST", "/changes/guarded/approve")).body.code).toBe("SelfApproval");

    await rig.patch("/clusters/guarded", { spec: { vars: { kube_version: "1.34.1" } } });
    expect((await approve(shown)).status).toBe(200);
    const changed = await awaited(shown);
    expect(world.work()).toEqual([]);
    await approve(changed);
    await expectEnd(changes.settled("guarded"), { phase: "Succeeded", approval: { by: { user: "approver" } } });
    expect(world.work()).toEqual(["upgrade-cluster.yml cp1 1.34.1"]);
  });

  test("needs another approval, of another digest, for a gate that was edited while its stage ran", async () => {
    const spec = { protection: { actions: ["upgrade-cluster.yml", "shell"] } };
    const world = await rig.simulate("edited", { ...ONE_NODE, running: "1.33.2", spec });
    const approver = await callAs("second");
    const approve = (digest: string) => approver("POST", "/changes/edited/approve", { body: { digest } });
    const setGate = (name: string) => rig.configMap("edited-gate", { "gate.sh": rig.beacon.step(name) });
    const gate = { ...shell("gate.sh"), actionSource: "configmap", actionSourceRef: { name: "edited-gate" } };
    const upgrade = world.hold("upgrade-cluster.yml");
    rig.beacon.answer("edited-after", 0);
    await setGate("edited-before");
    await changes.start("edited", { cluster: "edited", kubeVersion: "1.33.7", gate, ...QUICK });
    const shown = await changes.reaches("edited", { reason: "AwaitingApproval" });
    await approve(shown.digest);
    await upgrade.reached();
    await setGate("edited-after");
    await upgrade.release();
    const { digest } = await changes.reaches("edited", {
      reason: "AwaitingApproval",
      operation: expect.stringContaining("health"),
    });
    expect((await approve(shown.digest)).body.code).toBe("DigestDiffers");
    expect(rig.beacon.seen("edited-")).toEqual([]);
    expect((await approve(digest)).status).toBe(200);
    await expectEnd(changes.settled("edited"));
    expect(rig.beacon.seen("edited-")).toEqual(["edited-after"]);
  });

  test("leaves the static pods to the next change if it is cancelled between cluster.yml and their rewrite", async () => {
    const world = await rig.simulate("unsynced", { ...ONE_NODE, running: "1.32.3" });
    const spec = { cluster: "unsynced", ...QUICK };
    const syncs = () => world.runs().filter(({ playbook }) => playbook === "sync-control-plane.yml");
    await expectEnd(changes.run("unsynced-1", spec));
    await rig.patch("/clusters/unsynced", { spec: { vars: { kube_apiserver_request_timeout: "2m" } } });
    const install = world.hold("cluster.yml");
    await changes.start("unsynced-2", spec);
    await install.reached();
    await changes.control("unsynced-2", "cancel");
    await install.release();
    await expectEnd(changes.settled("unsynced-2"), { phase: "Cancelled" });
    expect(syncs()).toEqual([]);

    const status = await expectEnd(changes.run("unsynced-3", spec));
    expect(outline(status)).toEqual(["Preflight", "Snapshot cp1", "Install cp1"]);
    expect(syncs()).toMatchObject([{ outcome: "passed" }]);
    expect((await changes.plan(spec)).outcome).toBe("unchanged");
  });

  test("restores a snapshot that retention would drop meanwhile, once, and only for those who may", async () => {
    const world = await rig.simulate("back", { ...ONE_NODE, running: "1.32.3" });
    world.install("1.32.3", { workers: ["removed-later"] });
    const lifecycle = { file: "etcd-v1.32.3.db" };
    world.edit(({ workloads }) => (workloads["Deployment shop/web"] = true));
    await rig.run("kept", { cluster: "back", actionType: "lifecycle", action: "snapshot", lifecycle });
    world.edit((all) => (all.workloads = {}));
    world.edit(({ nodes }) => delete nodes["removed-later"]);

    const operator = await callAs("operator", { role: "operator" });
    const restoreFrom = { operation: "kept" };
    for (const [field, value] of Object.entries({ kubeVersion: "1.33.7", gate: shell("true"), restoreFrom })) {
      const { status, body } = await operator("POST", "/changes", {
        body: { spec: { cluster: "back", [field]: value } },
      });
      expect([status, body.errors[0].path], field).toEqual([403, expect.stringContaining(`spec.${field}`)]);
    }
    const absent = { spec: { cluster: "back", restoreFrom: { operation: "absent" } } };
    expect((await rig.call("POST", "/changes", { body: absent })).text).toContain("There is no operation");

    const leaver = await callAs("leaver");
    const snapshot = world.hold("snapshot.yml");
    await leaver("POST", "/changes", { body: { metadata: { name: "back" }, spec: { cluster: "back", restoreFrom } } });
    await snapshot.reached();
    expect((await operator("POST", "/changes/back/cancel")).status).toBe(403);
    expect((await rig.call("DELETE", "/operations/kept/artifacts")).body.code).toBe("InUse");
    expect((await rig.call("DELETE", `/tokens/${leaver.tokenName}`)).status).toBe(200);
    await snapshot.release();
    await expectEnd(changes.settled("back"), { phase: "Halted", reason: "Forbidden" });
    expect(world.work()).toEqual([]);

    world.fail("health.yml");
    await expectEnd(retried("back"), { phase: "Halted", reason: "GateFailed" });
    await rig.patch("/clusters/back", { spec: { vars: { ansible_port: 2222 } } });
    await expectEnd(retried("back"));
    expect(world.work()).toEqual(["restore.yml cp1 1.32.3"]);
    expect(world.read().workloads).toEqual({ "Deployment shop/web": true });
    expect(world.versions()).toEqual({ cp1: "1.32.3" });
    expect(await changes.plan({ cluster: "back" })).toMatchObject({ outcome: "unchanged", findings: [] });
  });
});
