// Starts one cluster. Its work and the roll-out's target are one write, so a cluster never gets it twice.

import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { denialOf } from "../../engine/submission/permit.ts";
import { forgetRefusal } from "../attention/failures.ts";
import type { Draft } from "./draft.ts";
import { rollouts, type Target } from "./record.ts";
import { workFor } from "./work/work.ts";

export async function startTarget(engine: Engine, draft: Draft, target: Target): Promise<void> {
  const { tx, metadata, state } = draft;
  const cluster = await tx.read(clusters, draft.clusterOf(target));
  if (cluster?.metadata.uid !== target.clusterUid || cluster.metadata.deletionTimestamp) {
    return draft.skip(target, { reason: "ClusterDeleted", message: undefined });
  }
  const spec = await tx.readBody(rollouts, metadata);
  const kind = workFor(spec);
  const denial = await denialOf(engine, tx, state.actor, {
    namespace: metadata.namespace,
    spec: kind.rightsSpecOf(spec),
  });
  if (denial) {
    const message = `${denial.message} Someone who may can retry the roll-out.`;
    return draft.set({ phase: "Halted", reason: "Forbidden", message });
  }
  await forgetRefusal(tx, cluster.metadata, target.work);
  await kind.start(engine, draft, { target, cluster, spec });
}
