import { LogMasker, type MaskContext } from "../logs/log-masker.ts";
import { notice } from "../resources/log-notices.ts";
import { parseMarker } from "../runners/protocol.ts";
import type { Output, StepResult } from "../runners/runner.ts";
import { describeStep } from "./attempt.ts";
import type { Attempt } from "./record.ts";

/** What a stretch of output says about the attempt. */
export interface News {
  results: Partial<StepResult>[];
  /** Ansible's current task. It is "" once a step has ended. */
  task?: string;
  hasOutput: boolean;
}

export const GAP_NOTICE = notice("some output is missing here: it was gone before it could be read");

// oxlint-disable-next-line no-control-regex -- colour codes start with ESC
const TASK = /^(?:\x1b\[[\d;]*m)*(?:TASK|RUNNING HANDLER) \[(.{1,200})\]/;

/** Turns a runner's output into the stored log: markers become notices, and secrets are masked. */
export class Transcript {
  readonly #attempt: Attempt;
  readonly #masker: LogMasker;

  constructor(attempt: Attempt, secrets: string[], context: MaskContext | undefined) {
    this.#attempt = attempt;
    this.#masker = new LogMasker(secrets, context);
  }

  get context(): MaskContext {
    return this.#masker.context;
  }

  read(output: Output): { text: string; news: News } {
    const news: News = { results: [], hasOutput: false };
    const lines = output.afterGap ? [GAP_NOTICE] : [];
    for (const line of output.lines) {
      const found = parseMarker(line.cut?.tail ?? line.text, this.#attempt.nonce);
      const own = !found
        ? line
        : line.cut
          ? { ...line, cut: { ...line.cut, tail: found.before } }
          : { text: found.before };
      if (!found || own.text !== "") lines.push(this.#readLine(own, news));
      if (found && found.marker.type !== "begin") lines.push(this.#readMarker(found.marker, news));
    }
    // Lines are bytes until here. Whatever is not UTF-8 becomes U+FFFD.
    return { text: lines.length > 0 ? decode(`${lines.join("\n")}\n`) : "", news };
  }

  #readLine(line: Output["lines"][number], news: News): string {
    const masked = this.#masker.mask(line);
    const task = TASK.exec(masked)?.[1];
    if (task) news.task = decode(task);
    news.hasOutput = true;
    return masked;
  }

  #readMarker(marker: { index: number; time: number; exitCode?: number }, news: News): string {
    const { index, time, exitCode } = marker;
    news.results.push(exitCode === undefined ? { index, startTime: time } : { index, endTime: time, exitCode });
    news.task = "";
    const step = this.#attempt.steps[index];
    const name = step ? describeStep(step) : `step ${index}`;
    const text = notice(exitCode === undefined ? `${name} started` : `${name} exited with code ${exitCode}`);
    return this.#masker.mask({ text: Buffer.from(text).toString("latin1") });
  }
}

function decode(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}
