import { expect, onTestFinished, test } from "vitest";
import { startStandIn } from "../fleet/changes/stand-in.ts";
import { clientFor } from "../fleet/rollouts/fleet.ts";
import { chromiumPath } from "../support/needs.ts";
import { shell } from "../support/rig.ts";
import { expectAccessible, expectText, launchBrowser, visit } from "./browser.ts";

test.skipIf(!chromiumPath)("the console plans, starts, approves, follows and retries a change", async () => {
  const [rig, browser] = await Promise.all([startStandIn(), launchBrowser()]);
  onTestFinished(async () => {
    await Promise.all([browser.close(), rig.stop()]);
  });
  const protection = { actions: ["upgrade-cluster.yml"] };
  const world = await rig.simulate("edge", { running: "1.32.3", spec: { protection } });
  world.addBudget("shop/web", ["w1"]);
  const upgrade = world.hold("upgrade-cluster.yml", { host: "w1" });

  const { token } = await clientFor(rig, "second", { role: "admin" });
  const page = await visit(browser, `${rig.service.url}/#/clusters/default/edge`, { token, expectedErrors: /422/ });
  await page.link("New change").click();
  await page.field("Seconds to become healthy").fill("10m");
  await page.button("Show the plan").click();
  await expectText(page.locator(".fault"), "Seconds to become healthy: must be a number");
  await page.field("Seconds to become healthy").fill("900");
  await page.field("Workers at once").fill("many");
  await page.button("Show the plan").click();
  await expectText(page.locator(".fault"), "Workers at once: must be a count");
  await page.field("Workers at once").fill("50%");
  await page.field("Version").fill("1.33.7");
  await page.field("Gate").fill("echo ours");
  await page.button("Show the plan").click();
  await expectText(page.region("Plan for edge"), /Preflight.*may differ after the preflight/s);
  await page.button("Start").click();

  await expectText(page.region("Diagnosis"), "Halted: DrainBlocked");
  await expectText(page.region("Findings"), "shop/web");
  const name = await page.getByRole("heading", { level: 1 }).innerText();
  expect((await rig.service.client.changes.get(name)).spec).toMatchObject({
    healthTimeoutSeconds: 900,
    gate: { actionType: "shell", action: "echo ours" },
  });
  await page.button("Retry…").click();
  await page.field("Acknowledge DrainBlocked, and go ahead").check();
  await page.getByLabel("Type edge to go on").fill("edge");
  await page.button("Retry").click();
  await expectText(page.region("Diagnosis"), "AwaitingApproval");
  expect(await page.button("Approve…").count()).toBe(0);

  await page.button("Sign out").click();
  await page.field("Token").fill(rig.service.token);
  await page.button("Sign in").click();
  await page.link("Fleet").click();
  await expectText(page.region("Needs a person"), new RegExp(`Awaits approval\\s+The change ${name} on edge`));
  await page.link(name).click();
  await page.button("Approve…").click();
  await page.button("Approve").click();
  await expectText(page.region("Stages"), /cp1[^●]*Succeeded.*Upgrade 1.33.7\s+w1[^✓]*Running/s);

  await expectText(page.region("Nodes"), /cp1\s+1.33.7, Ready\s.*w1\s+1.32.3, .*under way/s);

  await rig.submit("urgent", { cluster: "edge", ...shell("true") });
  await page.button("Let through…").click();
  await page.button("Let through").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await upgrade.release();
  await expectText(
    page.region("Diagnosis"),
    /Halted: StageFailed.*Done: Upgrade cp1 to 1.33.7.\nNot done: Upgrade w1/s,
  );
  await expectText(page.getByRole("main"), /May be cordoned\s+w1/);
  world.edit(({ budgets }) => budgets.pop());
  expect(await rig.ended("urgent")).toMatchObject({ phase: "Succeeded" });
  await expectAccessible(page);

  await page.region("Diagnosis").getByRole("link").click();
  await expectText(page.region("Diagnosis"), "Failed: StepFailed");
  await page.link(name).click();
  await page.link("edge").click();
  await expectText(page.region("Unfinished change"), /Halted\s+To 1.33.7/);
  await page.link(name).click();
  await page.button("Retry…").click();
  await page.button("Retry").click();
  await expectText(page.region("Diagnosis"), /^Succeeded/);
  expect(world.versions()).toEqual({ cp1: "1.33.7", w1: "1.33.7" });

  await page.link("Fleet").click();
  await expectText(page.region("Clusters"), /edge\s+v?1.33.7\s+✓ Healthy\s+✓ Converged/);
  await expectText(page.region("At a glance"), /1.33.7\s+1.*Healthy\s+1.*Converged\s+1/s);
  await expectText(page.region("Needs a person"), "Nothing has failed");
  await page.link("edge").click();
  await page.link("New change").click();
  await page.locator("datalist option[value='1.34.3']").waitFor({ state: "attached" });
  expect(await page.locator("datalist option[value='1.32.3']").count()).toBe(0);
  await page.field("Restore etcd from").selectOption({ index: 1 });
  await page.button("Show the plan").click();
  await expectText(page.region("Plan for edge"), "Restore");
  expect(await page.button("Start").isDisabled()).toBe(true);
  await page.getByLabel("Type edge to go on").waitFor();
  await expectAccessible(page);

  await page.link("New operation").click();
  await page.field("Type").selectOption("lifecycle");
  await page.button("Show the plan").click();
  await expectText(page.region("Plan for edge"), "preflight.yml");
});
