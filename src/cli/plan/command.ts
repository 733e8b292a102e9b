import type { Command } from "commander";
import { fileOption } from "../commands/apply.ts";
import { type Context, contextOf } from "../context.ts";
import { acknowledgeOption, clientCommand, forceOption, onlyIfChangedOption, outputOption } from "../flags.ts";
import { OPERATION, qualifiedName } from "../kinds.ts";
import { HOOK_HELP, operationOptions, requestFrom } from "../operation-flags.ts";
import { printData } from "../output/data.ts";
import { describeError } from "../output/errors.ts";
import { describePlan } from "../output/plan.ts";
import { warn, write } from "../output/terminal.ts";
import { pruneOptions, type SendFlags, sendFiles } from "../send-files.ts";
import { failureInMarkdown } from "./markdown.ts";
import { type ReportFlags, reportPlan, setExitCode } from "./report.ts";

type PlanFlags = Omit<Partial<SendFlags>, "output"> & ReportFlags;

export function addPlan(program: Command): void {
  const options = operationOptions();
  const ofRun = options.map((option) => option.attributeName());
  const command = clientCommand(program, "plan", {
    "See what a manifest would change, and what would run": "plan -f edge-1.yml",
    "Write a comment for a pull request, and exit 2 if anything would change":
      "plan -R -f fleet/ --prune -l repo=fleet -o markdown --exit-code",
    "Try the flags of run": "plan -c edge-1 --playbook scale.yml -- --limit=node4",
  })
    .description("show what would change, what would run on which hosts, and what is dangerous; store nothing")
    .usage("(-f <path> | the flags of run) [options] [-- args...]")
    .argument("[args...]", "extra arguments for the action, after --")
    .addOption(fileOption().conflicts(ofRun))
    .option("-R, --recursive", "also read the folders within a folder")
    .option("--exit-code", "exit 0 if nothing would change, 2 if something would, and 1 if anything is blocked")
    .addOption(forceOption())
    .addOption(onlyIfChangedOption())
    .addOption(acknowledgeOption())
    .addOption(outputOption("markdown"))
    .addHelpText("after", HOOK_HELP)
    .action((_args: string[], flags: PlanFlags) =>
      plan(command, flags).catch(async (error: unknown) => {
        // Whoever posts the output as a comment should not post an empty one.
        if (flags.output === "markdown") await write(failureInMarkdown(describeError(error)));
        throw error;
      }),
    );
  for (const option of pruneOptions()) command.addOption(option.conflicts(ofRun));
  for (const option of options) command.addOption(option);
}

async function plan(command: Command, flags: PlanFlags): Promise<void> {
  const [context, { filename, output: _output, ...rest }] = [contextOf(command), flags];
  if (!filename) return planFromFlags(context, command, flags);
  if (command.args.length > 0) throw new Error(`"${command.args[0]}" belongs to no flag. Repeat -f for each file.`);
  await reportPlan(context, await sendFiles(context, { ...rest, filename, dryRun: true }), flags);
}

async function planFromFlags(context: Context, command: Command, flags: PlanFlags): Promise<void> {
  if (!command.getOptionValue("cluster")) throw new Error("Give a manifest with -f, or a cluster with --cluster.");
  const { force, onlyIfChanged, acknowledge, output } = flags;
  const options = { force, onlyIfChanged, acknowledge };
  const plan = await context.client.operations.plan(await requestFrom(command), options);
  const { name = "", outcome, warnings } = plan;
  const items = [{ kind: OPERATION.kind, namespace: context.namespace, name, outcome, plan }];
  if (output === "markdown") return reportPlan(context, items, flags);
  for (const warning of warnings) warn(warning);
  const names = name ? [qualifiedName(OPERATION.kind, name)] : [];
  if (!output) context.say(`${names[0] ?? OPERATION.singular} ${outcome} (dry run)\n${describePlan(plan)}`);
  setExitCode(items, flags);
  if (output) await printData(output, plan, names);
}
