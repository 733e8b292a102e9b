import { constants, generateKeyPairSync, publicEncrypt } from "node:crypto";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { fingerprintsOf } from "../../src/actions/kubespray/applied.ts";
import { forgetHosts } from "../../src/clusters/hosts/former.ts";
import { readHostFiles } from "../../src/clusters/inputs/encrypted.ts";
import { membersOf } from "../../src/clusters/inventory/kubespray.ts";
import type { Members } from "../../src/clusters/inventory/members.ts";
import { clusters } from "../../src/clusters/kind.ts";
import { decryptAnsibleVault, encryptAnsibleVault } from "../../src/clusters/vault/ansible-vault.ts";
import { resolveInputs } from "../../src/engine/planning/inputs.ts";
import type { Service } from "../../src/service/service.ts";
import { keys } from "../../src/store/keys.ts";
import { readText } from "../../src/store/texts.ts";
import { startWorkers } from "../../workers/start.ts";
import { runAnsibleWithEach } from "../support/ansible.ts";
import { sharedFolderOf, writeFiles } from "../support/folder.ts";
import { openInProcess, serveInProcess } from "../support/in-process.ts";
import { hasAnsible } from "../support/needs.ts";
import { shell } from "../support/rig.ts";
import { caller } from "../support/service.ts";

const TOKEN = "a".repeat(40);
const PASSWORD = "open sesame";
const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
const kubean = (plain: string) =>
  `VAULT;${publicEncrypt({ key: publicKey, padding: constants.RSA_PKCS1_PADDING }, Buffer.from(plain)).toString("base64")}`;
const vault = (plain: string) => encryptAnsibleVault(plain, PASSWORD, Buffer.from(plain));
const vaulted = async (plain: string) => `!vault ${JSON.stringify(await vault(plain))}`;

const sample = (hosts: string, workers: string) => `
[kube_control_plane]
${hosts}
[etcd:children]
kube_control_plane
[kube_node]
${workers}
[kube_node:vars]
floats=[2.0, 1e-7, 1.30]
large=12345678901234567890
version=1.0
[all:vars]
text="no"
`;
const PLANES = "cp1 ansible_host=10.0.0.1\ncp2 ansible_host=10.0.0.2\ncp3 ansible_host=10.0.0.3";
const SAMPLE_FILES = {
  "group_vars/all/all.yml": "ansible_user: ops\nwhere: all",
  "group_vars/etcd.yml": "where: etcd\netcd_only: 1",
  "group_vars/kube_control_plane.yml": "where: planes\nplanes_only: 1",
};

const yaml = async (more: string) => `all:
  vars: {octal: 012, day: 2024-01-02, version: 1.30, raw: !unsafe "{{ a }}", raws: !unsafe ["{{ b }}"], sealed: ${await vaulted("all.Qz7")}}
  hosts: {m1: {ansible_host: 10.1.0.1, a: 1}, m2: {ansible_host: 10.1.0.2}, "w[1:2]:2222": }
  children:
    kube-master: {hosts: {m1: {b: 2}, m2: }, vars: {old_name: true}}
    etcd: {hosts: {m1: }}
    kube-node: {hosts: {"w[1:2]": }}
    k8s-cluster: {children: {kube-master: , kube-node: }}
${more}`;

const keyRefs = { ansibleVaultRef: { name: "keys" }, kubeanVaultRef: { name: "keys" } };

interface Case {
  before?: object;
  now: object;
  members: Members;
  controlPlanes: string[];
  etcd: string[];
  /** What a former host is given to cancel a login that it never had. */
  unset?: string[];
}

const CASES: Record<string, Case> = {
  "a first control plane that is replaced, in Kubespray's sample layout": {
    before: {
      inventory: sample(`cp0 ansible_host=10.0.0.9 ansible_password="a b.Qz7"\n${PLANES}`, "w[01:03]"),
      inventoryFiles: { ...SAMPLE_FILES, "host_vars/cp0.yml": "ansible_user: old\nansible_become_password: c.Qz7" },
    },
    now: {
      inventory: sample(`${PLANES}\ncp4`, "w[01:04]"),
      inventoryFiles: { ...SAMPLE_FILES, "group_vars/all/ssh.yml": "ansible_port: 2222" },
    },
    members: {
      former: ["cp0"],
      without: ["cp4", "w02"],
      controlPlanes: ["cp2", "cp1", "cp3", "cp0"],
      etcd: ["cp3", "cp1", "cp2", "cp0"],
    },
    controlPlanes: ["cp2", "cp1", "cp3", "cp0"],
    etcd: ["cp3", "cp1", "cp2", "cp0"],
    unset: ["ansible_port"],
  },
  "a control plane that is no member of etcd, though its group is a child": {
    now: { inventory: sample(PLANES, "w1"), inventoryFiles: SAMPLE_FILES },
    members: { etcd: ["cp3", "cp1"] },
    controlPlanes: ["cp1", "cp2", "cp3"],
    etcd: ["cp3", "cp1"],
  },
  "old group names, tags, and a group that was deleted with its encrypted variables": {
    before: {
      inventory: await yaml(
        `    gpu: {hosts: {g1: {ansible_password: ${await vaulted("g1.Qz7")}, ansible_become_password: "${kubean("sudo.Qz7")}"}}}\nkube-node: {children: {gpu: }}`,
      ),
      inventoryFiles: {
        "group_vars/gpu/plain.json": '{"ansible_user": "gpu", "note": {"__ansible_unsafe": "{{ c }}"}}',
        "group_vars/gpu/vault.yml": await vault("jump: {login: file.Qz7, port: 22}"),
      },
      ...keyRefs,
    },
    now: { inventory: await yaml(""), ...keyRefs },
    members: { former: ["g1"], controlPlanes: ["m2", "m1"] },
    controlPlanes: ["m2", "m1"],
    etcd: ["m1"],
  },
  "a host that has left only its groups, and no group etcd": {
    before: { inventory: "[all]\nc1\nw1 ansible_host=10.2.0.1\n[kube_control_plane]\nc1\n[kube_node]\nw1 ip=10.2.0.2" },
    now: { inventory: "[all]\nc1\nw1 ansible_host=10.2.0.1\n[kube_control_plane]\nc1" },
    members: { former: ["w1"], controlPlanes: ["c1"], etcd: ["c1"] },
    controlPlanes: ["c1"],
    etcd: [],
  },
  "an inventory that is encrypted as a whole": {
    before: { inventory: await vault(sample(PLANES, "w1\nw2 ansible_password=whole.Qz7")), ...keyRefs },
    now: { inventory: await vault(sample(PLANES, "w1")), ...keyRefs },
    members: { former: ["w2"] },
    controlPlanes: ["cp1", "cp2", "cp3"],
    etcd: ["cp1", "cp2", "cp3"],
  },
  "kubean's passwords in INI": {
    before: { inventory: sample(PLANES, `w1\nw2 ansible_password=${kubean("ini.Qz7")}`), ...keyRefs },
    now: { inventory: sample(PLANES, `w1 ansible_password="${kubean("stays.Qz7")}"`), ...keyRefs },
    members: { former: ["w2"] },
    controlPlanes: ["cp1", "cp2", "cp3"],
    etcd: ["cp1", "cp2", "cp3"],
  },
};

let service: Service;
let call: ReturnType<typeof caller>;

async function send(method: string, path: string, body?: object) {
  const reply = await call(method, path, { body });
  expect(reply.status, reply.text).toBeLessThan(300);
  return reply;
}

const idOf = (name: string) => ({ namespace: "default", name });
const define = (name: string, spec: object) => send("POST", "/apply", { kind: "Cluster", metadata: { name }, spec });
const plan = (cluster: string, members?: Members) =>
  call("POST", "/operations?dryRun=true", { body: { spec: { cluster, ...shell("true"), members } } });

/** What an operation on the cluster is given now. */
async function givenTo(cluster: string, members?: Members) {
  const { engine } = service;
  const [tx, spec] = [engine.store.view(), { cluster, ...shell("true"), members }];
  const inputs = await resolveInputs(
    { engine, tx, outside: engine.outside },
    spec,
    await tx.read(clusters, idOf(cluster)),
  );
  const given = await readHostFiles(engine.store, spec, inputs.hosts, []);
  expect([...inputs.faults, ...given.faults]).toEqual([]);
  const version = String(inputs.versions.inventory);
  return { ...given, fingerprints: fingerprintsOf(engine.store, { inventory: given.openedInventory, version }) };
}

type Given = Awaited<ReturnType<typeof givenTo>>;

beforeAll(async () => {
  service = await openInProcess();
  call = caller((await serveInProcess(service, TOKEN)).url, TOKEN);
  await startWorkers(service);
  const sk = btoa(privateKey.export({ type: "pkcs1", format: "pem" }).toString());
  await send("POST", "/secrets", { metadata: { name: "keys" }, stringData: { password: PASSWORD, sk } });
  return () => service.shutdown.run();
});

describe.skipIf(!hasAnsible)("the inventory of an operation with members", () => {
  const states = new Map<string, Given[]>();
  const cwd = sharedFolderOf({ password: PASSWORD });
  const listings = new Map<Given, string>();

  beforeAll(async () => {
    for (const [index, [title, { now, before = now, members }]] of Object.entries(CASES).entries()) {
      const name = `case-${index}`;
      await define(name, before);
      const then = await givenTo(name);
      await send("PUT", `/clusters/${name}`, { metadata: { name }, spec: now });
      states.set(title, [then, await givenTo(name), await givenTo(name, members)]);
    }
    const all = [...states.values()].flat();
    const runs = all.map(({ files, inventoryFile }, index) => {
      const folder = `${cwd}/${index}`;
      writeFiles(folder, Object.fromEntries(files.map(({ name, text }) => [name, text])));
      return ["--list", "--vault-password-file", "password", "-i", `${folder}/${inventoryFile}`];
    });
    const env = { ANSIBLE_INVENTORY_UNPARSED_FAILED: "true" };
    const outcomes = runAnsibleWithEach("ansible-inventory", runs, { cwd, env });
    for (const [index, { code, stdout, stderr }] of outcomes.entries()) {
      expect(code, stderr).toBe(0);
      listings.set(all[index], stdout);
    }
  });

  /** A host's variables as Ansible sees them. Numbers stay as it spells them, and encrypted values are opened. */
  async function variablesIn(given: Given, host: string) {
    let text = (listings.get(given) ?? "").replace(/(?<= )-?\d[\d.e+-]*(?=,?$)/gm, '"number $&"');
    for (const [wrapped, sealed] of text.matchAll(/\{\s*"__ansible_vault": (".*")\s*\}/g)) {
      const opened = await decryptAnsibleVault(JSON.parse(sealed), PASSWORD);
      text = text.replace(wrapped, () => JSON.stringify("plain" in opened ? opened.plain : opened));
    }
    return JSON.parse(text)._meta.hostvars[host];
  }

  function groupsIn(given: Given, host: string) {
    const groups = Object.entries<{ hosts?: string[]; children?: string[] }>(JSON.parse(listings.get(given) ?? ""));
    const names = new Set(groups.flatMap(([name, { hosts }]) => (hosts?.includes(host) ? name : [])));
    for (const name of names)
      for (const [parent, { children }] of groups) if (children?.includes(name)) names.add(parent);
    return [...names].toSorted();
  }

  it.each(Object.entries(CASES))("has %s", async (title, { members, controlPlanes, etcd, unset = [] }) => {
    const [then, now, given] = states.get(title) ?? [];
    const { former = [], without = [] } = members;
    const staying = now.hosts.filter((host) => !without.includes(host) && !former.includes(host));
    expect(given.hosts.toSorted()).toEqual([...staying, ...former].toSorted());
    expect(membersOf(given.inventory, "kube_control_plane")).toEqual(controlPlanes);
    expect(membersOf(given.inventory, "etcd")).toEqual(etcd);
    for (const host of staying) {
      expect(await variablesIn(given, host), host).toEqual(await variablesIn(now, host));
      expect(given.fingerprints.get(host), host).toBe(now.fingerprints.get(host) ?? "some");
    }
    for (const host of former) {
      const cancelled = Object.fromEntries(unset.map((name) => [name, null]));
      expect(await variablesIn(given, host), host).toEqual({ ...(await variablesIn(then, host)), ...cancelled });
      expect(groupsIn(given, host), host).toEqual(groupsIn(then, host));
    }
    const isPassword = (text: string) => text.endsWith(".Qz7");
    expect(given.secrets).toEqual(expect.arrayContaining(then.secrets.filter(isPassword)));
  });

  it("holds nothing in the clear that Ansible Vault had encrypted", () => {
    const texts = [...states.values()].flatMap(([, , given]) => given.files.map(({ text }) => text));
    expect(texts.join()).toContain("a b.Qz7");
    expect(texts.join()).not.toMatch(/(?:all|g1|file|whole)\.Qz7/);
  });
});

describe("members that cannot be", () => {
  beforeAll(async () => {
    await define("plain", { inventory: sample(PLANES, "w1") });
    await define("bare", {});
  });

  it.each([
    ["plain", { without: ["w9"] }, "without", "does not list w9"],
    ["plain", { former: ["w9"] }, "former", "lists w9 as a node"],
    ["plain", { former: ["w1"], without: ["w1"] }, "former", "also names w1"],
    ["plain", { controlPlanes: ["cp1", "cp9"] }, "controlPlanes", "lacks cp9"],
    ["plain", { etcd: ["cp1"], without: ["cp1"] }, "etcd", "lacks cp1"],
    ["bare", { without: ["w1"] }, undefined, "has no inventory"],
  ])("are refused: %s %j", async (cluster, members, field, message) => {
    const path = field ? `spec.members.${field}` : "spec.members";
    expect((await plan(cluster, members)).body.errors).toMatchObject([
      { path, message: expect.stringContaining(message) },
    ]);
  });
});

describe("a former host", () => {
  const withWorker = (line: string) => ({ inventory: sample(PLANES, `w1\n${line}`) });
  const addressOf = async (cluster: string) =>
    (await givenTo(cluster, { former: ["w2"] })).inventory.variableOf("w2", "ansible_host");

  it("has its last address, though it had come back with another, until it is forgotten", async () => {
    for (const address of ["10.3.0.1", "10.3.0.2"]) {
      await define("twice", withWorker(`w2 ansible_host=${address}`));
      await define("twice", withWorker(""));
      expect(await addressOf("twice")).toBe(address);
    }
    await service.engine.store.transact((tx) => forgetHosts(tx, idOf("twice"), ["w2"]));
    expect((await plan("twice", { former: ["w2"] })).status).toBe(422);
  });

  it("is known from the first edit of a cluster that an earlier release stored", async () => {
    const hosts = (line: string) => ({
      kind: "ConfigMap",
      metadata: { name: "hosts" },
      data: { "hosts.yml": withWorker(line).inventory },
    });
    await send("POST", "/apply", hosts("w2 ansible_host=10.4.0.1"));
    await define("referring", { hostsConfRef: { name: "hosts" } });
    await define("inline", withWorker("w2 ansible_host=10.4.0.2"));
    await service.engine.store.redis.del(["referring", "inline"].map((name) => keys.pastInventories(idOf(name))));
    await send("POST", "/apply", hosts(""));
    await define("inline", withWorker(""));
    expect([await addressOf("referring"), await addressOf("inline")]).toEqual(["10.4.0.1", "10.4.0.2"]);
  });

  it("has its passwords masked, garbles no diff, and leaves nothing behind its cluster", async () => {
    const { store } = service.engine;
    const run = async (name: string, members?: Members) => {
      const spec = { cluster: "masked", ...shell(`cat "$CONF_DIR"/hosts.*; : ${name}`), members };
      await send("POST", "/operations", { metadata: { name }, spec });
      const { text } = await send("GET", `/operations/${name}/log?follow=true`);
      await expect.poll(async () => (await send("GET", `/operations/${name}`)).body.status.phase).toBe("Succeeded");
      return text;
    };
    const holdsPassword = async () => {
      const hashes = (await store.redis.keys(keys.text("*"))).map((key) => key.slice(keys.text("").length));
      return (await Promise.all(hashes.map((hash) => readText(store, hash)))).join().includes(".Xw9");
    };
    await define("masked", {
      ...withWorker('w2 ansible_password=one.Xw9 login=two.Xw9 ansible_become_password="{{ other }}"'),
      inventoryFiles: { "host_vars/w2.yml": "other: three.Xw9" },
      secretVars: ["login"],
    });
    await run("first");
    await send("PUT", "/clusters/masked", { metadata: { name: "masked" }, spec: withWorker("") });
    const members = { former: ["w2"] };
    const [planned, usual] = [await plan("masked", members), await plan("masked")];
    expect(planned.body.hosts).toContain("w2");
    expect(planned.body.diff).toEqual(usual.body.diff);
    expect(planned.body.diff[0]).toMatchObject({ file: "hosts.ini", patch: expect.stringContaining("-w2 ") });

    const log = await run("second", members);
    expect(log).toMatch(/other: "\*{8}"/);
    const changes = await send("GET", "/operations/second/changes");
    expect([log, planned.text, usual.text, changes.text].join()).not.toContain(".Xw9");
    expect([changes.body.diff, (await plan("masked")).body.diff]).toEqual([[], []]);

    for (const name of ["first", "second"]) await send("DELETE", `/operations/${name}`);
    expect(await holdsPassword()).toBe(true);
    await send("DELETE", "/clusters/masked");
    await vi.waitFor(async () => expect(await holdsPassword()).toBe(false), { timeout: 30_000 });
    expect(await store.redis.exists(keys.pastInventories(idOf("masked")))).toBe(0);
  });
});
