import { clusters } from "../../clusters/kind.ts";
import { newMetadata } from "../../model/envelope.ts";
import { invalid } from "../../model/problem.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { callWorker } from "../lanes/lane.ts";
import { specHashOf } from "../planning/digest.ts";
import { resolveInputs } from "../planning/inputs.ts";
import { missingCluster } from "../planning/plan.ts";
import { newAttempt } from "../record/attempt.ts";
import { HISTORY_NEEDS_NAME, type PastOutcome, RECORDED_WARNING } from "../record/history.ts";
import { save } from "../record/record.ts";
import { type OperationSpec, stepsOf } from "../record/spec.ts";
import { NO_WORK, type OperationState } from "../record/state.ts";
import type { StepStatus } from "../record/status.ts";
import { namesFile } from "../steps/catalog.ts";
import type { Submission, Submitted } from "./submission.ts";

/** Drops the references that kubean fills in itself: an export has them, but the original manifest does not. */
export function withoutKubeanCopies(spec: OperationSpec): OperationSpec {
  return { ...spec, hostsConfRef: undefined, varsConfRef: undefined, sshAuthRef: undefined };
}

/** Stores an operation as finished. It is not planned, since what it referred to may be long gone. */
export async function recordHistory(
  engine: Engine,
  tx: Transaction,
  { request: { namespace, metadata, spec: given, warnings }, caller }: Submission,
  outcome: PastOutcome,
): Promise<Submitted> {
  const { name } = metadata;
  if (name === undefined) throw invalid([HISTORY_NEEDS_NAME]);
  const id = { namespace, name: given.cluster };
  const cluster = await tx.read(clusters, id);
  if (!cluster || cluster.metadata.deletionTimestamp) throw invalid([await missingCluster(engine, id)]);

  const { versions } = await resolveInputs({ engine, tx }, given, cluster);
  const specHash = specHashOf((text) => engine.store.hash(text), withoutKubeanCopies(given));
  const frozen = { digest: specHash, plan: "", inputs: versions, runner: engine.settings.runner };
  const steps = stepsOf(given).map(
    ({ stage, action }): StepStatus => ({
      stage,
      actionType: action.actionType,
      action: (namesFile(engine.actions, action) && action.action) || action.actionType,
      phase: outcome.phase === "Succeeded" && stage !== "failureHook" ? "Succeeded" : "Skipped",
    }),
  );
  const { startTime, endTime = startTime ?? tx.now() } = outcome;
  const attempt = newAttempt(engine.actions, name, { number: 1, frozen, steps }, startTime ?? endTime);
  const state: OperationState = {
    cluster: given.cluster,
    submittedBy: caller.identity,
    scope: "cluster",
    specHash,
    attempt: { ...attempt, ...outcome, endTime },
    ...NO_WORK,
    isReadOnly: false,
    isHistory: true,
  };
  const shown = engine.actions.masking.mask(given);
  const head = save(tx, { metadata: newMetadata({ namespace, name }, metadata), state }, { body: given, shown });
  tx.touch(clusters, id);
  callWorker(engine, tx, id);
  return { outcome: "recorded", head, shown, warnings: [...warnings, RECORDED_WARNING] };
}
