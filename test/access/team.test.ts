import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { AuditEntry } from "../../src/client/index.ts";
import { eventually } from "../support/beacon.ts";
import { sharedFolderOf } from "../support/folder.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { caller } from "../support/service.ts";
import { issue, openStream } from "./team.ts";

const installer = sharedFolderOf({ "scale.yml": "[]\n" });
let rig: Rig;

beforeAll(async () => {
  const limits = ["--failures-per-minute", "5", "--trusted-proxies", "127.0.0.1"];
  rig = await startRig("local", ["--installer-dir", installer, ...limits]);
});
afterAll(() => rig.stop());

const MERGE = { "content-type": "application/merge-patch+json" };
const INVENTORY =
  "node1 ansible_connection=local ansible_password=hunter2-of-a-team\n[kube_control_plane]\nnode1\n[etcd]\nnode1\n";

/** A namespace with a cluster named edge, and the prefix of its paths. */
async function team(namespace: string, spec = {}) {
  await rig.apply({ kind: "Cluster", metadata: { namespace, name: "edge" }, spec: { inventory: INVENTORY, ...spec } });
  return `/namespaces/${namespace}`;
}

const named = (name: string, spec: object) => ({ body: { metadata: { name }, spec: { cluster: "edge", ...spec } } });
const pathsOf = ({ status, body }: { status: number; body: { errors?: { path: string }[] } }) => [
  status,
  ...(body.errors ?? []).map(({ path }) => path),
];
/** Failures are counted by address, so each test fails from one of its own. */
const from = (address: string) => ({ headers: { "x-forwarded-for": address } });

describe.concurrent("a token", () => {
  test("is shown once, and is kept nowhere", async () => {
    const holder = await issue(rig.service, { role: "viewer", user: "dashboard" });
    expect(holder.secret).toMatch(/^cops_[\w-]{43}$/);
    expect((await holder("GET", "/whoami")).body).toEqual({
      user: "dashboard",
      via: "token",
      token: `default/${holder.name}`,
      rights: [{ role: "viewer", namespaces: ["*"] }],
    });
    const read = await Promise.all([holder.path, "/tokens", "/audit"].map((path) => rig.call("GET", path)));
    expect(read[0]?.body.status).toEqual({ phase: "Active", createdBy: { user: "admin", via: "adminToken" } });
    const everywhere = [...read.map(({ text }) => text), ...(await rig.dump()), rig.service.output()].join();
    expect(everywhere).toContain(holder.name);
    expect(everywhere).not.toContain(holder.secret.slice(5));
  });

  test.each([
    [{ role: "boss" }, "spec.role"],
    [{ role: "viewer", namespaces: [] }, "spec.namespaces"],
    [{ role: "viewer", namespaces: ["team-*"] }, "spec.namespaces[0]"],
    [{ role: "viewer", expiresAt: "2020-01-01T00:00:00Z" }, "spec.expiresAt"],
    [{ role: "viewer", expiresAt: "tomorrow" }, "spec.expiresAt"],
    [{ role: "viewer", user: "a\nb" }, "spec.user"],
    [{ role: "viewer", grants: ["script"] }, "spec.grants"],
    [{ role: "operator", grants: ["scripts"] }, "spec.grants[0]"],
    [{ role: "operator", allow: { actions: [{ actionType: "shell", acton: "x" }] } }, "spec.allow.actions[0].acton"],
    [{ role: "operator", allow: { actions: [shell("a.sh", { actionSource: "git" })] } }, "spec.allow.actions[0].git"],
    [{ role: "operator", allow: { actions: [shell("password=hunter2 x")] } }, "spec.allow.actions[0]"],
  ])("is refused for %j", async (spec, path) => {
    expect(pathsOf(await rig.call("POST", "/tokens", { body: { spec } }))).toEqual([422, path]);
  });

  test("may allow an action that names a Secret, or leaves a password open", async () => {
    const helm = { release: "app", secretRef: { name: "registry" }, values: { password: "*" } };
    const allow = { actions: [{ actionType: "helm", action: "upgrade", helm }] };
    const holder = await issue(rig.service, { role: "operator", allow });
    expect((await holder("GET", "/whoami")).body.rights[0].allow).toEqual(allow);
  });

  test("that is revoked stops working, with its watch and its log, and its operation goes on", async () => {
    const at = await team("revoked");
    const holder = await issue(rig.service, { role: "operator", grants: ["script"] }, { prefix: at });
    await holder("POST", `${at}/operations`, named("long", shell(`echo begun; ${rig.beacon.step("revoked")}`)));
    const paths = [`${at}/operations/long/log?follow=true`, "/operations?watch=true"];
    const streams = await Promise.all(paths.map((path) => openStream(rig.service, holder.secret, path)));
    await eventually(() => expect(streams.map(({ text }) => text).join()).toMatch(/begun.*"long"/s));
    expect(streams.map(({ isOver }) => isOver)).toEqual([false, false]);

    expect((await rig.call("DELETE", holder.path)).status).toBe(200);
    await eventually(() => expect(streams.map(({ isOver }) => isOver)).toEqual([true, true]));
    expect((await holder("GET", "/whoami", from("192.0.2.1"))).status).toBe(401);
    rig.beacon.answer("revoked", 0);
    expect((await rig.service.client.inNamespace("revoked").operations.wait("long")).status.phase).toBe("Succeeded");
  });

  test("that loses a namespace loses its watch of it", async () => {
    const holder = await issue(rig.service, { role: "viewer", namespaces: ["kept", "lost"] });
    const watch = await openStream(rig.service, holder.secret, "/clusters?watch=true");
    await rig.patch(holder.path, { spec: { namespaces: ["kept"] } });
    await eventually(() => expect(watch.isOver).toBe(true));
    expect((await holder("GET", "/namespaces/lost/clusters")).status).toBe(403);
  });

  test("gives no more than its creator has, and makes no second person of them", async () => {
    const lead = await issue(rig.service, { role: "admin", user: "lead", namespaces: ["led"] });
    const create = async (spec: object) => pathsOf(await lead("POST", "/namespaces/led/tokens", { body: { spec } }));
    expect(await create({ role: "viewer", namespaces: ["led", "*"] })).toEqual([403, "spec.namespaces[1]"]);
    expect(await create({ role: "admin", user: "approver" })).toEqual([403, "spec.user"]);
    const theirScript = shell("a.sh", {
      actionSource: "configmap",
      actionSourceRef: { namespace: "other", name: "a" },
    });
    expect(await create({ role: "operator", allow: { actions: [theirScript] } })).toEqual([
      403,
      "spec.allow.actions[0].actionSourceRef",
    ]);

    const second = await issue(rig.service, { role: "operator" }, { by: lead, prefix: "/namespaces/led" });
    expect((await second("GET", "/whoami")).body).toMatchObject({ user: "lead", rights: [{ namespaces: ["led"] }] });
    const widen = async (spec: object) => pathsOf(await lead("PATCH", second.path, { body: { spec }, headers: MERGE }));
    expect(await widen({ namespaces: ["other"] })).toEqual([403, "spec.namespaces[0]"]);
    expect(await widen({ user: "approver" })).toEqual([422, "spec.user"]);

    const wide = await issue(rig.service, { role: "admin", namespaces: ["*"] }, { prefix: "/namespaces/led" });
    expect((await lead("DELETE", wide.path)).status).toBe(403);
    expect((await lead("DELETE", second.path)).status).toBe(200);
  });

  test("that an admin gave to someone else can be changed by their lead, who does not learn its secret", async () => {
    const lead = await issue(rig.service, { role: "admin", user: "lead", namespaces: ["raised"] });
    const bob = await issue(rig.service, { role: "viewer", user: "bob" }, { prefix: "/namespaces/raised" });
    const raised = await lead("PATCH", bob.path, { body: { spec: { role: "operator" } }, headers: MERGE });
    expect(raised.body.spec).toMatchObject({ user: "bob", role: "operator" });
    expect(raised.body.status.token).toBeUndefined();
  });
});

describe.concurrent("an operator", () => {
  test("submits, cancels and retries a builtin playbook, and not an admin's script", async () => {
    const at = await team("runs", { paused: true });
    const alice = await issue(rig.service, { role: "operator", user: "alice" }, { prefix: at });
    const scale = { actionType: "playbook", action: "scale.yml", extraArgs: "--limit=node1" };
    const submitted = await alice("POST", `${at}/operations`, named("own", scale));
    expect(submitted.body.status?.submittedBy, submitted.text).toEqual({
      user: "alice",
      via: "token",
      token: `runs/${alice.name}`,
    });
    await rig.call("POST", `${at}/operations`, named("admins", shell("true")));
    const control = async (path: string) => (await alice("POST", `${at}/operations/${path}`)).status;
    expect([await control("own/cancel"), await control("own/retry"), await control("admins/cancel")]).toEqual([
      202, 202, 403,
    ]);
    await rig.call("POST", `${at}/operations/admins/cancel`);
    expect(await control("admins/retry")).toBe(403);
    const submissions = await rig.service.client.inNamespace("runs").audit({ action: "submitOperation" });
    expect(submissions.map(({ detail }) => detail)).toEqual([
      "created: shell on edge",
      "created: playbook scale.yml on edge",
    ]);
  });

  test("runs the script that is allowed, and no other by any way in", async () => {
    const at = await team("allowed");
    const data = { "drain.sh": 'echo "draining $1"', "other.sh": "cat $CONF_DIR/*" };
    await rig.apply({ kind: "ConfigMap", metadata: { namespace: "library", name: "hooks" }, data });
    const source = { actionSource: "configmap", actionSourceRef: { namespace: "library", name: "hooks" } };
    const drain = (extraArgs: string) => shell("drain.sh", { ...source, extraArgs });
    const ci = await issue(rig.service, { role: "operator", allow: { actions: [drain("node*")] } }, { prefix: at });
    expect((await ci("POST", `${at}/operations`, named("drain", drain("node1")))).status).toBe(202);
    expect((await ci("GET", `${at}/operations/drain/log?follow=true`)).text).toContain("draining node1");

    const other = named("other", { ...drain("node1"), failureHook: [shell("other.sh", source)] });
    for (const path of ["/operations", "/operations?dryRun=true", "/apply", "/apply?dryRun=true"]) {
      expect(pathsOf(await ci("POST", at + path, other))).toEqual([403, "spec.failureHook[0].action"]);
    }
    expect((await rig.call("GET", `${at}/operations/other`)).status).toBe(404);
  });

  test("with a grant edits that part of a cluster, and no other", async () => {
    const at = await team("edits");
    const editor = await issue(rig.service, { role: "operator", grants: ["inventory"] }, { prefix: at });
    const edit = async (body: object, path = "/clusters/edge") =>
      pathsOf(await editor("PATCH", at + path, { body, headers: MERGE }));
    expect(await edit({ spec: { inventory: "node1\nnode2\n" } })).toEqual([200]);
    const more = { vars: { a: 1 }, paused: true, image: "a:1", sshAuthRef: { name: "key" } };
    expect(new Set(await edit({ spec: more }))).toEqual(
      new Set([403, ...Object.keys(more).map((key) => `spec.${key}`)]),
    );
    expect(await edit({ metadata: { labels: { tier: "test" } } })).toEqual([403]);

    const data = { "hosts.yml": "all: {}", "hook.sh": "true" };
    await rig.apply({ kind: "ConfigMap", metadata: { namespace: "edits", name: "conf" }, data });
    expect(await edit({ data: { "hosts.yml": "all: {hosts: {a: }}" } }, "/configmaps/conf")).toEqual([200]);
    expect(await edit({ data: { "hook.sh": null } }, "/configmaps/conf")).toEqual([403, 'data["hook.sh"]']);
    const fresh = { body: { kind: "Cluster", metadata: { name: "new" }, spec: { inventory: "a\n" } } };
    expect((await editor("POST", `${at}/apply`, fresh)).status).toBe(403);
  });

  test("applies a roll-out again, and cannot relabel it that way", async () => {
    const at = await team("rolls", { paused: true });
    const operator = await issue(rig.service, { role: "operator" }, { prefix: at });
    const spec = { clusterSelector: "*", operation: { actionType: "playbook", action: "ping.yml" } };
    const apply = async (labels: object) =>
      (await operator("POST", `${at}/apply`, { body: { kind: "Rollout", metadata: { name: "a", labels }, spec } }))
        .status;
    expect([await apply({ a: "1" }), await apply({ a: "1" }), await apply({ a: "2" })]).toEqual([200, 200, 403]);
  });

  test("cannot try guesses at a password by applying a cluster as it is", async () => {
    const at = await team("guesses");
    const operator = await issue(rig.service, { role: "operator" }, { prefix: at });
    const guess = async (inventory: string) => {
      const body = { kind: "Cluster", metadata: { name: "edge" }, spec: { inventory } };
      return (await operator("POST", `${at}/apply?dryRun=true`, { body })).body;
    };
    expect(await guess(INVENTORY)).toMatchObject({ status: 403 });
    expect(await guess(INVENTORY)).toEqual(await guess(INVENTORY.replace("2", "3")));
  });
});

describe.concurrent("a namespace", () => {
  test("is out of reach of another's references, whether what they name exists or not", async () => {
    const at = await team("reaching");
    const key = {
      kind: "Secret",
      metadata: { namespace: "reached", name: "key" },
      stringData: { "ssh-privatekey": "k" },
    };
    await rig.apply(key);
    const lead = await issue(rig.service, { role: "admin" }, { prefix: at });
    const attempts = async (name: string) => {
      const sshAuthRef = { namespace: "reached", name };
      const cluster = { kind: "Cluster", metadata: { name: "new" }, spec: { sshAuthRef } };
      const answers = await Promise.all([
        lead("POST", `${at}/operations`, named("a", shell("true", { sshAuthRef }))),
        lead("POST", `${at}/operations`, named("a", shell("true", { sshAuthRef, misspelt: 1 }))),
        lead("POST", `${at}/clusters`, { body: cluster }),
        lead("POST", `${at}/apply`, { body: [cluster, named("a", shell("true", { cluster: "new" })).body] }),
        lead("PATCH", `${at}/clusters/edge`, { body: { spec: { sshAuthRef } }, headers: MERGE }),
      ]);
      expect(answers.map(pathsOf)).toEqual(answers.map(() => [403, "spec.sshAuthRef"]));
      return answers.map(({ text }) => text);
    };
    expect(await attempts("key")).toEqual(await attempts("absent"));

    await rig.patch(`${at}/clusters/edge`, { spec: { sshAuthRef: { namespace: "reached", name: "key" } } });
    const edited = await lead("PATCH", `${at}/clusters/edge`, { body: { spec: { paused: true } }, headers: MERGE });
    const lent = await lead("POST", `${at}/operations`, named("lent", shell("true")));
    expect([edited.status, lent.status]).toEqual([200, 202]);
  });

  test("is out of reach of another's notifiers, automations, roll-outs and changes too", async () => {
    const at = await team("indirect");
    const lead = await issue(rig.service, { role: "admin" }, { prefix: at });
    const theirs = { namespace: "reached", name: "key" };
    const operation = shell("true", { sshAuthRef: theirs });
    const specs = {
      Notifier: { type: "slack", events: ["*"], secretRef: theirs },
      Rollout: { clusterSelector: "*", operation },
      ClusterChange: { cluster: "edge", gate: shell("a.sh", { actionSource: "configmap", actionSourceRef: theirs }) },
      Automation: {
        eventSources: [{ name: "push", webhook: { secretRef: theirs } }],
        templates: [{ name: "job", operation: { ...operation, cluster: "edge" } }],
        triggers: [{ eventSource: "push", template: "job" }],
      },
    };
    const body = Object.entries(specs).map(([kind, spec]) => ({ kind, metadata: { name: "a" }, spec }));
    expect(pathsOf(await lead("POST", `${at}/apply`, { body }))).toEqual([
      403,
      "spec.secretRef",
      "spec.operation.sshAuthRef",
      "spec.gate.actionSourceRef",
      "spec.eventSources[0].webhook.secretRef",
      "spec.templates[0].operation.sshAuthRef",
    ]);
  });

  test("shows in no list, count or watch of those who may not read it", async () => {
    const viewer = await issue(rig.service, { role: "viewer", namespaces: ["seen-1", "seen-2"] });
    await Promise.all([team("unseen"), team("seen-1")]);
    const { resourceVersion } = (await viewer("GET", "/clusters")).body;
    const paths = ["/clusters?watch=true", `/clusters?watch=true&resourceVersion=${resourceVersion}`];
    const watches = await Promise.all(paths.map((path) => openStream(rig.service, viewer.secret, path)));
    await rig.patch("/namespaces/unseen/clusters/edge", { spec: { paused: true } });
    await rig.call("DELETE", "/namespaces/unseen/clusters/edge");
    await team("unseen");
    await team("seen-2");
    for (const watch of watches) {
      await eventually(() => expect(watch.text).toContain("seen-2"));
      expect(watch.text).not.toContain("unseen");
      watch.close();
    }
    expect((await viewer("GET", "/clusters?limit=1")).body).toMatchObject({ totalItems: 2 });
    expect((await viewer("GET", "/clusters?fieldSelector=metadata.namespace=unseen")).body.totalItems).toBe(0);
  });
});

describe.concurrent("the audit trail", () => {
  const gist = ({ action, resource, outcome, status }: AuditEntry) => `${action} ${resource} ${outcome} ${status}`;

  test("tells what one person did with all of their tokens, and what they were refused", async () => {
    const at = await team("audited", { paused: true });
    const [admin, operator] = await Promise.all([
      issue(rig.service, { role: "admin", user: "Carol" }, { prefix: at }),
      issue(rig.service, { role: "operator", user: "carol" }, { prefix: at }),
    ]);
    const secret = { kind: "Secret", metadata: { name: "key" }, stringData: { password: "carols-password" } };
    await admin("POST", `${at}/apply`, { body: [secret, named("first", shell("true")).body] });
    await admin("POST", `${at}/apply?dryRun=true`, { body: [secret] });
    await admin("GET", `${at}/secrets`);
    await admin("POST", `${at}/operations`, named("bad", { actionType: "playbook", action: "carols-password" }));
    await operator("POST", `${at}/operations`, named("second", shell("echo carols-password")));
    await operator("GET", "/namespaces/elsewhere/operations/a/log", from("192.0.2.7"));

    const entries = await rig.service.client.audit({ user: "carol" });
    expect(entries.map(gist).toReversed()).toEqual([
      "apply secrets/key done 200",
      "apply operations/first done 200",
      "submitOperation operations failed 422",
      "submitOperation operations refused 403",
      "readOperationLog operations/a refused 403",
    ]);
    expect(entries[0]).toMatchObject({ address: "192.0.2.7", actor: { token: `audited/${operator.name}` } });
    expect(entries[1]?.detail).toMatch(/spec.action: needs the grant "script"/);
    expect(JSON.stringify(entries) + rig.service.output()).not.toContain("carols-password");

    const ownPage = async (query: string) => (await admin("GET", `/audit?user=carol&limit=3${query}`)).body;
    const first = await ownPage("");
    const second = await ownPage(`&before=${first.next}`);
    expect([...first.items, ...second.items, second.next]).toEqual([...entries.slice(1), undefined]);
    expect((await ownPage("&resource=operations/first&outcome=done")).items).toEqual([entries[3]]);
    expect((await ownPage("&since=2999-01-01T00:00:00Z")).items).toEqual([]);
  });

  test("has failed logins up to their limit, which holds for that address alone and for no good token", async () => {
    const login = (token: string, address: string) => caller(rig.service.url, token)("GET", "/whoami", from(address));
    const statuses = [];
    for (let tries = 0; tries < 7; tries++) statuses.push((await login(`guess-${tries}`, `2001:db8::${tries}`)).status);
    expect(statuses).toEqual([401, 401, 401, 401, 401, 429, 429]);
    expect(Number((await login("", "2001:db8::f")).headers.get("retry-after"))).toBeGreaterThan(0);
    expect((await login("guess", "2001:db8:0:1::1")).status).toBe(401);
    expect((await login(rig.service.token, "2001:db8::1")).status).toBe(200);

    const logins = await rig.service.client.audit({ action: "login" });
    expect(logins.filter(({ address }) => address?.startsWith("2001:db8::"))).toHaveLength(5);
    expect(JSON.stringify(logins)).not.toContain("guess");
  });
});

describe("artifacts", () => {
  const at = "/namespaces/keepers";
  const list = `${at}/operations/backup/artifacts`;
  const taking = (...artifacts: object[]) => named("reader", { ...shell("true"), artifacts });
  beforeAll(async () => {
    await team("keepers");
    // More than the sockets' buffers hold, so that a client can leave before its end.
    const leave = `cd "$ARTIFACTS_DIR"; mkdir etcd; printf key >etcd/ca.key; head -c 24000000 /dev/zero >large.db`;
    await rig.call("POST", `${at}/operations`, named("backup", shell(leave)));
    await rig.service.client.inNamespace("keepers").operations.wait("backup");
  });

  test("are for the namespace's operators, and a viewer sees only their count", async () => {
    const [viewer, stranger, operator] = await Promise.all([
      issue(rig.service, { role: "viewer" }),
      issue(rig.service, { role: "operator", namespaces: ["others"] }),
      issue(rig.service, { role: "operator", grants: ["script"] }, { prefix: at }),
    ]);
    for (const path of [list, `${list}/etcd/ca.key`, `${at}/clusters/edge/artifacts`]) {
      const answers = await Promise.all([viewer, stranger, operator].map((holder) => holder("GET", path)));
      expect(answers.map(({ status }) => status)).toEqual([403, 403, 200]);
    }
    expect((await operator("DELETE", list)).status).toBe(403);
    expect((await viewer("GET", `${at}/operations/backup`)).body.status.artifacts).toEqual({
      count: 2,
      bytes: 24_000_003,
    });
  });

  test("need the right to submit their operation, also as inputs, and admin.conf needs a grant", async () => {
    const leave = shell(`cd "$ARTIFACTS_DIR"; echo root >admin.conf; echo fine >report`);
    const bare = await issue(
      rig.service,
      { role: "operator", allow: { actions: [leave, shell("true")] } },
      { prefix: at },
    );
    const { operations } = rig.service.client.inNamespace("keepers");
    await rig.call("POST", `${at}/operations`, named("install", leave));
    await operations.wait("install");
    const own = `${at}/operations/install/artifacts`;
    const reads = [list, `${list}/etcd/ca.key`, `${own}/admin.conf`, `${own}/report`].map((path) => bare("GET", path));
    expect((await Promise.all(reads)).map(({ status }) => status)).toEqual([403, 403, 403, 200]);
    for (const path of [own, `${at}/clusters/edge/artifacts`])
      expect((await bare("GET", path)).body.items).toMatchObject([{ path: "report" }]);
    const granted = await issue(rig.service, { role: "operator", grants: ["script"] }, { prefix: at });
    expect((await granted("GET", `${own}/admin.conf`)).text).toBe("root\n");

    const artifacts = [
      { operation: "install", path: "report" },
      { operation: "install", path: "admin.conf", as: "other" },
      { operation: "backup", path: "etcd/ca.key" },
    ];
    const operation = { ...shell("true"), artifacts };
    await rig.call(
      "POST",
      `${at}/operations`,
      named("expired", { ...operation, startDeadline: "2020-01-01T00:00:00Z" }),
    );
    await operations.wait("expired");
    const refused = (spec: string) => [403, `${spec}.artifacts[1]`, `${spec}.artifacts[2]`];
    expect(pathsOf(await bare("POST", `${at}/operations`, taking(...artifacts)))).toEqual(refused("spec"));
    expect(pathsOf(await bare("POST", `${at}/operations/expired/retry`))).toEqual(refused("spec"));
    const body = { spec: { clusterSelector: "*", operation } };
    expect(pathsOf(await bare("POST", `${at}/rollouts`, { body }))).toEqual(refused("spec.operation"));
  });

  test("of a roll-out are also for the token that submitted it, since a pin may change the action", async () => {
    const operation = shell('echo mine >"$ARTIFACTS_DIR/rolled"');
    const [own, other] = await Promise.all([
      issue(rig.service, { role: "operator", allow: { actions: [operation] } }, { prefix: at }),
      issue(rig.service, { role: "operator" }, { prefix: at }),
    ]);
    await own("POST", `${at}/rollouts`, { body: { spec: { clusterSelector: "*", operation } } });
    const count = async (holder: typeof own) =>
      (await holder("GET", `${at}/clusters/edge/artifacts?name=rolled`)).body.totalItems;
    await eventually(async () => expect(await count(own)).toBe(1));
    expect((await rig.call("PATCH", own.path, { body: { spec: { allow: null } }, headers: MERGE })).status).toBe(200);
    expect([await count(own), await count(other)]).toEqual([1, 0]);
  });

  test("each download is audited once with its path, even if its client leaves", async () => {
    const operator = await issue(rig.service, { role: "operator", user: "dora", grants: ["script"] }, { prefix: at });
    const headers = { authorization: `Bearer ${operator.secret}` };
    await (await fetch(`${rig.service.url}/api/v1${list}/large.db`, { headers })).body?.cancel();
    await operator("GET", list);
    expect((await operator("GET", `${list}/etcd%2Fca.key`)).text).toBe("key");
    const entry = { action: "downloadArtifact", namespace: "keepers", resource: "operations/backup", outcome: "done" };
    expect(await rig.service.client.audit({ user: "dora" })).toMatchObject(
      ["etcd/ca.key", "large.db"].map((detail) => ({ ...entry, detail })),
    );
  });

  test.each([
    [`${list}/large.bd`, 'Did you mean "large.db"?'],
    [`${list}/something-else`, "It has etcd/ca.key, large.db."],
    [`${list}/large.db?attempt=2`, "It has none."],
    [`${at}/operations/none/artifacts`, '"none"'],
    [`${at}/operations/none/artifacts/large.db`, '"none"'],
    [`${at}/clusters/none/artifacts`, '"none"'],
  ])("%s is not found", async (path, hint) => {
    expect((await rig.call("GET", path)).body).toMatchObject({ status: 404, detail: expect.stringContaining(hint) });
  });

  test.each([
    [{ operation: "none" }, "operation", 'no operation "none"'],
    [{ path: "large.bd" }, "path", 'Did you mean "large.db"?'],
    [{ attempt: 2 }, "path", "It has none."],
    [{ as: "etcd/ca.key" }, "path", 'collides with "etcd/ca.key"'],
    [{ as: "etcd" }, "path", 'collides with "etcd/ca.key"'],
    [{ path: "../large.db" }, "path", "no . or .."],
    [{ as: "a/../../b" }, "as", "no . or .."],
    [{ as: "/etc/passwd" }, "as", "relative path"],
  ])("an input with %j is refused", async (change, field, message) => {
    const request = taking(
      { operation: "backup", path: "etcd/ca.key" },
      { operation: "backup", path: "large.db", ...change },
    );
    expect((await rig.call("POST", `${at}/operations`, request)).body).toMatchObject({
      status: 422,
      errors: [{ path: `spec.artifacts[1].${field}`, message: expect.stringContaining(message) }],
    });
  });

  test("another namespace's operation cannot take them", async () => {
    const request = taking({ operation: "backup", path: "large.db" });
    const answer = await rig.call("POST", `${await team("others")}/operations`, request);
    expect(pathsOf(answer)).toEqual([422, "spec.artifacts[0].operation"]);
  });
});

test("the command line creates, shows and revokes a token, and reads the trail", async () => {
  const cli = (line: string, input?: string) => rig.service.cli(line.split(" "), { input });
  const flags = "--role operator --user dave --expires 1h --grant image --allow-action shell@hooks:drain.sh";
  const [made, fromFile] = await Promise.all([
    cli(`create token dave -n cli ${flags}`),
    cli("create token -f -", "kind: Token\nspec:\n  role: viewer\n  namespace: [a]\n"),
  ]);
  expect(made.stderr).toMatch(/token\/dave created: dave is operator in cli, until \d{4}-/);
  expect(fromFile.stderr).toMatch(/:4: spec.namespace: is not a field. Did you mean "namespaces"/);
  const as = `--token ${made.stdout.trim()}`;
  const [me, listed, refused] = await Promise.all([
    cli(`whoami ${as}`),
    cli("get tokens -n cli"),
    cli(`get ops ${as}`),
  ]);
  expect(me.stdout).toMatch(/User: +dave\n.*Role: +operator in cli\nGrants: +image\nActions:\n.*drain.sh/s);
  expect(listed.stdout).toMatch(/\ndave +dave +operator +cli +Active/);
  expect(refused.stderr).toMatch(/needs the role viewer in the namespace "default". "dave" is operator in cli/);
  expect((await cli("delete token dave -n cli")).code).toBe(0);
  const [trail, revoked] = await Promise.all([cli("audit -n cli --since 1h"), cli(`whoami ${as}`)]);
  expect(trail.stdout).toMatch(
    /admin .*deleteToken +cli +tokens\/dave +done.*\n.*createToken.*for dave until \S+, as operator, with image, in cli/,
  );
  expect(revoked.stderr).toMatch(/wrong, or was revoked/);
});
