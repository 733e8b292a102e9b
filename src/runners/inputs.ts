import { readFileSync } from "node:fs";
import { type Launch, LaunchRefused } from "./runner.ts";

/** One file of the flat folder that entrypoint.sh is given. */
export interface Input {
  name: string;
  bytes: Buffer;
}

export const ENTRYPOINT = "entrypoint.sh";

/** Small enough that parts pack well into Secrets. */
const PART_BYTES = 250 * 1024;

const program = (name: string): Input => ({ name, bytes: readFileSync(new URL(name, import.meta.url)) });
const PROGRAMS = [ENTRYPOINT, "prelude.sh"].map(program);
const REPORTER = program("report.py");

function checkWord(what: string, word: string): void {
  if (/^[\w.-]+$/.test(word) && word !== "." && word !== "..") return;
  throw new LaunchRefused(`The ${what} ${JSON.stringify(word)} must be letters, digits, ".", "_" and "-".`);
}

function split(stem: string, text: string): Input[] {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.max(1, Math.ceil(bytes.length / PART_BYTES)) }, (_, part) => ({
    name: `${stem}.${part}`,
    bytes: bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
  }));
}

/**
 * The same launch always gives the same inputs. `plan` has the line `NONCE CLUSTER`, then
 * `file FOLDER NAME PART...` for each file, then `step INDEX STAGE` for each step.
 */
export function inputsOf(launch: Launch): Input[] {
  checkWord("nonce", launch.nonce);
  checkWord("cluster name", launch.ref.cluster.name);
  const scripts = launch.steps.map((step) => ({ folder: "steps", name: `step-${step.index}`, text: step.script }));
  const plan = [`${launch.nonce} ${launch.ref.cluster.name}`];
  const parts = [...scripts, ...launch.files].flatMap((file, number) => {
    for (const segment of file.name.split("/")) checkWord("file name", segment);
    const pieces = split(`input-${number}`, file.text);
    plan.push(`file ${file.folder} ${file.name} ${pieces.map((piece) => piece.name).join(" ")}`);
    return pieces;
  });
  plan.push(...launch.steps.map((step) => `step ${step.index} ${step.stage}`));
  const reporting = launch.reportKey ? [REPORTER, { name: "report-key", bytes: Buffer.from(launch.reportKey) }] : [];
  return [...PROGRAMS, ...reporting, { name: "plan", bytes: Buffer.from(`${plan.join("\n")}\n`) }, ...parts];
}
