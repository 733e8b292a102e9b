import { formatId, type ResourceId } from "../model/envelope.ts";
import type { Controller } from "../store/control-loop.ts";
import { claimDue } from "../store/due.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../store/store.ts";
import {
  type ArtifactSetState,
  artifactSets,
  artifactsIn,
  artifactTerms,
  eraseArtifactSet,
  readArtifactSets,
} from "./record.ts";

export interface ArtifactRetention {
  /** How many attempts' artifacts are kept for each action of a cluster. */
  artifactRetention: number;
  artifactDays: number;
}

const DAY_MS = 24 * 3600_000;
/** A cluster is also checked as soon as it gets artifacts. */
const RECHECK_MS = 3600_000;

/** Bounds what an action keeps if it gives its files random names. */
const MOST_FAMILIES = 1000;

type Candidate = Pick<ArtifactSetState, "action" | "isComplete" | "isCarried" | "time"> & { paths: string[] };

/** Takes dates out, so that `etcd-0101.db` and `etcd-0102.db` are versions of one file. `node1.db` and `node2.db` are not. */
export function familyOf(text: string): string {
  return text.replace(/\d{4}[\d_:TZ-]*/g, "0");
}

/** Takes one cluster's sets, oldest first. The newest good version of each of an action's files never expires. */
export function expiredAmong<Item extends Candidate>(sets: Item[], now: number, retention: ArtifactRetention): Item[] {
  const newer = new Map<string, { count: number; families: Set<string> }>();
  return sets.toReversed().filter(({ action, isComplete, isCarried, time, paths }) => {
    const { count, families } = newer.get(action) ?? { count: 0, families: new Set() };
    const known = families.size;
    if ((isComplete || isCarried) && known <= MOST_FAMILIES) for (const path of paths) families.add(familyOf(path));
    newer.set(action, { count: count + 1, families });
    return (
      families.size === known && (count >= retention.artifactRetention || now - time > retention.artifactDays * DAY_MS)
    );
  });
}

/** Deletes a cluster's expired artifacts, but for those that an unfinished operation takes as inputs. */
async function pruneArtifacts(store: Store, cluster: ResourceId, retention: ArtifactRetention): Promise<void> {
  await store.transact(async (tx) => {
    tx.essential = true;
    const sets = await readArtifactSets(store, tx, artifactTerms.ofCluster(cluster));
    if (sets.length === 0) return tx.command("ZREM", keys.dueArtifacts, formatId(cluster));
    const candidates = await Promise.all(
      sets.map(async (set) => ({ ...set.state, set, paths: (await artifactsIn(tx, set)).map(({ path }) => path) })),
    );
    for (const { set } of expiredAmong(candidates, tx.now(), retention)) {
      const users = await tx.readMembers(keys.neededBy(artifactSets.plural, set.metadata));
      if (users.length === 0) eraseArtifactSet(tx, set);
    }
  });
}

export function retentionController(store: Store, retention: ArtifactRetention): Controller {
  return {
    name: "prune artifacts",
    everyMs: 2000,
    claim: (most) => claimDue(store, keys.dueArtifacts, RECHECK_MS, most),
    pass: (cluster) => pruneArtifacts(store, cluster, retention),
  };
}
