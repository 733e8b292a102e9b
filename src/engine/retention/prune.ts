import { artifactSets, eraseArtifactSet } from "../../artifacts/record.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine, Listener } from "../engine.ts";
import { artifactSetsOf } from "../reading/artifacts.ts";
import { isFinished, operations, operationTerms, save } from "../record/record.ts";
import { NO_WORK, type OperationRecord } from "../record/state.ts";
import { isEmptyScope } from "../steps/scope.ts";
import { forgetAnswers } from "../submission/idempotency.ts";
import { dropAttempts, eraseAsAsked } from "./delete.ts";

const SCORE = "kubean.io/eliminate-score";

/** Checks beyond this many are pruned first, so frequent checks cannot push out operations that made changes. */
const RECENT_CHECKS = 5;

/** Removes what was deleted while it ran, and prunes the cluster's history to the retention limit. */
export async function tidyHistory(engine: Engine, cluster: ResourceId): Promise<void> {
  const { store, settings } = engine;
  const [doomed, kept] = await Promise.all([
    store.indexed(operations, operationTerms.doomed(cluster)),
    store.count(operations, operationTerms.finished(cluster)),
  ]);
  for (const id of doomed) {
    await store.transact(async (tx) => {
      const record = await tx.read(operations, id);
      if (!record?.metadata.deletionTimestamp || !isFinished(record)) return;
      for (const set of (await artifactSetsOf(store, tx, id)) ?? []) eraseArtifactSet(tx, set);
      await eraseAsAsked(engine, tx, record);
    });
  }
  if (kept - doomed.length <= settings.retention) return;

  const history = await store.heads(operations, await store.indexed(operations, operationTerms.finished(cluster)));
  const byAge = history.toSorted((a, b) => (a.state.attempt.endTime ?? 0) - (b.state.attempt.endTime ?? 0));
  // Always keep the operation that ended last: someone is probably still reading its result.
  const byScore = byAge.slice(0, -1).toSorted((a, b) => scoreOf(b) - scoreOf(a));
  const oldChecks = byAge.filter(({ state }) => isEmptyScope(state.scope)).slice(0, -RECENT_CHECKS);
  const candidates = new Set([...oldChecks, ...byScore]);
  let excess = history.length - settings.retention;
  for (const candidate of candidates) {
    if (excess <= 0) return;
    if (await store.transact((tx) => pruneUnlessNeeded(tx, candidate.metadata))) excess--;
  }
}

function scoreOf({ metadata }: OperationRecord): number {
  return Number(metadata.annotations?.[SCORE] ?? metadata.labels?.[SCORE]) || 0;
}

/** Leaves the name, the spec's hash and the outcome, so that an old manifest cannot run again. */
async function pruneUnlessNeeded(tx: Transaction, id: ResourceId): Promise<boolean> {
  const record = await tx.read(operations, id);
  if (!record || record.state.pruned || !isFinished(record)) return true;
  if ((await tx.readMembers(keys.neededBy(operations.plural, id))).length > 0) return false;
  dropAttempts(tx, record);
  await forgetAnswers(tx, id, { butFirst: true });

  const { cluster, submittedBy, scope, specHash, origin, isReadOnly, isHistory } = record.state;
  const { number, phase, reason, queueTime, endTime, frozen } = record.state.attempt;
  const digestOnly = { digest: frozen.digest, runner: frozen.runner, plan: "", inputs: {} };
  const attempt = { id: "", nonce: "", number, phase, reason, queueTime, endTime, frozen: digestOnly, steps: [] };
  const state = {
    cluster,
    submittedBy,
    scope,
    specHash,
    origin,
    isReadOnly,
    isHistory,
    attempt,
    ...NO_WORK,
    pruned: true,
  };
  const { actionType } = await tx.readShown(operations, id);
  const spec = { cluster, actionType, action: "(pruned)" };
  save(
    tx,
    { metadata: { ...record.metadata, labels: undefined, annotations: undefined }, state },
    { body: spec, shown: spec },
  );
  return true;
}

/** Marks the artifacts that a success relies on though an earlier attempt left them, so that retention protects them too. */
export const carriedArtifactsListener: Listener = {
  async onAttemptEnded(tx, { record }, { store }) {
    const { phase, steps } = record.state.attempt;
    const carried = steps.flatMap((step) => step.fromAttempt ?? []);
    if (phase !== "Succeeded" || carried.length === 0) return;
    for (const { metadata, state } of (await artifactSetsOf(store, tx, record.metadata)) ?? []) {
      if (carried.includes(state.attempt)) tx.put(artifactSets, { metadata, state: { ...state, isCarried: true } });
    }
  },
};
