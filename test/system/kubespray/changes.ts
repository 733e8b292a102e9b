// Changes on the lab. Two clusters go through theirs at the same time, and kubectl on the machines is the judge.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { eventually } from "../../support/beacon.ts";
import { LAB_SSH_KEY, lab, newMachines } from "../../support/lab.ts";
import { type Rig, startRig } from "../../support/rig.ts";

const [FROM, VIA, TO] = ["1.32.3", "1.33.4", "1.34.3"];
const LONG = 90 * 60_000;
const NODE_PORT = 30080;

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 10
      containers:
        - name: web
          image: 10.77.3.254:5000/library/nginx:lab
          command: [nginx, -g, "daemon off;"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 2, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: ${NODE_PORT}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
`;

const on = (host: string, command: string) => lab("ssh", host.replace("node", ""), command);
const until = (check: () => Promise<unknown>) => vi.waitFor(check, { timeout: LONG, interval: 3000 });
const rowsOf = (text: string) => text.trim().split("\n");

async function nodesFrom(host: string) {
  const rows = rowsOf(await on(host, "kubectl get nodes --no-headers")).map((row) => row.split(/\s+/));
  return Object.fromEntries(rows.map((cells) => [cells[0], `${cells[1]} ${cells[4]}`]));
}

const allAt = (hosts: string[], version: string) =>
  Object.fromEntries(hosts.map((host) => [host, `Ready v${version}`]));
const outline = ({ stages }) =>
  stages.map(({ type, hosts, version }) => (type === "Upgrade" ? `${type} ${hosts} ${version}` : type));

export function describeChanges(imagesOf: () => string[]) {
  let addresses: Record<string, string>;
  let hasFailed = false;

  /** A service of its own with the cluster "lab". Each test builds on the last, so none runs after a failure. */
  function site(planes: string[], workers: string[]) {
    let isBroken = false;
    const inventoryOf = (leaders: string[], others: string[]) =>
      [
        ...[...new Set([...leaders, ...others])].map(
          (host) => `${host} ansible_host=${addresses[host]} ansible_user=root`,
        ),
        "[kube_control_plane]",
        ...leaders,
        "[etcd:children]",
        "kube_control_plane",
        "[kube_node]",
        ...others,
        "",
      ].join("\n");
    const statusOf = async (name: string) => (await own.rig.call("GET", `/changes/${name}`)).body.status;
    const own = {
      rig: undefined as unknown as Rig,
      inventoryOf,
      statusOf,
      plan: async (spec = {}) =>
        (await own.rig.call("POST", "/changes?dryRun=true", { body: { spec: { cluster: "lab", ...spec } } })).body,
      async start(name: string, spec = {}) {
        const body = { metadata: { name }, spec: { cluster: "lab", ...spec } };
        const { status, text } = await own.rig.call("POST", "/changes", { body });
        expect(status, text).toBe(201);
      },
      async settled(name: string) {
        await until(async () => expect((await statusOf(name)).phase).not.toBe("Running"));
        return statusOf(name);
      },
      async expectSuccess(name: string) {
        const status = await own.settled(name);
        const log = status.operation && (await own.rig.log(status.operation, "?tail=60"));
        expect(status.phase, `${status.message}\n${log}`).toBe("Succeeded");
        return status;
      },
    };
    beforeAll(async () => {
      const [image, tools = ""] = imagesOf();
      own.rig = await startRig("kubernetes", ["--tools-image", tools, "--probe-seconds", "10"]);
      const stringData = { "ssh-privatekey": readFileSync(LAB_SSH_KEY, "utf8") };
      await own.rig.apply({ kind: "Secret", metadata: { name: "key" }, stringData });
      const inventoryFiles = { "group_vars/all/lab.yml": await lab("vars") };
      await own.rig.cluster("lab", {
        image,
        inventory: inventoryOf(planes, workers),
        inventoryFiles,
        sshAuthRef: { name: "key" },
      });
    }, LONG);
    beforeEach(({ skip, onTestFailed }) => {
      skip(isBroken);
      onTestFailed(() => {
        isBroken = hasFailed = true;
      });
    });
    afterAll(() => own.rig?.stop());
    return own;
  }

  beforeAll(async () => {
    addresses = await newMachines(6);
  }, LONG);
  // A lab that has failed stays up, to be looked at.
  afterAll(async () => {
    if (!hasFailed) await lab("down");
  });

  describe.concurrent("on one control plane", { timeout: LONG }, () => {
    const hosts = ["node5", "node6"];
    const kubectl = (words: string) => on("node5", `kubectl ${words}`);
    const own = site(["node5"], hosts);

    test.sequential("one change installs a cluster, and keeps its kubeconfig", async () => {
      await own.start("install");
      expect(outline(await own.expectSuccess("install"))).toEqual(["Preflight", "Install"]);
      expect(await nodesFrom("node5")).toEqual(allAt(hosts, FROM));
      expect(await own.rig.service.client.clusters.kubeconfig("lab")).toContain(addresses.node5);
      expect(await own.plan()).toMatchObject({ outcome: "unchanged", stages: [] });
    });

    test.sequential("the preflight finds a budget that allows no eviction, and a version that the mirror lacks", async () => {
      await kubectl(`apply -f - <<'EOF'\n${WEB}EOF`);
      await kubectl("rollout status deployment/web --timeout=300s");
      await own.start("blocked", { kubeVersion: TO });
      const blocked = await own.settled("blocked");
      expect(blocked).toMatchObject({
        phase: "Halted",
        reason: "DrainBlocked",
        message: expect.stringContaining("default/web"),
      });
      await kubectl(`patch pdb web --type=merge -p '{"spec": {"minAvailable": 1}}'`);
      await own.rig.call("POST", "/changes/blocked/retry");
      // By default the change passes through the newest 1.33 that Kubespray offers.
      const lacking = await own.settled("blocked");
      expect(lacking).toMatchObject({ phase: "Halted", reason: "DownloadMissing" });
      expect(lacking.message).toMatch(/1\.33\.\d+\/kubeadm \(HTTP 404\).*kube-apiserver:v1\.33/);
      expect(new Set(lacking.stages.slice(1).map(({ phase }) => phase))).toEqual(new Set(["Pending"]));
      expect(await nodesFrom("node5")).toEqual(allAt(hosts, FROM));
      await own.rig.call("POST", "/changes/blocked/cancel");
    });

    test.sequential("one change upgrades it by two minor versions, through a crash, while a Deployment answers", async ({
      onTestFinished,
    }) => {
      const answers = async (host: string) =>
        (await fetch(`http://${addresses[host]}:${NODE_PORT}`, { signal: AbortSignal.timeout(20_000) })).status;
      const tries: Promise<unknown>[] = [];
      const timer = setInterval(() => tries.push(Promise.any(hosts.map(answers)).catch(() => new Date())), 2000);
      onTestFinished(() => clearInterval(timer));

      await own.start("upgrade", { kubeVersion: TO, via: [VIA] });
      const nodeOne = () =>
        nodesFrom("node5").then(
          ({ node5 }) => node5,
          () => "",
        );
      await until(async () => expect(await nodeOne()).toContain("SchedulingDisabled"));
      const redis = Number(readFileSync(`${own.rig.service.dataDir}/redis/redis.pid`, "utf8"));
      await own.rig.service.halt("SIGKILL");
      process.kill(redis, "SIGKILL");
      await until(async () => expect(await nodeOne()).toContain(VIA));
      await own.rig.service.resume();
      const status = await own.expectSuccess("upgrade");
      clearInterval(timer);

      const hop = (version: string) => ["Snapshot", ...hosts.map((host) => `Upgrade ${host} ${version}`)];
      expect(outline(status)).toEqual(["Preflight", ...hop(VIA), ...hop(TO)]);
      const { items } = (await own.rig.call("GET", "/operations?fieldSelector=spec.action=upgrade-cluster.yml")).body;
      expect(items.map((item) => [item.status.phase, item.status.attempt])).toEqual(Array(4).fill(["Succeeded", 1]));
      expect(await nodesFrom("node5")).toEqual(allAt(hosts, TO));
      expect(JSON.parse(await kubectl("version -o json")).serverVersion.gitVersion).toBe(`v${TO}`);
      expect(tries.length).toBeGreaterThan(100);
      expect(new Set(await Promise.all(tries))).toEqual(new Set([200]));
      const { spec } = await own.rig.service.client.clusters.get("lab");
      expect(spec.inventoryFiles?.["group_vars/all/lab.yml"]).toContain(`kube_version: ${TO}\n`);
      expect(await own.plan()).toMatchObject({ outcome: "unchanged" });
    });

    test.sequential("a restore brings back a namespace that was deleted", async () => {
      await kubectl("create namespace kept && kubectl -n kept create configmap note --from-literal=word=before");
      const snapshot = await own.rig.run("snapshot", { cluster: "lab", actionType: "lifecycle", action: "snapshot" });
      expect(snapshot).toMatchObject({ phase: "Succeeded" });
      await kubectl("delete namespace kept && kubectl create namespace later");
      await own.start("restore", { restoreFrom: { operation: "snapshot" } });
      expect(outline(await own.expectSuccess("restore"))).toEqual(["Preflight", "Snapshot", "Restore"]);
      expect(await kubectl("-n kept get configmap note -o jsonpath={.data.word}")).toBe("before");
      expect(await kubectl("get namespaces -o name")).not.toContain("later");
    });

    test.sequential("a change renews the certificates", async () => {
      const served = () =>
        on("node5", "openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -serial");
      const before = await served();
      await own.start("renew", { renewCertificates: true });
      expect(outline(await own.expectSuccess("renew"))).toEqual(["Preflight", "RenewCertificates"]);
      expect(await served()).not.toBe(before);
    });
  });

  describe.concurrent("on three control planes", { timeout: LONG }, () => {
    const [before, after] = [
      ["node1", "node2", "node3"],
      ["node2", "node3", "node4"],
    ];
    const own = site(before, before);

    test.sequential("one change installs them", async () => {
      await own.start("install");
      await own.expectSuccess("install");
      expect(await nodesFrom("node1")).toEqual(allAt(before, FROM));
    });

    test.sequential("the first loses its power, and one change replaces it", async () => {
      await lab("off", 1);
      await own.rig.patch("/clusters/lab", { spec: { inventory: own.inventoryOf(after, after) } });
      await own.start("replace");
      const stages = outline(await own.expectSuccess("replace"));
      expect(stages).toEqual(["Preflight", "Snapshot", "RemoveNodes", "Snapshot", "AddNodes"]);

      expect(await nodesFrom("node4")).toEqual(allAt(after, FROM));
      const healthy = rowsOf(await on("node4", "etcdctl.sh endpoint health --cluster 2>&1")).map(
        (row) => row.split(":")[1],
      );
      expect(new Set(healthy)).toEqual(new Set(after.map((host) => `//${addresses[host]}`)));
      const pointers =
        "kubectl -n kube-public get configmap cluster-info -o yaml; kubectl -n kube-system get configmap kubeadm-config -o yaml";
      expect(await on("node2", pointers)).not.toContain(`${addresses.node1}:`);
      for (const host of after) {
        const servers = await on(host, "grep etcd-servers /etc/kubernetes/manifests/kube-apiserver.yaml");
        expect(servers.match(/10\.[\d.]+/g)).toEqual(after.map((name) => addresses[name]));
      }
      await eventually(async () =>
        expect((await own.rig.service.client.clusters.get("lab")).status).toMatchObject({
          reachable: true,
          conditions: [{ status: "True" }, { status: "True" }],
        }),
      );
      expect(await own.plan()).toMatchObject({ outcome: "unchanged" });
    });
  });
}
