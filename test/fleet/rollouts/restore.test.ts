import { join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { KEY, ledger, scratchRedis, site } from "../../admin/site.ts";
import { folderOf } from "../../support/folder.ts";

const newSite = async () => site({ CLUSTEROPS_ENCRYPTION_KEY: KEY, CLUSTEROPS_REDIS_URL: (await scratchRedis()).url });

test.each(["Running", "Paused"])(
  "a roll-out restored as %s starts nothing until an admin resumes it",
  async (phase) => {
    const [old, fresh] = await Promise.all([newSite(), newSite()]);
    const [steps, file] = [ledger(), join(folderOf(), "backup")];
    const first = await old.open({ apiOnly: true });
    await first.client.clusters.create({ metadata: { name: "edge" }, spec: {} });
    const operation = { actionType: "shell", action: steps.note("edge") } as const;
    await first.client.rollouts.create({ metadata: { name: "fleet" }, spec: { clusterSelector: "*", operation } });
    if (phase === "Paused") await first.client.rollouts.pause("fleet");
    expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
    expect(await fresh.cli(["restore", file])).toMatchObject({ code: 0 });

    const { client, call, url } = await fresh.open();
    const spec = { user: "operator", namespaces: ["default"], role: "operator", grants: ["script"] };
    const operator = new Client({ url, token: (await call("POST", "/tokens", { body: { spec } })).body.status.token });
    await operator.rollouts.pause("fleet");
    await expect(operator.rollouts.resume("fleet")).rejects.toMatchObject({ status: 403 });
    const held = { phase: "Paused", reason: "Restored", counts: { pending: 1 } };
    expect((await client.rollouts.get("fleet")).status).toMatchObject(held);

    await client.rollouts.resume("fleet");
    expect((await client.rollouts.wait("fleet")).status.phase).toBe("Succeeded");
    expect(steps.starts()).toEqual(["edge"]);
  },
);

test("a roll-out restored as Halted is paused for an admin too, and still counts its failures", async () => {
  const [old, fresh] = await Promise.all([newSite(), newSite()]);
  const file = join(folderOf(), "backup");
  const first = (await old.open()).client;
  for (const name of ["a", "b"]) await first.clusters.create({ metadata: { name }, spec: {} });
  const operation = { actionType: "shell", action: "false" } as const;
  await first.rollouts.create({ metadata: { name: "fleet" }, spec: { clusterSelector: "*", operation } });
  await expect.poll(async () => (await first.rollouts.get("fleet")).status.phase).toBe("Halted");
  expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
  expect(await fresh.cli(["restore", file])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Roll-outs that are paused, as they may have gone on since: 1."),
  });

  const { client, url } = await fresh.open();
  const { rollouts } = client;
  const held = { phase: "Paused", reason: "Restored", counts: { failed: 1, pending: 1 } };
  expect((await rollouts.get("fleet")).status).toMatchObject(held);
  await expect(rollouts.resume("fleet")).rejects.toMatchObject({ code: "TooManyFailures" });
  expect((await rollouts.retry("fleet")).status).toMatchObject({ phase: "Paused", reason: "Restored" });
  expect(await fresh.cli(["resume", "--all", "--url", url])).toMatchObject({
    code: 0,
    stdout: "rollout/fleet resumed\n",
  });
});
