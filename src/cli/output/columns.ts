import type { Cluster, LocalArtifactSet, Manifest } from "../../client/index.ts";
import { kubeVersionsIn, sprayReleaseOf } from "../../fleet/versions/kubean.ts";
import { abbreviate } from "../../model/text.ts";
import { describeVersions } from "../../platform/kubespray/versions.ts";
import { changeCells } from "../changes/display.ts";
import type { AnyResource } from "../kinds.ts";
import { rolloutCells } from "../rollouts/display.ts";
import { automationCells } from "./automation.ts";
import { elapsed, pairs } from "./fields.ts";
import { notifierCells } from "./notifier.ts";

/** A resource's row in `get`, by heading. No cell is empty, so that awk finds its columns. */
export function cellsOf(
  resource: AnyResource,
  { allNamespaces, showLabels }: { allNamespaces?: boolean; showLabels?: boolean },
): Record<string, string> {
  const { namespace, name, creationTimestamp, labels } = resource.metadata;
  return {
    ...(allNamespaces && { NAMESPACE: namespace }),
    NAME: name,
    ...ownCellsOf(resource),
    AGE: elapsed(creationTimestamp),
    ...(showLabels && { LABELS: pairs(labels).join() || "-" }),
  };
}

function ownCellsOf(resource: AnyResource): Record<string, string> {
  if (resource.kind === "ClusterOperation") {
    const { spec, status } = resource;
    return {
      CLUSTER: spec.cluster,
      PHASE: status.phase,
      REASON: status.reason ?? "-",
      ATTEMPT: String(status.attempt),
      ACTION: abbreviate(status.steps.find(({ stage }) => stage === "main")?.action ?? spec.actionType, 32),
      DURATION: elapsed(status.startTime, status.endTime),
    };
  }
  if (resource.kind === "Cluster") return clusterCells(resource);
  if (resource.kind === "Token") {
    const { user, role, namespaces, expiresAt = "never" } = resource.spec;
    return {
      USER: user,
      ROLE: role,
      NAMESPACES: namespaces.join(","),
      PHASE: resource.status.phase,
      EXPIRES: expiresAt,
    };
  }
  if (resource.kind === "ClusterChange") return changeCells(resource);
  if (resource.kind === "Rollout") return rolloutCells(resource);
  if (resource.kind === "Notifier") return notifierCells(resource);
  if (resource.kind === "Automation") return automationCells(resource);
  if (resource.kind === "Manifest" || resource.kind === "LocalArtifactSet") return versionCells(resource);
  if (resource.kind === "Secret") return { TYPE: resource.type, KEYS: String(Object.keys(resource.data).length) };
  return { KEYS: String(Object.keys({ ...resource.data, ...resource.binaryData }).length) };
}

function versionCells(resource: Manifest | LocalArtifactSet): Record<string, string> {
  const versions = kubeVersionsIn(resource.kind === "Manifest" ? resource.spec.components : resource.spec.items);
  return { KUBESPRAY: sprayReleaseOf(resource.metadata), KUBERNETES: describeVersions(versions) || "-" };
}

function clusterCells({ status }: Cluster): Record<string, string> {
  const { phase, running, queued, latestOperation, version = "-", reachable, nodes, conditions } = status;
  return {
    PHASE: phase,
    RUNNING: running.join(",") || "-",
    QUEUED: String(queued),
    LATEST: latestOperation?.name ?? "-",
    OUTCOME: latestOperation?.phase ?? "-",
    VERSION: version,
    REACHABLE: String(reachable ?? "-"),
    NODES: nodes ? `${nodes.ready}/${nodes.total}` : "-",
    HEALTHY: conditions.find(({ type }) => type === "Healthy")?.status ?? "-",
    CONVERGED: conditions.find(({ type }) => type === "Converged")?.status ?? "-",
  };
}
