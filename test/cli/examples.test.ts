import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { launch, Workbench } from "./workbench.ts";

const bench = new Workbench(["--ignore-image"]);

describe("the examples", () => {
  it.each([
    ["playbook", /ansible-playbook .*reach\.yml.*ansible-playbook .*disk-space\.yml --limit=kube_node/s],
    ["kubean", /ping\.yml.*disable-firewalld\.yml.*cluster\.yml.*cluster-info\.yml/s],
  ])("plans examples/%s", async (folder, commands) => {
    const { code, stdout, stderr } = await bench.cli(`plan -f examples/${folder}`);
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("Hosts (3): node1, node2, node3");
    expect(stdout).toMatch(commands);
    expect(stdout).not.toContain("change-me");
  });
});

describe("the demo", () => {
  function temporaryFolder(name: string): string {
    const folder = join(bench.folder, name);
    mkdirSync(folder);
    return folder;
  }

  it("fails, is mended and succeeds, on a service of its own", async () => {
    const TMPDIR = temporaryFolder("whole");
    const { url, token, client } = bench.service;
    const demo = launch(["scripts/demo.mjs"], { TMPDIR, CLUSTEROPS_URL: url, CLUSTEROPS_TOKEN: token });
    expect(await demo.code, demo.stdout + demo.stderr).toBe(0);
    expect(demo.stdout).toMatch(/exit code 3.*Succeeded after \w+ \(attempt 2\).*The demo passed/s);
    expect(await client.clusters.listAll()).toEqual([]);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  it("stops its service and cleans up on Ctrl-C", async () => {
    const TMPDIR = temporaryFolder("interrupted");
    const demo = launch(["scripts/demo.mjs"], { TMPDIR });
    await expect.poll(() => demo.stdout).toContain("operation/hosts-file created");
    demo.child.kill("SIGINT");
    expect(await demo.code).toBe(130);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });
});
