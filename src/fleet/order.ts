import type { Caller } from "../access/rights.ts";
import type { Engine } from "../engine/engine.ts";
import type { ResourceId } from "../model/envelope.ts";
import type { Transaction } from "../store/transaction.ts";

/** Someone's order to a change or a roll-out, such as to pause or to retry. */
export interface Order {
  engine: Engine;
  id: ResourceId;
  caller: Caller;
  /** Further writes, which commit with the order or not at all. */
  alongside?: (tx: Transaction) => Promise<void>;
}
