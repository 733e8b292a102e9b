import type { Command } from "commander";
import { contextOf } from "../context.ts";
import { clientCommand, outputOption } from "../flags.ts";
import { printData } from "../output/data.ts";
import { formatFields } from "../output/fields.ts";
import { credentialOf, rightsFields } from "../output/rights.ts";
import { printLine } from "../output/terminal.ts";

export function addWhoAmI(program: Command): void {
  clientCommand(program, "whoami", { "See what your token may do": "whoami" })
    .description("show who the service takes you for, and your rights")
    .addOption(outputOption())
    .action(async (_flags: unknown, command: Command) => {
      const { client, format } = contextOf(command);
      const me = await client.whoAmI();
      if (format) return printData(format, me, [me.user]);
      const rights = me.rights.length > 0 ? me.rights.map(rightsFields) : [{ Role: "none" }];
      const identity = { User: me.user, "Known by": credentialOf(me), Expires: me.expiresAt };
      printLine([identity, ...rights].map(formatFields).join("\n"));
    });
}
