import type { Command } from "commander";
import type {
  Automation,
  Client,
  Cluster,
  ClusterChange,
  ListAllOptions,
  Operation,
  Rollout,
} from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { AUTOMATION, bareName, CHANGE, CLUSTER, isOfKind, qualifiedName, ROLLOUT } from "../kinds.ts";
import { printNamed, printResources } from "../output/data.ts";
import { forEachName } from "../output/errors.ts";

interface ResumeFlags {
  all?: boolean;
  allNamespaces?: boolean;
}

type Held = Operation | ClusterChange | Rollout | Automation | Cluster;

export function addResume(program: Command): void {
  clientCommand(program, "resume", {
    "Let it run, once you know that it did not run after the backup was made": "resume add-node4",
    "Let an automation fire again, from now on": "resume automation/nightly",
    "Let a cluster follow its definition again": "resume cluster/edge-1",
    "Resume all that is held, in every namespace": "resume --all -A",
  })
    .description("let operations, changes, roll-outs and automations that a restore held back go on")
    .argument("[names...]", "of operations, or change/NAME, rollout/NAME, automation/NAME or cluster/NAME")
    .option("--all", "all that is held in the namespace")
    .option("-A, --all-namespaces", "with --all, those of every namespace")
    .addOption(outputOption())
    .action((names: string[], flags: ResumeFlags, command: Command) => resume(contextOf(command), names, flags));
}

function resumeOne({ automations, changes, clusters, operations, rollouts }: Client, name: string): Promise<Held> {
  if (isOfKind(name, CLUSTER)) return clusters.resume(bareName(name, CLUSTER));
  if (isOfKind(name, CHANGE)) return changes.resume(bareName(name, CHANGE));
  if (isOfKind(name, ROLLOUT)) return rollouts.resume(bareName(name, ROLLOUT));
  return isOfKind(name, AUTOMATION)
    ? automations.resume(bareName(name, AUTOMATION))
    : operations.resume(bareName(name));
}

async function resume(context: Context, names: string[], flags: ResumeFlags): Promise<void> {
  if (names.length > 0 === Boolean(flags.all)) throw new Error("Name the operations to resume, or give --all.");
  if (flags.allNamespaces && !flags.all) throw new Error("--all-namespaces goes with --all.");
  const resumed = flags.all
    ? await resumeAll(context, flags)
    : await forEachName(names, (name) => resumeOne(context.client, name));
  if (context.format) {
    return flags.all ? printResources(context.format, resumed) : printNamed(context.format, names, resumed);
  }
  for (const { kind, metadata } of resumed) {
    const place = flags.allNamespaces ? ` in ${metadata.namespace}` : "";
    context.say(`${qualifiedName(kind, metadata.name)} resumed${place}`);
  }
}

async function resumeAll({ client, namespace, ...context }: Context, flags: ResumeFlags): Promise<Held[]> {
  const scope = flags.allNamespaces ? client.inNamespace(undefined) : client;
  const query: ListAllOptions = { fieldSelector: "status.reason=Restored", ascending: true };
  const held: Held[] = (
    await Promise.all(
      [scope.operations, scope.changes, scope.rollouts, scope.automations].map((kind) => kind.listAll(query)),
    )
  ).flat();
  const following = await scope.clusters.listAll({ fieldSelector: "spec.follow=true", ascending: true });
  held.push(...following.filter(({ status }) => status.follow?.reason === "Restored"));
  if (held.length === 0) context.say(`Nothing is held${flags.allNamespaces ? "" : ` in "${namespace}"`}.`);
  const resumed: Held[] = [];
  for (const { kind, metadata } of held) {
    const names = [qualifiedName(kind, metadata.name)];
    resumed.push(...(await forEachName(names, (name) => resumeOne(client.inNamespace(metadata.namespace), name))));
  }
  return resumed;
}
