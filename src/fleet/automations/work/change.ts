import type { Engine } from "../../../engine/engine.ts";
import { Problem } from "../../../model/problem.ts";
import { cancelChangeDraft } from "../../changes/control.ts";
import { ChangeDraft } from "../../changes/draft.ts";
import { obstaclesTo } from "../../changes/plan.ts";
import { changes, hasEnded, readClaim } from "../../changes/record.ts";
import type { ChangeSpec } from "../../changes/spec.ts";
import { createAutomaticChange, planSubmission, readChange, requireMayChange } from "../../changes/submit.ts";
import { hasDrifted } from "../../rollouts/work/change-preview.ts";
import type { Work, WorkKind } from "./work-kind.ts";

export const changeWork: WorkKind<ChangeSpec> = {
  requireMayStart: requireMayChange,

  async faults({ engine, tx, caller, namespace }, spec, { withGuardRails }) {
    try {
      const { planned } = await planSubmission(engine, tx, readChange({ spec }, { namespace }, caller));
      // A fault with a code is the planner's, and the version that an event gives may remove it.
      return obstaclesTo(planned).filter(({ code }) => withGuardRails || !code);
    } catch (error) {
      if (error instanceof Problem && error.status === 422) return error.errors;
      throw error;
    }
  },

  async start({ engine, tx, caller, namespace, metadata, unlessSameAs }, spec) {
    const submission = readChange({ metadata, spec }, { namespace }, caller);
    const claim = await readClaim(tx, { namespace, name: spec.cluster });
    if (claim) return { isNew: false, waitsFor: `Its cluster's change "${claim.name}" has not finished.` };
    const { planned } = await planSubmission(engine, tx, submission);
    const { stages, digest, kubeVersion, defined } = planned;
    if (obstaclesTo(planned).length === 0) {
      // A change with no stage still writes its version to the definition.
      const isDefined = spec.kubeVersion === undefined || defined.definition.kubeVersion === kubeVersion;
      if (stages.length === 0 && isDefined) return { isNew: false };
      if (digest === unlessSameAs?.digest && !hasDrifted(stages)) return { isNew: false, work: unlessSameAs };
    }
    const { name, uid } = (await createAutomaticChange(engine, tx, submission)).metadata;
    return { isNew: true, work: { kind: "change", name, uid, digest } };
  },

  /** A halted or paused change counts as running, since it still has its cluster. */
  async statusOf(tx, namespace, { name, uid }) {
    const record = await tx.read(changes, { namespace, name });
    if (record?.metadata.uid !== uid) return "failed";
    if (!record.state.endTime) return "running";
    return record.state.phase === "Succeeded" ? "succeeded" : "failed";
  },
};

/** Cancels a change. An operation that has begun may finish, as with a manual cancel. */
export function cancelChange(engine: Engine, namespace: string, { name, uid }: Work): Promise<void> {
  return engine.store.transact(async (tx) => {
    const record = await tx.read(changes, { namespace, name });
    if (record?.metadata.uid !== uid || hasEnded(record.state)) return;
    const draft = await ChangeDraft.open(engine.store, tx, record.metadata);
    await cancelChangeDraft(engine, draft, { message: "Its automation was deleted." });
    await draft.save(engine);
  });
}
