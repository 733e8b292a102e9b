import { ACTIONS, operationSchema } from "../../actions/catalog.ts";
import { clusters } from "../../clusters/kind.ts";
import { presentOperation } from "../../engine/reading/present-operation.ts";
import { outcomeWithoutRun } from "../../engine/record/outcome.ts";
import {
  attemptsOf,
  clusterOf,
  isFinished,
  labelsOf,
  operations,
  operationTerms,
  requireKept,
  withAttempt,
} from "../../engine/record/record.ts";
import type { OperationSpec } from "../../engine/record/spec.ts";
import type { Attempt, OperationRecord, OperationState } from "../../engine/record/state.ts";
import { type AttemptReports, readReports } from "../../engine/reports/attempt-reports.ts";
import { resultsLogOf } from "../../logs/log-store.ts";
import { sha256Of } from "../../model/sha256.ts";
import type { Companion } from "../../store/companion.ts";
import { keys } from "../../store/keys.ts";
import { terms } from "../../store/kind.ts";
import { shareText } from "../../store/texts.ts";
import type { Portability, ResourceKind } from "./kind.ts";

/** Gives an attempt a new id. Deleting it would otherwise remove the exporting service's Job of the same id. */
function withNewId(attempt: Attempt): Attempt {
  const id = attempt.id && `imported-${sha256Of(attempt.id).slice(0, 32)}`;
  return { ...attempt, id };
}

function ended(record: OperationRecord): OperationRecord {
  const { attempt } = record.state;
  const cause = {
    reason: "Cancelled",
    message: `It was ${attempt.phase} when it was exported, and goes on only in that service. See how it ended there.`,
  };
  const { phase, message, steps } = outcomeWithoutRun(attempt, cause);
  const head = withAttempt(record, { phase, reason: "Exported", message, steps, endTime: Date.now() });
  return { ...head, metadata: { ...head.metadata, labels: labelsOf(head) } };
}

const findings: Companion<OperationState, AttemptReports[]> = {
  pack: (_store, tx, head) => Promise.all(attemptsOf(head).map(({ id }) => readReports(tx, id))),
  unpack(_store, tx, head, packed = []) {
    for (const [index, { id }] of attemptsOf(head).entries()) {
      if (Object.keys(packed[index]?.steps ?? {}).length > 0) tx.writeCell(keys.findings(id), packed[index]);
    }
  },
};

const frozenInputs: Companion<OperationState, string[]> = {
  pack: (_store, _tx, { state }) => Promise.resolve(state.texts),
  unpack(_store, tx, _head, hashes = []) {
    for (const hash of hashes) shareText(tx, hash);
  },
  texts: (hashes) => hashes,
};

const portable: Portability<OperationState, OperationSpec> = {
  // Includes pruned operations, which no list shows but which keep an old manifest from running again.
  async list(store) {
    const owners = await store.indexed(clusters, terms.all);
    return (await Promise.all(owners.map((id) => store.indexed(operations, operationTerms.owned(id))))).flat();
  },
  atRest(whole) {
    const { metadata, state } = whole.head;
    const head = isFinished(whole.head) ? whole.head : ended(whole.head);
    const renamed = { ...head.state, attempt: withNewId(head.state.attempt), earlier: state.earlier.map(withNewId) };
    const warning = `Operation "${metadata.name}" was ${state.attempt.phase} at the export, which holds it as Cancelled.`;
    return {
      whole: { ...whole, head: { ...head, state: renamed } },
      warning: head === whole.head ? undefined : warning,
    };
  },
  owner: (head) => ({ kind: clusters, id: clusterOf(head) }),
  companions: { findings, frozenInputs },
  logs: (head) =>
    attemptsOf(head)
      .filter(({ startTime }) => startTime !== undefined && !head.state.isHistory)
      .flatMap(({ id, number: attempt, reportKey }) => [
        { id, attempt, ending: "log" } as const,
        ...(reportKey ? [{ id: resultsLogOf(id), attempt, ending: "results.jsonl" } as const] : []),
      ]),
};

export const operationKind: ResourceKind<OperationState, OperationSpec> = {
  kind: operations,
  title: "Operation",
  schema: operationSchema,
  choices: { "spec.actionType": Object.keys(ACTIONS.types) },
  present: presentOperation,
  requireShown: (head) => void requireKept(head, head.metadata),
  isOver: isFinished,
  portable,
};
