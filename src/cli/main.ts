#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { errorCode } from "../model/problem.ts";
import { addChange } from "./changes/commands.ts";
import { addAudit, addWhoAmI } from "./commands/access.ts";
import { addApply } from "./commands/apply.ts";
import { addApprove } from "./commands/approve.ts";
import { addArtifacts } from "./commands/artifacts.ts";
import { addDismiss } from "./commands/attention.ts";
import { addCheck } from "./commands/check.ts";
import { addCreate } from "./commands/create.ts";
import { addDelete } from "./commands/delete.ts";
import { addDescribe } from "./commands/describe.ts";
import { addExport } from "./commands/export.ts";
import { addGet } from "./commands/get.ts";
import { addPin } from "./commands/hosts.ts";
import { addImport } from "./commands/import.ts";
import { addKubeconfig } from "./commands/kept.ts";
import { addDeliveries, addNotify } from "./commands/notifier.ts";
import { addCancel, addLogs, addResolve, addRetry, addWait } from "./commands/operations.ts";
import { addPatch } from "./commands/patch.ts";
import { addValidate } from "./commands/releases.ts";
import { addResults } from "./commands/results.ts";
import { addResume } from "./commands/resume.ts";
import { addRun } from "./commands/run.ts";
import { acceptConnectionFlagsFirst, examples } from "./flags.ts";
import { reportError } from "./output/errors.ts";
import { addPlan } from "./plan/command.ts";
import { addRollout } from "./rollouts/commands.ts";
import { addServiceCommands } from "./service-commands.ts";

const { version } = createRequire(import.meta.url)("clusterops/package.json") as { version: string };

const program = new Command("clusterops")
  .description(
    "Runs playbooks, scripts and Helm releases on Kubernetes clusters: never lost, never started twice, never overlapping.",
  )
  .version(version)
  .showHelpAfterError("Add --help for the flags and some examples.")
  .addHelpText(
    "after",
    examples({
      "Start the service": "serve",
      "Store a cluster, run its operations, and watch the steps pass": "apply -f edge-1/ --wait",
      "See what has run": "get operations",
      "Go on from the step that failed": "retry add-node4 --from failedStep --wait",
    }),
  );

acceptConnectionFlagsFirst(program);
const groups = {
  "Store and edit:": [addApply, addImport, addCreate, addPatch, addDelete, addExport],
  "Run:": [
    addPlan,
    addRun,
    addChange,
    addRollout,
    addWait,
    addRetry,
    addCancel,
    addApprove,
    addResolve,
    addResume,
    addDismiss,
  ],
  "Look:": [addGet, addDescribe, addLogs, addResults, addArtifacts],
  "Reach a cluster:": [addCheck, addPin, addValidate, addKubeconfig],
  "Access and notifiers:": [addWhoAmI, addAudit, addNotify, addDeliveries],
  "The service:": [addServiceCommands],
};
for (const [heading, additions] of Object.entries(groups)) {
  program.commandsGroup(heading);
  for (const add of additions) add(program);
}
program.commandsGroup("Help:").helpCommand(true);

program.hook("preAction", (_program, command) => {
  // A service must outlive the reader of its output. A client command has nothing left to do.
  if (!command.options.some((option) => option.long === "--token")) return;
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error) => {
      if (errorCode(error) !== "EPIPE") reportError(error);
      process.exit();
    });
  }
});

await program.parseAsync().catch(reportError);
