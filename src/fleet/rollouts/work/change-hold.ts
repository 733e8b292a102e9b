// How a roll-out holds its changes between two stages.

import type { Engine } from "../../../engine/engine.ts";
import type { Cause } from "../../../runners/runner.ts";
import { keys } from "../../../store/keys.ts";
import type { ChangeDraft } from "../../changes/draft.ts";
import { isWork, readClaim, type Stage } from "../../changes/record.ts";
import type { Hold } from "../record.ts";

/** Whether the stage at `current` goes on with a hop, or a change of members, that has begun. */
export function isHalfWay(stages: readonly Stage[], current: number): boolean {
  const [last, next] = [stages.slice(0, current).findLast(isWork), stages.slice(current).find(isWork)];
  if (!last || !next || next.type === "RenewCertificates") return false;
  if (last.type !== "Upgrade" && next.type !== "Upgrade") return true;
  return last.type === next.type && last.version === next.version;
}

/**
 * Returns why the change's roll-out does not let its next stage begin. A pause holds at once.
 * Nobody may be watching a halt, so the change first ends its hop, and then gives its cluster's lane back.
 */
export async function rolloutHoldOn(engine: Engine, draft: ChangeDraft): Promise<Cause | undefined> {
  const { tx, metadata, state, stages } = draft;
  const hold = state.rollout && (await tx.readCell<Hold>(keys.rolloutHold({ ...metadata, name: state.rollout })));
  if (!hold || hold.adopted?.includes(metadata.name)) return undefined;
  if (hold.reason === "RolloutHalted") {
    if (isHalfWay(stages, state.current)) return undefined;
    const claim = await readClaim(tx, draft.cluster);
    if (claim?.isReserved) draft.claim(engine, { ...claim, isReserved: undefined });
  }
  return { reason: hold.reason, message: hold.message };
}
