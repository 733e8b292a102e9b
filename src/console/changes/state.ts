// What the console makes of a change's spec and status.
import type { ChangeSpec, ChangeStage, ClusterChange, FindingCode, Operation, Rollout } from "../../client/index.ts";

type Status = ClusterChange["status"];

export const PROVISIONAL =
  "The cluster or its installer has not been seen yet, so the stages may differ after the preflight.";

export function hasEnded({ phase }: Status | Rollout["status"]): boolean {
  return phase === "Succeeded" || phase === "Cancelled";
}

export function awaitsApproval({ reason, approval, digest }: Status | Rollout["status"]): boolean {
  return reason === "AwaitingApproval" && approval?.digest !== digest;
}

/** The name of the change that submitted the operation. */
export function changeOf({ metadata }: Operation): string | undefined {
  return metadata.labels?.["clusterops.io/change"];
}

/** Such as "To 1.34.3, renew certificates". */
export function goalOf({ kubeVersion, renewCertificates, restoreFrom }: Partial<ChangeSpec>): string {
  if (restoreFrom) return `Restore from ${restoreFrom.operation}`;
  return `To ${kubeVersion ?? "the definition"}${renewCertificates ? ", renew certificates" : ""}`;
}

/** A stage that failed stays in the list after a retry, but no longer counts. */
export function countStages({
  stages,
}: Pick<Status, "stages">): Record<"total" | "succeeded" | "failed" | "running", number> {
  const lastBegun = stages.findLastIndex(({ startTime }) => startTime !== undefined);
  const counted = stages.filter(({ phase }, index) => phase !== "Failed" || index >= lastBegun);
  const count = (phase: ChangeStage["phase"]): number => counted.filter((stage) => stage.phase === phase).length;
  return { total: counted.length, succeeded: count("Succeeded"), failed: count("Failed"), running: count("Running") };
}

/** The codes that a retry must acknowledge to get past what halted the change. */
export function blockingCodes({ findings }: Status): FindingCode[] {
  const blocking = findings.filter(({ severity, acknowledged }) => severity === "danger" && !acknowledged);
  return [...new Set(blocking.map(({ code }) => code))];
}

/** The hosts that the change is altering now. */
export function busyHostsOf({ stages }: Status): string[] {
  return stages.flatMap(({ phase, type, hosts }) =>
    phase === "Running" && type !== "Preflight" && type !== "Snapshot" ? hosts : [],
  );
}
