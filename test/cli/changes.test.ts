import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { inventoryOf, type StandInRig, startStandIn } from "../fleet/changes/stand-in.ts";
import { hasScript } from "../support/needs.ts";
import { cleanEnv, MAIN } from "../support/process.ts";

let rig: StandInRig;
beforeAll(async () => {
  rig = await startStandIn();
});
afterAll(() => rig.stop());

const cli = (line: string, input?: string) => rig.service.cli(line.split(" "), { input });

/** Runs a command in a terminal, and answers its question. */
async function answering(line: string, answer: string): Promise<{ code: number | null; screen: string }> {
  const env = cleanEnv({ CLUSTEROPS_DATA_DIR: rig.service.dataDir });
  const child = spawn("script", ["-qec", `'${process.execPath}' '${MAIN}' ${line}`, "/dev/null"], { env });
  onTestFinished(() => void child.kill());
  const closed = once(child, "close");
  let screen = "";
  child.stdout.on("data", (data: Buffer) => (screen += data.toString()));
  await expect.poll(() => screen).toContain("[y/N]");
  child.stdin.write(answer);
  await closed;
  return { code: child.exitCode, screen };
}

it.skipIf(!hasScript)("follows an upgrade that halts, and asks before it removes a node", async () => {
  const { changes, clusters } = rig.service.client;
  const world = await rig.simulate("edge", { running: "1.32.3" });
  world.fail("upgrade-cluster.yml", { host: "w1" });

  const started = await cli("change start edge --kube-version 1.33 --name up --wait");
  expect(started.code).toBe(1);
  expect(started.stdout).toMatch(/^Plan:\n.*is provisional.*^change\/up created\n.*Upgrade cp1 to 1.33.7: Succeeded/ms);
  expect(started.stdout).toMatch(
    /^up: Halted \(StageFailed\).*Done:.*Upgrade cp1.*Not done:.*Upgrade w1.*still so: w1\n.*It broke\..*clusterops change retry up --wait/ms,
  );

  await rig.submit("repair", { cluster: "edge", actionType: "shell", action: "true" });
  await rig.reaches("repair", { reason: "WaitingForChange" });
  expect((await cli("describe op repair")).stdout).toContain("clusterops change allow repair\n");
  expect((await cli("describe cluster edge")).stdout).toMatch(/^Change: +up$/m);
  expect((await cli("change allow repair")).stdout).toBe("change/up lets repair through\n");
  expect((await rig.ended("repair")).phase).toBe("Succeeded");

  const retried = await cli("change retry -c edge --wait -o json");
  expect(retried.code, retried.stderr).toBe(0);
  expect(JSON.parse(retried.stdout)).toMatchObject({ kind: "ClusterChange", status: { phase: "Succeeded" } });
  expect(world.versions()).toEqual({ cp1: "1.33.7", w1: "1.33.7" });
  expect((await cli("get changes -c edge")).stdout).toMatch(/^up +edge +Succeeded +- +1\.33\.7 /m);
  expect((await cli("get clusters")).stdout).toMatch(/HEALTHY +CONVERGED +AGE\nedge .*1\.33\.7 .* True +True /);

  // One request holds the edit and the change, so the plan is of a definition that is not stored.
  const grown = { ...(await clusters.get("edge")).spec, inventory: inventoryOf("edge", { workers: ["w1", "w2"] }) };
  const manifests = [
    { kind: "Cluster", metadata: { name: "edge" }, spec: grown },
    { kind: "ClusterChange", metadata: { name: "grow" }, spec: { cluster: "edge" } },
  ];
  const planned = await cli("plan -f -", manifests.map((each) => stringify(each)).join("---\n"));
  expect(planned.stdout).toMatch(/^change\/grow created \(dry run\)\n.*AddNodes w2 at 1\.33\.7/ms);
  expect(planned.stdout).not.toContain("Change of edge");

  const foreseen = async (spec: object) => {
    const document = { kind: "Cluster", metadata: { name: "edge" }, spec };
    return (await rig.service.client.apply([document], { dryRun: true })).items[0]?.nextChanges;
  };
  expect(await foreseen({ inventory: inventoryOf("edge", { workers: ["w2"] }), follow: true })).toMatchObject([
    { startsByItself: true, plan: { isDestructive: true, needsApproval: true } },
  ]);
  expect(await foreseen({ inventory: "w1\n" })).toMatchObject([{ outcome: "blocked" }]);
  expect(await foreseen({ follow: true })).toMatchObject([{ outcome: "unchanged", startsByItself: false }]);

  await clusters.patch("edge", { spec: { inventory: inventoryOf("edge", { workers: ["w2"] }) } });
  const unasked = await cli("change start edge");
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining("Add --yes") });
  const declined = await answering("change start edge", "\n");
  expect(declined).toMatchObject({ code: 1, screen: expect.stringContaining("It removes w1 from the cluster.") });
  expect(await changes.listAll()).toHaveLength(1);

  const preflight = world.hold("preflight.yml");
  expect((await answering("change start edge --name swap", "y\n")).code).toBe(0);
  await preflight.reached();
  expect((await cli("change cancel swap")).stdout).toMatch(/Done: nothing\n.*Not done:.*RemoveNodes w1/s);
  await preflight.release();
  const waited = await cli("wait change/up change/swap");
  expect(waited).toMatchObject({ code: 1, stdout: expect.stringMatching(/^up: Succeeded.*^swap: Cancelled/ms) });
});

it("applies a change and waits for it, keeps a snapshot, and refuses a plan that cannot be made", async () => {
  await rig.simulate("core", { running: "1.33.7" });
  const manifest = stringify({ kind: "ClusterChange", metadata: { name: "adopt" }, spec: { cluster: "core" } });
  const applied = await cli("apply -f - --wait", manifest);
  expect(applied).toMatchObject({ code: 0, stdout: expect.stringContaining("adopt: Succeeded (Unchanged)") });

  const kept = await cli("run -c core --lifecycle snapshot --name backup --wait");
  expect(kept.code, kept.stderr).toBe(0);
  const restoring = await cli("change plan core --restore-from backup");
  expect(restoring).toMatchObject({ code: 0, stdout: expect.stringContaining("Restore on cp1") });

  const back = await cli("change start core --kube-version 1.32.3");
  expect(back).toMatchObject({ code: 1, stdout: expect.stringMatching(/Errors:\n +spec\.kubeVersion: /) });
});
