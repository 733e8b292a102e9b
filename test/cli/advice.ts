import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { describeError } from "../../src/cli/output/errors.ts";
import { ApiError } from "../../src/client/index.ts";
import { cleanEnv, MAIN } from "../support/process.ts";
import type { Workbench } from "./workbench.ts";

export function advice(bench: Workbench): void {
  describe("a newcomer's slip is answered in the command line's own words", () => {
    it.each([
      ["plan -c CLUSTER --playbook ntp.yml", "(create configmap, then --from-configmap) or Git (--from-git)"],
      ["plan -c CLUSTER --helm install --release web --chart web", "Add --repo, unless --chart is an address"],
      ["plan -c CLUSTER --helm install --release web --chart ./web", "create configmap NAME --from-file ARCHIVE"],
      ["wait rollout/ntp", "clusterops rollout status|retry|cancel ntp"],
      ["get ops --field-selector phase=failed", 'and never "failed". Did you mean "Failed"?\n'],
      ["delete cluster CLUSTER --cancel", "--cancel is for operations and automations."],
      ["kubeconfig", "Name the cluster, as an argument or with --cluster."],
      ["validate one -c two", 'Name one cluster, not both "one" and "two".'],
      ["get ops --field-selector phase=Lost", "with phase=Lost.\n"],
      ["describe host node3 -c CLUSTER", 'There is no host "node3". Did you mean "node1"?'],
    ])("%s", async (line, advice) => {
      expect((await bench.cli(line.replace("CLUSTER", await bench.cluster()))).stderr).toContain(advice);
    });

    it.each([
      "check -c nowhere",
      "plan -c nowhere --ssh true --hosts etcd",
      "plan -c nowhere --helm purge --release web",
    ])("%s has one fault", async (line) => {
      expect((await bench.cli(line)).stderr).toBe('error: spec.cluster: There is no Cluster "default/nowhere".\n');
    });

    it.each([
      "check",
      "validate",
      "kubeconfig",
      "get inventory",
      "get precheck",
      "get hostkeys",
      "get namespaces",
      "patch inventory -p {}",
    ])("%s takes its cluster as an argument, or with -c", async (command) => {
      const [bare, flagged] = await Promise.all([
        bench.cli(command, "nowhere"),
        bench.cli(command, "-c", "cluster/nowhere"),
      ]);
      expect(bare.stderr).toMatch(/There is no Cluster "(default\/)?nowhere"/);
      expect(flagged).toEqual(bare);
    });

    it("takes the words after check's cluster for hosts", async () => {
      const cluster = await bench.cluster();
      const [bare, flagged] = await Promise.all([
        bench.cli(`check ${cluster} nod1`),
        bench.cli(`check nod1 -c ${cluster}`),
      ]);
      expect(bare.stderr).toMatch(/"nod1" matches no host.*Did you mean "node1"/);
      expect(flagged).toEqual(bare);
    });

    it("does not call a mended script a hook", async () => {
      const { configMaps } = bench.service.client;
      await configMaps.create({ metadata: { name: "scripts" }, data: { "a.sh": "false" } });
      await bench.finished("mended", "a.sh", { actionSource: "configmap", actionSourceRef: { name: "scripts" } });
      await configMaps.patch("scripts", { data: { "a.sh": "true" } });
      expect((await bench.cli("retry mended")).stderr).toContain("Its playbooks or scripts changed since");
      expect((await bench.cli("describe op mended")).stdout).toContain("Changed since: playbooks or scripts\n");
    });

    it("says what a roll-out that stands still waits for", async () => {
      const { clusters, rollouts } = bench.service.client;
      const start = async (name: string, action: string) => {
        for (const index of [1, 2])
          await clusters.create({ metadata: { name: `${name}-${index}`, labels: { name } }, spec: {} });
        const operation = { actionType: "shell", action } as const;
        await rollouts.create({ metadata: { name }, spec: { clusterSelector: `name=${name}`, operation } });
      };
      await start("halts", '[ "$CLUSTER_NAME" = halts-1 ]');
      expect((await rollouts.wait("halts")).status.phase).toBe("Halted");
      expect((await bench.cli("rollout resume halts")).stderr).toContain("or add --accept-failures to go on");
      expect((await bench.cli("describe rollout halts")).stdout).toMatch(/^Progress: .*\nFailures:$/m);

      const gate = bench.gate();
      await start("rests", gate.script);
      await rollouts.pause("rests");
      const status = bench.launch("rollout status rests");
      await expect.poll(() => status.stdout).toMatch(/Paused: .*\n {2}It waits for: clusterops rollout resume rests\n/);
      gate.open();
      await bench.cli("resume rollout/rests");
      expect(await status.code).toBe(0);
    });

    it("shows a blocked plan before its refusal", async () => {
      await bench.service.client.configMaps.create({
        metadata: { name: "plays" },
        data: { "a.yml": "[{hosts: all}]" },
      });
      const flags = `-c ${await bench.cluster()} --playbook a.yml --from-configmap plays -- --limit=nobody`;
      const env = cleanEnv({ CLUSTEROPS_DATA_DIR: bench.service.dataDir, CLUSTEROPS_URL: bench.service.url });
      const both = spawnSync("sh", ["-c", `"$0" "$1" plan ${flags} 2>&1`, process.execPath, MAIN], { env });
      expect(String(both.stdout)).toMatch(/^operation blocked .*\nerror: It would be refused\.[^\n]*\n$/s);
      expect(both.status).toBe(1);
    });

    it("groups the commands in its help", async () => {
      const { stdout } = await bench.cli("--help");
      expect(stdout).toMatch(/^Run:\n {2}plan .*^Look:\n {2}get .*^The service:\n {2}serve /ms);
      expect(stdout).not.toContain("Commands:");
    });
  });

  describe("an error is worded from its fields, whatever the service's sentences are", () => {
    const fault = { path: "spec", message: "In other words.", cause: "It is so." };
    it.each([
      [
        422,
        { remedy: "Acknowledge", code: "NodeMissing" },
        1,
        "spec: It is so. To go ahead anyway, add --acknowledge NodeMissing.",
      ],
      [409, { remedy: "Cancel" }, 1, "It is so. Cancel it first, or delete it with --cancel."],
      [
        401,
        { remedy: "GiveToken" },
        undefined,
        "It is so. Give --token or CLUSTEROPS_TOKEN, or the --data-dir of a local service.",
      ],
      [422, { remedy: "OfALaterRelease" }, 1, "spec: In other words."],
      [422, {}, 3, "3 faults:\n  spec: In other words.\n  and 2 more"],
      [403, {}, undefined, "Refused.\n  spec: In other words."],
    ])("%i with %j", (status, fields, errorCount, text) => {
      const problem = { detail: "Refused.", errors: [{ ...fault, ...fields }], errorCount };
      expect(describeError(new ApiError(status, problem))).toBe(text);
    });
  });
}
