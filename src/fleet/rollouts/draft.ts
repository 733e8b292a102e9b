import type { Identity } from "../../access/identity.ts";
import { ADMIN, type Caller } from "../../access/rights.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Authorization } from "../../engine/gates/policy.ts";
import { callWorker } from "../../engine/lanes/lane.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { differs } from "../../model/json.ts";
import { notFound } from "../../model/problem.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Content, Head } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { DUE_CHANGES } from "../changes/record.ts";
import {
  DUE_ROLLOUTS,
  type Hold,
  isActive,
  isOver,
  type RolloutRecord,
  type RolloutState,
  rollouts,
  type Target,
} from "./record.ts";
import type { RolloutSpec } from "./spec.ts";

/**
 * Targets are stored beside the record, since thousands of them would bloat every event. They are always written
 * together with the record, so a transaction that has read the record also guards the targets.
 */
export async function readTargets({ redis }: Store, id: ResourceId): Promise<Target[]> {
  const texts = await redis.hvals(keys.rolloutTargets(id));
  return texts.map((text) => JSON.parse(text) as Target).sort((a, b) => a.index - b.index);
}

export type Signoffs = Pick<Authorization, "verdict" | "windowOverride">;

const isAdoptedChange = ({ change, isAdopted }: Target): boolean => change !== undefined && isAdopted === true;

const opened = new WeakMap<Transaction, string[]>();

/** A roll-out and its targets, as one transaction changes them. */
export class Draft {
  readonly tx: Transaction;
  readonly metadata: Head<RolloutState>["metadata"];
  /** Absent until the roll-out is stored. */
  readonly sequence?: number;
  readonly targets: Target[];
  readonly #before: RolloutState;
  readonly #changed = new Set<Target>();
  #state: RolloutState;

  constructor(
    tx: Transaction,
    { metadata, state, sequence }: Head<RolloutState> & { sequence?: number },
    targets: Target[],
  ) {
    this.tx = tx;
    this.metadata = metadata;
    this.sequence = sequence;
    this.targets = targets;
    opened.set(tx, [...(opened.get(tx) ?? []), formatId(metadata)]);
    this.#before = state;
    this.#state = state;
  }

  static async open(store: Store, tx: Transaction, id: ResourceId): Promise<Draft> {
    const record = await tx.read(rollouts, id);
    if (!record) throw notFound(rollouts.kind, id);
    return new Draft(tx, record, await readTargets(store, id));
  }

  static isOpen(tx: Transaction, id: ResourceId): boolean {
    return opened.get(tx)?.includes(formatId(id)) ?? false;
  }

  get state(): RolloutState {
    return this.#state;
  }

  get hasChanged(): boolean {
    return this.#state !== this.#before || this.#changed.size > 0;
  }

  clusterOf({ name }: Target): ResourceId {
    return { namespace: this.metadata.namespace, name };
  }

  set(change: Partial<RolloutState>): void {
    if (differs(this.#state, change)) this.#state = { ...this.#state, ...change };
  }

  setTarget(target: Target, change: Partial<Target>): void {
    if (differs(target, change)) this.#changed.add(Object.assign(target, change));
  }

  /** Each later wave moves one cluster up, so that no wave passes without testing a cluster. */
  skip(target: Target, change: Partial<Target>): void {
    let vacant = target.wave ?? 0;
    for (const other of this.targets) {
      const { phase, wave = 0 } = other;
      if (phase !== "Pending" || wave <= vacant) continue;
      this.setTarget(other, { wave: vacant });
      vacant = wave;
    }
    this.setTarget(target, { ...change, phase: "Skipped", wave: undefined });
  }

  haltForOtherWork(what: string): void {
    const message = `${what} changed since it was planned. Undo that and resume, or retry to take it.`;
    this.set({ phase: "Halted", reason: "PlanChanged", message });
  }

  /** An approval of the roll-out covers a cluster only as it was planned. */
  signoffsFor({ digest }: Target): Signoffs {
    const { verdict, windowOverride } = this.#state;
    const isApproved = verdict?.outcome === "Approved" && verdict.digest === this.#state.digest;
    return { windowOverride, verdict: isApproved ? { ...verdict, digest } : undefined };
  }

  /** Work is submitted as an admin: rights were checked on the original spec, and a pinned commit would not match its branch. */
  callerFor(identity: Identity): Caller {
    return { ...ADMIN, identity: { ...identity, through: `rollouts/${formatId(this.metadata)}` } };
  }

  /** Pass `content` for a new roll-out. */
  save(engine: Pick<Engine, "wake">, content?: Content<RolloutSpec>): RolloutRecord {
    const { tx, metadata } = this;
    for (const target of content ? this.targets : this.#changed) {
      tx.command("HSET", keys.rolloutTargets(metadata), target.index, JSON.stringify(target));
    }
    const isNewPhase = this.#state.phase !== this.#before.phase;
    if (isNewPhase) this.set({ endTime: isOver(this.#state) ? tx.now() : undefined });
    if (isNewPhase || [...this.#changed].some(isAdoptedChange)) this.#writeHold(engine);
    markDue(tx, metadata, DUE_ROLLOUTS);
    return tx.put(rollouts, { metadata, state: this.#state }, content);
  }

  /** Writes the hold, which the engine reads in the write that starts an operation, so none slips past a pause. */
  #writeHold(engine: Pick<Engine, "wake">): void {
    const [{ tx, metadata }, { phase }] = [this, this.#state];
    const adopted = this.targets.filter(isAdoptedChange).flatMap(({ change }) => change ?? []);
    const hold: Hold = {
      reason: `Rollout${phase}`,
      message: `Its roll-out "${metadata.name}" is ${phase}.`,
      adopted: adopted.length > 0 ? adopted : undefined,
    };
    tx.writeCell(keys.rolloutHold(metadata), phase === "Running" || phase === "Succeeded" ? undefined : hold);
    for (const target of this.targets.filter(isActive)) {
      if (target.change) markDue(tx, { namespace: metadata.namespace, name: target.change }, DUE_CHANGES);
      else callWorker(engine, tx, this.clusterOf(target));
    }
  }
}
