import { cpSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { pathOf, placeOf } from "../../src/admin/transfer/layout.ts";
import { PORTABLE_KINDS } from "../../src/admin/transfer/portable.ts";
import { ROUTES } from "../../src/api/routes/table.ts";
import { keepCredentials } from "../../src/clusters/kept/credentials.ts";
import { keepPrecheck } from "../../src/clusters/kept/precheck.ts";
import { keepKubeconfig } from "../../src/clusters/kubeconfig/kept.ts";
import { Cipher } from "../../src/platform/secrets/cipher.ts";
import { Store } from "../../src/store/store.ts";
import { artifactObjectsIn } from "../support/archived-logs.ts";
import { eventually } from "../support/beacon.ts";
import { folderOf } from "../support/folder.ts";
import { metricOf } from "../support/metrics.ts";
import { type Rig, shell, socketIn, startRig } from "../support/rig.ts";

const LONG_NAME = `${"long.".repeat(50)}end`;
const INVENTORY = "# Mine\r\n[etcd]\r\nnode1 ansible_host=192.0.2.1 ansible_password=hunter2.inventory\r\n";
const HOST_KEY = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${"A".repeat(43)}`;
const KUBECONFIG = JSON.stringify({
  "current-context": "it",
  contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
  clusters: [{ name: "it", cluster: { server: "https://127.0.0.1:1" } }],
  users: [{ name: "it", user: { token: "hunter2.token" } }],
});
const EDGE = {
  inventory: INVENTORY,
  inventoryFiles: { "group_vars/all.yml": "tier: edge\n" },
  vars: { db_password: "hunter2.vars", odd: ["on", "1.30", 1e21, "a\tb", " \n"] },
  sshAuthRef: { name: "key" },
};
const scratch = mkdtempSync(join(tmpdir(), "clusterops-export-"));
const [folder, ledger] = [join(scratch, "fleet"), join(scratch, "ledger")];
const noting = (word: string, rest = "") => shell(`echo ${word} >> ${ledger}\n${rest}`, { cluster: "edge" });
const SPECS = {
  pruned: noting(
    "pruned",
    `cd "$ARTIFACTS_DIR"; head -c 4200000 /dev/urandom >etcd.db; printf 'hunter%s.artifact' 2 >key`,
  ),
  failed: noting(
    "failed",
    'seq 170000; grep -c "hunter[2].inv" "$CONF_DIR/hosts.ini"; wc -c < "$AUTH_DIR/ssh-privatekey"; exit 3',
  ),
  passed: noting("passed", "echo é"),
};

let source: Rig;
let target: Rig;
let exported: Awaited<ReturnType<Rig["service"]["cli"]>>;
const keyFile = () => join(source.service.dataDir, "encryption-key");
const importing = (path: string, ...more: string[]) =>
  target.service.cli(["import", path, "--key-file", keyFile(), ...more]);
const filesIn = (path: string) =>
  readdirSync(path, { recursive: true, encoding: "utf8" }).filter((name) => statSync(join(path, name)).isFile());

const objectsOf = (rig: Rig) => artifactObjectsIn(join(rig.service.dataDir, "logs"));
/** A file of the export's only set of artifacts. */
const ofSet = (name: string) => filesIn(folder).find((path) => path.endsWith(`/${name}`)) ?? expect.unreachable();

/** A copy of the export with one file changed. */
function edited(path: string, change: (text: string) => string) {
  const copy = folderOf({});
  cpSync(folder, copy, { recursive: true });
  writeFileSync(join(copy, path), change(readFileSync(join(copy, path), "utf8")));
  return copy;
}

async function everything(rig: Rig) {
  const lists = await Promise.all(PORTABLE_KINDS.map(({ kind }) => rig.call("GET", `/${kind.plural}`)));
  const text = JSON.stringify(
    lists.flatMap(({ body }) => body.items),
    (key, value) => (key === "resourceVersion" ? undefined : value),
  );
  return (JSON.parse(text) as { metadata: { name: string } }[]).filter(
    ({ metadata }) => !metadata.name.startsWith("waiting"),
  );
}

/** What playbooks would leave, stored as their reports store it. */
async function keepForEdge() {
  const redis = new Redis({ path: socketIn(source.service.dataDir) });
  const store = await Store.open({ redis, cipher: new Cipher(readFileSync(keyFile(), "utf8").trim()), replicas: 0 });
  const [edge, operation] = [{ namespace: "default", name: "edge" }, "passed"];
  await store.transact(async (tx) => {
    await keepKubeconfig({ store, tx }, edge, { text: KUBECONFIG, operation });
    await keepCredentials(tx, edge, { files: { "join.creds": "hunter2.join" }, operation, onlyAdds: false });
    await keepPrecheck(tx, edge, { hosts: [{ name: "node1", problems: [] }], operation });
  });
  redis.disconnect();
}

beforeAll(async () => {
  [source, target] = await Promise.all([startRig("local", ["--retention", "2"]), startRig("local")]);
  await source.apply(
    { kind: "Secret", metadata: { name: "key" }, stringData: { "ssh-privatekey": "hunter2.key" } },
    { kind: "ConfigMap", metadata: { name: LONG_NAME, namespace: "team" }, data: { "hosts.yml": "a: {hosts: {b: }}" } },
    { kind: "Cluster", metadata: { name: "edge", labels: { tier: "edge" } }, spec: EDGE },
    { kind: "Cluster", metadata: { name: "waiting", labels: { tier: "late" } }, spec: { paused: true } },
    {
      kind: "Manifest",
      metadata: { name: "mirrored" },
      spec: { localService: { imageRepoAuth: [{ userName: "puller", passwordBase64: "hunter2.registry" }] } },
      status: { localAvailable: { kubesprayImage: "registry.example/spray-job:v1" } },
    },
    { kind: "LocalArtifactSet", metadata: { name: "held" }, spec: { items: [{ name: "kube" }] } },
    {
      kind: "Notifier",
      metadata: { name: "pager" },
      spec: { type: "slack", secretRef: { name: "key" }, events: ["operation.lost"] },
    },
  );
  await source.service.client.clusters.pinHostKey("edge", "node1", { key: HOST_KEY });
  for (const [name, spec] of Object.entries(SPECS)) await source.run(name, spec);
  await source.submit("waiting", { ...noting("waiting"), cluster: "waiting" });
  const work = noting("unasked");
  await source.apply(
    {
      kind: "Automation",
      metadata: { name: "waiting-daily" },
      spec: {
        eventSources: [{ name: "daily", calendar: { interval: "24h" } }],
        templates: [{ name: "note", operation: work }],
        triggers: [{ eventSource: "daily", template: "note" }],
      },
    },
    {
      kind: "Rollout",
      metadata: { name: "waiting-fleet" },
      spec: { clusterSelector: "tier=late", operation: { ...work, cluster: undefined } },
    },
  );
  await keepForEdge();
  await Promise.all([source.log("failed"), source.log("passed")]);
  await eventually(async () => expect((await source.call("GET", "/operations/pruned")).body.code).toBe("Pruned"));
  exported = await source.service.cli(["export", folder]);
});
afterAll(async () => {
  await Promise.all([source.stop(), target.stop()]);
  rmSync(scratch, { recursive: true, force: true });
});

describe("an export", () => {
  it("is a readable file for each object, with no secret", () => {
    expect(exported).toMatchObject({ code: 0, stderr: expect.stringContaining('"waiting" was Queued at the export') });
    const names = filesIn(folder);
    expect(
      names
        .filter((name) => name.includes("/operations/"))
        .map((name) => basename(name))
        .toSorted(),
    ).toEqual([
      "failed.attempt-1.log",
      "failed.yaml",
      "passed.attempt-1.log",
      "passed.yaml",
      "pruned.yaml",
      "waiting.yaml",
    ]);
    expect(parse(readFileSync(join(folder, "namespaces/default/clusters/edge.yaml"), "utf8"))).toMatchObject({
      kind: "Cluster",
      spec: { inventory: INVENTORY.replace("hunter2.inventory", "********") },
    });
    const secrets = ["hunter2.", btoa("hunter2.key"), readFileSync(keyFile(), "utf8").trim()];
    const leaking = names.filter((name) =>
      secrets.some((secret) => readFileSync(join(folder, name), "utf8").includes(secret)),
    );
    expect(leaking).toEqual([]);
  });

  it("holds every kind that the API serves, but tokens", () => {
    const served = ROUTES.flatMap(
      ({ method, path }) => (method === "get" && /^\/(\w+)\/\{name\}$/.exec(path)?.[1]) || [],
    );
    expect([...PORTABLE_KINDS.map(({ kind }) => kind.plural), "tokens"].toSorted()).toEqual(served.toSorted());
  });

  it("has a path for any name", () => {
    for (const name of ["a", "a.attempt-1.log", "a.yaml", LONG_NAME, "a".repeat(201)]) {
      const owner = { plural: "operations", id: { namespace: "n", name } };
      for (const place of [
        { ...owner, type: "object" },
        { ...owner, type: "log", attempt: 2, ending: "log" },
      ] as const) {
        expect(placeOf(pathOf(place))).toEqual(place);
      }
    }
    expect(placeOf("namespaces/../clusters/a.yaml")).toBeUndefined();
  });

  it("replaces only an earlier export, and only when told to", async () => {
    const again = edited("namespaces/default/clusters/edge.yaml", () => "stale");
    const refusals = [again, folderOf({ "notes.txt": "" })].map((path) => source.service.cli(["export", path]));
    expect((await Promise.all(refusals)).map(({ stderr }) => stderr)).toEqual([
      expect.stringContaining("Add --force"),
      expect.stringContaining("holds other files"),
    ]);
    await source.service.cli(["export", again, "--force"]);
    expect(filesIn(again)).toEqual(filesIn(folder));
    expect(readFileSync(join(again, "namespaces/default/clusters/edge.yaml"), "utf8")).toMatch(/^apiVersion/);
  });

  it("names an artifact that cannot be read, and can leave artifacts out", async () => {
    const [object, copy] = [join(source.service.dataDir, "logs", objectsOf(source)[0] ?? ""), folderOf({})];
    renameSync(object, `${object}.away`);
    const failed = await source.service.cli(["export", copy]);
    renameSync(`${object}.away`, object);
    expect(failed.stderr).toMatch(/is not in the archive.*"default\/pruned".*--without-artifacts/);
    expect([failed.code === 0, filesIn(copy)]).toEqual([false, []]);
    await source.service.cli(["export", copy, "--without-artifacts"]);
    expect(filesIn(copy)).toEqual(filesIn(folder).filter((name) => !name.startsWith("artifact-sets/")));
  });
});

describe("importing it", () => {
  it("stores nothing without the key, or with a file that is faulty", async () => {
    const cluster = "namespaces/default/clusters/edge.yaml";
    const renamed = edited(cluster, (text) => text);
    renameSync(join(renamed, cluster), join(renamed, cluster.replace("edge", "other")));
    const incomplete = edited(cluster, (text) => text);
    rmSync(join(incomplete, ofSet("part-1.sealed")));
    const results = await Promise.all([
      target.service.cli(["import", folder]),
      importing(renamed),
      importing(edited(cluster, (text) => text.replace("spec:\n", "spec:\n  pause: true\n"))),
      importing(edited("namespaces/default/operations/failed.yaml", (text) => text.replace("Failed", "Succeeded"))),
      importing(edited(ofSet("part-1.sealed"), (text) => text.slice(0, -9))),
      importing(incomplete),
    ]);
    expect(results.map(({ stderr }) => stderr)).toEqual([
      expect.stringContaining("Give that key with --key-file"),
      expect.stringMatching(/other.yaml: Its sealed part does not open/),
      expect.stringMatching(/edge.yaml:\d+: spec.pause: is not a field. Did you mean "paused"/),
      expect.stringMatching(/failed.yaml: This ClusterOperation was edited/),
      expect.stringMatching(/part-1.sealed: This part of an artifact is damaged/),
      expect.stringMatching(/part-1.sealed is missing/),
    ]);
    expect(await everything(target)).toEqual([]);
  });

  it("is refused by a service that has objects of its own, and under a namespace's path", async () => {
    await target.configMap("own", {});
    expect((await importing(folder)).stderr).toContain("This service has configmaps of its own");
    await target.call("DELETE", "/configmaps/own");
    expect((await source.call("GET", "/namespaces/team/export")).status).toBe(404);
  });

  it("gives the same objects and logs, even when it is begun twice, and runs nothing", async () => {
    const half = edited("export.yaml", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`);
    for (const name of filesIn(half).filter((each) => /passed|frozen|files\.yaml/.test(each))) rmSync(join(half, name));
    expect((await importing(half)).stderr).toContain("The export had 4 operations, and the folder has 3");

    // The first part arrives twice, and nothing can skip the second.
    const send = (name: string) => {
      const textOf = (path: string) => readFileSync(join(folder, path), "utf8");
      const files = [{ path: ofSet(name), text: textOf(ofSet(name)) }];
      const keys = [readFileSync(keyFile(), "utf8").trim()];
      return target.service.client.transfer.import({ manifest: textOf("export.yaml"), keys, files });
    };
    const loose = () => metricOf(target.service.url, "clusterops_artifact_sets_loose", undefined, target.service.token);
    await expect(send("part-1.sealed")).rejects.toThrow("Part 0 of these artifacts has not arrived");
    await send("part-0.sealed");
    await expect(send("files.yaml")).rejects.toThrow("Part 1 of these artifacts has not arrived");
    expect(await loose()).toBe(1);
    expect((await importing(folder)).stdout).toMatch(/^2 objects created, and \d+ that were already there/);

    const objects = objectsOf(target);
    expect((await importing(folder)).stdout).toMatch(/^0 objects created/);
    expect([objects.length, objectsOf(target), await loose()]).toEqual([2, objects, 0]);
    expect(objects.filter((name) => objectsOf(source).includes(name))).toEqual([]);
    expect(await target.artifacts("pruned")).toEqual(await source.artifacts("pruned"));
    for (const path of ["etcd.db", "key"])
      expect((await target.download("pruned", path)).equals(await source.download("pruned", path))).toBe(true);

    expect(await everything(target)).toEqual(await everything(source));
    for (const query of ["", "?tail=3"]) {
      expect((await target.log("failed", query)) === (await source.log("failed", query))).toBe(true);
    }
    expect(await target.service.client.clusters.hostKeys("edge")).toMatchObject([{ keys: [{ key: HOST_KEY }] }]);
    expect(await target.output("passed", "?follow=true")).toBe("é\n");
    expect(await target.status("waiting")).toMatchObject({ phase: "Cancelled", reason: "Exported" });

    expect((await target.call("GET", "/clusters/edge/kubeconfig")).text).toBe(KUBECONFIG);
    const [automation, rollout] = await Promise.all(
      ["/automations/waiting-daily", "/rollouts/waiting-fleet"].map(async (path) => {
        const [there, here] = await Promise.all([source.call("GET", path), target.call("GET", path)]);
        expect(here.body.spec).toEqual(there.body.spec);
        return here.body.status;
      }),
    );
    expect([automation.conditions[0].reason, automation.nextFiring]).toEqual(["Restored", undefined]);
    expect(rollout).toMatchObject({ phase: "Paused", clusters: [{ name: "waiting" }] });

    // Old manifests are known here: by name, pruned or not, and by digest.
    await target.patch("/clusters/waiting", { spec: { paused: false } });
    const named = Object.entries(SPECS).map(([name, spec]) => ({ metadata: { name }, spec }));
    const { items } = (
      await target.call("POST", "/apply?onlyIfChanged=true", { body: [...named, { spec: SPECS.passed }] })
    ).body;
    expect(items.map(({ outcome }: { outcome: string }) => outcome)).toEqual(Array(4).fill("unchanged"));
    expect(readFileSync(ledger, "utf8")).toBe("pruned\nfailed\npassed\n");
  });

  it("lets a person retry with the frozen inputs, and knows what came later", async () => {
    expect((await target.call("POST", "/operations/failed/retry")).body.code).toBe("Superseded");
    await target.retry("failed", { allowSuperseded: true });
    expect(await target.ended("failed")).toMatchObject({ attempt: 2, exitCode: 3 });
    expect(await target.output("failed", "?tail=3")).toBe("1\n12\n");
    expect(readFileSync(ledger, "utf8")).toBe("pruned\nfailed\npassed\nfailed\n");
  });

  it("leaves nothing of a cluster once that is deleted, and takes an edit with the secrets behind its masks", async () => {
    await Promise.all(["edge", "waiting"].map((name) => target.call("DELETE", `/clusters/${name}`)));
    const left = [...(await target.dump()).keys()];
    expect(
      left.filter(
        (key) =>
          /:(?:text|log|log-state|log-at|findings|host-users):|default\/edge/.test(key) && !key.includes(":queue:"),
      ),
    ).toEqual([]);

    await importing(edited("namespaces/default/clusters/edge.yaml", (text) => text.replace("192.0.2.1", "192.0.2.9")));
    const spec = { ...EDGE, inventory: INVENTORY.replace("192.0.2.1", "192.0.2.9") };
    const { items } = await target.apply({
      kind: "Cluster",
      metadata: { name: "edge", labels: { tier: "edge" } },
      spec,
    });
    expect(items[0].outcome).toBe("unchanged");
  });
});
