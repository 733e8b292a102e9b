import { execFile, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pLimit from "p-limit";
import { parse } from "yaml";
import { KubernetesApi, PATCH_TYPES } from "../../src/platform/kubernetes/api.ts";
import { unlessNotFound } from "../../src/platform/kubernetes/errors.ts";
import type { Pod } from "../../src/runners/kubernetes/marks.ts";

const SCRIPT = fileURLToPath(new URL("../../scripts/testbed", import.meta.url));

const printed = spawnSync(SCRIPT, ["env"], { encoding: "utf8" });

function exported(name: string): string | undefined {
  return new RegExp(` ${name}=(\\S+)`).exec(printed.stdout ?? "")?.[1];
}

/** Whether `scripts/testbed up` has been run. Only root can use it, and its tests are skipped otherwise. */
export const hasTestbed: boolean = printed.status === 0 && process.getuid?.() === 0;

/** Without a testbed this names an empty kubeconfig, so that no test can reach the developer's own cluster. */
export const testbedEnv: { KUBECONFIG: string; PATH: string; TESTBED_SSH_KEY: string } = {
  KUBECONFIG: exported("KUBECONFIG") ?? "/dev/null",
  PATH: (exported("PATH") ?? "$PATH").replace("$PATH", () => process.env.PATH ?? ""),
  TESTBED_SSH_KEY: exported("TESTBED_SSH_KEY") ?? "/dev/null",
};

const DOWN = "The testbed is down. Start it with `scripts/testbed up`.";

function run(program: string, args: string[], input?: string): Promise<string> {
  if (!hasTestbed) return Promise.reject(new Error(DOWN));
  const options = { env: { ...process.env, ...testbedEnv }, maxBuffer: 256 * 1024 * 1024 };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    // A program that exits without reading its input reports that through its exit code.
    child.stdin?.on("error", () => undefined).end(input);
  });
}

export function kubectl(args: string[], input?: string): Promise<string> {
  return run("kubectl", args, input);
}

/** For what many tests do, or poll: each kubectl takes a tenth of a second of processor time or more. */
async function withApi<Result>(use: (api: KubernetesApi) => Promise<Result>): Promise<Result> {
  if (!hasTestbed) throw new Error(DOWN);
  const api = await KubernetesApi.fromEnvironment(testbedEnv);
  return use(api).finally(() => api.close());
}

/** Returns once pods can be created in it. */
export function createNamespace(): Promise<string> {
  const name = `test-${randomBytes(5).toString("hex")}`;
  return withApi(async (api) => {
    await api.request({ method: "POST", path: "/api/v1/namespaces", body: { metadata: { name } } });
    const deadline = Date.now() + 60_000;
    while (!(await api.request({ path: `/api/v1/namespaces/${name}/serviceaccounts/default` }).catch(unlessNotFound))) {
      if (Date.now() > deadline) throw new Error(`The namespace ${name} got no service account.`);
      await sleep(100);
    }
    return name;
  });
}

/** Strips our finalizers too, which would otherwise hold the namespace for ever. */
export function deleteNamespace(name: string): Promise<void> {
  const path = pathOf(name, "pods");
  const patch = { method: "PATCH", contentType: PATCH_TYPES.merge, body: { metadata: { finalizers: null } } } as const;
  return withApi(async (api) => {
    await api.request({ method: "DELETE", path: `/api/v1/namespaces/${name}` }).catch(unlessNotFound);
    const held = (await api.list<Pod>({ path })).items.filter(({ metadata }) => metadata?.finalizers);
    await pLimit(8).map(held, ({ metadata }) =>
      api.request({ ...patch, path: `${path}/${metadata?.name}` }).catch(unlessNotFound),
    );
  });
}

function pathOf(namespace: string, plural: string): string {
  return `/${plural === "jobs" ? "apis/batch" : "api"}/v1/namespaces/${namespace}/${plural}`;
}

/** As `kubectl get`, for Jobs and the core kinds. */
export function listIn<Item = Pod>(namespace: string, plural: string, labelSelector?: string): Promise<Item[]> {
  const call = { path: pathOf(namespace, plural), query: { labelSelector } };
  return withApi(async (api) => (await api.list<Item>(call)).items);
}

/** The first bytes of what the kubelet still has of a pod's log. */
export function headOfLog(namespace: string, pod: string, limitBytes: number): Promise<string> {
  return withApi((api) => text(api.stream({ path: `${pathOf(namespace, "pods")}/${pod}/log`, query: { limitBytes } })));
}

/** The namespace's Jobs, pods, Secrets and ConfigMaps, each as kind/name. */
export function objectsIn(namespace: string): Promise<string[]> {
  return withApi(async (api) => {
    const names: string[] = [];
    for (const kind of ["job", "pod", "secret", "configmap"]) {
      const { items } = await api.list<Pick<Pod, "metadata">>({ path: pathOf(namespace, `${kind}s`) });
      names.push(...items.map(({ metadata }) => `${kind}/${metadata?.name}`));
    }
    return names;
  });
}

/** Loads an image: the base system with the folder laid over it. */
export async function loadImage(name: string, folder: string): Promise<void> {
  await run(SCRIPT, ["image", name, folder]);
}

/** The hosts are shared by all tests. `root` logs in with `testbedEnv.TESTBED_SSH_KEY`. */
export async function sshHosts(count: number): Promise<{ name: string; address: string }[]> {
  const listing = await run(SCRIPT, ["hosts", String(count)]);
  const inventory = parse(listing) as { all: { hosts: Record<string, { ansible_host: string }> } };
  return Object.entries(inventory.all.hosts).map(([name, host]) => ({ name, address: host.ansible_host }));
}
