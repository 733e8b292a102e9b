import { type Command, Option } from "commander";
import type { Flags } from "../service/config.ts";
import { flagOf, SETTINGS, type Setting, variableOf } from "../service/settings.ts";
import { examples } from "./flags.ts";
import type { ArchiveFlags } from "./service/archive.ts";
import type { CrdFlags } from "./service/crds.ts";
import type { ReleaseFlags } from "./service/release-jobs.ts";

/** A command that takes the service's settings. Its code loads only when it runs, which keeps the others quick. */
function serviceCommand(program: Command, name: string, shown: Record<string, string>): Command {
  const command = program.command(name).addHelpText("after", examples(shown));
  const notes = [
    `\nEach flag is also a variable, such as ${variableOf("dataDir")}. Give secrets that way, not as flags.`,
  ];
  for (const [key, setting] of Object.entries<Setting>(SETTINGS)) {
    if (setting.isVariableOnly) {
      notes.push(`${variableOf(key)} has no flag. It is ${setting.help}.`);
      continue;
    }
    const help = setting.default ? `${setting.help} (default: ${setting.default})` : setting.help;
    command.addOption(new Option(setting.value ? `${flagOf(key)} <${setting.value}>` : flagOf(key), help));
  }
  return command.addHelpText("after", notes.join("\n"));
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
      await (await import("./service/serve.ts")).serve(flags, { api: true, workers: !isApiOnly(flags) });
    });

  serviceCommand(program, "worker", {
    "Work for an API that shares this Redis": "worker --runner kubernetes --redis-url redis://redis:6379",
  })
    .description("run the workers, with no API")
    .action(async (flags: Flags) => (await import("./service/serve.ts")).serve(flags, { api: false, workers: true }));

  addCrds(program);
  addArchive(program);
  addMaintenanceCommands(program);
  addReleaseJobs(program);
}

function addCrds(program: Command): void {
  program
    .command("crds")
    .description("print the definitions of the custom resources, for serve --custom-resources")
    .addHelpText(
      "after",
      examples({
        "Install them": "crds | kubectl apply --server-side -f -",
        "Keep the definitions that kubean installed": "crds --group clusterops.io | kubectl apply --server-side -f -",
      }),
    )
    .addOption(new Option("--group <name>", "only this API group").choices(["kubean.io", "clusterops.io"]))
    .addOption(
      new Option("-o, --output <format>", "json prints one on each line").choices(["yaml", "json"]).default("yaml"),
    )
    .action(async (flags: CrdFlags) => (await import("./service/crds.ts")).printCrds(flags));
}

function addArchive(program: Command): void {
  const keys = `${variableOf("logArchiveAccessKey")} and ${variableOf("logArchiveSecretKey")}`;
  const others = variableOf("logArchiveOtherSecretKeys");
  program
    .command("archive")
    .description("serve a folder as the archive, for processes that share no disk")
    .addHelpText("after", examples({ "Do what the chart's archive pod does": "archive /data --host 0.0.0.0" }))
    .addHelpText("after", `\nClients sign with ${keys}.\n${others} lists further secret keys, during a rotation.`)
    .argument("<folder>")
    .option("--host <address>", "where it listens", "127.0.0.1")
    .option("--port <port>", "its port; 0 takes a free one", "9000")
    .action(async (folder: string, flags: ArchiveFlags) => {
      await (await import("./service/archive.ts")).serveArchive(folder, flags);
    });
}

function addMaintenanceCommands(program: Command): void {
  serviceCommand(program, "doctor", {
    "Check this machine": "doctor --installer-dir ~/kubespray",
    "Check a deployment's Redis and rights, for a program to read": "doctor --runner kubernetes -o json",
  })
    .description("check Redis, the key, Kubernetes and the tools, and say how to fix each")
    .option("--api-only", "check only what a process with no workers needs")
    .addOption(new Option("-o, --output <format>", "print only data on stdout").choices(["json"]))
    .action(async (flags: Flags) => (await import("./service/doctor.ts")).doctor(flags, isApiOnly(flags)));

  serviceCommand(program, "rotate-key", {
    "Replace the key in the data folder, while the service is stopped": "rotate-key",
    "Seal a shared Redis under the new key, once every process has it":
      "rotate-key --redis-url redis://redis:6379 --encryption-key $NEW --other-encryption-keys $OLD",
  })
    .description("seal all data again under a new encryption key")
    .action(async (flags: Flags) => (await import("./service/rotate-key.ts")).rotateKey(flags));

  serviceCommand(program, "backup", { "Save everything, while the service runs": "backup clusterops.backup" })
    .description("write all resources, logs and artifacts to a file, with their secrets sealed")
    .argument("<file>")
    .option("--without-archived-logs", "read nothing from the archive: neither logs' text nor artifacts' bytes")
    .option("--without-artifacts", "leave out the artifacts' bytes")
    .action(async (file: string, flags: Flags) => (await import("./service/backup.ts")).backup(file, flags));

  serviceCommand(program, "restore", {
    "Fill an empty Redis, before the service starts": "restore clusterops.backup",
    "Only prove that the file is whole, and that the key opens it": "restore clusterops.backup --dry-run",
  })
    .description("read a backup into an empty Redis, and hold what had not begun")
    .argument("<file>")
    .option("--dry-run", "verify the file, and write nothing")
    .option("--without-artifacts", "do not write the artifacts' bytes to the archive")
    .action(async (file: string, flags: Flags) => (await import("./service/backup.ts")).restore(file, flags));
}

function addReleaseJobs(program: Command): void {
  program
    .command("release-jobs")
    .description("after an uninstall, drop our finalizers and delete the Jobs that have not begun")
    .addHelpText(
      "after",
      examples({
        "Do what the chart's hook does, once no worker is left":
          "release-jobs --job-namespace clusterops-jobs --selector clusterops.io/release=ops.clusterops",
      }),
    )
    .requiredOption("--job-namespace <name>", "where the Jobs are")
    .requiredOption("--selector <labels>", "which of our Jobs: those of the installation that is gone")
    .option("--keep-seconds <seconds>", "how long a Job that has begun stays after its end", "86400")
    .action(async (flags: ReleaseFlags) => (await import("./service/release-jobs.ts")).releaseJobs(flags));
}

function isApiOnly(flags: Flags): boolean {
  return flags.apiOnly === true || /^(?:true|1|yes|on)$/i.test(process.env[variableOf("apiOnly")] ?? "");
}
