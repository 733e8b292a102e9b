import { spawn } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { kubeconfigWith } from "../../runners/service-account.ts";
import { eventually } from "../../support/beacon.ts";
import { shell } from "../../support/rig.ts";
import { deleteNamespace, kubectl, testbedEnv } from "../../support/testbed.ts";
import { helm } from "../../system/deploy/helm.ts";
import { helmUnderTest, processesOf, type Site, startCable } from "./site.ts";

const ADDRESS = "db-address-from-a-secret";
const NO_PODS = { replicas: 0 };

export function actions(current: () => Site): void {
  describe.concurrent("Helm's actions", { timeout: 300_000 }, () => {
    let site: Site;
    beforeAll(async () => {
      site = current();
      await site.apply({ kind: "Secret", metadata: { name: "db" }, stringData: { address: ADDRESS } });
    });

    const expectSuccess = async (name: string, spec?: object) => {
      const status = spec ? await site.run(name, spec) : await site.ended(name);
      expect(status.phase, `${status.message}\n${await site.log(name)}`).toBe("Succeeded");
      return status.steps[0]?.outputs;
    };
    const page = async (release: string) => (await site.live("configmap", release))?.data;

    test("a release goes through its whole life", async () => {
      const run = (name: string, action: string, fields = {}) => expectSuccess(name, site.spec(action, "life", fields));
      const valuesFrom = [{ secretRef: { name: "db" }, key: "address", targetPath: "database.address" }];
      const deployment = () => site.live("deployment", "life");

      expect(await run("install", "install", { ...site.chart, version: "~1.0", valuesFrom })).toEqual({
        release: "life",
        namespace: site.target,
        status: "deployed",
        revision: 1,
        chart: "web",
        version: "1.0.0",
      });
      expect((await deployment()).status.readyReplicas).toBe(1);
      expect(await page("life")).toEqual({ greeting: "hello", chart: "1.0.0", database: ADDRESS });

      await run("configure", "configure", { values: { replicas: 2, page: { greeting: "hi" } } });
      expect((await deployment()).status.readyReplicas).toBe(2);
      expect(await page("life")).toEqual({ greeting: "hi", chart: "1.0.0", database: "none" });

      await run("upgrade", "upgrade", site.chart);
      expect((await deployment()).status).toMatchObject({ replicas: 1, updatedReplicas: 1, readyReplicas: 1 });
      expect(await page("life")).toEqual({ greeting: "hello", chart: "1.1.0", database: "none" });

      const values = { image: "testbed.local/absent:1" };
      const bad = { ...site.chart, values, valuesFrom, rollbackOnFailure: true, timeoutSeconds: 10 };
      expect(await site.run("bad", site.spec("upgrade", "life", bad))).toMatchObject({
        phase: "Failed",
        reason: "ReleaseNotReady",
        message: expect.stringMatching(/Deployment \S+\/life: .*ErrImageNeverPull.* rolled back to revision 3/),
      });
      expect(await site.statuses("life")).toEqual(["superseded", "superseded", "superseded", "failed", "deployed"]);
      expect((await deployment()).spec.template.spec.containers[0].image).toBe("testbed.local/base:1");

      await run("rollback", "rollback");
      expect((await site.history("life")).at(-1)).toMatchObject({ status: "deployed", description: "Rollback to 2" });
      expect((await deployment()).status.readyReplicas).toBe(2);
      expect(await page("life")).toMatchObject({ greeting: "hi", chart: "1.0.0" });

      await run("uninstall", "uninstall");
      expect((await site.statuses("life")).at(-1)).toBe("uninstalled");
      expect([await deployment(), await page("life")]).toEqual([undefined, undefined]);
      expect(await site.run("again", site.spec("install", "life", site.chart))).toMatchObject({
        reason: "ReleaseExists",
      });

      expect(await run("purge", "purge")).toMatchObject({ status: "absent" });
      await expect(site.history("life")).rejects.toThrow("not found");
      expect(await kubectl(["-n", site.target, "get", "secrets", "-o", "name"])).not.toContain("life");
      await run("purge-again", "purge");

      const shown = await Promise.all([
        site.call("GET", "/operations"),
        site.log("install"),
        site.log("bad"),
        site.dump(),
      ]);
      const everything = [shown[0].text, shown[1], shown[2], ...shown[3].values(), site.service.output()].join();
      expect(everything).toContain(helmUnderTest());
      expect(everything).not.toContain(ADDRESS);
    });

    test("an install makes its namespace on request", async ({ onTestFinished }) => {
      const namespace = `${site.target}-made`;
      onTestFinished(() => deleteNamespace(namespace));
      const fields = { ...site.chart, namespace, values: NO_PODS, createNamespace: true };
      await expectSuccess("made", site.spec("install", "made", fields));
      expect(await kubectl(["-n", namespace, "get", "configmap/made", "-o", "name"])).toContain("configmap/made");
    });

    test("a killed upgrade is mended by its retry, and a killed rollback's retry lands on the same revision", async () => {
      const kill = async (name: string, spec: object) => {
        await site.submit(name, spec);
        await site.waiting(name);
        const { program, helm: child } = processesOf(site, "killed");
        for (const pid of [program, child]) process.kill(pid, "SIGKILL");
        expect(await site.ended(name)).toMatchObject({ phase: "Failed" });
      };
      const values = (gate: string) => ({ ...site.chart, values: { gate: site.gate(gate), page: { greeting: gate } } });
      await helm(["install", "killed", site.repository.pathOf("1.0.0"), "-n", site.target], values("first").values);

      await kill("killed-upgrade", site.spec("upgrade", "killed", values("second")));
      expect(await site.statuses("killed")).toEqual(["deployed", "pending-upgrade"]);
      site.open("second");
      await site.retry("killed-upgrade");
      await expectSuccess("killed-upgrade");
      expect(await site.statuses("killed")).toEqual(["superseded", "failed", "deployed"]);

      // Left to itself, the retry would choose revision 3, the good one before the failed revision 4.
      await kill("killed-rollback", site.spec("rollback", "killed"));
      expect((await site.history("killed")).at(-1)).toMatchObject({ status: "pending-rollback" });
      site.open("first");
      await site.retry("killed-rollback");
      await expectSuccess("killed-rollback");
      expect((await site.history("killed")).at(-1)).toMatchObject({ revision: 5, description: "Rollback to 1" });
      expect(await page("killed")).toMatchObject({ greeting: "first" });
    });

    test("someone else's pending revision is left alone, though it inherits our labels", async () => {
      await expectSuccess("theirs-install", site.spec("install", "theirs", { ...site.chart, values: NO_PODS }));
      const words = ["upgrade", "theirs", site.repository.pathOf("1.1.0"), "-n", site.target, "--wait"];
      const gate = ["--set-json", `gate=${JSON.stringify(site.gate("theirs"))}`];
      const theirs = spawn("helm", [...words, ...gate], { env: { ...process.env, ...testbedEnv }, stdio: "ignore" });
      await eventually(async () => expect(await site.live("deployment", "theirs")).toBeDefined()).finally(() =>
        theirs.kill("SIGKILL"),
      );
      for (const action of ["configure", "purge"]) {
        expect(await site.run(`theirs-${action}`, site.spec(action, "theirs"))).toMatchObject({
          reason: "ReleaseBusy",
        });
      }
      expect(await site.statuses("theirs")).toEqual(["deployed", "pending-upgrade"]);
    });

    test("a purge fails against a cluster that is unreachable or forbidden, or while an object is held", async () => {
      const cable = await startCable(site.admin);
      cable.close();
      await site.addCluster("away", cable.kubeconfig);
      await site.addCluster("locked", await kubeconfigWith(site.target, []));
      const values = { ...NO_PODS, finalizers: ["example.com/hold"] };
      await helm(["install", "held", site.repository.pathOf("1.0.0"), "-n", site.target], values);
      const purge = (cluster: string) =>
        site.run(`purge-${cluster}`, site.spec("purge", "held", { timeoutSeconds: 2 }, cluster));
      expect(await Promise.all([purge("away"), purge("locked")])).toMatchObject([
        { phase: "Failed", reason: "ClusterUnreachable" },
        { phase: "Failed", reason: "ClusterForbidden" },
      ]);
      expect(await site.statuses("held")).toEqual(["deployed"]);

      expect(await purge("edge")).toMatchObject({
        reason: "ReleaseNotRemoved",
        message: expect.stringContaining("ConfigMap held, held by example.com/hold"),
      });
      await kubectl(["-n", site.target, "patch", "configmap/held", "-p", '{"metadata":{"finalizers":null}}']);
      await site.retry("purge-edge");
      await expectSuccess("purge-edge");
      await expect(site.history("held")).rejects.toThrow("not found");
    });

    test("releases run side by side, each in order, and none overtakes an operation on the whole cluster", async () => {
      await site.addCluster("lanes", site.admin);
      const submit = (name: string, action: string, release: string, values: object) =>
        site.submit(name, site.spec(action, release, { ...site.chart, values }, "lanes"));
      const phases = (...names: string[]) => Promise.all(names.map(async (name) => (await site.status(name)).phase));
      await submit("left", "install", "left", { gate: site.gate("lanes") });
      await submit("left-next", "configure", "left", NO_PODS);
      await submit("right", "install", "right", { gate: site.gate("lanes") });
      await site.submit("whole", { cluster: "lanes", ...shell(site.beacon.step("whole")) });
      await submit("late", "purge", "late", {});
      await Promise.all([site.waiting("left"), site.waiting("right")]);
      expect(await phases("left-next", "whole", "late")).toEqual(["Queued", "Queued", "Queued"]);

      site.open("lanes");
      await site.beacon.arrival("whole");
      expect(await phases("left", "left-next", "right", "late")).toEqual([
        "Succeeded",
        "Succeeded",
        "Succeeded",
        "Queued",
      ]);
      site.beacon.answer("whole", 0);
      await expectSuccess("late");
    });

    test("a loss of connection is ridden out, both as Helm starts and in its wait", async ({ onTestFinished }) => {
      const cable = await startCable(site.admin);
      onTestFinished(cable.close);
      await site.addCluster("flaky", cable.kubeconfig);
      const fields = { ...site.chart, values: { gate: site.gate("flaky") } };
      // The step's own connection is the first, and Helm's the second.
      cable.admits = 1;
      await site.submit("flaky", site.spec("install", "flaky", fields, "flaky"));
      await eventually(async () => expect(await site.log("flaky")).toContain("Helm lost its connection"));
      cable.admits = Infinity;
      await site.waiting("flaky");
      await site.reaches("flaky", { progress: { task: expect.stringContaining("0 of 1 workloads are ready") } });
      cable.cut();
      const { refused } = cable;
      site.open("flaky");
      await eventually(() => expect(cable.refused).toBeGreaterThan(refused + 5));
      cable.admits = Infinity;
      await expectSuccess("flaky");
      expect((await site.statuses("flaky")).at(-1)).toBe("deployed");
    });

    test("a cancelled install leaves nothing pending, and its retry does not repeat what passed", async () => {
      // A script takes its whole cluster.
      await site.addCluster("alone", site.admin);
      const spec = site.spec("install", "stopped", { ...site.chart, values: { gate: site.gate("stopped") } }, "alone");
      await site.submit("stopped", { ...spec, postHook: [shell(site.beacon.step("after"))] });
      await site.waiting("stopped");
      await site.cancel("stopped");
      expect(await site.ended("stopped")).toMatchObject({ phase: "Cancelled" });
      expect(await site.statuses("stopped")).toEqual(["failed"]);

      site.open("stopped");
      site.beacon.answer("after", 1, 0);
      await site.retry("stopped");
      expect(await site.ended("stopped")).toMatchObject({ reason: "PostHookFailed" });
      await site.retry("stopped");
      await expectSuccess("stopped");
      expect((await site.history("stopped")).map(({ revision }) => revision)).toEqual([1, 2]);
    });

    test("an install that only Helm takes for ready fails, and is undone", async () => {
      const values = { gate: site.gate("never"), maxUnavailable: 1 };
      const fields = { ...site.chart, values, timeoutSeconds: 8, rollbackOnFailure: true };
      expect(await site.run("never", site.spec("install", "never", fields))).toMatchObject({
        reason: "ReleaseNotReady",
        message: expect.stringMatching(/0 of 1 pods are ready.* It was purged/),
      });
      await expect(site.history("never")).rejects.toThrow("not found");
    });

    test("Helm's own complaint is shown, without the Secret that it quotes", async () => {
      const fields = {
        ...site.chart,
        values: NO_PODS,
        valuesFrom: [{ secretRef: { name: "db" }, key: "address", targetPath: "finalizers" }],
      };
      const status = await site.run("odd", site.spec("install", "odd", fields));
      expect(status).toMatchObject({ reason: "HelmFailed", message: expect.stringContaining("finalizers") });
      expect(status.message + (await site.log("odd"))).not.toContain(ADDRESS);
    });
  });
}
