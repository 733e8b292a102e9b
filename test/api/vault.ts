import { execFile } from "node:child_process";
import { constants, generateKeyPairSync, publicEncrypt } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { withRealValues } from "../../src/clusters/inputs/encrypted.ts";
import { readInventory } from "../../src/clusters/inventory/read.ts";
import { resolveInventory } from "../../src/clusters/inventory/resolve.ts";
import { openText } from "../../src/clusters/vault/open.ts";
import { folderOf, writeFiles } from "../support/folder.ts";
import { hasAnsible } from "../support/needs.ts";
import type { Rig } from "../support/rig.ts";

const PASSWORD = "open sesame é";
const AWKWARD = String.raw`a.Qz7 "a" 'b' #c \d {{ e }} Xw9`;
const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const PEM = privateKey.export({ type: "pkcs1", format: "pem" }).toString();
const kubean = (plain: string) =>
  `VAULT;${publicEncrypt({ key: publicKey, padding: constants.RSA_PKCS1_PADDING }, Buffer.from(plain)).toString("base64")}`;

const PLAIN = {
  value: "inline.Qz7",
  passed: "passed.Qz7",
  variables: "vault_login: file.Qz7\nfirst: node1\n",
  inventory: "[planes]\nnode1 ansible_connection=local ansible_password=whole.Qz7\n",
};
const vault = { ...PLAIN };
const block = (text: string, indent: number) => `!vault |\n${text.trim().replace(/^/gm, " ".repeat(indent))}`;

/** It runs no module on any host: it compares, and then prints, what Ansible sees. */
const SHOW = `- hosts: all
  gather_facts: false
  tasks:
    - assert: { that: "lookup('vars', item.key) | string | b64encode == item.value | reverse" }
      loop: "{{ expected | dict2items }}"
      loop_control: { label: "{{ item.key }}" }
    - debug: { msg: "seen <{{ lookup('vars', item) }}>" }
      loop: "{{ expected | list }}"
`;

const refs = { ansibleVaultRef: { name: "keys" }, kubeanVaultRef: { name: "keys" } };
const show = (cluster: string, wanted: Record<string, string> = {}, vars = {}) => {
  const hidden = Object.entries(wanted).map(([name, text]) => [name, btoa(text).split("").toReversed().join("")]);
  return {
    cluster,
    actionType: "playbook",
    action: "show.yml",
    actionSource: "configmap",
    actionSourceRef: { name: "books" },
    vars: { expected: Object.fromEntries(hidden), ...vars },
  };
};
export function encryptedValues(current: () => Rig): void {
  let rig: Rig;
  beforeAll(() => {
    rig = current();
  });

  const plan = (spec: object) => rig.call("POST", "/operations?dryRun=true", { body: { spec } });

  async function expectSeen(cluster: string, wanted: Record<string, string>, vars = {}) {
    const { phase } = await rig.run(cluster, show(cluster, wanted, vars));
    const log = await rig.log(cluster);
    expect(phase, log).toBe("Succeeded");
    expect(log.match(/seen <.*>/g)).toEqual(Object.keys(wanted).map(() => "seen <********>"));
    const hosts = await rig.call("GET", `/clusters/${cluster}/hosts`);
    expect([hosts.text, (await plan(show(cluster))).text, ...(await rig.dump()).values()].join()).not.toContain(".Qz7");
    return hosts.body.items;
  }

  describe.skipIf(!hasAnsible).concurrent("encrypted values", () => {
    beforeAll(async () => {
      const cwd = mkdtempSync(join(tmpdir(), "clusterops-vault-"));
      writeFiles(cwd, { ...PLAIN, PASSWORD });
      const words = ["encrypt", "--vault-id", "prod@PASSWORD", ...Object.keys(PLAIN)];
      const env = { ...process.env, LC_ALL: "C.UTF-8" };
      await promisify(execFile)("ansible-vault", words, { cwd, env });
      for (const name of Object.keys(vault)) Object.assign(vault, { [name]: readFileSync(join(cwd, name), "utf8") });
      rmSync(cwd, { recursive: true });
      await rig.apply(
        { kind: "ConfigMap", metadata: { name: "books" }, data: { "show.yml": SHOW } },
        { kind: "Secret", metadata: { name: "keys" }, stringData: { password: `${PASSWORD}\r\n`, sk: btoa(PEM) } },
        { kind: "Secret", metadata: { name: "wrong" }, stringData: { password: "another", sk: "no key" } },
      );
    });

    it("reach a playbook from YAML, files and variables, and no log or response", async () => {
      const inventory = `all:
  hosts:
    node1:
      ansible_connection: local
      motto: ${block(vault.value, 8)}
      ansible_password: ${kubean(AWKWARD)} # kubean's
      ansible_become_password: !vault ${kubean("012345.Qz7")}
      login: "{{ vault_login }}"
`;
      const inventoryFiles = { "group_vars/all/vault.yml": vault.variables.replaceAll("\n", "\r\n") };
      await rig.cluster("mixed", { inventory, inventoryFiles, vars: { ofCluster: vault.passed }, ...refs });
      const own = { motto: PLAIN.value, login: "file.Qz7", ofCluster: PLAIN.passed, ofOperation: PLAIN.value };
      const passwords = { ansible_password: AWKWARD, ansible_become_password: "012345.Qz7" };
      await expectSeen(
        "mixed",
        { ...own, ...passwords },
        { ofOperation: { __ansible_vault: vault.value }, fromWebhook: "$ANSIBLE_VAULT;1.1;AES256\n00" },
      );
      expect(await rig.log("mixed")).toContain("ok: [node1]");
    });

    it("reach it from INI", async () => {
      const inventory = `node1 ansible_connection=local ansible_password=${kubean(AWKWARD)} # was=VAULT;old
[all:vars]
ansible_become_password = "${kubean("'.Qz7'")}"
`;
      await rig.cluster("ini", { inventory, ...refs });
      await expectSeen("ini", { ansible_password: AWKWARD, ansible_become_password: "'.Qz7'" });
    });

    it("stay encrypted in a plan's diff, under any name", async () => {
      await rig.cluster("diff", { inventory: `node1 word=${kubean("before.Qz7")}\n`, ...refs });
      const spec = { cluster: "diff", actionType: "shell", action: "true" };
      await rig.run("diff", spec);
      await rig.patch("/clusters/diff", { spec: { inventory: `node1 word=${kubean("after.Qz7")}\n` } });
      const { body, text } = await plan(spec);
      expect(body.diff).toMatchObject([{ patch: expect.stringMatching(/-node1 word=VAULT;.*\n\+node1 word=VAULT;/) }]);
      expect(text).not.toContain("Qz7");
    });

    it("may be the whole inventory, whose hosts are listed", async () => {
      await rig.cluster("whole", { inventory: vault.inventory, ansibleVaultRef: refs.ansibleVaultRef });
      expect(await expectSeen("whole", { ansible_password: "whole.Qz7" })).toMatchObject([
        { name: "node1", groups: [{ name: "planes" }], variables: { ansible_password: "********" } },
      ]);
      await rig.patch("/clusters/whole", { spec: { ansibleVaultRef: null } });
      expect((await rig.call("GET", "/clusters/whole/hosts")).body.detail).toContain("Give the cluster that password");
    });

    const withValue = (value: string) => `all:\n  vars:\n    password: ${value}\n  hosts: {node1: }\n`;
    const wrong = { name: "wrong" };
    it.for([
      ["a wrong password", () => block(vault.value, 6), { ansibleVaultRef: wrong }, /line 3 .* does not open with/],
      ["a value cut short", () => block(vault.value.slice(0, -82), 6), refs, /line 3 .* damaged or cut short/],
      ["no key of kubean's", () => kubean("x"), {}, /line 3 .* Give the cluster that key/],
      ["a password cut short", () => kubean("x").slice(0, 99), refs, /line 3 .* is cut short/],
      ["another key's password", () => `VAULT;${btoa("\x01".repeat(256))}`, refs, /is not for the kubean key/],
      [
        "a key that is none",
        () => kubean("x"),
        { kubeanVaultRef: wrong },
        /sk in Secret "wrong" is no RSA private key/,
      ],
    ] as const)("are refused at submission for %s", async ([title, value, spec, message]) => {
      const cluster = title.replace(/\W+/g, "-");
      await rig.cluster(cluster, { inventory: withValue(value()), ...spec });
      const { status, body } = await rig.call("POST", "/operations", { body: { spec: show(cluster) } });
      expect([status, body.detail]).toEqual([422, expect.stringMatching(message)]);
    });

    it("draw a warning when there is no password, and count as credentials when there is", async () => {
      await rig.cluster("locked", { inventory: withValue(block(vault.value, 6)), paused: true });
      expect((await plan(show("locked"))).text).toContain("the cluster has no Ansible Vault password");
      await rig.submit("locked", show("locked"));
      await rig.patch("/clusters/locked", { spec: { ansibleVaultRef: { name: "keys" } } });
      expect((await rig.status("locked")).changes).toEqual(["credentials"]);
    });

    it("give a login its real password, through a reference too", async () => {
      const text = `all:\n  hosts:\n    a: {p: "{{ word }}", token: ${kubean("rsa")}, note: VAULT;text, r: "{{ r }}"}\n  vars:\n    word: ${block(vault.value, 6)}`;
      const { values } = await openText(text, "inventory", { password: PASSWORD, kubeanKey: privateKey });
      const opened = withRealValues(resolveInventory(readInventory(text)), values);
      expect(opened.variablesOf("a")).toEqual({
        word: PLAIN.value,
        p: PLAIN.value,
        token: "rsa",
        note: "VAULT;text",
        r: "{{ r }}",
      });
    });

    it.sequential("are imported with their keys", async () => {
      const inventory = `own ansible_password=${kubean("x")}`;
      const folder = folderOf({ "hosts.ini": inventory, "group_vars/all.yml": vault.variables, pass: PASSWORD, PEM });
      const keys = ["--vault-password-file", join(folder, "pass"), "--kubean-key-file", join(folder, "PEM")];
      const { stdout, stderr } = await rig.service.cli(["import", folder, "--name", "imported", ...keys]);
      expect([stdout.match(/created/g)?.length, stderr]).toEqual([3, ""]);
      expect((await plan(show("imported"))).body).toMatchObject({ warnings: [], hosts: ["own"] });
    });
  });
}
