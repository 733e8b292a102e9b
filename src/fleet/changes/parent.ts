// Tells the engine of a change's reservation, and a change of its operations.

import type { Attachment } from "../../clusters/attachments.ts";
import type { Listener, Parent } from "../../engine/engine.ts";
import { clusterOf } from "../../engine/record/record.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { cell } from "../../store/companion.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import { RESTORED } from "../rollouts/hold.ts";
import { ChangeDraft } from "./draft.ts";
import { type Claim, changes, DUE_CHANGES, hasEnded, readClaim } from "./record.ts";

export const changeParent: Parent = {
  nameIn: ({ change }) => change,
  async reservationAgainst(tx, record) {
    const { name, isReserved, isMidStage, allowed = [] } = (await readClaim(tx, clusterOf(record))) ?? {};
    const isAllowed = allowed.some(({ uid }) => uid === record.metadata.uid);
    if (!isReserved || record.state.attempt.change === name || (isAllowed && !isMidStage)) return undefined;
    const message = isAllowed
      ? `It has been let through, and waits until the change "${name}" has ended its present stage.`
      : `The change "${name}" has reserved its cluster. It waits until that ends, or a person lets it through.`;
    return { reason: "WaitingForChange", message };
  },
};

export const changeListener: Listener = {
  onAttemptEnded(tx, { record: { metadata, state } }) {
    const name = state.attempt.change;
    if (name) markDue(tx, { namespace: metadata.namespace, name }, DUE_CHANGES);
  },
};

/** An export keeps the claim, since its change arrives paused. */
export const claimAttachment: Attachment = {
  ...cell<Claim>(keys.clusterChange),
  show: async (tx, cluster) => ({ change: (await readClaim(tx, cluster))?.name }),
  async remove(tx, cluster) {
    const claim = await readClaim(tx, cluster);
    if (claim) markDue(tx, { ...cluster, name: claim.name }, DUE_CHANGES);
    tx.writeCell(keys.clusterChange(cluster), undefined);
  },
};

/** The cluster may have gone on since the data was saved, so a preflight comes before the next stage. */
export async function holdChange(tx: Transaction, id: ResourceId): Promise<void> {
  const record = await tx.read(changes, id);
  if (!record) return;
  const draft = new ChangeDraft(tx, record, []);
  if (!hasEnded(record.state)) draft.set({ phase: "Paused", ...RESTORED, needsPreflight: true });
  await draft.save({ wake: () => undefined });
}
