import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { folderOf } from "../../support/folder.ts";
import { BASE_IMAGE } from "../../support/rig.ts";
import { kubectl, testbedEnv } from "../../support/testbed.ts";
import { helm } from "../../system/deploy/helm.ts";
import { type Site, startCable } from "./site.ts";

const PAUSED = `apiVersion: apps/v1
kind: Deployment
metadata: {name: paused}
spec:
  paused: true
  selector: {matchLabels: {app: paused}}
  template:
    metadata: {labels: {app: paused}}
    spec: {containers: [{name: web, image: "${BASE_IMAGE}"}]}
`;

export function repeats(current: () => Site): void {
  describe.concurrent("a release", () => {
    let site: Site;
    beforeAll(() => {
      site = current();
    });

    async function repeat(spec: object) {
      const { outcome, operation, warnings } = await site.service.client.operations.submit({ spec } as never);
      const { phase } = await site.ended(operation.metadata.name);
      return [outcome, phase, ...warnings.map((warning) => /, but (.*)\. So/.exec(warning)?.[1])].join();
    }

    test.for(["install", "upgrade"])("that has drifted is mended by the same %s", async (action) => {
      const spec = site.spec(action, action, {
        ...site.chart,
        installIfMissing: action === "upgrade" || undefined,
        values: { replicas: 0 },
      });
      expect([await repeat(spec), await repeat(spec)]).toEqual(["created,Succeeded", "unchanged,Succeeded"]);
      const { data } = await site.live("configmap", action);
      await kubectl(["-n", site.target, "patch", "configmap", action, "-p", '{"data": {"greeting": "edited"}}']);
      expect(await repeat(spec)).toBe("created,Succeeded,its release has drifted");
      expect((await site.live("configmap", action)).data).toEqual(data);
      await helm(["uninstall", action, "-n", site.target]);
      expect([await repeat(spec), await repeat(spec)]).toEqual([
        "created,Succeeded,its release is gone",
        "unchanged,Succeeded",
      ]);
    });

    test("that someone else has changed, or that cannot be read, is not taken as done", async ({ onTestFinished }) => {
      const cable = await startCable(site.admin);
      onTestFinished(cable.close);
      await site.addCluster("cabled", cable.kubeconfig);
      const spec = site.spec(
        "upgrade",
        "other",
        { ...site.chart, installIfMissing: true, values: { replicas: 0 } },
        "cabled",
      );
      await repeat(spec);
      await helm([
        "upgrade",
        "other",
        site.repository.pathOf("1.0.0"),
        "-n",
        site.target,
        "--set",
        "replicas=0",
        "--force-conflicts",
      ]);
      expect(await repeat(spec)).toBe("created,Succeeded,something else made revision 2 of its release");
      cable.cut();
      const plan = await site.service.client.operations.plan({ spec } as never);
      expect([plan.outcome, plan.warnings[0]]).toEqual([
        "created",
        expect.stringContaining("its release cannot be read"),
      ]);
    });

    test("with a paused Deployment is deployed, as Helm says", async () => {
      const cwd = folderOf({
        "held/Chart.yaml": "apiVersion: v2\nname: held\nversion: 1.0.0\n",
        "held/templates/a.yaml": PAUSED,
      });
      execFileSync("helm", ["package", "held"], { cwd, env: testbedEnv });
      const binaryData = { "held.tgz": readFileSync(join(cwd, "held-1.0.0.tgz"), "base64") };
      await site.apply({ kind: "ConfigMap", metadata: { name: "held" }, binaryData });
      const status = await site.run(
        "paused",
        site.spec("install", "paused", { chartRef: { name: "held" }, timeoutSeconds: 30 }),
      );
      expect(status, await site.log("paused")).toMatchObject({ phase: "Succeeded" });
      expect(await site.statuses("paused")).toEqual(["deployed"]);
    });
  });
}
