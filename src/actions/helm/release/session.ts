import type { Hider } from "../../../logs/known-secrets.ts";
import { messageOf } from "../../../model/problem.ts";
import type { KubernetesApi } from "../../../platform/kubernetes/api.ts";
import { hasStatus, KubernetesError, Silence, Unreachable } from "../../../platform/kubernetes/errors.ts";
import { pause } from "../../../platform/time/pause.ts";
import { type ClusterApi, type RevisionRef, readRevision, type StoredRelease } from "../live/stored.ts";
import { ReleaseFailure } from "./failure.ts";
import type { Helm } from "./helm-cli.ts";
import { secretsOfRevision } from "./hiding.ts";
import { LABELS } from "./marks.ts";

const LONGEST_OUTAGE_MS = 60_000;
export const POLL_MS = 1000;

/** One step's connection to a cluster, with its Helm, deadline and output. */
export interface Session {
  api: KubernetesApi;
  helm: Helm;
  hider: Hider;
  /** The release's deadline, in milliseconds since the epoch. */
  deadline: number;
  abort: AbortSignal;
  /** Writes to the log, with secrets hidden. */
  say: (text: string) => void;
  /** Shows the current task in the operation's status. */
  progress: (task: string) => void;
}

/** Reads a revision and adds its secret values to the hider, since Helm's messages may quote them. */
export async function openRevision(
  { api, hider }: { api: ClusterApi; hider: Hider },
  ref: RevisionRef,
): Promise<StoredRelease> {
  const stored = await readRevision(api, ref);
  if (!stored)
    throw new ReleaseFailure("ReleaseDamaged", `Helm's Secret "${ref.secret}" is damaged, or has just gone.`);
  hider.add(secretsOfRevision(stored.config ?? {}, ref.labels[LABELS.secretPaths]));
  return stored;
}

/** A conflict counts, since a retry reads the object again. An untrusted certificate does not. */
function isTransient(error: unknown): boolean {
  if (error instanceof KubernetesError) return error.status >= 500 || hasStatus(error, 409, 429);
  return error instanceof Silence || (error instanceof Unreachable && !error.isLasting);
}

/** Retries `work` while the cluster is unreachable. An error is never treated as a result. */
export async function withRetries<Result>(session: Session, work: () => Promise<Result>): Promise<Result> {
  let since: number | undefined;
  for (;;) {
    try {
      const result = await work();
      if (since) session.say("The cluster answers again.");
      return result;
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (!since) session.say(`Trying again, as the cluster gave no answer. ${messageOf(error)}`);
      since ??= Date.now();
      if (Date.now() >= Math.min(since + LONGEST_OUTAGE_MS, session.deadline) || session.abort.aborted) throw error;
      await pause(POLL_MS, session.abort);
    }
  }
}

export function asFailure(error: unknown): ReleaseFailure {
  if (error instanceof ReleaseFailure) return error;
  const message = messageOf(error);
  if (hasStatus(error, 401, 403)) return new ReleaseFailure("ClusterForbidden", message);
  const isUnreachable = isTransient(error) || error instanceof Unreachable;
  return new ReleaseFailure(isUnreachable ? "ClusterUnreachable" : "HelmFailed", message);
}
