import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Operation } from "../../src/client/index.ts";
import type { Workbench } from "./workbench.ts";

export function run(bench: Workbench): void {
  describe("run", () => {
    it("turns its flags into a spec", async () => {
      const cluster = await bench.cluster();
      await bench.finished("earlier", "true", { cluster });
      const data = { "say.sh": '#!/bin/bash\nprintf "<%s>" "$@"\necho\n' };
      await bench.service.client.configMaps.create({ metadata: { name: "hooks" }, data });
      const flags = [
        ["--pre-hook", "shell@default/hooks:say.sh one 'two words'", "--post-hook", "shell:echo a@b:c"],
        ["--failure-hook", "shell:echo no", "--vars-file", bench.write("vars.yml", "count: 1\ndrain: yes\n")],
        "-e count=3 -e version=1.30 -e list=[1,2] -e text=a=b --deadline 1m30s --start-deadline 1h".split(" "),
        ["--retries", "1", "--retry-backoff", "2s", "--follow", "-o", "json", "--", "--url", "a b"],
      ];
      const line = `run -c ${cluster} --name full --label tier=edge --shell say.sh --from-configmap hooks --after earlier`;
      const { code, stdout, stderr } = await bench.cli(line, ...flags.flat());
      expect(code, stderr).toBe(0);
      expect(stderr).toMatch(/<one><two words>.*<--url><a b>.*a@b:c/s);
      expect(JSON.parse(stdout)).toMatchObject({
        metadata: { name: "full", labels: { tier: "edge" } },
        spec: {
          vars: { count: 3, drain: true, version: "1.30", list: [1, 2], text: "a=b" },
          failureHook: [{ actionType: "shell", action: "echo no" }],
          after: ["earlier"],
          activeDeadlineSeconds: 90,
          retry: { limit: 1, backoffSeconds: 2 },
        },
        status: { phase: "Succeeded" },
      });
    });

    it("says that nothing ran, and how to force it", async () => {
      const line = `run -c ${await bench.cluster()} --shell true`;
      expect((await bench.cli(`${line} --wait`)).code).toBe(0);
      expect((await bench.cli(`${line} --only-if-changed`)).stdout).toMatch(/unchanged\nNothing new ran.*give --force/);
      expect((await bench.cli(`${line} --force`)).stdout).toMatch(/created\n$/);
      await bench.cli(`${line} --name named`);
      expect((await bench.cli(`${line} --name named --force`)).stdout).toMatch(/Nothing new ran.*new --name/);
    });

    it("follows the log through an automatic retry", async () => {
      const mark = join(bench.folder, "tried");
      const script = `if [ -e ${mark} ]; then echo try $((1+1)); else touch ${mark}; echo try $((0+1)); exit 1; fi`;
      const line = `run -c ${await bench.cluster()} --retries 1 --retry-backoff 0 --follow --shell`;
      const { code, stdout } = await bench.cli(line, script);
      expect(code).toBe(0);
      expect(stdout).toMatch(/try 1\n.*Failed.*try 2\n.*Succeeded after \w+ \(attempt 2\)\n$/s);
    });

    it.each([
      ["run -c a --shell echo hello", '"hello" belongs to no flag'],
      ["run -c a", "Say what to run, with --playbook, --shell"],
      ["run --shell true", "--cluster"],
      ["run -c a --shell true --pre-hook drain.sh", "playbook:NAME"],
      ["run -c a --shell true --deadline soon", "a duration such as"],
      ["run -c nowhere --shell true", "spec.cluster"],
    ])("refuses %s", async (line, advice) => {
      const { code, stdout, stderr } = await bench.cli(line);
      expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
      expect(stderr).toContain(advice);
    });

    it("is planned with the same flags, which stores nothing", async () => {
      const cluster = await bench.cluster();
      expect((await bench.cli(`plan -c ${cluster} --shell hostname`)).stdout).toMatch(/node1, node2.*hostname/s);
      expect(await bench.service.client.operations.listAll({ fieldSelector: `spec.cluster=${cluster}` })).toEqual([]);
    });
  });

  describe("wait", () => {
    it("exits 0 only if every operation succeeded", async () => {
      await Promise.all([bench.submit("good", "true"), bench.submit("broken", "exit 4")]);
      expect((await bench.cli("wait operation/good")).code).toBe(0);
      const both = await bench.cli("wait good broken");
      expect(both).toMatchObject({ code: 1, stderr: expect.stringContaining("exit code 4") });
      expect(both.stdout).toContain("1 of 2 operations succeeded.");
      expect((await bench.cli("wait good missing")).code).toBe(1);
    });

    it("times out, and leaves the operation running", async () => {
      await bench.submit("slow", bench.gate().script);
      await expect.poll(() => bench.phaseOf("slow")).toBe("Running");
      const { code, stderr } = await bench.cli("wait slow --timeout 300ms");
      expect(code).toBe(1);
      expect(stderr).toContain("Timed out waiting for slow");
      expect(await bench.phaseOf("slow")).toBe("Running");
    });

    it("does not pass for success when its reader goes away", async () => {
      await bench.finished("unread", "exit 1");
      const waiting = bench.launch("wait unread");
      waiting.child.stdout?.destroy();
      expect(await waiting.code).toBe(1);
    });
  });

  describe("retry and logs", () => {
    it("goes on from the failed step, and keeps both logs", async () => {
      const action = `echo one; echo two; cat ${join(bench.folder, "needed")}`;
      await bench.finished("mendable", action, { preHook: [{ actionType: "shell", action: "echo hook" }] });
      bench.write("needed", "found it\n");
      const { code, stdout } = await bench.cli("retry mendable --from failedStep --wait");
      expect(code).toBe(0);
      expect(stdout).toMatch(/retried as attempt 2.*preHook echo hook: passed in attempt 1/s);
      expect((await bench.cli("logs mendable --attempt 1")).stdout).toContain("No such file");
      const lines = (await bench.cli("logs mendable")).stdout.split(/(?<=\n)/);
      expect(lines).toContain("found it\n");
      expect((await bench.cli("logs mendable --tail 2")).stdout).toBe(lines.slice(-2).join(""));
      expect((await bench.cli("retry mendable")).code).toBe(1);
    });

    it("names the flags that a changed or superseded operation needs", async () => {
      const { cluster } = (await bench.finished("stale", "false")).spec;
      await bench.service.client.clusters.patch(cluster, { spec: { vars: { changed: true } } });
      expect((await bench.cli("retry stale")).stderr).toContain("--inputs current");
      await bench.finished("later", "true", { cluster });
      expect((await bench.cli("retry stale --inputs frozen")).stderr).toContain("--allow-superseded");
      const { stdout } = await bench.cli("retry stale --inputs frozen --allow-superseded -o json");
      expect((JSON.parse(stdout) as Operation).status.attempt).toBe(2);
    });

    it("ends quietly on a closed pipe", async () => {
      await bench.finished("chatty", "seq 100000");
      const logs = bench.launch("logs chatty");
      logs.child.stdout?.once("data", () => logs.child.stdout?.destroy());
      expect([await logs.code, logs.stderr]).toEqual([0, ""]);
    });
  });

  describe("cancel, resolve, resume and delete", () => {
    it("cancels, which fails a wait", async () => {
      await bench.submit("unwanted", bench.gate().script);
      const waiting = bench.launch("wait unwanted");
      await expect.poll(() => waiting.stdout).toContain("Running");
      expect(await bench.cli("cancel unwanted --wait")).toMatchObject({
        code: 0,
        stdout: "operation/unwanted cancelled\n",
      });
      expect(await waiting.code).toBe(1);
      expect(waiting.stderr).toContain("unwanted was cancelled");
    });

    it("resolves only what is Lost", async () => {
      await bench.finished("known", "true");
      const { code, stderr } = await bench.cli("resolve known --outcome Failed --comment why");
      expect(code).toBe(1);
      expect(stderr).toContain("Lost");
    });

    it("resumes only what is held", async () => {
      await bench.finished("free", "true");
      expect(await bench.cli("resume free")).toMatchObject({ code: 1, stderr: expect.stringContaining("not held") });
    });

    it("deletes a running operation only with --cancel", async () => {
      await bench.submit("busy", bench.gate().script);
      await expect.poll(() => bench.phaseOf("busy")).toBe("Running");
      expect(await bench.cli("delete op busy")).toMatchObject({ code: 1, stderr: expect.stringContaining("--cancel") });
      expect((await bench.cli("delete op busy --cancel --wait")).stdout).toBe("operation/busy deleted\n");
      expect(await bench.cli("delete op busy --ignore-not-found")).toEqual({ code: 0, stdout: "", stderr: "" });
    });

    it("deletes the other names when one is missing", async () => {
      const cluster = await bench.cluster();
      const { code, stdout, stderr } = await bench.cli(`delete clusters missing ${cluster} --wait`);
      expect({ code, stdout }).toEqual({ code: 1, stdout: `cluster/${cluster} deleted\n` });
      expect(stderr).toContain('"missing"');
    });
  });
}
