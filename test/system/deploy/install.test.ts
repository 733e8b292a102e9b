import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { V1Job, V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Client } from "../../../src/client/index.ts";
import { FINALIZER } from "../../../src/runners/kubernetes/marks.ts";
import { core, kubean, own } from "../../custom-resources/site.ts";
import { BASE_IMAGE, shell } from "../../support/rig.ts";
import { hasTestbed, kubectl, listIn } from "../../support/testbed.ts";
import { loadServiceImage } from "./image.ts";
import { prepareRelease, type Release } from "./release.ts";

/** This machine, as pods see it. */
const MACHINE = "10.77.0.1";
const SLOW = { timeout: 300_000 };
const WITH_OBJECTS = ["--set", "customResources.enabled=true"];

// Steps report here, outside the service, and run until the test lets them end.
const starts: string[] = [];
const mayEnd = new Set<string>();
const ledger = createServer((request, response) => {
  const [, event, name = ""] = request.url?.split("/") ?? [];
  if (event === "start") starts.push(name);
  response.end(mayEnd.has(name) ? "end" : "wait");
});

let release: Release;
let client: Client;

const apply = (...items: object[]) =>
  kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
const wait = (name: string, condition: string) =>
  kubectl(["-n", release.jobNamespace, "wait", name, `--for=${condition}`, "--timeout=150s"]);

function counting(name: string) {
  return `
    ask() { exec 3<>/dev/tcp/${MACHINE}/${(ledger.address() as AddressInfo).port}; printf 'GET /%s/${name} HTTP/1.0\\r\\n\\r\\n' "$1" >&3; tail -n 1 <&3; }
    ask start >/dev/null
    count=0
    until [[ $(ask poll) == end ]]; do echo "line $((count += 1))"; sleep 0.3; done
    echo "counted $count"`;
}

async function startCounting(name: string) {
  const action = counting(name);
  await client.operations.submit({ metadata: { name }, spec: { cluster: "edge", actionType: "shell", action } });
  await expect.poll(() => client.operations.log(name)).toContain("line 1\n");
}

async function expectOneWholeRun(name: string) {
  const { status } = await client.operations.wait(name);
  expect(status).toMatchObject({ phase: "Succeeded", attempt: 1 });
  expect(starts.filter((started) => started === name)).toEqual([name]);
  const log = await client.operations.log(name, { follow: true });
  const length = Number(/^counted (\d+)$/m.exec(log)?.[1]);
  expect(log.match(/^line \d+$/gm)).toEqual(Array.from({ length }, (_, index) => `line ${index + 1}`));
}

/** It fills more than one of the archive's parts. */
async function expectFirstArtifact() {
  const text = await release.download("first", "numbers");
  const numbers = Array.from({ length: 700_000 }, (_, index) => `${index + 1}\n`).join("");
  expect(text === numbers, text.slice(0, 300)).toBe(true);
}

const inJobNamespace = <Item>(plural: string) => listIn<Item>(release.jobNamespace, plural);

async function podsOf(components: string) {
  const pods = await listIn(release.namespace, "pods", `app.kubernetes.io/component in (${components})`);
  return pods.map((pod) => pod.metadata?.uid);
}

/** As "resource verb", and without what every account may do. */
async function rightsOf(component: string, namespace: string): Promise<string[]> {
  const list = async (account: string) => {
    const as = `--as=system:serviceaccount:${release.namespace}:${account}`;
    const table = await kubectl(["auth", "can-i", "--list", "--no-headers", "-n", namespace, as]);
    return [...table.matchAll(/^(\S+) .*\[(.*)\]$/gm)].flatMap(([, resource, verbs = ""]) =>
      verbs.split(" ").map((verb) => `${resource} ${verb}`),
    );
  };
  const [own, anyone] = await Promise.all([list(`${release.name}-${component}`), list("nobody")]);
  return own.filter((right) => !anyone.includes(right)).toSorted();
}

// One release lives through these, in order.
describe.skipIf(!hasTestbed)("the chart on Kubernetes", () => {
  beforeAll(async () => {
    await once(ledger.listen(0, MACHINE), "listening");
    [release] = await Promise.all([prepareRelease(), loadServiceImage()]);
    await release.deploy();
    client = await release.connect();
  }, 420_000);

  afterAll(async () => {
    ledger.close();
    await release?.remove();
    await kubectl(["delete", "crds", "-l", "app.kubernetes.io/name=clusterops"]);
  });

  test("lets the API write nothing, and no account read the keys or list Secrets", async () => {
    expect(await rightsOf("api", release.jobNamespace)).toEqual(["configmaps get", "secrets get"]);
    const workers = await rightsOf("worker", release.jobNamespace);
    expect(workers.filter((right) => right.startsWith("secrets"))).toEqual(
      ["create", "delete", "get"].map((verb) => `secrets ${verb}`),
    );
    for (const component of ["api", "worker"]) expect(await rightsOf(component, release.namespace)).toEqual([]);
  });

  test("runs a Redis that is durable, and asks for its password", async () => {
    const run = (script: string) =>
      kubectl(["-n", release.namespace, "exec", `${release.name}-redis-0`, "--", "sh", "-c", script]);
    const ask = (setting: string) => `REDISCLI_AUTH=$REDIS_PASSWORD redis-cli config get ${setting} | tail -n 1`;
    const answers = await run(["appendonly", "appendfsync", "maxmemory-policy", "maxmemory"].map(ask).join(";"));
    expect(answers.trim().split("\n")).toEqual(["yes", "always", "noeviction", String(128 * 1024 * 1024)]);
    expect(await run("redis-cli ping")).toContain("NOAUTH");
  });

  test.each([
    ["api", ["--api-only"]],
    ["worker", []],
  ])("gives the %s all that the doctor asks for", async (component, flags) => {
    const target = `deployment/${release.name}-${component}`;
    const report = await kubectl(["-n", release.namespace, "exec", target, "--", "clusterops", "doctor", ...flags]);
    expect(report).toContain(`The account may get secrets in "${release.jobNamespace}"`);
  });

  test("runs an operation, with an inventory that it reads from Kubernetes, and keeps its artifact", async () => {
    const hosts = "--from-literal=hosts.yml=all: {hosts: {node-from-kubernetes: {}}}";
    await kubectl(["-n", release.jobNamespace, "create", "configmap", "hosts", hosts]);
    const hostsConfRef = { namespace: release.jobNamespace, name: "hosts" };
    await client.clusters.create({ metadata: { name: "edge" }, spec: { hostsConfRef } });
    const action = 'cat "$CONF_DIR/hosts.yml"; seq 700000 >"$ARTIFACTS_DIR/numbers"';
    const spec = { cluster: "edge", actionType: "shell", action } as const;
    await client.operations.submit({ metadata: { name: "first" }, spec });
    expect((await client.operations.wait("first")).status.phase).toBe("Succeeded");
    expect(await client.operations.log("first", { follow: true })).toContain("node-from-kubernetes");
    await expectFirstArtifact();
  });

  test("upgrades under a running operation, which runs once and keeps its whole log", SLOW, async () => {
    await startCounting("upgraded");
    const [keys, rolled, redis] = await Promise.all([release.readKeys(), podsOf("api,worker"), podsOf("redis")]);
    expect(rolled).toHaveLength(2);

    await release.deploy(...WITH_OBJECTS);
    await expect.poll(async () => (await podsOf("api,worker")).filter((uid) => rolled.includes(uid))).toEqual([]);
    expect((await client.operations.get("upgraded")).status.phase).toBe("Running");
    mayEnd.add("upgraded");

    await expectOneWholeRun("upgraded");
    expect(await release.readKeys()).toEqual(keys);
    expect(await podsOf("redis")).toEqual(redis);
  });

  test("runs kubean's manifests from kubectl, once a Job of kubean's has ended", SLOW, async () => {
    const namespace = release.jobNamespace;
    const [hosts, vars] = ["hosts", "vars"].map((name) => ({ namespace, name }));
    const jobRef = { namespace, name: "kubean-older-job" };
    const container = { name: "kubean", image: BASE_IMAGE, command: ["bash", "-c", counting("older")] };
    const template = { spec: { restartPolicy: "Never", containers: [container] } };
    const operation = (name: string, more = {}) =>
      kubean("ClusterOperation", name, { cluster: "moved", image: BASE_IMAGE, ...shell(counting(name)), ...more });
    await apply(
      { apiVersion: "batch/v1", kind: "Job", metadata: jobRef, spec: { backoffLimit: 0, template } },
      operation("older", { entrypointSHRef: { namespace, name: "older-entrypoint" } }),
      operation("newer"),
      kubean("Cluster", "moved", { hostsConfRef: hosts, varsConfRef: vars }),
      core("ConfigMap", "vars", { data: { "group_vars.yml": "colour: blue" } }, namespace),
      own("Cluster", "ours", { varsConfRef: { name: "vars" } }, { namespace }),
    );
    await wait("kop/newer", "jsonpath={.status.reason}=WaitingForLane");
    await expect.poll(() => starts).toContain("older");
    expect(starts).not.toContain("newer");
    mayEnd.add("older");
    await expect.poll(() => starts).toContain("newer");
    await kubectl([
      "-n",
      release.namespace,
      "delete",
      "pods",
      "-l",
      "app.kubernetes.io/component=worker",
      "--grace-period=1",
    ]);
    mayEnd.add("newer");

    await wait("kop/newer", "condition=Succeeded");
    await wait("fcl/ours", "condition=Ready");
    await expectOneWholeRun("newer");
    const { items } = JSON.parse(await kubectl(["get", "clusteroperations", "-o", "json"]));
    expect(items.map(({ status }) => [status.status, status.jobRef])).toEqual([
      ["Succeeded", (await client.operations.get("newer")).status.jobRef],
      ["Succeeded", jobRef],
    ]);
    expect(await kubectl(["events", "--for", "clusteroperation/newer"])).toContain("WaitingForLane");
    const doctor = ["exec", `deployment/${release.name}-worker`, "--", "clusterops", "doctor"];
    expect(await kubectl(["-n", release.namespace, ...doctor])).toContain("The account may serve clusters.kubean.io");
    await kubectl(["-n", namespace, "delete", "job", jobRef.name]);
  });

  test("uninstalls without stopping a running operation, whose result a new install records", SLOW, async () => {
    await startCounting("orphaned");
    const keys = await release.readKeys();
    expect((await inJobNamespace<V1Pod>("pods")).flatMap((pod) => pod.metadata?.finalizers ?? [])).toContain(FINALIZER);

    await release.uninstall();
    await expect.poll(() => inJobNamespace<V1Pod>("pods")).toMatchObject([{ status: { phase: "Running" } }]);
    const [pod] = await inJobNamespace<V1Pod>("pods");
    expect(pod?.metadata?.finalizers).not.toContain(FINALIZER);
    expect(pod?.metadata?.deletionTimestamp).toBeUndefined();
    expect(await inJobNamespace<V1Job>("jobs")).toMatchObject([{ spec: { ttlSecondsAfterFinished: 86_400 } }]);
    mayEnd.add("orphaned");

    expect(await kubectl(["get", "kop", "-o", "jsonpath={.items[*].metadata.name}"])).toBe("newer older");
    await release.deploy(...WITH_OBJECTS);
    expect(await release.readKeys()).toEqual(keys);
    client = await release.connect();
    await expectOneWholeRun("orphaned");
    await expectFirstArtifact();
    expect(await client.operations.log("first")).toContain("node-from-kubernetes");
  });

  test("leaves only the keys and the volumes when nothing runs", SLOW, async () => {
    await expect.poll(() => inJobNamespace("secrets")).toEqual([]);
    await expect
      .poll(async () => (await inJobNamespace<V1Job>("jobs")).map((job) => job.spec?.ttlSecondsAfterFinished))
      .toEqual([3600]);
    await release.uninstall();

    // Each kubectl is dear, so the API is asked until the slowest have gone.
    for (const namespace of [release.jobNamespace, release.namespace]) {
      await expect.poll(() => listIn(namespace, "pods")).toEqual([]);
    }
    const kinds = "jobs,pods,secrets,roles,rolebindings";
    await expect.poll(() => kubectl(["-n", release.jobNamespace, "get", kinds, "-o", "name"])).toBe("");
    const left = () => kubectl(["-n", release.namespace, "get", "all,secrets,pvc,sa,pdb,netpol", "-o", "name"]);
    await expect
      .poll(async () => (await left()).trim().split("\n"))
      .toEqual([
        `secret/${release.name}-keys`,
        `persistentvolumeclaim/${release.name}-archive`,
        `persistentvolumeclaim/data-${release.name}-redis-0`,
        "serviceaccount/default",
      ]);
  });

  test("makes no new keys for a volume that the old ones sealed", async () => {
    await kubectl(["-n", release.namespace, "delete", "secret", `${release.name}-keys`]);
    await expect(release.deploy()).rejects.toThrow(/new keys could not open it/);
  });
});
