import type { Engine } from "../../../engine/engine.ts";
import { canonicalJson } from "../../../model/json.ts";
import { type Fault, Problem } from "../../../model/problem.ts";
import { cancelDraft } from "../../rollouts/control.ts";
import { Draft } from "../../rollouts/draft.ts";
import { observe } from "../../rollouts/observe.ts";
import { SOME_FAILED } from "../../rollouts/pace.ts";
import { hasOtherInstaller, isOver, rollouts } from "../../rollouts/record.ts";
import { readRollout, requireMayRollOut, submittedRollouts } from "../../rollouts/request.ts";
import type { RolloutSpec } from "../../rollouts/spec.ts";
import { createWithin, surveyFleet, surveyWithin } from "../../rollouts/submit.ts";
import { requireUnblocked } from "../../rollouts/survey.ts";
import { idOf } from "../../submission.ts";
import type { Work, WorkKind } from "./work-kind.ts";

export const rolloutWork: WorkKind<RolloutSpec> = {
  requireMayStart: requireMayRollOut,

  async faults({ engine, tx, caller, namespace }, spec, { withGuardRails }) {
    // A change's fault that has a code is the planner's, and the version that an event gives may remove it.
    const lasting = (faults: Fault[]): Fault[] => faults.filter(({ code }) => !spec.change || !code);
    try {
      const { previews } = await surveyWithin(engine, tx, readRollout({ spec }, { namespace }, caller));
      requireUnblocked(
        withGuardRails
          ? previews
          : previews.map((preview) => ({ ...preview, findings: [], faults: lasting(preview.faults) })),
      );
      return [];
    } catch (error) {
      if (error instanceof Problem && error.status === 422) return error.errors;
      throw error;
    }
  },

  async start({ engine, tx, caller, namespace, metadata, onlyIfChanged, unlessSameAs, isScheduled }, spec) {
    const repeats = { onlyIfChanged, force: isScheduled && !onlyIfChanged };
    const submission = { ...readRollout({ metadata, spec }, { namespace }, caller), ...repeats, isScheduled };
    const surveyed = await surveyFleet(engine, submission);
    const { previews, installer } = surveyed;
    requireUnblocked(previews);
    // The roll-out's own digest is not used: it covers the waves, which change as clusters finish.
    const digest = engine.store.hash(canonicalJson(previews.map((each) => [each.clusterUid, each.digest])));
    const isSame = digest === unlessSameAs?.digest && !hasOtherInstaller(unlessSameAs, installer);
    if (isSame && !previews.some(({ isContradicted }) => isContradicted)) return { isNew: false, work: unlessSameAs };
    if (onlyIfChanged && previews.every(({ isDone }) => isDone)) return { isNew: false };
    let id = idOf(engine.store, submittedRollouts, submission);
    while (await tx.read(rollouts, id)) id = idOf(engine.store, submittedRollouts, submission);
    const { name, uid } = createWithin(engine, tx, { id, submission, surveyed }).head.metadata;
    return { isNew: true, work: { kind: "rollout", name, uid, digest, installer } };
  },

  /** A halted or paused roll-out counts as running, so that the next firing does not bypass its failures. */
  async statusOf(tx, namespace, { name, uid }) {
    const record = await tx.read(rollouts, { namespace, name });
    if (record?.metadata.uid !== uid) return "failed";
    if (!isOver(record.state)) return "running";
    return record.state.phase === "Succeeded" && record.state.reason !== SOME_FAILED ? "succeeded" : "failed";
  },
};

/** Cancels a roll-out. Operations that have begun may finish, as with a manual cancel. */
export function cancelRollout(engine: Engine, namespace: string, { name, uid }: Work): Promise<void> {
  return engine.store.transact(async (tx) => {
    if ((await tx.read(rollouts, { namespace, name }))?.metadata.uid !== uid) return;
    const draft = await Draft.open(engine.store, tx, { namespace, name });
    await observe(engine, draft);
    if (isOver(draft.state)) return;
    draft.set({ reason: undefined, message: "Its automation was deleted." });
    await cancelDraft(engine, draft, {});
    draft.save(engine);
  });
}
