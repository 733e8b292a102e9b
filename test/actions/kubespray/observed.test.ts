// A real API server, and a real SSH host that has its admin.conf, as a control plane has.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { eventually } from "../../support/beacon.ts";
import { type ControlPlane, startControlPlane } from "../../support/control-plane.ts";
import { folderOf, sharedFolderOf } from "../../support/folder.ts";
import { factFiles } from "../../support/kubespray.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { type SshMachine, startSshMachine } from "../../support/ssh-machine.ts";
import { hasTestbed, kubectl, testbedEnv } from "../../support/testbed.ts";
import { startCable } from "../helm/site.ts";
import { matching, playbook } from "./site.ts";

const ON_FIRST = "- {hosts: 'kube_control_plane[0]', gather_facts: false, tasks: [{raw: 'true'}]}\n";

/** With these, a module takes one ssh command instead of several. */
const QUICK = "ansible_pipelining=true ansible_python_interpreter=/usr/bin/python3";

/** `forward ADDRESS PORT` passes the machine's connections to the API server on, as its own API server would take them. */
const setUpOf = (api: ControlPlane) => `sshd outer -o ListenAddress="$(hostname -i)"
sshd inner -o ListenAddress=127.0.0.2:1
cat >/forward.py <<'PY'
import socket, sys, threading
def pump(one, other):
    while data := one.recv(65536):
        other.sendall(data)
    other.close()
server = socket.create_server((sys.argv[1], int(sys.argv[2])))
while True:
    near, far = server.accept()[0], socket.create_connection(("${api.address}", ${api.port}))
    for ends in ((near, far), (far, near)):
        threading.Thread(target=pump, args=ends, daemon=True).start()
PY
forward() { setsid python3 /forward.py "$@" >/dev/null 2>&1 </dev/null & }
forward "$(hostname -i)" 6443
forward 127.0.0.2 2
mkdir /etc/kubernetes
echo '${api.kubeconfig()}' >/etc/kubernetes/admin.conf
echo '${api.kubeconfig("https://127.0.0.1:8383")}' >/etc/kubernetes/balanced.conf
echo '${api.kubeconfig("https://127.0.0.1:2")}' >/etc/kubernetes/inner.conf
`;

describe.skipIf(!hasTestbed)("a cluster that can be asked", () => {
  const installer = sharedFolderOf({
    ...factFiles("2.30.0", ["1.36.0", "1.35.0", "1.34.50", "1.33.0", "1.32.0"]),
    ...Object.fromEntries(["cluster", "scale", "upgrade-cluster", "reset"].map((name) => [`${name}.yml`, ON_FIRST])),
  });
  let api: ControlPlane;
  let machine: SshMachine;
  let rig: Rig;

  beforeAll(async () => {
    api = await startControlPlane();
    rig = await startRig("local", ["--installer-dir", installer, "--probe-seconds", "1"]);
    const stringData = { "ssh-privatekey": readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8") };
    [machine] = await Promise.all([
      startSshMachine(setUpOf(api)),
      rig.apply({ kind: "Secret", metadata: { name: "key" }, stringData }),
      api.setNode("cp", "v1.34.50", { isControlPlane: true }),
      api.setNode("w1", "v1.34.50"),
      api.setNode("renamed", "v1.34.50", { address: "127.5.0.2" }),
      api.setCoreDns(1),
    ]);
  });
  afterAll(() => Promise.all([api?.stop(), machine?.stop(), rig?.stop()]));

  const inventory = (
    more = "",
  ) => `[kube_control_plane]\ncp ansible_host=${machine.address} ansible_user=root ${QUICK}\n[etcd]\ncp
[kube_node]\nw1 ansible_host=127.5.0.1 ansible_port=1\nw2 ansible_host=127.5.0.2 ansible_port=1\n${more}`;
  const define = (name: string, spec = {}) =>
    rig.cluster(name, { inventory: inventory(), sshAuthRef: { name: "key" }, ...spec });
  const acknowledge = ["SharedHosts"];
  const run = (name: string, cluster: string, spec: object) => rig.run(name, { cluster, acknowledge, ...spec });
  const statusOf = async (name: string) => (await rig.service.client.clusters.get(name)).status;
  const findings = async (cluster: string, spec: object) =>
    (await rig.service.client.operations.plan({ spec: { cluster, ...spec } } as never)).findings
      .filter(({ code }) => code !== "SharedHosts")
      .map(({ severity, code, message }) => `${severity} ${code}: ${message}`);
  const serverOf = async (name: string) =>
    parse(await rig.service.client.clusters.kubeconfig(name)).clusters[0].cluster.server;

  test("with no kubeconfig, its nodes are read after a playbook, and trouble is a caveat", async () => {
    await define("bare", { vars: { kube_version: "1.34.50", clusterops_settle_seconds: 0 } });
    expect((await statusOf("bare")).conditions).toMatchObject([{ status: "Unknown" }, { status: "Unknown" }]);
    await api.setCoreDns(0);
    expect(await run("install", "bare", playbook("cluster.yml"))).toMatchObject({
      phase: "Succeeded",
      reason: "AddonsUnavailable",
      message: expect.stringContaining("No pod is available of coredns"),
    });
    expect(await statusOf("bare")).toMatchObject({
      nodes: { total: 3, ready: 3, cordoned: 0, versions: { "v1.34.50": 3 }, operation: "install" },
      conditions: [
        { type: "Healthy", status: "False", reason: "AddonsUnavailable" },
        { type: "Converged", status: "True" },
      ],
    });

    await Promise.all([api.setCoreDns(1), api.kubectl(["cordon", "cp"])]);
    const cure = { reason: "NodesCordoned", message: expect.stringContaining("kubectl uncordon cp") };
    expect(await run("again", "bare", playbook("upgrade-cluster.yml"))).toMatchObject({ phase: "Succeeded", ...cure });
    expect((await statusOf("bare")).conditions[0]).toMatchObject({ status: "False", ...cure });
    expect(await findings("bare", playbook("upgrade-cluster.yml", "-v"))).toEqual(matching(/^warning NodesCordoned/));
    expect((await rig.service.cli(["get", "hosts", "-c", "bare"])).stdout).toMatch(
      /^cp .*Ready,SchedulingDisabled +v1\.34\.50$/m,
    );
    await api.kubectl(["uncordon", "cp"]);

    await rig.patch("/clusters/bare", { spec: { vars: { kube_version: "1.35.0" } } });
    expect((await statusOf("bare")).conditions[1]).toMatchObject({ status: "False", reason: "VersionsDiffer" });
    await machine.run("mv /etc/kubernetes/admin.conf /tmp");
    expect((await run("reset", "bare", playbook("reset.yml"))).reason).toBeUndefined();
    await machine.run("mv /tmp/admin.conf /etc/kubernetes");
    expect(await statusOf("bare")).not.toHaveProperty("nodes");
  });

  test("a repeat is skipped only while the cluster bears its success out", async () => {
    const cable = await startCable(api.kubeconfig());
    onTestFinished(cable.close);
    await rig.apply({ kind: "Secret", metadata: { name: "cable" }, stringData: { config: cable.kubeconfig } });
    await define("repeated", { vars: { kube_version: "1.34.50" }, kubeconfRef: { name: "cable" } });
    expect(await run("first", "repeated", playbook("cluster.yml"))).toMatchObject({ phase: "Succeeded" });
    const request = { spec: { cluster: "repeated", acknowledge, ...playbook("cluster.yml") } } as never;
    const expectRepeat = (outcome: string, warning = "") =>
      eventually(async () => {
        const plan = await rig.service.client.operations.plan(request);
        expect([plan.outcome, plan.warnings.join()]).toEqual([outcome, expect.stringContaining(warning)]);
      });
    await expectRepeat("unchanged");
    await api.kubectl(["delete", "node", "w1"]);
    await expectRepeat("created", "but w1 is no node");
    await api.setNode("w1", "v1.34.1");
    await expectRepeat("created", "but w1 runs 1.34.1");
    await api.setNode("w1", "v1.34.50");
    await expectRepeat("unchanged");
    cable.cut();
    await expectRepeat("created", "but the cluster's API does not answer");
    await rig.call("DELETE", "/clusters/repeated");
  });

  test("an attempt waits for an add-on that is still starting", async () => {
    // Only a module that is sent as a file shows its name in the process list.
    await define("starting", { vars: { kube_version: "1.34.50", ansible_pipelining: false } });
    await api.setCoreDns(0);
    await rig.submit("starting", { cluster: "starting", acknowledge, ...playbook("cluster.yml") });
    await machine.run(`timeout 100 bash -c "until pgrep -f '[A]nsiballZ_clusterops_api'; do sleep 0.2; done"`);
    await api.setCoreDns(2);
    const { phase, reason } = await rig.ended("starting");
    expect([phase, reason]).toEqual(["Succeeded", undefined]);
  });

  test("the attempt asks a cluster that the service has never seen before it brings the installer's default", async () => {
    await define("adopted");
    expect(await findings("adopted", playbook("scale.yml"))).toEqual([]);
    expect(await run("unpinned", "adopted", playbook("scale.yml"))).toMatchObject({
      phase: "Failed",
      reason: "VersionUnpinned",
    });
    expect(await rig.log("unpinned")).not.toContain("PLAY");
    expect(await findings("adopted", playbook("scale.yml", "-v"))).toEqual(
      matching(/^danger VersionUnpinned: .*as seen in "unpinned"/),
    );
  });

  test("through a kubeconfig, the status follows its nodes, and the guard rails believe them", async () => {
    await rig.apply({ kind: "Secret", metadata: { name: "login" }, stringData: { config: api.kubeconfig() } });
    await define("live", { vars: { kube_version: "1.34.50" }, kubeconfRef: { name: "login" } });
    const becomes = (...conditions: object[]) =>
      eventually(async () => expect((await statusOf("live")).conditions).toMatchObject(conditions));
    await becomes({ status: "True" }, { status: "True" });
    expect((await rig.service.client.clusters.allHosts("live")).map(({ node }) => node)).toEqual(
      ["cp", "w1", "renamed"].map((name) => ({
        name,
        version: "v1.34.50",
        roles: name === "cp" ? ["control-plane"] : [],
        ready: true,
        cordoned: false,
      })),
    );
    const next = playbook("upgrade-cluster.yml", "-e kube_version=1.35.0");
    await run("recorded", "live", playbook("cluster.yml"));
    expect(await findings("live", next)).toEqual([]);

    await api.setNode("w1", "v1.33.0", { ready: "Unknown" });
    await becomes(
      { status: "False", reason: "NodesNotReady" },
      { status: "False", message: "At another version: w1 (1.33.0, not 1.34.50)." },
    );
    expect(await findings("live", next)).toEqual(
      matching(
        /^danger VersionSkipped: w1 runs Kubernetes 1\.33\.0, as its API says/,
        /^warning NodesNotReady: .*-e node=w1 -e reset_nodes=false/,
      ),
    );
    const { attention } = rig.service.client;
    const needs = () => attention.list({ cluster: "live", reason: "Unhealthy" });
    expect(await rig.service.cli(["dismiss", (await needs())[0]?.id ?? ""])).toMatchObject({ code: 0 });
    expect(await needs()).toEqual([]);
    await api.setNode("w1", "v1.33.0");
    await becomes({ status: "True" }, { status: "False" });
    await api.setNode("w1", "v1.33.0", { ready: "Unknown" });
    await expect.poll(needs).toHaveLength(1);
    await rig.patch("/clusters/live", { spec: { vars: { kube_version: null } } });
    expect((await statusOf("live")).conditions[1]).toMatchObject({ status: "False", reason: "VersionsDiffer" });
    await api.setNode("w1", "v1.34.50");
    await rig.patch("/clusters/live", {
      spec: { inventory: inventory("[kube_control_plane]\nw3 ansible_host=127.5.0.3") },
    });
    await becomes({ status: "True" }, { status: "False", reason: "NodesMissing" });
    expect((await rig.service.cli(["describe", "cluster", "live"])).stdout).toMatch(
      /3 of 3 Ready, 3 at v1\.34\.50.*Converged +False +NodesMissing .*w3/s,
    );
    await rig.call("DELETE", "/clusters/live");
    expect([...(await rig.dump()).keys()].filter((key) => key.endsWith("default/live"))).toEqual([]);
  });

  describe.concurrent("its kubeconfig", () => {
    const balanced = (port: number) => ({
      inventoryFiles: {
        "group_vars/k8s_cluster.yml": `loadbalancer_apiserver: {address: ${api.address}, port: ${port}}`,
      },
      vars: { kubeconfig_path: "/etc/kubernetes/balanced.conf" },
    });

    test("names the load balancer, or else a node with the node's own port", async () => {
      await Promise.all([define("balanced", balanced(api.port)), define("unbalanced", balanced(1))]);
      expect((await run("balanced", "balanced", playbook("kubeconfig.yml"))).reason).toBeUndefined();
      expect(await serverOf("balanced")).toBe(`https://${api.address}:${api.port}`);
      expect(await run("unbalanced", "unbalanced", playbook("kubeconfig.yml"))).toMatchObject({
        phase: "Succeeded",
        reason: "LoadBalancerUnreachable",
      });
      expect(await serverOf("unbalanced")).toBe(`https://${machine.address}:6443`);
    });

    test("is not kept if it works nowhere", async () => {
      await define("nowhere", { vars: { kubeconfig_server: `https://${api.address}:1` } });
      const message = expect.stringMatching(/works at no address.*Connection refused/);
      expect(await run("nowhere", "nowhere", playbook("kubeconfig.yml"))).toMatchObject({ phase: "Failed", message });
      expect(await statusOf("nowhere")).not.toHaveProperty("kubeconfig");
    });

    test("is fetched through a bastion, as the precheck is made", async () => {
      const hidden = `bastion ansible_host=${machine.address}\n[kube_control_plane]\ncp ansible_host=127.0.0.2 ansible_port=1 ${QUICK}
[all:vars]\nansible_user=root\nkubeconfig_path=/etc/kubernetes/inner.conf\n`;
      await define("behind", { inventory: hidden, apiRoute: "direct" });
      const status = await run(
        "behind",
        "behind",
        playbook("kubeconfig.yml", undefined, { preHook: [playbook("precheck.yml")] }),
      );
      expect(status, await rig.log("behind")).toMatchObject({ phase: "Succeeded", reason: "ClusterUnreachable" });
      expect(await statusOf("behind")).toMatchObject({
        precheck: { hosts: 1, failed: 0 },
        kubeconfig: { server: "https://127.0.0.2:2" },
      });
    });

    test("is used in place of an older kubeconfRef, by what was queued too, until that changes", async () => {
      const stale = (server: string) => rig.configMap("kubean-kubeconf", { config: api.kubeconfig(server) });
      await stale(`https://${api.address}:1`);
      await define("moved", { kubeconfRef: { name: "kubean-kubeconf" }, paused: true });
      const check = { actionType: "nodeCheck", nodeCheck: { timeoutSeconds: 0 } };
      await rig.submit("fresh", { cluster: "moved", ...playbook("kubeconfig.yml"), postHook: [check] });
      await rig.submit("queued", { cluster: "moved", ...check, after: ["fresh"] });
      await rig.patch("/clusters/moved", { spec: { paused: false } });
      expect([(await rig.ended("fresh")).phase, (await rig.ended("queued")).phase]).toEqual(["Succeeded", "Succeeded"]);
      expect(await serverOf("moved")).toBe(`https://${machine.address}:6443`);
      await stale(`https://${api.address}:2`);
      expect(await serverOf("moved")).toBe(`https://${api.address}:2`);
    });
  });

  test("a kept kubeconfig works with kubectl", async () => {
    const file = join(folderOf({ config: await rig.service.client.clusters.kubeconfig("unbalanced") }), "config");
    expect(await kubectl(["--kubeconfig", file, "get", "node", "cp", "-o", "name"])).toBe("node/cp\n");
  });
});
