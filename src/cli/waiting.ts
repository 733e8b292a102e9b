import { ApiError, type Operation, type Phase } from "../client/index.ts";
import { describeStale } from "../model/changes.ts";
import type { ResourceId } from "../model/envelope.ts";
import type { Context } from "./context.ts";
import { artifactsLine } from "./output/description.ts";
import { reportError } from "./output/errors.ts";
import { reportFailure } from "./output/failure.ts";
import { LogFollower, progressReporter } from "./output/progress.ts";
import { warn } from "./output/terminal.ts";

export interface WaitFlags {
  wait?: boolean;
  follow?: boolean;
  /** Seconds. */
  timeout?: number;
}

interface Waited {
  /** Absent if the outcome is unknown. */
  phase?: Phase;
  /** The last state that was seen. */
  operation?: Operation;
}

/** Each watch takes a connection. A folder's operations run in order, so watching the first ones is enough. */
const MOST_WATCHES = 64;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Reports progress until the operations end, and sets the exit code to 0 only if all succeeded. */
export async function waitForAll(
  context: Context,
  ids: ResourceId[],
  flags: WaitFlags,
): Promise<(Operation | undefined)[]> {
  // Set first, so that an early exit, such as on a closed pipe, cannot look like success.
  process.exitCode = 1;
  const signal = timeoutSignal(flags.timeout);
  const results: Waited[] = [];
  const queue = ids.entries();
  const work = async (): Promise<void> => {
    for (const [index, id] of queue) results[index] = await waitForOne(context, id, flags, signal);
  };
  await Promise.all(Array.from({ length: MOST_WATCHES }, work));
  const succeeded = results.filter(({ phase }) => phase === "Succeeded").length;
  if (ids.length > 1) context.say(`${succeeded} of ${ids.length} operations succeeded.`);
  if (succeeded === ids.length) process.exitCode = 0;
  return results.map(({ operation }) => operation);
}

/** Returns the latest state of an operation that was just submitted or retried. */
export async function waitIfAsked(context: Context, operation: Operation, flags: WaitFlags): Promise<Operation> {
  if (!flags.wait && !flags.follow) return operation;
  const [latest = operation] = await waitForAll(context, [operation.metadata], flags);
  return latest;
}

/** Warns that the name was already submitted with other inputs. With --wait or --follow, that is an error. */
export function reportStale(name: string, changes: string[], { wait, follow }: WaitFlags): void {
  if (changes.length > 0) (wait || follow ? reportError : warn)(`${name}: ${describeStale(changes)}`);
}

/** As with kubectl, 0 sets no limit. */
export function timeoutSignal(seconds: number | undefined): AbortSignal | undefined {
  return seconds ? AbortSignal.timeout(Math.min(Math.ceil(seconds * 1000), LONGEST_TIMER_MS)) : undefined;
}

/** For waits that follow one another under one --timeout. The function that it returns gives what is left of it. */
export function timeLeftOf({ timeout }: WaitFlags): () => WaitFlags {
  const end = timeout && Date.now() + timeout * 1000;
  return () => ({ timeout: end && Math.max(1, end - Date.now()) / 1000 });
}

async function waitForOne(context: Context, id: ResourceId, flags: WaitFlags, signal?: AbortSignal): Promise<Waited> {
  const { operations } = context.client.inNamespace(id.namespace);
  const report = progressReporter(context, { showsSteps: !flags.follow });
  const follower = flags.follow ? new LogFollower(context, report, signal) : undefined;
  let latest: Operation | undefined;
  const onChange = (operation: Operation): void => {
    latest = operation;
    if (follower) follower.see(operation);
    else report(operation);
  };
  try {
    const operation = await operations.wait(id.name, { onChange, signal });
    await follower?.finish();
    const kept = artifactsLine(context, operation);
    if (kept) context.say(`${id.name}: Kept ${kept}`);
    if (operation.status.phase !== "Succeeded") await reportFailure(context, operation, { showsLog: !flags.follow });
    return { phase: operation.status.phase, operation };
  } catch (error) {
    if (error instanceof ApiError && error.code === "Pruned") {
      context.say(`${id.name}: ${error.detail}`);
      return { phase: error.phase };
    }
    const state = latest ? `, which is still ${latest.status.phase}` : "";
    const again = context.suggest(["wait", id.name], id.namespace);
    reportError(signal?.aborted ? `Timed out waiting for ${id.name}${state}. To wait on: ${again}` : error);
    return { operation: latest };
  }
}
