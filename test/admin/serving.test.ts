import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import { describe, expect, it } from "vitest";
import { folderOf } from "../support/folder.ts";
import { freePort } from "../support/http.ts";
import { addClusters, expectStatus, KEY, launchRedis, ledger, PASSWORD, site, submit, TOKEN } from "./site.ts";

const authorization = `Bearer ${TOKEN}`;
const statusOf = async (url: string) => (await fetch(url)).status;

/** Our own series, without their prefix. */
async function metricsOf(url: string) {
  const lines = [...(await (await fetch(`${url}/metrics`)).text()).matchAll(/^clusterops_(\S+) (\S+)$/gm)];
  return Object.fromEntries(lines.map(([, name = "", value]) => [name.replaceAll('"', ""), Number(value)]));
}

describe("the service", () => {
  it("lets a request end on SIGTERM, cuts watches, and leaves its attempt to the next process", async () => {
    const [machine, steps] = [site(), ledger()];
    const first = await machine.serve(["--metrics-port", "0"]);
    await addClusters(first.client, "one");
    await submit(first.client, "long", "one", `${steps.note("long")}; echo before; ${steps.wait("long")}; echo after`);
    await expectStatus(first.client, "long", { phase: "Running" });
    const watch = await fetch(`${first.url}/api/v1/operations?watch=true`, { headers: { authorization } });
    const headers = { authorization, "content-type": "application/json", expect: "100-continue" };
    const slow = http.request(`${first.url}/api/v1/configmaps`, { method: "POST", headers });
    await once(slow, "continue");

    first.child.kill("SIGTERM");
    await expect(watch.text()).rejects.toThrow("terminated");
    expect(await statusOf(`${first.metricsUrl}/readyz`)).toBe(503);
    slow.end(JSON.stringify({ metadata: { name: "last" }, data: {} }));
    const [answer] = (await once(slow, "response")) as [IncomingMessage];
    expect([answer.statusCode, answer.headers.connection]).toEqual([201, "close"]);
    await expect.poll(() => first.child.exitCode).toBe(0);

    steps.letGo("long");
    const { client } = await machine.open();
    await expectStatus(client, "long", { phase: "Succeeded", attempt: 1 });
    await expect.poll(() => client.operations.log("long")).toContain("\nbefore\nafter\n");
    expect(steps.starts()).toEqual(["long"]);
    expect((await client.configMaps.get("last")).metadata.name).toBe("last");
  });

  it("is not ready while Redis is away, and is again when it is back", async () => {
    const [port, folder] = [await freePort(), folderOf()];
    const args = ["--port", `${port}`, "--appendonly", "yes", "--appendfsync", "always"];
    const killRedis = await launchRedis(folder, args);
    const machine = site({ CLUSTEROPS_REDIS_URL: `redis://127.0.0.1:${port}`, CLUSTEROPS_ENCRYPTION_KEY: KEY });
    const service = await machine.serve(["--metrics-port", "0"]);
    const { url, metricsUrl } = service;
    expect(await statusOf(`${url}/readyz`)).toBe(200);
    expect(await metricsOf(metricsUrl)).toMatchObject({ redis_up: 1, queue_oldest_age_seconds: 0 });

    await killRedis();
    expect(await Promise.all([`${url}/readyz`, `${metricsUrl}/readyz`, `${url}/healthz`].map(statusOf))).toEqual([
      503, 503, 200,
    ]);
    const away = await metricsOf(metricsUrl);
    expect([away.redis_up, away.queue_oldest_age_seconds]).toEqual([0, undefined]);

    const killAgain = await launchRedis(folder, args);
    await expect.poll(() => statusOf(`${url}/readyz`)).toBe(200);
    expect(await metricsOf(metricsUrl)).toMatchObject({ redis_up: 1, queue_oldest_age_seconds: 0 });
    expect(service.output()).toMatch(/Redis is away[^]*Redis is back/);

    await killAgain();
    await service.stop();
    expect(service.child.exitCode).toBe(0);
  });

  it("counts what ran, and logs it with ids and no secret", async () => {
    const service = await site({ CLUSTEROPS_ENCRYPTION_KEY: KEY }).serve([
      "--metrics-port",
      "0",
      "--log-level",
      "debug",
    ]);
    const { client, call, url, metricsUrl } = service;
    await addClusters(client, "one", "paused");
    await client.clusters.patch("paused", { spec: { paused: true } });
    await submit(client, "waiting", "paused", "true");
    const body = {
      metadata: { name: "good" },
      spec: { cluster: "one", actionType: "shell", action: "true", vars: { password: PASSWORD } },
    };
    const sent = await call("POST", "/operations", { body, headers: { "x-request-id": "from-the-caller" } });
    expect(sent.headers.get("x-request-id")).toBe("from-the-caller");
    await submit(client, "bad", "one", 'cat "$CONF_DIR"/*; false');
    await client.operations.wait("bad");
    const refused = await call("POST", `/secrets?token=${PASSWORD}`, { body: `{"stringData": "${PASSWORD}` });
    expect(await statusOf(`${url}/metrics`)).toBe(401);

    await expect
      .poll(() => metricsOf(metricsUrl))
      .toMatchObject({
        "operations{phase=Queued}": 1,
        "operations{phase=Succeeded}": 1,
        "operations{phase=Failed}": 1,
        "operations{phase=Lost}": 0,
        "attempts_ended_total{phase=Succeeded,reason=}": 1,
        "attempts_ended_total{phase=Failed,reason=StepFailed}": 1,
        "attempt_duration_seconds_count{phase=Failed}": 1,
        attempt_wait_seconds_count: 2,
        "http_request_duration_seconds_count{method=POST,route=/operations,status=202}": 3,
        "http_request_duration_seconds_count{method=GET,route=none,status=401}": 1,
      });
    const queueTime = Date.parse((await client.operations.get("waiting")).status.queueTime);
    const least = (Date.now() - queueTime) / 1000;
    const age = (await metricsOf(metricsUrl)).queue_oldest_age_seconds;
    expect(age).toBeGreaterThanOrEqual(least);
    expect(age).toBeLessThanOrEqual((Date.now() - queueTime) / 1000);

    const lines = () => (service.output().match(/^\{.*$/gm) ?? []).map((line) => JSON.parse(line));
    const expected = [
      { msg: "request", requestId: "from-the-caller", operation: "default/good", status: 202 },
      { msg: "request", requestId: refused.headers.get("x-request-id"), status: refused.status },
      { msg: "attempt ended", operation: "default/bad", attempt: 1, phase: "Failed", level: "info" },
    ];
    await expect.poll(lines).toEqual(expect.arrayContaining(expected.map((line) => expect.objectContaining(line))));
    for (const secret of [PASSWORD, TOKEN, KEY]) expect(service.output()).not.toContain(secret);
  });

  it("says what is wrong with its settings, all at once", async () => {
    const machine = site();
    const { code, stderr } = await machine.cli([
      "serve",
      "--port",
      "http",
      "--runner",
      "docker",
      "--encryption-key",
      "brief",
    ]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/--port must be a whole number[^]*--encryption-key [^]*--runner .*kubernetes/);
    expect(stderr).not.toContain("brief");
    expect((await machine.cli(["worker", "--redis-url", "unix:///none"])).stderr).toContain("needs --encryption-key");
    const { port } = new URL((await machine.open({ apiOnly: true })).url);
    expect(await machine.cli(["serve", "--port", port])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("It is in use"),
    });
  });
});
