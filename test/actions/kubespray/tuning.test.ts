// Real Ansible, on an installer that has its downloads where Kubespray does.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { removeFolder, sharedFolderOf } from "../../support/folder.ts";
import { hasAnsible } from "../../support/needs.ts";
import { type Rig, shell, startRig } from "../../support/rig.ts";

const DEFAULTS = `
kube_version: 1.33.4
channel: stable
datastore: kdd
mirror: default
flavour: plain
image_arch: "{{ ansible_architecture | default('unknown') }}"
downloads:
  shared: {url: "{{ mirror }}/{{ kube_version }}/{{ image_arch }}", enabled: "{{ kube_version is defined }}"}
  by_host: {url: "{{ flavour }}"}
  set_later: {url: "{{ datastore }}"}
  by_role: {url: "{{ channel }}"}
  looked_up: {url: "{{ lookup('vars', 'datastore') }}"}
  braces: {url: "{{ odd }}"}
download_defaults: {}
download_run_once: false
download_force_cache: false
download_container: true
download_validate_certs: true
kube_image_repo: registry
`;

const SHOW = `
- set_fact: {datastore: etcd}
- debug: {msg: "seen {{ inventory_hostname }} {{ downloads | to_json | b64encode }}"}
- debug: {msg: "given {{ lookup('file', lookup('env', 'AUTH_DIR') ~ '/precomputed/downloads.json', errors='ignore') | string | b64encode }}"}
`;

const INVENTORY = `[kube_control_plane]
one
[etcd]
one
[kube_node]
two flavour=spicy
[all:vars]
ansible_connection=local
ansible_become=false
ansible_pipelining=true
ansible_python_interpreter={{ ansible_playbook_python }}
`;

/** Of the facts, the downloads need only the architecture. */
const CLUSTER = `
- {hosts: all, gather_subset: ["!all", "!min", platform], tasks: [group_by: {key: k8s_cluster}]}
- {hosts: all, gather_facts: false, roles: [kubespray_defaults, show]}
`;

describe.skipIf(!hasAnsible).concurrent("what spares Kubespray work", () => {
  const installer = sharedFolderOf({
    "ansible.cfg": "[defaults]\nroles_path = roles\nfact_caching = jsonfile\nfact_caching_connection = /nowhere\n",
    "roles/kubespray_defaults/defaults/main/download.yml": DEFAULTS,
    "roles/show/defaults/main.yml": "channel: edge\n",
    "roles/show/tasks/main.yml": SHOW,
    "cluster.yml": CLUSTER,
    "facts.yml": "- {hosts: all, gather_facts: false, tasks: [set_fact: {word: '{{ said }}', cacheable: true}]}",
    "scale.yml": "- {hosts: all, gather_facts: false, tasks: [debug: {msg: 'one says {{ hostvars.one.word }}'}]}",
  });
  let rig: Rig;
  beforeAll(async () => {
    rig = await startRig("local", ["--installer-dir", installer]);
  });
  afterAll(() => rig.stop());

  async function logOf(name: string, spec: object, cluster: object = {}) {
    await rig.cluster(name, { inventory: INVENTORY, ...cluster });
    const status = await rig.run(name, { cluster: name, actionType: "playbook", ...spec });
    const log = await rig.log(name, "?follow=true");
    expect(status.phase, log).toBe("Succeeded");
    return log;
  }

  async function downloadsIn(name: string, vars: object) {
    const inventoryFiles = { "group_vars/k8s_cluster.yml": "mirror: ours\nodd: !unsafe '{{ text }}'\n" };
    const log = await logOf(name, { action: "cluster.yml", vars }, { inventoryFiles });
    const after = (words: string) => atob(new RegExp(`"${words} ([^"]*)"`).exec(log)?.[1] ?? "");
    return { seen: ["one", "two"].map((host) => JSON.parse(after(`seen ${host}`))), given: after("given") };
  }

  test("a playbook sees the same downloads, and only those that nothing can change are worked out before", async () => {
    const [tuned, plain] = await Promise.all([
      downloadsIn("tuned", { kube_version: "1.34.3" }),
      downloadsIn("plain", { kube_version: "1.34.3", clusterops_tuning: false }),
    ]);
    expect(plain.seen[1]).toMatchObject({
      by_host: { url: "spicy" },
      set_later: { url: "etcd" },
      by_role: { url: "edge" },
    });
    expect(plain.given).not.toContain("downloads");
    expect(tuned.seen).toEqual(plain.seen);
    expect(JSON.parse(tuned.given).downloads).toEqual({
      shared: { url: expect.stringMatching(/^ours\/1\.34\.3\/(?!unknown)\w+$/), enabled: true },
      by_host: { url: "{{ flavour }}" },
      set_later: { url: "{{ datastore }}" },
      by_role: { url: "{{ channel }}" },
      looked_up: { url: "{{ lookup('vars', 'datastore') }}" },
      braces: { url: "{{ odd }}" },
    });
  });

  test("a fact that a hook has cached counts for the downloads", async () => {
    const preHook = [
      shell(`export ANSIBLE_CACHE_PLUGIN_CONNECTION=$PWD/cache
ansible all -i "$CONF_DIR/hosts.ini" -m set_fact -a 'cacheable=true mirror=cached'`),
    ];
    const vars = { odd: "" };
    const log = await logOf("cached", { action: "cluster.yml", vars, preHook });
    expect(atob(/"seen one ([^"]*)"/.exec(log)?.[1] ?? "")).toContain("cached/1.33.4");
  });

  test("a limited run leaves the facts that it gathered, and another takes them", async () => {
    const limited = { action: "scale.yml", extraArgs: "-l two" };
    const untuned = { clusterops_tuning: false };
    await logOf("gathers", { ...limited, vars: { ...untuned, said: "first", clusterops_keep_facts: true } });
    const artifacts = [{ operation: "gathers", path: "clusterops-facts.tar.gz" }];
    expect(await logOf("takes", { ...limited, vars: { ...untuned, said: "second" }, artifacts })).toContain(
      "one says first",
    );
  });

  test("a prefetch downloads what a host lacks and can be verified, and passes whatever fails", async ({
    onTestFinished,
  }) => {
    const server = createServer(({ url }, response) => response.writeHead(url === "/gone" ? 404 : 200).end("bytes"));
    await once(server.listen(0, "127.0.0.1"), "listening");
    // The machine's own disk may be too full for a prefetch.
    const folder = mkdtempSync("/dev/shm/clusterops-");
    onTestFinished(() => removeFolder(folder).finally(() => server.close()));
    const checksum = `sha256:${createHash("sha256").update("bytes").digest("hex")}`;
    const url = (name: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;
    const file = (name: string, more = {}) => [
      name,
      { enabled: true, groups: ["kube_node"], url: url(name), dest: join(folder, "files", name), checksum, ...more },
    ];
    const downloads = Object.fromEntries([
      file("gone"),
      file("wanted"),
      file("disabled", { enabled: false }),
      file("for-others", { groups: ["etcd"] }),
      file("unverifiable", { checksum: "" }),
      file("corrupt", { checksum: `sha256:${"0".repeat(64)}` }),
      file("image", { container: true, repo: "registry/pause", tag: "3" }),
    ]);
    const image_pull_command = `sh -c 'echo "$0" >>${folder}/pulled'`;
    const vars = { downloads, image_pull_command, local_release_dir: folder, containerd_storage_dir: folder };
    await logOf("prefetch", { actionType: "lifecycle", action: "prefetch", lifecycle: { hosts: ["two"] }, vars });
    expect(readdirSync(join(folder, "files"))).toEqual(["wanted"]);
    expect(readFileSync(join(folder, "pulled"), "utf8")).toBe("registry/kube-proxy:v1.33.4\nregistry/pause:3\n");
  });
});
