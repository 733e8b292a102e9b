// Sends the files of `apply -f` and `plan -f`, with the checks that make pruning safe.
import { Option } from "commander";
import type { AppliedItem } from "../client/index.ts";
import type { Context } from "./context.ts";
import { type AcknowledgeFlags, type CommonFlags, collect, type RepeatFlags } from "./flags.ts";
import { documentsIn, nestedManifests, readManifests, sendManifests, type TextFile } from "./manifests.ts";

export interface SendFlags extends CommonFlags, AcknowledgeFlags, RepeatFlags {
  filename: string[];
  recursive?: boolean;
  dryRun?: boolean;
  prune?: boolean;
  selector?: string;
  pruneClusters?: boolean;
  pruneNamespace?: string[];
}

export function pruneOptions(): Option[] {
  return [
    new Option("--prune", "delete the definitions that an apply labelled as -l says, and that the files lack"),
    new Option("-l, --selector <labels>", "what --prune may delete, such as repo=fleet"),
    new Option("--prune-clusters", "also delete clusters that have operations, kept credentials or pinned keys"),
    new Option(
      "--prune-namespace <name>",
      "also prune here, though the files define nothing in it; repeatable",
    ).argParser(collect),
  ].map((option) => option.helpGroup("Pruning:"));
}

export async function sendFiles(context: Context, flags: SendFlags): Promise<AppliedItem[]> {
  const { dryRun, force, onlyIfChanged, acknowledge, prune, pruneClusters } = flags;
  const { selector: labelSelector, pruneNamespace: pruneNamespaces } = flags;
  if (prune && !labelSelector) throw new Error("--prune needs a selector, such as -l repo=fleet.");
  if (!prune && (labelSelector !== undefined || pruneClusters || pruneNamespaces))
    throw new Error("-l, --prune-clusters and --prune-namespace need --prune.");
  const files = await readManifests(flags.filename, flags.recursive ?? false);
  if (prune) await requireWhole(files, flags);
  const client = context.client.inNamespace(flags.namespace);
  const pruning = { prune, labelSelector, pruneClusters, pruneNamespaces };
  const options = { dryRun, force, onlyIfChanged, acknowledge, ...pruning };
  return (await sendManifests(files, (text) => client.apply(text, options))).items;
}

/** Refuses the usual ways to send only a part of the manifests by mistake, since the rest would be deleted. */
async function requireWhole(files: TextFile[], { filename, recursive }: SendFlags): Promise<void> {
  const [unread] = recursive ? [] : nestedManifests(filename);
  if (unread) throw new Error(`${unread} would not be read, so --prune would delete what it defines. Add -R.`);
  for (const file of files) {
    if ((await documentsIn(file)).length === 0)
      throw new Error(`${file.name} holds no document. If --prune should delete what it held, leave the file out.`);
  }
}
