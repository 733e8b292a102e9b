import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Client } from "../../src/client/index.ts";
import type { Service } from "../../src/service/service.ts";
import { folderOf } from "../support/folder.ts";
import { openInProcess, serveInProcess } from "../support/in-process.ts";
import { hasAnsible } from "../support/needs.ts";

const TOKEN = "a".repeat(40);
let service: Service;
let client: Client;
let viewer: Client;
beforeAll(async () => {
  service = await openInProcess({});
  const { url } = await serveInProcess(service, TOKEN);
  client = new Client({ url, token: TOKEN });
  viewer = new Client({ url, token: (await client.tokens.create({ spec: { role: "viewer" } })).status.token });
});
afterAll(() => service.shutdown.run());

const encoded = (files: Record<string, string | Buffer>) =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [path, Buffer.from(content).toString("base64")]));

describe("importing a cluster", () => {
  test.each([
    ["utf16", { hosts: Buffer.from("\uFEFF[all]\r\nnode1\r\n", "utf16le") }, []],
    [
      "folder",
      {
        "hosts.yaml": "all: {hosts: {node1: }}",
        "artifacts/admin.conf": "x",
        "credentials/a.creds": "x",
        "files/a.bin": Buffer.from([0, 255]),
      },
      [/artifacts\/admin.conf/],
    ],
    [
      "kubekey",
      {
        hosts:
          "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n  hosts:\n    node1: {connector: {host: 192.0.2.1}}\n",
      },
      [],
    ],
    [
      "kubean",
      {
        "cluster.yml":
          "apiVersion: kubean.io/v1alpha1\nkind: Cluster\nmetadata: {name: other}\nspec: {hostsConfRef: {namespace: kubean-system, name: h}}\n",
        "hosts.yml":
          'kind: ConfigMap\nmetadata: {namespace: kubean-system, name: h}\ndata: {hosts.yml: "all: {hosts: {node1: }}"}\n',
        "reset.yml": "kind: ClusterOperation\nspec: {cluster: other, actionType: playbook, action: reset.yml}\n",
      },
      [/Left out.*ClusterOperation/],
    ],
  ])("takes the sample %s, and runs nothing", async (name, files, warnings) => {
    const body = { files: encoded(files) };
    const checked = await client.clusters.import(name, body, { dryRun: true });
    expect(checked).toMatchObject({ hosts: ["node1"], warnings: warnings.map((each) => expect.stringMatching(each)) });
    await expect(client.clusters.get(name)).rejects.toMatchObject({ status: 404 });
    expect(await client.clusters.import(name, body)).toEqual(checked);
    expect((await client.clusters.get(name)).status.operations).toBe(0);
  });

  test("puts sources that name no namespace in the cluster's", async () => {
    const own = client.inNamespace("imported");
    const files = encoded({
      "cluster.yml": "kind: Cluster\nspec: {hostsConfRef: {name: beside}}\n",
      "hosts.yml": 'kind: ConfigMap\nmetadata: {name: beside}\ndata: {hosts.yml: "all: {hosts: {node1: }}"}\n',
    });
    expect(await own.clusters.import("beside", { files })).toMatchObject({ hosts: ["node1"] });
    expect((await own.configMaps.get("beside")).metadata.namespace).toBe("imported");
  });

  test("replaces neither a cluster nor a Secret", async () => {
    await client.clusters.create({ metadata: { name: "known" } });
    await client.secrets.create({ metadata: { name: "new-ansible-vault" }, stringData: { password: "theirs" } });
    await expect(client.clusters.import("known", { files: {} })).rejects.toMatchObject({ status: 409 });
    await expect(client.clusters.import("new", { files: {}, vaultPassword: "ours" })).rejects.toThrow(
      'Secret "new-ansible-vault"',
    );
    await expect(client.clusters.get("new")).rejects.toMatchObject({ status: 404 });
  });

  test.each([
    [{ "a.ini": "node1", "b.ini": "node2" }, /several inventories.*Leave out all but one/],
    [{ hosts: "#!/usr/bin/env python3" }, /is a script/],
    [{ "group_vars/all.yml": "a: 1" }, /no hosts file/],
    [{ hosts: "node1", "../outside": "x" }, /must be a path within|hidden/],
  ])("refuses %j", async (files, reason) => {
    const answer = await client.clusters
      .import("refused", { files: encoded(files) }, { dryRun: true })
      .then(({ warnings }) => warnings.join(), String);
    expect(answer).toMatch(reason);
  });
});

describe("overridden variables", () => {
  const inventory =
    "one a=host-line b=host-line\ntwo\n[edge]\none\n[all:vars]\nb=all-inline\nc=all-inline\n[edge:vars]\nc=edge-inline\n";
  const inventoryFiles = {
    "group_vars/all/main.yml": "c: all-file\nd: all-file\ndb_password: first-secret\n",
    "group_vars/all.yml": "hidden: true\n",
    "group_vars/edge.yml": "d: edge-file\n",
    "host_vars/one.yml": "a: host-file\n",
  };
  beforeAll(async () => {
    await client.secrets.create({ metadata: { name: "vars" }, stringData: { e: "third-secret" } });
    const spec = {
      inventory,
      inventoryFiles,
      vars: { db_password: "second-secret", e: 1 },
      varsFrom: [{ secretRef: { name: "vars" } }],
    };
    await client.clusters.create({ metadata: { name: "layered" }, spec });
  });

  test("name the place that loses and the place that wins, and show no secret", async () => {
    const { items, unusedFiles } = await client.clusters.overrides("layered");
    const placeOf = ({ path, group, host, source }) => path ?? group ?? host ?? source;
    expect(
      items
        .map(({ name, loser, winner, hosts }) => `${name}: ${placeOf(loser)} < ${placeOf(winner)} on ${hosts.join()}`)
        .sort(),
    ).toEqual([
      "a: one < host_vars/one.yml on one",
      "b: all < one on one",
      "c: all < group_vars/all/main.yml on one,two",
      "c: edge < group_vars/all/main.yml on one",
      "d: group_vars/all/main.yml < group_vars/edge.yml on one",
      "db_password: group_vars/all/main.yml < vars on one,two",
      "e: vars < varsFrom on one,two",
    ]);
    expect(unusedFiles).toEqual(["group_vars/all.yml"]);
    expect(JSON.stringify(items)).not.toContain("-secret");
    expect(JSON.stringify(await viewer.clusters.overrides("layered"))).not.toMatch(/-secret|all-file/);
  });

  test("count the groups that Kubespray makes as it runs", async () => {
    const inventoryFiles = { "group_vars/k8s_cluster/k8s-cluster.yml": "kube_network_plugin: calico\n" };
    const spec = { inventory: "[kube_node]\nnode1\n[all:vars]\nkube_network_plugin=cilium\n", inventoryFiles };
    await client.clusters.create({ metadata: { name: "sprayed" }, spec });
    expect(await client.clusters.overrides("sprayed")).toMatchObject({
      items: [{ winner: { value: "calico" } }],
      unusedFiles: [],
    });
  });

  test.skipIf(!hasAnsible)("have the winners that ansible-inventory has", async () => {
    const folder = folderOf({ "hosts.ini": inventory, ...inventoryFiles });
    const { stdout } = spawnSync("ansible-inventory", ["-i", join(folder, "hosts.ini"), "--host", "one"], {
      encoding: "utf8",
    });
    const { a, b, c, d, hidden } = JSON.parse(stdout);
    const winners = (await client.clusters.overrides("layered")).items.map(({ name, winner }) => [name, winner.value]);
    expect(Object.fromEntries(winners)).toMatchObject({ a, b, c, d });
    expect(hidden).toBeUndefined();
  });
});
