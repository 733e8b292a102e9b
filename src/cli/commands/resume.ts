import type { Command } from "commander";
import type { Operation } from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { forEachName } from "../for-each-name.ts";
import { bareName, qualifiedName } from "../kinds.ts";
import { printNamed, printResources } from "../output/data.ts";

interface ResumeFlags {
  all?: boolean;
  allNamespaces?: boolean;
}

export function addResume(program: Command): void {
  clientCommand(program, "resume", {
    "Let it run, once you know that it did not run after the backup was made": "resume add-node4",
    "Let every held operation run, in every namespace": "resume --all -A",
  })
    .description("let operations that a restore held back take their turn")
    .argument("[operations...]")
    .option("--all", "every held operation of the namespace")
    .option("-A, --all-namespaces", "with --all, those of every namespace")
    .addOption(outputOption())
    .action((names: string[], flags: ResumeFlags, command: Command) => resume(contextOf(command), names, flags));
}

async function resume(context: Context, names: string[], flags: ResumeFlags): Promise<void> {
  if (names.length > 0 === Boolean(flags.all)) throw new Error("Name the operations to resume, or give --all.");
  if (flags.allNamespaces && !flags.all) throw new Error("--all-namespaces goes with --all.");
  const resumed = flags.all
    ? await resumeAll(context, flags)
    : await forEachName(names, (name) => context.client.operations.resume(bareName(name)));
  if (context.format) {
    return flags.all ? printResources(context.format, resumed) : printNamed(context.format, names, resumed);
  }
  for (const { kind, metadata } of resumed) {
    const place = flags.allNamespaces ? ` in ${metadata.namespace}` : "";
    context.say(`${qualifiedName(kind, metadata.name)} resumed${place}`);
  }
}

async function resumeAll({ client, namespace, ...context }: Context, flags: ResumeFlags): Promise<Operation[]> {
  const scope = flags.allNamespaces ? client.inNamespace(undefined) : client;
  const held = await scope.operations.listAll({ fieldSelector: "status.reason=Restored", ascending: true });
  if (held.length === 0) context.say(`No operation is held${flags.allNamespaces ? "" : ` in "${namespace}"`}.`);
  const resumed: Operation[] = [];
  for (const { metadata } of held) {
    const { operations } = client.inNamespace(metadata.namespace);
    resumed.push(...(await forEachName([metadata.name], (name) => operations.resume(name))));
  }
  return resumed;
}
