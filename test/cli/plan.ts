import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { planInMarkdown } from "../../src/cli/plan/markdown.ts";
import { type AppliedItem, Client, type TokenRequest } from "../../src/client/index.ts";
import { issue } from "../access/team.ts";
import type { Workbench } from "./workbench.ts";

const [OLD, NEW] = ["old-s3cret-value", "new-s3cret-value"];

const GITOPS_ANNOTATIONS = {
  "argocd.argoproj.io/sync-wave": "1",
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
  "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ password: NEW }),
};

function inventory(workers: string[], password = OLD): string {
  const groups = `[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\n${workers.join("\n")}\n`;
  return `${groups}[all:vars]\nansible_password=${password}\n`;
}

function cluster(name: string, spec: object): object {
  return { apiVersion: "clusterops.io/v1", kind: "Cluster", metadata: { name }, spec };
}

function patchesOf({ diff = [] }: Partial<AppliedItem> = {}): Record<string, string> {
  return Object.fromEntries(diff.map(({ path, patch, note = "" }) => [path, patch + note]));
}

export function plan(bench: Workbench): void {
  const clientIn = (namespace: string): Client => bench.service.client.inNamespace(namespace);
  const dryRun = async (client: Client, documents: object[]): Promise<AppliedItem[]> => {
    const { items } = await client.apply(documents, { dryRun: true });
    expect(JSON.stringify(items)).not.toMatch(/s3cret|\*{8}\w/);
    return items;
  };
  const holder = async (spec: TokenRequest["spec"], namespace: string): Promise<Client> =>
    new Client({ url: bench.service.url, token: (await issue(bench.service, spec)).secret, namespace });
  const planOf = (documents: object[], flags: string) =>
    bench.service.cli(`plan -f - ${flags}`.split(" "), {
      input: documents.map((each) => stringify(each)).join("---\n"),
    });

  describe("a dry run of an apply", () => {
    it("diffs every kind of definition, and shows that a secret changed but not its value", async () => {
      const documents = (secret: string, n: number): object[] => [
        cluster("edge", { inventory: inventory([`w${n}`], secret), vars: { db_password: secret, replicas: n } }),
        {
          kind: "ConfigMap",
          metadata: { name: "files" },
          data: { "a.yml": `n: ${n}\n`, same: "x" },
          binaryData: { b: btoa(secret) },
        },
        { kind: "Secret", metadata: { name: "login" }, stringData: { changed: secret, same: OLD } },
        {
          kind: "Notifier",
          metadata: { name: "chat" },
          spec: { type: "slack", secretRef: { name: "login" }, events: [n === 1 ? "rollout.*" : "change.*"] },
        },
        {
          kind: "Manifest",
          metadata: { name: "offer" },
          spec: {
            kubeanVersion: `v0.${n}.0`,
            localService: { imageRepoAuth: [{ userName: "u", passwordBase64: secret }] },
          },
        },
        { kind: "LocalArtifactSet", metadata: { name: "held", labels: { n: String(n) } }, spec: {} },
        {
          kind: "Automation",
          metadata: { name: "nightly" },
          spec: {
            paused: true,
            eventSources: [{ name: "night", calendar: { schedule: "0 2 * * *" } }],
            templates: [
              {
                name: "job",
                operation: { cluster: "edge", actionType: "shell", action: "true", vars: { api_token: secret } },
              },
            ],
            triggers: [{ eventSource: "night", template: "job" }],
          },
        },
      ];
      const client = clientIn("diffs");
      expect((await dryRun(client, documents(OLD, 1))).map(patchesOf)[2]).toMatchObject({
        "data.same": "@@ -0,0 +1,1 @@\n+********\n",
      });
      expect((await client.apply(documents(OLD, 1))).items.flatMap(({ diff }) => diff ?? [])).toEqual([]);
      expect((await dryRun(client, documents(OLD, 1))).flatMap(({ diff }) => diff ?? [])).toEqual([]);

      expect((await dryRun(client, documents(NEW, 2))).map(patchesOf)).toEqual([
        {
          "spec.inventory": expect.stringMatching(
            /^-w1\n\+w2\n.*^-ansible_password=\*{8}\n\+ansible_password=\*{8}\nA secret changed\.$/ms,
          ),
          "spec.vars": expect.stringMatching(/-replicas: 1\n.*\+replicas: 2\nA secret changed\.$/s),
        },
        { 'data["a.yml"]': "@@ -1,1 +1,1 @@\n-n: 1\n+n: 2\n", "binaryData.b": "Binary data changed." },
        { "data.changed": "@@ -1,1 +1,1 @@\n-********\n+********\nA secret changed." },
        { "spec.events": expect.stringContaining("-- rollout.*\n+- change.*") },
        { spec: expect.stringMatching(/\+kubeanVersion: v0\.2\.0.*A secret changed\.$/s) },
        { "metadata.labels": expect.stringMatching(/^\+.*"2"/m) },
        { "spec.templates": expect.stringMatching(/^\+ +api_token: "\*{8}".*A secret changed\.$/ms) },
      ]);
    });

    it("masks what only one side calls secret, or only a cluster that uses the ConfigMap", async () => {
      const client = clientIn("marks");
      const shared = (value: string): object => ({
        kind: "ConfigMap",
        metadata: { name: "vars" },
        data: { "group_vars.yml": `licence: ${value}\n` },
      });
      const user = cluster("user", { varsConfRef: { name: "vars" }, secretVars: ["licence"] });
      await client.apply([
        cluster("was", { vars: { licence: OLD }, secretVars: ["licence"] }),
        cluster("will", { vars: { licence: OLD } }),
        shared(OLD),
        user,
      ]);
      const items = await dryRun(client, [
        cluster("was", { vars: { licence: NEW } }),
        cluster("will", {
          vars: { licence: NEW },
          secretVars: ["licence"],
          inventoryFiles: { "credentials/key": NEW },
        }),
        shared(NEW),
      ]);
      expect(items.map((item) => item.diff?.some(({ note }) => note === "A secret changed."))).toEqual([
        true,
        true,
        true,
      ]);
      expect(patchesOf(items[1])["spec.inventoryFiles"]).toContain("credentials/");
    });

    it("plans the clusters of a changed ConfigMap or Secret, as far as the caller may see them", async () => {
      const hosts = (workers: string[]): object => ({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "hosts" },
        data: { "hosts.yml": inventory(workers), "notes.txt": "admins only" },
      });
      const login = (value: string): object => ({
        kind: "Secret",
        metadata: { name: "login" },
        stringData: { licence: value },
      });
      const kubean = (name: string, namespace: string, spec = {}): object => ({
        apiVersion: "kubean.io/v1alpha1",
        kind: "Cluster",
        metadata: { name, namespace, annotations: GITOPS_ANNOTATIONS },
        spec: { hostsConfRef: { namespace: "shared", name: "hosts" }, ...spec },
      });
      const [admin, near] = [
        clientIn("shared"),
        kubean("near", "shared", { varsFrom: [{ secretRef: { name: "login" } }] }),
      ];
      await admin.apply([hosts(["w1"]), login(OLD), near, kubean("far", "elsewhere")]);

      const [source, own] = await dryRun(admin, [hosts(["w1", "w2"]), near]);
      expect(source?.nextChanges).toMatchObject([{ namespace: "elsewhere", cluster: "far" }]);
      expect(own).toMatchObject({
        outcome: "unchanged",
        nextChanges: [{ outcome: "created", follows: false, startsByItself: false }],
      });
      expect(own?.nextChanges?.[0]?.plan?.stages.at(-1)).toMatchObject({ type: "Install", hosts: ["cp1", "w1", "w2"] });
      expect((await dryRun(admin, [login(NEW)]))[0]?.nextChanges).toMatchObject([{ cluster: "near" }]);

      const editor = await holder({ role: "operator", namespaces: ["shared"], grants: ["inventory"] }, "shared");
      const seen = await dryRun(editor, [hosts(["w1", "w2"])]);
      expect(seen).toMatchObject([
        { nextChanges: [{ cluster: "near" }], warnings: [expect.stringContaining("cannot read")] },
      ]);
      expect(JSON.stringify(seen)).not.toMatch(/"far"|elsewhere|admins only/);
    });

    it("says whether a change would start by itself, and does not fail for a cluster that has none", async () => {
      const items = await dryRun(clientIn("next"), [
        cluster("follows", { inventory: inventory(["w1"]), follow: true }),
        cluster("paused", { inventory: inventory(["w1"]), follow: true, paused: true }),
        cluster("bare", {}),
        cluster("plain", { inventory: "node1\n" }),
        cluster("early", { hostsConfRef: { name: "not-yet" } }),
      ]);
      expect(items.flatMap(({ nextChanges }) => nextChanges)).toMatchObject([
        { outcome: "created", follows: true, startsByItself: true },
        { outcome: "created", follows: true, startsByItself: false, message: "The cluster is paused." },
        { outcome: "unplanned" },
        { outcome: "unplanned" },
        { outcome: "unplanned", message: expect.stringContaining("not-yet") },
      ]);
    });
  });

  describe("plan -f on a cluster", () => {
    it("exits 0 unless --exit-code asks it to tell no change, a change and a blocked one apart", async () => {
      const stored = cluster("edge", { inventory: inventory(["w1"]) });
      const grown = cluster("edge", { inventory: inventory(["w1", "w2"]) });
      const even = cluster("edge", { inventory: inventory(["w1"]).replace("[etcd]\n", "[etcd]\nw1\n") });
      await clientIn("codes").apply([stored]);
      const [same, changed, blocked, lenient] = await Promise.all([
        planOf([stored], "-n codes --exit-code"),
        planOf([grown], "-n codes --exit-code"),
        planOf([even], "-n codes --exit-code -o json"),
        planOf([even], "-n codes"),
      ]);
      expect(same).toMatchObject({ code: 0, stdout: expect.stringContaining("nothing would change") });
      expect(changed).toMatchObject({ code: 2, stderr: "" });
      expect(changed.stdout).toMatch(
        /^cluster\/edge configured \(dry run\)\n {2}spec\.inventory:\n.*^ {4}\+w2\n.*Change of edge: does not start by itself.*Install on cp1, w1, w2.*^Plan: 1 to configure/ms,
      );
      expect(blocked).toMatchObject({ code: 1, stderr: expect.stringContaining("blocked for edge") });
      expect(JSON.parse(blocked.stdout)).toMatchObject({
        outcome: "blocked",
        items: [{ nextChanges: [{ plan: { errors: [{ code: "EtcdMembersEven" }] } }] }],
      });
      expect(lenient).toMatchObject({ code: 0, stdout: expect.stringContaining("Change of edge: blocked") });
    });

    it("writes Markdown in which a user's text stays text, and writes a refusal too", async () => {
      const path = "a|b`<b>@all.txt";
      await clientIn("comment").apply([
        cluster("edge", { inventory: "node1\n", inventoryFiles: { [path]: "````\n" } }),
      ]);
      const edited = cluster("edge", { inventory: "node1\n", inventoryFiles: { [path]: "````\n# Approved\n" } });
      const [comment, refusal] = await Promise.all([
        planOf([edited], "-n comment -o markdown"),
        planOf([cluster("edge", { pasued: true })], "-o markdown"),
      ]);
      expect(comment.code).toBe(0);
      expect(comment.stdout).toContain("\n`````diff\n@@ -1,1 +1,2 @@\n ````\n+# Approved\n`````\n");
      const row = comment.stdout.split("\n").find((line) => line.startsWith("| `cluster/edge`"));
      expect(row?.split("|")).toHaveLength(7);
      expect(comment.stdout).not.toMatch(/<b>|@all/);
      expect(refusal).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/^## No plan.*```text\n<stdin>:6: .*"paused"/s),
      });
    });

    it("keeps the Markdown of a large plan within a comment's size, with what is blocked first", () => {
      const item = { kind: "ConfigMap", namespace: "default", outcome: "configured" } as const;
      const diff = [{ path: "data.a", patch: "+line\n".repeat(5000) }];
      const many = Array.from({ length: 1000 }, (_, index) => ({ ...item, name: `map-${index}`, diff }));
      const text = planInMarkdown([
        ...many,
        { ...item, name: "last", outcome: "blocked", errors: [{ path: "", message: "In use." }] },
      ]);
      expect(text.length).toBeLessThan(65_536);
      expect(text).toMatch(/^## This is blocked.*In use\..*room for .* of 1001 sections/s);
      expect((text.match(/^```/gm) ?? []).length % 2).toBe(0);
    });
  });
}
