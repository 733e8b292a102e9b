import { Argument, type Command, Option } from "commander";
import type { Patch } from "../../client/index.ts";
import { isObject } from "../../resources/json.ts";
import { withFinalNewline } from "../../resources/text.ts";
import { type Context, contextOf } from "../context.ts";
import { type CommonFlags, clientCommand, outputOption } from "../flags.ts";
import { documentsIn, readTextFile } from "../manifests.ts";
import { printData } from "../output/data.ts";

interface PatchFlags extends CommonFlags {
  patch?: string;
  patchFile?: string;
  dryRun?: boolean;
}

export async function getInventory(context: Context, flags: { cluster?: string }, names: string[]): Promise<void> {
  const [cluster, other] = [...names, ...(flags.cluster === undefined ? [] : [flags.cluster])];
  if (cluster === undefined || other !== undefined) throw new Error("Name one cluster: get inventory CLUSTER.");
  const inventory = await context.client.clusters.inventory(cluster);
  await printData(context.format ?? "yaml", inventory, Object.keys(inventory.hosts));
}

export function addPatch(program: Command): void {
  clientCommand(program, "patch", {
    "Change a host's address": `patch inventory edge-1 -p '{hosts: {node2: {ansible_host: 192.0.2.22}}}'`,
    "Remove a host, from its groups too": `patch inventory edge-1 -p '{hosts: {node3: null}}'`,
    "Apply a JSON Patch from a file, and store nothing": "patch inventory edge-1 --patch-file add-node4.json --dry-run",
  })
    .description("edit a cluster's hosts and groups, keeping the order and the comments of its text")
    .addArgument(new Argument("<what>").choices(["inventory"]))
    .argument("<cluster>")
    .addOption(new Option("-p, --patch <text>", "a merge patch, or a list for a JSON Patch").conflicts("patchFile"))
    .option("--patch-file <path>", "the same from a file, or - for stdin")
    .option("--dry-run", "check, and store nothing")
    .addOption(outputOption())
    .action((_what: string, cluster: string, flags: PatchFlags, command: Command) =>
      patchInventory(contextOf(command), cluster, flags),
    );
}

async function patchInventory(context: Context, cluster: string, flags: PatchFlags): Promise<void> {
  const { dryRun } = flags;
  const { inventory, outcome } = await context.client.clusters.patchInventory(cluster, await patchIn(flags), {
    dryRun,
  });
  if (context.format) await printData(context.format, inventory, Object.keys(inventory.hosts));
  else context.say(`cluster/${cluster} ${outcome}${dryRun ? " (dry run)" : ""}`);
}

async function patchIn({ patch, patchFile }: PatchFlags): Promise<Patch> {
  if (patch === undefined && patchFile === undefined) throw new Error("Give the patch with -p or --patch-file.");
  const file =
    patchFile === undefined ? { name: "-p", text: withFinalNewline(patch ?? "") } : await readTextFile(patchFile);
  const [value, second] = await documentsIn(file);
  if (second === undefined && (isObject(value) || Array.isArray(value))) return value as Patch;
  throw new Error(`${file.name}: A patch is one mapping, or one list of JSON Patch operations.`);
}
