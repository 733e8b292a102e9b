// `change plan` and `change start`, which both begin with the plan.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { ChangePlan, ChangeRequest, ChangeSpec, ClusterChange } from "../../client/index.ts";
import { CLUSTER_ARGUMENT, type ClusterFlags, clusterOption, oneCluster } from "../cluster-name.ts";
import type { Context } from "../context.ts";
import { addPair } from "../flags.ts";
import { documentsIn, readTextFile, sendManifests } from "../manifests.ts";
import { HOOK_HELP } from "../operation-flags.ts";
import { printData } from "../output/data.ts";
import { reportError } from "../output/errors.ts";
import { failIfBlocked } from "../output/plan.ts";
import { confirm } from "../output/terminal.ts";
import { describeChangePlan } from "./display.ts";
import { type ChangeFlags, changeFieldsFrom, changeOptions } from "./flags.ts";

export interface RequestFlags extends ChangeFlags, ClusterFlags, Pick<ChangeSpec, "restoreFrom"> {
  filename?: string;
  name?: string;
  label?: Record<string, string>;
}

/** Hands the request to a call of the client. */
type Send = <Answer>(call: (body: ChangeRequest | string) => Promise<Answer>) => Promise<Answer>;

function readRestoreFrom(text: string): ChangeSpec["restoreFrom"] {
  // `-o name` prints operation/NAME.
  const named = text.replace(/^operation\//, "");
  const [, operation, path] = /^([^/]+)(?:\/(.+))?$/s.exec(named) ?? [];
  if (!operation) throw new InvalidArgumentError("It must be OPERATION, or OPERATION/PATH.");
  return { operation, path };
}

export function addRequestOptions(command: Command): Command {
  const options = [
    clusterOption("the cluster to change"),
    ...changeOptions(),
    new Option("--restore-from <operation[/path]>", "restore etcd from the snapshot that it kept")
      .argParser(readRestoreFrom)
      .conflicts(["kubeVersion", "via", "renewCertificates"]),
    new Option("--name <name>", "its name (default: a new one)"),
    new Option("--label <key=value>", "a label; repeatable").argParser(addPair),
  ];
  const file = new Option("-f, --filename <file>", "a ClusterChange's manifest, or - for stdin");
  command.addOption(file.conflicts(options.map((option) => option.attributeName())));
  for (const option of options) command.addOption(option.helpGroup("The change:"));
  return command
    .usage("(<cluster> | --cluster <name> | -f <file>) [options]")
    .argument(...CLUSTER_ARGUMENT)
    .addHelpText("after", HOOK_HELP.replace(/\n.*\+git.*/g, ""));
}

/** A file is sent as text, so that a fault has its line. */
export async function readRequest(cluster: string | undefined, flags: RequestFlags): Promise<Send> {
  const { filename, name, label: labels, restoreFrom } = flags;
  if (filename === undefined) {
    if (flags.gate?.actionSource === "git") throw new Error("A gate from Git needs a manifest. Give one with -f.");
    const spec = { cluster: oneCluster(flags, cluster), ...changeFieldsFrom(flags), restoreFrom };
    return (call) => call({ metadata: { name, labels }, spec });
  }
  if (cluster !== undefined) throw new Error(`The manifest names its cluster. Leave out "${cluster}", or else -f.`);
  const file = await readTextFile(filename);
  if ((await documentsIn(file)).length === 1) return (call) => sendManifests([file], call);
  throw new Error(`${file.name} must hold one ClusterChange. To send it with other documents, use apply.`);
}

/** Makes the command fail if the change would be refused. */
function failIfRefused(plan: ChangePlan, { filename }: Pick<RequestFlags, "filename">): void {
  if (plan.errors.length > 0) reportError("It would be refused, for the errors in its plan.");
  else failIfBlocked([plan], filename === undefined ? undefined : (codes) => `list ${codes} in spec.acknowledge`);
}

export async function planChange(context: Context, send: Send, flags: RequestFlags): Promise<void> {
  const plan = await send((body) => context.client.changes.plan(body));
  if (context.format) await printData(context.format, plan, []);
  else context.say(`change ${plan.outcome} (dry run)\n${describeChangePlan(plan)}`);
  if (plan.errors.length > 0 && context.format) context.say(describeChangePlan(plan));
  failIfRefused(plan, flags);
}

/** Shows the plan, and submits the change unless that plan is blocked. */
export async function startChange(
  { client: { changes }, say }: Context,
  send: Send,
  flags: RequestFlags & { yes?: boolean },
): Promise<{ plan: ChangePlan; change?: ClusterChange }> {
  const planNow = (): Promise<ChangePlan> => send((body) => changes.plan(body));
  const plan = await planNow();
  if (plan.outcome !== "unchanged") say(`Plan:\n${describeChangePlan(plan)}`);
  if (plan.outcome === "blocked") {
    failIfRefused(plan, flags);
    return { plan };
  }
  if (plan.isDestructive && !flags.yes) {
    if (!process.stdin.isTTY) throw new Error("It removes nodes or restores, so it was not started. Add --yes.");
    if (!(await confirm("Start it?"))) throw new Error("It was not started.");
    // The question may have been open for a long time.
    if ((await planNow()).digest !== plan.digest)
      throw new Error("The plan has changed since it was shown, so nothing was started. Run the command again.");
  }
  return { plan, change: await send((body) => changes.create(body)) };
}
