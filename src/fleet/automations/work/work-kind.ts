import type { Caller } from "../../../access/rights.ts";
import type { Engine } from "../../../engine/engine.ts";
import type { Metadata } from "../../../model/envelope.ts";
import type { Fault } from "../../../model/problem.ts";
import type { Transaction } from "../../../store/transaction.ts";

/** What a firing submitted. The uid distinguishes it from a later resource with the same name. */
export interface Work {
  kind: "operation" | "rollout" | "change";
  name: string;
  uid: string;
  digest: string;
  /** The version of the local installer's files. */
  installer?: string;
}

/** Deleted work counts as failed, since nothing shows that it succeeded. */
export type WorkStatus = "running" | "succeeded" | "failed";

export interface Context {
  engine: Engine;
  tx: Transaction;
  caller: Caller;
  namespace: string;
}

export interface Order extends Context {
  /** The automation's uid. */
  origin: string;
  metadata: Pick<Metadata, "labels" | "annotations"> & { generateName: string };
  /** The time by which the work must start, or Infinity. */
  deadline: number;
  onlyIfChanged?: boolean;
  isScheduled: boolean;
  /** Earlier work that makes this firing unnecessary, if the digests are the same. */
  unlessSameAs?: Work;
}

export interface Started {
  isNew: boolean;
  /** The new work, or the existing work that made the firing unnecessary, if any. */
  work?: Work;
  /** Set if other work is in the way, which the firing treats as an overlap. */
  waitsFor?: string;
}

/** Something that a template can start. */
export interface WorkKind<Spec> {
  requireMayStart(caller: Caller, namespace: string, spec: Spec): void;
  /** Returns why the spec could not be submitted now. Fault paths start with `spec`. */
  faults(context: Context, spec: Spec, options: { withGuardRails: boolean }): Promise<Fault[]>;
  /** Starts the work, writing only through the order's transaction. */
  start(order: Order, spec: Spec): Promise<Started>;
  statusOf(tx: Transaction, namespace: string, work: Work): Promise<WorkStatus>;
}
