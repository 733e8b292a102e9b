import { type Command, Option } from "commander";
import {
  isFinal,
  type LogOptions,
  type Operation,
  type ResolveRequest,
  type RetryRequest,
} from "../../client/index.ts";
import { followChange } from "../changes/follow.ts";
import { type Context, contextOf } from "../context.ts";
import { acknowledgeOption, clientCommand, outputOption, timeoutOption, wholeNumberFrom } from "../flags.ts";
import { type AnyResource, bareName, CHANGE, isOfKind, qualifiedName } from "../kinds.ts";
import { printNamed, printResources } from "../output/data.ts";
import { forEachName } from "../output/errors.ts";
import { write } from "../output/terminal.ts";
import { timeLeftOf, timeoutSignal, type WaitFlags, waitForAll, waitIfAsked } from "../waiting.ts";

export function addWait(program: Command): void {
  clientCommand(program, "wait", {
    "Go on only after a success": "wait add-node4 && echo ready",
    "Wait for two, but no longer than half an hour": "wait install smoke-test --timeout 30m",
    "Wait for a change": "wait change/to-1.34",
  })
    .description("wait for operations and changes, and exit 0 only if all succeed")
    .argument("<names...>", "of operations, or change/NAME")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (names: string[], flags: WaitFlags, command: Command) => {
      const context = contextOf(command);
      const { namespace } = context;
      const ids = names.flatMap((name) => (isOfKind(name, CHANGE) ? [] : { namespace, name: bareName(name) }));
      const changes = names.flatMap((name) => (isOfKind(name, CHANGE) ? bareName(name, CHANGE) : []));
      const left = timeLeftOf(flags);
      const found: AnyResource[] = [
        ...(await waitForAll(context, ids, flags)).filter((operation) => operation !== undefined),
        ...(await forEachName(changes, (name) => followChange(context, { namespace, name }, left()))),
      ];
      if (context.format) await printNamed(context.format, names, found);
    });
}

export function addLogs(program: Command): void {
  clientCommand(program, "logs", {
    "Follow an operation until its attempt ends": "logs -f add-node4",
    "See how the first attempt ended": "logs add-node4 --attempt 1 --tail 50",
  })
    .description("print an operation's log")
    .argument("<operation>")
    .option("-f, --follow", "go on until the attempt ends")
    .option("--tail <lines>", "start this many lines before the end", wholeNumberFrom(0))
    .option("--attempt <number>", "which attempt (default: the latest)", wholeNumberFrom(1))
    .action(async (name: string, { follow, tail, attempt }: LogOptions, command: Command) => {
      const { operations } = contextOf(command).client;
      for await (const lines of operations.streamLog(bareName(name), { follow, tail, attempt })) await write(lines);
    });
}

export function addRetry(program: Command): void {
  const inputsHelp = "the inventory, variables and hooks as they were or as they are; needed once they have changed";
  clientCommand(program, "retry", {
    "Run it again from the start": "retry add-node4 --wait",
    "Go on from the failed step, with the inventory as it is now": "retry add-node4 --from failedStep --inputs current",
    "Only on the hosts that failed or did not finish": "retry upgrade --hosts unfinished --wait",
  })
    .description("start a new attempt of a failed or cancelled operation")
    .argument("<operation>")
    .addOption(new Option("--from <where>", "where to begin; the start by default").choices(["start", "failedStep"]))
    .addOption(
      new Option("--hosts <which>", "where the failed step runs; all by default").choices(["all", "unfinished"]),
    )
    .addOption(new Option("--inputs <which>", inputsHelp).choices(["frozen", "current"]))
    .option("--allow-superseded", "even though a later operation has changed the cluster")
    .addOption(acknowledgeOption())
    .option("--wait", "show the steps as they pass, and exit 0 only if it succeeds")
    .option("--follow", "as --wait, but print the log")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name: string, flags: RetryRequest & WaitFlags, command: Command) => {
      const context = contextOf(command);
      const { from, hosts, inputs, allowSuperseded, acknowledge } = flags;
      const operation = await context.client.operations.retry(bareName(name), {
        from,
        hosts,
        inputs,
        allowSuperseded,
        acknowledge,
      });
      const { kind, metadata, status } = operation;
      if (!context.format) context.say(`${qualifiedName(kind, metadata.name)} retried as attempt ${status.attempt}`);
      const latest = await waitIfAsked(context, operation, flags);
      if (context.format) await printResources(context.format, latest);
    });
}

export function addCancel(program: Command): void {
  clientCommand(program, "cancel", {
    "Ask an operation to stop": "cancel add-node4",
    "Return only once its work has stopped": "cancel add-node4 --wait --timeout 2m",
  })
    .description("stop operations, or take them out of the queue")
    .argument("<operations...>")
    .option("--wait", "return once the work has stopped")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action((names: string[], flags: WaitFlags, command: Command) => cancel(contextOf(command), names, flags));
}

async function cancel(context: Context, given: string[], flags: WaitFlags): Promise<void> {
  const { operations } = context.client;
  const names = given.map((name) => bareName(name));
  // Cancels them all before waiting for any, or the next in the queue would start meanwhile.
  let states = await forEachName(names, (name) => operations.cancel(name));
  if (flags.wait) {
    const signal = timeoutSignal(flags.timeout);
    const asked = states.map(({ metadata }) => metadata.name);
    states = await forEachName(asked, (name) =>
      operations.wait(name, { signal }).catch((error: unknown) => {
        throw signal?.aborted ? new Error(`Timed out waiting for ${name} to stop.`) : error;
      }),
    );
  }
  if (context.format) await printNamed(context.format, names, states);
  else for (const state of states) context.say(`${qualifiedName(state.kind, state.metadata.name)} ${outcomeOf(state)}`);
}

function outcomeOf({ status: { phase } }: Operation): string {
  if (phase === "Cancelled") return "cancelled";
  return isFinal(phase) ? `${phase.toLowerCase()} before it could be cancelled` : "is stopping";
}

export function addResolve(program: Command): void {
  clientCommand(program, "resolve", {
    "Free the cluster's lane, once you know that the work has stopped":
      "resolve add-node4 --outcome Failed --comment 'The node lost power'",
  })
    .description("end a Lost attempt on your word")
    .argument("<operation>")
    .addOption(new Option("--outcome <phase>", "how it ended").choices(["Succeeded", "Failed"]).makeOptionMandatory())
    .option("--comment <text>", "how you know")
    .addOption(outputOption())
    .action(async (name: string, { outcome, comment }: ResolveRequest, command: Command) => {
      const context = contextOf(command);
      const operation = await context.client.operations.resolve(bareName(name), { outcome, comment });
      if (context.format) await printResources(context.format, operation);
      else context.say(`${qualifiedName(operation.kind, operation.metadata.name)} resolved as ${outcome}`);
    });
}
