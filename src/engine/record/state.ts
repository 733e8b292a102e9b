// An operation as it is stored. docs/format.md says what a change to these fields takes.

import type { Identity } from "../../access/identity.ts";
import type { FindingCode } from "../../model/findings.ts";
import type { Phase } from "../../model/phases.ts";
import type { Cause, Placement, RunnerName, Tools } from "../../runners/runner.ts";
import type { Requirement } from "../../sources/galaxy/schema.ts";
import type { Stored } from "../../store/kind.ts";
import type { StepEffect } from "../steps/reviewer.ts";
import type { Scope } from "../steps/scope.ts";
import type { Approval, Signoff } from "./approval.ts";
import type { OperationSpec, RetryRequest } from "./spec.ts";
import type { AttemptStatus, StepStatus } from "./status.ts";

/** A hash of each input that lives outside the spec. An action type may add names of its own. */
export type InputVersions = Partial<Record<string, string>>;

/** Where an attempt will run. */
export interface RunTarget {
  runner: RunnerName;
  image?: string;
  tools?: Tools;
  /** All steps are our own programs, so a worker with the Kubernetes runner may also run them locally. */
  onAnyWorker?: boolean;
}

/** What an attempt will run, fixed at submission. */
export interface Frozen extends RunTarget {
  digest: string;
  /** The hash of the stored plan. */
  plan: string;
  inputs: InputVersions;
  /** How the steps would change the cluster, for the guard rails of later operations. */
  effects?: StepEffect[];
  /** The commit of an inventory that comes from Git. */
  inventoryCommit?: string;
  /** The commit of each step that comes from Git, by step index. */
  commits?: Record<number, string>;
  /** The roles and collections that were fetched for each step, by step index. */
  requirements?: Record<number, Requirement[]>;
  /** The hash of the stored list of the machines that it may reach. */
  machines?: string;
}

/** A step that runs only on the hosts that an earlier attempt did not finish. */
export interface RetryLimit {
  step: number;
  hostCount: number;
  /** The hash of the stored list of host names. */
  text: string;
}

/** The fields that a parent sets on attempts that it requests. Each kind of parent has a field for its name. */
export interface Parentage {
  rollout?: string;
  /** When the parent was asked for, on the scale of the records' `sequence`. */
  rolloutOrder?: number;
  change?: string;
  /** The attempt counts as requested at this `sequence`. Its parent checks that it is not outdated. */
  changeOrder?: number;
}

export function parentageOf({ rollout, rolloutOrder, change, changeOrder }: Parentage): Parentage {
  return { rollout, rolloutOrder, change, changeOrder };
}

/** Times are milliseconds since the epoch. */
export interface Attempt
  extends Parentage,
    Pick<AttemptStatus, "progress" | "hosts" | "hostCounts" | "slowestTasks" | "plays" | "artifacts"> {
  id: string;
  number: number;
  nonce: string;
  /** Set only if the attempt's steps send reports. */
  reportKey?: string;
  frozen: Frozen;
  from?: RetryRequest["from"];
  limits?: RetryLimit[];
  phase: Phase;
  reason?: string;
  message?: string;
  resultUnknown?: true;
  /** When the present reason was first seen. */
  reasonTime?: number;
  steps: StepStatus[];
  exitCode?: number;
  queueTime: number;
  notBefore?: number;
  startDeadline?: number;
  /** The attempt was restored from a backup. Neither it nor its automatic retry starts until a person resumes it. */
  isHeld?: boolean;
  /** When a person asked for this retry, on the scale of the records' `sequence`. */
  order?: number;
  /** Findings that may not block this retry, beyond those in the spec. */
  acknowledged?: FindingCode[];
  isInMachineQueues?: boolean;
  windowOverride?: Signoff;
  /** When the attempt locked the lane. */
  startTime?: number;
  /** The hash of the files that were frozen at `startTime`. */
  startFiles?: string;
  /** When it was first seen to have exited with output still unread. */
  unreadTime?: number;
  endTime?: number;
  placement?: Placement;
  /** The only pod that may run. Set once, and never changed. */
  instance?: string;
  /** Its input artifacts have been delivered. */
  hasInputs?: boolean;
  /** Why its inputs could not be delivered, or its artifacts kept. */
  transferFailure?: Cause;
  /** Why it is being stopped. */
  stop?: Cause;
}

export interface OperationState {
  cluster: string;
  submittedBy: Identity;
  /** Who last retried it with a different digest. That person may not approve it. */
  retriedBy?: Identity;
  /** The names of the steps that make changes, to match against the cluster's protection. */
  actionNames: string[];
  /** The protection entries that matched the operation when it was requested. */
  protectedActions?: string[];
  verdict?: Approval;
  scope: Scope;
  /** The main step's scope, if a hook has made `scope` wider. */
  mainScope?: Scope;
  specHash: string;
  /** The uid of the automation that submitted it. */
  origin?: string;
  attempt: Attempt;
  earlier: Attempt[];
  /** Operations that must succeed first. The uid distinguishes each from a later one with the same name. */
  dependencies: { name: string; uid: string }[];
  /** The keys of the `neededBy` sets that list the operation while it is unfinished. */
  needs: string[];
  /** The Redis key that reserves its uniqueKey while it is unfinished. */
  uniqueKey?: string;
  /** The hashes of the stored texts that its attempts refer to. */
  texts: string[];
  activeDeadlineSeconds?: number;
  retry?: OperationSpec["retry"];
  automaticRetries: number;
  isReadOnly: boolean;
  /** The operation is scheduled and does not converge, such as a backup. It makes no waiting operation outdated. */
  isRoutine?: boolean;
  /** It was recorded from a manifest's status, and has no frozen plan. */
  isHistory?: boolean;
  /** The parents that track this operation although they did not submit it. */
  adoptedBy?: string[];
  /** Some attempt's steps have begun. */
  hasRun?: boolean;
  pruned?: boolean;
}

/** Empty fields for a record that stores only an outcome. */
export const NO_WORK = { earlier: [], dependencies: [], needs: [], texts: [], actionNames: [], automaticRetries: 0 };

export type OperationRecord = Stored<OperationState>;
