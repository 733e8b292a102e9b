import { createHash, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { PART_BYTES } from "../../../src/artifacts/parts.ts";
import { S3Store } from "../../../src/platform/archive/s3.ts";
import { keys } from "../../../src/store/keys.ts";
import { addClusters, KEY, scratchRedis, site, submit } from "../../admin/site.ts";
import { loopbackCertificate } from "../../support/certificates.ts";
import { folderOf } from "../../support/folder.ts";
import { serveHttp } from "../../support/http.ts";
import { hasOpenssl, hasSeaweed } from "../../support/needs.ts";
import { startProcess } from "../../support/process.ts";
import { S3_KEYS, type Seaweed, startSeaweed } from "../../support/seaweed.ts";
import { archiveContract } from "./contract.ts";
import { backlogOf, expectAllArchived, run } from "./site.ts";

const LOGIN = {
  CLUSTEROPS_LOG_ARCHIVE_ACCESS_KEY: S3_KEYS.accessKeyId,
  CLUSTEROPS_LOG_ARCHIVE_SECRET_KEY: S3_KEYS.secretAccessKey,
};

describe.skipIf(!hasSeaweed || !hasOpenssl)("logs in SeaweedFS", () => {
  let seaweed: Seaweed;
  beforeAll(async () => {
    seaweed = await startSeaweed();
  });
  afterAll(() => seaweed.stop());

  /** SeaweedFS behind TLS, on a way that can be cut. Returns the settings for it. */
  async function startGateway(prefix: string) {
    const [tls, caFile] = [loopbackCertificate(), join(folderOf(), "ca.crt")];
    writeFileSync(caFile, tls.cert);
    const state = { isDown: false };
    const server = await serveHttp((incoming, response) => {
      if (state.isDown) return void incoming.socket.destroy();
      const { method, url: path, headers } = incoming;
      const onward = request({ host: "127.0.0.1", port: seaweed.port, method, path, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      incoming.pipe(onward.on("error", () => response.destroy()));
    }, tls);
    onTestFinished(() => server.close());
    const env = {
      ...LOGIN,
      CLUSTEROPS_LOG_ARCHIVE: `${server.url}/logs/${prefix}/`,
      CLUSTEROPS_LOG_ARCHIVE_CA: caFile,
    };
    return { state, env };
  }

  describe("as an archive", () => {
    archiveContract(() => {
      const prefix = randomUUID();
      return {
        blobStore: new S3Store({ url: new URL(seaweed.urlOf(prefix)), region: "us-east-1", ...S3_KEYS }),
        list: () => seaweed.list(prefix),
        get: (name) => seaweed.get(prefix, name),
      };
    });
  });

  it("serves what a worker on another disk archived, and loses nothing while the archive is down", async () => {
    const [{ url, redis }, { state, env }] = await Promise.all([scratchRedis(), startGateway("outage")]);
    const settings = { ...env, CLUSTEROPS_REDIS_URL: url, CLUSTEROPS_ENCRYPTION_KEY: KEY };
    const api = await site(settings).serve(["--api-only", "--metrics-port", "0"]);
    const worker = await startProcess(["worker"], site(settings).env);
    onTestFinished(() => worker.stop());
    const objects = async () => (await seaweed.list("outage")).map((name) => name.replace(/-.*/, "")).sort();
    await addClusters(api.client, "one");
    const [kept] = [await run(api, "kept", "seq 1000"), await run(api, "doomed", "echo doomed")];
    await expectAllArchived(api);
    expect([await objects(), await redis.keys(keys.log("*"))]).toEqual([["doomed", "kept"], []]);

    state.isDown = true;
    const refusal = await api.call("GET", "/operations/kept/log?follow=true");
    expect([refusal.status, refusal.body.code, refusal.headers.get("retry-after")]).toEqual([
      503,
      "ArchiveUnavailable",
      "1",
    ]);
    await api.client.operations.wait("doomed");
    expect((await api.call("DELETE", "/operations/doomed")).status).toBe(200);
    const late = await run(api, "late", "echo late");
    for (const duty of ["archive logs", "remove archived logs"]) {
      await expect.poll(worker.output).toContain(`"duty":"${duty}","cause":"The log archive is unavailable`);
    }
    expect(await backlogOf(api)).toMatchObject({ unarchived: 1 });
    expect(await api.client.operations.log("late")).toBe(late);

    state.isDown = false;
    await expectAllArchived(api);
    await expect.poll(objects).toEqual(["kept", "late"]);
    expect([await api.client.operations.log("kept"), await api.client.operations.log("late")]).toEqual([kept, late]);
    for (const key of Object.values(S3_KEYS)) expect(api.output() + worker.output() + refusal.text).not.toContain(key);
  });

  it("keeps artifacts of several parts, gives them to a later operation, and leaves no object of expired ones", async () => {
    const machine = site((await startGateway("artifacts")).env);
    const { client, url } = await machine.serve(["--artifact-retention", "1"]);
    const objects = async () => (await seaweed.list("artifacts")).filter((name) => name.endsWith(".artifact"));
    const succeed = async (name: string, script: string, rest = {}) => {
      await submit(client, name, "one", script, rest);
      expect((await client.operations.wait(name)).status).toMatchObject({ phase: "Succeeded" });
      return client.operations.log(name, { follow: true });
    };
    const size = 2 * PART_BYTES + 1;
    const leave = `cd "$ARTIFACTS_DIR"; head -c ${size} /dev/urandom | tee etcd.db | sha256sum; echo plain-key >key`;
    await addClusters(client, "one");
    const [sha256] = /\w{64}(?= {2}-)/.exec(await succeed("first", leave)) ?? [];
    expect(await client.operations.artifacts("first")).toMatchObject([
      { path: "etcd.db", size, sha256 },
      { path: "key" },
    ]);
    const parts = (await objects()).toSorted();
    expect(parts).toHaveLength(3);
    expect((await seaweed.get("artifacts", parts[2] ?? "")).includes("plain-key")).toBe(false);

    const folder = folderOf();
    expect(await machine.cli(["artifacts", "first", "--dir", folder], { CLUSTEROPS_URL: url })).toMatchObject({
      code: 0,
    });
    expect(
      createHash("sha256")
        .update(readFileSync(join(folder, "etcd.db")))
        .digest("hex"),
    ).toBe(sha256);
    const artifacts = ["etcd.db", "key"].map((path) => ({ operation: "first", path }));
    const read = await succeed("reader", 'cd "$INPUTS_DIR"; sha256sum <etcd.db; cat key', { artifacts });
    expect(read).toContain(`${sha256}  -\nplain-key\n`);

    await succeed("second", leave);
    await expect
      .poll(async () => (await objects()).map((name) => name.replace(/-.*/, "")))
      .toEqual(Array(3).fill("second"));
    expect(await client.operations.artifacts("first")).toEqual([]);
    await client.operations.deleteArtifacts("second");
    await expect.poll(objects).toEqual([]);
  });

  it("is checked by the doctor, who shows no key and leaves no object", async () => {
    const machine = site((await startGateway("doctor")).env);
    const doctor = (extra = {}) => machine.cli(["doctor", "--api-only"], extra);
    expect(await doctor()).toMatchObject({ code: 0, stdout: expect.stringContaining("Finished logs go to https://") });
    const wrongKey = await doctor({ CLUSTEROPS_LOG_ARCHIVE_SECRET_KEY: "hunter2" });
    expect(wrongKey).toMatchObject({ code: 1, stdout: expect.stringContaining("403 SignatureDoesNotMatch") });
    expect(wrongKey.stdout + wrongKey.stderr).not.toMatch(new RegExp(`hunter2|${S3_KEYS.accessKeyId}`));
    expect((await doctor({ CLUSTEROPS_LOG_ARCHIVE_CA: "" })).stdout).toMatch(/^error .*self.signed certificate/m);
    expect((await machine.cli(["doctor", "--log-archive-secret-key", "x"])).stderr).toContain("unknown option");
    expect(await seaweed.list("doctor")).toEqual([]);
  });
});
