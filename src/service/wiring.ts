// What is plugged into the engine. The action types are listed in actions/types.ts, and the kinds in kinds/table.ts.

import { ACTIONS } from "../actions/catalog.ts";
import { appliedListener } from "../actions/kubespray/applied.ts";
import { installationAttachment, installationListener } from "../actions/kubespray/installed.ts";
import { artifactTerms, eraseArtifactSet, readArtifactSets } from "../artifacts/record.ts";
import { type Attachment, CLUSTER_ATTACHMENTS } from "../clusters/attachments.ts";
import { hastenProbe } from "../clusters/health/schedule.ts";
import { pastInventoriesAttachment } from "../clusters/hosts/former.ts";
import { clusters } from "../clusters/kind.ts";
import type { Engine, Gate, Listener } from "../engine/engine.ts";
import { overtakenGate, reviewGate } from "../engine/gates/outdated.ts";
import { approvalGate, parentGate, pauseGate, windowGate } from "../engine/gates/policy.ts";
import {
  backOffGate,
  capacityGate,
  dependencyGate,
  failedDependencyGate,
  laneGate,
  machineGate,
  runnerGate,
} from "../engine/gates/turn.ts";
import type { LaneState } from "../engine/lanes/lane.ts";
import { lastInputsAttachment } from "../engine/lanes/last-inputs.ts";
import { clusterOf } from "../engine/record/record.ts";
import { carriedArtifactsListener } from "../engine/retention/prune.ts";
import { forgetFollowing, showFollowing } from "../engine/submission/following.ts";
import { writeLink } from "../engine/submission/ownership.ts";
import { failuresListener } from "../fleet/attention/failures.ts";
import { changeListener, changeParent, claimAttachment } from "../fleet/changes/parent.ts";
import { rolloutListener, rolloutParent } from "../fleet/rollouts/parent.ts";
import { cell } from "../store/companion.ts";
import { keys } from "../store/keys.ts";
import type { Metrics } from "./metrics.ts";

const GATES: Gate[] = [
  failedDependencyGate,
  // Approval comes before `overtakenGate`, so that an approver who has been asked sees what has changed.
  approvalGate,
  overtakenGate,
  parentGate,
  windowGate,
  dependencyGate,
  pauseGate,
  backOffGate,
  laneGate,
  runnerGate,
  machineGate,
  capacityGate,
  reviewGate,
];

/** An export holds no unfinished operation, so a lane is exported without its holders. */
export const ATTACHMENTS: Record<string, Attachment> = {
  ...CLUSTER_ATTACHMENTS,
  lane: cell<LaneState>(keys.laneState, (lane) => ({ ...lane, holders: [] })),
  latest: cell(keys.latest),
  lastInputs: lastInputsAttachment,
  pastInventories: pastInventoriesAttachment,
  installation: installationAttachment,
  applied: cell(keys.applied),
  survey: cell(keys.survey),
  failures: cell(keys.failures),
  change: claimAttachment,
  following: { show: showFollowing, remove: forgetFollowing },
  link: { remove: (tx, cluster) => writeLink(tx, clusters, cluster, undefined) },
  artifacts: {
    async remove(tx, cluster, store) {
      for (const set of await readArtifactSets(store, tx, artifactTerms.ofCluster(cluster))) eraseArtifactSet(tx, set);
    },
  },
};

/** Work on the whole cluster may have changed its version or its certificates. */
const probeListener: Listener = {
  onAttemptEnded(tx, { record }) {
    if (record.state.scope === "cluster" && record.state.attempt.startTime) hastenProbe(tx, clusterOf(record));
  },
};

export function extensionsOf(
  metrics: Metrics,
): Pick<Engine, "actions" | "gates" | "listeners" | "parents" | "attachments"> {
  const metricsListener: Listener = {
    onAttemptEnded: (tx, { record }) => tx.afterCommit(() => metrics.attemptEnded(record.state.attempt)),
  };
  return {
    actions: ACTIONS,
    gates: GATES,
    listeners: [
      appliedListener,
      installationListener,
      probeListener,
      rolloutListener,
      changeListener,
      failuresListener,
      carriedArtifactsListener,
      metricsListener,
    ],
    parents: [rolloutParent, changeParent],
    attachments: ATTACHMENTS,
  };
}
