import { createHash, randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { KubernetesApi } from "../../src/platform/kubernetes/api.ts";
import { kubernetesSources } from "../../src/platform/kubernetes/sources.ts";
import type { PodSettings } from "../../src/runners/kubernetes/manifests.ts";
import { isGated, type Job, type Pod } from "../../src/runners/kubernetes/marks.ts";
import { createKubernetesRunner } from "../../src/runners/kubernetes/runner.ts";
import { type Handle, type LaunchFile, LaunchRefused, type Output, type Runner } from "../../src/runners/runner.ts";
import { createNamespace, deleteNamespace, hasTestbed, headOfLog, kubectl, testbedEnv } from "../support/testbed.ts";
import {
  begin,
  beginLingering,
  commit,
  LINGER,
  launchOf,
  logger,
  numbers,
  readLog,
  until,
  WAIT,
  withoutMarkers,
} from "./attempts.ts";
import { keepsTheContract } from "./contract.ts";
import { accountWith, RUNNER_RULES } from "./service-account.ts";

describe.skipIf(!hasTestbed).concurrent("the Kubernetes runner", () => {
  const namespaces: string[] = [];
  const done = new AbortController();
  let admin: KubernetesApi;
  /** Has only the rights that the runner is documented to need. */
  let api: KubernetesApi;
  let namespace: string;
  let runner: Runner;
  let other: Runner;

  function create(pod: Partial<PodSettings> = {}, place = { api, namespace }): Runner {
    const defaults = { nodeSelector: {}, tolerations: [], imagePullSecrets: [], labels: {}, annotations: {} };
    const settings = { installation: "test", stopGraceSeconds: 3, jobTtlSeconds: 600, logger };
    return createKubernetesRunner({ ...place, ...settings, pod: { ...defaults, ...pod } });
  }

  async function newNamespace(): Promise<string> {
    const name = await createNamespace();
    namespaces.push(name);
    return name;
  }

  async function list<Item>(plural: "jobs" | "pods" | "secrets", { ref, placement }: Handle): Promise<Item[]> {
    const path = `${plural === "jobs" ? "/apis/batch" : "/api"}/v1/namespaces/${placement?.jobRef?.namespace}/${plural}`;
    return (await admin.list<Item>({ path, query: { labelSelector: `clusterops.io/attempt=${ref.id}` } })).items;
  }

  function remove(plural: string, { ref }: Handle): Promise<string> {
    return kubectl(["-n", namespace, "delete", plural, "-l", `clusterops.io/attempt=${ref.id}`, "--wait=false"]);
  }

  beforeAll(async () => {
    admin = await KubernetesApi.fromEnvironment(testbedEnv);
    namespace = await newNamespace();
    api = await accountWith(namespace, RUNNER_RULES);
    [runner, other] = [create(), create()];
    void runner.watch(() => undefined, done.signal);
  });

  afterAll(async () => {
    done.abort();
    await Promise.all(namespaces.map(deleteNamespace));
    api.close();
    admin.close();
  });

  // Alone, so that the others' pods do not slow its floods.
  it.sequential("marks the file that a lagging follower skips, and no rotation that it keeps up with", async () => {
    const handle = await beginLingering(runner, launchOf([LINGER]));
    const name = (await list<Pod>("pods", handle))[0]?.metadata?.name ?? "";
    const print = (command: string) =>
      kubectl(["-n", namespace, "exec", name, "--", "bash", "-c", `${command} >/proc/1/fd/1`]);
    const flood = (from: number, to: number) => print(`seq -f %01000.0f ${from} ${to}`);
    const head = () => headOfLog(namespace, name, 20);
    const rotation = () => vi.waitFor(async () => expect(await head()).toBe(""), { ...WAIT, interval: 500 });
    const follower = runner.output(handle, "", done.signal)[Symbol.asyncIterator]();
    const seen: string[] = [];
    async function readTo(last: string): Promise<void> {
      while (!seen.includes(last)) {
        const output: Output = (await follower.next()).value;
        if (output.afterGap) seen.push(`gap: ${output.afterGap}`);
        seen.push(...withoutMarkers(output.lines.map(({ text }) => text.replace(/^0+/, ""))));
      }
    }

    await readTo("ready");
    // Just short of 10 MiB, so that the follower is at the file's end before that is due.
    await Promise.all([flood(1, 10_000), readTo("10000")]);
    // The second flood follows a rotation at once, to be over long before the kubelet looks again. It is more than
    // the connection holds, so the kubelet is still in its file when the next is rotated too.
    await Promise.all([
      flood(10_001, 10_100)
        .then(rotation)
        .then(() => flood(10_101, 40_000)),
      readTo("10101"),
    ]);
    await rotation();
    await flood(40_001, 50_100).then(rotation);
    await Promise.all([print("seq 50101 50102"), readTo("50102")]);
    await Promise.all([print("echo done"), readTo("done")]);
    await follower.return?.();
    await runner.stop(handle);
    expect(seen).toEqual(["ready", ...numbers(40_000), "gap: maybe", "50101", "50102", "done"]);
  });

  keepsTheContract(() => [runner, other]);

  it("leaves a second pod of the Job at its gate, and sweeps it away", async () => {
    const handle = await commit(runner, launchOf(["echo ran"]));
    const [{ metadata, spec } = {}] = await list<Pod>("pods", handle);
    const { labels, annotations } = metadata ?? {};
    // An owner that is not the Job keeps the Job's controller from deleting either pod as one too many.
    const owner = { apiVersion: "v1", kind: "Namespace", name: namespace, controller: true };
    const uid = await kubectl(["get", "namespace", namespace, "-o", "jsonpath={.metadata.uid}"]);
    const name = `${handle.ref.id}-twin`;
    const twin = {
      name,
      labels,
      annotations,
      finalizers: ["clusterops.io/result"],
      ownerReferences: [{ ...owner, uid }],
    };
    await admin.request({
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/pods`,
      body: { metadata: twin, spec },
    });

    await runner.start(handle);
    await until(runner, handle, "exited", { exitCode: 0 });
    expect((await list<Pod>("pods", handle)).filter(isGated).map((pod) => pod.metadata?.name)).toEqual([name]);
    await runner.release(handle);
    expect((await list<Pod>("pods", handle)).map((pod) => pod.metadata?.uid)).toEqual([handle.instance]);
  });

  it("carries 8 MiB of inputs in Secrets alone, and drops them on release", async () => {
    const text = randomBytes(4 * 1024 * 1024).toString("hex");
    const launch = launchOf(["sha256sum </conf/hosts.yml # hunter2"], {
      files: [{ folder: "conf", name: "hosts.yml", text }],
    });
    const handle = await begin(runner, launch);
    expect((await readLog(runner, handle)).lines).toEqual([`${createHash("sha256").update(text).digest("hex")}  -`]);
    expect(JSON.stringify(await list("jobs", handle))).not.toContain("hunter2");
    await runner.release(handle);
    await runner.prepare(launch);
    expect(await list("secrets", handle)).toEqual([]);
    expect(await list<Job>("jobs", handle)).toMatchObject([{ spec: { ttlSecondsAfterFinished: 600 } }]);
    expect((await list<Pod>("pods", handle))[0]?.metadata?.finalizers ?? []).not.toContain("clusterops.io/result");
  });

  it("runs as a user that is not root, with no token, under labels that users cannot override", async () => {
    // The image's user is set through the Job, as the testbed builds only images that run as root.
    const asNobody = await KubernetesApi.fromEnvironment(testbedEnv);
    vi.spyOn(asNobody, "request").mockImplementation((call) => {
      const spec = (call.body as Job | undefined)?.spec?.template?.spec;
      if (spec) spec.securityContext = { runAsUser: 65534 };
      return api.request(call);
    });
    const nobody = create({ labels: { "clusterops.io/attempt": "mine" } }, { api: asNobody, namespace });
    const files: LaunchFile[] = [
      { folder: "installer", name: "site.yml", text: "site\n" },
      { folder: "bin", name: "who.sh", text: "id -u" },
    ];
    const script = "who.sh; cat site.yml; touch ~/a /conf/b; test ! -e /var/run/secrets";
    const handle = await begin(nobody, launchOf([script], { files }));
    expect((await readLog(runner, handle)).lines).toEqual(["65534", "site"]);
    await until(runner, handle, "exited", { exitCode: 0 });
  });

  it("reports a lack of memory, with the log up to then", async () => {
    const resources = { limits: { memory: "48Mi" } };
    const handle = await begin(runner, launchOf(["echo before; tail /dev/zero"], { resources }));
    await until(runner, handle, "exited", { exitCode: 137, cause: { reason: "OutOfMemory" } });
    expect((await readLog(runner, handle)).lines[0]).toBe("before");
  });

  it("shows why an image cannot be pulled, and proves that it never ran once stopped", async () => {
    const handle = await begin(runner, launchOf(["true"], { image: "testbed.local/missing:1" }));
    await until(runner, handle, "starting", { obstacle: { reason: "ImagePullFailed" } });
    await runner.stop(handle);
    expect((await until(runner, handle, "neverStarted")).cause.reason).toBe("Stopped");
  });

  it("shows why a pod cannot be scheduled, and leaves nothing once stopped", async () => {
    const handle = await begin(create({ nodeSelector: { disk: "none" } }), launchOf(["true"]));
    await until(runner, handle, "starting", { obstacle: { reason: "Unschedulable" } });
    await runner.stop(handle);
    await until(runner, handle, "neverStarted");
    await runner.release(handle);
    for (const plural of ["jobs", "pods", "secrets"] as const)
      await vi.waitFor(async () => expect(await list(plural, handle)).toEqual([]), WAIT);
  });

  it("shows that a quota refuses the pod", async () => {
    const full = await newNamespace();
    await kubectl(["-n", full, "create", "quota", "none", "--hard=pods=0"]);
    await kubectl(["-n", full, "wait", "quota/none", "--for=jsonpath={.status.used.pods}=0"]);
    const limited = create({}, { api: await accountWith(full, RUNNER_RULES), namespace: full });
    const launch = launchOf(["true"]);
    const handle = { ref: launch.ref, placement: await limited.prepare(launch) };
    await until(limited, handle, "preparing", {
      obstacle: { reason: "Refused", message: expect.stringContaining("quota") },
    });
  });

  it("refuses a launch that Kubernetes will never take", async () => {
    const resources = { limits: { memory: "lots" } };
    await expect(runner.prepare(launchOf(["true"], { resources }))).rejects.toThrow(LaunchRefused);
    for (const client of [api, admin]) {
      const lost = create({}, { api: client, namespace: `${namespace}-missing` });
      await expect(lost.prepare(launchOf(["true"]))).rejects.toThrow(LaunchRefused);
    }
  });

  it.each(["jobs", "pods"])("finds the attempt absent when its %s are deleted before the commit", async (plural) => {
    const handle = await commit(runner, launchOf(["true"]));
    await remove(plural, handle);
    const uncommitted = { ...handle, instance: undefined };
    await until(runner, uncommitted, "absent");
    expect(await other.observe(uncommitted)).toEqual({ kind: "absent" });
  });

  it.each(["jobs", "pods"])("still learns the exit code when its %s are deleted as it runs", async (plural) => {
    const handle = await beginLingering(runner, launchOf([LINGER]));
    await remove(plural, handle);
    await until(runner, handle, "exited", { exitCode: 143, cause: { reason: "Disrupted" } });
    await readLog(runner, handle);
    await runner.release(handle);
    await vi.waitFor(async () => expect(await list("pods", handle)).toEqual([]), WAIT);
  });

  it("marks a gap when the log was rotated past the cursor", async () => {
    const flood = `trap 'yes "$(printf %01000d 0)" | head -n 11000 || :' USR1`;
    const handle = await begin(runner, launchOf([`${flood}; echo $$; ${LINGER}`]));
    const { cursor, lines } = await readLog(runner, handle, { stopAt: "ready" });
    const name = (await list<Pod>("pods", handle))[0]?.metadata?.name ?? "";
    await kubectl(["-n", namespace, "exec", name, "--", "kill", "-USR1", lines[0] ?? ""]);
    const head = (): Promise<string> => headOfLog(namespace, name, 20);
    await vi.waitFor(async () => expect(await head()).not.toContain("clusterops"), { ...WAIT, interval: 1000 });
    await runner.stop(handle);
    await until(runner, handle, "exited");
    expect((await readLog(runner, handle)).outputs[0]?.afterGap).toBe(true);
    expect((await readLog(runner, handle, { from: cursor })).outputs[0]?.afterGap).toBe(true);
  });

  it("observes with no call while it watches, and takes an attempt to its end with no list of all pods", async () => {
    const alone = await newNamespace();
    const own = await accountWith(alone, RUNNER_RULES);
    const watcher = create({}, { api: own, namespace: alone });
    const handle = await commit(create({}, { api: admin, namespace: alone }), launchOf(["true"]));
    await new Promise((resolve) => void watcher.watch((ref) => ref.id === handle.ref.id && resolve(ref), done.signal));
    const request = vi.spyOn(own, "request");
    expect(await watcher.observe(handle)).toEqual({ kind: "gated" });
    expect(request).not.toHaveBeenCalled();

    expect(await watcher.observe(handle, { fresh: true })).toEqual({ kind: "gated" });
    await watcher.start(handle);
    await until(watcher, handle, "exited");
    await readLog(watcher, handle);
    await watcher.release(handle);
    const [pod] = await list<Pod>("pods", handle);
    const lists = request.mock.calls.filter(([{ path }]) => path.endsWith("/pods"));
    expect(lists.map(([{ query }]) => query?.fieldSelector)).toEqual([`metadata.name=${pod?.metadata?.name}`]);
    expect(pod?.metadata?.finalizers ?? []).not.toContain("clusterops.io/result");
    expect(await list("secrets", handle)).toEqual([]);
  });

  it("reads sources, and names the right that it lacks", async () => {
    await kubectl(["-n", namespace, "create", "secret", "generic", "login", "--from-literal=password=é"]);
    const sources = kubernetesSources(api, [namespace]);
    expect(await sources.read("Secret", namespace, "login")).toEqual({ password: "é" });
    expect(await sources.read("Secret", namespace, "missing")).toBeUndefined();
    await expect(sources.read("ConfigMap", namespace, "any")).rejects.toMatchObject({
      code: "KubernetesUnavailable",
      message: expect.stringContaining('"get" configmaps'),
    });
  });
});
