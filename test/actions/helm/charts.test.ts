import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loopbackCertificate } from "../../support/certificates.ts";
import { folderOf } from "../../support/folder.ts";
import { freePort, serveHttp } from "../../support/http.ts";
import { hasOpenssl, hasRegistry } from "../../support/needs.ts";
import { type Rig, startRig } from "../../support/rig.ts";
import { hasHelm, helm } from "../../system/deploy/helm.ts";
import { startRegistries } from "./registry.ts";
import { LOGIN, type Repository, startRepository } from "./repository.ts";

/** The cluster is paused, so operations are planned and frozen, and none runs. */
describe.skipIf(!hasHelm || !hasOpenssl)("submitting a release", () => {
  let rig: Rig;
  let repository: Repository;
  let tls: { key: string; cert: string };
  let web: object;
  const secret = (name: string, stringData: object) => rig.apply({ kind: "Secret", metadata: { name }, stringData });
  const submit = (helmSpec: object, action = "install", more = {}) => {
    const spec = { cluster: "edge", actionType: "helm", action, helm: { release: "web", ...helmSpec }, ...more };
    return rig.call("POST", "/operations", { body: { spec } });
  };
  const digestOf = async (helmSpec: object) => {
    const { body, text } = await submit(helmSpec);
    expect(body.status?.digest, text).toBeDefined();
    return body.status.digest;
  };
  const faultOf = async (...request: Parameters<typeof submit>) => {
    const { status, body, text } = await submit(...request);
    expect(status, text).toBe(422);
    return body.errors.map(({ path, message }: { path: string; message: string }) => `${path}: ${message}`).join("\n");
  };

  beforeAll(async () => {
    tls = loopbackCertificate();
    [rig, repository] = await Promise.all([
      startRig("local", ["--allowed-addresses", "127.0.0.1"]),
      startRepository(["1.0.0", "1.2.0+build.7", "2.0.0-rc.1"], tls),
    ]);
    const config = JSON.stringify({
      clusters: [{ name: "c", cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
      contexts: [{ name: "c", context: { cluster: "c" } }],
    });
    await secret("edge", { config });
    await secret("login", { ...LOGIN, password: `${LOGIN.password}\r\n`, "ca.crt": tls.cert });
    await secret("wrong", { ...LOGIN, password: "another", "ca.crt": tls.cert });
    await secret("bound", { ...LOGIN, url: `${repository.url}/other` });
    await secret("ca", { "ca.crt": tls.cert });
    await rig.cluster("edge", { paused: true, kubeconfRef: { name: "edge" } });
    await rig.apply({
      kind: "ConfigMap",
      metadata: { name: "chart" },
      binaryData: { "web.tgz": repository.base64Of("1.0.0") },
    });
    web = { repository: `${repository.url}/private/`, chart: "web", secretRef: { name: "login" } };
  });
  afterAll(async () => {
    repository.close();
    await rig.stop();
  });

  test("a chart counts by its bytes, from whichever address", async () => {
    const digest = await digestOf({ ...web, version: "1.0.0" });
    expect(await digestOf({ ...web, version: ">=1.0, <1.2" })).toBe(digest);
    expect(await digestOf({ chart: `${repository.url}/web-1.0.0.tgz`, secretRef: { name: "ca" } })).toBe(digest);
    expect(await digestOf(web)).toBe(await digestOf({ ...web, version: "1.2.0" }));
    expect(await digestOf(web)).not.toBe(digest);
    expect([...(await rig.dump()).values(), rig.service.output()].join()).not.toContain(LOGIN.password);
  });

  test("change detection is per release, and covers the version, the values and their sources", async () => {
    const outcome = async (release: string, more = {}) => {
      const valuesFrom = [{ configMapRef: { name: "sizes" } }, { secretRef: { name: "absent" }, optional: true }];
      const { headers, body } = await submit({ ...web, release, version: "~0.9 || ~1.0", valuesFrom, ...more });
      return [headers.get("clusterops-outcome"), body.metadata?.name];
    };
    await rig.configMap("sizes", { "values.yaml": "replicas: 2" });
    const [, first] = await outcome("one");
    expect(first).toMatch(/^edge-install-one-/);
    expect((await outcome("two"))[0]).toBe("created");
    expect(await outcome("one", { values: {} })).toEqual(["unchanged", first]);
    expect(await digestOf({ ...web, timeoutSeconds: 9 })).toBe(await digestOf(web));
    expect((await outcome("two", { values: { replicas: 3 } }))[0]).toBe("created");

    await repository.publish("1.0.1");
    expect((await outcome("one"))[0]).toBe("created");
    expect((await outcome("one"))[0]).toBe("unchanged");
    await rig.configMap("sizes", { "values.yaml": "replicas: 4" });
    expect((await outcome("one"))[0]).toBe("created");
    expect(await rig.status(first)).toMatchObject({ hasModified: true, changes: ["values"] });
    expect((await rig.call("DELETE", "/configmaps/sizes")).status).toBe(409);
  });

  test("a password among the values reads back masked, in a hook too", async () => {
    const hook = {
      actionType: "helm",
      action: "configure",
      helm: { release: "db", values: { rootPassword: "in-hook" } },
    };
    const { body } = await submit({ ...web, values: { auth: { password: "inline" } } }, "install", { preHook: [hook] });
    expect(body.spec.helm.values).toEqual({ auth: { password: "********" } });
    expect(body.spec.preHook[0].helm.values).toEqual({ rootPassword: "********" });
  });

  test.each([
    [{ chart: "wbe" }, /helm.chart: .*Did you mean "web"/],
    [{ version: "3" }, /helm.version: "3" is not offered. The newest are: 2.0.0-rc.1, 1.2.0\+build.7/],
    [{ version: 1.2 }, /helm.version: .*text/],
    [{ version: "latest" }, /helm.version: must be a version or a range/],
    [{ secretRef: { name: "ca" } }, /helm.secretRef: .*wants a login/],
    [{ secretRef: { name: "wrong" } }, /helm.secretRef: holds a login that .* refuses/],
    [{ secretRef: { name: "bound" } }, /helm.secretRef: .*is only for addresses/],
    [{ secretRef: { name: "edge" } }, /helm.secretRef: .*none of the keys/],
    [{ repository: "https://10.77.0.1:1" }, /helm.repository: .*--allowed-addresses/],
    [{ repository: "oci://10.77.0.1:1/charts" }, /helm.repository: .*--allowed-addresses/],
    [{ repository: "https://me:hunter2@127.0.0.1" }, /helm.repository: .*A login goes in secretRef/],
    [{ repository: undefined }, /helm.repository: is required/],
    [{ chart: "a/../web" }, /helm.chart: must be a chart's name/],
    [{ release: "--debug" }, /helm.release: must be at most 53/],
    [{ repository: undefined, chart: "web.tg", chartRef: { name: "chart" } }, /Did you mean "web.tgz"/],
    [{ repository: undefined, chart: undefined, chartRef: { name: "chart" }, version: "2" }, /holds web 1.0.0/],
    [{ valuesFrom: [{ secretRef: { name: "login" } }] }, /valuesFrom\[0\]: .*has no key "values.yaml"/],
    [{ valuesFrom: [{ secretRef: { name: "wrong" }, key: "password" }] }, /valuesFrom\[0\]: .*give a targetPath/],
    [{ valuesFrom: [{ key: "password" }] }, /valuesFrom\[0\]: needs either/],
  ])("%j is refused", async (change, fault) => {
    expect(await faultOf({ ...web, ...change })).toMatch(fault);
  });

  test("the action, its other fields and the cluster's kubeconfig are checked", async () => {
    expect(await faultOf(web, "instal", { extraArgs: "--post-renderer x" })).toMatch(
      /Did you mean "install".*extraArgs/s,
    );
    await rig.cluster("bare");
    expect(await faultOf({}, "purge", { cluster: "bare" })).toContain('Give the cluster "bare" one');
    const config = JSON.stringify({
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "u", user: { exec: { apiVersion: "v1", command: "login" } } }],
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
    });
    await rig.configMap("cloud", { config });
    await rig.cluster("cloud", { kubeconfRef: { name: "cloud" } });
    expect(await faultOf({}, "purge", { cluster: "cloud" })).toContain("would run a program");
  });

  test("an archive that is no chart, or whose schema leads elsewhere, is refused", async () => {
    const stored = async (bytes: Buffer) => {
      await rig.apply({ kind: "ConfigMap", metadata: { name: "odd" }, binaryData: { odd: bytes.toString("base64") } });
      return faultOf({ chartRef: { name: "odd" } });
    };
    const linking = async ($ref: string) => {
      const chart = "apiVersion: v2\nname: odd\nversion: 1.0.0";
      const folder = folderOf({ "Chart.yaml": chart, "values.schema.json": JSON.stringify({ $ref }) });
      await helm(["package", folder, "-d", folder]);
      return stored(readFileSync(join(folder, "odd-1.0.0.tgz")));
    };
    expect(await stored(Buffer.from("name: web"))).toContain("helm package");
    expect(await stored(readFileSync(repository.pathOf("1.0.0")).subarray(0, 200))).toContain("helm package");
    expect(await linking("other.json")).toContain("refers to a file");
    expect(await linking("http://10.77.0.1:1/schema.json")).toContain("--allowed-addresses");
  });

  test("an index can neither swap an archive nor draw the login to another host", async ({ onTestFinished }) => {
    const logins: unknown[] = [];
    const mirror = await serveHttp(({ headers }, response) => {
      logins.push(headers.authorization);
      response.end(readFileSync(repository.pathOf("1.0.0")));
    });
    onTestFinished(() => mirror.close());
    const index = join(repository.folder, "index.yaml");
    const original = readFileSync(index, "utf8");
    onTestFinished(() => writeFileSync(index, original));
    writeFileSync(index, original.replaceAll("- web-", `- ${mirror.url}/web-`));
    expect(await faultOf({ ...web, version: "^2.0.0-0" })).toContain("does not have the digest");
    expect(logins).toEqual([undefined]);
  });

  test("a repository that is down or not trusted is no fault of the request", async () => {
    const down = await submit({ ...web, repository: `http://127.0.0.1:${await freePort()}` });
    expect([down.status, down.body.code]).toEqual([503, "AddressUnreachable"]);
    expect((await submit({ ...web, secretRef: undefined })).text).toContain("self-signed certificate");
  });

  test.skipIf(!hasRegistry)("a chart comes from a registry, by password or by token", async ({ onTestFinished }) => {
    const registries = await startRegistries(["1.0.0", "1.2.0+build.7"].map(repository.pathOf), tls);
    onTestFinished(() => registries.close());
    const { secure, plain } = registries;
    const [old, newest] = [await digestOf({ ...web, version: "1.0.0" }), await digestOf(web)];
    expect(await digestOf({ ...web, repository: secure })).toBe(newest);
    expect(await digestOf({ ...web, repository: secure, version: "1.2.0+build.7" })).toBe(newest);
    expect(await digestOf({ ...web, repository: undefined, chart: `${secure}/web:1.0.0` })).toBe(old);
    expect(await digestOf({ ...web, repository: plain, plainHttp: true, version: "~1.0" })).toBe(old);

    const wrong = { ...web, secretRef: { name: "wrong" } };
    expect(await faultOf({ ...wrong, repository: secure })).toContain("refuses (401)");
    expect(await faultOf({ ...wrong, repository: plain, plainHttp: true })).toContain("refuses (401)");
    expect(await faultOf({ ...web, repository: secure, chart: "other" })).toContain("is not in the registry");
    expect(await faultOf({ ...web, repository: secure, version: "9.0.0" })).toMatch(/helm.version: .*has no/);
  });
});
