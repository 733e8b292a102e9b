import type { Engine } from "../../engine/engine.ts";
import { callWorker } from "../../engine/lanes/lane.ts";
import { formatId, type ResourceId } from "../../model/envelope.ts";
import { differs } from "../../model/json.ts";
import { notFound } from "../../model/problem.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Content, Head } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import {
  DUE_ROLLOUTS,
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

  /** Pass `content` for a new roll-out. */
  save(engine: Pick<Engine, "wake">, content?: Content<RolloutSpec>): RolloutRecord {
    const { tx, metadata } = this;
    for (const target of content ? this.targets : this.#changed) {
      tx.command("HSET", keys.rolloutTargets(metadata), target.index, JSON.stringify(target));
    }
    if (this.#state.phase !== this.#before.phase) this.#passPhaseOn(engine);
    markDue(tx, metadata, DUE_ROLLOUTS);
    return tx.put(rollouts, { metadata, state: this.#state }, content);
  }

  /** Writes the hold, which the engine reads in the write that starts an operation, so none slips past a pause. */
  #passPhaseOn(engine: Pick<Engine, "wake">): void {
    const { phase } = this.#state;
    const hold = { reason: `Rollout${phase}`, message: `Its roll-out "${this.metadata.name}" is ${phase}.` };
    this.tx.writeCell(keys.rolloutHold(this.metadata), phase === "Running" || phase === "Succeeded" ? undefined : hold);
    this.set({ endTime: isOver(this.#state) ? this.tx.now() : undefined });
    for (const target of this.targets.filter(isActive)) callWorker(engine, this.tx, this.clusterOf(target));
  }
}
