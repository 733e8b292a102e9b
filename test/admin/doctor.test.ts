import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { RUNNER_RIGHTS } from "../../src/admin/doctor/kubernetes.ts";
import type { Diagnosis } from "../../src/service/diagnosis.ts";
import { RUNNER_RULES } from "../runners/service-account.ts";
import { folderOf } from "../support/folder.ts";
import { freePort } from "../support/http.ts";
import { hasOpenssl } from "../support/needs.ts";
import { createNamespace, deleteNamespace, hasTestbed, kubectl, testbedEnv } from "../support/testbed.ts";
import { certificate, KEY, launchRedis, site } from "./site.ts";

/** Returns what is not ok, as `level: finding`. */
async function complaints(machine: ReturnType<typeof site>, words: string[], env: NodeJS.ProcessEnv = {}) {
  const { code, stdout } = await machine.cli(["doctor", "-o", "json", ...words], env);
  const found = (JSON.parse(stdout).findings as Diagnosis[]).filter(({ level }) => level !== "ok");
  expect(found.filter(({ remedy }) => !remedy)).toEqual([]);
  expect(code).toBe(found.some(({ level }) => level === "error") ? 1 : 0);
  return found.map(({ level, finding }) => `${level}: ${finding}`);
}

const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

describe("doctor", () => {
  it("reports a badly set Redis, a wrong key and missing tools together", async () => {
    const [port, folder] = [await freePort(), folderOf()];
    await launchRedis(folder, ["--port", `${port}`, "--maxmemory-policy", "allkeys-lru"]);
    const machine = site({ CLUSTEROPS_REDIS_URL: `redis://127.0.0.1:${port}`, CLUSTEROPS_ENCRYPTION_KEY: KEY });
    await (await machine.open({ apiOnly: true })).stop();
    const words = ["--encryption-key", `other-${KEY}`, "--installer-dir", join(folder, "none")];
    expect(await complaints(machine, words, { PATH: folder })).toEqual(
      like(
        /^error: --installer-dir must be a folder/,
        /^error: .*appendonly no/,
        /^error: .*appendfsync everysec/,
        /^error: .*allkeys-lru/,
        /^error: .*another key/,
        /^warning: There is no archive, so an operation that leaves artifacts fails/,
        /^warning: git is not on PATH/,
        /^error: bash is not on PATH/,
        /^warning: ansible-playbook is not/,
        /^warning: ssh is not/,
        /^warning: sshpass is not/,
        /^warning: helm is not/,
        /^warning: There is no installer folder/,
      ),
    );
    const { stdout } = await machine.cli(["doctor", "--api-only"]);
    expect(stdout).toMatch(/^error +Redis has appendonly no.*\n +To fix it: Set appendonly yes/m);
  });

  it.skipIf(!hasOpenssl)("passes a sound service, and warns of a certificate near its end", async () => {
    const { cert, key } = certificate(folderOf(), "api", 2);
    expect(await complaints(site(), ["--api-only", "--tls-cert", cert, "--tls-key", key])).toEqual(
      like(/^warning: .*certificate expires/),
    );
  });

  it("asks for the rights that the runner is tested with", () => {
    const rules = RUNNER_RIGHTS.map(({ group, resource, verbs }) => ({
      apiGroups: [group],
      resources: [resource],
      verbs,
    }));
    expect(rules).toEqual(RUNNER_RULES);
  });
});

describe.skipIf(!hasTestbed)("doctor on Kubernetes", () => {
  it("names each right that an account lacks, and a namespace that is missing", async () => {
    const namespace = await createNamespace();
    onTestFinished(() => deleteNamespace(namespace));
    const create = (line: string) => kubectl(["-n", namespace, "create", ...line.split(" ")]);
    await create("role few --verb=get,list --resource=pods,pods/log,events,configmaps,secrets");
    await create(`rolebinding few --role=few --serviceaccount=${namespace}:default`);
    const [token, kubeconfig] = [(await create("token default")).trim(), join(folderOf(), "config")];
    writeFileSync(kubeconfig, readFileSync(testbedEnv.KUBECONFIG, "utf8").replace(/token: "\w+"/, `token: "${token}"`));
    const machine = site({
      CLUSTEROPS_RUNNER: "kubernetes",
      CLUSTEROPS_JOB_NAMESPACE: namespace,
      KUBECONFIG: testbedEnv.KUBECONFIG,
    });

    expect(await complaints(machine, [], { KUBECONFIG: kubeconfig })).toEqual(
      like(
        /^error: Kubernetes answered 403/,
        /may not create, get, list, patch, delete jobs/,
        /may not create, watch, patch, delete pods/,
        /may not get, create pods\/exec/,
        /may not create, delete secrets/,
      ),
    );
    expect(await complaints(machine, ["--api-only"], { KUBECONFIG: kubeconfig })).toEqual([]);
    expect(await complaints(machine, ["--job-namespace", `${namespace}-none`])).toEqual(
      like(/namespace .* does not exist/),
    );
    expect(await machine.cli(["doctor"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("keeps a Job's scheduling gate"),
    });
    expect(await kubectl(["-n", namespace, "get", "jobs", "-o", "name"])).toBe("");
  });
});
