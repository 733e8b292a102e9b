import type { Identity } from "../../access/identity.ts";
import type { ActionNames } from "../../engine/gates/policy.ts";
import type { Approval, Signoff } from "../../engine/record/approval.ts";
import { comesToAwaitApproval } from "../../engine/record/events.ts";
import { API_VERSION, formatId, type ResourceId } from "../../model/envelope.ts";
import type { Occurrence } from "../../model/events.ts";
import type { Finding, FindingCode } from "../../model/findings.ts";
import { listed, listSome } from "../../model/text.ts";
import type { DueSet } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Head, Kind, Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { PlannedStage } from "./planner/model.ts";
import type { ChangeSpec } from "./spec.ts";
import { CHANGE_PHASES, type ChangePhase, type ChangeProgress, type ChangeStage } from "./status.ts";

/** What planning fixes for the stages that are left. */
export interface Settled extends Pick<ActionNames, "actionNames" | "protectedActions"> {
  digest: string;
  /** A hash of the definition and the gate. If it changes, the rest is planned again. */
  definition: string;
  /** A hash of the hosts and their variables alone, for which the gates' inventories were planned. */
  hosts?: string;
  kubeVersion?: string;
  findings: Finding[];
  isProvisional?: boolean;
  /** A stage removes nodes, or restores. */
  isDestructive?: boolean;
}

export interface ChangeState extends Settled {
  cluster: string;
  clusterUid: string;
  phase: ChangePhase;
  reason?: string;
  message?: string;
  progress?: ChangeProgress;
  /** The index of the stage that is under way, or is next. */
  current: number;
  /** The current stage's unfinished operation. */
  operation?: { name: string; uid: string };
  /** The operation that had last changed the cluster when the preflight began. */
  lastChange?: string;
  /** Something has happened since the preflight that calls for another. */
  needsPreflight?: boolean;
  /** The artifacts that it restores from. Retention spares them until it ends. */
  snapshotSet?: ResourceId;
  cordoned?: string[];
  editsNeeded?: string[];
  /** Findings that may not block it, beyond those in its spec. */
  acknowledged?: FindingCode[];
  idempotencyHash?: string;
  /** The name was generated, so the change may be pruned. */
  isUnnamed: boolean;
  /** It was recorded from a manifest's status, and has no stages. */
  isHistory?: boolean;
  /** No person asked for this very change, so it removes and restores only with an approval. */
  isAutomatic?: boolean;
  /** The roll-out that submitted it, and that can hold it between stages. */
  rollout?: string;
  submittedBy: Identity;
  /** Whose rights its operations need: the submitter's, or those of whoever last retried it. */
  actor: Identity;
  verdict?: Approval;
  windowOverride?: Signoff;
  endTime?: number;
}

export type ChangeRecord = Stored<ChangeState>;

/** A version whose files and images the preflight looks for, or downloads. */
export interface DownloadCheck extends Pick<PlannedStage, "hosts" | "image"> {
  /** As its installer spells it. */
  kubeVersion: string;
}

export interface PinnedStage extends PlannedStage {
  /** The image that its playbook was planned for, also if that is the cluster's own. */
  installer?: string;
}

/** What a preflight has left to do once its survey has been judged. */
export interface PreflightRest {
  keepsKubeconfig: boolean;
  /** The cluster's present members, since the inventory's first control plane may be yet to join. */
  members?: PlannedStage["members"];
  downloads: DownloadCheck[];
  prefetches?: DownloadCheck[];
  /** Set if an earlier stage's gate has yet to pass. */
  gate?: PlannedStage["gate"];
}

export interface Stage extends PinnedStage, Pick<ChangeStage, "phase" | "operations" | "message"> {
  /** How many of its operations have succeeded. */
  passed: number;
  rest?: PreflightRest;
  /** The reason that the change gave when it failed. */
  failure?: string;
  startTime?: number;
  endTime?: number;
}

export function pending(stage: PlannedStage): Stage {
  const unset = { rest: undefined, failure: undefined, message: undefined, startTime: undefined, endTime: undefined };
  return { ...stage, ...unset, phase: "Pending", operations: [], passed: 0 };
}

/** Whether the stage changes the cluster, and does not only look at it. */
export function isWork({ type }: PlannedStage): boolean {
  return type !== "Preflight" && type !== "Snapshot";
}

/** Whether the stage's main operation has succeeded, whatever its gate then said. */
export function hasWorked(stage: Stage): boolean {
  return isWork(stage) && stage.passed > 0;
}

export function stageTitleOf({ type, hosts, version }: PlannedStage): string {
  const where = type === "Snapshot" || hosts.length === 0 ? "" : ` ${listed(hosts)}`;
  return `${type}${where}${type === "Upgrade" ? ` to ${version}` : ""}`;
}

/** Returns undefined unless the change has halted or was cancelled. */
export function progressOf(state: ChangeState, stages: readonly Stage[]): ChangeProgress | undefined {
  if (state.isHistory || (state.phase !== "Halted" && state.phase !== "Cancelled")) return undefined;
  const titles = (some: Stage[]): string | undefined => listSome(some.map(stageTitleOf), 4) || undefined;
  const left = stages.slice(state.current).filter((stage) => isWork(stage) && !hasWorked(stage));
  return { done: titles(stages.filter(hasWorked)), notDone: titles(left) };
}

/** Stored for a cluster while it has an unfinished change, which keeps it from getting a second. */
export interface Claim {
  name: string;
  /** The change has begun its work, and keeps the lane between its operations. */
  isReserved?: boolean;
  /** The operations that a person has let through. */
  allowed?: { name: string; uid: string }[];
  /** A stage is under way, so the allowed operations must wait. It is stored only if `allowed` is set. */
  isMidStage?: boolean;
}

export function readClaim(tx: Transaction, cluster: ResourceId): Promise<Claim | undefined> {
  return tx.readCell<Claim>(keys.clusterChange(cluster));
}

export const DUE_CHANGES: DueSet = { times: keys.dueChanges, marks: keys.dueChangeMarks, graceMs: 0 };

export function prunableChangesOf(cluster: ResourceId): string {
  return `prunable:${formatId(cluster)}`;
}

export const changes: Kind<ChangeState, ChangeSpec> = {
  kind: "ClusterChange",
  plural: "changes",
  apiVersion: API_VERSION,
  fields: {
    "spec.cluster": { indexed: true, read: ({ state }) => state.cluster },
    "status.phase": { indexed: true, values: CHANGE_PHASES, read: ({ state }) => state.phase },
    "status.reason": { read: ({ state }) => state.reason },
  },
  eventsOf: changeEventsOf,
  terms: ({ metadata: { namespace }, state }) =>
    state.isUnnamed && state.endTime ? [prunableChangesOf({ namespace, name: state.cluster })] : [],
};

export function hasEnded({ phase }: Pick<ChangeState, "phase">): boolean {
  return phase === "Succeeded" || phase === "Cancelled";
}

type EventText = [type: Occurrence["type"], words: string];

const ON_ENTERING: Record<ChangePhase, EventText> = {
  Running: ["change.running", "is running"],
  Paused: ["change.paused", "is paused"],
  Halted: ["change.halted", "has halted"],
  Succeeded: ["change.succeeded", "succeeded"],
  Cancelled: ["change.cancelled", "was cancelled"],
};

function describeProgress({ progress, cordoned }: ChangeState): string[] {
  if (!progress) return [];
  const { done = "nothing", notDone = "nothing" } = progress;
  return [`Done: ${done}.`, `Not done: ${notDone}.`, ...(cordoned ? [`May be cordoned: ${listed(cordoned)}.`] : [])];
}

function changeEventsOf(before: Head<ChangeState> | undefined, after: Head<ChangeState>): Occurrence[] {
  const { cluster, phase, reason, message, digest, isHistory } = after.state;
  if (isHistory) return [];
  const texts: EventText[] = phase === before?.state.phase ? [] : [ON_ENTERING[phase]];
  if (comesToAwaitApproval(before?.state, after.state)) texts.push(["change.awaitingApproval", "awaits approval"]);
  const details = [...(message ? [message] : []), ...describeProgress(after.state)];
  return texts.map(([type, words]) => ({
    type,
    message: [`Change ${formatId(after.metadata)} of ${cluster} ${words}.`, ...details].join("\n"),
    data: { cluster, phase, reason, digest },
  }));
}
