// The judge is ansible-inventory on the folder, and what an attempt finds beside its inventory.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { folderOf, sharedFolderOf } from "../support/folder.ts";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, shell } from "../support/rig.ts";

const QUIET = { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] } as const;
const listOf = (path: string, ...more: string[]) =>
  execFileSync("ansible-inventory", ["-i", path, "--list", ...more], QUIET);

const SEVERAL = {
  "hosts.yml": `all:
  vars: {tier: first, ratio: 1.0, mode: 0644, day: 2027-01-02, raw: !unsafe "{{ x }}", big: 12345678901234567890}
  hosts: {lone: }
kube_control_plane:
  hosts: {node2: {ansible_host: 192.0.2.2, rack: a}, node1: {ansible_password: "hunter2"}}
`,
  "workers.yml": "kube_node:\n  hosts: {'w[1:2]': , node2: {rack: b}, lone: }\nall: {vars: {tier: second}}\n",
  "zones/edge": "[zone:children]\nkube_node\n[zone:vars]\nsize=[1, 2]\n[edge]\ne1:2222 on=True\n",
  "group_vars/zone.yml": "failregex: '^Failed from <HOST>$'\n",
  "host_vars/fe80::1 a+b.yml": "a: 1\n",
  "README.md": "# Hosts\n",
};

const TOML = `[all.vars]
ratio = 1.0
[cluster]
children = ["web"]
[web.hosts]
w2 = { ansible_host = "192.0.2.2", ansible_port = 2222 }
w1 = {}
[web.vars]
tags = ["a", "b"]
`;

export function importedFolders(current: () => Rig): void {
  let rig: Rig;
  beforeAll(() => {
    rig = current();
  });

  const importing = (path: string, name: string, ...more: string[]) =>
    rig.service.cli(["import", path, "--name", name, ...more]);

  /** In a form that no mask catches. */
  async function outputOf(cluster: string, command: string) {
    const { metadata } = await rig.service.client.operations.create({
      spec: { cluster, ...shell(`cd "$CONF_DIR"; { ${command}; } | od -An -v -tx1`) },
    });
    await rig.ended(metadata.name);
    return Buffer.from((await rig.output(metadata.name, "?follow=true")).replace(/\s/g, ""), "hex").toString();
  }

  const listedBy = (cluster: string) => outputOf(cluster, "ansible-inventory -i hosts.[yi]?? --list 2>/dev/null");

  describe.skipIf(!hasAnsible)("an inventory means what it means to Ansible", () => {
    const original = sharedFolderOf(SEVERAL);
    let several: string;
    beforeAll(() => {
      several = listOf(original);
    });

    test("in several files", async () => {
      const folder = folderOf({ ...SEVERAL, "stale.ini": "[kube_node]\nold\n" });
      expect(await importing(folder, "several")).toMatchObject({
        code: 0,
        stderr: expect.stringContaining("stale.ini is left out"),
      });
      expect(await listedBy("several")).toBe(several);
    });

    test.for([["--list"], ["--export"]])("as the JSON of %s, through the CLI and the API", async ([flag]) => {
      const name = flag.slice(2);
      const input = flag === "--list" ? several : listOf(original, flag);
      expect(await rig.service.cli(["import", "-", "--name", name], { input })).toMatchObject({ code: 0 });
      expect(await listedBy(name)).toBe(several);
      await rig.cluster(`${name}-api`, { inventory: input });
      expect(await outputOf(`${name}-api`, "cat hosts.yml")).toBe(await outputOf(name, "cat hosts.yml"));
    });

    test("as TOML", async () => {
      const path = join(folderOf({ "hosts.toml": TOML }), "hosts.toml");
      // Before 2.15, Ansible tries its INI plugin first, and keeps the groups that it misread.
      const env = { ...process.env, ANSIBLE_INVENTORY_ENABLED: "toml" };
      const listed = execFileSync("ansible-inventory", ["-i", path, "--list"], { ...QUIET, env });
      expect(await importing(path, "toml")).toMatchObject({ code: 0 });
      expect(await listedBy("toml")).toBe(listed);
    });
  });

  describe("an import", () => {
    const HOSTS = { "inventory.ini": "[all]\nnode1\n" };

    test.for([
      ["patches/", "folder", ""],
      ["patches/", "file", "inventory.ini"],
    ])("brings %s and the other files of a %s, byte for byte", async ([, name, file]) => {
      const files = {
        "patches/kube-apiserver+merge.yaml": "metadata: {labels: {a: b}}",
        "files/ca.crt": "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n",
        "files/a b/é $(x)'%\\n.bin": Buffer.from([0, 255, 254, 10]),
      };
      const folder = folderOf({ ...HOSTS, ...files, "credentials/kube_encrypt_token.creds": "kept-token\n" });
      expect(await importing(join(folder, file), name)).toMatchObject({ code: 0, stderr: "" });
      const sums = await outputOf(name, "find files patches -type f -print0 | sort -z | xargs -0 sha256sum -z");
      const wanted = Object.entries(files).map(
        ([path, bytes]) => `${createHash("sha256").update(bytes).digest("hex")}  ${path}`,
      );
      expect(sums.split("\0").slice(0, -1).sort()).toEqual(wanted.sort());
      expect((await importing(join(folder, file), name)).stdout).toContain("unchanged");
    });

    test("brings a script that can be run, and an inventory that cannot", async () => {
      const folder = folderOf({ ...HOSTS, "files/token.sh": "#!/bin/sh\necho ran\n" });
      expect(await importing(folder, "scripts")).toMatchObject({ code: 0 });
      await rig.patch("/clusters/scripts", { spec: { inventory: "#!note\nnode1\n" } });
      expect(await outputOf("scripts", "files/token.sh; [ -x hosts.ini ] || echo data")).toBe("ran\ndata\n");
    });

    test("keeps credentials/, shows it to nobody, and replaces it only by force", async () => {
      const folder = folderOf({ ...HOSTS, "credentials/token.creds": "first-token\n" });
      await importing(folder, "kept");
      const { text, body } = await rig.call("GET", "/clusters/kept");
      expect([body.status.credentials.files, text.includes("first-token")]).toEqual([["token.creds"], false]);
      writeFileSync(join(folder, "credentials/token.creds"), "second-token\n");
      expect(await importing(folder, "kept")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("token.creds: differs"),
      });
      expect((await importing(folder, "kept", "--force")).stdout).toContain("configured");
    });

    test.for([
      ["cloud.py", "#!/usr/bin/env python3\nimport sys; assert '--list' in sys.argv\n"],
      ["prod.aws_ec2.yml", "plugin: amazon.aws.aws_ec2\nregions: [eu-west-1]\n"],
    ])("of %s gives the command that converts it", async ([name, text]) => {
      const folder = folderOf({ [name]: text });
      chmodSync(join(folder, name), 0o755);
      for (const path of [folder, join(folder, name)]) {
        expect((await importing(path, "dynamic")).stderr).toContain(
          `ansible-inventory -i ${path} --list --export | clusterops import -`,
        );
      }
    });

    test("names a fault by the file that has it, and a key's path that would beat the cluster's key", async () => {
      const broken = folderOf({ "hosts.yml": "all: {hosts: {a: }}\n", "workers.yml": "w:\n  hosts:\n    - b\n" });
      expect((await importing(broken, "broken")).stderr).toContain("workers.yml:2: The hosts of the group");
      const laptop = folderOf({
        ...HOSTS,
        "host_vars/node1.yml": "a: 1\nansible_ssh_private_key_file: /Users/me/.ssh/id\n",
      });
      expect((await importing(laptop, "laptop")).stderr).toMatch(
        /node1.yml:2: ansible_ssh_private_key_file .* beats the cluster's key/,
      );
    });

    test("converts the Cluster of KubeKey 3", async () => {
      const text = `apiVersion: kubekey.kubesphere.io/v1alpha2
kind: Cluster
metadata: {name: sample}
spec:
  hosts:
    - {name: node1, address: 192.0.2.1, internalAddress: 10.0.0.1, user: ubuntu, password: 012345}
    - {name: node2, address: 192.0.2.2, port: 2222, labels: {disk: ssd}}
  roleGroups: {etcd: [node1], control-plane: [node1], worker: ["node[1:2]"]}
  controlPlaneEndpoint: {domain: lb.example, address: "", port: 6443}
  kubernetes: {version: v1.33.4}
  network: {plugin: calico, kubePodsCIDR: 10.233.64.0/18}
  addons: []
---
apiVersion: installer.kubesphere.io/v1alpha1
kind: ClusterConfiguration
`;
      const { stderr } = await importing(
        join(folderOf({ "config-sample.yaml": text }), "config-sample.yaml"),
        "kubekey",
      );
      expect(stderr).toContain("left out: controlPlaneEndpoint.domain, controlPlaneEndpoint.port.");
      expect(await rig.service.client.clusters.inventory("kubekey")).toMatchObject({
        hosts: {
          node1: { ansible_host: "192.0.2.1", ip: "10.0.0.1", ansible_user: "ubuntu" },
          node2: { ansible_port: 2222 },
        },
        groups: {
          kube_control_plane: { hosts: ["node1"] },
          etcd: { hosts: ["node1"] },
          kube_node: { hosts: ["node1", "node2"] },
        },
        vars: { kube_version: "1.33.4", kube_network_plugin: "calico", kube_pods_subnet: "10.233.64.0/18" },
      });
      expect(await outputOf("kubekey", "cat hosts.yml")).toContain('ansible_password: "012345"');
    });
  });

  describe("a write", () => {
    test.for(["hosts.yml", "group_vars.yml"])("of broken YAML to a ConfigMap's %s is refused", async (key) => {
      const body = { metadata: { name: "broken" }, data: { [key]: "all:\n  hosts: {a\n" } };
      const { status, text } = await rig.call("POST", "/configmaps", { body });
      expect([status, text]).toEqual([422, expect.stringContaining(`of ${key}: This is not valid YAML`)]);
    });

    test("by apply leaves the fields that no apply set, and removes those that one did", async () => {
      const manifest = (spec: object) => ({ kind: "Cluster", metadata: { name: "applied" }, spec });
      const folder = folderOf({ "cluster.json": JSON.stringify(manifest({ vars: { a: 1 } })), sk: "a key\n" });
      await importing(join(folder, "cluster.json"), "applied", "--kubean-key-file", join(folder, "sk"));
      await rig.apply(manifest({ vars: { a: 1, b: 2 }, image: "spray:1" }));
      await rig.patch("/clusters/applied", {
        metadata: { labels: { tier: "edge" } },
        spec: { paused: true, vars: { c: 3 } },
      });
      await rig.apply(manifest({ vars: { a: 1 } }));
      const kept = { kubeanVaultRef: { name: "applied-kubean-vault" }, vars: { a: 1, c: 3 } };
      const { metadata, spec } = await rig.service.client.clusters.get("applied");
      expect([metadata.labels, spec]).toEqual([{ tier: "edge" }, { ...kept, paused: true }]);
      await rig.apply(manifest({ vars: { a: 1 }, paused: null }));
      expect((await rig.service.client.clusters.get("applied")).spec).toEqual(kept);
    });
  });
}
