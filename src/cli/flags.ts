import { type Command, InvalidArgumentError, Option } from "commander";
import type { FindingCode, Reference } from "../client/index.ts";
import { readReference } from "../model/reference-text.ts";
import { secondsIn } from "../model/time.ts";

export type Format = "json" | "yaml" | "name";

export interface CommonFlags {
  url?: string;
  token?: string;
  dataDir?: string;
  namespace?: string;
  output?: Format;
}

function connectionOptions(): Option[] {
  return [
    new Option("-n, --namespace <name>", 'the namespace (default: "default")').env("CLUSTEROPS_NAMESPACE"),
    new Option("--url <url>", "the service (default: the local one)").env("CLUSTEROPS_URL"),
    new Option("--token <token>", "the bearer token (default: the local service's)").env("CLUSTEROPS_TOKEN"),
    new Option("--data-dir <folder>", "where the local service keeps its URL and token").env("CLUSTEROPS_DATA_DIR"),
  ];
}

/** Accepts connection flags before the command too. Each command still parses its own, since `serve` shares one. */
export function acceptConnectionFlagsFirst(program: Command): void {
  program.enablePositionalOptions();
  for (const option of connectionOptions()) program.addOption(option);
  program.hook("preSubcommand", (_program, command) => {
    for (const option of program.options) {
      const key = option.attributeName();
      if (program.getOptionValueSource(key) !== "cli") continue;
      if (!command.options.some(({ long }) => long === option.long)) {
        throw new Error(`${option.long} is not a flag of "${command.name()}".`);
      }
      command.setOptionValueWithSource(key, program.getOptionValue(key), "cli");
    }
  });
}

export function clientCommand(program: Command, name: string, samples: Record<string, string>): Command {
  const command = program.command(name).addHelpText("after", examples(samples));
  for (const option of connectionOptions()) command.addOption(option.helpGroup("Connection:"));
  return command;
}

/** Formats examples for the help. `samples` maps each purpose to its command. */
export function examples(samples: Record<string, string>): string {
  const blocks = Object.entries(samples).map(([purpose, words]) => `  # ${purpose}\n  clusterops ${words}`);
  return `\nExamples:\n${blocks.join("\n\n")}`;
}

export function outputOption(...further: string[]): Option {
  return new Option("-o, --output <format>", "print only data on stdout").choices(["json", "yaml", "name", ...further]);
}

export function timeoutOption(): Option {
  return new Option("--timeout <duration>", "stop waiting after 90s, 10m or the like; the operation goes on")
    .argParser(parseSeconds)
    .implies({ wait: true });
}

export interface AcknowledgeFlags {
  acknowledge?: FindingCode[];
}

export interface RepeatFlags {
  force?: boolean;
  onlyIfChanged?: boolean;
}

export function forceOption(): Option {
  return new Option("--force", "run it even where the same has just succeeded, or is queued").conflicts(
    "onlyIfChanged",
  );
}

export function onlyIfChangedOption(): Option {
  return new Option("--only-if-changed", "skip a repeat of the last success, even of a script or your own playbook");
}

export function acknowledgeOption(): Option {
  return new Option("--acknowledge <code>", "go ahead despite this finding of the guard rails; repeatable").argParser(
    (codes, earlier: string[] | undefined) => [...(earlier ?? []), ...codes.split(",")],
  );
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** For a repeatable flag that also takes several values with commas between. */
export function collectList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((item) => item.trim())];
}

export function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}

/** The service checks a percentage's form. */
export function readShare(text: string): number | string {
  return /^\s*\d+\s*$/.test(text) ? Number(text) : text.trim();
}

/** A bare number is seconds. */
export function parseSeconds(text: string): number {
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : secondsIn(text);
  if (seconds === undefined) throw new InvalidArgumentError("It must be a duration such as 90s, 10m or 1h30m.");
  return seconds;
}

export function wholeSeconds(text: string): number {
  return Math.ceil(parseSeconds(text));
}

/** Reads a time, which the service validates, or a duration from now (into the past if `direction` is -1). */
export function timeFrom(text: string, direction: 1 | -1 = 1): string {
  if (/^\d{4}-/.test(text)) return text;
  const time = new Date(Date.now() + direction * parseSeconds(text) * 1000);
  if (Number.isNaN(time.getTime())) throw new InvalidArgumentError("It is too far from now.");
  return time.toISOString();
}

/** Parses JSON, or else keeps the text. A number that would change, such as the version 1.30, stays text. */
export function readValue(flag: string, text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "number" && String(value) !== text ? text : value;
  } catch {
    if (/^(\{\s*"|\[\s*["{[])/.test(text)) throw new Error(`${flag} starts like JSON, but is not valid JSON.`);
    return text;
  }
}

export function addPair(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It must be KEY=VALUE.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

export function readSecretReference(text: string): Reference {
  return text.startsWith("vault:") ? { source: "vault", name: text.slice("vault:".length) } : readReference(text);
}
