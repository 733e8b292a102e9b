import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { expect, onTestFinished } from "vitest";
import { PATCH_TYPES } from "../../src/platform/kubernetes/api.ts";
import { HEARTBEAT } from "../../src/runners/kubernetes/heartbeats.ts";
import { ANNOTATIONS, CONTAINER } from "../../src/runners/kubernetes/marks.ts";
import { eventually } from "../../test/support/beacon.ts";
import { testbedEnv } from "../../test/support/testbed.ts";
import { openTestbed, watchObjects } from "./bare-jobs.ts";

/** This machine, as the API server sees it. */
const ADDRESS = "10.77.0.1";
const HEARTBEAT_MS = 10_000;
/** As in the entrypoint. */
const LOG_HEARTBEAT_MS = 20_000;

/**
 * A node with no containers. The real scheduler binds pods to it. It reports them running, serves each a quiet log
 * through the real API server, and reports their exit when told to.
 */
export async function playNode() {
  const api = await openTestbed();
  const name = `played-${randomBytes(4).toString("hex")}`;
  const pods = new Map<string, { path: string; podName: string; startedAt: string }>();
  const followers = new Map<string, Set<ServerResponse>>();
  const printed = new Map<string, string>();
  const exited = new Set<string>();
  const port = await serveLogs(followers, printed, exited);
  const patchStatus = (path: string, status: object) =>
    api.request({ method: "PATCH", path: `${path}/status`, contentType: PATCH_TYPES.merge, body: { status } });

  const room = { pods: "10000", cpu: "1000", memory: "1000Gi" };
  const nodeStatus = () => ({
    capacity: room,
    allocatable: room,
    addresses: [{ type: "InternalIP", address: ADDRESS }],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
    conditions: [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }],
  });
  const spec = { taints: [{ key: name, effect: "NoSchedule" }] };
  const body = { metadata: { name, labels: { played: name } }, spec, status: nodeStatus() };
  await api.request({ method: "POST", path: "/api/v1/nodes", body });
  const heartbeat = setInterval(() => void patchStatus(`/api/v1/nodes/${name}`, nodeStatus()), HEARTBEAT_MS);
  onTestFinished(async () => {
    clearInterval(heartbeat);
    await api.request({ method: "DELETE", path: `/api/v1/nodes/${name}` });
  });

  const statusOf = (phase: string, state: object) => ({
    phase,
    containerStatuses: [{ name: CONTAINER, image: "played", imageID: "played", ready: false, restartCount: 0, state }],
  });
  const inTurn = pLimit(8);
  const awaitedExits = new Map<string, () => void>();
  watchObjects(api, "/api/v1/pods", ({ metadata, spec: { nodeName }, status }) => {
    const operation = metadata.annotations?.[ANNOTATIONS.operation];
    if (status.phase === "Succeeded") awaitedExits.get(operation)?.();
    if (nodeName !== name || pods.has(operation)) return;
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
    const startedAt = new Date().toISOString();
    pods.set(operation, { path, podName: metadata.name, startedAt });
    printed.set(metadata.name, `${startedAt} ::clusterops:played:begin::\n`);
    void inTurn(() => patchStatus(path, statusOf("Running", { running: { startedAt } })));
  });

  return {
    /** For the service, so that its pods come here. */
    flags: ["--pod-node-selector", `played=${name}`, "--pod-tolerations", JSON.stringify(spec.taints)],
    logStreams: () => [...followers.values()].map(({ size }) => size).filter(Boolean),
    async clearFinished(namespace: string) {
      const finished = {
        path: `/api/v1/namespaces/${namespace}/pods`,
        query: { fieldSelector: "status.phase=Succeeded" },
      };
      const jobs = {
        path: `/apis/batch/v1/namespaces/${namespace}/jobs`,
        query: { fieldSelector: "status.successful=1" },
      };
      // The Job controller lags, and would start a Job over whose pod went before it had counted that.
      await eventually(async () => {
        const [ended, counted] = await Promise.all([api.list(finished), api.list(jobs)]);
        expect(counted.items).toHaveLength(ended.items.length);
      });
      for (const each of [jobs, finished]) {
        await api.request({ ...each, method: "DELETE", body: { propagationPolicy: "Background" }, timeoutMs: 120_000 });
      }
      await eventually(async () => expect((await api.list(finished)).items).toEqual([]));
    },
    /** The pod prints a line, but its log's connections have gone silent for good, and stay open. */
    printUnheard(operation: string, line: string) {
      const { podName = "" } = pods.get(operation) ?? {};
      followers.delete(podName);
      printed.set(podName, `${printed.get(podName)}${new Date().toISOString()} ${line}\n`);
    },
    /** Returns once a bare watch has seen it, which is the soonest that anyone could. */
    async exit(operation: string) {
      const { path = "", podName = "", startedAt } = pods.get(operation) ?? {};
      for (const response of followers.get(podName) ?? []) response.end();
      followers.delete(podName);
      exited.add(podName);
      const terminated = { exitCode: 0, reason: "Completed", startedAt, finishedAt: new Date().toISOString() };
      await new Promise<void>((resolve, reject) => {
        awaitedExits.set(operation, resolve);
        patchStatus(path, statusOf("Succeeded", { terminated })).catch(reject);
      });
    },
  };
}

async function serveLogs(
  followers: Map<string, Set<ServerResponse>>,
  printed: Map<string, string>,
  exited: Set<string>,
) {
  const pem = (file: string) => readFileSync(join(dirname(testbedEnv.KUBECONFIG), file));
  const server = createServer({ cert: pem("tls.crt"), key: pem("tls.key") }, (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "https://node");
    const podName = pathname.split("/")[3] ?? "";
    response.write(printed.get(podName) ?? "");
    if (searchParams.get("follow") !== "true" || exited.has(podName)) return void response.end();
    followers.set(podName, (followers.get(podName) ?? new Set()).add(response));
    const beat = () =>
      followers.get(podName)?.has(response) && response.write(`${new Date().toISOString()} ${HEARTBEAT}`);
    const beating = setInterval(beat, LOG_HEARTBEAT_MS);
    response.once("close", () => {
      clearInterval(beating);
      followers.get(podName)?.delete(response);
    });
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, ADDRESS), "listening");
  return (server.address() as AddressInfo).port;
}
