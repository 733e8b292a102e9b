import { dirname } from "node:path";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { type ApplyOptions, Client } from "../../src/client/index.ts";
import { issue } from "../access/team.ts";
import type { Workbench } from "./workbench.ts";

const labels = { repo: "fleet" };
const PRUNE = { prune: true, labelSelector: "repo=fleet" };

function labelled(kind: string, name: string, rest: object = {}, namespace?: string): object {
  return { kind, metadata: { name, namespace, labels }, ...rest };
}

const KEPT = labelled("ConfigMap", "kept");

function shell(name: string, cluster: string, spec: object = {}): object {
  return labelled("ClusterOperation", name, { spec: { cluster, actionType: "shell", action: "true", ...spec } });
}

function automation(cluster: string): object {
  const spec = {
    eventSources: [{ name: "never", calendar: { interval: "8760h" } }],
    templates: [{ name: "job", operation: { cluster, actionType: "shell", action: "true" } }],
    triggers: [{ eventSource: "never", template: "job" }],
  };
  return labelled("Automation", "yearly", { spec });
}

async function pruned(client: Client, documents: object[], options: ApplyOptions = {}): Promise<string[]> {
  const { items } = await client.apply(documents, { ...PRUNE, ...options });
  return items.flatMap(({ kind, name, outcome }) => (outcome === "pruned" ? `${kind}/${name}` : []));
}

function inUse(...patterns: RegExp[]): object {
  return {
    status: 409,
    code: "InUse",
    errors: patterns.map((pattern) => ({ message: expect.stringMatching(pattern) })),
  };
}

export function prune(bench: Workbench): void {
  const clientIn = (namespace: string): Client => bench.service.client.inNamespace(namespace);

  describe("apply with prune", () => {
    it("deletes each kind of definition that has left the documents, and audits it", async () => {
      const client = clientIn("prune-all");
      await client.apply([
        KEPT,
        labelled("ConfigMap", "hosts", { data: { "hosts.yml": "node1\n" } }),
        labelled("Secret", "hook"),
        labelled("Cluster", "edge", { spec: { hostsConfRef: { name: "hosts" } } }),
        labelled("Notifier", "chat", { spec: { type: "slack", secretRef: { name: "hook" }, events: ["change.*"] } }),
        labelled("Manifest", "offer", { spec: {} }),
        labelled("LocalArtifactSet", "held", { spec: {} }),
        automation("edge"),
      ]);
      const all =
        "Automation/yearly LocalArtifactSet/held Manifest/offer Notifier/chat Cluster/edge Secret/hook ConfigMap/hosts".split(
          " ",
        );
      expect(await pruned(client, [KEPT], { dryRun: true })).toEqual(all);
      expect(await pruned(client, [KEPT])).toEqual(all);
      const { automations, localArtifactSets, manifests, notifiers, clusters, secrets, configMaps } = client;
      const left = await Promise.all(
        [automations, localArtifactSets, manifests, notifiers, clusters, secrets, configMaps].map((kind) =>
          kind.list(),
        ),
      );
      expect(left.flatMap(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual(["kept"]);
      await expect
        .poll(() => client.audit({ resource: "clusters/edge" }))
        .toMatchObject([{ detail: "pruned" }, { detail: "created" }]);
    });

    it("leaves operations, what no apply labelled, and namespaces that the request does not name", async () => {
      const [client, edge] = [clientIn("prune-scope"), labelled("Cluster", "edge")];
      const other = { kind: "ConfigMap", metadata: { name: "relabelled" }, data: { a: "b" } };
      await client.apply([edge, shell("once", "edge"), other, labelled("ConfigMap", "far", {}, "prune-far")]);
      await client.apply([labelled("ConfigMap", "imported")], { track: false });
      await client.configMaps.create({ metadata: { name: "posted", labels } });
      await client.configMaps.patch("relabelled", { metadata: { labels } });
      expect(await pruned(client, [edge])).toEqual([]);

      const { secret } = await issue(bench.service, { role: "admin", namespaces: ["prune-scope"] });
      const local = new Client({ url: bench.service.url, token: secret, namespace: "prune-scope" });
      await expect(pruned(local, [edge], { pruneNamespaces: ["prune-far"] })).rejects.toMatchObject({ status: 403 });
      expect(await pruned(client, [edge], { pruneNamespaces: ["prune-far"] })).toEqual(["ConfigMap/far"]);
    });

    it.for([
      [{ prune: true }, "must name a label"],
      [{ prune: true, labelSelector: "repo!=other" }, "must name a label"],
      [{ prune: true, labelSelector: "repo=other" }, "matches no definition"],
      [{ labelSelector: "repo=fleet" }, "needs prune"],
    ] as const)("refuses %j", async ([options, message]) => {
      const refused = { status: 422, detail: expect.stringContaining(message) };
      await expect(clientIn("prune-refused").apply([KEPT], options)).rejects.toMatchObject(refused);
    });

    it("stores nothing if what stays still uses a definition, as the documents leave it", async () => {
      const client = clientIn("prune-used");
      const hosts = (name: string): object => labelled("ConfigMap", name, { data: { "hosts.yml": "node1\n" } });
      const using = (name: string): object =>
        labelled("Cluster", "edge", { spec: { hostsConfRef: { name }, paused: true } });
      const script = labelled("ConfigMap", "script", { data: { "a.sh": "true" } });
      await client.apply([hosts("old"), script, using("old"), automation("edge")]);

      await expect(pruned(client, [KEPT, script, using("old")])).rejects.toMatchObject(
        inUse(/"old".*used by Cluster "edge"/),
      );
      await expect(pruned(client, [KEPT, script, hosts("old"), automation("edge")])).rejects.toMatchObject(
        inUse(/"edge".*used by Automation "yearly"/),
      );
      const scripted = shell("queued", "edge", {
        action: "a.sh",
        actionSource: "configmap",
        actionSourceRef: { name: "script" },
      });
      const moved = [hosts("new"), using("new")];
      await expect(pruned(client, [...moved, scripted])).rejects.toMatchObject(
        inUse(/"script".*used by ClusterOperation "queued"/),
      );
      await expect(client.configMaps.get("kept")).rejects.toMatchObject({ status: 404 });

      expect(await pruned(client, [...moved, script, scripted])).toEqual(["Automation/yearly", "ConfigMap/old"]);
      await expect(pruned(client, moved)).rejects.toMatchObject(inUse(/"script" is needed by unfinished operations/));
      await expect(pruned(client, [hosts("new"), script], { pruneClusters: true })).rejects.toMatchObject(
        inUse(/"edge" has unfinished operations/),
      );
      await client.operations.cancel("queued");
    });

    it("deletes a cluster's history only with --prune-clusters, as the plan says", async () => {
      const client = clientIn("prune-history");
      await client.apply([KEPT, labelled("Cluster", "edge"), shell("ran", "edge")]);
      await client.operations.wait("ran");
      await expect(pruned(client, [KEPT, shell("ran", "edge")], { pruneClusters: true })).rejects.toMatchObject(
        inUse(/used by ClusterOperation "ran"/),
      );

      const file = bench.write("history.yml", stringify(KEPT));
      const flags = "-n prune-history --prune -l repo=fleet";
      const [planned, refused] = await Promise.all([
        bench.cli(`plan ${flags} -f`, file),
        bench.cli(`apply ${flags} -f`, file),
      ]);
      const why = /would delete for good: its operation .* add --prune-clusters/;
      expect(planned).toMatchObject({ code: 1, stdout: expect.stringMatching(why) });
      expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(why) });
      const done = await bench.cli(`apply ${flags} --prune-clusters -f`, file);
      expect(done).toMatchObject({ code: 0, stdout: "configmap/kept unchanged\ncluster/edge pruned\n" });
      expect(await client.operations.listAll()).toEqual([]);
    });

    it("refuses to prune without a selector, beside an empty file, or past a folder that it does not read", async () => {
      const top = bench.write("partial/top.yml", stringify(KEPT));
      const nested = bench.write("partial/down/empty.yml", "# Rendering failed.\n---\n");
      const answers = await Promise.all([
        bench.cli("apply --prune -f", top),
        bench.cli("apply --prune -l repo=fleet -f", dirname(top)),
        bench.cli("apply --prune -l repo=fleet -R -f", dirname(top)),
      ]);
      expect(answers).toMatchObject(
        ["--prune needs a selector", `${nested} would not be read`, `${nested} holds no document`].map((text) => ({
          code: 1,
          stderr: expect.stringContaining(text),
        })),
      );
    });
  });
}
