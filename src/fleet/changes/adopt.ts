import { readApplied, writeApplied } from "../../actions/kubespray/applied.ts";
import { type Installed, readInstallation } from "../../actions/kubespray/installed.ts";
import type { Survey } from "../../actions/lifecycle/survey.ts";
import { forgetObservation } from "../../clusters/health/observed.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { own } from "../../model/json.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Defined } from "./definition.ts";
import type { Member, ObservedCluster } from "./planner/model.ts";

/** Records a survey only if it reached the API or, where it found no cluster, every host. */
export async function adoptSurveyed(
  tx: Transaction,
  id: ResourceId,
  defined: Defined,
  cluster: ObservedCluster | undefined,
  survey: Survey,
): Promise<void> {
  if (cluster ? survey.api : survey.unreachable.length === 0) await adopt(tx, id, defined, cluster);
}

/** Records the cluster as it was found, for the guard rails and for later plans. It changes nothing on the hosts. */
export async function adopt(
  tx: Transaction,
  id: ResourceId,
  { definition }: Defined,
  cluster: ObservedCluster | undefined,
): Promise<void> {
  const [installation, applied] = await Promise.all([readInstallation(tx, id), readApplied(tx, id)]);
  if (!cluster) {
    forgetObservation(tx, id);
    writeApplied(tx, id, undefined);
    return tx.writeCell(keys.installation(id), { ...installation, installed: undefined });
  }
  const { members, first } = cluster;
  const inOrder = (hasRole: (member: Member) => boolean, order: (string | undefined)[]): string[] => {
    const hosts = members.filter(hasRole).map(({ host }) => host);
    return [...new Set([...order.flatMap((host) => hosts.filter((each) => each === host)), ...hosts])];
  };
  const controlPlanes = inOrder((member) => member.isControlPlane, [first.controlPlane, ...definition.controlPlanes]);
  const etcd = inOrder((member) => member.isEtcd, [first.etcd, ...definition.etcd]);
  const nodes = Object.fromEntries(
    members.flatMap(({ host, node, version }) => (node ? [[host, version ?? null]] : [])),
  );
  const { operation, release } = installation.installed ?? {};
  const version = own(nodes, controlPlanes[0] ?? "") ?? undefined;
  const installed: Installed = {
    operation,
    release,
    controlPlanes,
    etcd,
    version,
    nodes,
    nodesSource: "as a change found it",
  };
  tx.writeCell(keys.installation(id), { ...installation, installed });
  const variables = Object.fromEntries(
    members.flatMap(({ host, variables: given }) => (given === undefined ? [] : [[host, given]])),
  );
  writeApplied(tx, id, { ...applied, variables });
}
