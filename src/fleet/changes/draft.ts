import type { Identity } from "../../access/identity.ts";
import { ADMIN, type Caller } from "../../access/rights.ts";
import { artifactSets } from "../../artifacts/record.ts";
import { clusters } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { callWorker } from "../../engine/lanes/lane.ts";
import { noteChangeEnded } from "../../engine/submission/following.ts";
import { formatId, type Metadata, type ResourceId } from "../../model/envelope.ts";
import { differs } from "../../model/json.ts";
import { notFound } from "../../model/problem.ts";
import { markDue } from "../../store/due.ts";
import { keys } from "../../store/keys.ts";
import type { Content, Head } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { DUE_ROLLOUTS } from "../rollouts/record.ts";
import type { PlannedStage } from "./planner/model.ts";
import {
  type ChangeRecord,
  type ChangeState,
  type Claim,
  changes,
  DUE_CHANGES,
  hasEnded,
  pending,
  progressOf,
  readClaim,
  type Stage,
} from "./record.ts";
import type { ChangeSpec } from "./spec.ts";

/** Stages are stored beside the record, since a thousand would bloat every event. They are written only together with it. */
export async function readStages({ redis }: Store, id: ResourceId): Promise<Stage[]> {
  const texts = Object.entries(await redis.hgetall(keys.changeStages(id)));
  return texts.sort(([a], [b]) => Number(a) - Number(b)).map(([, text]) => JSON.parse(text) as Stage);
}

/** A change and its stages, as one transaction changes them. */
export class ChangeDraft {
  readonly tx: Transaction;
  readonly metadata: Metadata;
  readonly cluster: ResourceId;
  /** Absent until the change is stored. */
  readonly sequence?: number;
  readonly #stored: Stage[];
  readonly #before: ChangeState;
  #stages: Stage[];
  #state: ChangeState;

  constructor(
    tx: Transaction,
    { metadata, state, sequence }: Head<ChangeState> & { sequence?: number },
    stages: Stage[],
  ) {
    this.tx = tx;
    this.metadata = metadata;
    this.cluster = { namespace: metadata.namespace, name: state.cluster };
    this.sequence = sequence;
    this.#before = this.#state = state;
    this.#stored = this.#stages = stages;
  }

  static async open(store: Store, tx: Transaction, id: ResourceId): Promise<ChangeDraft> {
    const record = await tx.read(changes, id);
    if (!record) throw notFound(changes.kind, id);
    return new ChangeDraft(tx, record, await readStages(store, id));
  }

  get state(): ChangeState {
    return this.#state;
  }

  get stages(): readonly Stage[] {
    return this.#stages;
  }

  /** The one that is under way, or is next. */
  get stage(): Stage | undefined {
    return this.#stages[this.#state.current];
  }

  get hasChanged(): boolean {
    return this.#state !== this.#before || this.#stages !== this.#stored;
  }

  /** A change writes as an admin, since the service chooses what. The person's own rights are checked first. */
  callerFor(identity: Identity): Caller {
    return { ...ADMIN, identity: { ...identity, through: `${changes.plural}/${formatId(this.metadata)}` } };
  }

  set(change: Partial<ChangeState>): void {
    if (differs(this.#state, change)) this.#state = { ...this.#state, ...change };
  }

  setStage(change: Partial<Stage>): void {
    const { stage } = this;
    if (stage && differs(stage, change)) this.#stages = this.#stages.with(this.#state.current, { ...stage, ...change });
  }

  /** Ends the current stage as a success, and goes on to the next. */
  completeStage(): void {
    this.setStage({ phase: "Succeeded", endTime: this.tx.now() });
    this.set({ current: this.#state.current + 1 });
  }

  /** Replaces the stages from an index on. */
  replan(from: number, stages: readonly PlannedStage[]): void {
    this.#stages = [...this.#stages.slice(0, from), ...stages.map(pending)];
  }

  /** Pass `content` for a new change. */
  async save(engine: Pick<Engine, "wake">, content?: Content<ChangeSpec>): Promise<ChangeRecord> {
    const { tx, metadata } = this;
    const key = keys.changeStages(metadata);
    for (const [index, stage] of this.#stages.entries()) {
      if (stage !== this.#stored[index]) tx.command("HSET", key, index, JSON.stringify(stage));
    }
    for (let index = this.#stages.length; index < this.#stored.length; index++) tx.command("HDEL", key, index);
    // A hold after a restore reads no stages, and the cluster is still where the change left it.
    if (this.#stages.length > 0) this.set({ progress: progressOf(this.#state, this.#stages) });
    const { operation, endTime = tx.now(), rollout, snapshotSet } = this.#state;
    const isOver = hasEnded(this.#state) && !operation;
    if (snapshotSet) {
      const users = keys.neededBy(artifactSets.plural, snapshotSet);
      tx.command(isOver ? "SREM" : "SADD", users, `${changes.plural}/${formatId(metadata)}`);
    }
    if (isOver) this.set({ endTime });
    await this.#updateClaim(engine);
    markDue(tx, metadata, DUE_CHANGES);
    if (rollout) markDue(tx, { ...metadata, name: rollout }, DUE_ROLLOUTS);
    return tx.put(changes, { metadata, state: this.#state }, content);
  }

  async #updateClaim(engine: Pick<Engine, "wake">): Promise<void> {
    const { tx, cluster, metadata } = this;
    const { phase, definition, endTime } = this.#state;
    const claim = await readClaim(tx, cluster);
    if (claim?.name !== metadata.name) return;
    if (endTime) {
      this.claim(engine, undefined);
      return noteChangeEnded(tx, cluster, { name: metadata.name, definition, isCancelled: phase === "Cancelled" });
    }
    // A halted change may need a repair before its stage can end.
    const isMidStage = this.stage?.phase === "Running" && phase !== "Halted";
    if (claim.allowed && claim.isMidStage !== isMidStage) this.claim(engine, { ...claim, isMidStage });
  }

  /** Wakes the cluster too, since operations may be waiting for the reservation. */
  claim(engine: Pick<Engine, "wake">, claim: Omit<Claim, "name"> | undefined): void {
    this.tx.writeCell(keys.clusterChange(this.cluster), claim && { ...claim, name: this.metadata.name });
    this.tx.touch(clusters, this.cluster);
    callWorker(engine, this.tx, this.cluster);
  }
}
