import type { ClusterState } from "../../../clusters/kind.ts";
import type { Engine } from "../../../engine/engine.ts";
import type { Signoff } from "../../../engine/record/approval.ts";
import type { OperationSpec } from "../../../engine/record/spec.ts";
import type { Blocker } from "../../../engine/running/decide.ts";
import type { RepeatOptions } from "../../../engine/submission/repeat.ts";
import type { Finding } from "../../../model/findings.ts";
import type { Fault } from "../../../model/problem.ts";
import type { Stored } from "../../../store/kind.ts";
import type { Transaction } from "../../../store/transaction.ts";
import type { Draft } from "../draft.ts";
import type { Pins, Settled, Target } from "../record.ts";
import type { CancelRolloutRequest, RolloutSpec } from "../spec.ts";
import type { RolloutPlan } from "../status.ts";

export type ClusterRecord = Stored<ClusterState>;

/** A summary of one cluster's plan. Thousands of full plans would not fit in memory. */
export interface ClusterPreview {
  name: string;
  clusterUid: string;
  digest: string;
  work: string;
  /** The cluster does not need the work. */
  isDone: boolean;
  /** The operation that has already done this work. */
  doneBy?: string;
  commands: string[];
  outline?: Pick<RolloutPlan["clusters"][number], "summary" | "kubeVersion" | "stages" | "isProvisional">;
  faults: Fault[];
  findings: Finding[];
  warnings: string[];
  needsApproval: boolean;
  isChanging: boolean;
  removesNodes?: boolean;
  /** The cluster may have had the same work, but is not as that left it. */
  isContradicted: boolean;
}

/** A roll-out's spec, with its request's options for repeats. */
export interface Work<Spec = RolloutSpec> {
  spec: Spec;
  repeats?: RepeatOptions;
}

/** One cluster's part of the work, to plan. */
export interface Part<Spec> extends Work<Spec> {
  cluster: ClusterRecord;
  pins: Pins;
}

/** One cluster's part of the work, to start. */
export interface Turn<Spec> {
  target: Target;
  cluster: ClusterRecord;
  spec: Spec;
}

/** What a roll-out gives each cluster. Whatever writes does so only through the draft's transaction. */
export interface WorkKind<Spec = RolloutSpec> {
  /** An operation that takes the same rights as the work. */
  rightsSpecOf(spec: Spec): OperationSpec;
  /** Turns a path in that operation into one in the roll-out. */
  place(spec: Spec, fault: Fault): Fault;

  /** Fixes what every cluster must get alike, from the plan of one. */
  pin?(
    engine: Engine,
    tx: Transaction,
    spec: Spec,
    sample: ClusterRecord,
  ): Promise<Pick<Settled, "pins" | "installer">>;
  preview(engine: Engine, tx: Transaction, part: Part<Spec>): Promise<ClusterPreview>;

  /** Returns why the cluster must be passed over for now, beside its window and its pause. */
  blockerOf?(engine: Engine, draft: Draft, target: Target): Promise<Blocker | undefined>;
  /** Submits or retries the work, skips the cluster, or halts the roll-out. A `Problem` fails the cluster. */
  start(engine: Engine, draft: Draft, turn: Turn<Spec>): Promise<void>;
  /** Returns the target's fields as its work now stands. */
  look(engine: Engine, draft: Draft, target: Target): Promise<Partial<Target>>;

  /** It runs on every pass over a cancelled roll-out, so it writes only if something is left to cancel. */
  cancel(engine: Engine, draft: Draft, request: CancelRolloutRequest): Promise<void>;
  /** Passes the roll-out's approval on to the work that has been submitted. */
  approve(engine: Engine, draft: Draft): Promise<void>;
  overrideWindows(engine: Engine, draft: Draft, windowOverride: Signoff): Promise<void>;

  /** Throws a 409 if a retry of these would undo later work. */
  requireUnsuperseded?(engine: Engine, draft: Draft, failed: Target[]): Promise<void>;
  /** Whether a retry goes on with the target's work as it is, which is then not planned again. */
  keepsItsPlan?(engine: Engine, draft: Draft, target: Target): Promise<boolean>;
  /** Takes back the work that has not begun, if a retry has planned other work. */
  withdrawOutdated?(engine: Engine, draft: Draft, previews: ClusterPreview[]): Promise<Set<Target>>;
}

/** Whether the earlier waves prove nothing about a new plan. "1.34" may have come to mean a later patch release. */
export function isOtherWorkThan(target: Target, preview: ClusterPreview | undefined, { change }: RolloutSpec): boolean {
  const [was, is] = [target.kubeVersion, preview?.outline?.kubeVersion];
  const hasMoved = change?.kubeVersion !== undefined && was !== undefined && is !== undefined && was !== is;
  return hasMoved || (preview?.work ?? target.work) !== target.work;
}
