import { type Command, Option } from "commander";
import type { AuditEntry, AuditOptions } from "../../client/index.ts";
import { contextOf } from "../context.ts";
import { type CommonFlags, clientCommand, outputOption, timeFrom, wholeNumberFrom } from "../flags.ts";

import { printData } from "../output/data.ts";
import { table } from "../output/fields.ts";
import { printLine, write } from "../output/terminal.ts";

const HEADINGS = ["TIME", "USER", "VIA", "ADDRESS", "ACTION", "NAMESPACE", "RESOURCE", "OUTCOME", "DETAIL"];

export function addAudit(program: Command): void {
  clientCommand(program, "audit", {
    "See what Alice did today, with any of her tokens": "audit --user alice --since 24h",
    "See who was refused, and why": "audit --outcome refused",
    "See who changed a cluster": "audit -n team-a --resource clusters/edge-1",
  })
    .description("show who did what, newest first, in every namespace unless -n names one")
    .option("--user <name>", "across all of their tokens")
    .option("--action <name>", "such as submitOperation or login")
    .option("--resource <path>", "such as operations, or operations/add-node4")
    .addOption(
      new Option("--outcome <outcome>", "refused is for want of a right").choices(["done", "failed", "refused"]),
    )
    .option("--since <when>", "a time, or a duration ago such as 24h", (text) => timeFrom(text, -1))
    .option("--limit <count>", "only the newest", wholeNumberFrom(1), 100)
    .addOption(outputOption().choices(["json", "yaml"]))
    .action(async (flags: AuditOptions & CommonFlags, command: Command) => {
      const { client, format } = contextOf(command);
      const { user, action, resource, outcome, since, limit } = flags;
      const items = await client
        .inNamespace(flags.namespace || undefined)
        .audit({ user, action, resource, outcome, since, limit });
      if (format) return printData(format, { items }, []);
      if (items.length === 0) return printLine("No entries found.", process.stderr);
      await write(table(HEADINGS, items.map(cellsOf)));
    });
}

function cellsOf({ time, actor, address, action, namespace, resource, outcome, detail }: AuditEntry): string[] {
  const via = actor?.through ?? actor?.token ?? actor?.via;
  const cells = [time.replace(/\.\d+/, ""), actor?.user, via, address, action, namespace, resource, outcome, detail];
  return cells.map((cell) => cell || "-");
}
