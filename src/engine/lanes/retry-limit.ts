import { retainText } from "../../store/texts.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { lastThatRan } from "../record/attempt.ts";
import { describeStep } from "../record/outcome.ts";
import { withAttempt } from "../record/record.ts";
import type { Attempt, OperationRecord, RetryLimit } from "../record/state.ts";
import { type AttemptReports, readReports } from "../reports/attempt-reports.ts";
import { isDone } from "../reports/schemas.ts";
import { type ActionCatalog, typeOf } from "../steps/catalog.ts";

/** `kept` are the last attempt's limits on steps that it did not reach. */
export type LimitChoice = { kept: RetryLimit[]; added?: { step: number; hosts: string[] } } | { refusal: string };

/** Chooses a retry's hosts. It refuses if there are none, so an empty limit never reruns hosts that finished. */
export function chooseLimit(
  actions: ActionCatalog,
  last: Attempt,
  reported: AttemptReports,
  from: Attempt["from"],
): LimitChoice {
  const index = last.steps.findIndex(({ stage, phase }) => stage !== "failureHook" && phase !== "Succeeded");
  const step = last.steps[index];
  if (!step) return { refusal: "Every step passed." };
  const name = `The ${describeStep(step)}`;
  if (step.stage === "postHook" && from !== "failedStep") {
    return { refusal: "The main step passed on all of its hosts, and only a retry from the failed step skips it." };
  }
  const { hosts = [], hasGap } = reported.steps[index] ?? {};
  const kept = last.limits?.filter((limit) => limit.step >= index) ?? [];
  const isKnown = typeOf(actions, step).takesRetryLimit && hosts.length > 0;
  if (!isKnown)
    return kept.length > 0 ? { kept } : { refusal: `${name} did not report on any host that it could be limited to.` };
  if (hasGap) return { refusal: `${name} lost some of its output, so not all of its hosts are known.` };
  const left = hosts.filter((host) => !isDone(host)).map((host) => host.name);
  if (left.length === 0) return { refusal: `${name} left no host failed or unfinished.` };
  return { kept: kept.filter((limit) => limit.step > index), added: { step: index, hosts: left } };
}

/** Whether any attempt has begun a step that works host by host. */
export function hasTouchedHosts(actions: ActionCatalog, { state }: OperationRecord): boolean {
  const steps = [...state.earlier, state.attempt].flatMap((attempt) => attempt.steps);
  return steps.some((step) => step.startTime && typeOf(actions, step).takesRetryLimit);
}

/** Limits the new attempt to the hosts that the last run did not finish, or returns why that is impossible. */
export async function withLimit(
  { store, actions }: Engine,
  tx: Transaction,
  record: OperationRecord,
): Promise<OperationRecord | { refusal: string }> {
  const { attempt, earlier, texts } = record.state;
  const last = lastThatRan({ earlier, attempt: earlier.at(-1) ?? attempt });
  const choice = chooseLimit(actions, last, await readReports(tx, last.id), attempt.from);
  if ("refusal" in choice) return choice;
  if (!choice.added) return withAttempt(record, { limits: choice.kept });

  const { step, hosts } = choice.added;
  const names = hosts.join("\n");
  const text = store.hash(names);
  if (!texts.includes(text)) await retainText(store, tx, text, names);
  const holding = { ...record, state: { ...record.state, texts: [...new Set([...texts, text])] } };
  return withAttempt(holding, { limits: [{ step, hostCount: hosts.length, text }, ...choice.kept] });
}

/** Warns of a retry that runs on all hosts, although the attempt before it was limited. */
export function wideningOf({ state: { attempt, earlier } }: OperationRecord): string[] {
  const last = earlier.at(-1);
  if (attempt.limits || !last?.limits?.[0]) return [];
  return [`Attempt ${last.number} ran on only ${last.limits[0].hostCount} of the hosts. This one runs on all of them.`];
}
