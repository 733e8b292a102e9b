import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readFolder } from "../../src/clusters/inventory/read-folder.ts";
import { GIT_LOGIN, type GitServer, startGitServer } from "../support/git.ts";
import { hasAnsible, hasGit } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";

const read = (files: Record<string, string>, chosen?: string) =>
  readFolder(new Map(Object.entries(files).map(([path, text]) => [path, { content: Buffer.from(text) }])), chosen);

test("a folder's hosts files are merged, unless one is chosen", () => {
  const files = { "a.yml": "all: {hosts: {a1: }}", "b.yml": "all: {hosts: {b1: }}", "files/key": "\0" };
  expect(read(files).folder.inventory).toMatch(/a1[^]*b1/);
  expect(read(files, "b.yml").folder).toEqual({
    inventory: "all: {hosts: {b1: }}\n",
    inventoryFiles: {},
    inventoryBinaryFiles: { "files/key": "AA==" },
  });
});

test.each([
  [{ "README.md": "" }, "no hosts file"],
  [{ "a.ini": "a1", "b.ini": "b1" }, "Name one hosts file in inventoryGit.file"],
  [{ "aws.yml": "plugin: aws_ec2" }, "configures a plugin"],
  [{ hosts: "a1", "group_vars/all.yml": "a: [" }, "group_vars/all.yml"],
  [{ hosts: "a1 ansible_host=<IP1>" }, "line 1 of hosts"],
])("the folder %j is refused", (files, message) => expect(() => read(files)).toThrow(message));

describe.skipIf(!hasGit || !hasAnsible)("a cluster whose inventory is in Git", () => {
  const PASSWORD = "inventory-secret-Zq81";
  const hostsOf = (...names: string[]) =>
    `[kube_node]\n${names.map((name) => `${name} ansible_connection=local\n`).join("")}`;
  let [rig, server] = [] as unknown as [Rig, GitServer];
  let repository: Awaited<ReturnType<GitServer["repository"]>>;
  let first: string;
  const sourceOf = (path: string) => ({ url: repository.url, path, secretRef: { name: "login" } });
  const hosts = async () => {
    const { body, headers } = await rig.call("GET", "/clusters/edge/hosts");
    return { names: body.items.map(({ name }: { name: string }) => name), body, headers };
  };
  const script = { cluster: "edge", ...shell("true") };
  const planOf = (spec: object) => rig.service.client.operations.plan({ spec } as never);

  beforeAll(async () => {
    [rig, server] = await Promise.all([startRig("local"), startGitServer()]);
    repository = await server.repository("private-fleet");
    mkdirSync(join(repository.folder, "sites/edge"), { recursive: true });
    symlinkSync("../shared", join(repository.folder, "sites/edge/group_vars"));
    first = await repository.push({
      "sites/edge/inventory.ini": hostsOf("node1"),
      "sites/edge/host_vars/node1.yml": `db_password: ${PASSWORD}\n`,
      "sites/edge/files/motd": "welcome",
      "sites/edge/credentials/kubeadm_certificate_key.creds": "kept-key-Vb33",
      "sites/shared/all.yml": "region: north\n",
    });
    await rig.apply(
      { kind: "Secret", metadata: { name: "login" }, stringData: GIT_LOGIN },
      { kind: "Cluster", metadata: { name: "edge" }, spec: { inventoryGit: sourceOf("sites/edge") } },
    );
  });
  afterAll(() => Promise.all([rig?.stop(), server?.stop()]));

  test("a playbook gets the folder as it was at submission, and its secrets are masked", async () => {
    const msg =
      "{{ inventory_hostname }} {{ region }} {{ db_password }} {{ lookup('file', inventory_dir ~ '/files/motd') }}";
    await rig.configMap("show", {
      "show.yml": JSON.stringify([{ hosts: "all", gather_facts: false, tasks: [{ debug: { msg } }] }]),
    });
    await rig.patch("/clusters/edge", { spec: { paused: true } });
    const source = { actionSource: "configmap", actionSourceRef: { name: "show" } };
    await rig.submit("show", { cluster: "edge", actionType: "playbook", action: "show.yml", ...source });
    const second = await repository.push({ "sites/edge/inventory.ini": hostsOf("node1", "node2") });
    const listed = await hosts();
    expect(listed.names).toEqual(["node1", "node2"]);
    expect(listed.body.items[0].variables).toMatchObject({ region: "north", db_password: "********" });
    await rig.patch("/clusters/edge", { spec: { paused: false } });

    expect(await rig.ended("show")).toMatchObject({
      phase: "Succeeded",
      inventoryCommit: first,
      changes: ["inventory"],
    });
    expect((await rig.log("show")).match(/"msg": .*/g)).toEqual(['"msg": "node1 north ******** welcome"']);
    expect((await rig.call("GET", "/clusters/edge")).body.status).toMatchObject({
      inventoryGit: { commit: second },
      credentials: { files: ["kubeadm_certificate_key.creds"] },
    });
    for (const path of ["/clusters", "/clusters/edge/inventory", "/operations/show/changes"]) {
      const { status, text } = await rig.call("GET", path);
      expect([status, text.includes(PASSWORD)]).toEqual([200, false]);
    }
  });

  test("only its own files change the digest, so only they start a run that waits for a change", async () => {
    const repeat = async () =>
      (await rig.call("POST", "/operations?onlyIfChanged=true", { body: { spec: script } })).status;
    await rig.run("once", script);
    await repository.push({ "sites/other/hosts": "node9" });
    expect(await repeat()).toBe(200);
    await repository.push({ "sites/shared/all.yml": "region: south\n" });
    expect(await repeat()).toBe(202);
  });

  test("the guard rails read it", async () => {
    const spec = { cluster: "edge", actionType: "playbook", action: "remove-node.yml", extraArgs: "-e node=nod2" };
    const { text } = await rig.call("POST", "/operations", { body: { spec } });
    expect(text).toContain('Did you mean \\"node2\\"?');
  });

  test("an edit through the API is told where to go, and only an admin moves the source", async () => {
    const headers = { "content-type": "application/merge-patch+json" };
    const patched = await rig.call("PATCH", "/clusters/edge/inventory", { headers, body: { hosts: { node3: {} } } });
    expect([patched.status, patched.body.detail]).toEqual([
      409,
      `The inventory is in the folder "sites/edge" of ${repository.url}. Edit it there.`,
    ]);
    const replaced = await rig.call("PATCH", "/clusters/edge", { headers, body: { spec: { inventory: "node3" } } });
    expect([replaced.status, replaced.body.detail]).toEqual([422, expect.stringContaining("in its repository")]);
    const wrong = await rig.call("PATCH", "/clusters/edge", {
      headers,
      body: { spec: { inventoryGit: { path: "no" } } },
    });
    expect([wrong.status, wrong.body.detail]).toEqual([422, expect.stringContaining('has no folder "no"')]);
    const token = await rig.service.client.tokens.create({
      metadata: { name: "editor" },
      spec: { role: "operator", grants: ["inventory", "variables", "secrets"] },
    } as never);
    const body = { spec: { inventoryGit: { path: "sites/other" } } };
    const authorization = `Bearer ${JSON.stringify(token).match(/"token":"([^"]+)"/)?.[1]}`;
    const moved = await rig.call("PATCH", "/clusters/edge", { headers: { ...headers, authorization }, body });
    expect([moved.status, moved.body.detail]).toEqual([403, expect.stringContaining("needs the role admin")]);
  });

  test("a file of Git LFS behind a link is refused, since Ansible would not miss it", async () => {
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 1048576\n`;
    await repository.push({ "sites/shared/large.yml": pointer });
    await expect(planOf(script)).rejects.toThrow("leads to sites/shared/large.yml, which could not be fetched");
    await repository.push({ "sites/shared/large.yml": "size: small\n" });
  });

  test("a broken commit is refused by file and line, and the last sound one is still listed", async () => {
    await repository.push({ "sites/edge/host_vars/node2.yml": "a: b\n  c: d\n" });
    await expect(planOf(script)).rejects.toThrow(/at commit \w+: line \d of host_vars\/node2.yml/);
    expect((await hosts()).names).toEqual(["node1", "node2"]);
  });

  test("lists never ask Git, and stay readable while it is away", async () => {
    server.state.isDown = true;
    const asked = server.state.requests.length;
    for (const path of ["/clusters", "/operations"]) expect((await rig.call("GET", path)).status).toBe(200);
    expect(await rig.status("show")).toMatchObject({ changes: ["inventory"] });
    expect(server.state.requests).toHaveLength(asked);
    const listed = await hosts();
    expect(listed.names).toEqual(["node1", "node2"]);
    expect(JSON.stringify([...new Headers(listed.headers)])).toContain("which may be old");
    expect((await rig.call("POST", "/operations", { body: { spec: script } })).status).toBe(503);
  });
});
