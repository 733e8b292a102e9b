// Plans the change that would follow an edit of a cluster's definition, and says whether following would start it.

import type { Caller } from "../../access/rights.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { readFollowing } from "../../engine/submission/following.ts";
import type { FindingCode } from "../../model/findings.ts";
import { Problem } from "../../model/problem.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { NextChange } from "../apply-result.ts";
import { readDefinition } from "../changes/definition.ts";
import { readEvidence } from "../changes/evidence.ts";
import { readInputs } from "../changes/plan.ts";
import type { ChangePlan } from "../changes/status.ts";
import { dryRunChange, requireMayChange } from "../changes/submit.ts";
import { whyNoChange } from "./decide.ts";

interface Foreseeing {
  cluster: Stored<ClusterState>;
  caller: Caller;
  acknowledge?: FindingCode[];
}

type Foreseen = Pick<NextChange, "outcome" | "message" | "plan">;

/** Never refuses: what keeps it from planning is in the result. */
export async function foreseeChange(engine: Engine, tx: Transaction, given: Foreseeing): Promise<NextChange> {
  const { metadata, state } = given.cluster;
  const follows = state.follow ?? false;
  const found = await planOrExplain(engine, tx, given).catch(explainRefusal);
  const startsByItself = follows && found.outcome === "created" && found.message === undefined;
  return { namespace: metadata.namespace, cluster: metadata.name, follows, startsByItself, ...found };
}

async function planOrExplain(
  engine: Engine,
  tx: Transaction,
  { cluster, caller, acknowledge }: Foreseeing,
): Promise<Foreseen> {
  const { namespace, name } = cluster.metadata;
  const [spec, isAutomatic] = [{ cluster: name }, cluster.state.follow];
  requireMayChange(caller, namespace, spec);
  const defined = await readDefinition(engine, tx, cluster);
  // A cluster that runs has a plan even if its inventory is emptied: a blocked one.
  if (defined.definition.nodes.length === 0 && !(await readEvidence(tx, cluster.metadata, defined)).cluster)
    return { outcome: "unplanned", message: "The cluster has no inventory with hosts in Kubespray's groups." };
  // Following acknowledges nothing.
  const acknowledged = isAutomatic ? undefined : acknowledge;
  const plan = await dryRunChange(engine, tx, { namespace, spec, caller, isAutomatic, acknowledged });
  const message = isAutomatic && plan.outcome === "created" ? await whyHeld(engine, tx, cluster, plan) : undefined;
  return { outcome: plan.outcome, message, plan };
}

/** A guard rail blocks the change. Any other refusal, such as a missing right or source, only keeps us from planning. */
function explainRefusal(error: unknown): Foreseen {
  if (!(error instanceof Problem)) throw error;
  const message = error.errors.map((fault) => fault.message).join(" ") || error.message;
  if (error.status === 403) return { outcome: "unplanned", message: `You may not plan its change. ${error.message}` };
  return { outcome: error.errors.some(({ code }) => code) ? "blocked" : "unplanned", message };
}

/** Returns why following would not start a change that has stages and no obstacle, if it would not. */
async function whyHeld(
  engine: Engine,
  tx: Transaction,
  cluster: Stored<ClusterState>,
  { digest }: ChangePlan,
): Promise<string | undefined> {
  const { isHeld, status, last } = (await readFollowing(tx, cluster.metadata)) ?? {};
  if (isHeld) return status?.message;
  const { hash: definition } = await readInputs(engine, tx, { cluster, spec: { cluster: cluster.metadata.name } });
  const situation = { definition, digest, isEmpty: false, obstacles: [], last, isPaused: cluster.state.paused };
  return whyNoChange(situation, tx.now())?.message;
}
