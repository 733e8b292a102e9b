import { nameOf } from "./faults/kinds.ts";
import { type Findings, NO_FINDINGS, type Result, SEED } from "./run.ts";

function seconds(sortedMs: number[], share: number): string {
  const ms = sortedMs[Math.ceil(share * sortedMs.length) - 1];
  return ms === undefined ? "-" : `${(ms / 1000).toFixed(1)} s`;
}

/** A table with a column for each runner, and then every finding. */
export function reportOf(results: Result[]): string {
  const row = (title: string, cell: (result: Result) => number | string): string =>
    title.padEnd(52) + results.map((result) => String(cell(result)).padStart(12)).join("");
  const names = [...new Set(results.flatMap(({ faults }) => faults.map(nameOf)))].toSorted();
  const verdicts = Object.keys(NO_FINDINGS) as (keyof Findings)[];
  const takeovers = ({ takeoversMs }: Result): number[] => takeoversMs.toSorted((a, b) => a - b);
  return [
    row(`CHAOS_SEED=${SEED}`, ({ runner }) => runner),
    row("operations accepted", ({ operations }) => operations),
    row("steps in the ledger", ({ runs }) => runs),
    row("stages of changes", ({ stages }) => stages),
    row("writes repeated after a 503 or no answer", ({ repeats }) => repeats),
    row("Lost attempts resolved", ({ resolved }) => resolved),
    row("faults", ({ faults }) => faults.length),
    ...names.map((name) => row(`  ${name}`, ({ faults }) => faults.filter((fault) => nameOf(fault) === name).length)),
    row("worker kills timed", ({ takeoversMs }) => takeoversMs.length),
    row("  until its operations moved again, median", (result) => seconds(takeovers(result), 0.5)),
    row("  until its operations moved again, longest", (result) => seconds(takeovers(result), 1)),
    ...verdicts.map((verdict) => row(verdict, ({ findings }) => findings[verdict].length)),
    ...results.flatMap(({ runner, findings }) =>
      verdicts.flatMap((verdict) => findings[verdict].map((finding) => `${runner}, ${verdict}: ${finding}`)),
    ),
  ].join("\n");
}
