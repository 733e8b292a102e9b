import { type Command, Option } from "commander";
import type { ResolveRequest } from "../../client/index.ts";
import { contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { bareName, qualifiedName } from "../kinds.ts";
import { printResources } from "../output/data.ts";

export function addResolve(program: Command): void {
  clientCommand(program, "resolve", {
    "Free the cluster's lane, once you know that the work has stopped":
      "resolve add-node4 --outcome Failed --comment 'The node lost power'",
  })
    .description("end a Lost attempt on your word")
    .argument("<operation>")
    .addOption(new Option("--outcome <phase>", "how it ended").choices(["Succeeded", "Failed"]).makeOptionMandatory())
    .option("--comment <text>", "how you know")
    .addOption(outputOption())
    .action(async (name: string, { outcome, comment }: ResolveRequest, command: Command) => {
      const context = contextOf(command);
      const operation = await context.client.operations.resolve(bareName(name), { outcome, comment });
      if (context.format) await printResources(context.format, operation);
      else context.say(`${qualifiedName(operation.kind, operation.metadata.name)} resolved as ${outcome}`);
    });
}
