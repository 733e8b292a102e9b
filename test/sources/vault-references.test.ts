import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Site, startSite } from "../actions/helm/site.ts";
import { eventually } from "../support/beacon.ts";
import { GIT_LOGIN, startGitServer } from "../support/git.ts";
import { serveHttp } from "../support/http.ts";
import { hasGit, hasVault } from "../support/needs.ts";
import { type Rig, startRig } from "../support/rig.ts";
import { hasTestbed } from "../support/testbed.ts";
import { startVault, type TestVault } from "../support/vault.ts";

describe.skipIf(!hasVault)("Vault, for what is not an SSH key", () => {
  let vault: TestVault;
  let rig: Rig;
  let site: Site;
  beforeAll(async () => {
    vault = await startVault();
    const flags = ["--vault-address", vault.url, "--vault-token", vault.env.CLUSTEROPS_VAULT_TOKEN];
    if (hasTestbed) site = await startSite("local", flags);
    rig = site ?? (await startRig("local", flags));
  });
  afterAll(() => Promise.all([rig?.stop(), vault?.stop()]));

  async function inVault(name: string, data: object) {
    await vault.put(`default/${name}`, data);
    return { source: "vault", name };
  }

  test.skipIf(!hasGit)("holds a Git credential", async () => {
    const server = await startGitServer();
    onTestFinished(() => server.stop());
    const { url, push } = await server.repository("private");
    await push({ "run.sh": "echo fetched" });
    await rig.cluster("plain");
    const git = { url, secretRef: await inVault("git", GIT_LOGIN) };
    await rig.run("git", { cluster: "plain", actionType: "shell", action: "run.sh", actionSource: "git", git });
    expect(await rig.output("git", "?follow=true")).toBe("fetched\n");
  });

  test("holds a notifier's address and token", async () => {
    const token = `whsec_${btoa("a key that only Vault has")}`;
    const received: { body: string; headers: Record<string, string> }[] = [];
    const receiver = await serveHttp((request, response) => {
      const headers = request.headers as Record<string, string>;
      void text(request).then((body) => response.end(String(received.push({ body, headers }))));
    });
    onTestFinished(() => receiver.close());
    const secretRef = await inVault("receiver", { url: receiver.url, token });
    const spec = { type: "webhook", secretRef, events: ["operation.lost"] };
    await rig.apply({ kind: "Notifier", metadata: { name: "alarm" }, spec });
    await rig.service.client.notifiers.test("alarm");
    await eventually(() => expect(received).toHaveLength(1));
    const events = received.map(({ body, headers }) => new Webhook(token).verify(body, headers));
    expect(events).toMatchObject([{ type: "notifier.test" }]);
  });

  test.skipIf(!hasTestbed)("holds a kubeconfig and a release's values, and Redis holds neither", async () => {
    const address = "db-address-from-vault";
    const config = `${site.admin}\n# kubeconfig-from-vault\n`;
    await site.cluster("vaulted", { kubeconfRef: await inVault("kube", { config }) });
    const secretRef = await inVault("db", { address });
    const valuesFrom = [{ secretRef, key: "address", targetPath: "database.address" }];
    const fields = { ...site.chart, values: { replicas: 0 }, valuesFrom };
    const status = await site.run("install", site.spec("install", "web", fields, "vaulted"));
    expect(status.phase, await site.log("install")).toBe("Succeeded");
    expect((await site.live("configmap", "web")).data.database).toBe(address);
    expect(await site.service.client.clusters.releases("vaulted", { namespace: site.target })).toHaveLength(1);
    const stored = [...(await site.frozenTexts()), ...(await site.dump()).values(), site.service.output()].join();
    expect([address, "kubeconfig-from-vault"].filter((secret) => stored.includes(secret))).toEqual([]);
  });
});
