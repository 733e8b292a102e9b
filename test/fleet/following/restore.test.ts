import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Client } from "../../../src/client/index.ts";
import { KEY, scratchRedis, site } from "../../admin/site.ts";
import { folderOf } from "../../support/folder.ts";
import { startGitServer } from "../../support/git.ts";

const newSite = async () => site({ CLUSTEROPS_ENCRYPTION_KEY: KEY, CLUSTEROPS_REDIS_URL: (await scratchRedis()).url });

const follows = (client: Client, wanted: object) =>
  expect.poll(async () => (await client.clusters.get("edge")).status.follow).toMatchObject(wanted);

test("following sees an edit in Git by itself, but waits for an admin after a restore or an import", async () => {
  const [old, restored, imported, git] = await Promise.all([newSite(), newSite(), newSite(), startGitServer()]);
  onTestFinished(() => git.stop());
  const repository = await git.repository("fleet");
  await repository.push({ hosts: "[kube_node]\na\n" });
  const first = await old.open({ resyncSeconds: "1" });
  const spec = { inventoryGit: { url: repository.url }, follow: true };
  await first.client.clusters.create({ metadata: { name: "edge" }, spec });
  await follows(first.client, { phase: "Blocked", reason: "GroupMissing" });
  await repository.push({ hosts: "[kube_control_plane]\na\nb\n" });
  await follows(first.client, { phase: "Blocked", reason: "EtcdMembersEven" });
  await expect(first.client.clusters.resume("edge")).rejects.toMatchObject({ status: 409 });

  const [file, folder] = [join(folderOf(), "backup"), join(folderOf(), "export")];
  expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
  expect(await old.cli(["export", folder, "--url", first.url])).toMatchObject({ code: 0 });
  expect((await restored.cli(["restore", file])).stdout).toContain("clusterops resume cluster/NAME");
  const [second, third] = await Promise.all([restored.open(), imported.open()]);
  expect(await imported.cli(["import", folder, "--url", third.url])).toMatchObject({ code: 0 });
  for (const { client, url } of [second, third]) {
    await client.clusters.patch("edge", { spec: { vars: { edited: true } } });
    await follows(client, { phase: "Stopped", reason: "Restored" });
    expect(await client.attention.list()).toMatchObject([{ reason: "Restored", time: expect.any(String) }]);
    expect((await old.cli(["resume", "--all", "--url", url])).stdout).toBe("cluster/edge resumed\n");
    await follows(client, { phase: "Blocked", reason: "EtcdMembersEven" });
  }
});
