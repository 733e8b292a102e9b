import type { ResourceId } from "../model/envelope.ts";
import { type Companion, cell, hash, namesake } from "../store/companion.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { gitInventories, readGitInventory } from "./git/copy.ts";
import { readHealth, readSummary } from "./health/observed.ts";
import { stopProbing } from "./health/schedule.ts";
import type { ClusterFacts } from "./health/schema.ts";
import { claimHosts } from "./hosts/host-index.ts";
import { keptCredentials } from "./kept/credentials.ts";
import { keptPrechecks } from "./kept/precheck.ts";
import { clusters } from "./kind.ts";
import { keptKubeconfigs } from "./kubeconfig/kept.ts";

/** Data that is stored for a cluster beside its record. An attachment with no `pack` is left out of an export. */
export interface Attachment extends Partial<Companion> {
  /** Returns the attachment's fields of the cluster's status. A later attachment's fields win. */
  show?(tx: Transaction, cluster: ResourceId): Promise<Partial<ClusterFacts>>;
  /** Runs in the write that deletes the cluster. */
  remove(tx: Transaction, cluster: ResourceId, store: Store): Promise<void> | void;
}

/** What is known of a cluster's hosts and of its API. */
export const CLUSTER_ATTACHMENTS: Record<string, Attachment> = {
  health: {
    async show(tx, cluster) {
      const { reachable, version, time, message, certificates = {} } = (await readHealth(tx, cluster)) ?? {};
      const probe = time === undefined ? undefined : { time, message, certificates };
      return { version, reachable, certificateExpiry: Object.values(certificates).sort()[0], probe };
    },
    remove: stopProbing,
  },
  observation: cell(keys.observation),
  conditions: { ...cell(keys.conditions), show: readSummary },
  kubeconfig: {
    ...namesake(keptKubeconfigs),
    async show(tx, cluster) {
      const kept = (await tx.read(keptKubeconfigs, cluster))?.state;
      return { kubeconfig: kept && { server: kept.server, operation: kept.operation, time: kept.time } };
    },
  },
  credentials: {
    ...namesake(keptCredentials),
    show: async (tx, cluster) => ({ credentials: (await tx.read(keptCredentials, cluster))?.state }),
  },
  precheck: {
    ...namesake(keptPrechecks),
    show: async (tx, cluster) => ({ precheck: (await tx.read(keptPrechecks, cluster))?.state }),
  },
  inventoryGit: {
    ...namesake(gitInventories),
    async show(tx, id) {
      const cluster = await tx.read(clusters, id);
      const copy = cluster && (await readGitInventory(tx, cluster));
      return { inventoryGit: copy && { commit: copy.commit, time: copy.time } };
    },
  },
  hostKeys: hash(keys.hostKeys),
  hostChecks: hash(keys.hostChecks),
  hostIndex: { remove: (tx, cluster, store) => claimHosts({ store, tx, cluster }, new Map()) },
};

export async function showAttachments(
  attachments: Record<string, Attachment>,
  tx: Transaction,
  cluster: ResourceId,
): Promise<ClusterFacts> {
  const parts = await Promise.all(
    Object.values(attachments).flatMap((attachment) => attachment.show?.(tx, cluster) ?? []),
  );
  return Object.assign({}, ...parts) as ClusterFacts;
}
