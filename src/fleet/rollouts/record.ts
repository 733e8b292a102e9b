import type { Identity } from "../../access/identity.ts";
import type { Approval, Signoff } from "../../engine/record/approval.ts";
import { comesToAwaitApproval } from "../../engine/record/events.ts";
import { attemptsOf } from "../../engine/record/record.ts";
import type { RetryRequest } from "../../engine/record/spec.ts";
import type { OperationState } from "../../engine/record/state.ts";
import type { Action } from "../../engine/steps/action.ts";
import type { RepeatOptions } from "../../engine/submission/repeat.ts";
import { API_VERSION, type ResourceId } from "../../model/envelope.ts";
import type { Occurrence } from "../../model/events.ts";
import type { Cause } from "../../runners/runner.ts";
import type { DueSet } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Head, Kind, Stored } from "../../store/kind.ts";
import type { RolloutSpec } from "./spec.ts";
import { ROLLOUT_PHASES, type RolloutCluster, type RolloutPhase } from "./status.ts";

/** By the path of a step: the chart version or the commit that every cluster gets. */
export type Pins = Record<string, Partial<Action>>;

/** The values that planning fixes for all of the clusters. */
export interface Settled {
  digest: string;
  pins: Pins;
  /** The operation makes changes, so it waits for maintenance windows. */
  isChanging: boolean;
  /** The version of the local installer's files. */
  installer?: string;
  /** One of the changes removes nodes. */
  removesNodes?: boolean;
}

export interface RolloutState extends Settled, Pick<RolloutSpec, "maxConcurrent" | "maxFailures" | "soakSeconds"> {
  /** Each cluster gets a change, and not an operation. */
  carriesChange?: boolean;
  phase: RolloutPhase;
  reason?: string;
  message?: string;
  idempotencyHash?: string;
  /** The name was generated, so the roll-out may be pruned. */
  isUnnamed: boolean;
  submittedBy: Identity;
  /** Whose rights its operations are submitted with: the submitter, or whoever last retried it. */
  actor: Identity;
  verdict?: Approval;
  windowOverride?: Signoff;
  wave: number;
  /** The wave may not begin before this. */
  soakEndTime?: number;
  /** The number of failures that a person has accepted. */
  acceptedFailures: number;
  /** The request's options for clusters that have already had the same operation. */
  repeats?: RepeatOptions;
  /** A calendar started the roll-out. */
  isScheduled?: boolean;
  /** It was recorded from a manifest's status, and has no clusters. */
  isHistory?: boolean;
  /** Set by a retry with allowSuperseded: changes up to this `sequence` do not make its operations outdated. */
  order?: number;
  retryFrom?: RetryRequest["from"];
  endTime?: number;
}

export type RolloutRecord = Stored<RolloutState>;

/** One cluster's part in a roll-out. */
export interface Target extends RolloutCluster {
  /** Its place in the order. */
  index: number;
  clusterUid: string;
  /** Its operation's or its change's digest as planned, which is what an approval covers. */
  digest: string;
  /** The part of that digest which is not the cluster's own inventory, variables or keys. */
  work: string;
  /** The version that its change was planned to end at. */
  kubeVersion?: string;
  operationUid?: string;
  changeUid?: string;
  /** Someone else submitted or retried the operation or the change, so the roll-out may not hold or cancel it. */
  isAdopted?: boolean;
  startTime?: number;
  seconds?: number;
}

/** Stored while a roll-out is paused, halted or cancelled. */
export interface Hold extends Cause {
  /** The changes that a person has retried directly, which are not held. */
  adopted?: string[];
}

export function prunableIn(namespace: string): string {
  return `prunable:${namespace}`;
}

export const DUE_ROLLOUTS: DueSet = { times: keys.dueRollouts, marks: keys.dueRolloutMarks, graceMs: 0 };

export const rollouts: Kind<RolloutState, RolloutSpec> = {
  kind: "Rollout",
  plural: "rollouts",
  apiVersion: API_VERSION,
  fields: {
    "status.phase": { indexed: true, values: ROLLOUT_PHASES, read: ({ state }) => state.phase },
    "status.reason": { read: ({ state }) => state.reason },
  },
  eventsOf: rolloutEventsOf,
  terms: ({ metadata, state }) => (state.isUnnamed && state.endTime ? [prunableIn(metadata.namespace)] : []),
};

/** A record in format 1 may have no installer version, which counts as unchanged. */
export function hasOtherInstaller({ installer }: Pick<Settled, "installer">, now: string | undefined): boolean {
  return installer !== undefined && now !== undefined && installer !== now;
}

export function isOver({ phase }: Pick<RolloutState, "phase">): boolean {
  return phase === "Succeeded" || phase === "Cancelled";
}

/** Whether the target has unfinished work, and so counts against maxConcurrent. */
export function isActive({ phase }: RolloutCluster): boolean {
  return phase === "Queued" || phase === "Running" || phase === "Lost";
}

export function skippedFor(operation?: string): Pick<Target, "phase" | "wave" | "operation" | "reason" | "message"> {
  return { phase: "Skipped", wave: undefined, operation, reason: "Unchanged", message: undefined };
}

/** The roll-outs that follow an operation, through any retry. */
export function rolloutsOf(head: Head<OperationState>): ResourceId[] {
  const names = [...attemptsOf(head).flatMap(({ rollout }) => rollout ?? []), ...(head.state.adoptedBy ?? [])];
  return [...new Set(names)].map((name) => ({ namespace: head.metadata.namespace, name }));
}

type EventText = [type: Occurrence["type"], words: string];

const ON_ENTERING: Record<RolloutPhase, EventText> = {
  Running: ["rollout.running", "is running"],
  Paused: ["rollout.paused", "is paused"],
  Halted: ["rollout.halted", "has halted"],
  Succeeded: ["rollout.succeeded", "succeeded"],
  Cancelled: ["rollout.cancelled", "was cancelled"],
};

function rolloutEventsOf(before: Head<RolloutState> | undefined, after: Head<RolloutState>): Occurrence[] {
  if (after.state.isHistory) return [];
  const { namespace, name } = after.metadata;
  const { phase, reason, message, digest } = after.state;
  const texts: EventText[] = phase === before?.state.phase ? [] : [ON_ENTERING[phase]];
  if (comesToAwaitApproval(before?.state, after.state)) texts.push(["rollout.awaitingApproval", "awaits approval"]);
  return texts.map(([type, words]) => ({
    type,
    message: [`Roll-out ${namespace}/${name} ${words}.`, ...(message ? [message] : [])].join("\n"),
    data: { phase, reason, digest },
  }));
}
