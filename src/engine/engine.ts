import type { Logger } from "pino";
import type { AuditSettings } from "../access/audit.ts";
import type { AccessSettings } from "../access/caller.ts";
import type { ArtifactRetention } from "../artifacts/retention.ts";
import type { Attachment } from "../clusters/attachments.ts";
import type { ClusterState } from "../clusters/kind.ts";
import type { ResourceId } from "../model/envelope.ts";
import type { Archive } from "../platform/archive/blob-store.ts";
import type { Cause, Runner } from "../runners/runner.ts";
import type { OutsideSources } from "../sources/reference.ts";
import type { Head } from "../store/kind.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Attempt, OperationRecord, OperationState, RunTarget } from "./record/state.ts";
import type { AttemptReports } from "./reports/attempt-reports.ts";
import type { Blocker, StartLimits } from "./running/decide.ts";
import type { PlanSettings } from "./steps/action-type.ts";
import type { ActionCatalog } from "./steps/catalog.ts";
import type { Scope } from "./steps/scope.ts";

export interface EngineSettings extends PlanSettings, StartLimits, AccessSettings, AuditSettings, ArtifactRetention {
  maxRunning: number;
  retention: number;
  probeSeconds: number;
  maxLogBytes: number;
  artifactRetrySeconds: number;
}

/** What both the API and the workers need. It can change nothing but Redis and the archive. */
export interface Engine {
  store: Store;
  archive: Archive;
  outside: OutsideSources;
  settings: EngineSettings;
  logger: Logger;
  /** False while the embedded Redis's disk is nearly full. */
  hasRoomForLogs(): Promise<boolean>;
  /** Asks a worker to reconcile a cluster soon. The wake-up may be lost. */
  wake(cluster: ResourceId): void;
  actions: ActionCatalog;
  /** In order of precedence: a status shows the first one's reason. */
  gates: Gate[];
  listeners: Listener[];
  parents: Parent[];
  /** Keyed by each attachment's name in an export. */
  attachments: Record<string, Attachment>;
}

export interface GateContext {
  engine: WorkerEngine;
  tx: Transaction;
  record: OperationRecord;
  cluster: ClusterState | undefined;
  now: number;
  /** The scopes of the attempts that hold the lane, and of the earlier operations that may not be overtaken. */
  taken: Scope;
  /** Attempts that are running on the cluster but are missing from restored data. */
  strays: string[];
  /** If true, `tx` starts the attempt, and commits only if nothing read through it has changed. */
  isAdmitting: boolean;
}

/** Returns why a queued attempt cannot start, if anything. It is called on every pass, and again at admission. */
export type Gate = (context: GateContext) => Promise<Blocker | undefined> | Blocker | undefined;

export interface AttemptEnd {
  record: OperationRecord;
  reported: AttemptReports;
  /** False if an automatic retry is queued. */
  isOver: boolean;
}

/** Adds writes of its own to the transactions that queue an operation, end an attempt and delete an operation. */
export interface Listener {
  onQueued?(tx: Transaction, head: Head<OperationState>): Promise<void> | void;
  onAttemptEnded?(tx: Transaction, end: AttemptEnd, engine: Engine): Promise<void> | void;
  onDeleted?(tx: Transaction, record: OperationRecord): Promise<void> | void;
}

/** A kind of resource, such as a roll-out, that submits operations and can delay their start. */
export interface Parent {
  /** Returns the name of the parent that requested the attempt, if that parent is of this kind. */
  nameIn(attempt: Attempt): string | undefined;
  /** Returns why the parent's operations may not start now. */
  holdOf?(tx: Transaction, parent: ResourceId): Promise<Cause | undefined>;
  /** Returns why an operation may not take its lane: a parent has reserved it between two operations of its own. */
  reservationAgainst?(tx: Transaction, record: OperationRecord): Promise<Cause | undefined>;
}

export interface WorkerEngine extends Engine {
  runner: Runner;
  /** A local runner beside the Kubernetes one, for attempts that any worker may run. */
  sideRunner?: Runner;
  /** Tells this worker's collector that an attempt has a log to read, or a clean-up to do. */
  onAttemptOpened(): void;
}

export async function blockersOf(context: GateContext): Promise<Blocker[]> {
  const blockers = await Promise.all(context.engine.gates.map(async (gate) => gate(context)));
  return blockers.filter((blocker) => blocker !== undefined);
}

/** Returns undefined if the attempt needs a worker with another runner. */
export function runnerFor({ runner, sideRunner }: WorkerEngine, runsOn: RunTarget): Runner | undefined {
  if (runsOn.runner === runner.name) return runner;
  return runsOn.onAnyWorker ? sideRunner : undefined;
}

export function requireRunner(engine: WorkerEngine, { frozen }: Attempt): Runner {
  const runner = runnerFor(engine, frozen);
  if (!runner) throw new Error(`The attempt needs a worker with --runner ${frozen.runner}.`);
  return runner;
}

export function runnersOf({ runner, sideRunner }: WorkerEngine): Runner[] {
  return sideRunner ? [runner, sideRunner] : [runner];
}
