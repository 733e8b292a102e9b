import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/beacon.ts";
import { folderOf } from "../support/folder.ts";
import { shell } from "../support/rig.ts";
import { own, type Site } from "./site.ts";

export function describeCrashes(site: Site) {
  const calling = (name: string, cluster: string) =>
    own("ClusterOperation", name, { cluster, ...shell(site.rig.beacon.step(name)) });
  const redisPid = () => Number(readFileSync(join(site.rig.service.dataDir, "redis/redis.pid"), "utf8"));

  test("with two workers and kills, each object runs once, in order, and one at a time", async () => {
    const { beacon, service } = site.rig;
    const worker = await service.addWorker();
    onTestFinished(() => worker.stop());
    await site.create(own("Cluster", "killed", {}));
    const names = Array.from({ length: 9 }, (_, index) => `killed-${index}`);
    for (const name of names) beacon.answer(name, 0, 0);
    for (const batch of [names.slice(0, 3), names.slice(3, 6), names.slice(6)]) {
      await site.create(...batch.map((name) => calling(name, "killed")));
      // The kill comes while the later ones of the batch are being taken.
      await eventually(async () => expect((await site.inTeam("GET", `/operations/${batch[0]}`)).status).toBe(200));
      await service.restart("SIGKILL");
    }
    for (const name of names) await site.reaches(calling(name, "killed"), { phase: "Succeeded", attempt: 1 });
    expect(beacon.seen("killed-")).toEqual(names);
    expect(names.flatMap((name) => beacon.overlapped(name))).toEqual([]);
  });

  test("work does not start until its object can be marked, and a deletion is noticed later", async () => {
    const { beacon, service } = site.rig;
    const [operation, notifier] = [
      calling("unmarked", "killed"),
      own("Notifier", "missed", { type: "slack", secretRef: { name: "slack" }, events: ["*"], labelSelector: "never" }),
    ];
    const metadata = { name: "no-marks" };
    const matchConstraints = {
      resourceRules: [
        { apiGroups: ["clusterops.io"], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["fleetoperations"] },
      ],
    };
    const apiVersion = "admissionregistration.k8s.io/v1";
    const binding = {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: "no-marks", validationActions: ["Deny"] },
    };
    const validations = [{ expression: "false", reason: "Forbidden" }];
    await site.apply([
      { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec: { matchConstraints, validations } },
      binding,
    ]);
    await eventually(() =>
      expect(site.annotate(calling("killed-0", "killed"), "probe", "1")).rejects.toThrow("no-marks"),
    );
    await site.create(operation, notifier);
    await site.reaches(operation, { phase: "Queued", reason: "WaitingForObject" });
    expect((await site.conditions(operation)).Ready).toBe("False KubernetesForbidden");
    await site.reaches(notifier, { reason: "Accepted" });

    await service.halt("SIGKILL");
    expect(beacon.seen("unmarked")).toEqual([]);
    await site.remove(binding);
    await site.remove(notifier);
    beacon.answer("unmarked", 0);
    await service.resume();
    await site.reaches(operation, { phase: "Succeeded" });
    await eventually(async () => expect((await site.inTeam("GET", "/notifiers/missed")).status).toBe(404));
  });

  test("a restart writes nothing to objects that are at rest", async () => {
    // kubectl looks for a category only in its cache of the kinds, which this renews.
    await site.plane.kubectl(["api-resources"]);
    // kubectl lists the kinds in no fixed order.
    const versions = async () =>
      (
        await site.plane.kubectl([
          "get",
          "fleet,clusters.kubean.io,clusteroperations.kubean.io",
          "-A",
          "-o",
          "jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.resourceVersion}{'\\n'}{end}",
        ])
      )
        .split("\n")
        .toSorted();
    await site.reaches(own("Cluster", "killed", {}), { phase: "Idle", lastSuccess: { name: "unmarked" } });
    const before = await versions();
    expect(before).toContainEqual(expect.stringMatching(/^ClusterOperation\/killed-8 \d+$/));
    await site.rig.service.restart();
    // These are worked on after all that was there.
    const last = own("ClusterOperation", "last", { cluster: "last", ...shell("true") });
    await site.create(own("Cluster", "last", {}), last);
    await site.reaches(last, { phase: "Succeeded" });
    expect((await versions()).filter((line) => !line.includes("/last "))).toEqual(before);
  });

  test("after a restore of Redis, nothing that ran since the backup runs again", async () => {
    const { beacon, service } = site.rig;
    const [failing, later, bare] = ["restored-1", "restored-2", "restored-3"].map((name) => calling(name, "restored"));
    const [cluster, file] = [own("Cluster", "restored", {}), join(folderOf(), "backup")];
    beacon.answer("restored-1", 1, 1);
    for (const name of ["restored-2", "restored-3", "restored-4"]) beacon.answer(name, 0);
    await site.create(cluster, failing);
    await site.reaches(failing, { phase: "Failed" });
    expect(await service.cli(["backup", file, "--without-archived-logs"])).toMatchObject({ code: 0 });
    await site.annotate(failing, "retry", "1");
    await site.reaches(failing, { phase: "Failed", attempt: 2 });
    await site.create(later, bare);
    await site.reaches(bare, { phase: "Succeeded" });
    await site.patch(cluster, { spec: { vars: { since: true } } });

    const redis = redisPid();
    await service.halt();
    await eventually(() => expect(() => process.kill(redis, 0)).toThrow("ESRCH"));
    rmSync(join(service.dataDir, "redis"), { recursive: true });
    expect(await service.cli(["restore", file, "--without-artifacts"])).toMatchObject({ code: 0 });
    // As Velero restores an object: with its annotations, a new uid and no status.
    const { annotations } = (await site.get(bare)).metadata;
    await site.remove(bare);
    await site.create({ ...bare, metadata: { ...bare.metadata, annotations } }, calling("restored-4", "restored"));
    await service.resume();

    await site.reaches(calling("restored-4", "restored"), { phase: "Succeeded" });
    await site.reaches(later, { phase: "Succeeded", reason: "Recorded" });
    await site.reaches(bare, { phase: "Cancelled", reason: "Exported" });
    await site.reaches(failing, { phase: "Failed", attempt: 1 });
    expect((await site.inTeam("GET", "/clusters/restored")).body.spec).toEqual({ vars: { since: true } });
    expect(beacon.seen("restored-")).toEqual([1, 1, 2, 3, 4].map((number) => `restored-${number}`));
  });
}
