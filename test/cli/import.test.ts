import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { readPath } from "../../src/cli/import/read-path.ts";
import { readInventory } from "../../src/clusters/inventory/read.ts";
import { resolveInventory } from "../../src/clusters/inventory/resolve.ts";
import { folderOf } from "../support/folder.ts";
import { type Rig, startRig } from "../support/rig.ts";
import type { TestService } from "../support/service.ts";
import { importedFolders } from "./import-folder.ts";

let rig: Rig;
let service: TestService;
beforeAll(async () => {
  rig = await startRig("local");
  service = rig.service;
});
afterAll(() => rig.stop());

const importAs = (name: string, path: string) => service.cli(["import", path, "--name", name]);

const INI = "[kube_node]\nnode1 ansible_host=192.0.2.1\n";

const KUBEKEY = `apiVersion: kubekey.kubesphere.io/v1
kind: Inventory
metadata: {name: default}
spec:
  hosts:
    zeta:
      connector: {type: ssh, host: 192.0.2.1, port: 2222, user: ops, password: 012345}
      internal_ipv4: 192.0.2.11
    10:
      connector: {password: "a{{b", private_key: /root/.ssh/id_rsa, private_key_content: KEY-TEXT}
  groups:
    k8s_cluster: {groups: [kube_worker]}
    kube_worker:
      hosts:
        - 10
        - zeta
      vars: {zone: "on"}
  vars: {zone: none}
`;

const KUBEAN = {
  "Cluster.yml":
    "apiVersion: kubean.io/v1alpha1\nkind: Cluster\nmetadata: {name: old}\nspec:\n  hostsConfRef: {namespace: kubean-system, name: hosts}\n",
  "hosts.yml":
    "kind: ConfigMap\nmetadata: {namespace: kubean-system, name: hosts}\ndata:\n  hosts.yml: |\n    all: {hosts: {n1: }}\n",
  "Reset.yml": "kind: ClusterOperation\nmetadata: {name: reset}\nspec: {cluster: old, actionType: shell, action: ls}\n",
};

describe("import", () => {
  it("stores an SSH key and a kubeconfig, in place of KubeKey's key, and adds to the labels", async () => {
    const folder = folderOf({
      "inventory.yaml": KUBEKEY,
      id: "-----BEGIN OPENSSH PRIVATE KEY-----\r\nb3du\r\n-----END OPENSSH PRIVATE KEY-----\r\n",
      "id.pub": "ssh-ed25519 AAAA\n",
      config: "kind: Config\n",
    });
    const run = (flags: string) =>
      service.cli(["import", folder, "--name", "keyed", ...flags.replaceAll("DIR", folder).split(" ")]);
    expect((await run("--ssh-key-file DIR/id.pub")).stderr).toContain("id.pub holds no private key");
    expect((await run("--ssh-key-file DIR")).stderr).toBe(`error: ${folder} is a folder. Give a file.\n`);
    expect((await run("--ssh-key-file - --kubeconfig-file -")).stderr).toContain("Only one file can come from stdin.");
    await run("--label tier=edge");
    expect((await run("--label zone=a --ssh-key-file DIR/id --kubeconfig-file DIR/config")).stdout).toBe(
      "secret/keyed-ssh configured\nsecret/keyed-kubeconfig created\ncluster/keyed configured\n",
    );
    expect(await service.client.clusters.get("keyed")).toMatchObject({
      metadata: { labels: { tier: "edge", zone: "a" } },
      spec: { sshAuthRef: { name: "keyed-ssh" }, kubeconfRef: { name: "keyed-kubeconfig" } },
    });
  });

  it("takes a Kubespray folder unflattened, and later replaces only the inventory", async () => {
    const shared = folderOf({
      "all/all.yml": "# Mine\nansible_user: ops\n",
      "all/README.md": "- a",
      "all/.a.swp": "[",
    });
    const folder = folderOf({ "inventory.ini": INI, "host_vars/node1.yml": "a: 1\n", "credentials/key": "" });
    symlinkSync(shared, join(folder, "group_vars"));
    expect(await importAs("spray", folder)).toMatchObject({
      stdout: "cluster/spray created\n",
      stderr: expect.stringContaining(".a.swp is left out"),
    });
    const { spec } = await service.client.clusters.patch("spray", { spec: { vars: { db_password: "hunter2" } } });
    expect(spec.inventoryFiles).toEqual({
      "group_vars/all/README.md": "- a",
      "group_vars/all/all.yml": "# Mine\nansible_user: ops\n",
      "host_vars/node1.yml": "a: 1\n",
    });
    expect((await importAs("spray", folder)).stdout).toBe("cluster/spray unchanged\n");
    await service.cli(["import", "-", "--name", "spray"], { input: "other\n" });
    expect((await service.client.clusters.get("spray")).spec).toEqual({ inventory: "other\n", vars: spec.vars });
  });

  it("names the file and line of each fault, and stores nothing", async () => {
    const folder = folderOf({ "hosts.ini": "[a]\nn1 ip=<IP1>\n", "group_vars/all.yml": "a: 1\n\tb: 2\n" });
    const { code, stderr } = await importAs("bad", folder);
    expect(code).toBe(1);
    expect(stderr).toMatch(/hosts.ini:2: <IP1> is a placeholder.*\n.*group_vars\/all.yml:2: .*tab/);
    expect((await service.call("GET", "/clusters/bad")).status).toBe(404);
  });

  it("takes kubean's manifests under the new name, and runs nothing", async () => {
    expect((await importAs("renamed", folderOf(KUBEAN))).stderr).toContain("ClusterOperation/reset is left out");
    expect(await service.client.clusters.allHosts("renamed")).toMatchObject([{ name: "n1" }]);
    expect((await service.client.operations.list()).totalItems).toBe(0);
    const broken = folderOf({ ...KUBEAN, "Cluster.yml": `${KUBEAN["Cluster.yml"]}  pased: true\n` });
    expect((await importAs("renamed", broken)).stderr).toContain("Cluster.yml:6: spec.pased: is not a field");

    const scaled = await importAs("renamed", folderOf({ "hosts.yml": KUBEAN["hosts.yml"].replace("n1:", "n2:") }));
    expect(scaled.stderr).toContain("hold no Cluster");
    expect(await service.client.clusters.allHosts("renamed")).toMatchObject([{ name: "n2" }]);
  });

  it("takes KubeKey's Inventory, with its key as a Secret", async () => {
    const { stdout, stderr } = await importAs("kk", folderOf({ "inventory.yaml": KUBEKEY }));
    expect(stdout).toBe("secret/kk-ssh created\ncluster/kk created\n");
    expect(stderr).toContain("inventory.yaml:10: private_key is a path");
    expect(await service.client.clusters.allHosts("kk", { fieldSelector: "group=kube_node" })).toMatchObject([
      { name: "zeta", address: "192.0.2.1", port: 2222, user: "ops", ipv4: "192.0.2.11", variables: { zone: "on" } },
      { name: "10", groups: expect.arrayContaining([{ name: "k8s_cluster", index: 0 }]) },
    ]);
  });
});

importedFolders(() => rig);

describe("reading what is imported", () => {
  const read = async (contents: string | Buffer) =>
    (await readPath(join(folderOf({ file: contents }), "file"), { cluster: "c" })).spec;

  it("keeps KubeKey's passwords as they were written", async () => {
    const { inventory = "" } = (await read(KUBEKEY)) ?? {};
    const resolved = resolveInventory(readInventory(inventory));
    const passwords = resolved.hosts.map((host) => resolved.variableOf(host, "ansible_password"));
    expect(passwords).toEqual(["012345", "a{{b"]);
    expect(inventory).toContain('!unsafe "a{{b"');
    expect(inventory).not.toMatch(/KEY-TEXT|id_rsa/);
  });

  it.each([INI, KUBEKEY])("reads a file from Windows like the clean one, case %#", async (text) => {
    const saved = `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    expect(await read(saved)).toEqual(await read(text));
    expect(await read(Buffer.from(saved, "utf16le"))).toEqual(await read(text));
  });

  it.each([
    ["spaces at the ends of YAML's lines", "all:  \n  hosts: \n  \n    n1: {ip: 192.0.2.1}  \n"],
    ["comments around a document's marks", "# mine\n---\nall:\n  hosts:\n    n1: {ip: 192.0.2.1} # first\n...\n"],
    ["spaces and tabs around INI's lines", "  [all] \n \n\tn1  ip=192.0.2.1\t\n"],
  ])("bears with %s", async (_, text) => {
    const resolved = resolveInventory(readInventory((await read(text))?.inventory ?? ""));
    expect(resolved.hosts.map((host) => [host, resolved.variableOf(host, "ip")])).toEqual([["n1", "192.0.2.1"]]);
  });

  it("does not take a variable called kind for a manifest", async () => {
    const inventory = "all:\n  vars:\n    kind: Cluster\n";
    expect(await read(inventory)).toEqual({ inventory });
  });

  it.each([
    ["- zeta", "- zetta", 'file:16: The group "kube_worker" holds "zetta", which is not in spec.hosts. Did you mean'],
    ["groups: [kube_worker]", "groups: [nope]", 'file:12: The group "k8s_cluster" holds "nope"'],
    ["user: ops", "private_key_content: OTHER", "file:10: This private key differs"],
    ["user: ops", "usr: ops", 'file:7: "usr" is not a field'],
    ["192.0.2.11", "<IP1>", "file:8: <IP1> is a placeholder"],
  ])("refuses KubeKey's %s as %s", async (before, after, message) => {
    await expect(read(KUBEKEY.replace(before, after))).rejects.toThrow(message);
  });

  it.each([
    [{ "prod.ini": "a", "staging.ini": "b" }, "several inventories"],
    [{ "notes.yml": "a: 1" }, "no manifests, and no inventory"],
    [{ "Reset.yml": KUBEAN["Reset.yml"] }, "hold only operations"],
    [{ "hosts.ini": "\r\n" }, "hosts.ini is empty"],
    [{ "inventory.yaml": KUBEKEY.replace("Inventory", "INVENTORY") }, 'exactly one "Inventory" or "Cluster"'],
    [{ "inventory.yaml": KUBEKEY, "old.yaml": KUBEKEY }, "old.yaml both list hosts"],
    [{ "a.yml": KUBEAN["Cluster.yml"], "b.yml": KUBEAN["Cluster.yml"] }, "hold 2 Clusters"],
    [{ "hosts.yml": KUBEAN["hosts.yml"].replace("n1: ", "n1: {ip: <IP1>}") }, "hosts.yml:5: <IP1> is a placeholder"],
  ])("refuses the folder %j", async (files, message) => {
    await expect(readPath(folderOf(files), { cluster: "c" })).rejects.toThrow(message);
  });

  it("warns of a comment that Ansible takes as part of a value, and names a Markdown fence", async () => {
    const vars = "[all:vars]\n# a=b # c\ncount=5 # fine\nword='a # b'\nuser=ops # not root\n";
    const { warnings } = await readPath(folderOf({ "hosts.ini": `node1 a=b # fine\n${vars}` }), { cluster: "c" });
    expect(warnings).toEqual([expect.stringContaining("hosts.ini:6: Ansible takes this comment")]);
    for (const text of [INI, "all:\n  hosts:\n"]) {
      const { faults } = readInventory(`\`\`\`\n${text}\`\`\`\n`);
      expect(faults).toEqual([{ line: 1, message: expect.stringContaining("Markdown fence") }]);
    }
  });
});
