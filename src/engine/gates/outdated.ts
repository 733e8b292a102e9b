// An operation is outdated if a later one changed its cluster first. Only a manual retry runs it then.

import { OUTDATED } from "../../model/phases.ts";
import { abbreviate } from "../../model/text.ts";
import type { Cause } from "../../runners/runner.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Gate } from "../engine.ts";
import { overtakingOperation } from "../lanes/overtaking.ts";
import { blockingFindingsNow } from "../planning/review.ts";
import type { OperationRecord } from "../record/state.ts";

export async function overtakenCause(tx: Transaction, record: OperationRecord): Promise<Cause | undefined> {
  const later = await overtakingOperation(tx, record);
  if (!later) return undefined;
  const message = `It did not start: the later operation "${later}" changed the cluster while it waited.`;
  return { reason: OUTDATED, message };
}

export const overtakenGate: Gate = async ({ tx, record }) => {
  const cause = await overtakenCause(tx, record);
  return cause && { ...cause, ends: "outdated" };
};

/** Runs the guard rails again. That reads the whole inventory, so it is done only at admission. */
export const reviewGate: Gate = async ({ engine, tx, record, isAdmitting }) => {
  const findings = isAdmitting ? await blockingFindingsNow(engine, tx, record, { isNext: true }) : [];
  if (findings.length === 0) return undefined;
  const found = findings.map(({ code, message }) => `${code}: ${message}`).join(" ");
  const message = abbreviate(`It did not start: the guard rails now block it. ${found}`, 2000);
  return { reason: OUTDATED, message, ends: "outdated" };
};
