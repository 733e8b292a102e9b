import type { OutsideSources } from "../../sources/reference.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";

/** One response's reads, which its items share. */
export interface View {
  engine: Engine;
  tx: Transaction;
  outside: OutsideSources;
}
