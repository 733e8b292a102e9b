// Writes the version that a cluster has reached into its definition, wherever that sets kube_version.

import type { Caller } from "../../access/rights.ts";
import { isVaultFile } from "../../clusters/ansible-yaml.ts";
import { configMapFaults } from "../../clusters/checks.ts";
import { isVariableFile } from "../../clusters/inventory/variable-files.ts";
import { type ClusterState, clusters, clusterTerms, requireCluster } from "../../clusters/kind.ts";
import type { ClusterSpec } from "../../clusters/schema.ts";
import type { Engine } from "../../engine/engine.ts";
import { define } from "../../engine/submission/define.ts";
import { ownerOf, requireUnowned } from "../../engine/submission/ownership.ts";
import type { Metadata, ResourceId } from "../../model/envelope.ts";
import { mapValues, own } from "../../model/json.ts";
import { Problem } from "../../model/problem.ts";
import { withFinalNewline } from "../../model/text.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import type { Definition } from "../../sources/definition.ts";
import { configMaps } from "../../sources/kinds.ts";
import type { Reference } from "../../sources/reference.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Defined, readDefinition } from "./definition.ts";
import type { ChangeDraft } from "./draft.ts";

const SETTING = /^([^#\n]*?\bkube_version["']?[ \t]*[:=][ \t]*["']?)v?\d+\.\d+(?:\.\d+)?/gm;

interface Edit {
  engine: Engine;
  tx: Transaction;
  id: ResourceId;
  caller: Caller;
}

async function replace(
  { engine, tx, caller }: Edit,
  kind: Definition,
  { name, namespace, labels, annotations }: Metadata,
  content: object,
): Promise<void> {
  const value = { metadata: { name, namespace, labels, annotations }, ...content };
  await define(engine, tx, kind, { value, target: {}, mode: "replace", caller });
}

async function editSpec(edit: Edit, change: (spec: ClusterSpec) => Partial<ClusterSpec>): Promise<void> {
  // Before the write, since one that is refused would still be in the transaction.
  await requireUnowned(edit.engine, edit.tx, { kind: clusters, id: edit.id });
  const [{ metadata }, spec] = await Promise.all([
    requireCluster(edit.tx, edit.id),
    edit.tx.readBody(clusters, edit.id),
  ]);
  await replace(edit, clusters, metadata, { spec: { ...spec, ...change(spec) } });
}

/** A ConfigMap is edited only if the service stores it in the cluster's namespace, and no other cluster uses it. */
async function editConfigMap(
  edit: Edit,
  reference: Reference | undefined,
  key: string,
  change: (text: string) => string,
): Promise<void> {
  if (!reference || reference.source === "kubernetes") return;
  const { engine, tx } = edit;
  const id = { namespace: reference.namespace ?? edit.id.namespace, name: reference.name };
  const head = id.namespace === edit.id.namespace && (await tx.read(configMaps, id));
  if (!head || (await engine.store.count(clusters, clusterTerms.hostsIn(id))) > 1) return;
  const body = await tx.readBody(configMaps, id);
  const text = own(body.data, key);
  if (text === undefined || isVaultFile(text) || change(text) === text) return;
  // A write that is refused would still be in the transaction, which goes on.
  if (configMapFaults(key, change(text), true).length > 0) return;
  await replace(edit, configMaps, head.metadata, { ...body, data: { ...body.data, [key]: change(text) } });
}

function placeOf({ varsConfRef, hostsConfRef, inventoryGit }: ClusterState): string {
  const places = [
    varsConfRef && `group_vars.yml of the ConfigMap "${varsConfRef.name}"`,
    inventoryGit && `the inventory's folder in ${inventoryGit.url}`,
    hostsConfRef && `hosts.yml of the ConfigMap "${hostsConfRef.name}"`,
  ];
  return places.filter(Boolean).join(", or else in ") || "the cluster's variables";
}

/** `spelling` is the version as the installer writes it. Returns what a person must edit, if the service cannot. */
async function writeVersion(edit: Edit, spelling: string): Promise<string | undefined> {
  const { engine, tx, id } = edit;
  const cluster = await requireCluster(tx, id);
  const read = async (): Promise<Defined> => readDefinition(engine, tx, await requireCluster(tx, id));
  const isRight = ({ definition, versionFault }: Defined): boolean =>
    !versionFault && definition.kubeVersion === plainVersion(spelling);
  const before = await read();
  if (isRight(before)) return undefined;
  const owner = await ownerOf(engine, tx, clusters, id);
  if (owner) return `Set kube_version to ${spelling} in ${placeOf(cluster.state)}, of the custom resource ${owner}.`;
  const isUnset = before.definition.kubeVersion === undefined && !before.versionFault;
  const { varsConfRef, hostsConfRef, inventoryGit } = cluster.state;
  const swap = (text: string): string => text.replace(SETTING, (_whole, start: string) => start + spelling);
  const swapOrAdd = (text: string): string =>
    isUnset ? `${withFinalNewline(text)}kube_version: ${spelling}\n` : swap(text);
  await editConfigMap(edit, varsConfRef, "group_vars.yml", swapOrAdd);
  await editConfigMap(edit, hostsConfRef, "hosts.yml", swap);
  await editSpec(edit, ({ vars, inventory, inventoryFiles }) => ({
    inventory: inventory && swap(inventory),
    inventoryFiles:
      inventoryFiles && mapValues(inventoryFiles, (text, path) => (isVariableFile(path) ? swap(text) : text)),
    // Variables override the inventory, so one that is put there would hide a later edit in Git.
    vars:
      vars?.kube_version !== undefined || (isUnset && !varsConfRef && !inventoryGit)
        ? { ...vars, kube_version: spelling }
        : vars,
  }));
  return isRight(await read()) ? undefined : `Set kube_version to ${spelling} in ${placeOf(cluster.state)}.`;
}

/** Writes the version and the installer that are given, or notes in the status what a person must edit. */
export async function noteVersion(
  engine: Engine,
  draft: ChangeDraft,
  { spelling, image }: { spelling?: string; image?: string },
): Promise<void> {
  const edit = { engine, tx: draft.tx, id: draft.cluster, caller: draft.callerFor(draft.state.actor) };
  try {
    // Later operations need the installer that offers the cluster's new version.
    if (image) await editSpec(edit, () => ({ image }));
    if (!spelling) return;
    const needed = await writeVersion(edit, spelling);
    draft.set({ editsNeeded: needed ? [needed] : undefined });
  } catch (error) {
    // An outage is thrown, so that the step is tried again.
    if (!(error instanceof Problem) || error.status >= 500) throw error;
    const wanted = [spelling && `kube_version to ${spelling}`, image && `image to ${image}`].filter(Boolean);
    draft.set({
      editsNeeded: [`Set the cluster's ${wanted.join(", and ")}. It could not be written: ${error.message}`],
    });
  }
}
