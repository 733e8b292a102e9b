import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { noteInstaller } from "../../../src/actions/ansible/installers/known.ts";
import { Client } from "../../../src/client/index.ts";
import type { Service } from "../../../src/service/service.ts";
import { keys } from "../../../src/store/keys.ts";
import { folderOf, sharedFolderOf } from "../../support/folder.ts";
import { openInProcess, serveInProcess } from "../../support/in-process.ts";
import { blockWith } from "../../support/manual.ts";
import { runCli } from "../../support/process.ts";
import { caller } from "../../support/service.ts";

const PAGE = "docs/versions.md";
const TOKEN = "the-admin-token-of-the-test-of-versions";
const REPOSITORY = "registry.example/spray-job";
const OWN = `${REPOSITORY}:2.29-9991412`;
const PASSWORD = btoa("hunter2");

/** As kubectl prints them from a kubean that is offline. */
const EXPORTED = `apiVersion: v1
kind: List
metadata: { resourceVersion: "" }
items:
  - apiVersion: kubean.io/v1alpha1
    kind: Manifest
    metadata:
      name: manifest-2.26-0a1b2c3
      creationTimestamp: "2025-01-10T04:00:00Z"
      generation: 2
      resourceVersion: "8812"
      uid: 5f0c1c3e-6f0e-4f43-9a53-0d5f3b1d7a11
      labels: { app.kubernetes.io/managed-by: Helm, kubean.io/sprayRelease: "2.26" }
      annotations: { helm.sh/resource-policy: keep, kubean.io/sprayRelease: "2.26", kubean.io/sprayCommit: 0a1b2c3 }
    spec:
      kubeanVersion: ""
      kubesprayVersion: 0a1b2c3d
      components:
        - { name: kube, defaultVersion: v1.30.4, versionRange: [v1.30.4, v1.30.3] }
        - { name: etcd, defaultVersion: "null", versionRange: null }
      docker: [{ os: debian, defaultVersion: "26.1", versionRange: [latest, "26.1"] }]
      localService:
        imageRepo: { kubeImageRepo: registry.example/k8s }
        imageRepoScheme: https
        imageRepoAuth: [{ imageRepoAddress: registry.example, userName: puller, passwordBase64: ${PASSWORD} }]
        filesRepo: https://files:hunter2@files.example
        yumRepos: { external: ["https://yum:hunter2@files.example/$releasever"] }
        hostsMap: [{ domain: registry.example, address: 192.0.2.9 }]
    status:
      localAvailable:
        kubesprayImage: public.example/kubean-io/spray-job:2.26-0a1b2c3
        components: [{ name: kube, versionRange: [1.30.4] }]
        docker: [{ os: debian }]
  - apiVersion: kubean.io/v1alpha1
    kind: LocalArtifactSet
    metadata: { name: localartifactset-1, labels: { kubean.io/sprayRelease: "2.26" } }
    spec:
      arch: [x86_64]
      kubespray: 0a1b2c3d
      docker: null
      items: [{ name: kube, versionRange: [v1.30.4] }, { name: cni, versionRange: [default] }, { name: runc }]
`;

const context = { name: "it", context: { cluster: "it", user: "it" } };
const kubeconfig = sharedFolderOf({
  config: JSON.stringify({
    "current-context": "it",
    contexts: [context],
    clusters: [{ name: "it", cluster: { server: "https://127.0.0.1:1" } }],
    users: [{ name: "it", user: {} }],
  }),
});

let service: Service;
let url: string;
const clientIn = (namespace: string) => new Client({ url, token: TOKEN, namespace });
const cli = (...words: string[]) => runCli(words, { env: { CLUSTEROPS_URL: url, CLUSTEROPS_TOKEN: TOKEN } });

beforeAll(async () => {
  const flags = { runner: "kubernetes", jobNamespace: "jobs", defaultImage: OWN, probeSeconds: "0" };
  // Nothing listens at its address, so any call to Kubernetes fails.
  vi.stubEnv("KUBECONFIG", join(kubeconfig, "config"));
  service = await openInProcess(flags);
  ({ url } = await serveInProcess(service, TOKEN));
});
afterAll(() => service.shutdown.run());

/** A cluster as an install of 1.32.3 leaves it. */
async function installEdge(namespace: string) {
  const { store } = service.engine;
  const inventory = `[kube_control_plane]\nnode1 ansible_host=${namespace}.invalid\n[etcd]\nnode1\n[kube_node]\nnode1\n`;
  const cluster = { namespace, name: "edge-1" };
  await clientIn(namespace).apply([{ kind: "Cluster", metadata: cluster, spec: { inventory } }]);
  await store.transact(async (tx) => {
    const kubespray = { release: "2.29.0", kubeVersions: ["1.33.5", "1.33.4", "1.32.3"], versionPrefix: "" };
    const facts = { playbooks: ["cluster.yml", "upgrade-cluster.yml"], kubespray };
    await noteInstaller({ store, tx, cluster }, { source: "image", name: OWN, facts });
    const installed = { controlPlanes: ["node1"], etcd: ["node1"], version: "1.32.3", release: "2.29.0" };
    tx.writeCell(keys.installation(cluster), { installed, pending: [] });
  });
}

describe("kubean's objects", () => {
  test("are imported, shown without passwords, applied again and deleted", async () => {
    const inSite = (...words: string[]) => cli(...words, "-n", "site");
    const imported = await inSite("import", join(folderOf({ "all.yml": EXPORTED }), "all.yml"));
    expect(imported.stdout, imported.stderr).toMatch(/manifest\/manifest-2.26-0a1b2c3 created\nlocalartifactset\//);
    const [table, yaml, described] = await Promise.all([
      inSite("get", "localartifactsets"),
      inSite("get", "manifests", "-o", "yaml"),
      inSite("describe", "manifest", "manifest-2.26-0a1b2c3"),
    ]);
    expect(table.stdout).toMatch(/localartifactset-1 +2\.26 +1\.30\.4 /);
    for (const { stdout } of [yaml, described]) {
      expect(stdout).toMatch(/userName: puller.*kubesprayImage: public\.example/s);
      expect(stdout).not.toMatch(new RegExp(`hunter2|${PASSWORD}`));
    }
    const client = clientIn("site");
    const { spec, status } = await client.manifests.get("manifest-2.26-0a1b2c3");
    const withoutStatus = [{ kind: "Manifest", metadata: { name: "manifest-2.26-0a1b2c3" }, spec }];
    for (const again of [yaml.stdout, EXPORTED]) {
      expect((await client.apply(again)).items[0]?.outcome).toBe("unchanged");
    }
    await client.apply(withoutStatus);
    expect(await client.manifests.get("manifest-2.26-0a1b2c3")).toMatchObject({ status, metadata: { generation: 1 } });
    expect((await inSite("delete", "manifest/manifest-2.26-0a1b2c3")).code).toBe(0);
    expect(await client.manifests.listAll()).toEqual([]);
  });

  test.each(["Manifest", "LocalArtifactSet"])("%s: only an admin writes one", async (kind) => {
    const spec = { role: "operator", grants: ["image", "variables", "inventory"] };
    const operator = caller(url, (await caller(url, TOKEN)("POST", "/tokens", { body: { spec } })).body.status.token);
    const [body, path] = [{ kind, metadata: { name: "guarded" }, spec: {} }, `/${kind.toLowerCase()}s`];
    await clientIn("default").apply([body]);
    const calls = [
      ["POST", path],
      ["POST", "/apply"],
      ["PUT", `${path}/guarded`],
      ["DELETE", `${path}/guarded`],
    ];
    for (const [method, to] of calls) expect((await operator(method, to, { body })).status, to).toBe(403);
    expect((await operator("GET", `${path}/guarded`)).status).toBe(200);
  });

  test.each([
    ["spec.kubeanVersion", { spec: { kubeanVersion: "a b" } }],
    ["status.localAvailable.kubesprayImage", { status: { localAvailable: { kubesprayImage: "a b" } } }],
    [
      "metadata.annotations",
      { metadata: { name: "bad", annotations: { "kubean.io/sprayRelease": "2.30", "kubean.io/sprayCommit": "a/b" } } },
    ],
    [
      "spec.localService.imageRepoAuth[0].passwordBase64",
      { spec: { localService: { imageRepoAuth: [{ passwordBase64: "********" }] } } },
    ],
  ])("a bad %s is refused", async (path, fields) => {
    const body = { metadata: { name: "bad" }, spec: {}, ...fields };
    expect((await caller(url, TOKEN)("POST", "/manifests", { body })).body).toMatchObject({
      status: 422,
      errors: [{ path }],
    });
  });
});

describe("where a cluster can go", () => {
  test("is as the manual shows it, online and offline", async () => {
    await Promise.all([installEdge("manual"), installEdge("other")]);
    const client = clientIn("manual");
    await client.apply(blockWith(PAGE, "kind: Manifest"));
    const [command = "", ...shown] = blockWith(PAGE, "get versions").split("\n");
    const { stdout, stderr } = await cli(...command.split(" ").slice(2), "-n", "manual");
    expect(stderr + stdout).toBe(shown.join("\n"));
    expect((await clientIn("other").clusters.versions("edge-1")).items.at(-1)?.version).toBe("1.33.5");

    await client.apply(blockWith(PAGE, "kind: LocalArtifactSet"));
    const { items, installers } = await client.clusters.versions("edge-1");
    expect(items.slice(-2)).toMatchObject([
      { version: "1.34.2", isReachable: false, reason: "VersionNotHeld" },
      { version: "1.34.3", isReachable: true },
    ]);
    expect(installers).toMatchObject([
      { name: OWN, isOwn: true, isOffline: false },
      { manifest: "manifest-2.30-f4ccdb5", kubeVersions: ["1.34.3"], isOffline: true },
    ]);
  });

  test("is where a change takes it, with a Manifest of the same apply", async () => {
    await installEdge("planned");
    const change = {
      kind: "ClusterChange",
      metadata: { name: "up" },
      spec: { cluster: "edge-1", kubeVersion: "1.34.3" },
    };
    const client = clientIn("planned");
    await expect(client.apply([change])).rejects.toThrow("offers Kubernetes 1.34.3");
    await client.apply(`${JSON.stringify(change)}\n---\n${blockWith(PAGE, "kind: Manifest")}`);
    const { stages } = (await caller(url, TOKEN)("GET", "/namespaces/planned/changes/up")).body.status;
    const hops = (await client.clusters.versions("edge-1")).items.at(-1)?.hops ?? [];
    const planned = stages.filter(({ type }) => type === "Upgrade").map(({ version, image }) => [version, image]);
    expect(planned).toEqual([
      ["1.33.5", undefined],
      ["1.34.3", `${REPOSITORY}:2.30-f4ccdb5`],
    ]);
    expect(hops.map(({ version, image }) => [version, image])).toEqual(planned);
  });

  test("is told from what was observed, while the definition's sources are out of reach", async () => {
    const cluster = { namespace: "adopted", name: "edge-1" };
    await installEdge(cluster.namespace);
    const node = (name: string, version: string, host?: string) => ({ name, version, host, roles: [], addresses: [] });
    const nodes = [node("a", "v1.33.4", "node1"), node("b", "v1.32.3", "node2"), node("stranger", "v1.34.0")];
    const spec = { inventory: null, hostsConfRef: { namespace: "kubean-system", name: "hosts" } };
    await clientIn(cluster.namespace).apply([{ kind: "Cluster", metadata: cluster, spec }]);
    await service.engine.store.transact(async (tx) =>
      tx.writeCell(keys.observation(cluster), { nodes, apiVersion: "v1.33.4" }),
    );
    const { running, items } = await clientIn(cluster.namespace).clusters.versions("edge-1");
    expect(running).toEqual(["1.32.3", "1.33.4"]);
    expect(items.map(({ reason, hops }) => reason ?? hops.length)).toEqual(["VersionDowngraded", 1, 1]);
  });
});
