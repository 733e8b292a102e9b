// What an engineer on call must be able to trust.
import { renameSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/client/index.ts";
import { FLAGS, startIssuer } from "../access/issuer.ts";
import { clientFor, SHUT } from "../fleet/rollouts/fleet.ts";
import { archivedLogsIn } from "../support/archived-logs.ts";
import { eventually } from "../support/beacon.ts";
import { chromiumPath, hasAnsible } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { startService } from "../support/service.ts";
import { expectAccessible, expectText, launchBrowser, visit, withShorthand } from "./browser.ts";

const TWO_HOSTS = "one ansible_connection=local\ntwo ansible_connection=local\n";

describe.skipIf(!chromiumPath)("the console tells the truth", () => {
  let rig: Rig;
  let browser: Browser;
  beforeAll(async () => {
    [rig, browser] = await Promise.all([startRig("local", ["--probe-seconds", "300"]), launchBrowser()]);
  });
  afterAll(() => Promise.all([browser.close(), rig.stop()]));

  const open = (route: string, options = {}) =>
    visit(browser, `${rig.service.url}/#/${route}`, { token: rig.service.token, ...options });
  const own = (name: string) => ({
    actionType: "playbook",
    action: "own.yml",
    actionSource: "configmap",
    actionSourceRef: { name },
  });
  const store = (name: string, ...plays: object[][]) =>
    rig.configMap(name, {
      "own.yml": JSON.stringify(
        plays.map((tasks, index) => ({ name: `Part ${index + 1}`, hosts: "all", gather_facts: false, tasks })),
      ),
    });

  test("signing out ends every tab and revokes the link's token, while what it started goes on", async () => {
    const first = await visit(browser, /http\S+#code=\S+/.exec(rig.service.output())?.[0] ?? "", {
      expectedErrors: /401/,
    });
    await first.link("Operations").waitFor();
    const token = await first.evaluate<string>("localStorage.getItem('clusterops.token')");
    const session = new Client({ url: rig.service.url, token });
    await rig.apply(
      ...["late-1", "late-2"].map((name) => ({ kind: "Cluster", metadata: { name, labels: { fleet: "late" } } })),
    );
    const operation = shell(rig.beacon.step("$CLUSTER_NAME"));
    await session.rollouts.create({ metadata: { name: "late" }, spec: { clusterSelector: "fleet=late", operation } });
    const second = withShorthand(await first.context().newPage());
    await second.goto(`${rig.service.url}/#/new`);
    await second.field("Cluster").waitFor();

    await first.button("Sign out").click();
    for (const tab of [first, second]) await tab.field("Token").waitFor();
    await expect(session.whoAmI()).rejects.toMatchObject({ status: 401 });
    expect((await rig.service.client.tokens.list()).items).toEqual([]);
    for (const name of ["late-1", "late-2"]) rig.beacon.answer(name, 0);
    expect((await rig.service.client.rollouts.wait("late")).status).toMatchObject({ phase: "Succeeded" });

    for (const tab of [first, second]) {
      await tab.field("Token").fill(rig.service.token);
      await tab.button("Sign in").click();
      await tab.link("Operations").waitFor();
    }
    await second.button("Sign out").click();
    await first.field("Token").waitFor();
    expect(await rig.service.client.whoAmI()).toMatchObject({ user: "admin" });
  });

  test("takes an OIDC token, and offers what its claims allow", async () => {
    const issuer = await startIssuer();
    const args = ["--oidc-issuer", issuer.url, "--oidc-audience", FLAGS.oidcAudience, "--oidc-roles", FLAGS.oidcRoles];
    const service = await startService({ args });
    onTestFinished(() => service.stop());
    await service.client.apply(
      ["a", "b"].map((namespace) => ({ kind: "Cluster", metadata: { namespace, name: `in-${namespace}` } })),
    );
    const page = await visit(browser, service.url, {
      token: await issuer.sign({ groups: ["ops"] }),
      expectedErrors: /401/,
    });
    await expectText(page.getByRole("banner"), /^(?!.*Audit).*alice/s);
    await page.link("New operation").click();
    expect(
      await page
        .field("Cluster")
        .waitFor()
        .then(() => page.field("Cluster").locator("option").allInnerTexts()),
    ).toEqual(["Choose one", "a/in-a"]);
    await page.button("Sign out").click();
    await page.field("Token").fill(await issuer.sign({ exp: 1 }));
    await page.button("Sign in").click();
    await expectText(page.getByRole("alert"), "expired");
  });

  test.skipIf(!hasAnsible)(
    "finds the failure that counts, lists every task, and keeps a retry to its hosts",
    async () => {
      await rig.cluster("retried", { inventory: TWO_HOSTS });
      const chatter = Array.from({ length: 201 }, (_, index) => ({
        name: `Say ${index}`,
        debug: { msg: "hello" },
        run_once: true,
      }));
      const real = { name: "Check", fail: { msg: "the real one" }, when: "inventory_hostname == 'two'" };
      const harmless = [
        { name: "Try", fail: { msg: "ignored" }, loop: [1, 2], ignore_errors: true },
        { block: [{ name: "Check", fail: { msg: "rescued" } }], rescue: [{ debug: { msg: "fine" } }] },
      ];
      await store("retried", harmless, [...chatter, real]);
      await rig.run("retried", { cluster: "retried", ...own("retried") });
      const page = await open("operations/default/retried");
      await expectText(page.region("Diagnosis"), "the real one");
      await expectText(page.region("Plays"), /Part 1\s+✓ Ended.*Part 2\s+✕ Failed/s);
      await expectText(page.region("Log"), "exited with code");
      await page.button("First failure").click();
      await expectText(page.locator(".log [aria-current]"), /fatal: \[two\].*the real one/);
      await page.getByRole("button", { name: /^one/ }).click();
      await expect.poll(() => page.getByRole("table", { name: "Tasks on one" }).getByRole("row").count()).toBe(1 + 204);

      const limit = page.field("Only on the hosts that did not finish");
      await store("retried", [real]);
      await page.button("Retry…").click();
      await page.field("Its playbooks or scripts changed. Take them").waitFor();
      await expectText(page.getByRole("dialog"), "on all of its hosts");
      await limit.check();
      await page.button("Retry").click();
      await expectText(page.region("Attempts"), /Attempt 2\s+✕ Failed/);
      await page.button("Retry…").click();
      expect(await limit.isChecked()).toBe(true);
      await page.button("Retry").click();
      await expectText(page.region("Attempts"), /Attempt 3\s+✕ Failed/);
      expect(await rig.status("retried")).toMatchObject({ limits: [{ hostCount: 1 }] });
      expect((await rig.service.cli(["retry", "retried"])).stderr).toContain("This one runs on all of them");

      await page.link("Attempt 1").click();
      await expectText(page.region("Log"), /Attempt 1 of 4/);
      await expectText(page.getByRole("main"), "This is attempt 1, an earlier one");
    },
  );

  test.skipIf(!hasAnsible)("shows a playbook's plays, and the time that an earlier run leaves it", async () => {
    await rig.cluster("timed", { inventory: "one ansible_connection=local ansible_become=false\n" });
    const step = (name: string) => [{ shell: rig.beacon.step(name), args: { executable: "bash" } }];
    await store("timed", step("first"), step("second"));
    for (const name of ["first", "second"]) rig.beacon.answer(name, 0);
    expect(await rig.run("timed-1", { cluster: "timed", ...own("timed") })).toMatchObject({ phase: "Succeeded" });
    await rig.submit("timed-2", { cluster: "timed", ...own("timed") });
    const page = await open("operations/default/timed-2");
    await expectText(page.region("Plays"), /Part 1\s+● Running.*Part 2\s+○ Pending/s);
    await expectText(page.region("Diagnosis"), /Play 1 of 2.*About \d+s left, by 1 earlier run/s);
    await expectAccessible(page);
    await rig.cancel("timed-2");
  });

  test.skipIf(!hasAnsible)(
    "says that a name is taken, and offers to acknowledge a danger that a retry meets",
    async () => {
      await rig.cluster("named", { inventory: TWO_HOSTS });
      await store("named", [{ fail: {} }]);
      await rig.run("named", { cluster: "named", ...own("named"), extraArgs: "-l one,two" });
      await store("named", [{ debug: {} }]);
      const page = await open("new?cluster=default/named&action=own.yml&configMap=named&name=named", {
        expectedErrors: /409|422/,
      });
      for (const extraArgs of ["-l one,two", "-l one"]) {
        await page.field("Arguments").fill(extraArgs);
        await page.button("Show the plan").click();
        await expectText(page.locator(".fault"), "Name: This name is taken");
        expect(await page.region("Plan for named").count()).toBe(0);
      }

      await rig.patch("/clusters/named", { spec: { inventory: "one ansible_connection=local\n" } });
      await page.link("Fleet").click();
      await page.region("Needs a person").getByRole("link", { name: "named" }).first().click();
      await page.button("Retry…").click();
      await page.button("Retry").click();
      await expectText(page.getByRole("alert"), /^(?!.*spec\.).*"two"/s);
      await page.field("Acknowledge LimitUnknown, and go ahead").check();
      await page.getByLabel("Type named to go on").fill("named");
      await page.button("Retry").click();
      await expectText(page.region("Diagnosis"), "Succeeded");
    },
  );

  test("says what a cluster lacks in the page's own words", async () => {
    await rig.cluster("bare");
    await rig.cluster("locked", { inventory: TWO_HOSTS });
    const page = await open("tokens", { expectedErrors: /422/ });
    for (const [query, words, type] of [
      ["bare&actionType=helm&action=purge&release=web", 'Give the cluster "bare" one'],
      ["bare", "has no kubeconfig", "nodeCheck"],
      ["bare", "the cluster has no inventory.", "hostCheck"],
      ["bare&action=ping.yml", "the cluster has no inventory."],
      ["locked&action=ping.yml&extraArgs=--ask-pass", "give the cluster an SSH key"],
      ["locked&action=ping.yml&extraArgs=--ask-vault-pass", "its Ansible Vault password"],
    ] as const) {
      await page.goto(`${rig.service.url}/#/new?cluster=default/${query}`);
      if (type) await page.field("Type").selectOption(type);
      await page.button("Show the plan").click();
      await expectText(page.getByRole("main"), words);
      expect(await page.getByRole("main").innerText()).not.toMatch(/[a-z]Ref\b|\bspec\./);
      // Leaving the form drops its fault, which must not pass for the next one's.
      await page.link("Tokens").click();
      await page.button("Show the plan").waitFor({ state: "detached" });
    }
  });

  test("diagnoses the main step after a long failure hook, shows a far match, and says why a log cannot be read", async () => {
    await rig.cluster("hooked");
    const script = "printf '%0900d needle\\n' 0 | tr 0 x; echo 'No space left'; exit 3";
    await rig.run("hooked", {
      cluster: "hooked",
      ...shell(script),
      failureHook: [shell("seq -f 'hook %.0f' 250; false")],
    });
    const page = await open("operations/default/hooked", { expectedErrors: /503/ });
    await expectText(page.region("Diagnosis"), /^(?!.*hook \d).*No space left/s);
    await page.field("Search the log").fill("x needle");
    await page.button("Next").click();
    const isInView = async () => {
      const [mark, view] = await Promise.all([
        page.locator(".log mark").boundingBox(),
        page.locator(".log").boundingBox(),
      ]);
      return mark && view && mark.x > view.x && mark.x + mark.width < view.x + view.width;
    };
    await expect.poll(isInView).toBe(true);

    const folder = join(rig.service.dataDir, "logs");
    await eventually(() =>
      expect([...archivedLogsIn(folder)].some(([, text]) => text.includes("hook 250"))).toBe(true),
    );
    renameSync(folder, `${folder}-away`);
    onTestFinished(() => renameSync(`${folder}-away`, folder));
    await page.reload();
    await expectText(page.region("Log").getByRole("alert"), /archive/i);
    expect(await page.region("Log").innerText()).not.toContain("No output yet");
  });

  test("cancels while eight windows follow the operation", async () => {
    await rig.cluster("watched");
    await rig.submit("watched", { cluster: "watched", ...shell(`echo begun; ${rig.beacon.step("watched")}`) });
    const page = await visit(browser, rig.service.url);
    await page.field("Token").fill(rig.service.token);
    await page.field("Stay signed in on this device").check();
    await page.button("Sign in").click();
    await page.link("watched").click();
    const others = await Promise.all(
      Array.from({ length: 7 }, async () => withShorthand(await page.context().newPage())),
    );
    for (const other of others) {
      await other.goto(`${rig.service.url}/#/operations/default/watched`);
      await expectText(other.region("Log"), /^\d+\s+begun$/m);
    }
    const last = others[0] ?? page;
    await last.button("Cancel…").click();
    await last.button("Cancel").click();
    for (const other of others) await expectText(other.region("Diagnosis"), "Cancelled");
  });

  test("keeps what is typed across types, tabs and Back, asks before a reload, and stores none of it", async () => {
    await rig.cluster("drafted");
    const page = await open("clusters/default/drafted?tab=Inventory");
    await page.field("Hosts and groups").fill("node1 ansible_password=hunter2");
    await page.link("History").click();
    await page.link("New operation").click();
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill("echo kept");
    await page.field("Type").selectOption("ssh");
    await page.field("Type").selectOption("shell");
    await page.goBack();
    await page.goBack();
    expect(await page.field("Hosts and groups").inputValue()).toBe("node1 ansible_password=hunter2");
    await page.link("New operation").click();
    expect(await page.field("Script").inputValue()).toBe("echo kept");
    expect(await page.evaluate("JSON.stringify([{ ...localStorage }, { ...sessionStorage }])")).not.toMatch(
      /hunter2|kept/,
    );

    const asked = page.waitForEvent("dialog");
    await page.evaluate("void setTimeout(() => location.reload())");
    const dialog = await asked;
    expect(dialog.type()).toBe("beforeunload");
    await dialog.dismiss();
    expect(await page.field("Script").inputValue()).toBe("echo kept");
  });

  test("keeps a draft while another is sent, and shows it to nobody who signs in after its token has gone", async () => {
    await rig.cluster("typist");
    const { token, tokenName } = await clientFor(rig, "typist");
    const page = await open("new?cluster=default/typist", { token, expectedErrors: /401/ });
    const go = (route: string) => page.evaluate(`location.hash = "#/${route}"`);
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill("echo hunter2");
    await go("new");
    await expect.poll(() => page.field("Type").inputValue()).toBe("playbook");
    await page.field("Cluster").selectOption("default/typist");
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill("true");
    await page.button("Show the plan").click();
    await page.button("Run").click();
    await page.waitForURL(/#\/operations\//);
    await go("new?cluster=default/typist");
    expect(await page.field("Script").inputValue()).toBe("echo hunter2");

    await rig.service.client.tokens.delete(tokenName);
    await go("operations");
    await page.field("Token").fill(rig.service.token);
    await page.button("Sign in").click();
    await page.link("Operations").waitFor();
    await go("new?cluster=default/typist");
    await page.field("Type").selectOption("shell");
    expect(await page.field("Script").inputValue()).toBe("");
  });

  test("takes variables that start with ---, and names the line of a real fault", async () => {
    await rig.cluster("marked");
    const page = await open("new?cluster=default/marked", { expectedErrors: /400|422/ });
    await page.field("Type").selectOption("shell");
    await page.field("Script").fill('grep -q blue "$CONF_DIR/vars.json"');
    for (const [vars, fault] of [
      ["---\ncolour: blue\nsize: 1: 2\n", /^Line 3: /],
      ["---\n\ncolour: blue\nkube_version: 1.30\n", /^Line 4: .*1\.3/],
    ] as const) {
      await page.field("Variables").fill(vars);
      await page.button("Show the plan").click();
      await expectText(page.locator(".fault"), fault);
    }
    await page.field("Variables").fill("---\ncolour: blue\n");
    await page.button("Show the plan").click();
    await page.button("Run").click();
    await expectText(page.region("Diagnosis"), "Succeeded");
  });

  test("filters by what was meant", async () => {
    const team = rig.service.client.inNamespace("team-a");
    const config = {
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "u", user: { token: "a-token" } }],
      contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
      "current-context": "x",
    };
    await team.secrets.create({ metadata: { name: "away" }, stringData: { config: JSON.stringify(config) } });
    await team.clusters.create({
      metadata: { name: "berlin-edge" },
      spec: { kubeconfRef: { name: "away" }, protection: { actions: ["*"] } },
    });
    const { token } = (await team.tokens.create({ spec: { user: "Olga", role: "admin" } })).status;
    await team.operations.create({
      metadata: { name: "disk-cleanup", labels: { team: "edge" } },
      spec: { cluster: "berlin-edge", ...shell("true") },
    });
    await new Client({ url: rig.service.url, token, namespace: "team-a" }).operations.approve("disk-cleanup");

    const page = await open("operations", { expectedErrors: /422/ });
    const rows = page.getByRole("table").locator("tbody");
    for (const [label, typed] of [
      ["Name", "team-a/disk"],
      ["Name", "Disk "],
      ["Cluster", "Berlin"],
      ["Cluster", "team-a/berlin-edge "],
      ["Namespace", "Team"],
      ["Labels", "Team = edge "],
    ]) {
      await page.field(label).fill("no/such (one");
      await expectText(page.getByRole("main"), /No operation matches|Write labels as/);
      await page.field(label).fill(typed);
      await expectText(rows, /^team-a\/disk-cleanup/);
      await expect.poll(() => rows.getByRole("row").count()).toBe(1);
      await page.field(label).fill("");
    }
    expect(await page.locator("datalist option[value='berlin-edge']").count()).toBe(1);

    await page.link("Fleet").click();
    await page.field("Find a cluster").fill("UNREACHABLE ");
    await expectText(page.region("Clusters").locator("tbody"), /^team-a\/berlin-edge\s+✕ Unreachable/);
    await expect.poll(() => page.region("Clusters").getByRole("row").count()).toBe(2);

    await page.link("Audit").click();
    await page.field("Action").fill("approve");
    await page.field("Resource").fill("team-a/disk");
    await expectText(rows, /^[^\n]*Olga(?!.*submitOperation).*approveOperation/s);
    const today = new Date().toISOString().slice(0, 10);
    await page.field("To").fill("2020-01-01");
    await expectText(page.getByRole("main"), "No entry matches");
    await page.field("From").fill("2020-01-01");
    await page.field("To").fill(`${Number(today.slice(0, 4)) + 1}-01-01`);
    await expectText(rows, "approveOperation");
  });

  // Last, since every later page would have to draw its 123 operations.
  test("lists every approval, overrides a window, and lets a failure be dismissed", async () => {
    await rig.cluster("shut", { maintenance: SHUT });
    await rig.submit("urgent", { cluster: "shut", ...shell("false") });
    const page = await open("operations/default/urgent");
    await expectText(page.getByRole("main"), /OutsideMaintenanceWindow.*Window opens\s+in /s);
    await page.button("Start now…").click();
    await page.field("Why it cannot wait").fill("The disk is filling");
    await page.button("Start now").click();
    await expectText(page.getByRole("main"), /Failed: StepFailed.*The disk is filling/s);

    await rig.patch("/clusters/shut", { spec: { protection: { actions: ["*"] } } });
    await Promise.all(
      Array.from({ length: 123 }, (_, index) => rig.submit(`asks-${index}`, { cluster: "shut", ...shell("true") })),
    );
    await page.link("shut").click();
    await page.button("Show all 124").click();
    await page.button("Dismiss urgent").click();
    await expect.poll(() => page.region("Needs a person").getByRole("listitem").count()).toBe(123);
  });
});
