import { beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { MAIN } from "../support/process.ts";
import { launch, type Workbench } from "./workbench.ts";

export function get(bench: Workbench): void {
  async function names(line: string): Promise<string[]> {
    return (await bench.cli(`${line} -o name`)).stdout.split("\n").filter(Boolean);
  }

  describe("get", () => {
    beforeAll(async () => {
      const { client } = bench.service;
      await client.clusters.create({ metadata: { name: "edge", labels: { tier: "edge" } }, spec: { inventory: "n1" } });
      await client.inNamespace("team").clusters.create({ metadata: { name: "theirs" } });
      await client.secrets.create({ metadata: { name: "login" }, stringData: { password: "hunter2-hunter2" } });
      await bench.finished("alpha", "true # \u001b[2J\u0007", { cluster: "edge" });
      await bench.finished("beta", "exit 3");
    });

    it("prints a table, newest first, with no control characters", async () => {
      const [headings, ...rows] = (await bench.cli("get ops")).stdout.trimEnd().split("\n");
      expect(headings?.split(/ +/)).toEqual("NAME CLUSTER PHASE REASON ATTEMPT ACTION DURATION AGE".split(" "));
      expect(rows).toEqual([
        expect.stringMatching(/^beta .* Failed +StepFailed/),
        expect.stringMatching(/^alpha +edge/),
      ]);
      expect(rows.join("")).not.toMatch(/\p{Cc}/u);
    });

    it("selects and sorts", async () => {
      expect(await names("get clusters -l tier=edge")).toEqual(["cluster/edge"]);
      expect(await names("get operations --field-selector status.phase=Failed")).toEqual(["operation/beta"]);
      expect(await names("get operation --cluster edge")).toEqual(["operation/alpha"]);
      expect(await names("get op --sort-by .metadata.name --limit 1")).toEqual(["operation/alpha"]);
    });

    it("keeps to one namespace without -A", async () => {
      expect(await names("-n team get clusters")).toEqual(["cluster/theirs"]);
      expect(await names("get clusters")).not.toContain("cluster/theirs");
      expect((await bench.cli("get clusters -A")).stdout).toMatch(/^team +theirs/m);
      expect(await bench.cli("get ops -n team")).toMatchObject({
        code: 0,
        stdout: "",
        stderr: expect.stringContaining("No operations"),
      });
    });

    it("reads every page", async () => {
      const many = Array.from({ length: 1001 }, (_, at) => ({ kind: "ConfigMap", metadata: { name: `map-${at}` } }));
      await bench.service.client.inNamespace("many").apply(many);
      expect(new Set(await names("get cm -n many")).size).toBe(1001);
    });

    it("prints YAML that reads back the same", async () => {
      const texts = ["yes", "1.30", "012", "0o12", "1e3", "12:30", "2027-01-10", "=", "a\tb", " \n", "a\u2028b", "~"];
      const vars = { texts, on: true, small: 1e-7, "<<": "text" };
      await bench.service.client.clusters.create({ metadata: { name: "typed" }, spec: { vars } });
      const { stdout } = await bench.cli("get cluster/typed -o yaml");
      expect(parse(stdout)).toMatchObject({ spec: { vars } });
      expect((await bench.service.cli(["apply", "-f", "-"], { input: stdout })).stdout).toBe(
        "cluster/typed unchanged\n",
      );
    });

    it("watches", async () => {
      const [cluster, gate] = [await bench.cluster(), bench.gate()];
      await bench.submit("watched", gate.script, { cluster });
      const watching = bench.launch(`get ops -w -c ${cluster}`);
      await expect.poll(() => watching.stdout).toContain("Running");
      gate.open();
      await expect.poll(() => watching.stdout).toContain("Succeeded");
      await bench.service.client.operations.delete("watched");
      await expect.poll(() => watching.stdout).toContain("(gone)");
      expect(watching.stdout.match(/NAME|Running/g)).toEqual(["NAME", "Running"]);
    });

    it("describes each kind", async () => {
      expect((await bench.cli("describe operation beta")).stdout).toMatch(/Phase: +Failed.*main +Failed +3 /s);
      expect((await bench.cli("describe cluster edge")).stdout).toMatch(/tier=edge.*Last success: +alpha/s);
      expect((await bench.cli("describe secret/login")).stdout).toMatch(/Keys: +password\n$/);
    });

    it("suggests the near kind", async () => {
      expect((await bench.cli("get clustres")).stderr).toContain('Did you mean "clusters"?');
    });
  });

  describe("finding the service", () => {
    async function run(args: string[], variables: Record<string, string> = {}): Promise<[number | null, string]> {
      const launched = launch([MAIN, ...args], { CLUSTEROPS_DATA_DIR: bench.folder, ...variables });
      return [await launched.code, launched.stderr];
    }

    it("takes flags before or after the command, which beat the variables", async () => {
      const { url, token, dataDir } = bench.service;
      const get = ["get", "secrets", "-o", "name"];
      expect(await run(["--url", url, ...get, "--token", token], { CLUSTEROPS_TOKEN: "wrong" })).toEqual([0, ""]);
      expect(await run(["--data-dir", dataDir, ...get])).toEqual([0, ""]);
      expect(await run(get, { CLUSTEROPS_URL: `${url}/api/v1/`, CLUSTEROPS_TOKEN: token })).toEqual([0, ""]);
    });

    it("explains a wrong token or URL in one line", async () => {
      const { url } = bench.service;
      expect(await run(["get", "ops", "--url", url])).toEqual([1, expect.stringMatching(/^error: .*--token.*\n$/)]);
      expect(await run(["get", "ops", "--url", "edge:80"])).toEqual([1, expect.stringMatching(/^error: .*URL.*\n$/)]);
    });
  });

  describe("help", () => {
    it("prints the version", async () => {
      expect((await bench.cli("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\S*\n$/);
    });

    it("has examples for every client command", async () => {
      for (const command of "apply run plan get describe logs artifacts wait retry cancel resolve resume delete".split(
        " ",
      )) {
        expect((await bench.cli(`${command} --help`)).stdout).toMatch(
          new RegExp(`Examples:.*clusterops ${command} `, "s"),
        );
      }
    });
  });
}
