import { createInterface } from "node:readline/promises";
import { stripVTControlCharacters } from "node:util";

/** Removes control codes, since text from the service may hold anything that a host printed. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "");
}

export function printLine(line: string, stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(`${printable(line)}\n`);
}

export function warn(text: string): void {
  printLine(`warning: ${text}`, process.stderr);
}

/** Asks at the terminal. Anything but a yes is a no. */
export async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-D and Ctrl-C close it, and leave the question unanswered or rejected.
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Writes text as it is, no faster than the reader takes it. */
export async function write(text: string | Uint8Array, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  if (!stream.write(text)) await new Promise((resolve) => stream.once("drain", resolve));
}

export function indent(text: string, spaces = 2): string {
  return text.trimEnd().replace(/^(?=.)/gm, " ".repeat(spaces));
}
