import { type Command, Option } from "commander";
import type { Flags } from "../service/config.ts";
import { flagOf, SETTINGS, type Setting, variableOf } from "../service/settings.ts";
import { examples } from "./flags.ts";

/** A command that takes the service's settings. Its code loads only when it runs, which keeps the others quick. */
function serviceCommand(program: Command, name: string, shown: Record<string, string>): Command {
  const command = program.command(name).addHelpText("after", examples(shown));
  for (const [key, setting] of Object.entries<Setting>(SETTINGS)) {
    const help = setting.default ? `${setting.help} (default: ${setting.default})` : setting.help;
    command.addOption(new Option(setting.value ? `${flagOf(key)} <${setting.value}>` : flagOf(key), help));
  }
  const note = `\nEach flag is also a variable, such as ${variableOf("dataDir")}. Give secrets that way, not as flags.`;
  return command.addHelpText("after", note);
}

export function addServiceCommands(program: Command): void {
  serviceCommand(program, "serve", {
    "Run everything on this machine": "serve --installer-dir ~/kubespray",
    "Run operations as Jobs": "serve --runner kubernetes --job-namespace clusterops",
    "Serve only the API, beside separate workers": "serve --api-only --redis-url redis://redis:6379",
  })
    .description("run the API and the workers")
    .option("--api-only", "run no workers")
    .action(async (flags: Flags) => {
      const isApiOnly = flags.apiOnly === true || /^(?:true|1|yes|on)$/i.test(process.env[variableOf("apiOnly")] ?? "");
      await (await import("./service/serve.ts")).serve(flags, { api: true, workers: !isApiOnly });
    });

  serviceCommand(program, "worker", {
    "Work for an API that shares this Redis": "worker --runner kubernetes --redis-url redis://redis:6379",
  })
    .description("run the workers, with no API")
    .action(async (flags: Flags) => (await import("./service/serve.ts")).serve(flags, { api: false, workers: true }));
}
