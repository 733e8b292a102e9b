import { cpus, loadavg, totalmem } from "node:os";
import type { Reporter, TestModule } from "vitest/node";

const lineOf = (row: string[]): string => `| ${row.join(" | ")} |`;

function rowsOf(module: TestModule): string[][] {
  return [...module.children.allTests()].flatMap((test) => (test.meta() as { rows?: string[][] }).rows ?? []);
}

/** Prints every figure of the run in one table, as docs/performance.md has it. */
export class FiguresTable implements Reporter {
  readonly #loadAtStart = loadavg()[0]?.toFixed(1);

  /** So that a run that is cut short has still given these. */
  onTestModuleEnd(module: TestModule): void {
    for (const row of rowsOf(module)) console.log(lineOf(row));
  }

  onTestRunEnd(modules: readonly TestModule[]): void {
    const rows = modules.flatMap(rowsOf);
    const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
    console.log(`\n${cpus().length} × ${cpus()[0]?.model}, ${memory}, Node ${process.version}`);
    console.log(`Load ${this.#loadAtStart} at the start\n`);
    const heading = ["Measure", "Ours", "Baseline", "Ratio", "Target"];
    for (const row of [heading, heading.map(() => "---"), ...rows]) console.log(lineOf(row));
  }
}
