import type { Engine } from "../../engine/engine.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { conflict, notFound, unlessProblem } from "../../model/problem.ts";
import { keys } from "../../store/keys.ts";
import type { Listed } from "../../store/kind.ts";
import { type ChangeState, changes, prunableChangesOf } from "./record.ts";
import type { ChangeSpec } from "./spec.ts";

/** Deletes a change. Its operations stay, as the history of their cluster. */
export function deleteChange({ store }: Engine, id: ResourceId): Promise<Listed<ChangeState, ChangeSpec>> {
  return store.transact(async (tx) => {
    const head = await tx.read(changes, id);
    if (!head) throw notFound(changes.kind, id);
    if (!head.state.endTime)
      throw conflict("Unfinished", `ClusterChange "${id.name}" has work left. Cancel it, and let its operation end.`);
    const shown = await tx.readShown(changes, id);
    tx.essential = true;
    tx.command("DEL", keys.changeStages(id));
    tx.erase(changes, head);
    return { head, shown };
  });
}

/** Prunes a cluster's unnamed changes. Named ones stay, so that applying an old manifest cannot start them again. */
export async function pruneChanges(engine: Engine, cluster: ResourceId): Promise<void> {
  const ended = await engine.store.indexed(changes, prunableChangesOf(cluster));
  for (const id of ended.slice(0, -engine.settings.retention)) await deleteChange(engine, id).catch(unlessProblem);
}
