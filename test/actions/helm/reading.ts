import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { kubeconfigWith } from "../../runners/service-account.ts";
import { eventually } from "../../support/beacon.ts";
import type { TestService } from "../../support/service.ts";
import { createNamespace, deleteNamespace, kubectl } from "../../support/testbed.ts";
import { helm } from "../../system/deploy/helm.ts";
import type { Site } from "./site.ts";

const CHART = fileURLToPath(new URL("charts/shop", import.meta.url));
const PASSWORD = "Hunter-2_of_the_shop";

export function reading(current: () => Site): void {
  describe("reading a cluster", () => {
    let service: TestService;
    let namespace: string;
    let admin: string;
    const shop = () => service.client.clusters.release("edge", { namespace, name: "shop" });

    beforeAll(async () => {
      ({ service, admin } = current());
      namespace = await createNamespace();
      await helm(["install", "shop", CHART, "-n", namespace], { password: PASSWORD });
    });
    afterAll(() => deleteNamespace(namespace));

    test("namespaces and releases are listed", async () => {
      const { body } = await service.call("GET", `/clusters/edge/namespaces?name=${namespace}`);
      expect(body).toMatchObject({ items: [{ name: namespace, phase: "Active" }], totalItems: 1 });
      expect(await service.client.clusters.releases("edge", { namespace })).toMatchObject([
        { namespace, name: "shop", revision: 1, status: "deployed", chart: "shop", version: "1.2.0", appVersion: "7" },
      ]);
      const { stdout } = await service.cli(["get", "releases", "-c", "edge"]);
      expect(stdout).toMatch(new RegExp(`${namespace} +shop +1 +deployed +shop +1.2.0`));
    });

    test("a release shows its workloads and what is attached, and has not drifted for defaults or spelling", async () => {
      await eventually(async () =>
        expect(await shop()).toMatchObject({
          isReady: false,
          workloads: [
            { kind: "Deployment", ready: 1, desired: 1, isReady: true, pods: [{ isReady: true, node: "testbed" }] },
            {
              kind: "StatefulSet",
              ready: 0,
              desired: 1,
              problem: expect.stringMatching(/db-0: Unschedulable: .*unbound/),
              pods: [{ name: "db-0", isReady: false }],
            },
          ],
          services: [{ name: "web", type: "ClusterIP", ports: [{ port: 80, protocol: "TCP" }] }],
          ingresses: [{ name: "web", hosts: ["shop.example"] }],
          volumeClaims: [{ name: "data-db-0", phase: "Pending", size: "1Gi" }],
          hasDrifted: false,
          drift: [],
        }),
      );
    });

    test("drift names the fields and no value, and looking mends nothing", async () => {
      await kubectl(["-n", namespace, "scale", "deployment/web", "--replicas=0"]);
      await kubectl(["-n", namespace, "patch", "secret/login", "-p", '{"stringData":{"password":"edited"}}']);
      await kubectl(["-n", namespace, "label", "service/web", "added=later"]);
      await kubectl(["-n", namespace, "delete", "ingress/web"]);
      await eventually(async () =>
        expect((await shop()).drift).toEqual([
          { kind: "Secret", namespace, name: "login", state: "Changed", paths: ["data.password"] },
          { kind: "Deployment", namespace, name: "web", state: "Changed", paths: ["spec.replicas"] },
          { kind: "Ingress", namespace, name: "web", state: "Missing", paths: [] },
        ]),
      );
      const { stdout } = await service.cli(["describe", "release", `${namespace}/shop`, "-c", "edge"]);
      expect(stdout).toMatch(/Drifted: +yes\n.*Deployment +web +Changed +spec.replicas/s);
      expect(await kubectl(["-n", namespace, "get", "deployment/web", "-o", "jsonpath={.spec.replicas}"])).toBe("0");
    });

    test("a failed revision does not give away the value that Kubernetes refused", async () => {
      const values = { password: PASSWORD, portName: PASSWORD };
      await expect(helm(["upgrade", "shop", CHART, "-n", namespace], values)).rejects.toThrow(PASSWORD);
      const release = await shop();
      expect(release.revisions.map(({ status }) => status)).toEqual(["deployed", "failed"]);
      expect(release.description).toContain("********");
      expect(release.drift).toContainEqual(expect.objectContaining({ kind: "Service", state: "Unknown" }));
      expect(JSON.stringify(release)).not.toContain(PASSWORD);
    });

    test("a misspelt release, a missing kubeconfig and a dead cluster each say so", async () => {
      const misspelt = await service.call("GET", `/clusters/edge/releases/${namespace}/shob`);
      expect(misspelt.body).toMatchObject({ status: 404, detail: expect.stringContaining('Did you mean "shop"?') });
      await service.client.apply([{ kind: "Cluster", metadata: { name: "bare" } }]);
      expect((await service.call("GET", "/clusters/bare/releases")).body.code).toBe("NoKubeconfig");
      await current().addCluster("dead", admin.replace(":6443", ":6444"));
      const dead = await service.cli(["get", "namespaces", "-c", "dead"]);
      expect(dead).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*Cluster "dead".*ECONNREFUSED/) });
    });

    test("validating makes a namespace only on request", async () => {
      const made = `${namespace}-made`;
      onTestFinished(() => deleteNamespace(made));
      const refused = await service.cli(["validate", "edge", "--in", made]);
      expect(refused).toMatchObject({ code: 1, stdout: expect.stringMatching(/FAILED +namespace +There is no/) });
      expect(await service.cli(["validate", "edge", "--in", made, "--create"])).toMatchObject({ code: 0 });
      expect(await kubectl(["get", "namespace", made, "-o", "name"])).toContain(made);
    });

    test("validating tells a bad kubeconfig, certificate, login and role apart", async () => {
      const verbs = ["get", "list", "watch", "create", "update", "patch"];
      const cases = [
        [admin.replace(/\{token: .*?\}/, "{exec: {command: id}}"), "kubeconfig", /exec/],
        [admin.replace(/, certificate-authority-data: [^}]*/, ""), "connection", /certificate/],
        [admin.replace(/token: "\w+"/, 'token: "wrong"'), "connection", /401/],
        [
          await kubeconfigWith(namespace, [{ apiGroups: ["", "apps"], resources: ["*"], verbs }]),
          "permissions",
          /may not delete secrets, delete configmaps, delete services, delete deployments\.$/,
        ],
      ] as const;
      for (const [config, name, message] of cases) {
        await current().addCluster("doubtful", config);
        const { valid, checks } = await service.client.clusters.validate("doubtful", { namespace });
        expect(checks.filter(({ passed }) => !passed)).toMatchObject([
          { name, message: expect.stringMatching(message) },
        ]);
        expect(valid).toBe(false);
      }
    });
  });
}
