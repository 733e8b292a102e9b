import { cpus, loadavg, totalmem } from "node:os";
import type { Reporter, TestModule } from "vitest/node";

/** Prints every figure of the run in one table, as docs/performance.md has it. */
export class FiguresTable implements Reporter {
  readonly #loadAtStart = loadavg()[0]?.toFixed(1);

  onTestRunEnd(modules: readonly TestModule[]): void {
    const tests = modules.flatMap((module) => [...module.children.allTests()]);
    const rows = tests.flatMap((test) => (test.meta() as { rows?: string[][] }).rows ?? []);
    const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
    console.log(`\n${cpus().length} × ${cpus()[0]?.model}, ${memory}, Node ${process.version}`);
    console.log(`Load ${this.#loadAtStart} at the start\n`);
    const heading = ["Measure", "Ours", "Baseline", "Ratio", "Target"];
    for (const row of [heading, heading.map(() => "---"), ...rows]) console.log(`| ${row.join(" | ")} |`);
  }
}
