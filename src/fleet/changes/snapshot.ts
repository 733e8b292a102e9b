// Whether a change can keep its snapshots, and which one it restores from.

import type { Engine } from "../../engine/engine.ts";
import { describeMissing, findArtifacts } from "../../engine/reading/artifacts.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { danger, type Finding } from "../../model/findings.ts";
import { type Fault, invalid, type Problem } from "../../model/problem.ts";
import { minorsAhead } from "../../platform/kubespray/versions.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { PlannedStage } from "./planner/model.ts";
import type { ChangeSpec } from "./spec.ts";

const PATH = "spec.restoreFrom";

export interface Snapshot {
  operation: string;
  path: string;
  /** The artifacts that it is among. */
  set: ResourceId;
}

export function archiveFaults({ archive }: Engine, stages: readonly PlannedStage[]): Fault[] {
  if (archive.target || !stages.some(({ type }) => type === "Snapshot")) return [];
  const message =
    "The plan takes a snapshot of etcd, and the service has no archive to keep it in. Start the service with --log-archive.";
  return [{ code: "NoArchive", path: "spec.cluster", message }];
}

/** Throws a 422 unless the operation has just one such snapshot, and that is of this cluster. */
export async function findSnapshot(
  { store }: Engine,
  tx: Transaction,
  { namespace, name: cluster }: ResourceId,
  { operation, path }: NonNullable<ChangeSpec["restoreFrom"]>,
): Promise<Snapshot> {
  const refusal = (message: string): Problem => invalid([{ path: PATH, message }]);
  const files = await findArtifacts(store, tx, { namespace, name: operation });
  if (!files) throw refusal(`There is no operation "${operation}".`);
  const [file, other] = files.filter((each) => (path === undefined ? each.path.endsWith(".db") : each.path === path));
  if (!file) throw refusal(describeMissing(operation, path ?? "*.db", files));
  if (other) throw refusal(`"${operation}" has several snapshots. Name one in path.`);
  const { metadata, state } = file.set;
  if (state.cluster !== cluster) throw refusal(`is a snapshot of the cluster "${state.cluster}".`);
  return { operation, path: file.path, set: { namespace, name: metadata.name } };
}

/** `running` is the version that the cluster has now. */
export function snapshotFindings(snapshot: Snapshot | undefined, running: string | undefined): Finding[] {
  const taken = /^etcd-v([\d.]+)\.db$/.exec(snapshot?.path ?? "")?.[1];
  if (!taken || !running || minorsAhead(running, taken) === 0) return [];
  const message = `The snapshot is of Kubernetes ${taken}, and the cluster runs ${running}. A restore changes no program, so they would differ.`;
  return [danger("SnapshotVersionDiffers", PATH, message)];
}
