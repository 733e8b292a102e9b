// When a request that repeats the latest runs, and when it does not.
import { mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { playbook, STAND_IN, twoHosts } from "../actions/kubespray/site.ts";
import { automation, expectStatus } from "../fleet/automations/fixtures.ts";
import { fleetOf } from "../fleet/rollouts/fleet.ts";
import { eventually } from "../support/beacon.ts";
import { sharedFolderOf, writeFiles } from "../support/folder.ts";
import { hasAnsible } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";

const WITH_ROLE = "- {hosts: all, gather_facts: false, roles: [base]}\n- import_playbook: part.yml\n";
const installer = sharedFolderOf({
  ...Object.fromEntries(["cluster", "upgrade-cluster", "backup", "part"].map((name) => [`${name}.yml`, STAND_IN])),
  "scale.yml": WITH_ROLE,
  "roles/base/tasks/main.yml": "- debug: {msg: one}\n",
});
let rig: Rig;
beforeAll(async () => {
  // Its own writes must not count as edits.
  mkdirSync(join(installer, "data"));
  rig = await startRig("local", ["--installer-dir", installer], {}, join(installer, "data"));
});
afterAll(() => rig.stop());

const post = (spec: object, query = "") => rig.call("POST", `/operations${query}`, { body: { spec } });
const outcomeOf = async (spec: object, query = "") => (await post(spec, `?dryRun=true${query}`)).body.outcome;
const expectToPass = async (spec: object, query = "") => {
  const { status, body, text } = await post(spec, query);
  expect(status, text).toBe(202);
  expect(await rig.ended(body.metadata.name)).toMatchObject({ phase: "Succeeded" });
  return body.metadata.name as string;
};

describe("after a success", () => {
  test("a script runs again, unless the request says onlyIfChanged", async () => {
    await rig.cluster("script");
    rig.beacon.answer("backup", 0, 0);
    const run = (...flags: string[]) =>
      rig.service.cli(["run", "-c", "script", "--shell", rig.beacon.step("backup"), "--follow", ...flags]);
    expect([(await run()).code, (await run()).code]).toEqual([0, 0]);
    expect((await run("--only-if-changed")).stdout).toContain("Nothing new ran");
    expect(rig.beacon.seen("backup")).toHaveLength(2);
    const both = await post({ cluster: "script", ...shell("true") }, "?force=true&onlyIfChanged=true");
    expect(both.text).toContain("cannot go with force");
  });

  test.skipIf(!hasAnsible).for([
    ["Kubespray's own", playbook("cluster.yml"), "unchanged"],
    ["any other playbook", playbook("backup.yml"), "created"],
    ["another among its arguments", playbook("cluster.yml", "backup.yml"), "created"],
    ["a rehearsal", playbook("cluster.yml", "--check"), "created"],
    ["its name in a ConfigMap", playbook("cluster.yml", "", { actionSource: "configmap" }), "created"],
  ] as const)("%s", async ([title, action, outcome]) => {
    const cluster = title.toLowerCase().replace(/\W+/g, "-");
    await rig.cluster(cluster, { inventory: twoHosts() });
    await rig.configMap("own", { "cluster.yml": STAND_IN });
    const spec = { cluster, ...action, ...("actionSource" in action && { actionSourceRef: { name: "own" } }) };
    await expectToPass(spec);
    expect([await outcomeOf(spec), await outcomeOf(spec, "&onlyIfChanged=true")]).toEqual([outcome, "unchanged"]);
  });

  test.skipIf(!hasAnsible)("an edit in --installer-dir is a change, though the digest stays", async () => {
    await rig.cluster("edited", { inventory: twoHosts() });
    const spec = { cluster: "edited", ...playbook("scale.yml") };
    const name = await expectToPass(spec);
    writeFiles(installer, { "backup.yml": `${STAND_IN}# Another playbook\n`, "README.md": "Prose" });
    utimesSync(join(installer, "scale.yml"), new Date(), new Date());
    expect(await outcomeOf(spec)).toBe("unchanged");

    const originals = {
      "scale.yml": WITH_ROLE,
      "part.yml": STAND_IN,
      "roles/base/tasks/main.yml": "- debug: {msg: one}\n",
    };
    for (const [path, text] of Object.entries(originals)) {
      writeFiles(installer, { [path]: `${text}# Edited\n` });
      const { digest, changes } = await rig.status(name);
      expect(changes, path).toEqual(["installer"]);
      expect((await post(spec, "?dryRun=true")).body).toMatchObject({ outcome: "created", digest, changes });
      writeFiles(installer, { [path]: text });
    }
    expect(await outcomeOf(spec)).toBe("unchanged");
  });
});

describe("while the first is unfinished", () => {
  test("one that waits for another does not swallow one that need not", async () => {
    await Promise.all([rig.cluster("dep"), rig.cluster("swallow")]);
    await rig.submit("dep", { cluster: "dep", ...shell(rig.beacon.step("dep")) });
    const plain = { cluster: "swallow", ...shell("true") };
    expect((await post({ ...plain, after: ["dep"] })).status).toBe(202);
    expect((await post({ ...plain, after: ["dep"] })).status).toBe(200);
    await expectToPass(plain);
    rig.beacon.answer("dep", 1);
  });

  test("it is the same only if it would behave the same", async () => {
    await rig.cluster("conduct", { inventory: twoHosts(), paused: true });
    const spec = { cluster: "conduct", actionType: "ssh", action: "true", ssh: { hosts: "all" } };
    await post(spec);
    const others = [
      { activeDeadlineSeconds: 60 },
      { startDeadline: "2099-01-01T00:00:00Z" },
      { retry: { limit: 1 } },
      { uniqueKey: "one" },
      { resources: { limits: { memory: "1Gi" } } },
      { ssh: { hosts: "all", timeoutSeconds: 5 } },
    ];
    for (const other of others) expect(await outcomeOf({ ...spec, ...other }), stringify(other)).toBe("created");
    expect(await outcomeOf({ ...spec, acknowledge: ["SharedHosts"], retry: { limit: 0 } })).toBe("unchanged");
  });
});

describe("a roll-out", () => {
  test("runs a script again, unless it says onlyIfChanged", async () => {
    const fleet = await fleetOf(rig, "again", 2);
    for (const name of ["again", "again-b"]) {
      fleet.answer(0, 0);
      await fleet.start({}, name);
      await fleet.reaches({ phase: "Succeeded", counts: { succeeded: 2 } }, name);
    }
    await rig.service.client.rollouts.create(fleet.request({}, "again-c"), { onlyIfChanged: true });
    await fleet.reaches({ phase: "Succeeded", counts: { skipped: 2 } }, "again-c");
    expect(fleet.seen()).toHaveLength(4);
  });

  test.skipIf(!hasAnsible)("skips what has converged, unless it is forced or a calendar fires it", async () => {
    const fleet = await fleetOf(rig, "settled", 1, () => ({ inventory: twoHosts() }));
    const operation = playbook("cluster.yml");
    const start = (name: string, ...flags: string[]) =>
      rig.service.cli(["rollout", "start", "-f", "-", "--wait", ...flags], {
        input: stringify(fleet.request({ operation }, name)),
      });
    await start("first");
    await start("second");
    await fleet.reaches({ counts: { skipped: 1 } }, "second");
    await start("forced", "--force");
    await fleet.reaches({ counts: { succeeded: 1 } }, "forced");

    const { spec, ...nightly } = automation("nightly", { slot: { calendar: { interval: "1s" } } });
    const templates = [{ name: "job", rollout: fleet.request({ operation }).spec }];
    await rig.apply({ ...nightly, spec: { ...spec, templates } });
    await eventually(async () => {
      const fired = await rig.service.client.rollouts.listAll({ labelSelector: "clusterops.io/automation=nightly" });
      expect(fired.filter(({ status }) => status.counts.succeeded === 1).length).toBeGreaterThan(1);
    });
    await rig.patch("/automations/nightly", { spec: { triggers: [{ ...spec.triggers[0], onlyIfChanged: true }] } });
    await eventually(async () => {
      const { recentFirings } = await expectStatus(rig.service.client, "nightly", {});
      expect(recentFirings[0]?.outcome).toBe("Unchanged");
    });
    await rig.patch("/automations/nightly", { spec: { paused: true } });
  });
});

describe("a known name with other inputs", () => {
  const clusterAt = (name: string, version: string) => ({
    kind: "Cluster",
    metadata: { name, labels: { fleet: name } },
    spec: { vars: { kube_version: version } },
  });
  const operation = (name: string) => ({ metadata: { name }, spec: { cluster: "raised", ...shell(`echo ${name}`) } });
  const apply = (...documents: object[]) =>
    rig.service.cli(["apply", "-f", "-", "--wait"], { input: JSON.stringify(documents) });

  test("does not run, and fails the wait if it comes last", async () => {
    expect((await apply(clusterAt("raised", "1.32.1"), operation("upgrade"))).code).toBe(0);
    expect((await apply(clusterAt("raised", "1.32.1"), operation("upgrade"))).code).toBe(0);
    const stale = await apply(clusterAt("raised", "1.33.1"), operation("upgrade"));
    expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining("did not run with today's variables") });
    const run = await rig.service.cli([
      "run",
      "-c",
      "raised",
      "--name",
      "upgrade",
      "--shell",
      "echo upgrade",
      "--wait",
    ]);
    expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("Changed since: variables") });
    expect(await rig.status("upgrade")).toMatchObject({ attempt: 1, phase: "Succeeded" });
    expect((await apply(clusterAt("raised", "1.33.1"), operation("upgrade"), operation("upgrade-2"))).code).toBe(0);
  });

  test("the same holds for a roll-out", async () => {
    const spec = { clusterSelector: "fleet=waved", operation: shell("true") };
    const rollout = { kind: "Rollout", metadata: { name: "waves" }, spec };
    expect((await apply(clusterAt("waved", "1.32.1"), rollout)).code).toBe(0);
    const stale = await apply(clusterAt("waved", "1.33.1"), rollout);
    expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining("did not run with today's variables") });
  });
});
