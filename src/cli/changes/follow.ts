import type { ClusterChange } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import type { Context } from "../context.ts";
import { describeCause } from "../output/failure.ts";
import { describeFinding } from "../output/plan.ts";
import { indent } from "../output/terminal.ts";
import { timeoutSignal, type WaitFlags } from "../waiting.ts";
import { describeProgress, headlineOf, listProgress, nextStepOf } from "./display.ts";
import { listStages, type NumberedStage, numbered, outcomeOf, titleOf } from "./stages.ts";

type Status = ClusterChange["status"];
type Shown = Pick<Status, "digest" | "findings">;

export interface FollowOptions extends WaitFlags {
  /** A plan that has just been shown, and so is not shown again. */
  shown?: Shown;
}

function stageLine(stage: NumberedStage, total: number): string {
  const operation = stage.phase === "Running" && stage.operations.at(-1);
  return `  ${stage.number}/${total} ${titleOf(stage)}: ${outcomeOf(stage)}${operation ? ` (${operation})` : ""}`;
}

/** Says what is new in each state of one change. It only adds lines, so that hours of them can be read back. */
export class ChangeReporter {
  readonly #context: Pick<Context, "say" | "suggest">;
  readonly #said = new Map<string, string>();
  #digest: string | undefined;

  constructor(context: Pick<Context, "say" | "suggest">, shown?: Shown) {
    this.#context = context;
    this.#digest = shown?.digest;
    for (const finding of shown?.findings ?? []) this.#isNew(describeFinding(finding));
  }

  see(change: ClusterChange): void {
    const { status } = change;
    for (const text of [...this.#stagesIn(status), this.#newPlanIn(status)]) if (text) this.#context.say(text);
    this.#digest = status.digest;
    // The outcome's report has the rest.
    if (status.phase === "Halted" || status.endTime) return;
    for (const finding of status.findings.map(describeFinding))
      if (this.#isNew(finding)) this.#context.say(indent(finding));
    const isWaiting = status.phase !== "Running" || status.reason !== undefined;
    const wait = isWaiting ? `${headlineOf(change)}\n${indent(nextStepOf(this.#context, change))}`.trimEnd() : "";
    if (this.#isNew("wait", wait) && wait) this.#context.say(wait);
  }

  #isNew(topic: string, text = ""): boolean {
    const isNew = this.#said.get(topic) !== text;
    this.#said.set(topic, text);
    return isNew;
  }

  #stagesIn(status: Status): string[] {
    const moved = numbered(status.stages)
      .filter(({ phase, startTime }) => phase !== "Pending" && (phase !== "Cancelled" || startTime))
      .filter(({ number, phase, operations }) => this.#isNew(`stage ${number}`, `${phase} ${operations.length}`));
    if (this.#digest !== undefined) return moved.map((stage) => stageLine(stage, status.stages.length));
    // Hundreds may have passed before anyone looked.
    const isListedLater = status.phase === "Halted" || status.phase === "Cancelled";
    return isListedLater ? [] : [indent(listProgress(status))];
  }

  #newPlanIn({ stages, digest, reason }: Status): string {
    const isReplanned = reason === "PlanChanged" || (this.#digest !== undefined && this.#digest !== digest);
    const left = numbered(stages).filter(({ phase }) => isReplanned && phase === "Pending");
    return left.length > 0 ? `The plan is now:\n${indent(listStages(left))}` : "";
  }
}

/** Says how a change stands: after a halt, also why, what is done and what is not, and what to type next. */
export async function reportOutcome(context: Context, change: ClusterChange): Promise<void> {
  const { phase } = change.status;
  const details = [
    (phase === "Halted" || phase === "Cancelled") && describeProgress(change.status),
    phase === "Halted" && (await failureOf(context, change)),
    nextStepOf(context, change),
  ];
  context.say(`${headlineOf(change)}\n${indent(details.filter(Boolean).join("\n"))}`.trimEnd());
}

/** Returns "" if the operation cannot be read, since the report is still useful without it. */
async function failureOf(context: Context, { metadata, status }: ClusterChange): Promise<string> {
  if (status.operation === undefined) return "";
  const { operations } = context.client.inNamespace(metadata.namespace);
  const operation = await operations.get(status.operation).catch(() => undefined);
  if (operation?.status.phase !== "Failed") return "";
  const { reason } = operation.status;
  const cause = await describeCause(context, operation, { showsLog: true });
  return `Its operation ${status.operation} failed${reason ? ` (${reason})` : ""}.\n${indent(cause)}`;
}

/** Shows a change until it ends or halts. The command then fails, unless the change has succeeded. */
export async function followChange(
  context: Context,
  { name, namespace }: ResourceId,
  { timeout, shown }: FollowOptions,
): Promise<ClusterChange> {
  const [earlier, signal] = [process.exitCode, timeoutSignal(timeout)];
  const reporter = new ChangeReporter(context, shown);
  // Set first, so that an early exit, such as on a closed pipe, cannot look like success.
  process.exitCode = 1;
  const change = await context.client
    .inNamespace(namespace)
    .changes.wait(name, { onChange: (seen) => reporter.see(seen), signal })
    .catch((error: unknown) => {
      if (!signal?.aborted) throw error;
      const again = context.suggest(["change", "status", name], namespace);
      throw new Error(`Timed out waiting for ${name}, which goes on. To wait on: ${again}`);
    });
  await reportOutcome(context, change);
  if (change.status.phase === "Succeeded") process.exitCode = earlier;
  return change;
}
