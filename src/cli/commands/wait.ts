import type { Command } from "commander";
import { contextOf } from "../context.ts";
import { clientCommand, outputOption, timeoutOption } from "../flags.ts";
import { bareName } from "../kinds.ts";
import { printNamed } from "../output/data.ts";
import { type WaitFlags, waitForAll } from "../waiting.ts";

export function addWait(program: Command): void {
  clientCommand(program, "wait", {
    "Go on only after a success": "wait add-node4 && echo ready",
    "Wait for two, but no longer than half an hour": "wait install smoke-test --timeout 30m",
  })
    .description("wait for operations, and exit 0 only if all succeed")
    .argument("<operations...>")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (names: string[], flags: WaitFlags, command: Command) => {
      const context = contextOf(command);
      const ids = names.map((name) => ({ namespace: context.namespace, name: bareName(name) }));
      const found = (await waitForAll(context, ids, flags)).filter((operation) => operation !== undefined);
      if (context.format) await printNamed(context.format, names, found);
    });
}
