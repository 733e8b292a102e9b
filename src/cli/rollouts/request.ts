import { type Command, Option } from "commander";
import type { Hook, RolloutRequest } from "../../client/index.ts";
import { type AcknowledgeFlags, acknowledgeOption, parseSeconds, wholeNumberFrom } from "../flags.ts";
import { documentsIn, readTextFile } from "../manifests.ts";
import { addHook, operationOptions, requestFrom } from "../operation-flags.ts";

interface RolloutFlags extends AcknowledgeFlags {
  filename?: string;
  selector?: string;
  waves?: (number | string)[];
  maxConcurrent?: number;
  maxFailures?: number | string;
  soak?: number;
  gate?: Hook | "nodesReady";
}

/** The service checks a percentage's form. */
function readShare(text: string): number | string {
  return /^\s*\d+\s*$/.test(text) ? Number(text) : text.trim();
}

export function addRolloutOptions(command: Command): Command {
  const own = [
    new Option("-l, --selector <labels>", 'the clusters, such as tier=edge, or "*"'),
    new Option("--waves <sizes>", "such as 1,10%,100%; the last repeats (default: 1,100%)").argParser((text) =>
      text.split(",").map(readShare),
    ),
    new Option("--max-concurrent <count>", "clusters at once (default: 10)").argParser(wholeNumberFrom(1)),
    new Option("--max-failures <count>", "or a percentage; one more halts it (default: 0)").argParser(readShare),
    new Option("--soak <duration>", "the pause between two waves").argParser(parseSeconds),
    new Option("--gate <hook>", "it must pass on each cluster afterwards; or nodesReady").argParser((text) =>
      text === "nodesReady" ? text : addHook(text)[0],
    ),
  ].map((option) => option.helpGroup("The roll-out:"));
  const shared = operationOptions().filter(({ long = "" }) => !["--cluster", "--after", "--unique-key"].includes(long));
  const options = [...own, ...shared, acknowledgeOption()];
  const file = new Option("-f, --filename <file>", "a Rollout's manifest, or - for stdin");
  command.addOption(file.conflicts(options.map((option) => option.attributeName())));
  for (const option of options) command.addOption(option);
  return command
    .usage("(-f <file> | --selector <labels> and the flags of run) [options] [-- args...]")
    .argument("[args...]", "extra arguments for the action, after --");
}

/** A file is sent as text, so that a fault has its line. */
export async function rolloutRequestFrom(command: Command): Promise<RolloutRequest | string> {
  const { filename, selector, waves, maxConcurrent, maxFailures, soak, gate, acknowledge } =
    command.opts<RolloutFlags>();
  if (filename !== undefined) {
    const file = await readTextFile(filename);
    if ((await documentsIn(file)).length === 1) return file.text;
    throw new Error(`${file.name} must hold one Rollout. To send it with other documents, use apply.`);
  }
  if (selector === undefined) throw new Error("Give a manifest with -f, or choose the clusters with --selector.");
  const { metadata, spec } = await requestFrom(command, "");
  const { cluster: _, ...operation } = { ...spec, acknowledge };
  return {
    metadata,
    spec: { clusterSelector: selector, operation, waves, maxConcurrent, maxFailures, soakSeconds: soak, gate },
  };
}
