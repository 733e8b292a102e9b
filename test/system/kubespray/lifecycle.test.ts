// Real Kubespray, on the lab. What a step did is judged by kubectl on the machines, and never by our own status alone.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { eventually } from "../../support/beacon.ts";
import { folderOf } from "../../support/folder.ts";
import { installerImageOf, LAB_SSH_KEY, lab, newMachines } from "../../support/lab.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { hasTestbed, kubectl, testbedEnv } from "../../support/testbed.ts";
import { loadToolsImage } from "../../support/tools-image.ts";
import { describeChanges } from "./changes.ts";
import { describeObjects } from "./objects.ts";
import { expectSnapshots } from "./snapshots.ts";

const { TEST_INSTALLER = "" } = process.env;
const [FROM, TO, BEYOND] = ["1.32.3", "1.33.4", "1.34.3"];
const HALF_HOUR = 30 * 60_000;

const CHART = {
  "web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
  "web/templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: 10.77.3.254:5000/library/nginx:lab
          # The image's own command suits Kubespray's proxy, and fails with Debian's configuration.
          command: [nginx, -g, "daemon off;"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 2}
`,
};

const SHAPES = [
  { title: "one control plane", planes: ["node1"], workers: ["node2"], added: "node3", isDisrupted: false },
  {
    title: "three control planes, and a crash during the upgrade",
    planes: ["node1", "node2", "node3"],
    workers: ["node2", "node3"],
    added: "node4",
    isDisrupted: true,
  },
];

const onMachine = (name: string, command: string) => lab("ssh", name.replace("node", ""), command);

/** Each node's line of `kubectl get nodes`, as `STATUS VERSION`. */
async function nodes() {
  const rows = (await onMachine("node1", "kubectl get nodes --no-headers")).trim().split("\n");
  return Object.fromEntries(rows.map((row) => row.split(/\s+/)).map((cells) => [cells[0], `${cells[1]} ${cells[4]}`]));
}

const allAt = (names: string[], version: string) =>
  Object.fromEntries(names.map((name) => [name, `Ready v${version}`]));
const expectAvailable = async (deployment: string) =>
  expect(await onMachine("node1", `kubectl wait --for=condition=Available --timeout=120s ${deployment}`)).toContain(
    "met",
  );

describe.skipIf(!hasTestbed || !TEST_INSTALLER)("real Kubespray (on request: set TEST_INSTALLER)", () => {
  let images: string[];
  beforeAll(async () => {
    images = await Promise.all([installerImageOf(TEST_INSTALLER), loadToolsImage()]);
  }, HALF_HOUR);

  describe("changes", () => describeChanges(() => images));

  describe("a cluster in kubean's form", () => describeObjects(() => images));

  describe.each(SHAPES)("$title", { timeout: HALF_HOUR }, ({ planes, workers, added, isDisrupted }) => {
    const first = [...new Set([...planes, ...workers])];
    let rig: Rig;
    let addresses: Record<string, string>;
    let hasFailed = false;

    /** In the layout of Kubespray's sample, which has no k8s_cluster group. */
    const inventoryOf = (more: string[] = []) =>
      [
        [...first, ...more].map((name) => `${name} ansible_host=${addresses[name]} ansible_user=root`),
        ["[kube_control_plane]", ...planes, "[etcd]", ...planes, "[kube_node]", ...workers, ...more, ""],
      ]
        .flat()
        .join("\n");
    const versionFile = (version: string) => ({ "group_vars/k8s_cluster/version.yml": `kube_version: ${version}\n` });
    const playbook = (action: string, extraArgs?: string) => ({
      cluster: "lab",
      actionType: "playbook",
      action,
      extraArgs,
    });
    const status = async () => (await rig.service.client.clusters.get("lab")).status;
    const dangersOf = async (spec: object) =>
      (await rig.call("POST", "/operations?dryRun=true", { body: { spec } })).body.findings
        .filter(({ severity }: { severity: string }) => severity === "danger")
        .map(({ code }: { code: string }) => code);
    const expectSuccess = async (name: string) => {
      const { phase, reason, message } = await rig.ended(name);
      expect({ phase, reason, message }, await rig.log(name, "?tail=60")).toEqual({ phase: "Succeeded" });
    };
    const expectToPass = async (name: string, spec: object) => {
      await rig.submit(name, spec);
      await expectSuccess(name);
    };
    const expectWell = (total: number, version: string) =>
      eventually(async () =>
        expect(await status()).toMatchObject({
          nodes: { total, ready: total, cordoned: 0, versions: { [`v${version}`]: total } },
          conditions: [{ status: "True" }, { status: "True" }],
        }),
      );

    beforeAll(async () => {
      addresses = await newMachines(first.length + 1);
      const [image, tools = ""] = images;
      rig = await startRig("kubernetes", ["--tools-image", tools, "--probe-seconds", "10"]);
      const variables = (await lab("vars")).replace(/^kube_version: .*\n/, "");
      const inventoryFiles = { "group_vars/all/lab.yml": variables, ...versionFile(FROM) };
      const stringData = { "ssh-privatekey": readFileSync(LAB_SSH_KEY, "utf8") };
      await rig.apply({ kind: "Secret", metadata: { name: "key" }, stringData });
      await rig.cluster("lab", { image, inventory: inventoryOf(), inventoryFiles, sshAuthRef: { name: "key" } });
    }, HALF_HOUR);
    // Each step builds on the last. A lab that has failed stays up, to be looked at.
    beforeEach(({ skip, onTestFailed }) => {
      skip(hasFailed);
      onTestFailed(() => {
        hasFailed = true;
      });
    });
    afterAll(async () => {
      await rig?.stop();
      if (!hasFailed) await lab("down");
    });

    test("refuses a misspelt version in an image that it has never seen, and so learns the image", async () => {
      const refused = await rig.run("misspelt", playbook("cluster.yml", `-e kube_version=v${FROM}`));
      expect(refused).toMatchObject({ phase: "Failed", reason: "VersionMisspelt" });
      expect(await onMachine("node1", "ls -A /root")).not.toContain(".ansible");
      const [installer] = await rig.service.client.installers();
      expect(installer?.kubespray?.kubeVersions).toEqual(expect.arrayContaining([FROM, TO, BEYOND]));
      expect(await dangersOf(playbook("cluster.yml", "-e kube_version=1.20.0"))).toEqual(["VersionNotOffered"]);
    });

    test("installs a cluster", async () => {
      await expectToPass("install", {
        ...playbook("cluster.yml"),
        preHook: [{ actionType: "playbook", action: "precheck.yml" }],
      });
      expect(await nodes()).toEqual(allAt(first, FROM));
      await expectAvailable("-n kube-system deployment/coredns");
      expect((await status()).nodes).toMatchObject({ total: first.length, operation: "install" });
    });

    test("keeps its kubeconfig", async () => {
      await expectToPass("kubeconfig", playbook("kubeconfig.yml"));
      const file = join(folderOf({ config: await rig.service.client.clusters.kubeconfig("lab") }), "config");
      const uid = ["get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"];
      expect(await kubectl(["--kubeconfig", file, ...uid])).toBe(await onMachine("node1", `kubectl ${uid.join(" ")}`));
      await expectWell(first.length, FROM);
    });

    test("takes etcd snapshots on a schedule, and gives one to a later Job", () => expectSnapshots(rig));

    test("installs a Helm release on it", async () => {
      const cwd = folderOf(CHART);
      execFileSync("helm", ["package", "web"], { cwd, env: testbedEnv });
      const binaryData = { "web.tgz": readFileSync(join(cwd, "web-1.0.0.tgz"), "base64") };
      await rig.apply({ kind: "ConfigMap", metadata: { name: "chart" }, binaryData });
      const helm = { release: "web", chartRef: { name: "chart" } };
      await expectToPass("release", { cluster: "lab", actionType: "helm", action: "install", helm });
      await expectAvailable("deployment/web");
    });

    test("adds a worker", async () => {
      await rig.patch("/clusters/lab", { spec: { inventory: inventoryOf([added]) } });
      expect((await status()).conditions[1]).toMatchObject({ status: "False", reason: "NodesMissing" });
      await expectToPass("scale", playbook("scale.yml", `--limit ${added}`));
      expect(await nodes()).toEqual(allAt([...first, added], FROM));
    });

    test("upgrades it by a minor version", async () => {
      await rig.patch("/clusters/lab", { spec: { inventoryFiles: versionFile(BEYOND) } });
      expect(await dangersOf(playbook("upgrade_cluster.yml"))).toEqual(["VersionSkipped"]);
      await rig.patch("/clusters/lab", { spec: { inventoryFiles: versionFile(TO) } });
      expect(await dangersOf(playbook("upgrade-cluster.yml", `--limit ${added}`))).toEqual(["VersionSkew"]);
      await rig.submit("upgrade", playbook("upgrade-cluster.yml"));
      if (isDisrupted) await crashBetweenNodes();
      await expectSuccess("upgrade");

      expect(await nodes()).toEqual(allAt([...first, added], TO));
      for (const name of planes) {
        const own = "kubectl --server https://127.0.0.1:6443 version -o json";
        expect(JSON.parse(await onMachine(name, own)).serverVersion.gitVersion).toBe(`v${TO}`);
      }
      await expectAvailable("deployment/web");
      const pods = await kubectl(["-n", rig.namespace, "get", "pods", "-o", "name"]);
      expect(pods.match(/^pod\/upgrade-/gm)).toHaveLength(1);
      expect((await rig.log("upgrade", "?follow=true")).match(/^PLAY RECAP|output (?:is|may be) missing/gm)).toEqual([
        "PLAY RECAP",
      ]);
      await expectWell(first.length + 1, TO);
    });

    /** The worker and Redis die once the first control plane is drained, and stay dead until the second is. */
    async function crashBetweenNodes() {
      const drainOf = (name: string) =>
        expect
          .poll(async () => (await nodes().catch(() => ({})))[name], { timeout: HALF_HOUR, interval: 3000 })
          .toContain("SchedulingDisabled");
      await drainOf("node1");
      const redis = Number(readFileSync(join(rig.service.dataDir, "redis/redis.pid"), "utf8"));
      await rig.service.halt("SIGKILL");
      process.kill(redis, "SIGKILL");
      await drainOf("node2");
      await rig.service.resume();
      expect(await rig.status("upgrade")).toMatchObject({ phase: "Running", attempt: 1 });
    }

    test("removes the worker", async () => {
      await expectToPass("remove", playbook("remove_node.yml", `-e node=${added}`));
      expect(await nodes()).toEqual(allAt(first, TO));
      expect(await onMachine(added, "pgrep kubelet; ls /etc/kubernetes 2>/dev/null; true")).toBe("");
      await rig.patch("/clusters/lab", { spec: { inventory: inventoryOf() } });
      await expectWell(first.length, TO);
    });

    test("resets it", async () => {
      await expectToPass("reset", playbook("reset.yml"));
      for (const name of first) {
        const left = "pgrep 'kubelet|kube-apiserver|etcd'; ls /etc/kubernetes /var/lib/etcd 2>/dev/null; true";
        expect(await onMachine(name, left)).toBe("");
      }
      expect((await status()).nodes).toBeUndefined();
      expect(await dangersOf(playbook("cluster.yml", `-e kube_version=${FROM}`))).toEqual([]);
    });
  });
});
