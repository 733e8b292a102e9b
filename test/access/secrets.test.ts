// Who sees which value, and what an edit of masks stores.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { automation } from "../fleet/automations/fixtures.ts";
import { clientFor } from "../fleet/rollouts/fleet.ts";
import { folderOf } from "../support/folder.ts";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { caller } from "../support/service.ts";

let rig: Rig;
const as = {};
beforeAll(async () => {
  rig = await startRig("local");
  const rights = {
    viewer: { role: "viewer" },
    operator: { role: "operator" },
    variables: { role: "operator", grants: ["variables"] },
  };
  for (const [name, spec] of Object.entries(rights))
    as[name] = caller(rig.service.url, (await clientFor(rig, name, spec)).token);
});
afterAll(() => rig.stop());

/** What an attempt is given, in a form that no mask catches. */
async function stored(cluster: string, file: string) {
  const { metadata } = await rig.service.client.operations.create({
    spec: { cluster, ...shell(`od -An -v -tx1 "$CONF_DIR"/${file}`) },
  });
  await rig.ended(metadata.name);
  return Buffer.from((await rig.output(metadata.name, "?follow=true")).replace(/\s/g, ""), "hex").toString();
}

const HOSTS =
  "[all]\nnode2 ansible_host=192.0.2.2 ansible_password=second\nnode3 ansible_host=192.0.2.3 ansible_password=third\n";
const logins = [1, 2].map((at) => ({ registry: `r${at}.example`, username: `u${at}`, password: `pass-${at}` }));
const script = (...hosts: string[]) => hosts.map((host) => `login -h ${host} --password pw-${host}\n`).join("");
const swapped = (text: string) => `${text.trim().split("\n").reverse().join("\n")}\n`;

/** The field, its value, an edit that suits masks and real values alike, and whether plain masks can follow it. */
const EDITS = {
  "a list's first token is replaced": [
    "vars",
    { api_tokens: ["T-one", "T-two"] },
    ({ api_tokens: [, b] }) => ({ api_tokens: [b, "T-new"] }),
    false,
  ],
  "a host takes the name of one that goes": [
    "inventory",
    HOSTS,
    (text) => text.replace(/node2.*\n/, "").replace("node3", "node2"),
    false,
  ],
  "a host goes": ["inventory", HOSTS, (text) => text.replace(/node2.*\n/, ""), true],
  "a host gets another address": ["inventory", HOSTS, (text) => text.replace("192.0.2.2", "192.0.2.9"), true],
  "a login goes, and the next gets another user": [
    "vars",
    { logins },
    ({ logins: [, b] }) => ({ logins: [{ ...b, username: "x" }] }),
    true,
  ],
  "two lines of a script change places": [
    "inventoryFiles",
    { "a.sh": script("a", "b") },
    (files) => ({ "a.sh": swapped(files["a.sh"]) }),
    true,
  ],
  "a variable is renamed": [
    "vars",
    { db_password: "renamed" },
    ({ db_password }) => ({ db_login: db_password }),
    false,
  ],
  "an anchor loses its last user": [
    "inventory",
    'all:\n  vars:\n    base: &p "shared"\n    password: *p\n',
    (text) => text.replace(/.*\*p\n/, ""),
    true,
  ],
  "a line is commented out": ["inventory", HOSTS, (text) => text.replace("node3", "# node3"), true],
};
const FILES = { vars: "group_vars.yml", inventory: "hosts.*", inventoryFiles: "a.sh" };
const READ = { vars: parse, inventory: (text) => text, inventoryFiles: (text) => ({ "a.sh": text }) };

describe.concurrent("an edit of masks", () => {
  test.for(Object.keys(EDITS))(
    "where %s is taken through the CLI, and with plain masks is right or refused",
    async (title) => {
      const [name, [field, value, edit, isPlainTaken]] = [`edit-${Object.keys(EDITS).indexOf(title)}`, EDITS[title]];
      await Promise.all([rig.cluster(name, { [field]: value }), rig.cluster(`${name}-plain`, { [field]: value })]);
      const printed = parse((await rig.service.cli(["get", "cluster", name, "-o", "yaml"])).stdout);
      const input = stringify({ ...printed, spec: { [field]: edit(printed.spec[field]) } });
      expect(await rig.service.cli(["apply", "-f", "-"], { input })).toMatchObject({ code: 0, stderr: "" });
      expect(READ[field](await stored(name, FILES[field]))).toEqual(edit(value));
      expect((await rig.call("GET", `/clusters/${name}`)).text).not.toMatch(
        /T-two|second|third|pass-|pw-|renamed|shared/,
      );

      const { spec } = (await rig.call("GET", `/clusters/${name}-plain`)).body;
      const put = await rig.call("PUT", `/clusters/${name}-plain`, { body: { spec: { [field]: edit(spec[field]) } } });
      expect(put.status).toBe(isPlainTaken ? 200 : 422);
      expect(READ[field](await stored(`${name}-plain`, FILES[field]))).toEqual(isPlainTaken ? edit(value) : value);
    },
  );

  test("by a JSON Patch moves the right value", async () => {
    await rig.cluster("moved", { inventory: HOSTS, vars: { api_tokens: ["T-one", "T-two"] } });
    const { clusters } = rig.service.client;
    await clusters.patch("moved", [
      { op: "test", path: "/spec/vars/api_tokens/0", value: "********" },
      { op: "remove", path: "/spec/vars/api_tokens/0" },
    ]);
    await clusters.patchInventory("moved", [{ op: "move", from: "/hosts/node3", path: "/hosts/node2" }]);
    expect(parse(await stored("moved", "group_vars.yml"))).toEqual({ api_tokens: ["T-two"] });
    expect(await stored("moved", "hosts.ini")).toBe("[all]\nnode2 ansible_host=192.0.2.3 ansible_password=third\n");
  });

  test("of an automation's hooks keeps each its own", async () => {
    const preHook = ["a", "b"].map((host) => shell(`: -h ${host} --password pw-${host}`));
    const daily = { daily: { calendar: { interval: "1d" } } };
    await rig.apply({ kind: "Cluster", metadata: { name: "hooks" } }, automation("hooks", daily, { preHook }));
    const { automations } = rig.service.client;
    const { spec } = await automations.get("hooks");
    spec.templates[0].operation.preHook.shift();
    await automations.replace("hooks", { spec });
    const { items } = await rig.service.client.apply([automation("hooks", daily, { preHook: preHook.slice(1) })]);
    expect(items).toMatchObject([{ outcome: "unchanged" }]);
  });

  test("takes no tag of another resource, and no damaged one", async () => {
    await Promise.all(["giver", "taker"].map((name) => rig.cluster(name, { vars: { db_password: "the-same" } })));
    const { db_password: mask } = (await rig.service.client.clusters.get("giver", { masks: "tagged" })).spec.vars;
    const put = async (name, db_password) =>
      (await rig.call("PUT", `/clusters/${name}`, { body: { spec: { vars: { db_password } } } })).status;
    expect(await Promise.all([put("taker", mask), put("giver", `${mask}x`), put("giver", "*******")])).toEqual([
      422, 422, 422,
    ]);
  });
});

const PEM = "-----BEGIN PRIVATE KEY-----\nLEAKaGVsbG8gd29ybGQgaGVsbG8gd29ybGQ=\n-----END PRIVATE KEY-----\n";
const RECOGNISED = {
  cilium_ipsec_key: "3 rfc4106(gcm(aes)) LEAK1 128",
  rh_subscription_activation_key: "LEAK2",
  registries: [{ registry: "r.example", auth: "LEAK3" }],
  header: { Authorization: "Bearer LEAK4" },
  env: [{ name: "DB_PASSWORD", value: "LEAK5" }],
  tls: { key: PEM },
  repo: "https://LEAK6@git.example/x",
  dsn: "postgres://app:LEAK/7@db/x",
  dbpass: "LEAK8",
  rootpw: "LEAK9",
  x_password: "{{ other }}",
  other: "LEAK10",
  declared: "LEAK11",
};
const HARMLESS = { enabled: true, replicas: 3, kube_version: "1.33.4", subnet: "10.233.0.0/18" };
const VARS = { ...RECOGNISED, ...HARMLESS, nameless: "UNKNOWN" };

describe("a secret that nobody named", () => {
  const vars = stringify(VARS);
  const ini =
    "[all]\nnode1 ansible_host=192.0.2.1 ansible_user=ops odd='UNKNOWN a' # UNKNOWN\n[all:vars]\nmore=UNKNOWN b\n";
  const work = { ...shell("ODD=UNKNOWN true", { extraArgs: "odd=UNKNOWN" }), vars: VARS, secretVars: ["declared"] };
  beforeAll(async () => {
    const annotations = { "clusterops.io/secret-vars": "declared" };
    const inventoryFiles = { "group_vars/all.yml": `# UNKNOWN\n${vars}`, "files/app.conf": "UNKNOWN\n" };
    await rig.apply(
      {
        kind: "ConfigMap",
        metadata: { name: "shown", annotations },
        data: { "group_vars.yml": vars, "a.sh": "ODD=UNKNOWN run\n", notes: "UNKNOWN" },
      },
      {
        kind: "Cluster",
        metadata: { name: "shown", labels: { shown: "yes" } },
        spec: { inventory: ini, inventoryFiles, vars: VARS, secretVars: ["declared"] },
      },
      automation("shown", { daily: { calendar: { interval: "1d" } } }, work),
      { kind: "Rollout", metadata: { name: "shown" }, spec: { clusterSelector: "shown=yes", operation: work } },
      // It has ended, so it needs no cluster that could be changed.
      {
        kind: "ClusterChange",
        metadata: { name: "shown" },
        spec: { cluster: "shown", gate: shell("ODD=UNKNOWN true", { extraArgs: "odd=UNKNOWN password=LEAK" }) },
        status: { phase: "Succeeded" },
      },
    );
    await rig.run("shown", { cluster: "shown", ...work });
  });
  const PATHS = ["clusters", "configmaps", "operations", "rollouts", "changes", "automations"].flatMap((plural) => [
    `/${plural}?name=shown`,
    `/${plural}/shown`,
    `/${plural}/shown?masks=tagged`,
  ]);
  PATHS.push("/clusters/shown/hosts", "/clusters/shown/inventory");

  test.for(PATHS)("is in %s only for an editor, and one that is recognised for nobody", async (path) => {
    const [admin, viewer, operator] = await Promise.all(
      [rig.call, as.viewer, as.operator].map((call) => call("GET", path)),
    );
    expect([admin.text.includes("UNKNOWN"), viewer.status]).toEqual([true, 200]);
    expect(admin.text).not.toContain("LEAK");
    expect(viewer.text + operator.text).not.toMatch(/LEAK|UNKNOWN|\*[0-9a-f]{12}/);
  });

  test("leaves a viewer the names, and the values that are harmless", async () => {
    const { spec } = (await as.viewer("GET", "/clusters/shown")).body;
    expect(spec.vars).toMatchObject({ ...HARMLESS, nameless: "********" });
    expect(parse(spec.inventoryFiles["group_vars/all.yml"])).toMatchObject({ ...HARMLESS, nameless: "********" });
    expect(spec.inventory).toBe(
      "[all]\nnode1 ansible_host=192.0.2.1 ansible_user=ops odd=********\n[all:vars]\nmore=********\n",
    );
  });

  test("is in no watch of a viewer's, and in no export", async () => {
    const { client } = await clientFor(rig, "watcher", { role: "viewer" });
    for await (const event of client.clusters.watchOne("shown")) {
      expect(JSON.stringify(event)).not.toMatch(/LEAK|UNKNOWN/);
      break;
    }
    const folder = join(folderOf({}), "export");
    await rig.service.cli(["export", folder]);
    for (const plural of ["clusters", "configmaps", "operations"]) {
      expect(
        readFileSync(join(folder, `namespaces/default/${plural}/shown.yaml`), "utf8").replace(/^sealed:.*/ms, ""),
      ).not.toContain("LEAK");
    }
  });

  test("is in no diff of someone who may not edit it, who can still write back what they read", async () => {
    const read = (await as.variables("GET", "/clusters/shown")).body;
    expect([read.spec.vars.nameless, read.spec.inventory]).toEqual(["UNKNOWN", expect.not.stringContaining("UNKNOWN")]);
    const spec = { ...read.spec, vars: { ...read.spec.vars, nameless: "UNKNOWN too", replicas: 4 } };
    expect((await as.variables("PUT", "/clusters/shown", { body: { metadata: read.metadata, spec } })).status).toBe(
      200,
    );
    const body = { spec: { cluster: "shown", actionType: "playbook", action: "cluster.yml" } };
    const [closed, open] = await Promise.all(
      [as.operator, as.variables].map((call) => call("POST", "/operations?dryRun=true", { body })),
    );
    expect(closed.text).toContain("+replicas: 4");
    expect(closed.text).not.toMatch(/LEAK|UNKNOWN/);
    expect(open.text).toContain("UNKNOWN too");
    expect(await stored("shown", "hosts.ini")).toBe(ini);
  });
});

describe.skipIf(!hasAnsible)("a log", () => {
  const FILTERS = "urlencode quote to_json to_nice_json to_yaml to_nice_yaml b64encode regex_escape string".split(" ");
  const secrets = {
    a_password: "Qz7!a/b*c(d)'e\"f&g\\h Xw9",
    b_password: `Qz7a ${Array.from({ length: 30 }, (_, at) => `Qz7word${at}`).join(" ")} it's:Xw9 é Xw9end`,
  };

  test("hides a password after each of Ansible's filters, and one from a Secret, and nothing else", async () => {
    const shown = Object.keys(secrets).flatMap((name) => [
      ...FILTERS.map((filter) => `${name} | ${filter}`),
      ...["to_nice_yaml", "to_yaml", "urlencode", "string"].map((filter) => `{'key': ${name}} | ${filter}`),
    ]);
    const tasks = [
      { copy: { dest: "{{ inventory_dir }}/printed", content: shown.map((each) => `{{ ${each} }}\n`).join("") } },
      { debug: { msg: shown.map((each) => `<{{ ${each} }}>`) } },
      { debug: { msg: "Missing sudo password in production: {{ from_secret }} has {{ from_secret | length }}" } },
    ];
    await rig.configMap("filters", { "filters.yml": stringify([{ hosts: "all", gather_facts: false, tasks }]) });
    await rig.apply({ kind: "Secret", metadata: { name: "db" }, stringData: { "db.pw": "Qz7{{ 1 }}Xw9" } });
    await rig.cluster("filters", {
      inventory: "node1 ansible_connection=local ansible_become=false\n",
      inventoryFiles: { "group_vars/all.yml": '# argocd_admin_password: "password"\nenv_token: prod\n' },
      vars: secrets,
      varsFrom: [{ secretRef: { name: "db" }, key: "db.pw", name: "from_secret" }],
    });
    const source = { actionSource: "configmap", actionSourceRef: { name: "filters" } };
    const spec = {
      cluster: "filters",
      actionType: "playbook",
      action: "filters.yml",
      ...source,
      postHook: [shell('cat "$CONF_DIR/printed"')],
    };
    expect(await rig.run("filters", spec), await rig.log("filters", "?follow=true")).toMatchObject({
      phase: "Succeeded",
    });
    const log = await rig.log("filters", "?follow=true");
    expect(log.split("\n").filter((line) => /Qz7|Xw9/.test(line))).toEqual([]);
    expect(log).toContain("Missing sudo password in production: ******** has 13");
  });
});
