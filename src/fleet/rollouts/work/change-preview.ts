// Plans a roll-out's change on one cluster. Nothing is stored.

import { ADMIN } from "../../../access/rights.ts";
import type { Engine } from "../../../engine/engine.ts";
import { workOf } from "../../../engine/planning/plan.ts";
import { type Fault, Problem } from "../../../model/problem.ts";
import { listed } from "../../../model/text.ts";
import type { Transaction } from "../../../store/transaction.ts";
import { readInputs } from "../../changes/plan.ts";
import { isWork } from "../../changes/record.ts";
import type { ChangeStage } from "../../changes/status.ts";
import { dryRunChange } from "../../changes/submit.ts";
import type { RolloutSpec } from "../spec.ts";
import type { RolloutStages } from "../status.ts";
import type { ClusterPreview, Part } from "./work-kind.ts";

export type ChangeRollout = RolloutSpec & Required<Pick<RolloutSpec, "change">>;

/** Turns a path in a change into one in the roll-out. */
export function underChange<Placed extends Fault>(fault: Placed): Placed {
  return { ...fault, path: fault.path.replace(/^spec(?:\.cluster\b)?/, "spec.change") };
}

/** Whether the cluster differs from what it should be. A renewal or a restore is planned only because it is asked for. */
export function hasDrifted(stages: readonly Pick<ChangeStage, "type">[]): boolean {
  return stages.some(({ type }) => ["Install", "AddNodes", "Upgrade", "RemoveNodes"].includes(type));
}

/** Joins the batches of a hop, or of a change of members. */
function joined(stages: ChangeStage[]): RolloutStages[] {
  const runs: RolloutStages[] = [];
  for (const { type, version, hosts } of stages.filter(isWork)) {
    const last = runs.at(-1);
    if (last?.type === type && last.version === version) last.hosts.push(...hosts);
    else runs.push({ type, version, hosts: [...hosts] });
  }
  return runs;
}

/** Hosts are named only where they come or go, so that clusters with the same hops have the same line. */
function titleOf({ type, version, hosts }: RolloutStages): string {
  if (type === "Upgrade") return `Upgrade to ${version}`;
  if (type === "AddNodes" || type === "RemoveNodes") return `${type} ${listed(hosts)}`;
  return type === "Install" && version ? `Install at ${version}` : type;
}

export async function previewChange(
  engine: Engine,
  tx: Transaction,
  { cluster, spec: { change } }: Pick<Part<ChangeRollout>, "cluster" | "spec">,
): Promise<ClusterPreview> {
  const { namespace, name, uid } = cluster.metadata;
  const spec = { ...change, cluster: name };
  const common = { name, clusterUid: uid, commands: [], isChanging: true };
  try {
    // The right to roll it out was checked on the roll-out's own spec.
    const planned = await dryRunChange(engine, tx, { namespace, spec, caller: ADMIN, isAutomatic: true });
    const { digest, outcome, kubeVersion, isProvisional, warnings, needsApproval } = planned;
    const gate = spec.gate && (await readInputs(engine, tx, { cluster, spec })).gate;
    const stages = joined(planned.stages);
    const summary = stages.map(titleOf).join(", then ") || (outcome === "created" ? "Preflight" : undefined);
    return {
      ...common,
      digest,
      work: gate ? workOf(engine.store, gate) : "",
      isDone: outcome === "unchanged",
      outline: { summary, kubeVersion, stages, isProvisional },
      faults: planned.errors.map(underChange),
      findings: planned.findings.map(underChange),
      warnings,
      needsApproval,
      removesNodes: planned.isDestructive,
      isContradicted: hasDrifted(stages),
    };
  } catch (error) {
    // One cluster's unreadable definition must not hide the other clusters' plans.
    if (!(error instanceof Problem) || error.status !== 422 || error.errors.length === 0) throw error;
    const nothing = { digest: "", work: "", findings: [], warnings: [], needsApproval: false, isContradicted: false };
    return { ...common, ...nothing, isDone: false, faults: error.errors.map(underChange) };
  }
}
