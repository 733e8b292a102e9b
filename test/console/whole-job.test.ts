import { generateKeyPairSync } from "node:crypto";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Client } from "../../src/client/index.ts";
import { clientFor, fleetOf } from "../fleet/rollouts/fleet.ts";
import { folderOf } from "../support/folder.ts";
import { chromiumPath } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { expectAccessible, expectText, launchBrowser, visit } from "./browser.ts";

const newKey = () =>
  generateKeyPairSync("ec", { namedCurve: "prime256v1" }).privateKey.export({ type: "sec1", format: "pem" }).toString();

describe.skipIf(!chromiumPath)("the whole job in the console", () => {
  let rig: Rig;
  let browser: Browser;
  beforeAll(async () => {
    [rig, browser] = await Promise.all([startRig("local"), launchBrowser()]);
  });
  afterAll(() => Promise.all([browser.close(), rig.stop()]));

  const open = (route: string) =>
    visit(browser, `${rig.service.url}/#/${route}`, { token: rig.service.token, expectedErrors: /400|409|422/ });
  const expectInAttempt = async (cluster: string, script: string) => {
    const { metadata } = await rig.service.client.operations.create({
      spec: { cluster, ...shell(`set -e; cd "$CONF_DIR"\n${script}`) },
    });
    expect((await rig.ended(metadata.name)).phase, await rig.log(metadata.name)).toBe("Succeeded");
  };

  test("adds a cluster from a folder and a dropped key", async () => {
    const folder = folderOf({
      "inventory.ini": "[kube_node]\r\nnode1 ansible_host=192.0.2.1\r\n",
      "group_vars/all.yml": "colour: blue\naddress: <IP1>\n",
    });
    const key = newKey();
    const page = await open("");
    await page.link("Add a cluster").click();
    await page.field("Name").fill("dropped");
    await page.field("Labels").fill("tier = edge");
    await page.getByLabel("Choose a folder").setInputFiles(folder);
    await page.button("inventory.ini").waitFor();
    const dataTransfer = await page.evaluateHandle(
      `(() => { const data = new DataTransfer(); data.items.add(new File([${JSON.stringify(key)}], "id_ecdsa")); return data; })()`,
    );
    await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
    await expect.poll(() => page.field("SSH key").inputValue()).toBe(key);
    await page.button("Check").click();
    await page.getByRole("button", { name: /^group_vars\/all.yml.*has faults/ }).click();
    await expectText(page.locator("p.fault"), /^Line 2: .*<IP1>/);
    await expectText(page.locator(".drawn .faulty"), /^2\s+address: <IP1>/);
    await expectText(page.locator(".drawn .key").first(), "colour");
    await expectAccessible(page);
    await page.field("group_vars/all.yml").fill("colour: blue\n");
    await page.button("Check").click();
    await expectText(page.getByRole("status"), "Its hosts are node1.");
    await page.button("Add the cluster").click();
    await expectText(page.region("Hosts"), "node1");

    expect((await rig.service.client.clusters.get("dropped")).metadata.labels).toEqual({ tier: "edge" });
    await expectInAttempt(
      "dropped",
      `grep -q blue group_vars/all.yml; grep -qF '${key.split("\n")[1]?.slice(0, 30)}' "$AUTH_DIR/ssh-privatekey"`,
    );
  });

  test("adds a cluster from a pasted inventory, refuses a public key, and replaces the key later", async () => {
    const page = await open("clusters/new");
    await page.field("Name").fill("pasted");
    await page.field("Hosts and groups").fill("all:\n  hosts:\n    - node1\n");
    await page.field("SSH key").fill("ssh-ed25519 AAAA");
    await page.button("Check").click();
    await expectText(page.locator("p.fault"), /^Line 2: .*not a list/);
    await page.field("Hosts and groups").fill("all:\n  hosts:\n    node1:\n");
    await page.button("Check").click();
    await expectText(page.locator("p.fault"), "without .pub");
    await page.field("SSH key").fill(newKey());
    await page.button("Check").click();
    await page.button("Add the cluster").click();

    const key = newKey();
    await page.link("Credentials").click();
    await page
      .field("SSH key, from a file")
      .setInputFiles({ name: "id", mimeType: "text/plain", buffer: Buffer.from(key) });
    await page.button("Store").click();
    await expect.poll(() => page.field("SSH key").inputValue()).toBe("");
    await expectAccessible(page);
    await expectInAttempt("pasted", `grep -qF '${key.split("\n")[1]?.slice(0, 30)}' "$AUTH_DIR/ssh-privatekey"`);
  });

  test("edits all of a cluster's texts, and shows which value wins", async () => {
    const inventoryFiles = { "group_vars/all.yml": "mtu: 9000\n", "files/old.txt": "old" };
    await rig.cluster("edited", {
      inventory: "node1\n[all:vars]\nmtu=1500\n",
      inventoryFiles,
      vars: { db_password: "kept-secret" },
    });
    const page = await open("clusters/default/edited?tab=Inventory");
    await page.field("Hosts and groups").fill("node1\n[all:vars]\nmtu=1400\n");
    await page.button("Save").click();
    await expectText(page.getByRole("status"), "Saved. But another value wins over mtu");
    await expectText(
      page.region("Overridden"),
      /mtu\s+1400\s+Hosts and groups, under the group all\s+9000\s+group_vars\/all.yml\s+node1/,
    );
    await expectAccessible(page);

    await page.button("Variables").click();
    const shown = await page.field("Variables").inputValue();
    expect(shown).not.toContain("kept-secret");
    await page.field("Variables").fill(`---\n${shown}size: [\n`);
    await expectText(page.locator("p.fault"), /^Line [34]: /);
    await page.field("Variables").fill(`---\n${shown}size: large\n`);
    await page.button("Settings").click();
    await page.field("Settings").fill("secretVars: [token]\npuased: true\n");
    await expectText(page.locator("p.fault"), /^Line 2: puased: .*"paused"/);
    await page.field("Settings").fill("secretVars: [token]\n");
    await page.button("Labels").click();
    await page.field("Labels").fill("tier: core");
    await page.button("files/old.txt").click();
    await page.button("Remove the file").click();
    await page.field("New file").fill("host_vars/nod1.yml");
    await page.button("Add the file").click();
    await page.field("host_vars/nod1.yml").fill("rack: 4\n");
    await page.button("Save").click();
    await expectText(page.getByRole("main"), /Saved.*This file has no effect/s);
    const { metadata, spec } = await rig.service.client.clusters.get("edited");
    expect([metadata.labels, spec.secretVars, Object.keys(spec.inventoryFiles ?? {})]).toEqual([
      { tier: "core" },
      ["token"],
      ["group_vars/all.yml", "host_vars/nod1.yml"],
    ]);
    await expectInAttempt("edited", "grep -q kept-sec''ret group_vars.yml; grep -q large group_vars.yml");

    await page.field("host_vars/nod1.yml").fill("rack: 5\n");
    await rig.patch("/clusters/edited", { spec: { inventoryFiles: { "host_vars/nod1.yml": "rack: 6\n" } } });
    await page.button("Save").click();
    await expectText(page.getByRole("main"), /Someone else has changed host_vars.*\+rack: 6/s);
    await page.button("Keep mine").click();
    await page.button("Save").click();
    await expectText(page.getByRole("status"), "Saved");
    await expectInAttempt("edited", "grep -q 5 host_vars/nod1.yml");
  });

  test("edits an inventory and variables that are in ConfigMaps", async () => {
    await rig.configMap("conf", { "hosts.yml": "all: {hosts: {node1: }}\n", "group_vars.yml": "# Ours\nmtu: 1500\n" });
    await rig.cluster("referring", { hostsConfRef: { name: "conf" }, varsConfRef: { name: "conf" } });
    const page = await open("clusters/default/referring?tab=Inventory");
    await page.field("Hosts and groups").fill("all: {hosts: {node1: {mtu: 1}}}\n");
    await page.button("Variables").click();
    await page.field("Variables").fill("# Ours\nmtu: <MTU>\n");
    await expectText(page.locator("p.fault"), /^Line 2: .*<MTU>/);
    await page.field("Variables").fill("# Ours\nmtu: 9000\n");
    await page.button("Save").click();
    await expectText(page.getByRole("status"), "another value wins over mtu");
    expect((await rig.service.client.configMaps.get("conf")).data).toEqual({
      "hosts.yml": "all: {hosts: {node1: {mtu: 1}}}\n",
      "group_vars.yml": "# Ours\nmtu: 9000\n",
    });
  });

  test("makes a token, shows it once, and revokes it", async () => {
    const page = await open("tokens");
    await page.field("User").fill("olga");
    await page.field("Role").selectOption("operator");
    await page.field("Change Helm releases").check();
    await page.field("Namespaces").fill("Team A");
    await page.button("Create").click();
    await expectText(page.locator(".fault").first(), "must be a namespace's name");
    await page.field("Namespaces").fill("team-a, team-b");
    await page.button("Create").click();
    const client = new Client({ url: rig.service.url, token: await page.locator(".secret").innerText() });
    const rights = [{ role: "operator", grants: ["helm"], namespaces: ["team-a", "team-b"] }];
    expect(await client.whoAmI()).toMatchObject({ user: "olga", rights, expiresAt: expect.any(String) });
    await page.button("Revoke…").waitFor();
    await expectAccessible(page);
    await page.button("Revoke…").click();
    await page.button("Revoke").click();
    await expectText(page.getByRole("main"), "There is no token");
    await expect(client.whoAmI()).rejects.toMatchObject({ status: 401 });
  });

  test("plans and starts a roll-out, with a danger acknowledged", async () => {
    await fleetOf(rig, "wave", 3, (name) => ({ inventory: `${name}-node\n`, paused: true }));
    const page = await open("rollouts");
    await page.link("New roll-out").click();
    await page.field("Clusters").fill("fleet=wave");
    await page.field("Playbook").fill("reset.yml");
    await page.field("Arguments").fill("-l nowhere");
    await page.field("Waves").fill("2, many");
    await page.button("Show the plan").click();
    await expectText(page.locator(".fault"), "must be a count");
    await page.field("Waves").fill("2, 100%");
    await page.button("Show the plan").click();
    await expectText(page.region("Plan for 3 clusters"), /LimitUnknown.*1\s+wave-1, wave-2\s+2\s+wave-3/s);
    await expectAccessible(page);
    for (const box of await page.region("Plan for 3 clusters").getByRole("checkbox").all()) await box.check();
    expect(await page.button("Start").isDisabled()).toBe(true);
    await page.getByLabel("Type 3 clusters to go on").fill("3 clusters");
    await page.button("Start").click();
    await expectText(page.region("Diagnosis"), "ClusterPaused");
    const [started] = (await rig.service.client.rollouts.list()).items;
    expect(started?.spec).toMatchObject({
      waves: [2, "100%"],
      operation: { acknowledge: expect.arrayContaining(["LimitUnknown"]) },
    });
  });

  test("deletes a cluster once nothing waits for it, and only for an admin", async () => {
    await rig.cluster("doomed", { paused: true });
    await rig.submit("waits", { cluster: "doomed", ...shell("true") });
    const { token } = await clientFor(rig, "operator", { role: "operator" });
    const other = await visit(browser, `${rig.service.url}/#/clusters/default/doomed`, { token });
    await other.link("History").waitFor();
    expect(await other.button("Delete…").count()).toBe(0);
    await other.close();

    const page = await visit(browser, `${rig.service.url}/#/clusters/default/doomed`, {
      token: rig.service.token,
      expectedErrors: /404|409/,
    });
    await page.button("Delete…").click();
    expect(await page.button("Delete").isDisabled()).toBe(true);
    await page.getByLabel("Type doomed to go on").fill("doomed");
    await page.button("Delete").click();
    await expectText(page.getByRole("dialog"), 'unfinished operations, such as "waits"');
    await rig.cancel("waits");
    await rig.ended("waits");
    await page.button("Delete").click();
    await page.region("At a glance").waitFor();
    expect((await rig.call("GET", "/clusters/doomed")).status).toBe(404);
  });

  test("makes an automation, shows that its runs fail, and mends it", async () => {
    await rig.cluster("nightly");
    const page = await open("automations");
    await page.link("New automation").click();
    await page.field("Name").fill("nightly");
    await page.field("Schedule").fill("every night");
    await page.field("Cluster").selectOption("nightly");
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill("exit 7");
    await page.button("Create").click();
    await expectText(page.locator(".field", { has: page.locator("[aria-invalid=true]") }), /^Schedule/);
    await expectAccessible(page);
    await page.field("Fires on").selectOption("interval");
    await page.field("Every").fill("1s");
    await page.button("Create").click();
    await expectText(page.region("nightly"), /^(?!.*✓).*Failing.*Failed.*exit code 7/s);

    const manifest = await page.field("Manifest").inputValue();
    await page.field("Manifest").fill(manifest.replace("exit 7", "exit 0"));
    await page.button("Save").click();
    await expectText(page.region("nightly"), /Ready.*Succeeded/s);
    await page.button("Pause…").click();
    await page.button("Pause").click();
    await expectText(page.region("nightly"), "Paused");
    await expectAccessible(page);
  });

  test("makes an automation that a webhook fires, and does not take a known name", async () => {
    await rig.cluster("hooked");
    const token = "a-token-that-is-long-enough-for-a-webhook";
    const page = await open("automations/new");
    await page.field("Name").fill("nightly");
    await page.field("Fires on").selectOption("webhook");
    await page.field("Webhook token").fill(token);
    await page.field("Cluster").selectOption("hooked");
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill("true");
    await page.button("Create").click();
    await expectText(page.locator(".fault"), "This name is taken");
    await page.field("Name").fill("on-push");
    await page.button("Create").click();
    const path = await page.region("on-push").locator("code").innerText();
    const answer = await fetch(rig.service.url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
    });
    expect(answer.status, await answer.text()).toBe(202);
    await expectText(page.region("on-push"), "Succeeded");
  });
});
