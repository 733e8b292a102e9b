import { actorOf } from "../../access/identity.ts";
import { clusters } from "../../clusters/kind.ts";
import { API_VERSION } from "../../model/envelope.ts";
import { OUTDATED } from "../../model/phases.ts";
import { Problem } from "../../model/problem.ts";
import { isoTime } from "../../model/time.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import { awaitedWindow } from "../gates/policy.ts";
import { readLaneState } from "../lanes/lane.ts";
import { overtakingOperation } from "../lanes/overtaking.ts";
import { changesBetween, resolveInputs } from "../planning/inputs.ts";
import { clusterOf } from "../record/record.ts";
import type { OperationSpec } from "../record/spec.ts";
import type { Attempt, OperationRecord, OperationState } from "../record/state.ts";
import type { AttemptStatus, Operation } from "../record/status.ts";
import { isDestructive } from "../steps/catalog.ts";
import { maySubmit } from "../submission/permit.ts";
import type { View } from "./view.ts";

function statusOf(attempt: Attempt): AttemptStatus {
  const { phase, reason, message, from, exitCode, steps, progress, frozen } = attempt;
  const job = attempt.placement?.jobRef;
  return {
    phase,
    reason,
    message,
    resultUnknown: attempt.resultUnknown,
    attempt: attempt.number,
    digest: frozen.digest,
    image: frozen.image,
    from,
    limits: attempt.limits?.map(({ step, hostCount }) => ({ step, hostCount })),
    exitCode,
    inventoryCommit: frozen.inventoryCommit,
    steps: steps.map((step, index) =>
      step.fromAttempt
        ? step
        : { ...step, commit: frozen.commits?.[index], requirements: frozen.requirements?.[index] },
    ),
    progress,
    hosts: attempt.hosts,
    hostCounts: attempt.hostCounts,
    slowestTasks: attempt.slowestTasks,
    plays: attempt.plays,
    artifacts: attempt.artifacts,
    jobRef: job && { namespace: job.namespace, name: job.name },
    windowOverride: attempt.windowOverride,
    queueTime: new Date(attempt.queueTime).toISOString(),
    startTime: isoTime(attempt.startTime),
    endTime: isoTime(attempt.endTime),
  };
}

/** With `isNew`, the inputs were read a moment ago and are not read again. */
export async function presentOperation(
  view: View,
  { head, shown }: Listed<OperationState, OperationSpec>,
  isNew = false,
): Promise<Operation> {
  const { attempt, earlier, pruned } = head.state;
  const [changes, queuePosition] = await Promise.all([
    pruned || isNew ? [] : changesOf(view, head, shown),
    queuePositionOf(view, head),
  ]);
  const { actions } = view.engine;
  const mayBeOvertaken = attempt.phase === "Queued" || attempt.reason === OUTDATED;
  return {
    apiVersion: API_VERSION,
    kind: "ClusterOperation",
    metadata: head.metadata,
    spec: maySubmit(actions, view.caller, head.metadata.namespace, shown)
      ? actions.masking.mask(shown)
      : actions.masking.conceal(shown),
    status: {
      ...statusOf(attempt),
      submittedBy: actorOf(head.state.submittedBy),
      approval: head.state.verdict,
      windowOpensAt: isoTime(await openingFor(view, head)),
      isDestructive: isDestructive(actions, shown),
      hasModified: changes && changes.length > 0,
      changes: changes ?? [],
      supersededBy: mayBeOvertaken && !isNew ? await overtakingOperation(view.tx, head) : undefined,
      queuePosition,
      attempts: earlier.map(statusOf),
      pruned,
    },
  };
}

/** Returns undefined while Kubernetes or Vault is unavailable, so that the rest of the status stays readable. */
async function changesOf(view: View, record: OperationRecord, spec: OperationSpec): Promise<string[] | undefined> {
  const cluster = await view.tx.read(clusters, clusterOf(record));
  try {
    const current = cluster && (await resolveInputs(view, spec, cluster, "stored"));
    return current && changesBetween(record.state.attempt.frozen.inputs, current.versions);
  } catch (error) {
    if (error instanceof Problem && error.status === 503) return undefined;
    throw error;
  }
}

async function openingFor({ tx }: View, record: OperationRecord): Promise<number | undefined> {
  if (record.state.attempt.phase !== "Queued") return undefined;
  return awaitedWindow(record.state, (await tx.read(clusters, clusterOf(record)))?.state, tx.now())?.until;
}

async function queuePositionOf({ engine, tx }: View, record: OperationRecord): Promise<number | undefined> {
  if (record.state.attempt.phase !== "Queued") return undefined;
  const cluster = clusterOf(record);
  const rankOf = (name: string): Promise<number | null> => engine.store.redis.zrank(keys.lane(cluster), name);
  const [own, { holders }] = await Promise.all([rankOf(record.metadata.name), readLaneState(tx, cluster)]);
  if (own === null) return undefined;
  const held = await Promise.all(holders.map(({ name }) => rankOf(name)));
  return own + 1 - held.filter((rank) => rank !== null && rank < own).length;
}
