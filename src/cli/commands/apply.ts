import { type Command, Option } from "commander";
import type { AppliedItem } from "../../client/index.ts";
import { nameChanges } from "../../model/changes.ts";
import { followChange } from "../changes/follow.ts";
import { type Context, contextOf } from "../context.ts";
import {
  acknowledgeOption,
  clientCommand,
  collect,
  forceOption,
  onlyIfChangedOption,
  outputOption,
  timeoutOption,
} from "../flags.ts";
import { CHANGE, OPERATION, qualifiedName, ROLLOUT } from "../kinds.ts";
import { announce } from "../output/applied.ts";
import { printData } from "../output/data.ts";
import { reportError } from "../output/errors.ts";
import { reportPlan } from "../plan/report.ts";
import { followRollout } from "../rollouts/follow.ts";
import { pruneOptions, type SendFlags, sendFiles } from "../send-files.ts";
import { timeLeftOf, type WaitFlags, waitForAll } from "../waiting.ts";

type ApplyFlags = SendFlags & WaitFlags;

export function fileOption(): Option {
  return new Option("-f, --filename <path>", "a file, a folder, or - for stdin; repeatable").argParser(collect);
}

export function addApply(program: Command): void {
  const command = clientCommand(program, "apply", {
    "Store a cluster, run its operations, and watch the steps pass": "apply -f edge-1.yml --wait",
    "Check a tree of manifests, and store nothing": "apply -R -f fleet/ --dry-run",
    "Also delete the definitions that have left the tree": "apply -R -f fleet/ --prune -l repo=fleet",
    "Go ahead with what the guard rails refused": "apply -f remove-nodes.yml --acknowledge EtcdQuorumLost",
    "Read standard input, and print the names": "apply -f - -o name < upgrade.yml",
  })
    .description("store clusters, ConfigMaps, Secrets and automations, and submit operations and changes")
    .addOption(fileOption().makeOptionMandatory())
    .option("-R, --recursive", "also read the folders within a folder")
    .option("--wait", "show the steps as they pass, and exit 0 only if every operation succeeds")
    .addOption(timeoutOption())
    .addOption(new Option("--dry-run", "check and show the plans, and store nothing").conflicts(["wait", "timeout"]))
    .addOption(forceOption())
    .addOption(onlyIfChangedOption())
    .addOption(acknowledgeOption())
    .addOption(outputOption())
    .action((flags: ApplyFlags) => apply(contextOf(command), flags));
  for (const option of pruneOptions()) command.addOption(option);
}

async function apply(context: Context, flags: ApplyFlags): Promise<void> {
  const items = await sendFiles(context, flags);
  if (flags.dryRun) return reportPlan(context, items, flags);
  for (const item of items) announce(context, item, false);

  const work = items.filter(({ isHistory }) => !isHistory);
  const operations = work.filter(({ kind }) => kind === OPERATION.kind);
  explainUnchanged(context, operations);
  const left = timeLeftOf(flags);
  const ended = flags.wait ? await waitForAll(context, operations, flags) : [];
  const statuses = new Map<AppliedItem, unknown>(operations.map((item, index) => [item, ended[index]?.status]));
  for (const item of work.filter(({ kind }) => flags.wait && kind === CHANGE.kind))
    statuses.set(item, (await followChange(context, item, left())).status);
  for (const item of work.filter(({ kind }) => flags.wait && kind === ROLLOUT.kind)) {
    const earlier = process.exitCode;
    process.exitCode = 1;
    if ((await followRollout(context, item, left())).status.phase === "Succeeded") process.exitCode = earlier;
  }
  for (const { kind, name, changes } of flags.wait ? items : []) {
    if (changes)
      reportError(`${qualifiedName(kind, name)} did not run with today's ${nameChanges(changes).join(", ")}.`);
  }
  if (!context.format) return;
  const names = items.map(({ kind, name }) => qualifiedName(kind, name));
  await printData(context.format, { items: items.map((item) => ({ ...item, status: statuses.get(item) })) }, names);
}

function explainUnchanged(context: Context, operations: AppliedItem[]): void {
  const unchanged = operations.filter(({ outcome }) => outcome === "unchanged");
  const [first] = unchanged;
  if (!first) return;
  const [subject, name] =
    unchanged.length === 1 ? [first.name, first.name] : [`${unchanged.length} operations`, "NAME"];
  const suggest = (...words: string[]): string => context.suggest(words, first.namespace);
  context.say(`Nothing new ran for ${subject}: the same was submitted before. To run one again:
  if its manifest has a name, change the name, or first: ${suggest("delete", "operation", name)}
  if its manifest has no name, add --force
  if it failed: ${suggest("retry", name)}`);
}
