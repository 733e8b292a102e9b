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
import { qualifiedName } from "../kinds.ts";
import { HOOK_HELP, type OperationFlags, operationOptions, requestFrom } from "../operation-flags.ts";
import { printResources } from "../output/data.ts";
import { reportStale, type WaitFlags, waitIfAsked } from "../waiting.ts";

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
