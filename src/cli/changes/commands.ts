import type { Command } from "commander";
import type { CancelChangeRequest, Changes, ClusterChange, RetryChangeRequest } from "../../client/index.ts";
import { type ClusterFlags, clusterOption } from "../cluster-name.ts";
import { type Context, contextOf } from "../context.ts";
import { acceptConnectionFlagsFirst, acknowledgeOption, clientCommand, outputOption, timeoutOption } from "../flags.ts";
import { bareName, CHANGE, qualifiedName } from "../kinds.ts";
import { printResources } from "../output/data.ts";
import { indent } from "../output/terminal.ts";
import type { WaitFlags } from "../waiting.ts";
import { describeProgress, listProgress, nextStepOf } from "./display.ts";
import { type FollowOptions, followChange, reportOutcome } from "./follow.ts";
import { addRequestOptions, planChange, type RequestFlags, readRequest, startChange } from "./start.ts";

function withWaiting(command: Command): Command {
  return command
    .option("--wait", "show the stages as they pass, and exit 0 only if it succeeds")
    .addOption(timeoutOption());
}

function announce({ format, say }: Context, { kind, metadata }: ClusterChange, done: string): void {
  if (!format) say(`${qualifiedName(kind, metadata.name)} ${done}`);
}

async function conclude(context: Context, change: ClusterChange, options: FollowOptions): Promise<void> {
  const latest = options.wait ? await followChange(context, change.metadata, options) : change;
  if (context.format) await printResources(context.format, latest);
}

function addPlanAndStart(group: Command): void {
  addRequestOptions(
    clientCommand(group, "plan", {
      "See what it takes to make a cluster as its definition says": "change plan edge-1",
      "See every hop of an upgrade": "change plan edge-1 --kube-version 1.34.3 --batch-size 10%",
    }),
  )
    .description("show the stages, with a reason for each, and the findings; store nothing")
    .addOption(outputOption())
    .action(async (cluster: string | undefined, flags: RequestFlags, command: Command) =>
      planChange(contextOf(command), await readRequest(cluster, flags), flags),
    );
  const start = clientCommand(group, "start", {
    "Install, add and remove nodes, as the definition says": "change start edge-1 --wait",
    "Upgrade the GPU nodes one at a time, and the other workers in fives":
      "change start edge-1 --kube-version 1.34.3 --batch-size 5 --batch-size gpu=1 --gate shell@hooks:smoke.sh",
    "Restore etcd from the snapshot that an operation kept": "change start edge-1 --restore-from nightly-backup",
  });
  withWaiting(addRequestOptions(start))
    .description("show the plan, and start the change")
    .option("-y, --yes", "remove nodes or restore without asking")
    .addOption(outputOption())
    .action(async (cluster: string | undefined, flags: RequestFlags & WaitFlags) => {
      const context = contextOf(start);
      const { plan, change } = await startChange(context, await readRequest(cluster, flags), flags);
      if (!change) return;
      announce(context, change, "created");
      const { metadata, status } = change;
      if (!flags.wait && status.endTime) await reportOutcome(context, change);
      else if (!flags.wait && !context.format)
        context.say(`To follow it: ${context.suggest(["change", "status", metadata.name], metadata.namespace)}`);
      await conclude(context, change, { ...flags, shown: plan });
    });
}

/** A cluster has one unfinished change at most, so its name is enough. Without one, it stands for its latest. */
async function changeOfCluster({ client }: Context, cluster: string): Promise<string> {
  const { change } = (await client.clusters.get(cluster)).status;
  const query = { fieldSelector: `spec.cluster=${cluster}`, limit: 1 };
  const name = change ?? (await client.changes.list(query)).items[0]?.metadata.name;
  if (name === undefined) throw new Error(`Cluster "${cluster}" has had no change.`);
  return name;
}

/** Makes a command take one change, by its name or by its cluster. */
function onOne<Flags>(command: Command, act: (context: Context, name: string, flags: Flags) => Promise<void>): void {
  command
    .argument("[change]", "its name, unless --cluster is given")
    .addOption(clusterOption("the change that this cluster has, or had last"))
    .addOption(outputOption())
    .action(async (word: string | undefined, flags: Flags & ClusterFlags) => {
      const [context, { cluster }] = [contextOf(command), flags];
      if (word !== undefined && cluster === undefined) return act(context, bareName(word, CHANGE), flags);
      if (word === undefined && cluster !== undefined)
        return act(context, await changeOfCluster(context, cluster), flags);
      throw new Error("Name the change, or else its cluster with --cluster.");
    });
}

function control<Flags>(
  command: Command,
  done: string,
  act: (changes: Changes, name: string, flags: Flags) => Promise<ClusterChange>,
): void {
  onOne<Flags & WaitFlags>(command, async (context, name, flags) => {
    const change = await act(context.client.changes, name, flags);
    announce(context, change, done);
    if (change.status.phase === "Cancelled")
      context.say(indent(`${describeProgress(change.status)}\n${nextStepOf(context, change)}`));
    await conclude(context, change, flags);
  });
}

function addStatus(group: Command): void {
  const command = clientCommand(group, "status", {
    "Follow it until it ends or halts": "change status to-1.34",
    "See once what a cluster's change has done": "change status -c edge-1 --no-wait",
  })
    .description("show the stages as they pass, and exit 0 only if it succeeds")
    .option("--no-wait", "show it once, and exit 0")
    .addOption(timeoutOption());
  onOne<WaitFlags>(command, async (context, name, flags) => {
    const change = await context.client.changes.get(name);
    if (!flags.wait && !context.format) {
      if (change.status.stages.length > 0) context.say(indent(listProgress(change.status)));
      await reportOutcome(context, change);
    }
    await conclude(context, change, flags);
  });
}

function addAllow(group: Command): void {
  clientCommand(group, "allow", { "Run a repair while a change has the cluster": "change allow restart-kubelet" })
    .description("let a queued operation run between the stages of its cluster's change")
    .usage("[options] [change] <operation>")
    .argument("<name>", "the operation, or the change if the operation follows")
    .argument("[operation]")
    .addOption(outputOption())
    .action(async (first: string, second: string | undefined, _flags: unknown, command: Command) => {
      const context = contextOf(command);
      const { changes, operations } = context.client;
      const operation = bareName(second ?? first);
      const name =
        second === undefined
          ? await changeOfCluster(context, (await operations.get(operation)).spec.cluster)
          : bareName(first, CHANGE);
      const change = await changes.allow(name, { operation });
      announce(context, change, `lets ${operation} through`);
      await conclude(context, change, {});
    });
}

export function addChange(program: Command): void {
  const group = program.command("change").description("take a cluster from what it is to what its definition says");
  acceptConnectionFlagsFirst(group);
  addPlanAndStart(group);
  addStatus(group);
  const add = (verb: string, description: string, example = ""): Command =>
    clientCommand(group, verb, { [`To ${description}`]: `change ${verb} to-1.34${example}` }).description(description);

  control(add("pause", "begin no further stage for now"), "paused", (changes, name) => changes.pause(name));
  control(
    withWaiting(add("resume", "go on after a pause, or with a plan that has changed")),
    "resumed",
    (changes, name) => changes.resume(name),
  );
  control<RetryChangeRequest>(
    withWaiting(add("retry", "go on after a failure", " --wait")).addOption(acknowledgeOption()),
    "retried",
    (changes, name, { acknowledge }) => changes.retry(name, { acknowledge }),
  );
  control<CancelChangeRequest>(
    add("cancel", "begin nothing more, for good").option("--stop-running", "also stop the operation that has begun"),
    "cancelled",
    (changes, name, { stopRunning }) => changes.cancel(name, { stopRunning }),
  );
  addAllow(group);
}
