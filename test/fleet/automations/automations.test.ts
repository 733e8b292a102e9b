import { text } from "node:stream/consumers";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Client } from "../../../src/client/index.ts";
import { keys } from "../../../src/store/keys.ts";
import { eventually } from "../../support/beacon.ts";
import { serveHttp } from "../../support/http.ts";
import { metricOf } from "../../support/metrics.ts";
import { hasAnsible } from "../../support/needs.ts";
import { type Rig, socketIn, startRig } from "../../support/rig.ts";
import { caller } from "../../support/service.ts";
import {
  automation,
  bearer,
  cluster,
  conditions,
  deliver,
  expectStatus,
  fromGithub,
  HOOK_TOKEN,
  hookSecret,
  operationsOf,
} from "./fixtures.ts";

let rig: Rig;
let client: Client;
beforeAll(async () => {
  rig = await startRig("local", ["--resync-seconds", "1", "--retention", "3", "--trusted-proxies", "127.0.0.1"]);
  ({ client } = rig.service);
  await rig.apply(hookSecret("hook"));
});
afterAll(() => rig.stop());

const secretRef = { name: "hook" };
const CALL = { call: { webhook: { secretRef } } };
const DAILY = { daily: { calendar: { interval: "1d" } } };
const PAUSED = { paused: true };
const QUEUE = { overlap: "queue" };
const PUSH = { ref: "refs/heads/main", after: "a".repeat(40) };
const send = (path: string, body?: unknown, headers?: object) =>
  deliver(rig.service.url, `default/${path}`, body, headers);
const fire = async (name: string, body?: unknown) => (await send(`${name}/call`, body)).body.firings[0];
const parameter = (name: string, type: string, more = {}) => ({ name, type, from: `body.${name}`, ...more });
const pathsOf = ({ body }: { body: { errors: { path: string }[] } }) => body.errors.map(({ path }) => path).toSorted();

describe.concurrent("writing", () => {
  test("an invalid automation is refused, with every fault and its line", async () => {
    await rig.cluster("strict", { inventory: "node1\n" });
    const body = `metadata: {name: strict}
spec:
  eventSources:
    - {name: night, calendar: {schedule: 0 3 * * *, exclusionDates: [2027-12-24]}}
    - {name: night, gitlab: {secretRef: {name: absent}}}
  templates:
    - {name: renew, operation: {cluster: strikt, actionType: shell, action: date, startDeadline: 2027-01-10T04:00:00Z}}
    - {name: limited, operation: {cluster: strict, actionType: playbook, action: ping.yml, extraArgs: --limit=nod1}}
  triggers:
    - {eventSource: nigth, template: renew}
    - {eventSource: night, template: renew, parameters: [{name: at, type: commit, from: commit, to: revision}]}
`;
    const answer = await rig.call("POST", "/automations", { body });
    expect(answer.status).toBe(422);
    expect([
      ...new Set(
        answer.body.errors.map(({ line, path }: { line: number; path: string }) => `${line} ${path}`).toSorted(),
      ),
    ]).toEqual([
      "10 spec.triggers[0].eventSource",
      "11 spec.triggers[1].parameters[0].from",
      "11 spec.triggers[1].parameters[0].to",
      "5 spec.eventSources[1].gitlab.secretRef",
      "5 spec.eventSources[1].name",
      "7 spec.templates[0].operation.cluster",
      "7 spec.templates[0].operation.startDeadline",
      "8 spec.templates[1].operation.extraArgs",
    ]);
    expect((await rig.call("GET", "/automations/strict")).status).toBe(404);

    const twoKinds = { both: { calendar: { interval: "1h" }, webhook: { secretRef } } };
    const misshapen = automation("strict", twoKinds, {}, { parameters: [parameter("ansible_host", "string")] });
    expect(pathsOf(await rig.call("POST", "/automations", { body: misshapen }))).toEqual([
      "spec.eventSources[0]",
      "spec.triggers[0].parameters[0].name",
    ]);
  });

  test("a template's password is masked, sealed, and kept when the templates are put in another order", async () => {
    const action = "grep -c 'Qz7-firs[t]' $CONF_DIR/vars.json";
    const body = automation("masked", CALL, { action, vars: { db_password: "Qz7-first" } });
    const other = { cluster: "masked", actionType: "shell", action: "true", vars: { db_password: "Qz7-second" } };
    body.spec.templates.push({ name: "other", operation: other });
    await rig.apply(body, cluster("masked"));
    const { spec } = await client.automations.get("masked");
    expect(JSON.stringify(spec)).not.toMatch(/Qz7-(first|second)/);
    await client.automations.patch("masked", { spec: { templates: spec.templates.toReversed() } });
    expect(await rig.ended((await fire("masked")).operation)).toMatchObject({ phase: "Succeeded" });
    const stored = [...(await rig.dump()).values(), rig.service.output()].join();
    for (const secret of ["Qz7-first", "Qz7-second", HOOK_TOKEN]) expect(stored).not.toContain(secret);
  });

  test("the CLI applies, lists, describes and deletes one", async () => {
    const { cli } = rig.service;
    const sources = { ...CALL, yearly: { calendar: { schedule: "0 3 1 1 *" } } };
    const input = JSON.stringify([automation("typed", sources), cluster("typed")]);
    expect((await cli(["apply", "-f", "-"], { input })).stdout).toBe(
      "automation/typed created\ncluster/typed created\n",
    );
    await expectStatus(client, "typed", { observedGeneration: 1, ...conditions("Listening", "Sound") });
    const { operation } = await fire("typed");
    await rig.ended(operation);
    const [listed, described] = await Promise.all([cli(["get", "automations"]), cli(["describe", "automation/typed"])]);
    expect(listed.stdout).toMatch(/^typed +True +- +\d{4}-01-01T03:00:00Z +Submitted /m);
    expect(described.stdout).toMatch(new RegExp(`/hooks/default/typed/call.*Submitted, Succeeded +${operation}`, "s"));
    expect((await cli(["delete", "automation", "typed"])).stdout).toBe("automation/typed deleted\n");
    expect((await send("typed/call")).status).toBe(404);
    expect(await rig.ended(operation)).toMatchObject({ phase: "Succeeded" });
  });
});

describe.concurrent("webhooks", () => {
  test("a webhook that is delivered twice gives one operation, and a deleted branch none", async () => {
    const sources = { hub: { github: { secretRef, revision: "main" } }, lab: { gitlab: { secretRef } } };
    await rig.apply(cluster("twice", PAUSED), automation("twice", sources, {}, QUEUE));
    const json = JSON.stringify(PUSH);
    const answers = await Promise.all(
      Array.from({ length: 8 }, () => send("twice/hub", json, fromGithub(json, "one"))),
    );
    expect(answers.map(({ status, body }) => `${status} ${body.outcome}`).toSorted()).toEqual([
      ...Array(7).fill("200 Duplicate"),
      "202 Accepted",
    ]);
    const lab = { "x-gitlab-token": HOOK_TOKEN, "x-gitlab-event": "Push Hook" };
    const [first, again] = [await send("twice/lab", PUSH, lab), await send("twice/lab", PUSH, lab)];
    expect(again.body).toEqual({ ...first.body, outcome: "Duplicate" });

    const deletion = JSON.stringify({ ...PUSH, after: "0".repeat(40) });
    const ignored = { status: 200, body: { outcome: "Ignored", message: "The branch or tag was deleted." } };
    expect(await send("twice/hub", deletion, fromGithub(deletion, "two"))).toMatchObject(ignored);
    expect(await send("twice/lab", deletion, lab)).toMatchObject(ignored);
    const form = new URLSearchParams({ payload: json }).toString();
    expect((await send("twice/hub", form, fromGithub(form, "three"))).status).toBe(202);
    const operations = await operationsOf(client, "twice");
    expect(operations.map(({ metadata }) => metadata.labels?.["clusterops.io/event-source"])).toEqual([
      "hub",
      "lab",
      "hub",
    ]);
  });

  test("deliveries that come all at once each give an operation", async () => {
    const trigger = { ...QUEUE, parameters: [parameter("round", "integer")] };
    await rig.apply(cluster("burst", PAUSED), automation("burst", CALL, {}, trigger));
    const rounds = Array.from({ length: 25 }, (_, round) => round);
    const answers = await Promise.all(rounds.map((round) => send("burst/call", { round })));
    expect(answers.map(({ status, body }) => [status, body.firings.length])).toEqual(rounds.map(() => [202, 1]));
    await eventually(async () => {
      const submitted = (await operationsOf(client, "burst")).map(({ spec }) => Number(spec.vars?.round));
      expect(submitted.toSorted((one, other) => one - other)).toEqual(rounds);
    });
  });

  test("wrong tokens are refused, audited and then limited, which shuts out only a token that could be guessed", async () => {
    const sources = { ...CALL, weak: { webhook: { secretRef: { name: "short" } } } };
    await rig.apply(cluster("guarded", PAUSED), hookSecret("short", "short"), automation("guarded", sources));
    const from = (token: string) => ({ ...bearer(token), "x-forwarded-for": "127.0.0.9" });
    expect((await send("guarded/absent", {}, from(HOOK_TOKEN))).status).toBe(404);
    expect((await send("guarded/call", {}, from(rig.service.token))).status).toBe(401);
    for (let failures = 2; failures < 20; failures++) await send("guarded/call", {}, from("wrong"));
    const limited = await send("guarded/call", {}, from("wrong"));
    expect([limited.status, limited.headers.has("retry-after")]).toEqual([429, true]);
    expect((await send("guarded/weak", {}, from("short"))).status).toBe(429);
    expect(await operationsOf(client, "guarded")).toEqual([]);
    expect((await send("guarded/call", "not json", from(HOOK_TOKEN))).status).toBe(400);
    expect((await send("guarded/call", "", from(HOOK_TOKEN))).status).toBe(202);
    const { items } = (await rig.call("GET", "/audit?limit=1000")).body;
    const refusal = { action: "receiveWebhook", resource: "automations/guarded", outcome: "refused", status: 401 };
    expect(items).toContainEqual(expect.objectContaining({ ...refusal, address: "127.0.0.9" }));
  });

  test.skipIf(!hasAnsible)("only declared event data reaches a script and a playbook, and as data", async () => {
    const note = "{{ 6 * 7 }} {% if 1 %}x{% endif %} $(echo run) `echo run` '\"; <IP1>\nü";
    const playbook = `- hosts: all
  gather_facts: false
  vars: {wrapped: "[{{ note }}]"}
  tasks:
    - set_fact: {kept: "{{ wrapped }}"}
    - debug: {msg: "seen {{ kept | b64encode }} {{ count + 1 }} {{ written }}"}
`;
    const operation = {
      actionType: "playbook",
      action: "show.yml",
      actionSource: "configmap",
      actionSourceRef: { name: "show" },
      vars: { written: "{{ 6 * 7 }}", mode: "usual" },
      preHook: [{ actionType: "shell", action: "cat $CONF_DIR/vars.json" }],
    };
    const parameters = [
      parameter("note", "string"),
      parameter("count", "integer"),
      parameter("mode", "string", { optional: true }),
    ];
    await rig.configMap("show", { "show.yml": playbook });
    await rig.apply(
      cluster("data", { inventory: "node1 ansible_connection=local\n" }),
      automation("data", CALL, operation, { parameters }),
    );
    expect(pathsOf(await send("data/call", { count: "1" }))).toEqual(["body.count", "body.note"]);

    const { operation: name } = await fire("data", { note, count: 2, written: "undeclared", extra: 1 });
    expect(await rig.ended(name)).toMatchObject({ phase: "Succeeded" });
    const output = await rig.output(name);
    expect(JSON.parse(output.split("\n")[0] ?? "")).toEqual({ ...operation.vars, note, count: 2 });
    expect(output).toContain(`seen ${Buffer.from(`[${note}]`).toString("base64")} 3 42`);
  });
});

describe.concurrent("firing", () => {
  test("with overlap: skip, it is skipped while the last still runs", async () => {
    const operation = { action: rig.beacon.step("skips") };
    await rig.apply(cluster("skips"), automation("skips", CALL, operation, { overlap: "skip" }));
    const first = await fire("skips");
    expect(await send("skips/call")).toMatchObject({
      status: 200,
      body: { firings: [{ outcome: "Skipped", reason: "StillRunning" }] },
    });
    rig.beacon.answer("skips", 1, 0);
    await rig.ended(first.operation);
    await rig.ended((await fire("skips")).operation);
    expect(rig.beacon.seen("skips")).toHaveLength(2);
  });

  test("of the deliveries that come meanwhile, the newest waits, and runs afterwards", async () => {
    const trigger = { parameters: [parameter("round", "integer")] };
    await rig.apply(cluster("waits", PAUSED), automation("waits", CALL, {}, trigger));
    for (const round of [1, 2, 3]) await fire("waits", { round });
    await client.clusters.patch("waits", { spec: { paused: false } });
    const recentFirings = [{ outcome: "Submitted" }, { reason: "Superseded" }, { outcome: "Submitted" }];
    await expectStatus(client, "waits", { recentFirings });
    expect((await operationsOf(client, "waits")).map(({ spec }) => spec.vars?.round)).toEqual([1, 3]);
  });

  test("one that waits past its startDeadlineSeconds never runs", async () => {
    await rig.apply(cluster("expires"), automation("expires", CALL, { action: rig.beacon.step("expires") }));
    await fire("expires");
    await rig.apply(automation("expires", CALL, {}, { overlap: "latest", startDeadlineSeconds: 1 }));
    await fire("expires");
    await expectStatus(client, "expires", {
      recentFirings: [{ outcome: "Skipped", reason: "Expired" }, { outcome: "Submitted" }],
    });
    rig.beacon.answer("expires", 0);
  });

  test("onlyIfChanged runs again after a failure or a change, and not because something else ran", async () => {
    const body = automation("digest", CALL, { action: rig.beacon.step("digest") }, { onlyIfChanged: true });
    await rig.apply(cluster("digest"), body);
    rig.beacon.answer("digest", 1, 0, 0);
    expect(await rig.ended((await fire("digest")).operation)).toMatchObject({ phase: "Failed" });
    const { operation } = await fire("digest");
    expect(await rig.ended(operation)).toMatchObject({ phase: "Succeeded" });
    await rig.run("between", { cluster: "digest", actionType: "shell", action: "true" });
    expect(await fire("digest")).toMatchObject({ outcome: "Unchanged", operation });
    await client.clusters.patch("digest", { spec: { vars: { changed: true } } });
    expect(await fire("digest")).toMatchObject({ outcome: "Submitted" });
  });

  test("one that is refused degrades the automation, and its delivery can be sent again", async () => {
    await rig.apply(cluster("refused"), automation("refused", CALL, {}, { startDeadlineSeconds: 3600 }));
    await client.clusters.delete("refused");
    const headers = { ...bearer(), "idempotency-key": "once" };
    const answer = await send("refused/call", {}, headers);
    expect([answer.status, answer.body.detail]).toEqual([422, expect.stringContaining("There is no Cluster")]);
    await expectStatus(client, "refused", conditions("Listening", "FiringRefused"));
    await rig.cluster("refused");
    const [{ operation, time }] = (await send("refused/call", {}, headers)).body.firings;
    const { startDeadline = "" } = (await client.operations.get(operation)).spec;
    expect(Date.parse(startDeadline)).toBe(Date.parse(time) + 3_600_000);
    await expectStatus(client, "refused", conditions("Listening", "Sound"));
  });

  test("a template can start a roll-out, which counts as running while it is halted", async () => {
    const fleet = client.inNamespace("fleet");
    const operation = { actionType: "shell", action: `grep '"sound":true' $CONF_DIR/vars.json` };
    const rollout = { clusterSelector: "*", operation };
    const withTrigger = (trigger: object) => {
      const body = automation("roll", CALL, {}, { parameters: [parameter("sound", "boolean")], ...trigger });
      return { ...body, spec: { ...body.spec, templates: [{ name: "job", rollout }] } };
    };
    const refused = await rig.call("POST", "/namespaces/fleet/apply", {
      body: [hookSecret("hook"), withTrigger(QUEUE)],
    });
    expect(pathsOf(refused)).toEqual(["spec.templates[0].rollout.clusterSelector", "spec.triggers[0].overlap"]);
    await fleet.apply([
      withTrigger({ onlyIfChanged: true, overlap: "skip" }),
      hookSecret("hook"),
      cluster("one"),
      cluster("two"),
    ]);
    const roll = async (sound: boolean) =>
      (await deliver(rig.service.url, "fleet/roll/call", { sound })).body.firings[0];
    const expectPhase = (name: string, phase: string) =>
      eventually(async () => expect((await fleet.rollouts.get(name)).status.phase).toBe(phase));

    const first = await roll(true);
    await expectPhase(first.rollout, "Succeeded");
    const literal = { vars: { sound: true }, literalVars: ["sound"] };
    expect(await fleet.operations.listAll()).toMatchObject([{ spec: literal }, { spec: literal }]);
    expect(await roll(true)).toMatchObject({ outcome: "Unchanged", rollout: first.rollout });
    const second = await roll(false);
    await expectPhase(second.rollout, "Halted");
    expect(await roll(true)).toMatchObject({ outcome: "Skipped", reason: "StillRunning" });
    await fleet.automations.delete("roll", { cancel: true });
    await expectPhase(second.rollout, "Cancelled");
  });

  test("its pruned operations leave no names behind, but for a failure that needs a person", async () => {
    await rig.apply(cluster("tidy"), automation("tidy", CALL, { action: "false" }, QUEUE));
    const { operation: failed } = await fire("tidy");
    await rig.apply(automation("tidy", CALL, {}, QUEUE));
    const { operation } = await fire("tidy");
    for (let more = 0; more < 3; more++) await fire("tidy");
    await eventually(async () =>
      expect((await rig.call("GET", `/operations/${operation}`)).body.code).toBe("NotFound"),
    );
    expect(await operationsOf(client, "tidy")).toHaveLength(3);
    expect(await client.attention.list({ cluster: "tidy" })).toMatchObject([{ reason: "Failed", name: failed }]);
  });
});

describe.concurrent("deleting what is referred to", () => {
  const remove = async (path: string, call = rig.call) => {
    const { status, headers } = await call("DELETE", `/namespaces/${path}`);
    expect(status).toBe(200);
    return [...(headers.get("warning") ?? "").matchAll(/used by (.*?)\. /g)].map(([, users]) => users);
  };
  const configMap = (name: string) => ({ kind: "ConfigMap", metadata: { name }, data: { "a.sh": "true" } });

  test("a cluster goes with a warning, and its automation is degraded before it fires, until it is back", async () => {
    const own = client.inNamespace("orphans");
    await own.apply([cluster("edge"), cluster("spare"), automation("edge", DAILY)]);
    await client.inNamespace("namesakes").apply([cluster("edge"), automation("edge", DAILY)]);
    expect(await remove("orphans/clusters/spare")).toEqual([]);
    expect(await rig.service.cli(["delete", "cluster", "edge", "-n", "orphans"])).toEqual({
      code: 0,
      stdout: "cluster/edge deleted\n",
      stderr: 'warning: Cluster "edge" is still used by automations: edge. Change them, or put it back.\n',
    });
    await expectStatus(own, "edge", { recentFirings: [], ...conditions("Listening", "ClusterMissing") });
    await own.apply([cluster("edge")]);
    await expectStatus(own, "edge", conditions("Listening", "Sound"));
  });

  test("a Secret, a ConfigMap and an operation name their users, by kind", async () => {
    const own = client.inNamespace("users");
    const script = { actionType: "shell", action: "a.sh", actionSource: "configmap", actionSourceRef: secretRef };
    const notifier = { type: "webhook", url: rig.service.url, secretRef, events: ["rollout.halted"] };
    await own.apply([
      hookSecret("hook"),
      configMap("hook"),
      configMap("kubeconfig"),
      cluster("keyed", { sshAuthRef: secretRef, kubeconfRef: { name: "kubeconfig" } }),
      cluster("elsewhere", { sshAuthRef: { ...secretRef, source: "kubernetes" } }),
      { ...cluster("job"), metadata: { name: "job", labels: { tier: "edge" } } },
      { kind: "Notifier", metadata: { name: "alarm" }, spec: notifier },
      {
        kind: "ClusterOperation",
        metadata: { name: "install" },
        spec: { cluster: "job", actionType: "shell", action: "true" },
      },
    ]);
    await own.operations.wait("install");
    await own.apply([automation("job", CALL, { ...script, after: ["install"] })]);
    expect(await remove("users/operations/install")).toEqual(["automations: job"]);

    // With its cluster paused, the roll-out has submitted nothing that would stop a deletion.
    await own.clusters.patch("job", { spec: PAUSED });
    await own.apply([
      { kind: "Rollout", metadata: { name: "wave" }, spec: { clusterSelector: "tier=edge", operation: script } },
    ]);
    expect(await remove("users/configmaps/hook")).toEqual(["automations: job", "rollouts: wave"]);
    expect(await remove("users/configmaps/kubeconfig")).toEqual(["clusters: keyed"]);
    expect(await remove("users/secrets/hook")).toEqual(["clusters: keyed", "notifiers: alarm", "automations: job"]);
  });

  test("users that the caller cannot read are only counted, and a token names what runs with its rights", async () => {
    const token = await client
      .inNamespace("lenders")
      .tokens.create({ metadata: { name: "lee" }, spec: { role: "admin", user: "lee" } });
    const call = caller(rig.service.url, token.status.token ?? "");
    const body = [hookSecret("one"), hookSecret("two"), cluster("job"), automation("job", DAILY)];
    expect((await call("POST", "/namespaces/lenders/apply", { body })).status).toBe(200);
    const borrowed = (name: string) => ({ namespace: "lenders", name });
    await client
      .inNamespace("borrowers")
      .apply([cluster("far", { sshAuthRef: borrowed("one"), ansibleVaultRef: borrowed("two") })]);
    expect(await remove("lenders/secrets/one")).toEqual(["clusters: borrowers/far"]);
    expect(await remove("lenders/secrets/two", call)).toEqual(["clusters: 1 in namespaces that you cannot read"]);
    expect(await remove("lenders/tokens/lee")).toEqual(["automations: job"]);
  });
});

describe.concurrent("the resync", () => {
  test("when one event source's secret is deleted, only its triggers stop, and they return when the secret does", async () => {
    const sources = { ...CALL, lost: { webhook: { secretRef: { name: "lost" } } }, ...DAILY };
    await rig.apply(cluster("partly", PAUSED), hookSecret("lost"), automation("partly", sources, {}, QUEUE));
    const { nextFiring } = await expectStatus(client, "partly", conditions("Listening", "Sound"));
    await client.secrets.delete("lost");
    const illegalEventSources = [
      { name: "lost", reason: "SecretMissing", message: expect.stringContaining('"default/lost"') },
    ];
    await expectStatus(client, "partly", {
      illegalEventSources,
      nextFiring,
      ...conditions("Listening", "IllegalEventSources"),
    });
    expect([(await send("partly/lost")).status, (await send("partly/call")).status]).toEqual([403, 202]);

    await rig.apply(hookSecret("lost"));
    await expectStatus(client, "partly", { illegalEventSources: [], ...conditions("Listening", "Sound") });
    expect((await send("partly/lost")).status).toBe(202);
    expect(await operationsOf(client, "partly")).toHaveLength(2);
  });

  test("a notifier hears that it is degraded, and that it has recovered", async () => {
    const heard: string[] = [];
    const receiver = await serveHttp((request, response) => {
      void text(request).then((body) => response.end(String(heard.push(JSON.parse(body).type))));
    });
    const watched = client.inNamespace("watched");
    const spec = { type: "webhook", secretRef: { name: "receiver" }, events: ["automation.*"] };
    await watched.apply([
      { kind: "Secret", metadata: { name: "receiver" }, stringData: { url: receiver.url, token: HOOK_TOKEN } },
      { kind: "Notifier", metadata: { name: "alarm" }, spec },
      cluster("told"),
      hookSecret("hook"),
      automation("told", CALL),
    ]);
    await watched.secrets.delete("hook");
    await eventually(() => expect(heard).toEqual(["automation.degraded"]));
    await watched.apply([hookSecret("hook")]);
    await eventually(() => expect(heard).toEqual(["automation.degraded", "automation.recovered"]));
    receiver.close();
  });

  test("a broken automation can be paused, and a paused one fires nothing", async () => {
    const sources = { ...CALL, lost: { webhook: { secretRef: { name: "gone" } } }, ...DAILY };
    await rig.apply(cluster("halted"), hookSecret("gone"), automation("halted", sources));
    await client.secrets.delete("gone");
    expect((await client.automations.patch("halted", { spec: PAUSED })).status.nextFiring).toBeUndefined();
    await expectStatus(client, "halted", { observedGeneration: 2, ...conditions("Paused", "IllegalEventSources") });
    expect((await send("halted/call")).body.outcome).toBe("Ignored");
    await expect(client.automations.patch("halted", { spec: { paused: false } })).rejects.toMatchObject({
      status: 422,
    });
  });

  test("it fires with its writer's rights, stops when they are withdrawn, and can be taken over", async () => {
    const token = { metadata: { name: "kim" }, spec: { role: "admin", user: "kim", namespaces: ["team"] } };
    const asKim = caller(rig.service.url, (await rig.call("POST", "/tokens", { body: token })).body.status.token);
    const team = client.inNamespace("team");
    const apply = (call: typeof asKim, ...body: object[]) => call("POST", "/namespaces/team/apply", { body });
    const reaching = { call: { webhook: { secretRef: { ...secretRef, namespace: "default" } } } };
    expect((await apply(asKim, cluster("owned"), automation("owned", reaching))).status).toBe(403);

    const body = automation("owned", { ...CALL, often: { calendar: { interval: "1s" } } }, {}, QUEUE);
    await apply(asKim, cluster("owned", PAUSED), hookSecret("hook"), body);
    expect((await apply(rig.call, body)).body.items[0].outcome).toBe("unchanged");
    const submittedBy = { user: "kim", through: "automations/team/owned" };
    await eventually(async () => expect((await operationsOf(team, "owned"))[0]?.status).toMatchObject({ submittedBy }));

    await rig.call("DELETE", "/tokens/kim");
    const count = (await operationsOf(team, "owned")).length;
    expect((await deliver(rig.service.url, "team/owned/call")).status).toBe(403);
    const forbidden = { reason: "Forbidden", message: expect.stringContaining("was revoked") };
    const stopped = {
      illegalEventSources: [forbidden, forbidden],
      ...conditions("IllegalEventSources", "IllegalEventSources"),
    };
    expect((await expectStatus(team, "owned", stopped)).nextFiring).toBeUndefined();
    // A firing may have checked the rights just before they went.
    expect((await operationsOf(team, "owned")).length - count).toBeLessThanOrEqual(1);

    expect((await apply(rig.call, body)).body.items[0].outcome).toBe("configured");
    await expectStatus(team, "owned", { owner: { user: "admin" }, ...conditions("Listening", "Sound") });
    await eventually(async () =>
      expect((await operationsOf(team, "owned")).at(-1)?.status.submittedBy.user).toBe("admin"),
    );
    await team.automations.delete("owned", { cancel: true });
    expect(new Set((await operationsOf(team, "owned")).map(({ status }) => status.phase))).toEqual(
      new Set(["Cancelled"]),
    );
  });
});

test("a deletion reports a failed clean-up, fires no more, and is finished after a crash", async () => {
  const redis = new Redis({ path: socketIn(rig.service.dataDir) });
  const scheduler = `${keys.queue}:schedules:repeat:default/doomed`;
  await rig.apply(cluster("doomed"), automation("doomed", { ...CALL, ...DAILY }));
  await rig.ended((await fire("doomed")).operation);
  await eventually(async () => expect(await redis.exists(scheduler)).toBe(1));
  await redis.multi().rename(scheduler, "set-aside").set(scheduler, "of the wrong type").exec();

  const answer = await rig.call("DELETE", "/automations/doomed");
  expect(answer).toMatchObject({ status: 202, body: { status: conditions("Deleting", "CleanUpFailed") } });
  expect(answer.body.status.conditions[1].message).toContain("WRONGTYPE");
  const { totalItems } = await client.automations.list({ fieldSelector: "status.degraded=True" });
  const degraded = await metricOf(rig.service.url, "clusterops_automations_degraded", /.*/, rig.service.token);
  expect(degraded).toBe(Math.max(totalItems, 1));
  expect((await send("doomed/call")).status).toBe(404);
  expect((await rig.call("POST", "/automations", { body: automation("doomed", CALL) })).body.code).toBe("Deleting");

  await rig.service.halt("SIGKILL");
  await redis.rename("set-aside", scheduler);
  await rig.service.resume();
  await eventually(async () => expect((await rig.call("GET", "/automations/doomed")).status).toBe(404));
  const left = (await redis.keys("*default/doomed*")).filter((key) => /automations:d|deliveries|schedules/.test(key));
  expect([left, await redis.zscore(keys.dueAutomations, "default/doomed")]).toEqual([[], null]);
  redis.disconnect();
});
