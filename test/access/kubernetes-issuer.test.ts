import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderOf } from "../support/folder.ts";
import { runCli } from "../support/process.ts";
import { caller, startService } from "../support/service.ts";
import { createNamespace, deleteNamespace, hasTestbed, kubectl } from "../support/testbed.ts";

test.skipIf(!hasTestbed)("service accounts log in with the tokens of a real API server", async () => {
  const namespace = await createNamespace();
  onTestFinished(() => deleteNamespace(namespace));
  await kubectl(["-n", namespace, "create", "serviceaccount", "deployer"]);
  const tokenOf = async (account: string, ...more: string[]) =>
    (await kubectl(["-n", namespace, "create", "token", account, ...more])).trim();
  const [deployer, reader, forKubernetes, kubeconfig] = await Promise.all([
    tokenOf("deployer", "--audience=clusterops"),
    tokenOf("default", "--audience=clusterops"),
    tokenOf("default"),
    kubectl(["config", "view", "--flatten", "--minify", "-o", "jsonpath={.clusters[0].cluster}"]),
  ]);
  const cluster = JSON.parse(kubeconfig);
  const folder = folderOf({
    "ca.crt": Buffer.from(cluster["certificate-authority-data"], "base64"),
    token: forKubernetes,
  });

  const user = `system:serviceaccount:${namespace}:deployer`;
  const roles = [
    { claim: "kubernetes.io.namespace", value: namespace, role: "viewer", namespaces: ["team"] },
    { claim: "sub", value: user, role: "operator", namespaces: ["team"], grants: ["script"] },
  ];
  const settings = {
    CLUSTEROPS_OIDC_ISSUER: "https://kubernetes.default.svc",
    CLUSTEROPS_OIDC_DISCOVERY_URL: `${cluster.server}/.well-known/openid-configuration`,
    CLUSTEROPS_OIDC_AUDIENCE: "clusterops",
    CLUSTEROPS_OIDC_ROLES: JSON.stringify(roles),
    CLUSTEROPS_OIDC_CA: join(folder, "ca.crt"),
  };
  const service = await startService({ env: { ...settings, CLUSTEROPS_OIDC_TOKEN_FILE: join(folder, "token") } });
  onTestFinished(() => service.stop());
  const doctor = runCli(["doctor", "--data-dir", service.dataDir], { env: settings });

  const team = service.client.inNamespace("team");
  await team.clusters.create({ metadata: { name: "edge" } });
  const body = { metadata: { name: "hello" }, spec: { cluster: "edge", actionType: "shell", action: "echo hello" } };
  const submit = async (token: string, to = "team") =>
    (await caller(service.url, token)("POST", `/namespaces/${to}/operations`, { body })).status;
  const forged = deployer.replace(/[^.]+$/, reader.split(".")[2] ?? "");
  const refusals = [submit(reader), submit(deployer, "other"), submit(forKubernetes), submit(forged)];
  expect(await Promise.all(refusals)).toEqual([403, 403, 401, 401]);
  expect(await submit(deployer)).toBe(202);
  const log = await caller(service.url, reader)("GET", "/namespaces/team/operations/hello/log?follow=true");
  expect(log.text).toContain("hello\n");
  expect((await team.operations.wait("hello")).status.submittedBy).toEqual({ user, via: "oidc" });
  expect((await doctor).stdout).toMatch(/error .*answered 40[13]. It may want --oidc-token-file/);
});
