// Reads a cluster's definition, in the planner's terms.

import { fingerprintsOf } from "../../actions/kubespray/applied.ts";
import { formerInventories, rememberedHosts } from "../../clusters/hosts/former.ts";
import { readHostFiles } from "../../clusters/inputs/encrypted.ts";
import { hostsVersionOf } from "../../clusters/inputs/sources.ts";
import { membersOf, withKubesprayGroups } from "../../clusters/inventory/kubespray.ts";
import { variablesIn } from "../../clusters/inventory/kubespray-variables.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { ClusterState } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import { resolveInputs } from "../../engine/planning/inputs.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import type { Stored } from "../../store/kind.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Definition } from "./planner/model.ts";

/** The definition's hash leaves this variable out, since a change may write it itself. */
const ONLY_VERSION = /^kube_version$/;

export interface Defined {
  definition: Definition;
  inventory: ResolvedInventory;
  /** It changes with anything that would make the stages' operations do something else. */
  hash: string;
  /** Set if kube_version is set, but not to one version. */
  versionFault?: Fault;
  /** The inventories that last listed the hosts which have left. */
  former(): Promise<Map<string, ResolvedInventory>>;
}

/** Throws a 422 if the definition cannot be read. */
export async function readDefinition(engine: Engine, tx: Transaction, cluster: Stored<ClusterState>): Promise<Defined> {
  const { store, outside } = engine;
  const spec = { cluster: cluster.metadata.name, actionType: "playbook", action: "cluster.yml" };
  const { hosts: inputs, faults } = await resolveInputs({ engine, tx, outside }, spec, cluster, "required");
  const given = await readHostFiles(store, {}, inputs, []);
  if (faults.length + given.faults.length > 0) throw invalid([...faults, ...given.faults]);
  const { inventory } = given;
  const opened = { inventory: given.openedInventory, version: hostsVersionOf(store, inputs, {}) };
  const read = variablesIn(inventory, given.openedInventory);
  const [nodes, controlPlanes, members] = (["k8s_cluster", "kube_control_plane", "etcd"] as const).map((group) =>
    membersOf(inventory, group),
  ) as [string[], string[], string[]];
  const etcd = members.length > 0 ? members : controlPlanes;
  const spellings = new Set(nodes.map((host) => read(host, "kube_version")));
  const versions = new Set([...spellings].map(plainVersion));
  const [kubeVersion] = versions;
  const isClear =
    versions.size <= 1 && (kubeVersion !== undefined || [...spellings].every((each) => each === undefined));
  const nodeNames = nodes.flatMap((host) => {
    const name = read(host, "kube_override_hostname");
    return typeof name === "string" ? [[host, name] as const] : [];
  });
  const message =
    versions.size > 1
      ? "The cluster's hosts have different values of kube_version. Give them one, or give the change a version."
      : 'The cluster\'s kube_version is no plain version such as "1.34.3". Make it one, or give the change a version.';
  const { groups } = withKubesprayGroups(inventory);
  const context = { store, tx, cluster: cluster.metadata };
  return {
    definition: {
      nodes,
      controlPlanes,
      etcd,
      groups,
      nodeNames: new Map(nodeNames),
      variables: fingerprintsOf(store, opened),
      kubeVersion,
    },
    inventory,
    hash: store.hash(JSON.stringify([controlPlanes, etcd, [...fingerprintsOf(store, opened, ONLY_VERSION)]])),
    versionFault: isClear ? undefined : { path: "spec.cluster", message },
    async former() {
      const listed = new Set([...nodes, ...etcd]);
      const left = (await rememberedHosts(tx, cluster.metadata)).filter((host) => !listed.has(host));
      return formerInventories(context, left, inputs.ansibleVault);
    },
  };
}
