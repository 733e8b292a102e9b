import { join } from "node:path";
import { expect, vi } from "vitest";
import { SignInCode } from "../../../src/api/authenticate.ts";
import { keepPrecheck } from "../../../src/clusters/kept/precheck.ts";
import { hold } from "../../../src/engine/control/hold.ts";
import { operations, withAttempt } from "../../../src/engine/record/record.ts";
import { holdFollowing } from "../../../src/engine/submission/following.ts";
import { holdAutomation } from "../../../src/fleet/automations/hold.ts";
import { ChangeDraft } from "../../../src/fleet/changes/draft.ts";
import { halt } from "../../../src/fleet/changes/progress.ts";
import { Shutdown } from "../../../src/service/shutdown.ts";
import { startWorkers } from "../../../workers/start.ts";
import { makeDataFolder, removeDataFolder } from "../../support/data-folder.ts";
import { openInProcess, serveInProcess } from "../../support/in-process.ts";
import { caller } from "../../support/service.ts";
import { keepContents } from "./contents.ts";
import { CONTENTS, shell } from "./examples.ts";
import { startManagedCluster } from "./managed-cluster.ts";
import { ARTIFACT, INVENTORY, OWN_URL, PUBLIC_KEY } from "./words.ts";

const ADMIN = "the-admin-token-of-the-conformance-test";

const idOf = (name: string) => ({ namespace: "default", name });

/**
 * A service with an object in each state that some call needs. Nothing generated can run or leave the machine: once it
 * is filled it has no worker and no program on its PATH, and its allow-list holds only the test's own server.
 */
export async function openWorld(cleanUps: (() => unknown)[]) {
  const cluster = await startManagedCluster();
  const dataDir = makeDataFolder();
  const flags = { dataDir, allowedAddresses: cluster.url, failuresPerMinute: "1000000", probeSeconds: "0" };
  cleanUps.push(
    () => cluster.close(),
    () => vi.unstubAllEnvs(),
    () => removeDataFolder(dataDir),
  );
  const service = await openInProcess(flags);
  cleanUps.unshift(() => service.shutdown.run());
  const code = new SignInCode();
  const { url } = await serveInProcess(service, ADMIN, code);
  const withOwnUrl = (text: string) => text.replaceAll(OWN_URL, cluster.url);
  const as = (token: string) => async (method: string, path: string, body?: object) => {
    const reply = await caller(url, token)(method, path, {
      body: body && JSON.parse(withOwnUrl(JSON.stringify(body))),
    });
    expect(reply.status, `${method} ${path}: ${reply.text}`).toBeLessThan(300);
    return reply.body ?? reply.text;
  };
  const admin = as(ADMIN);
  const issue = async (spec: object) => (await admin("POST", "/tokens", { spec })).status.token;
  const tokens = {
    admin: ADMIN,
    operator: await issue({ role: "operator", user: "olga", grants: ["script", "inventory"] }),
    viewer: await issue({ role: "viewer", user: "vera" }),
  };

  await define(admin, cluster.kubeconfig);
  await runSome(admin, service);
  vi.stubEnv("PATH", join(dataDir, "no-programs"));
  await leaveWaiting(admin, as(tokens.operator), service.engine.store);
  await leaveChanges(admin, as(tokens.operator), service.engine);
  const listener = service.engine.store.redis.duplicate({ lazyConnect: false, enableOfflineQueue: true });
  cleanUps.unshift(() => listener.disconnect());

  return {
    url,
    tokens,
    signInCode: code.text,
    attentionId: (await admin("GET", "/attention?reason=Failed")).items[0].id,
    withOwnUrl,
    errors: vi.spyOn(service.engine.logger, "error"),
    exported: await exportWithRemoved(admin),
    undoChanges: await keepContents(service.engine.store.redis, listener),
  };
}

const named = (name: string, content: object, labels?: object) => ({ metadata: { name, labels }, ...content });
const operation = (name: string, cluster: string, script: string) =>
  named(name, { spec: { cluster, ...shell(script) } });
const rollout = (name: string, tier: string, script: string) =>
  named(name, { spec: { clusterSelector: `tier=${tier}`, operation: shell(script) } });

async function define(admin, kubeconfig: string) {
  const maintenance = { blackoutDates: [{ from: "2020-01-01", to: "2099-01-01" }] };
  await admin("POST", "/secrets", named("kubeconfig", { stringData: { config: kubeconfig } }));
  await admin("POST", "/clusters", named("one", CONTENTS.Cluster, { tier: "edge" }));
  await admin("POST", "/clusters", named("bare", {}, { tier: "bare" }));
  await admin("POST", "/clusters", named("failed", {}, { tier: "failed" }));
  const guarded = { spec: { protection: { actions: ["*"] }, maintenance } };
  await admin("POST", "/clusters", named("guarded", guarded, { tier: "guarded" }));
  for (const kind of ["ConfigMap", "Secret", "Notifier", "Manifest", "LocalArtifactSet", "Automation", "Token"]) {
    await admin("POST", `/${kind.toLowerCase()}s`, named("one", CONTENTS[kind]));
  }
  await admin("PUT", "/clusters/one/hostkeys/node2", { key: PUBLIC_KEY });
}

/** The only time that workers run. */
async function runSome(admin, service) {
  const shutdown = new Shutdown(service.engine.logger);
  await startWorkers({ ...service, shutdown });
  await admin("POST", "/operations", operation("done", "one", `echo done | tee "$ARTIFACTS_DIR/${ARTIFACT}"`));
  await admin("POST", "/operations", operation("failed", "one", "echo failed; false"));
  await admin("POST", "/rollouts", rollout("done", "bare", "true"));
  await admin("POST", "/rollouts", rollout("failed", "failed", "false"));
  const paths = ["/operations/done", "/operations/failed", "/rollouts/done", "/rollouts/failed"];
  const phases = () => Promise.all(paths.map(async (path) => (await admin("GET", path)).status.phase));
  const expected = ["Succeeded", "Failed", "Succeeded", "Halted"];
  await vi.waitFor(async () => expect(await phases()).toEqual(expected), { timeout: 120_000 });
  await Promise.all(["done", "failed"].map((name) => admin("GET", `/operations/${name}/log?follow=true`)));
  await shutdown.run();
}

async function leaveWaiting(admin, operator, store) {
  await admin("POST", "/operations", named("one", CONTENTS.Operation));
  for (const name of ["queued", "held", "lost"])
    await admin("POST", "/operations", operation(name, "one", `: ${name}`));
  await operator("POST", "/operations", operation("awaiting", "guarded", "true"));
  for (const name of ["one", "paused"]) await admin("POST", "/rollouts", named(name, CONTENTS.Rollout));
  await admin("POST", "/rollouts/paused/pause");
  await operator("POST", "/rollouts", rollout("awaiting", "guarded", "echo guarded"));
  await admin("POST", "/automations", named("held", CONTENTS.Automation));
  await admin("POST", "/notifiers/one/test");
  // As a restore and a precheck leave them.
  await store.transact(async (tx) => {
    hold(tx, await tx.read(operations, idOf("held")));
    const begun = { phase: "Running", instance: "gone", startTime: Date.now() };
    hold(tx, withAttempt(await tx.read(operations, idOf("lost")), begun));
    await holdAutomation(tx, idOf("held"));
    await keepPrecheck(tx, idOf("one"), { operation: "done", hosts: [{ name: "node1", problems: [] }] });
  });
}

async function leaveChanges(admin, operator, engine) {
  const inventory = `${INVENTORY}[etcd]\nnode1\n`;
  await admin("POST", "/clusters", named("unchanging", { spec: { inventory } }, { tier: "unchanging" }));
  await admin("POST", "/clusters", named("held", { spec: { inventory, follow: true } }));
  for (const name of ["one", "paused", "failed", "awaiting", "done"]) {
    const [cluster, protection] = [`changing-${name}`, name === "awaiting" ? { actions: ["*"] } : undefined];
    await admin("POST", "/clusters", named(cluster, { spec: { inventory, protection } }));
    await (protection ? operator : admin)(
      "POST",
      "/changes",
      named(name, { spec: { ...CONTENTS.ClusterChange.spec, cluster } }),
    );
  }
  await admin("POST", "/operations", operation("passing", "changing-one", "true"));
  await admin("POST", "/changes/paused/pause");
  await admin("POST", "/changes/done/cancel");
  await engine.store.transact(async (tx) => {
    const draft = await ChangeDraft.open(engine.store, tx, idOf("failed"));
    halt(draft, "PreflightFailed", "A host did not answer.");
    await draft.save(engine);
    await holdFollowing(tx, idOf("held"));
  });
}

/** An import of two objects that the world no longer has, so that it has something to store. */
async function exportWithRemoved(admin) {
  const paths = ["/configmaps", "/clusters"];
  for (const path of paths) await admin("POST", path, named("removed", {}));
  const lines = (await admin("GET", "/export")).trim().split("\n");
  for (const path of paths) await admin("DELETE", `${path}/removed`);
  const files = lines.map((line) => JSON.parse(line)).map(({ path, text }) => ({ path, text }));
  return { manifest: files.at(-1).text, files: files.filter(({ path }) => path.includes("removed")) };
}
