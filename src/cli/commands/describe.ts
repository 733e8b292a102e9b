import type { Command } from "commander";
import { contextOf } from "../context.ts";
import { clientCommand } from "../flags.ts";
import { forEachName } from "../for-each-name.ts";
import { KIND_HELP, readTargets } from "../kinds.ts";
import { describe } from "../output/description.ts";

export function addDescribe(program: Command): void {
  clientCommand(program, "describe", {
    "See an operation's steps and earlier attempts": "describe operation add-node4",
    "See what a cluster is doing": "describe cluster/edge-1",
  })
    .description("show resources in detail")
    .argument("<kind>", KIND_HELP)
    .argument("[names...]")
    .action(async (first: string, rest: string[], _flags: unknown, command: Command) => {
      const { kind, names } = readTargets(first, rest);
      if (names.length === 0) throw new Error(`Name the ${kind.singular} to describe.`);
      const context = contextOf(command);
      const texts = await forEachName(names, async (name) => describe(await kind.collection(context.client).get(name)));
      if (texts.length > 0) context.say(texts.join("\n\n"));
    });
}
