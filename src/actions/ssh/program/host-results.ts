import { appendTo } from "../../../model/json.ts";
import { listSome } from "../../../model/text.ts";
import type { HostFailure } from "../../../platform/ssh/login.ts";
import { type ReportData, report } from "../../programs/program.ts";

type Row = ReportData["hosts"][number];

export interface HostProblem {
  /** Absent when the command itself failed. */
  kind?: HostFailure["kind"];
  message: string;
}

/** As in Ansible, a host that refuses the login counts as unreachable. */
export function wasReached({ kind }: HostProblem): boolean {
  return kind === undefined || kind === "SudoFailed";
}

/** Each report rewrites the step's whole table, so rows are batched for this long. */
const GATHER_MS = 200;

/** Keeps the step's table of hosts, and says at the end why the step failed. */
export class HostResults {
  readonly #names: string[];
  readonly #problems = new Map<string, HostProblem>();
  readonly #unsent = new Map<string, Row>();
  #successes = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(hosts: { name: string }[]) {
    this.#names = hosts.map(({ name }) => name);
    for (const name of this.#names) this.note({ name, status: "NotStarted" });
    this.flush();
  }

  get failures(): number {
    return this.#problems.size;
  }

  note(row: Row): void {
    if (row.status === "Succeeded") this.#successes++;
    this.#unsent.set(row.name, row);
    this.#timer ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  fail(name: string, problem: HostProblem): void {
    const { message } = problem;
    this.#problems.set(name, problem);
    this.note(
      wasReached(problem)
        ? { name, status: "Failed", failed: 1, message }
        : { name, status: "Unreachable", unreachable: 1, message },
    );
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsent.size > 0) report("hosts", [...this.#unsent.values()]);
    this.#unsent.clear();
  }

  /** Returns the step's exit code. `reason` is used unless all hosts failed in the same way. */
  conclude({ subject, reason, remark = "" }: { subject: string; reason?: string; remark?: string }): number {
    this.flush();
    if (this.failures === 0) return this.#successes === this.#names.length ? 0 : 1;
    const alike = new Map<string, string[]>();
    for (const name of this.#names) {
      const problem = this.#problems.get(name);
      const told = problem && [problem.kind, problem.message].filter(Boolean).join(": ");
      if (told) appendTo(alike, told, name);
    }
    const causes = [...alike].slice(0, 4).map(([told, names]) => `${listSome(names)}: ${told}`);
    const more = alike.size > causes.length ? ["The status of each host has the rest."] : [];
    const heading = `${subject} failed on ${this.failures} of ${this.#names.length} hosts.${remark}`;
    const [kind, ...others] = new Set([...this.#problems.values()].map((problem) => problem.kind));
    const shared = kind === "Unreachable" ? "HostUnreachable" : kind;
    report("failure", {
      reason: (others.length === 0 && shared) || reason,
      message: [heading, ...causes, ...more].join(" "),
    });
    console.log(heading);
    return 1;
  }
}
