import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { KubernetesApi } from "../../../src/platform/kubernetes/api.ts";
import { unlessNotFound } from "../../../src/platform/kubernetes/errors.ts";
import { startRig } from "../../support/rig.ts";
import { createNamespace, deleteNamespace, testbedEnv } from "../../support/testbed.ts";
import { helm } from "../../system/deploy/helm.ts";
import { startRepository } from "./repository.ts";

/** How a step's log names the Helm that the tests mean it to run. */
export function helmUnderTest(): string {
  const words = ["version", "--template", "Helm {{.Version}}"];
  return execFileSync(process.env.TEST_HELM ?? "helm", words, {
    env: { ...process.env, ...testbedEnv },
    encoding: "utf8",
  });
}

/** A service that has Helm, a chart repository, and the testbed as the cluster `edge`. TEST_HELM names another Helm. */
export async function startSite(runner: "local" | "kubernetes", args: string[] = []) {
  const bin = mkdtempSync(join(tmpdir(), "clusterops-helm-"));
  if (process.env.TEST_HELM) symlinkSync(process.env.TEST_HELM, join(bin, "helm"));
  const [rig, repository, namespace, api] = await Promise.all([
    startRig(runner, args, { PATH: `${bin}:${testbedEnv.PATH}` }),
    startRepository(["1.0.0", "1.1.0"]),
    createNamespace(),
    KubernetesApi.fromEnvironment(testbedEnv),
  ]);
  const admin = readFileSync(testbedEnv.KUBECONFIG, "utf8");
  const opened = new Set<string>();
  const gates = createHttpServer(({ url = "" }, response) => response.writeHead(opened.has(url) ? 200 : 503).end());
  await once(gates.listen(0, "10.77.0.1"), "listening");

  const site = {
    ...rig,
    repository,
    /** Where the releases go. */
    target: namespace,
    admin,
    chart: { repository: repository.url, chart: "web" },
    addCluster: (name: string, config: string) =>
      rig.apply(
        { kind: "Secret", metadata: { name }, stringData: { config } },
        { kind: "Cluster", metadata: { name }, spec: { kubeconfRef: { name } } },
      ),
    spec: (action: string, release: string, fields: object = {}, cluster = "edge") => ({
      cluster,
      actionType: "helm",
      action,
      helm: { release, namespace, ...fields },
    }),
    /** A value for the chart, which keeps its pods from being ready until the gate is opened. */
    gate: (name: string) => ({ host: "10.77.0.1", port: (gates.address() as AddressInfo).port, path: `/${name}` }),
    open: (name: string) => opened.add(`/${name}`),
    async history(release: string) {
      type Row = { revision: number; status: string; chart: string; description: string };
      return JSON.parse(await helm(["history", release, "-n", namespace, "-o", "json"])) as Row[];
    },
    statuses: async (release: string) => (await site.history(release)).map(({ status }) => status),
    live(kind: "configmap" | "deployment", name: string) {
      const group = kind === "deployment" ? "apis/apps" : "api";
      return api.request({ path: `/${group}/v1/namespaces/${namespace}/${kind}s/${name}` }).catch(unlessNotFound);
    },
    /** Returns once the operation is waiting for a workload. */
    async waiting(name: string) {
      for await (const lines of rig.service.client.operations.streamLog(name, { follow: true })) {
        if (lines.includes("Waiting for Deployment")) return;
      }
      throw new Error(await rig.log(name));
    },
    async stop() {
      gates.close();
      repository.close();
      api.close();
      await Promise.all([rig.stop(), deleteNamespace(namespace)]);
      rmSync(bin, { recursive: true });
    },
  };
  await site.addCluster("edge", admin);
  return site;
}

export type Site = Awaited<ReturnType<typeof startSite>>;

/** The Helm that works on one of a site's releases, and the program that started it. */
export function processesOf(site: Site, release: string) {
  const read = (pid: string, file: string) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "utf8");
    } catch {
      return "";
    }
  };
  const pid = readdirSync("/proc").find((each) => {
    const words = read(each, "cmdline").split("\0");
    return words[0] === "helm" && words[2] === release && words.includes(site.target);
  });
  if (!pid) throw new Error(`No Helm works on ${release}.`);
  return { helm: Number(pid), program: Number(/^PPid:\s*(\d+)/m.exec(read(pid, "status"))?.[1]) };
}

/** A way to the testbed that can be cut. TLS passes through it untouched. */
export async function startCable(admin: string) {
  const config = parse(admin);
  const { hostname, port } = new URL(config.clusters[0].cluster.server);
  const sockets = new Set<Socket>();
  const cable = { admits: Infinity, refused: 0 };
  const server = createServer((near) => {
    if (cable.admits-- <= 0) {
      cable.refused++;
      return void near.destroy();
    }
    const far = connect(Number(port), hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from
        .on("error", () => undefined)
        .on("close", () => to.destroy())
        .pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  Object.assign(config.clusters[0].cluster, {
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    "tls-server-name": "kubernetes.default.svc",
  });
  const cut = () => {
    cable.admits = 0;
    for (const socket of sockets) socket.destroy();
  };
  const close = () => {
    cut();
    server.close();
  };
  return Object.assign(cable, { kubeconfig: stringify(config), cut, close });
}
