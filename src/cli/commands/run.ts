import type { Command } from "commander";
import type { Operation } from "../../client/index.ts";
import { type Context, contextOf } from "../context.ts";
import {
  type AcknowledgeFlags,
  acknowledgeOption,
  clientCommand,
  forceOption,
  onlyIfChangedOption,
  outputOption,
  type RepeatFlags,
  timeoutOption,
} from "../flags.ts";
import { OPERATION, qualifiedName } from "../kinds.ts";
import { HOOK_HELP, type OperationFlags, operationOptions, requestFrom } from "../operation-flags.ts";
import { printData, printResources } from "../output/data.ts";
import { describePlan, failIfBlocked } from "../output/plan.ts";
import { warn } from "../output/terminal.ts";
import { reportStale, type WaitFlags, waitIfAsked } from "../waiting.ts";
import { type ApplyFlags, apply, fileOption } from "./apply.ts";

interface RunFlags extends OperationFlags, WaitFlags, AcknowledgeFlags, RepeatFlags {
  idempotencyKey?: string;
}

export function addRun(program: Command): void {
  const command = clientCommand(program, "run", {
    "Add a node. What follows -- goes to ansible-playbook":
      "run -c edge-1 --playbook scale.yml --wait -- --limit=node4",
    "Run bash text, and print its log": "run -c edge-1 --shell 'echo \"$CLUSTER_NAME\"' --follow",
    "Restart kubelet on the workers, two at a time, if all hosts pass a check":
      "run -c edge-1 --ssh 'systemctl restart kubelet' --hosts kube_node --batch-size 2 --pre-hook hostCheck",
    "Upgrade, after a script from the ConfigMap hooks":
      "run -c edge-1 --playbook upgrade-cluster.yml -e kube_version=1.33.1 --pre-hook shell@hooks:backup.sh",
    "Keep a verified snapshot of etcd, which a change can restore":
      "run -c edge-1 --lifecycle snapshot --name backup-1 --wait",
    "Install a chart, and wait until its workloads are ready":
      "run -c edge-1 --helm install --release shop/web --repo https://charts.example --chart web --set replicas=2 --wait",
  })
    .description("submit one operation, given by flags")
    .usage(
      "--cluster <name> (--playbook <name> | --shell <text> | --ssh <text> | --host-check | --lifecycle <step> | --helm <action>) [options] [-- args...]",
    )
    .argument("[args...]", "extra arguments for the action, after --")
    .option("--wait", "show the steps as they pass, and exit 0 only if it succeeds")
    .option("--follow", "as --wait, but print the log")
    .addOption(timeoutOption())
    .addOption(forceOption())
    .addOption(onlyIfChangedOption())
    .option("--idempotency-key <key>", "the same key again gives the first operation, and runs nothing")
    .addOption(acknowledgeOption())
    .addOption(outputOption())
    .addHelpText("after", HOOK_HELP)
    .action((_args: string[], flags: RunFlags) => run(command, flags));
  for (const option of operationOptions()) command.addOption(option);
}

async function run(command: Command, flags: RunFlags): Promise<void> {
  const context = contextOf(command);
  const { force, onlyIfChanged, idempotencyKey, acknowledge } = flags;
  const request = await requestFrom(command);
  const { operation, outcome } = await context.client.operations.submit(request, {
    force,
    onlyIfChanged,
    idempotencyKey,
    acknowledge,
  });
  if (!context.format) context.say(`${qualifiedName(operation.kind, operation.metadata.name)} ${outcome}`);
  if (outcome === "unchanged") context.say(explainUnchanged(context, operation, flags));
  const latest = await waitIfAsked(context, operation, flags);
  if (outcome === "unchanged" && flags.name !== undefined) reportStale(flags.name, operation.status.changes, flags);
  if (context.format) await printResources(context.format, latest);
}

function explainUnchanged(context: Context, { metadata, status }: Operation, flags: RunFlags): string {
  const fact = `Nothing new ran: the same was submitted before as ${metadata.name} (${status.phase}).`;
  const remedy = flags.onlyIfChanged ? "give --force in place of --only-if-changed" : "add --force";
  if (flags.name === undefined) return `${fact} To run it anyway, ${remedy}.`;
  const canRetry = !status.pruned && (status.phase === "Failed" || status.phase === "Cancelled");
  if (canRetry) return `${fact} To run it again: ${context.suggest(["retry", metadata.name])}`;
  const deletion = context.suggest(["delete", "operation", metadata.name]);
  return `${fact} To run it again, give a new --name, or first: ${deletion}`;
}

export function addPlan(program: Command): void {
  const options = operationOptions();
  const command = clientCommand(program, "plan", {
    "See the commands and hosts of a manifest's operations": "plan -f edge-1.yml",
    "Try the flags of run": "plan -c edge-1 --playbook scale.yml -- --limit=node4",
  })
    .description("show what would run, on which hosts, and what is dangerous; store nothing")
    .usage("(-f <path> | the flags of run) [options] [-- args...]")
    .argument("[args...]", "extra arguments for the action, after --")
    .addOption(fileOption().conflicts(options.map((option) => option.attributeName())))
    .option("-R, --recursive", "also read the folders within a folder")
    .addOption(forceOption())
    .addOption(onlyIfChangedOption())
    .addOption(acknowledgeOption())
    .addOption(outputOption())
    .addHelpText("after", HOOK_HELP)
    .action((_args: string[], flags: Partial<ApplyFlags>) => plan(command, flags));
  for (const option of options) command.addOption(option);
}

async function plan(command: Command, { filename, ...flags }: Partial<ApplyFlags>): Promise<void> {
  const context = contextOf(command);
  if (filename) {
    if (command.args.length > 0) throw new Error(`"${command.args[0]}" belongs to no flag. Repeat -f for each file.`);
    return apply(context, { ...flags, filename, dryRun: true });
  }
  if (!command.getOptionValue("cluster")) throw new Error("Give a manifest with -f, or a cluster with --cluster.");
  const { force, onlyIfChanged, acknowledge } = flags;
  const planned = await context.client.operations.plan(await requestFrom(command), {
    force,
    onlyIfChanged,
    acknowledge,
  });
  for (const warning of planned.warnings) warn(warning);
  const names = planned.name ? [qualifiedName(OPERATION.kind, planned.name)] : [];
  if (!context.format)
    context.say(`${names[0] ?? OPERATION.singular} ${planned.outcome} (dry run)\n${describePlan(planned)}`);
  failIfBlocked([planned]);
  if (context.format) await printData(context.format, planned, names);
}
