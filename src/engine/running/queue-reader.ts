// Reads a cluster's queue for one pass, without reading all of a long one each time.

import type { ClusterState } from "../../clusters/kind.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { Recent } from "../../model/recent.ts";
import { keys } from "../../store/keys.ts";
import type { Stored } from "../../store/kind.ts";
import type { Store } from "../../store/store.ts";
import { operations } from "../record/record.ts";
import type { OperationRecord } from "../record/state.ts";
import { conflicts, type Scope, unionOf } from "../steps/scope.ts";

/** The operations at the front of a lane are read on every pass. */
export const FRONT = 8;
/** A pass that must read one from further back also reads those due this soon, or each would cost a pass of its own. */
const EARLY_MS = 15_000;

/** What a pass found out about a waiting operation. */
export interface Waiting {
  scope: Scope;
  letsOthersPass: boolean;
  /** When it must be read again. */
  until: number;
}

/** By cluster and generation, and then by ticket. An operation gets a new ticket whenever it joins a lane. */
const remembered = new Recent<Map<string, Waiting>>(256);

/**
 * An operation cannot start while its scope is taken. So one behind the front is skipped until it is due, or its cluster
 * is edited. Skipping starts nothing out of turn: it can only delay the reason that a status shows.
 */
export class QueueReader {
  /** The scopes of the lane's holders, and of the operations so far that may not be overtaken. */
  taken: Scope;
  /** When the first of the operations so far is due. */
  soonest = Infinity;
  readonly #store: Store;
  readonly #id: ResourceId;
  readonly #cacheKey: string;
  readonly #holders: Set<string>;
  #known = new Map<string, Waiting>();
  #ticket = "";

  constructor(store: Store, id: ResourceId, cluster: Stored<ClusterState> | undefined, holders: OperationRecord[]) {
    this.#store = store;
    this.#id = id;
    this.#cacheKey = `${cluster?.metadata.uid} ${cluster?.metadata.generation}`;
    this.#holders = new Set(holders.map(({ metadata }) => metadata.name));
    this.taken = unionOf(holders.map(({ state }) => state.scope));
  }

  /** Yields, in order, the operations that must be looked at. Call `note` for each before taking the next. */
  async *records(now: number): AsyncGenerator<OperationRecord> {
    const pairs = await this.#store.redis.zrange(keys.lane(this.#id), 0, "-1", "WITHSCORES");
    const lane = pairs.flatMap((name, at) => (at % 2 === 0 ? { name, ticket: pairs[at + 1] ?? "" } : []));
    if (lane.length > FRONT) this.#recall(lane);
    const isAnyDue = lane.some(
      ({ ticket }, place) => place >= FRONT && (this.#known.get(ticket)?.until ?? Infinity) <= now,
    );
    const horizon = isAnyDue ? now + EARLY_MS : now;
    for (const [place, { name, ticket }] of lane.entries()) {
      const known = place < FRONT ? undefined : this.#known.get(ticket);
      if (known && horizon < known.until && this.#isBlocked(known)) this.#pass(known);
      else if (!this.#holders.has(name)) {
        const record = await this.#store.head(operations, { ...this.#id, name });
        this.#ticket = ticket;
        if (record) yield record;
      }
    }
  }

  note(waiting: Waiting): void {
    this.#known.set(this.#ticket, waiting);
    this.#pass(waiting);
  }

  #recall(lane: { ticket: string }[]): void {
    this.#known = remembered.get(this.#cacheKey, () => new Map());
    if (this.#known.size < 2 * lane.length) return;
    const present = new Set(lane.map(({ ticket }) => ticket));
    for (const ticket of this.#known.keys()) if (!present.has(ticket)) this.#known.delete(ticket);
  }

  /** One that lets others pass may have stopped doing so, which matters unless the whole cluster is taken. */
  #isBlocked({ scope, letsOthersPass }: Waiting): boolean {
    return conflicts(this.taken, scope) && (this.taken === "cluster" || !letsOthersPass);
  }

  #pass({ scope, letsOthersPass, until }: Waiting): void {
    if (!letsOthersPass && this.taken !== "cluster") this.taken = unionOf([this.taken, scope]);
    this.soonest = Math.min(this.soonest, until);
  }
}
