import type { Command } from "commander";
import type { LogOptions } from "../../client/index.ts";
import { contextOf } from "../context.ts";
import { clientCommand, wholeNumberFrom } from "../flags.ts";
import { bareName } from "../kinds.ts";
import { write } from "../output/terminal.ts";

export function addLogs(program: Command): void {
  clientCommand(program, "logs", {
    "Follow an operation until its attempt ends": "logs -f add-node4",
    "See how the first attempt ended": "logs add-node4 --attempt 1 --tail 50",
  })
    .description("print an operation's log")
    .argument("<operation>")
    .option("-f, --follow", "go on until the attempt ends")
    .option("--tail <lines>", "start this many lines before the end", wholeNumberFrom(0))
    .option("--attempt <number>", "which attempt (default: the latest)", wholeNumberFrom(1))
    .action(async (name: string, { follow, tail, attempt }: LogOptions, command: Command) => {
      const { operations } = contextOf(command).client;
      for await (const lines of operations.streamLog(bareName(name), { follow, tail, attempt })) await write(lines);
    });
}
