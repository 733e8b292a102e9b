import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import type { Operation, OperationSpec } from "../../src/client/index.ts";
import { cleanEnv, MAIN } from "../support/process.ts";
import { startService, type TestService } from "../support/service.ts";

/** A process whose output can be read while it runs. */
export interface Launched {
  child: ChildProcess;
  stdout: string;
  stderr: string;
  code: Promise<number | null>;
}

/** Runs a Node program with none of the caller's CLUSTEROPS_* variables. */
export function launch(args: string[], variables: Record<string, string> = {}): Launched {
  const child = spawn(process.execPath, args, { env: cleanEnv(variables) });
  const code = once(child, "close").then(() => child.exitCode);
  const launched = { child, stdout: "", stderr: "", code };
  child.stdout.on("data", (data: Buffer) => (launched.stdout += data.toString()));
  child.stderr.on("data", (data: Buffer) => (launched.stderr += data.toString()));
  onTestFinished(() => void child.kill());
  return launched;
}

/** A service and a scratch folder, shared by the tests of one file. */
export class Workbench {
  service!: TestService;
  folder = "";
  #names = 0;

  constructor(args: string[] = []) {
    beforeAll(async () => {
      this.folder = mkdtempSync(join(tmpdir(), "clusterops-cli-"));
      this.service = await startService({ args });
    });
    afterAll(async () => {
      await this.service.stop();
      rmSync(this.folder, { recursive: true, force: true });
    });
  }

  /** `line` is split at its spaces, and `rest` is taken as it is. */
  cli(line: string, ...rest: string[]): ReturnType<TestService["cli"]> {
    return this.service.cli([...line.split(" "), ...rest]);
  }

  launch(line: string, ...rest: string[]): Launched {
    return launch([MAIN, ...line.split(" "), ...rest], { CLUSTEROPS_DATA_DIR: this.service.dataDir });
  }

  write(name: string, content: string | Buffer): string {
    const path = join(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  async cluster(): Promise<string> {
    const name = `cluster-${++this.#names}`;
    // Clusters that share a machine take turns.
    const inventory = `node1 ansible_host=node1.${name}.test\nnode2 ansible_host=node2.${name}.test\n`;
    await this.service.client.clusters.create({ metadata: { name }, spec: { inventory } });
    return name;
  }

  /** Submits bash text, on a cluster of its own unless `spec` names one. */
  async submit(name: string, action: string, spec: Partial<OperationSpec> = {}): Promise<Operation> {
    const cluster = spec.cluster ?? (await this.cluster());
    const request = { metadata: { name }, spec: { actionType: "shell" as const, action, ...spec, cluster } };
    return this.service.client.operations.create(request);
  }

  async finished(name: string, action: string, spec: Partial<OperationSpec> = {}): Promise<Operation> {
    await this.submit(name, action, spec);
    return this.service.client.operations.wait(name);
  }

  async phaseOf(name: string): Promise<string> {
    return (await this.service.client.operations.get(name)).status.phase;
  }

  /** Bash text that blocks until `open` is called, or the test ends. */
  gate(): { script: string; open: () => void } {
    const name = `gate-${++this.#names}`;
    const script = `while [ -d ${this.folder} ] && [ ! -e ${join(this.folder, name)} ]; do sleep 0.05; done`;
    const open = () => void this.write(name, "");
    onTestFinished(open);
    return { script, open };
  }
}
