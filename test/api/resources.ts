import { Validator } from "@seriousme/openapi-schema-validator";
import { Redis } from "ioredis";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ROUTES } from "../../src/api/routes/table.ts";
import { type Rig, shell, socketIn } from "../support/rig.ts";

export function resources(current: () => Rig): void {
  let rig: Rig;
  beforeAll(() => {
    rig = current();
  });

  const get = async (path: string) => (await rig.call("GET", path)).body;
  const jsonPatch = (path: string, body: object[]) =>
    rig.call("PATCH", path, { body, headers: { "content-type": "application/json-patch+json" } });
  const names = async (path: string) =>
    (await get(path)).items.map((item: { metadata: { name: string } }) => item.metadata.name);

  describe("access", () => {
    test("it listens on loopback, says how to authenticate, and prints no token", () => {
      expect(rig.service.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
      expect(rig.service.output()).toContain(`$(cat ${rig.service.dataDir}/admin-token)`);
      expect(rig.service.output()).not.toContain(rig.service.token);
    });

    test.each(ROUTES)("$method $path needs the token", async ({ method, path }) => {
      for (const authorization of ["", "Bearer wrong"]) {
        const answer = await rig.call(method.toUpperCase(), path.replace("{name}", "a"), {
          headers: { authorization },
        });
        expect([answer.status, answer.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
      }
    });

    test("the probes and a valid OpenAPI 3.1 document are open", async () => {
      const [health, ready, document] = await Promise.all(
        ["healthz", "readyz", "openapi.json"].map((path) => fetch(`${rig.service.url}/${path}`)),
      );
      expect([health?.status, ready?.status]).toEqual([200, 200]);
      const validator = new Validator();
      const openApi = (await document?.json()) as Record<string, object>;
      expect(await validator.validate(openApi)).toEqual({ valid: true });
      expect(validator.version).toBe("3.1");
      expect(openApi.paths).toHaveProperty(["/api/v1/namespaces/{namespace}/operations/{name}/retry", "post"]);
      expect(openApi.components).toHaveProperty("schemas.OperationSpec.properties.preHook.maxItems", 30);
    });
  });

  describe.each([
    ["clusters", { spec: { vars: { a: 1 } } }, { spec: { vars: { a: 2 } } }],
    ["configmaps", { data: { a: "1" } }, { data: { a: "2" } }],
    ["secrets", { stringData: { a: "1" } }, { stringData: { a: "2" } }],
  ])("%s", (plural, first, second) => {
    test("create, replace, patch and delete", async () => {
      const path = `/namespaces/life/${plural}/one`;
      const created = await rig.call("POST", `/namespaces/life/${plural}`, {
        body: { metadata: { name: "one" }, ...first },
      });
      expect([created.status, created.headers.get("location")]).toEqual([201, `/api/v1${path}`]);
      expect(await get(path)).toEqual(created.body);
      expect((await get(`/${plural}/one`)).status).toBe(404);
      expect((await rig.call("POST", `/namespaces/life/${plural}`, { body: created.body })).body.code).toBe(
        "AlreadyExists",
      );
      expect((await rig.call("PUT", path, { body: created.body })).body).toEqual(created.body);

      const { resourceVersion } = created.body.metadata;
      const replace = () => rig.call("PUT", path, { body: { metadata: { resourceVersion }, ...second } });
      expect((await replace()).body.metadata).toMatchObject({ generation: 2, uid: created.body.metadata.uid });
      expect((await replace()).body).toMatchObject({ status: 409, code: "StaleResourceVersion" });
      expect((await rig.call("PUT", path, { body: { metadata: { name: "two" } } })).status).toBe(422);

      await rig.patch(path, { metadata: { labels: { a: "1", b: "2" } } });
      const patched = await jsonPatch(path, [{ op: "remove", path: "/metadata/labels/a" }]);
      expect([patched.body.metadata.labels, patched.body.metadata.generation]).toEqual([{ b: "2" }, 2]);
      expect(
        (await jsonPatch(path, [{ op: "replace", path: "/metadata/resourceVersion", value: resourceVersion }])).status,
      ).toBe(409);
      expect((await rig.call("PATCH", path, { body: {} })).status).toBe(415);

      expect((await rig.call("DELETE", path)).status).toBe(200);
      expect((await rig.call("DELETE", path)).status).toBe(404);
    });
  });

  test("a protection that could match nothing is refused, beside the cluster's other faults", async () => {
    const pathsFor = async (spec: object) => {
      const { body } = await rig.call("POST", "/clusters", { body: { metadata: { name: "misspelt" }, spec } });
      return body.errors.map(({ path }: { path: string }) => path);
    };
    const protection = { actions: ["purge", "rest"] };
    expect(await pathsFor({ protection })).toEqual(["spec.protection.actions[1]"]);
    expect(await pathsFor({ protection, paused: "maybe" })).toEqual(["spec.paused", "spec.protection.actions[1]"]);
  });

  test("patches that race are all kept", async () => {
    await rig.configMap("raced", {});
    await Promise.all(Array.from({ length: 12 }, (_, key) => rig.patch("/configmaps/raced", { data: { [key]: "x" } })));
    expect(Object.keys((await get("/configmaps/raced")).data)).toHaveLength(12);
  });

  test("a mask that is written back keeps the stored value", async () => {
    const inventory = "all:\n  hosts:\n    a:\n      ansible_password: first-secret # old\n";
    const lastApplied = { "kubectl.kubernetes.io/last-applied-configuration": "third-secret" };
    await rig.apply({
      kind: "Secret",
      metadata: { name: "masks", annotations: lastApplied },
      stringData: { "ssh-privatekey": "third-secret" },
    });
    await rig.cluster("masks", {
      inventory,
      vars: { db: { password: "second-secret" } },
      sshAuthRef: { name: "masks" },
    });
    const [cluster, secret] = [await get("/clusters/masks"), await get("/secrets/masks")];
    expect(JSON.stringify([cluster, secret])).not.toContain("-secret");
    expect(secret.data).toEqual({ "ssh-privatekey": "********" });
    expect(
      (await jsonPatch("/clusters/masks", [{ op: "test", path: "/spec/vars/db/password", value: "second-secret" }]))
        .status,
    ).toBe(409);

    cluster.spec.inventory += "    b:\n";
    cluster.spec.vars.db.port = 5432;
    expect((await rig.call("PUT", "/clusters/masks", { body: cluster })).status).toBe(200);
    await rig.patch("/secrets/masks", { stringData: { more: "x" } });
    await rig.run("masks", {
      cluster: "masks",
      ...shell("cat $CONF_DIR/hosts.yml $CONF_DIR/group_vars.yml $AUTH_DIR/* | tr a-z A-Z"),
    });
    expect(await rig.output("masks")).toBe(
      `${inventory}    b:\ndb:\n  password: "second-secret"\n  port: 5432\nthird-secret\n`.toUpperCase(),
    );
  });

  test("an operation's labels can change, and its spec cannot", async () => {
    await rig.cluster("fixed");
    await rig.run("fixed", {
      cluster: "fixed",
      ...shell("true"),
      extraArgs: "--token=hunter22",
      vars: { password: "hunter22" },
    });
    const { metadata } = await rig.patch("/operations/fixed", {
      metadata: { labels: { ticket: "T-1", clusterName: "other" } },
    });
    expect(metadata.labels).toEqual({ ticket: "T-1", clusterName: "fixed", hasCompleted: "done" });
    const answer = await jsonPatch("/operations/fixed", [{ op: "replace", path: "/spec/action", value: "false" }]);
    expect(answer.body).toMatchObject({ status: 422, errors: [{ path: "spec.action" }] });
  });

  test("what an unfinished operation needs cannot be deleted", async () => {
    await rig.configMap("needed", { "a.sh": "true" });
    await rig.cluster("needy");
    await rig.run("needed", { cluster: "needy", ...shell("true") });
    await rig.patch("/clusters/needy", { spec: { paused: true } });
    await rig.submit("needy", {
      cluster: "needy",
      after: ["needed"],
      ...shell("a.sh", { actionSource: "configmap", actionSourceRef: { name: "needed" } }),
    });
    const paths = ["/configmaps/needed", "/operations/needed", "/clusters/needy"];
    for (const path of paths)
      expect((await rig.call("DELETE", path)).body).toMatchObject({
        status: 409,
        detail: expect.stringContaining("needy"),
      });
    await rig.cancel("needy");
    for (const path of paths) expect((await rig.call("DELETE", path)).status).toBe(200);
  });

  test("lists page, sort and select, in one namespace or in all", async () => {
    const cluster = (namespace: string, name: string, tier: string) => ({
      kind: "Cluster",
      metadata: { namespace, name, labels: { tier, set: "list" } },
      spec: { paused: true },
    });
    await rig.apply(
      cluster("east", "c-2", "edge"),
      cluster("east", "c-3", "core"),
      cluster("east", "c-1", "edge"),
      cluster("west", "d-1", "edge"),
    );
    expect(await names("/clusters?labelSelector=set=list")).toEqual(["d-1", "c-1", "c-3", "c-2"]);
    expect(await names("/namespaces/east/clusters?sortBy=name&ascending=true")).toEqual(["c-1", "c-2", "c-3"]);
    expect(await get("/namespaces/east/clusters?limit=2&page=2")).toMatchObject({
      totalItems: 3,
      items: [{ metadata: { name: "c-2" } }],
    });
    expect(await names("/clusters?labelSelector=set,tier notin (core)&name=-1")).toEqual(["d-1", "c-1"]);

    const operation = (name: string, on: string) => ({
      metadata: { namespace: "east", name },
      spec: { cluster: on, ...shell("true") },
    });
    await rig.apply(operation("o-1", "c-1"), operation("o-2", "c-2"), operation("o-3", "c-3"));
    await rig.call("POST", "/namespaces/east/operations/o-2/cancel");
    expect(await names("/namespaces/east/operations?fieldSelector=status.phase!=Cancelled")).toEqual(["o-3", "o-1"]);
    expect(await names("/operations?labelSelector=clusterName=c-2,hasCompleted=done")).toEqual(["o-2"]);
  });

  test("apply takes documents in any order, and says what happened to each", async () => {
    const documents = (note: string) => [
      {
        kind: "ClusterOperation",
        metadata: { name: "second" },
        spec: { cluster: "any", after: ["first"], ...shell("true") },
      },
      {
        apiVersion: "kubean.io/v1alpha1",
        kind: "ClusterOperation",
        metadata: { name: "first", creationTimestamp: null },
        spec: { cluster: "any", ...shell("true"), preHook: null, backoffLimit: 0 },
        status: {},
      },
      { kind: "Cluster", metadata: { name: "any" } },
      { kind: "ConfigMap", metadata: { name: "any" }, data: { note } },
    ];
    const outcomes = ({ items }: { items: { name: string; outcome: string }[] }) =>
      items.map(({ name, outcome }) => `${name} ${outcome}`);
    const rehearsed = await rig.call("POST", "/apply?dryRun=true", { body: documents("a") });
    expect(rehearsed.body.items[0].plan.commands).toEqual(["true"]);
    const applied = await rig.apply(...documents("a"));
    expect(outcomes(applied)).toEqual(["second created", "first created", "any created", "any created"]);
    expect(applied.items[1].warnings).toEqual([expect.stringContaining("backoffLimit")]);
    expect((await rig.ended("second")).phase).toBe("Succeeded");
    expect(outcomes(await rig.apply(...documents("b")))).toEqual([
      "second unchanged",
      "first unchanged",
      "any unchanged",
      "any configured",
    ]);
  });

  test("a page with large items is whole, and in order", async () => {
    const map = (name: string, size: number) => ({
      kind: "ConfigMap",
      metadata: { namespace: "big", name },
      data: { a: "x".repeat(size) },
    });
    await rig.apply(map("a", 1_000_000), map("b", 1), map("c", 20_000));
    const page = await get("/namespaces/big/configmaps");
    expect(page).toMatchObject({ totalItems: 3, resourceVersion: expect.any(String) });
    expect(page.items.map((item: { data: { a: string } }) => item.data.a.length)).toEqual([20_000, 1, 1_000_000]);
  });

  test("the operations of one apply send a large input to Redis once", async () => {
    const script = "echo 0123456789\n".repeat(65_536);
    const spec = {
      cluster: "shared",
      ...shell("a.sh", { actionSource: "configmap", actionSourceRef: { name: "shared" } }),
    };
    const redis = new Redis({ path: socketIn(rig.service.dataDir) });
    onTestFinished(() => redis.disconnect());
    const received = async () => Number(/total_net_input_bytes:(\d+)/.exec(await redis.info("stats"))?.[1]);
    await Promise.all([rig.cluster("shared", { paused: true }), rig.configMap("shared", { "a.sh": script })]);
    const before = await received();
    await rig.apply(...Array.from({ length: 20 }, (_, index) => ({ metadata: { name: `shared-${index}` }, spec })));
    expect((await received()) - before).toBeLessThan(3 * script.length);
  });
}
