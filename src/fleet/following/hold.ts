import { type ClusterState, clusters, requireCluster } from "../../clusters/kind.ts";
import type { ClusterSpec } from "../../clusters/schema.ts";
import type { Engine } from "../../engine/engine.ts";
import { readFollowing, updateFollowing } from "../../engine/submission/following.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { conflict } from "../../model/problem.ts";
import type { Listed } from "../../store/kind.ts";

/** Lets following start a change again, after a restore or after a change that stopped it. */
export function resumeFollowing({ store }: Engine, id: ResourceId): Promise<Listed<ClusterState, ClusterSpec>> {
  return store.transact(async (tx) => {
    const [head, following] = await Promise.all([requireCluster(tx, id), readFollowing(tx, id)]);
    if (following?.status?.phase !== "Stopped") {
      const why = following ? "has not stopped following its definition" : "does not follow its definition";
      const advice = head.state.paused ? " It is paused: unpause it." : "";
      throw conflict("NotStopped", `Cluster "${id.name}" ${why}.${advice}`);
    }
    // A restored change that is still unfinished stays following's own.
    const last = following.last?.end ? undefined : following.last;
    await updateFollowing(tx, id, { isHeld: undefined, status: undefined, last });
    tx.touch(clusters, id);
    return { head, shown: await tx.readShown(clusters, id) };
  });
}
