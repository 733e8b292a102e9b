import type { Command } from "commander";
import { contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { forEachName } from "../for-each-name.ts";
import { bareName, qualifiedName } from "../kinds.ts";
import { printNamed } from "../output/data.ts";

export function addResume(program: Command): void {
  clientCommand(program, "resume", {
    "Let it run, once you know that it did not run after the backup was made": "resume add-node4",
  })
    .description("let operations that a restore held back take their turn")
    .argument("<operations...>")
    .addOption(outputOption())
    .action(async (names: string[], _flags: unknown, command: Command) => {
      const context = contextOf(command);
      const resumed = await forEachName(names, (name) => context.client.operations.resume(bareName(name)));
      if (context.format) await printNamed(context.format, names, resumed);
      else for (const { kind, metadata } of resumed) context.say(`${qualifiedName(kind, metadata.name)} resumed`);
    });
}
