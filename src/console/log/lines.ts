// A log as the viewer needs it: its lines, and where each step begins.

interface StepSpan {
  /** The line that announces it. */
  first: number;
  /** Its last line, once it has ended. */
  last?: number;
  exitCode?: number;
  isFailureHook: boolean;
}

// oxlint-disable-next-line no-control-regex -- a terminal's codes start with ESC
const TERMINAL_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;
const STEP = /^\[clusterops\] (main step|preHook|postHook|failureHook) .* (?:started|exited with code (\d+))$/;
const FAILURE = /^(?:fatal:|failed:|ERROR!|\[ERROR\]|[Ee]rror:)/;
const LONGEST_COUNTED = 2000;

export function plainText(line: string): string {
  return line.includes("\x1b") ? line.replace(TERMINAL_CODES, "") : line;
}

export function isFailure(plain: string): boolean {
  return FAILURE.test(plain);
}

export class LogLines {
  readonly lines: string[] = [];
  readonly steps: StepSpan[] = [];
  /** The longest line's length in characters, which keeps the horizontal scroll bar steady. */
  width = 0;

  /** Takes whole lines. */
  append(text: string): void {
    for (const raw of text.replace(/\n$/, "").split("\n")) {
      // A progress bar redraws its line, and only its last state is worth a row.
      const line = raw.includes("\r") ? (raw.replace(/\r+$/, "").split("\r").at(-1) ?? "") : raw;
      const index = this.lines.push(line) - 1;
      const plain = plainText(line);
      this.width = Math.max(this.width, Math.min(plain.length, LONGEST_COUNTED));
      if (line.startsWith("[clusterops] ")) this.#readNotice(line, index);
    }
  }

  #readNotice(line: string, index: number): void {
    const [, stage, code] = STEP.exec(line) ?? [];
    if (!stage) return;
    if (code === undefined) return void this.steps.push({ first: index, isFailureHook: stage === "failureHook" });
    const step = this.steps.at(-1);
    if (step) Object.assign(step, { last: index, exitCode: Number(code) });
  }

  /** The lines from `from` on that hold the text, whatever its case. */
  find(text: string, from = 0): number[] {
    const wanted = text.toLowerCase();
    const found: number[] = [];
    for (let index = from; index < this.lines.length; index++) {
      const line = plainText(this.lines[index] ?? "");
      if (line.toLowerCase().includes(wanted)) found.push(index);
    }
    return found;
  }
}

/** Maps between the rows on screen and the lines, when some steps are folded to their first line. */
export class Folding {
  readonly #hidden: [from: number, count: number][];
  readonly rowCount: number;

  constructor({ lines, steps }: LogLines, folded: ReadonlySet<number>) {
    this.#hidden = steps.flatMap(({ first, last }, index): [number, number][] => {
      const end = last ?? (steps[index + 1]?.first ?? lines.length) - 1;
      return folded.has(first) ? [[first + 1, end - first]] : [];
    });
    this.rowCount = this.#hidden.reduce((rows, [, count]) => rows - count, lines.length);
  }

  lineAt(row: number): number {
    return this.#hidden.reduce((line, [from, count]) => (line >= from ? line + count : line), row);
  }

  rowOf(line: number): number {
    return this.#hidden.reduce((row, [from, count]) => row - Math.max(0, Math.min(count, line - from + 1)), line);
  }
}
