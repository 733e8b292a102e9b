import { type Command, Option } from "commander";
import type {
  CancelRolloutRequest,
  Hook,
  ResumeRolloutRequest,
  RetryRolloutRequest,
  Rollout,
  RolloutRequest,
} from "../../client/index.ts";
import { addBatchSize, type ChangeFlags, changeFieldsFrom, changeOptions } from "../changes/flags.ts";
import { type Context, contextOf } from "../context.ts";
import {
  acceptConnectionFlagsFirst,
  acknowledgeOption,
  clientCommand,
  forceOption,
  onlyIfChangedOption,
  outputOption,
  parseSeconds,
  type RepeatFlags,
  readShare,
  timeoutOption,
  wholeNumberFrom,
} from "../flags.ts";
import { bareName, qualifiedName, ROLLOUT } from "../kinds.ts";
import { documentsIn, readTextFile } from "../manifests.ts";
import { addHook, HOOK_HELP, type OperationFlags, operationOptions, requestFrom } from "../operation-flags.ts";
import { printData, printResources } from "../output/data.ts";
import type { WaitFlags } from "../waiting.ts";
import { boardOf, describeRolloutPlan, failureLines } from "./display.ts";
import { followRollout } from "./follow.ts";

interface RolloutFlags extends Omit<ChangeFlags, "gate">, Pick<OperationFlags, "name" | "label"> {
  change?: boolean;
  filename?: string;
  selector?: string;
  waves?: (number | string)[];
  maxConcurrent?: number;
  maxFailures?: number | string;
  soak?: number;
  gate?: Hook | "nodesReady";
}

/** A change and an operation both take these, so a roll-out has its own. */
const FOR_BOTH = ["--gate", "--batch-size", "--acknowledge"];

/** Any of these makes it a roll-out of changes. */
function changeOnlyOptions(): Option[] {
  const ofChange = changeOptions().filter(({ long = "" }) => !FOR_BOTH.includes(long));
  return [new Option("--change", "take each cluster to its own definition"), ...ofChange];
}

function addRolloutOptions(command: Command): Command {
  const own = [
    new Option("-l, --selector <labels>", 'the clusters, such as tier=edge, or "*"'),
    new Option("--waves <sizes>", "such as 1,10%,100%; the last repeats (default: 1,100%)").argParser((text) =>
      text.split(",").map(readShare),
    ),
    new Option("--max-concurrent <count>", "clusters at once (default: 10)").argParser(wholeNumberFrom(1)),
    new Option("--max-failures <count>", "or a percentage; one more halts it (default: 0)").argParser(readShare),
    new Option(
      "--batch-size <size>",
      "a change's workers at once: N, P% or GROUP=N (default: 1); with --ssh, hosts",
    ).argParser(addBatchSize),
    new Option("--soak <duration>", "the pause between two waves").argParser(parseSeconds),
    new Option(
      "--gate <hook>",
      "it must pass on each cluster afterwards, or after each stage of a change; or nodesReady",
    ).argParser((text) => (text === "nodesReady" ? text : addHook(text)[0])),
  ].map((option) => option.helpGroup("The roll-out:"));
  const shared = operationOptions().filter(
    ({ long = "" }) => !["--cluster", "--after", "--unique-key", ...FOR_BOTH].includes(long),
  );
  const ofOperation = shared
    .map((option) => option.attributeName())
    .filter((name) => !["name", "label"].includes(name));
  const ofChange = changeOnlyOptions().map((option) =>
    option.helpGroup("A change, in place of an operation:").conflicts(ofOperation),
  );
  const options = [...own, ...ofChange, ...shared, acknowledgeOption()];
  const file = new Option("-f, --filename <file>", "a Rollout's manifest, or - for stdin");
  command.addOption(file.conflicts(options.map((option) => option.attributeName())));
  for (const option of options) command.addOption(option);
  return command
    .usage("(-f <file> | --selector <labels> and the flags of a change or of run) [options] [-- args...]")
    .argument("[args...]", "extra arguments for the action, after --");
}

/** A file is sent as text, so that a fault has its line. */
async function rolloutRequestFrom(command: Command): Promise<RolloutRequest | string> {
  const flags = command.opts<RolloutFlags>();
  const { filename, selector, waves, maxConcurrent, maxFailures, soak, gate, acknowledge } = flags;
  if (filename !== undefined) {
    const file = await readTextFile(filename);
    if ((await documentsIn(file)).length === 1) return file.text;
    throw new Error(`${file.name} must hold one Rollout. To send it with other documents, use apply.`);
  }
  if (selector === undefined) throw new Error("Give a manifest with -f, or choose the clusters with --selector.");
  const pace = { clusterSelector: selector, waves, maxConcurrent, maxFailures, soakSeconds: soak };
  if (changeOnlyOptions().some((option) => command.getOptionValue(option.attributeName()) !== undefined)) {
    if (command.args.length > 0)
      throw new Error(`"${command.args[0]}" belongs to no flag. A change takes no arguments.`);
    const change = changeFieldsFrom({ ...flags, gate: gate === "nodesReady" ? { actionType: "nodeCheck" } : gate });
    return { metadata: { name: flags.name, labels: flags.label }, spec: { ...pace, change } };
  }
  const { metadata, spec } = await requestFrom(command, "");
  const { cluster: _, ...operation } = { ...spec, acknowledge };
  return { metadata, spec: { ...pace, operation, gate } };
}

const UPGRADE = "-l tier=edge --kube-version 1.34.3 --waves 1,10%,100%";

function withWaiting(command: Command): Command {
  return command.option("--wait", "show its progress, and exit 0 only if it succeeds").addOption(timeoutOption());
}

async function conclude(context: Context, rollout: Rollout, flags: WaitFlags, done?: string): Promise<void> {
  if (done && !context.format) context.say(`${qualifiedName(rollout.kind, rollout.metadata.name)} ${done}`);
  // Set first, so that an early exit, such as on a closed pipe, cannot look like success.
  if (flags.wait) process.exitCode = 1;
  const latest = flags.wait ? await followRollout(context, rollout.metadata, flags) : rollout;
  if (latest.status.phase === "Succeeded") process.exitCode = 0;
  if (context.format) await printResources(context.format, latest);
}

/** Adds a command that acts on one roll-out by name. */
function onOne<Flags>(
  command: Command,
  done: string,
  act: (rollouts: Context["client"]["rollouts"], name: string, flags: Flags) => Promise<Rollout>,
): void {
  command
    .argument("<rollout>")
    .addOption(outputOption())
    .action(async (name: string, flags: Flags & WaitFlags) => {
      const context = contextOf(command);
      await conclude(context, await act(context.client.rollouts, bareName(name, ROLLOUT), flags), flags, done);
    });
}

function addPlanAndStart(group: Command): void {
  const plan = clientCommand(group, "plan", { "See the waves and the findings": `rollout plan ${UPGRADE}` })
    .description("show the waves and every cluster's findings; store nothing")
    .action(async (_args: string[], { force, onlyIfChanged }: RepeatFlags) => {
      const context = contextOf(plan);
      const planned = await context.client.rollouts.plan(await rolloutRequestFrom(plan), { force, onlyIfChanged });
      if (planned.outcome === "blocked") process.exitCode = 1;
      if (context.format) await printData(context.format, planned, []);
      else context.say(`rollout ${planned.outcome} (dry run)\n${describeRolloutPlan(planned)}`);
    });
  const start = withWaiting(
    clientCommand(group, "start", {
      "Upgrade one cluster first": `rollout start ${UPGRADE} --wait`,
      "Take each cluster to its own definition": "rollout start -l tier=edge --change",
      "Run a playbook on each": "rollout start -l tier=edge --playbook renew-certs.yml",
    }),
  )
    .description("submit a roll-out")
    .action(async (_args: string[], { force, onlyIfChanged, ...flags }: WaitFlags & RepeatFlags) => {
      const context = contextOf(start);
      const rollout = await context.client.rollouts.create(await rolloutRequestFrom(start), { force, onlyIfChanged });
      await conclude(context, rollout, flags, "created");
    });
  for (const command of [plan, start])
    addRolloutOptions(command)
      .addOption(forceOption())
      .addOption(onlyIfChangedOption())
      .addOption(outputOption())
      .addHelpText("after", HOOK_HELP);
}

function addStatus(group: Command): void {
  clientCommand(group, "status", { "Follow it until it ends or halts": "rollout status to-1.34" })
    .description("show its progress live, and exit 0 only if it succeeds")
    .argument("<rollout>")
    .option("--no-wait", "show it once, and exit 0")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name: string, flags: WaitFlags, command: Command) => {
      const context = contextOf(command);
      const rollout = await context.client.rollouts.get(bareName(name, ROLLOUT));
      if (!flags.wait && !context.format) context.say([...boardOf(rollout), ...failureLines(rollout)].join("\n"));
      await conclude(context, rollout, flags);
    });
}

export function addRollout(program: Command): void {
  const group = program.command("rollout").description("run one change or operation on many clusters, in waves");
  acceptConnectionFlagsFirst(group);
  addPlanAndStart(group);
  addStatus(group);
  const add = (verb: string, description: string, example = ""): Command =>
    clientCommand(group, verb, { [`To ${description}`]: `rollout ${verb} to-1.34${example}` }).description(description);

  onOne(add("pause", "start nothing more for now"), "paused", (rollouts, name) => rollouts.pause(name));
  onOne<ResumeRolloutRequest>(
    withWaiting(add("resume", "go on after a pause or a halt")).option(
      "--accept-failures",
      "leave the clusters that failed",
    ),
    "resumed",
    (rollouts, name, { acceptFailures }) => rollouts.resume(name, { acceptFailures }),
  );
  onOne<CancelRolloutRequest>(
    add("cancel", "start nothing more, for good").option("--stop-running", "also stop the operations that have begun"),
    "cancelled",
    (rollouts, name, { stopRunning }) => rollouts.cancel(name, { stopRunning }),
  );
  onOne<RetryRolloutRequest>(
    withWaiting(add("retry", "run the clusters that failed again, and go on", " --from failedStep --wait"))
      .addOption(new Option("--from <where>", "where to begin; the start by default").choices(["start", "failedStep"]))
      .option("--allow-superseded", "even though a later operation has changed one of them"),
    "retried",
    (rollouts, name, { from, allowSuperseded }) => rollouts.retry(name, { from, allowSuperseded }),
  );
}
