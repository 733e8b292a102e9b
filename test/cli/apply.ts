import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { ApplyResult } from "../../src/client/index.ts";
import type { Workbench } from "./workbench.ts";

function cluster(name: string): string {
  return `kind: Cluster\nmetadata:\n  name: ${name}\nspec:\n  inventory: |\n    node1\n    node2\n`;
}

function operation(name: string, on: string, action: string): string {
  const metadata = name && `metadata: {name: ${name}}\n`;
  return `kind: ClusterOperation\n${metadata}spec:\n  cluster: ${on}\n  actionType: shell\n  action: ${action}\n`;
}

export function apply(bench: Workbench): void {
  describe("apply", () => {
    it("shows the steps as they pass, and then says that nothing ran", async () => {
      const hook = "  preHook: [{actionType: shell, action: echo first}]\n";
      const file = bench.write(
        "steps.yml",
        `${cluster("steps")}---\n${operation("steps", "steps", "echo next")}${hook}`,
      );
      const first = await bench.cli("apply --wait -f", file);
      expect(first).toMatchObject({ code: 0, stderr: "" });
      expect(first.stdout).toMatch(
        /steps created.*preHook echo first: Succeeded.*main echo next: Succeeded.*: Succeeded/s,
      );

      const again = await bench.cli("apply --wait -f", file);
      expect(again.code).toBe(0);
      expect(again.stdout).toMatch(/operation\/steps unchanged\nNothing new ran.*clusterops delete operation steps/s);
    });

    it("names a failure's step, exit code, last lines and retry command, and fails again when unchanged", async () => {
      const file = bench.write("bad.yml", `${cluster("bad")}---\n${operation("bad", "bad", "echo $((6*7)); exit 7")}`);
      const { code, stderr } = await bench.cli("apply --wait -n team -f", file);
      expect(code).toBe(1);
      expect(stderr).toMatch(/main .*exit code 7.*\n +42\n.*clusterops retry bad --wait -n team/s);
      expect((await bench.cli("apply --wait -n team -f", file)).code).toBe(1);
    });

    it("runs an unnamed script again, unless told to only if it has changed", async () => {
      const file = bench.write("unnamed.yml", operation("", await bench.cluster(), "echo once"));
      expect((await bench.cli("apply --wait -f", file)).code).toBe(0);
      expect((await bench.cli("apply --only-if-changed -f", file)).stdout).toMatch(/unchanged.*--force/s);
      expect((await bench.cli("apply -f", file)).stdout).toMatch(/^operation\/\S+ created\n$/);
    });

    it("sends a folder's manifests in byte order, and goes deeper only with -R", async () => {
      for (const [file, name] of Object.entries({ "a.yml": "a", "Z.yaml": "z", "10.yml": "ten", "b/c.yml": "c" })) {
        bench.write(`tree/${file}`, cluster(name).trimEnd());
      }
      bench.write("tree/9.json", JSON.stringify({ kind: "Cluster", metadata: { name: "nine" } }, null, "\t"));
      bench.write("tree/notes.txt", "not: [a manifest");
      bench.write("tree/.hidden.yml", "not: [a manifest");
      const flat = "cluster/ten\ncluster/nine\ncluster/z\ncluster/a\n";
      expect((await bench.cli("apply -o name -f", join(bench.folder, "tree"))).stdout).toBe(flat);
      expect((await bench.cli("apply -o name -R -f", join(bench.folder, "tree"))).stdout).toBe(`${flat}cluster/c\n`);
    });

    it("reads stdin beside a file, and keeps stdout for data with -o", async () => {
      const args = ["apply", "-f", bench.write("piped.yml", cluster("piped")), "-f", "-", "--wait", "-o", "json"];
      const { code, stdout, stderr } = await bench.service.cli(args, { input: operation("piped", "piped", "echo hi") });
      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toMatchObject({ items: [{ kind: "Cluster" }, { status: { phase: "Succeeded" } }] });
      expect(stderr).toContain("piped: Succeeded");
    });

    it("gives every fault as FILE:LINE, and stores nothing", async () => {
      const good = bench.write("faults/1.yml", cluster("faultless").replaceAll("\n", "\r\n"));
      const second = bench.write("faults/2.yml", `${cluster("second")}  pasued: true`);
      const third = bench.write("faults/3.yml", `# A comment\n${operation("third", "faultless", "5")}`);
      const { code, stdout, stderr } = await bench.cli("apply -f", good, "-f", second, "-f", third);
      expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
      expect(stderr).toContain(`${second}:8: Cluster/second: spec.pasued: is not a field. Did you mean "paused"?`);
      expect(stderr).toContain(`${third}:7: ClusterOperation/third: spec.action: must be text`);
      await expect(bench.service.client.clusters.get("faultless")).rejects.toMatchObject({ status: 404 });
    });

    it("blames the file whose quote is never closed", async () => {
      const broken = bench.write("quote/1.yml", 'kind: Cluster\nmetadata:\n  name: "open\n');
      bench.write("quote/2.yml", cluster("after"));
      const { stderr } = await bench.cli("apply -f", join(bench.folder, "quote"));
      expect(stderr).toContain(`${broken}:3: This is not valid YAML`);
    });

    it("reads files as Windows saves them", async () => {
      const text = (name: string): string => `\uFEFF${cluster(name)}  vars: {city: Zürich}\n`.replaceAll("\n", "\r\n");
      bench.write("saved/1.yml", text("utf-8"));
      bench.write("saved/2.yml", Buffer.from(text("utf-16le"), "utf16le"));
      bench.write("saved/3.yml", Buffer.from(text("utf-16be"), "utf16le").swap16());
      expect((await bench.cli("apply -f", join(bench.folder, "saved"))).code).toBe(0);
      for (const name of ["utf-8", "utf-16le", "utf-16be"]) {
        const { spec } = await bench.service.client.clusters.get(name);
        expect(spec).toEqual({ inventory: "node1\nnode2\n", vars: { city: "Zürich" } });
      }
    });

    it("says what is wrong with a path", async () => {
      const latin = bench.write("latin.yml", Buffer.from("kind: Cluster\n# Zürich\n", "latin1"));
      expect((await bench.cli("apply -f", latin)).stderr).toContain(`${latin}:2: The text is neither UTF-8 nor UTF-16`);
      expect((await bench.cli("apply -f no.yml")).stderr).toBe("error: no.yml: there is no such file or folder.\n");
      bench.write("deep/down/a.yml", cluster("deep"));
      expect((await bench.cli("apply -f", join(bench.folder, "deep"))).stderr).toContain("Add -R");
    });
  });

  describe("plan -f", () => {
    it("shows the hosts and commands, as apply --dry-run does, and stores nothing", async () => {
      const file = bench.write("plan.yml", `${cluster("planned")}---\n${operation("planned", "planned", "echo dry")}`);
      const { stdout } = await bench.cli("plan -f", file);
      expect(stdout).toMatch(/operation\/planned created \(dry run\).*Hosts \(2\): node1, node2.*echo dry/s);
      const { items } = JSON.parse((await bench.cli("apply --dry-run -o json -f", file)).stdout) as ApplyResult;
      expect(items[1]?.plan?.hosts).toEqual(["node1", "node2"]);
      await expect(bench.service.client.clusters.get("planned")).rejects.toMatchObject({ status: 404 });
    });
  });
}
