import { clusters } from "../../clusters/kind.ts";
import { formatId, parseId, type ResourceId } from "../../model/envelope.ts";
import { LIMITS } from "../../model/limits.ts";
import { conflict } from "../../model/problem.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Head } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { clusterOf, operations } from "../record/record.ts";
import type { InputVersions, OperationState, Parentage } from "../record/state.ts";
import type { Scope } from "../steps/scope.ts";
import type { ByScope } from "./by-scope.ts";
import { noteLatest } from "./latest.ts";

export interface Success {
  name: string;
  endTime: string;
  inputs: InputVersions;
  /** The digest and the main step's title are kept here so that they outlive the operation. */
  digest?: string;
  action?: string;
}

export interface RequestedChange extends Parentage {
  name: string;
  scope: Scope;
  /** When it was submitted or retried, on the scale of the records' `sequence`. */
  order: number;
}

export interface LaneState {
  /** The operations that lock the lane. A lock never times out: only proof that the attempt stopped frees it. */
  holders: { name: string; scope: Scope }[];
  /** The last operations that began to change the cluster. */
  lastChanges?: ByScope<{ name: string; sequence: number }>;
  /** The last changes except routine scheduled ones, keyed by what the main step changed: a part, or "cluster". */
  requestedChanges?: Record<string, RequestedChange>;
  /** The last successful operation on the whole cluster. */
  lastSuccess?: Success;
  /** The last successful operation on each part of the cluster. */
  partSuccesses?: Record<string, Success>;
}

export async function readLaneState(tx: Transaction, cluster: ResourceId): Promise<LaneState> {
  return (await tx.readCell<LaneState>(keys.laneState(cluster))) ?? { holders: [] };
}

export async function changeLaneState(
  tx: Transaction,
  cluster: ResourceId,
  change: (lane: LaneState) => Partial<LaneState>,
): Promise<void> {
  const lane = await readLaneState(tx, cluster);
  tx.writeCell(keys.laneState(cluster), { ...lane, ...change(lane) });
}

export function withSuccess(lane: LaneState, scope: Scope, success: Success): Partial<LaneState> {
  if (scope === "cluster") return { lastSuccess: success };
  return { partSuccesses: { ...lane.partSuccesses, ...Object.fromEntries(scope.map((part) => [part, success])) } };
}

export function lastSuccessIn(lane: LaneState, scope: Scope): Success | undefined {
  return scope === "cluster" ? lane.lastSuccess : newest(scope.map((part) => lane.partSuccesses?.[part]));
}

export function lastSuccessOfAll(lane: LaneState): Success | undefined {
  return newest([lane.lastSuccess, ...Object.values(lane.partSuccesses ?? {})]);
}

function newest(successes: (Success | undefined)[]): Success | undefined {
  return successes.toSorted((a, b) => (b?.endTime ?? "").localeCompare(a?.endTime ?? ""))[0];
}

/** The cluster's unfinished operations, in order. */
export async function readLane(store: Store, cluster: ResourceId): Promise<ResourceId[]> {
  const names = await store.redis.zrange(keys.lane(cluster), 0, "-1");
  return names.map((name) => ({ namespace: cluster.namespace, name }));
}

/** Marks the cluster due in the same write, so the work cannot be lost. The wake-up only reduces the delay. */
export function callWorker(engine: Pick<Engine, "wake">, tx: Transaction, cluster: ResourceId): void {
  markDue(tx, cluster);
  tx.afterCommit(() => engine.wake(cluster));
}

/** Appends an operation to the lane, takes its uniqueKey, and marks the resources it needs as in use. */
export async function joinLane(engine: Engine, tx: Transaction, head: Head<OperationState>): Promise<void> {
  const { metadata, state } = head;
  const cluster = clusterOf(head);
  const holder = state.uniqueKey && (await tx.readCell<string>(state.uniqueKey));
  if (holder) {
    const errors = [{ path: "spec.uniqueKey", message: `is held by the unfinished operation "${holder}".` }];
    throw conflict("UniqueKeyHeld", `The unfinished operation "${holder}" holds this uniqueKey.`, errors);
  }
  if (!(await tx.hasRoom(keys.lane(cluster), LIMITS.unfinishedPerCluster))) {
    throw conflict(
      "LaneFull",
      `Cluster "${cluster.name}" already has ${LIMITS.unfinishedPerCluster} unfinished operations.`,
    );
  }
  if (state.uniqueKey) tx.writeCell(state.uniqueKey, metadata.name);
  for (const key of neededSets(head)) tx.command("SADD", key, formatId(metadata));
  tx.append(keys.lane(cluster), metadata.name);
  await noteLatest(tx, head);
  for (const listener of engine.listeners) await listener.onQueued?.(tx, head);
  tx.touch(clusters, cluster);
  callWorker(engine, tx, cluster);
}

export async function leaveLane(engine: Engine, tx: Transaction, head: Head<OperationState>): Promise<void> {
  const { metadata, state } = head;
  if (state.uniqueKey) tx.writeCell(state.uniqueKey, undefined);
  for (const key of neededSets(head)) tx.command("SREM", key, formatId(metadata));
  tx.command("ZREM", keys.lane(clusterOf(head)), metadata.name);
  const dependents = await tx.readMembers(keys.neededBy(operations.plural, metadata));
  for (const dependent of await engine.store.heads(operations, dependents.map(parseId))) {
    callWorker(engine, tx, clusterOf(dependent));
  }
}

function neededSets({ metadata, state }: Head<OperationState>): string[] {
  const { namespace } = metadata;
  return [
    ...state.needs,
    ...state.dependencies.map(({ name }) => keys.neededBy(operations.plural, { namespace, name })),
  ];
}

/** Whether work on the whole cluster holds its lane. */
export async function isWhollyHeld(tx: Transaction, cluster: ResourceId): Promise<boolean> {
  return (await readLaneState(tx, cluster)).holders.some(({ scope }) => scope === "cluster");
}
