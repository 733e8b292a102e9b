import { readFileSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { automation, cluster, conditions, expectStatus } from "../fleet/automations/fixtures.ts";
import { clientFor, fleetOf, SHUT } from "../fleet/rollouts/fleet.ts";
import { eventually } from "../support/beacon.ts";
import { folderOf } from "../support/folder.ts";
import { chromiumPath, hasAnsible } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { startService } from "../support/service.ts";
import { createNamespace, deleteNamespace, hasTestbed, sshHosts, testbedEnv } from "../support/testbed.ts";
import { helm } from "../system/deploy/helm.ts";
import { expectAccessible, expectText, launchBrowser, visit } from "./browser.ts";

describe.skipIf(!chromiumPath)("the console", () => {
  let rig: Rig;
  let browser: Browser;
  beforeAll(async () => {
    [rig, browser] = await Promise.all([startRig("local"), launchBrowser()]);
  });
  afterAll(() => Promise.all([browser.close(), rig.stop()]));

  const open = (route: string, options = {}) =>
    visit(browser, `${rig.service.url}/#/${route}`, { token: rig.service.token, ...options });

  test("signs in once by the printed link, and then only by a token", async () => {
    const link = /http\S+#code=\S+/.exec(rig.service.output())?.[0] ?? "";
    const first = await visit(browser, link);
    await expectText(first.getByRole("main"), "There is no cluster here yet");
    expect(first.url()).not.toContain("code=");
    await first.reload();
    await first.button("Sign out").click();
    await first.reload();
    await first.field("Token").waitFor();

    const second = await visit(browser, link, { expectedErrors: /401/ });
    await expectText(second.getByRole("alert"), "This link has been used");
    await expectAccessible(second);
    const { token, tokenName } = await clientFor(rig, "brief");
    await second.field("Token").fill(token);
    await second.button("Sign in").click();
    await second.link("Operations").waitFor();
    await rig.call("DELETE", `/tokens/${tokenName}`);
    await expectText(second.getByRole("alert"), "revoked");
  });

  test("submits, shows the failure and its cause, and retries to success", async () => {
    await rig.cluster("edge", { inventory: "node1 disk=full\n" });
    const page = await open("new", { expectedErrors: /422/ });
    await page.field("Cluster").selectOption("default/edge");
    await page.field("Type").selectOption("shell");
    await page
      .field("Script")
      .fill(
        `${rig.beacon.step("first")}\nif grep -q full "$CONF_DIR"/hosts.*; then echo "No space left" >&2; exit 3; fi`,
      );
    await page.field("Name").fill("Bad Name");
    await page.button("Show the plan").click();
    await expectText(
      page.locator(".field", { has: page.locator("[aria-invalid=true]") }),
      /^Name.*must be lower-case/s,
    );
    await page.field("Name").fill("free-space");
    await page.button("Show the plan").click();
    await expectText(page.region("Plan for edge"), "grep -q full");
    await expectAccessible(page);
    await page.button("Run").click();

    await expectText(page.region("Diagnosis"), "Running");
    rig.beacon.answer("first", 0, 0);
    await expectText(page.region("Diagnosis"), /Failed: StepFailed.*No space left/s);
    await page.link("Fleet").click();
    await expectText(page.region("Needs a person"), "free-space on edge");
    await expectAccessible(page);

    await page.link("edge").click();
    await page.link("Inventory").click();
    await page.field("Hosts and groups").fill("node1 ansible_host=<IP1>\n");
    await page.button("Save").click();
    await expectText(page.locator("p.fault"), "<IP1>");
    await page.field("Hosts and groups").fill("node1 disk=roomy\n");
    await page.button("Save").click();
    await expectText(page.getByRole("status"), "Saved");
    await expectAccessible(page);

    await page.link("free-space").click();
    await expectText(page.region("Diagnosis"), "Changed since it was submitted: inventory");
    await page.button("Retry…").focus();
    await page.keyboard.press("Enter");
    await expectAccessible(page);
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await expectText(page.region("Diagnosis"), "Succeeded");
    await page.link("Attempt 1").click();
    await expectText(page.region("Log"), "No space left");
    await expectAccessible(page);
  });

  test.skipIf(!hasAnsible)(
    "runs a playbook from a ConfigMap, and tells of its edit and of a limited retry",
    async () => {
      const playbook = (that: string) => ({
        kind: "ConfigMap",
        metadata: { name: "plays" },
        data: { "own.yml": `[{hosts: all, gather_facts: false, tasks: [{assert: {that: "${that}"}}]}]` },
      });
      await rig.cluster("own", { inventory: "one ansible_connection=local\ntwo ansible_connection=local\n" });
      await rig.apply(playbook("inventory_hostname == 'one'"));
      const page = await open("new?cluster=default/own", { expectedErrors: /422/ });
      await page.field("Playbook").fill("own.yml");
      await page.field("From ConfigMap").fill("play");
      await page.button("Show the plan").click();
      await expectText(page.locator(".field", { has: page.locator("[aria-invalid=true]") }), /^From ConfigMap.*play/s);
      await page.field("From ConfigMap").fill("default/plays");
      await page.field("Name").fill("own");
      await page.button("Show the plan").click();
      await page.button("Run").click();
      await expectText(page.region("Diagnosis"), "Failed: StepFailed");

      await rig.apply(playbook("true"));
      await page.reload();
      await expectText(page.region("Diagnosis"), "Changed since it was submitted: playbooks or scripts");
      await rig.service.client.operations.retry("own", { inputs: "current", hosts: "unfinished" });
      await expectText(
        page.region("Hosts"),
        "1 Succeeded. Limited to the hosts that an earlier attempt did not finish",
      );
    },
  );

  test("keeps a live list's filters in the URL", async () => {
    await rig.cluster("listed");
    const page = await open("operations");
    await page.field("Cluster").fill("listed");
    await page.field("Phase").selectOption("Failed");
    await page.waitForURL((url) => url.hash.includes("cluster=listed") && url.hash.includes("phase=Failed"));
    await page.reload();
    await expectText(page.getByRole("main"), "No operation matches");
    for (const action of ["true", "false"]) await rig.run(`listed-${action}`, { cluster: "listed", ...shell(action) });
    await page.link("listed-false").waitFor();
    expect(await page.getByRole("row").count()).toBe(2);
    await expectAccessible(page);
  });

  test("asks for the cluster's name before a destructive action, and for each danger to be acknowledged", async () => {
    await rig.cluster("doomed", { inventory: "doomed1\n", paused: true });
    await rig.configMap("plays", { "reset.yml": "- {hosts: all, tasks: []}" });
    const page = await open("new");
    await page.button("Edit as YAML").click();
    const source = { actionSource: "configmap", actionSourceRef: { name: "plays" } };
    const spec = { cluster: "doomed", actionType: "playbook", action: "reset.yml", extraArgs: "-l doomed2", ...source };
    await page.field("Manifest").fill(JSON.stringify({ spec }));
    await page.button("Show the plan").click();
    await page.getByLabel("Type doomed to go on").fill("doomed");
    expect(await page.button("Run").isDisabled()).toBe(true);
    for (const box of await page.getByRole("checkbox").all()) await box.check();
    await page.getByLabel("Type doomed to go on").fill("doome");
    expect(await page.button("Run").isDisabled()).toBe(true);
    await page.getByLabel("Type doomed to go on").fill("doomed");
    await page.button("Run").click();
    await expectText(page.region("Diagnosis"), "ClusterPaused");
    await page.button("Cancel…").click();
    await page.button("Cancel").click();
    await expectText(page.region("Diagnosis"), "Cancelled");
  });

  test("shows what overtook an operation that waited, and retries it with the inputs as they are now", async () => {
    await rig.cluster("overtaken", { vars: { size: 1 }, maintenance: SHUT });
    await rig.submit("slow", { cluster: "overtaken", ...shell('grep 2 "$CONF_DIR"/group_vars.yml') });
    await rig.patch("/clusters/overtaken", { spec: { vars: { size: 2 } } });
    await rig.submit("quick", { cluster: "overtaken", ...shell("true") });
    await rig.service.client.operations.overrideWindow("quick", { comment: "It cannot wait" });
    await rig.ended("slow");
    await rig.patch("/clusters/overtaken", { spec: { maintenance: null } });

    const page = await open("");
    await expectText(page.region("Needs a person"), /Outdated\s+slow on overtaken/);
    await page.region("Needs a person").getByRole("link", { name: "slow" }).click();
    await expectText(page.region("Changed since it was submitted"), /later operation quick.*size"?: 1.*size"?: 2/s);
    await expectAccessible(page);
    await page.button("Retry…").click();
    await page.getByRole("dialog").getByRole("checkbox").first().check();
    await page.button("Retry").click();
    await expectText(page.region("Diagnosis"), "Succeeded");
  });

  test("keeps each password with its host through an edit that renames one", async () => {
    const inventory = "[all]\nnode2 ansible_password=second\nnode3 ansible_password=third\n";
    await rig.cluster("renamed", { inventory });
    const page = await open("clusters/default/renamed");
    await page.link("Inventory").click();
    const shown = await page.field("Hosts and groups").inputValue();
    await page.field("Hosts and groups").fill(shown.replace(/node2.*\n/, "").replace("node3", "node2"));
    await page.button("Save").click();
    await expectText(page.getByRole("status"), "Saved");
    const check = shell('grep -qx "node2 ansible_pass"word=third "$CONF_DIR/hosts.ini"');
    expect(await rig.run("renamed", { cluster: "renamed", ...check })).toMatchObject({ phase: "Succeeded" });
  });

  test("downloads artifacts, a large one straight to its file; a viewer sees only their count", async () => {
    await rig.cluster("keeper");
    const leave = `cd "$ARTIFACTS_DIR"; mkdir etcd; printf key >etcd/ca.key; head -c 34000000 /dev/zero >snapshot.db`;
    await rig.run("backup", { cluster: "keeper", ...shell(leave) });
    const page = await open("clusters/default/keeper?tab=Artifacts");
    const [download] = await Promise.all([page.waitForEvent("download"), page.button("Download etcd/ca.key").click()]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual(["ca.key", "key"]);

    await page.region("Artifacts").getByRole("link", { name: "backup" }).first().click();
    await expectText(page.region("Artifacts"), /2 files.*snapshot.db\s+32.4 MiB/s);
    await expectAccessible(page);
    // No test can answer the system's file dialog, so the file is one in the browser's own storage.
    const file = "navigator.storage.getDirectory().then((root) => root.getFileHandle('saved', { create: true }))";
    await page.evaluate(`void (window.showSaveFilePicker = () => ${file})`);
    await page.button("Download snapshot.db").click();
    const savedBytes = () => page.evaluate(`${file}.then((handle) => handle.getFile()).then(({ size }) => size)`);
    await eventually(async () => expect(await savedBytes()).toBe(34_000_000), 60_000);

    await page.route("**/ca.key*", (route) => route.fulfill({ body: "kex" }));
    await page.button("Download etcd/ca.key").click();
    await expectText(page.getByRole("alert"), "cannot be trusted");
    await page.region("Artifacts").getByRole("button", { name: "Delete…" }).click();
    await page.getByLabel("Type backup").fill("backup");
    await page.button("Delete").click();
    await expectText(page.region("Artifacts"), "were deleted");

    const { token } = await clientFor(rig, "val", { role: "viewer" });
    const viewer = await open("operations/default/backup", { token });
    await expectText(viewer.region("Artifacts"), /2 files \(32.4 MiB\)\s+Listing .* needs the operator role/);
  });

  test("resolves a Lost attempt", async () => {
    await rig.cluster("astray");
    await rig.submit("vanished", { cluster: "astray", ...shell(rig.beacon.step("vanished")) });
    const page = await open("operations/default/vanished");
    await rig.beacon.arrival("vanished");
    await expectText(page.region("Log"), "started");
    const [folder = ""] = await rig.leftovers("vanished");
    renameSync(join(rig.service.dataDir, "attempts", basename(folder)), join(rig.service.dataDir, "moved"));
    await page.link("Fleet").click();
    await expectText(page.region("Needs a person"), /Lost\s+vanished on astray/);
    await page.link("vanished").click();
    await page.button("Resolve…").click();
    await page.field("How it ended").selectOption("Succeeded");
    await page.getByLabel("Type astray to go on").fill("astray");
    await page.button("Resolve").click();
    await expectText(page.region("Diagnosis"), "Succeeded: Resolved");
    rig.beacon.answer("vanished", 0);
  });

  test("shows markup as text, in a name and in a log", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    await rig.cluster("markup", { inventory: `all: {hosts: {"<b>bold</b><img>": {}}}` });
    const script = `: '<img>'\necho '${markup}'\nprintf '\\e[31m<script>alert(1)</script>\\e[0m\\n'; false`;
    await rig.run("markup", { cluster: "markup", ...shell(script) });
    const page = await open("operations/default/markup");
    await expectText(page.region("Steps"), ": '<img>'");
    await expectText(page.region("Diagnosis"), markup);
    await expectText(page.locator(".log .ansi-red"), "<script>alert(1)</script>");
    expect(await page.locator("main :is(img, script)").count()).toBe(0);
    await page.link("markup").click();
    await expectText(page.region("Hosts"), "<b>bold</b><img>");
    expect(await page.locator("main :is(img, b)").count()).toBe(0);
    const policy = (await fetch(rig.service.url)).headers.get("content-security-policy");
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*require-trusted-types-for 'script'/);
  });

  test("approves a roll-out, shows its waves, and retries it; a viewer is offered none of that", async () => {
    const fleet = await fleetOf(rig, "wave", 3, () => ({ protection: { actions: ["shell"] } }));
    fleet.answer(0, 1, 0);
    await fleet.start();
    const [second, viewer] = await Promise.all([
      clientFor(rig, "second"),
      clientFor(rig, "viewer", { role: "viewer" }),
    ]);
    const page = await open("rollouts", { token: second.token });
    await page.link("wave").waitFor();
    await expectAccessible(page);
    await page.link("wave").click();
    await page.button("Approve…").click();
    await page.button("Approve").click();
    await expectText(page.region("Diagnosis"), /Halted.*StepFailed on wave-2/s);
    await expectText(page.region("Wave 1"), /wave-1\sSucceeded/);
    await expectAccessible(page);

    const onlooker = await open("rollouts/default/wave", { token: viewer.token });
    for (const next of [/wave-2/, "wave-2", "Inventory", "Fleet"]) {
      await onlooker.link(next).waitFor();
      const offered = await onlooker.locator("button, a").allInnerTexts();
      expect(
        offered.filter((text) =>
          /…$|^(New operation|New roll-out|Add a cluster|Dismiss|Tokens|Audit|Save|Check now)$/.test(text),
        ),
      ).toEqual([]);
      await onlooker.link(next).click();
    }

    rig.beacon.answer("wave-2", 0);
    await page.button("Retry…").click();
    await page.button("Retry").click();
    await expectText(page.region("Diagnosis"), "Succeeded");
  });

  test("shows automations, the audit trail and the API reference", async () => {
    await rig.cluster("timed");
    const spec = {
      eventSources: [{ name: "often", calendar: { interval: "1s" } }],
      templates: [{ name: "nothing", operation: { cluster: "timed", ...shell("true") } }],
      triggers: [{ eventSource: "often", template: "nothing", onlyIfChanged: true }],
    };
    await rig.apply({ kind: "Automation", metadata: { name: "timed" }, spec });
    const page = await open("automations");
    await expectText(page.region("timed"), /every 1s.*timed-nothing-/s);
    await rig.patch("/automations/timed", { spec: { paused: true } });
    await expectText(page.region("timed"), "Paused");
    await expectAccessible(page);
    await page.link("Audit").click();
    await page.field("Action").fill("patchAutomation");
    await expectText(page.getByRole("row").last(), /admin.*automations\/timed/s);
    await expectAccessible(page);
    await page.link("API").click();
    await page.field("Find a route").fill("operations/{name}/retry");
    await page.waitForURL(/find=/);
    for (const line of [/^POST/, /^body/]) await page.locator("summary", { hasText: line }).click();
    await expectText(page.getByRole("main"), "allowSuperseded");
    await expectAccessible(page);
  });

  test.skipIf(!hasTestbed)("checks hosts, and shows a release's workloads and revisions", async () => {
    const [[host], namespace] = await Promise.all([sshHosts(1), createNamespace()]);
    onTestFinished(() => deleteNamespace(namespace));
    await helm(["install", "shop", "test/actions/helm/charts/shop", "-n", namespace], { password: "shop-password" });
    const stringData = {
      "ssh-privatekey": readFileSync(testbedEnv.TESTBED_SSH_KEY, "utf8"),
      config: readFileSync(testbedEnv.KUBECONFIG, "utf8"),
    };
    await rig.apply({ kind: "Secret", metadata: { name: "login" }, stringData });
    const inventory = `up ansible_host=${host?.address} ansible_user=root\ndown ansible_host=${host?.address} ansible_port=2\n`;
    await rig.cluster("real", { inventory, sshAuthRef: { name: "login" }, kubeconfRef: { name: "login" } });

    const page = await open("clusters/default/real");
    await page.button("Check now").click();
    await expectText(page.getByRole("table"), /up\s.*Ready.*Debian.*down\s.*Unreachable/s);
    await expectAccessible(page);
    await page.getByRole("status").getByRole("link").click();
    await page.getByRole("button", { name: /^down/ }).click();
    await expectText(page.region("Hosts"), "nothing listens on that port");
    await expectAccessible(page);
    await page.link("real").click();
    await expectText(page.region("Needs a person"), /Failed\s+real-\S+ on real.*down/s);
    await page.link("Releases").click();
    await page.link(`${namespace}/shop`).click();
    await expectText(page.region(`${namespace}/shop`), /StatefulSet db.*0 of 1.*deployed/s);
    await expectAccessible(page);
  });

  test("lists what a restore holds, which only an admin resumes, and an automation whose cluster is gone", async () => {
    const service = await startService({ args: ["--resync-seconds", "1"] });
    onTestFinished(() => service.stop());
    const team = service.client.inNamespace("team");
    await team.apply([cluster("nightly"), automation("nightly", { daily: { calendar: { interval: "1d" } } })]);
    await team.clusters.create({ metadata: { name: "idle" }, spec: { paused: true } });
    await team.operations.create({ metadata: { name: "held" }, spec: { cluster: "idle", ...shell("true") } });
    const operator = await team.tokens.create({ metadata: { name: "op" }, spec: { user: "op", role: "operator" } });
    const backup = join(folderOf(), "backup");
    expect(await service.cli(["backup", backup])).toMatchObject({ code: 0 });
    await service.halt();
    renameSync(join(service.dataDir, "redis"), join(service.dataDir, "old-redis"));
    expect(await service.cli(["restore", backup])).toMatchObject({ code: 0 });
    await service.resume();

    const other = await visit(browser, `${service.url}/#/automations`, { token: operator.status.token });
    await expectText(other.region("team/nightly"), /Restored.*Check, then resume it/s);
    expect(await other.button("Resume…").count()).toBe(0);

    const page = await visit(browser, service.url, { token: service.token });
    await expectText(page.region("Needs a person"), /Restored\s+The automation team\/nightly\s+It was restored/);
    await page.link("nightly").click();
    await page.button("Resume…").click();
    await expectAccessible(page);
    await page.button("Resume").click();
    await expectText(page.region("team/nightly"), "Ready");
    expect((await team.automations.get("nightly")).status.nextFiring).toBeDefined();
    await team.clusters.patch("idle", { spec: { paused: false } });
    await page.link("Fleet").click();
    await expectText(page.region("Needs a person"), /Restored\s+team\/held on idle/);
    await page.link("held").click();
    await page.button("Resume…").click();
    await page.button("Resume").click();
    await expectText(page.region("Diagnosis"), "Succeeded");
    await page.link("Fleet").click();
    await expectText(page.region("Needs a person"), "nothing waits for anyone");

    await team.clusters.delete("nightly");
    await expectStatus(team, "nightly", conditions("Listening", "ClusterMissing"));
    await page.reload();
    await expectText(page.region("Needs a person"), /Degraded\s+The automation team\/nightly.*are gone: nightly/s);
  });

  test("holds a log of 200,000 lines in a few rows, across a cut, to search, fold and download", async () => {
    await rig.cluster("long");
    const lines = (from: number, to: number) => `seq -f 'line %.0f' ${from} ${to}`;
    const script = [
      lines(1, 100_000),
      rig.beacon.step("halfway"),
      lines(100_001, 200_000),
      "echo 'fatal: [node1]: the needle'",
      "false",
    ];
    await rig.submit("long", {
      cluster: "long",
      ...shell(script.join("\n")),
      preHook: [shell("echo 'error: harmless'")],
    });
    const page = await open("operations/default/long", { expectedErrors: /net::ERR_/ });
    const view = page.getByRole("group", { name: "Log lines" });
    await expectText(view, "line 100000");
    await rig.service.halt("SIGKILL");
    await expectText(page.region("Log"), "Reconnecting");
    rig.beacon.answer("halfway", 0);
    await rig.service.resume();
    await expectText(view, /line 200000\n.*exited with code 1/s);
    await expectText(page.region("Log"), "200,006 lines");
    expect(await view.locator(".line").count()).toBeLessThan(100);

    await page.button("Fold steps").click();
    expect(await view.locator(".line").count()).toBe(2);
    await page.button("First failure").click();
    await expectText(view.locator("[aria-current]"), "the needle");
    await page.field("Search the log").fill("LINE 15000");
    await expectText(page.getByRole("status"), "11 found");
    await page.keyboard.press("Enter");
    await expectText(view.locator("[aria-current]"), /line 15000$/);
    await page.keyboard.press("Enter");
    await expectText(view.locator("[aria-current]"), /line 150000$/);
    const [download] = await Promise.all([page.waitForEvent("download"), page.button("Download").click()]);
    expect(readFileSync(await download.path(), "utf8") === (await rig.log("long"))).toBe(true);
  });
});
