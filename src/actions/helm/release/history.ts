import pLimit from "p-limit";
import { PATCH_TYPES } from "../../../platform/kubernetes/api.ts";
import { CALLS_AT_ONCE } from "../live/objects.ts";
import {
  type ClusterApi,
  corePath,
  decodeRelease,
  encodeRelease,
  listRevisions,
  type RevisionRef,
  readRevision,
} from "../live/stored.ts";
import type { Intent, Revision } from "./decide.ts";

export async function readHistory(api: ClusterApi, { action, release }: Intent): Promise<Revision[]> {
  const history = await listRevisions(api, release);
  if (action !== "rollback") return history;
  return pLimit(CALLS_AT_ONCE).map(history, async (ref) => ({
    ...ref,
    description: (await readRevision(api, ref))?.info.description,
  }));
}

/** Sets the status in both the payload and the label, since Helm reads both. Does nothing if it has changed since. */
export async function markFailed(api: ClusterApi, ref: RevisionRef, description: string): Promise<void> {
  type Secret = { metadata: { resourceVersion: string; labels?: Record<string, string> }; data?: { release?: string } };
  const path = corePath("secrets", ref.namespace, ref.secret);
  const { metadata, data } = await api.request<Secret>({ path });
  const release = decodeRelease(data?.release ?? "");
  if (!release) throw new Error(`Helm's Secret "${ref.secret}" is damaged.`);
  if (metadata.labels?.status !== ref.status) return;
  const failed = { ...release, info: { ...release.info, status: "failed", description } };
  await api.request({
    method: "PUT",
    path,
    body: {
      type: "helm.sh/release.v1",
      metadata: { ...metadata, labels: { ...metadata.labels, status: "failed" } },
      data: { ...data, release: encodeRelease(failed) },
    },
  });
}

/** `helm rollback` takes no labels, but copies those of its target. */
export async function labelRevision(api: ClusterApi, ref: RevisionRef, labels: Record<string, string>): Promise<void> {
  const path = corePath("secrets", ref.namespace, ref.secret);
  await api.request({ method: "PATCH", path, contentType: PATCH_TYPES.merge, body: { metadata: { labels } } });
}
