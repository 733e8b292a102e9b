import assert from "node:assert/strict";
import type { ObservedCluster, PlannedStage, StagePlan } from "../../../../src/fleet/changes/planner/model.ts";
import { planStages } from "../../../../src/fleet/changes/planner/planner.ts";
import { Simulator } from "./simulator.ts";
import type { Inputs } from "./situation.ts";

export const planOf = ({ cluster, definition, offers, request }: Inputs) =>
  planStages(cluster, definition, offers, request);

const isWork = ({ type }: PlannedStage) => type !== "Preflight" && type !== "Snapshot";

/** Carries a plan out, plans again after each of its stages, and checks where it ends. */
export function expectSound(inputs: Inputs, { stages, kubeVersion, quorumRisk }: StagePlan) {
  const simulator = new Simulator(inputs);
  const request = { ...inputs.request };
  const texts = stages.map((stage) => JSON.stringify(stage));
  for (const [at, stage] of stages.entries()) {
    simulator.apply(stage);
    if (stage.type === "RenewCertificates") request.renewCertificates = false;
    if (!isWork(stage)) continue;
    const again = planOf({ ...inputs, cluster: simulator.observe(), request });
    const rest = texts.slice(at + 1);
    const [preflight, ...planned] = again.stages;
    // A hop or a removal that is taken up again begins with a snapshot of its own.
    if (planned[0]?.type === "Snapshot" && stages[at + 1]?.type !== "Snapshot") planned.shift();
    assert.equal(again.fault, undefined);
    assert.equal(
      preflight?.type,
      rest.length > 0 ? "Preflight" : undefined,
      "Again: a preflight begins any plan but the empty one",
    );
    assert.equal(
      planned.map((each) => JSON.stringify(each)).join("\n"),
      rest.join("\n"),
      `Again: another plan after stage ${at}`,
    );
  }
  assert.equal(quorumRisk !== undefined, simulator.hasLackedQuorum, "Quorum: the plan misjudges the risk");
  expectDefined(simulator.observe(), inputs, kubeVersion);
}

function expectDefined(
  cluster: ObservedCluster | undefined,
  { definition, cluster: before }: Inputs,
  version?: string,
) {
  const { members = [], first = {}, isStale } = cluster ?? {};
  const having = (role: "node" | "isControlPlane" | "isEtcd") =>
    members.flatMap((each) => (each[role] ? each.host : [])).sort();
  const { nodes, controlPlanes, etcd, variables } = definition;
  assert.deepEqual(
    [having("node"), having("isControlPlane"), having("isEtcd")],
    [nodes.toSorted(), controlPlanes.toSorted(), etcd.toSorted()],
    "End: other members",
  );
  assert.deepEqual(
    [first.controlPlane ?? controlPlanes[0], first.etcd ?? etcd[0], isStale],
    [controlPlanes[0], etcd[0], false],
    "End: another configuration",
  );
  for (const member of members) {
    const was = before?.members.find(({ host }) => host === member.host);
    assert.deepEqual(
      [member.version, member.variables, member.interruptedAt, !!member.isCordoned],
      [member.node && version, variables.get(member.host), undefined, !!was?.isCordoned && !was.interruptedAt],
      `End: ${member.host} is not as defined`,
    );
  }
}
