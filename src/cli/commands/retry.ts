import { type Command, Option } from "commander";
import type { RetryRequest } from "../../client/index.ts";
import { contextOf } from "../context.ts";
import { acknowledgeOption, clientCommand, outputOption, timeoutOption } from "../flags.ts";
import { bareName, qualifiedName } from "../kinds.ts";
import { printResources } from "../output/data.ts";
import { type WaitFlags, waitIfAsked } from "../waiting.ts";

export function addRetry(program: Command): void {
  const inputsHelp = "the inventory, variables and hooks as they were or as they are; needed once they have changed";
  clientCommand(program, "retry", {
    "Run it again from the start": "retry add-node4 --wait",
    "Go on from the failed step, with the inventory as it is now": "retry add-node4 --from failedStep --inputs current",
    "Only on the hosts that failed or did not finish": "retry upgrade --hosts unfinished --wait",
  })
    .description("start a new attempt of a failed or cancelled operation")
    .argument("<operation>")
    .addOption(new Option("--from <where>", "where to begin; the start by default").choices(["start", "failedStep"]))
    .addOption(
      new Option("--hosts <which>", "where the failed step runs; all by default").choices(["all", "unfinished"]),
    )
    .addOption(new Option("--inputs <which>", inputsHelp).choices(["frozen", "current"]))
    .option("--allow-superseded", "even though a later operation has changed the cluster")
    .addOption(acknowledgeOption())
    .option("--wait", "show the steps as they pass, and exit 0 only if it succeeds")
    .option("--follow", "as --wait, but print the log")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name: string, flags: RetryRequest & WaitFlags, command: Command) => {
      const context = contextOf(command);
      const { from, hosts, inputs, allowSuperseded, acknowledge } = flags;
      const operation = await context.client.operations.retry(bareName(name), {
        from,
        hosts,
        inputs,
        allowSuperseded,
        acknowledge,
      });
      const { kind, metadata, status } = operation;
      if (!context.format) context.say(`${qualifiedName(kind, metadata.name)} retried as attempt ${status.attempt}`);
      const latest = await waitIfAsked(context, operation, flags);
      if (context.format) await printResources(context.format, latest);
    });
}
