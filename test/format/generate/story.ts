// What the users of a release did with it. The tests know these names in every fixture, so add, and do not rename.

import { createHash, createHmac, generateKeyPairSync } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import ssh2 from "ssh2";
import { expect } from "vitest";
import { clusters } from "../../../src/clusters/kind.ts";
import { writeLink } from "../../../src/engine/submission/ownership.ts";
import { eventually } from "../../support/beacon.ts";
import { folderOf } from "../../support/folder.ts";
import { openInProcess } from "../../support/in-process.ts";
import { factFiles } from "../../support/kubespray.ts";
import { metricOf } from "../../support/metrics.ts";
import { shell } from "../../support/rig.ts";
import { sessionOf } from "../../support/service.ts";
import type { Facts, Webhook } from "../fixture.ts";
import { deliver, HASH_SECRETS } from "../probes.ts";
import { NODE, type Stage } from "./stage.ts";

const PASSWORD = "throw-away-password";
const HOOK_TOKEN = "throw-away-token-of-the-webhook-source";
const NOTIFIER_TOKEN = `whsec_${btoa("throw-away-token-of-the-notifier")}`;
const HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";
const PUSHES = { name: "push", github: { secretRef: { name: "hook" } } };
/** Line ends, colours, and characters of two, three and four bytes. */
const ODD_OUTPUT = String.raw`printf 'caf\xc3\xa9 \xe2\x9c\x93 \xf0\x9f\x9a\x80\r\n\e[31mred\e[0m\n\n\tno end'`;
const OF_TEAM = { namespace: "team-a" };
const TAKES = {
  cluster: "files",
  ...shell('cat "$INPUTS_DIR/etcd/snapshot.db" "$INPUTS_DIR/old"'),
  artifacts: [
    { operation: "leaves", path: "etcd/snapshot.db" },
    { operation: "pruned", path: "name", as: "old" },
  ],
};

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
const define = (kind: string, name: string, content: object, more = {}) => ({
  kind,
  metadata: { name, ...more },
  ...content,
});
const cluster = (name: string, spec = {}, labels?: object) => define("Cluster", name, { spec }, { labels });
const oneNode = (host: string) => `[kube_control_plane]\n${host}\n[etcd]\n${host}\n[kube_node]\n${host}\n`;
const report = (type: string, data: unknown) =>
  shell(`python3 "$CLUSTEROPS_INPUTS/report.py" ${type} <<<'${JSON.stringify(data)}'`);

/** The only host that anything dials is at the port of our own receiver, which speaks no SSH. */
function inventoryOf({ receiver }: Stage) {
  const host = (name: string) => `${name} ansible_host=127.0.0.1 ansible_port=${receiver.port} ansible_user=ops`;
  return `[kube_control_plane]\n${host("node1")}\n[etcd]\nnode1\n[kube_node]\nnode2\n`;
}

function push(id: string, commit: string): Webhook {
  const body = JSON.stringify({ ref: "refs/heads/main", after: commit.repeat(40) });
  const signature = `sha256=${createHmac("sha256", HOOK_TOKEN).update(body).digest("hex")}`;
  const headers = { "x-github-event": "push", "x-github-delivery": id, "x-hub-signature-256": signature };
  return { path: "/hooks/default/on-push/push", headers, body };
}

export async function tellStory(stage: Stage): Promise<Omit<Facts, "time" | "watch">> {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  const sshKey = privateKey.export({ type: "sec1", format: "pem" }).toString();
  const webhooks = { taken: push("first", "a"), unsent: push("second", "b") };

  await pruneOne(stage);
  await stage.replaceWorker();
  await defineFleet(stage, sshKey);
  await linkCluster(stage);
  await changeClusters(stage);
  const tokens = await issueTokens(stage);
  await finishOperations(stage);
  await passArtifacts(stage);
  const credential = await installCluster(stage);
  await rollOut(stage);
  await takeWebhook(stage, webhooks.taken);
  await orphanAutomation(stage);
  await leaveWaiting(stage, tokens.operator ?? "");
  await eventually(async () => expect(await unarchivedLogs(stage)).toBe(0));
  await stopMidway(stage);
  await goOnWithoutWorker(stage);

  const hashes = { sshKey: sha256(sshKey), password: sha256(PASSWORD), credential };
  const { specs } = stage;
  return { clusterUrl: stage.cluster.url, tokens, notifierToken: NOTIFIER_TOKEN, webhooks, specs, hashes };
}

function unarchivedLogs({ rig: { service } }: Stage) {
  return metricOf(service.url, "clusterops_logs_unarchived", undefined, service.token);
}

async function pruneOne(stage: Stage) {
  await stage.replaceWorker(["--retention", "1"]);
  await stage.rig.cluster("old");
  for (const name of ["pruned", "deleted"])
    await stage.run(name, { cluster: "old", ...shell(`echo ${name} | tee "$ARTIFACTS_DIR/name"`) });
  await eventually(async () => expect((await stage.rig.call("GET", "/operations/pruned")).status).not.toBe(200));
}

async function defineFleet(stage: Stage, sshKey: string) {
  const withSecrets = { sshAuthRef: { name: "ssh" }, vars: { db_password: PASSWORD, colour: "blue" } };
  const maintenance = { timezone: "Europe/Berlin", blackoutDates: [{ from: "2020-01-01", to: "2999-01-01" }] };
  await stage.rig.apply(
    define("Secret", "ssh", { stringData: { "ssh-privatekey": sshKey } }),
    define("Secret", "kubeconfig", { stringData: { config: stage.cluster.kubeconfig } }),
    define("ConfigMap", "scripts", { data: { "greet.sh": 'echo "hello, $1"' } }, { annotations: { note: "✓" } }),
    define("ConfigMap", "chart", { binaryData: { "web.tgz": stage.chart } }),
    // Over the size that a list reads along with a record's head.
    define("ConfigMap", "large", { data: { text: "A line of a large file.\n".repeat(300) } }),
    cluster(
      "edge",
      { inventory: inventoryOf(stage), vars: { kube_version: "1.33.1", clusterops_gather_facts: false } },
      { tier: "edge" },
    ),
    cluster("paused", { inventory: "node9 ansible_user=ops", kubeconfRef: { name: "kubeconfig" }, paused: true }),
    cluster("stocked", {
      inventoryFiles: { "files/motd": "hello\n", "credentials/token.creds": PASSWORD },
      inventoryBinaryFiles: { "files/blob": "AP8=" },
      varsFrom: [{ secretRef: { name: "ssh" }, key: "ssh-privatekey", name: "deploy" }],
      secretVars: ["login"],
      vars: { login: PASSWORD },
    }),
    cluster("guarded", { protection: { actions: ["*"] } }),
    cluster("busy", { inventory: "[kube_control_plane]\nnode8\n[etcd]\nnode8\n" }),
    cluster("late", {}, { tier: "late" }),
    cluster("closed", { maintenance }),
    ...["done", "queued"].map((name) => cluster(name, withSecrets)),
    ...["failed", "retried", "git", "hooked", "timed", "next", "logged", "starting", "lost"].map((name) =>
      cluster(name),
    ),
    ...["wave-1", "wave-2"].map((name) => cluster(name, {}, { tier: "wave" })),
    define("Cluster", "edge", { spec: {} }, { namespace: "team-a" }),
  );
}

/** As a worker does for a custom resource, which would take a Kubernetes. */
async function linkCluster({ rig }: Stage) {
  const { engine, shutdown } = await openInProcess({ dataDir: rig.service.dataDir });
  const object = { resource: "clusters.kubean.io", kind: "Cluster", name: "stocked" };
  const link = { object, uid: "throw-away-uid", hash: engine.store.hash("{}"), generation: 1 };
  await engine.store.transact((tx) => writeLink(tx, clusters, { namespace: "default", name: "stocked" }, link));
  await shutdown.run();
}

async function issueTokens({ rig, send }: Stage) {
  const specs = {
    operator: { role: "operator", user: "operator", grants: ["script"], allow: { variables: ["kube_version"] } },
    viewer: { role: "viewer", user: "viewer", namespaces: ["team-a"], expiresAt: "2999-01-01T00:00:00Z" },
    revoked: { role: "admin" },
    expired: { role: "admin", expiresAt: new Date(Date.now() + 5000).toISOString() },
  };
  const tokens: Record<string, string> = {};
  for (const [name, spec] of Object.entries(specs).reverse()) {
    tokens[name] = (await send("POST", "/tokens", { metadata: { name }, spec })).status.token;
  }
  await send("DELETE", "/tokens/revoked");
  await eventually(async () => expect((await rig.call("GET", "/tokens/expired")).body.status.phase).toBe("Expired"));
  // The audit trail has a part for each of these.
  const as = (token = "") => ({ headers: { authorization: `Bearer ${token}` } });
  expect((await rig.call("GET", "/clusters", as(tokens.revoked))).status).toBe(401);
  expect((await rig.call("GET", "/clusters/edge", as(tokens.viewer))).status).toBe(403);
  return tokens;
}

async function finishOperations({ rig, run, git }: Stage) {
  const greet = shell("greet.sh", {
    actionSource: "configmap",
    actionSourceRef: { name: "scripts" },
    extraArgs: "you",
  });
  const postHook = [shell(`grep db_password "$CONF_DIR/group_vars.yml"; ${ODD_OUTPUT}`)];
  const done = { cluster: "done", ...greet, vars: { size: 3, text: "{{ x }}" }, literalVars: ["text"], postHook };
  await run("done", done, "Succeeded", { "idempotency-key": "the-key-of-done" });

  // Only a retry from the failed step passes, as it has none of the pre hook's variables.
  const failed = {
    cluster: "failed",
    ...shell('[[ ! -v BROKEN ]] || exit 3; echo "passed at last"'),
    preHook: [shell("export BROKEN=1")],
    failureHook: [shell("echo it failed")],
    retry: { limit: 1, backoffSeconds: 1 },
  };
  await run("failed", failed, "Failed");

  await run("retried", { ...failed, cluster: "retried", retry: undefined }, "Failed");
  await rig.retry("retried", { from: "failedStep" });
  expect((await rig.ended("retried")).phase).toBe("Succeeded");

  const repository = await git.repository("fleet");
  await repository.push({ "run.sh": "cat greeting; [[ ! -v BROKEN ]]", greeting: "hello from Git\n" });
  const fromGit = shell("run.sh", { actionSource: "git", git: { url: repository.url } });
  await run("from-git", { cluster: "git", ...fromGit, preHook: failed.preHook }, "Failed");

  const site = await git.repository("site");
  await site.push({ "hosts.ini": "node6\n", "group_vars/all.yml": `db_password: ${PASSWORD}\n` });
  await rig.cluster("tracked", { inventoryGit: { url: site.url }, pod: { env: [{ name: "SITE", value: "edge" }] } });
  await run("tracked", { cluster: "tracked", ...shell('echo "$SITE"') });

  const spray = await git.repository("spray");
  await spray.push({ "ping.yml": "- {hosts: all, gather_facts: false}\n", ...factFiles("2.30.0", ["1.33.1"]) });
  await rig.cluster("vendored", { inventory: "node7" });
  const vendored = { actionType: "playbook", action: "ping.yml", actionSource: "git", git: { url: spray.url } };
  await run("vendored", { cluster: "vendored", ...vendored });

  await rig.submit("cancelled", { cluster: "old", ...shell(`echo begun; ${rig.beacon.step("cancelled")}`) });
  await rig.beacon.arrival("cancelled");
  await rig.cancel("cancelled");
  await rig.ended("cancelled");
}

async function passArtifacts({ rig, run }: Stage) {
  await rig.cluster("files");
  const leave = `cd "$ARTIFACTS_DIR"; mkdir etcd; echo snapshot >etcd/snapshot.db; : >empty; ${ODD_OUTPUT} >odd`;
  await run("leaves", { cluster: "files", ...shell(leave) });
  await run("takes", TAKES);
}

/** Returns the hash of the credential that the playbook made. */
async function installCluster(stage: Stage) {
  const { rig, run, send } = stage;
  await send("PUT", "/clusters/edge/hostkeys/node1", { key: HOST_KEY });
  // Reported by hooks, since the real playbooks would read this machine.
  const problems = [{ code: "TooLittleMemory", isFatal: false, message: "It has 512 MiB." }];
  const postHook = [
    report("kubeconfig", { text: stage.cluster.kubeconfig }),
    report("observation", { version: "v1.33.1", hasPassed: true, nodes: [NODE], addons: [] }),
    report("precheck", [{ name: "node1", os: "Debian 12", arch: "x86_64", cpus: 4, memoryMiB: 512, problems }]),
  ];
  const install = { cluster: "edge", actionType: "playbook", action: "cluster.yml" };
  await run("install", { ...install, postHook });
  const hostCheck = { hosts: "node1", connectTimeoutSeconds: 1 };
  await run("check", { cluster: "edge", actionType: "hostCheck", hostCheck }, "Failed");
  await run("uninstall", { cluster: "edge", actionType: "helm", action: "uninstall", helm: { release: "web" } });
  await run("disk-full", { ...install, vars: { full: true } }, "Failed");
  await eventually(async () => expect((await send("GET", "/clusters/edge")).status.reachable).toBe(true));
  return /\b[0-9a-f]{64}\b/.exec(await rig.log("install"))?.[0] ?? "";
}

/** No change here reaches a host: one finds nothing to do, and the clusters of the others are paused. */
async function changeClusters({ rig, run, send }: Stage) {
  const reaches = (path: string, phase: string) =>
    eventually(async () => expect((await send("GET", path)).status).toMatchObject({ phase }));
  const vars = { kube_version: "1.33.1", clusterops_gather_facts: false, colour: "blue" };
  const steady = (inventory: string) => cluster("steady", { inventory, vars }, { tier: "steady" });
  await rig.apply(steady(`${oneNode("node1")}node0 ansible_user=former ansible_password=${PASSWORD}\n`));
  await rig.apply(
    steady(oneNode("node1")),
    cluster("halting", { inventory: oneNode("node4"), vars, paused: true }),
    cluster("pausing", { inventory: oneNode("node5"), vars, paused: true }),
  );
  const members = [{ peerUrl: "https://node1:2380", isHealthy: true, isLocal: true }];
  const api = { workloads: [], budgets: [], apiServers: { node1: "1.33.1" } };
  await run("install-steady", {
    cluster: "steady",
    actionType: "playbook",
    action: "cluster.yml",
    postHook: [
      report("observation", { version: "v1.33.1", hasPassed: true, nodes: [NODE], addons: [] }),
      report("survey", [{ name: "node1", hasCluster: true, etcd: { members, errors: [] }, api }]),
    ],
    // Never reached. Only an attempt with a step of this type can send a survey.
    failureHook: [{ actionType: "lifecycle", action: "preflight" }],
  });
  await rig.apply(define("ClusterChange", "finished", { spec: { cluster: "steady" } }));
  await reaches("/changes/finished", "Succeeded");
  await rig.apply(define("Rollout", "changing", { spec: { clusterSelector: "tier=steady", change: {} } }));
  await reaches("/rollouts/changing", "Succeeded");

  await rig.apply(define("ClusterChange", "halted", { spec: { cluster: "halting", gate: shell("true") } }));
  const preflight = await eventually(async () => {
    const { items } = await send("GET", "/operations?labelSelector=clusterops.io/change=halted");
    return items[0].metadata.name;
  });
  await rig.cancel(preflight);
  await reaches("/changes/halted", "Halted");

  const kube = { name: "kube", versionRange: ["1.34.3", "1.33.1"] };
  const localService = { imageRepoAuth: [{ userName: "mirror", passwordBase64: btoa(PASSWORD) }] };
  await rig.apply(
    define("Manifest", "release", { spec: { kubeanVersion: "v1", components: [kube], localService } }, OF_TEAM),
    define("LocalArtifactSet", "mirror", { spec: { items: [kube] } }, OF_TEAM),
  );
}

async function rollOut({ rig, send }: Stage) {
  const reaches = (name: string, phase: string) =>
    eventually(async () => expect((await send("GET", `/rollouts/${name}`)).status.phase).toBe(phase));
  const rollout = (name: string, script: string) =>
    define("Rollout", name, { spec: { clusterSelector: "tier=wave", operation: shell(script), gate: shell("true") } });
  await rig.apply(rollout("finished", "true"));
  await reaches("finished", "Succeeded");
  await rig.apply(rollout("halted", "[[ $CLUSTER_NAME != wave-1 ]]"));
  await reaches("halted", "Halted");
}

function automation(
  name: string,
  on: string,
  eventSources: { name: string; calendar?: object }[],
  parameters?: object[],
) {
  const templates = [
    { name: "show", operation: { cluster: on, ...shell('cat "$CONF_DIR/vars.json"'), vars: { a: 1 } } },
  ];
  const triggers = eventSources.map(({ name: eventSource }) => ({ eventSource, template: "show", parameters }));
  return define("Automation", name, { spec: { eventSources, templates, triggers } });
}

async function takeWebhook({ rig }: Stage, webhook: Webhook) {
  await rig.apply(
    define("Secret", "hook", { stringData: { token: HOOK_TOKEN } }),
    automation("on-push", "hooked", [PUSHES], [{ name: "commit", type: "commit", from: "commit" }]),
  );
  const { body } = await deliver(rig.service.url, webhook);
  expect((await rig.ended(body.firings[0].operation)).phase).toBe("Succeeded");
}

async function orphanAutomation({ rig, send }: Stage) {
  await rig.apply(cluster("gone"), automation("orphaned", "gone", [PUSHES]));
  await send("DELETE", "/clusters/gone");
  await eventually(async () => {
    const { conditions } = (await send("GET", "/automations/orphaned")).status;
    expect(conditions).toContainEqual(expect.objectContaining({ reason: "ClusterMissing" }));
  });
}

async function leaveWaiting({ rig, submit }: Stage, operator: string) {
  await submit("awaiting", { cluster: "guarded", ...shell("echo approved") }, { authorization: `Bearer ${operator}` });
  await submit("outside-window", { cluster: "closed", ...shell("echo never") });
  await submit("command", { cluster: "paused", actionType: "ssh", action: "uptime", ssh: { hosts: "all" } });
  await submit("nodes", { cluster: "paused", actionType: "nodeCheck", after: ["command"] });
  const helm = { release: "web", chartRef: { name: "chart" }, values: { replicas: 2 } };
  await submit("release", { cluster: "paused", actionType: "helm", action: "install", helm });
  for (const name of ["awaiting", "outside-window", "release", "command", "nodes"]) {
    await rig.reaches(name, { phase: "Queued", reason: expect.any(String) });
  }
  const { attention } = rig.service.client;
  const [asking] = await attention.list({ reason: "AwaitingApproval" });
  await attention.dismiss(asking?.id ?? "");
  await (await sessionOf(rig.service)).signOut();
}

/** Leaves an attempt in each unfinished phase, and one more that finds no room. */
async function stopMidway(stage: Stage) {
  const { rig } = stage;
  // The archive is away from here on, so logs stay in Redis.
  const lastWorker = async (env = {}) => {
    const archive = folderOf({});
    await stage.replaceWorker(["--log-archive", archive, "--max-running", "4"], env);
    rmSync(archive, { recursive: true });
  };
  const hold = async (name: string, more = {}) => {
    const script = `echo before; ${rig.beacon.step(name)}; echo after`;
    await stage.submit(name, { cluster: name, ...shell(script), ...more });
    await eventually(async () => expect(await rig.output(name)).toBe("before\n"));
    await rig.reaches(name, { phase: "Running" });
  };
  const attempts = join(rig.service.dataDir, "attempts");
  const fileOf = (pattern: RegExp) =>
    readdirSync(attempts, { recursive: true, encoding: "utf8" }).find((path) => pattern.test(path));

  await lastWorker();
  await stage.run("in-redis", { cluster: "logged", ...shell(ODD_OUTPUT) });
  const hostKey = ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 }).public;
  await rig.apply(
    cluster("stopping", { inventory: "node1 ansible_host=127.0.0.9\n", knownHosts: `127.0.0.9 ${hostKey}\n` }),
  );
  await hold("stopping");
  await hold("unrecorded", {
    cluster: "busy",
    postHook: [
      report("credentials", { "late.creds": "throw-away-credential" }),
      shell("exit 7"),
      // Never reached. An attempt of shell steps alone can send no report.
      { actionType: "playbook", action: "cluster.yml" },
    ],
  });
  await hold("lost");
  const supervisor = Number(fileOf(/^lost-.*\/claim\./)?.split(".")[2]);
  process.kill(supervisor, "SIGKILL");
  await rig.reaches("lost", { phase: "Lost" });

  // With no bash, this worker cannot get an attempt past its gate.
  await lastWorker({ PATH: folderOf({}) });
  await stage.submit("starting", { cluster: "starting", ...shell("echo started") });
  await eventually(() => expect(fileOf(/^starting-.*\/gate\./)).toBeDefined());
  await stage.submit("no-room", { cluster: "next", ...shell("echo room") });
  await rig.reaches("no-room", { reason: "WaitingForCapacity" });
  await notifyAndSchedule(stage);

  await stage.stopWorker();
  await rig.cancel("stopping");
  rig.beacon.answer("unrecorded", 0);
  await eventually(() => expect(fileOf(/^unrecorded-.*\/result$/)).toBeDefined());
}

async function notifyAndSchedule({ rig, receiver, send }: Stage) {
  const notifier = (name: string, path: string, retry?: object) => [
    define("Secret", name, { stringData: { url: receiver.url + path, token: NOTIFIER_TOKEN } }),
    define("Notifier", name, {
      spec: { type: "webhook", secretRef: { name }, events: ["operation.cancelled"], retry },
    }),
  ];
  await rig.apply(
    ...notifier("working", "/up"),
    ...notifier("removed", "/up"),
    ...notifier("given-up", "/down", { limit: 0 }),
    ...notifier("pending", "/down", { backoffSeconds: 10 }),
    automation("timed", "timed", [
      { name: "often", calendar: { interval: "20s" } },
      { name: "monthly", calendar: { schedule: "30 2 1 * *", timezone: "Europe/Berlin" } },
    ]),
  );
  const notifiers = ["working", "removed", "given-up", "pending"];
  for (const name of notifiers) await send("POST", `/notifiers/${name}/test`);
  await eventually(async () => {
    for (const name of notifiers) expect((await send("GET", `/notifiers/${name}`)).status.phase).not.toBe("Untried");
    expect((await send("GET", "/automations/timed")).status.observedGeneration).toBe(1);
  });
}

async function goOnWithoutWorker({ rig, send, submit }: Stage) {
  await submit("queued", { cluster: "queued", ...shell(HASH_SECRETS), uniqueKey: "only-one" });
  await rig.patch("/clusters/queued", { spec: { vars: { colour: "green" } } });
  await submit("will-take", TAKES);
  await submit("withdrawn", { cluster: "closed", ...shell("echo withdrawn") });
  await rig.cancel("withdrawn");
  await send("DELETE", "/operations/deleted");
  await send("DELETE", "/notifiers/removed");
  await rig.apply(define("Rollout", "begun", { spec: { clusterSelector: "tier=late", operation: shell("true") } }));
  await rig.apply(
    define("ClusterChange", "paused", { spec: { cluster: "pausing", batchSize: "50%" } }),
    cluster("following", { inventory: oneNode("node3"), follow: true, paused: true }),
  );
  await send("POST", "/changes/paused/pause");
}
