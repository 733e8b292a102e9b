import type { Attachment } from "../../clusters/attachments.ts";
import { isControlPlane, type Observation } from "../../clusters/health/nodes.ts";
import { forgetObservation, readHealth, readObservation } from "../../clusters/health/observed.ts";
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { Listener } from "../../engine/engine.ts";
import { clusterOf } from "../../engine/record/record.ts";
import type { Attempt } from "../../engine/record/state.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { own } from "../../model/json.ts";
import { plainVersion } from "../../platform/kubespray/versions.ts";
import { cell } from "../../store/companion.ts";
import { keys } from "../../store/keys.ts";
import type { Transaction } from "../../store/transaction.ts";

/** The parts of a cluster that Kubespray cannot change freely. The lists are in the inventory's order. */
export interface Layout {
  controlPlanes: string[];
  etcd: string[];
  /** The first control plane's Kubernetes version. */
  version?: string;
}

export function layoutOf(inventory: ResolvedInventory, version?: string): Layout {
  return { controlPlanes: membersOf(inventory, "kube_control_plane"), etcd: membersOf(inventory, "etcd"), version };
}

/** Kubelets' versions by host, with null for one that is not known. */
type NodeVersions = Record<string, string | null>;

/** What the hosts run, as far as the service knows. The inventory says only what they should run. */
export interface Installed extends Layout {
  /** The operation that this record comes from. */
  operation?: string;
  /** The service did not install the cluster, so the record comes from its definition at that operation. */
  isAssumed?: boolean;
  /** Hosts that are gone, though the inventory may still list them. */
  removed?: string[];
  /** If absent, every node of the inventory runs `version`. */
  nodes?: NodeVersions;
  /** The version that the API last reported. It lags behind the kubelets after kubeadm has failed. */
  apiVersion?: string;
  /** Where `nodes` comes from, if that differs from the rest. It is worded to end a sentence. */
  nodesSource?: string;
  /** The Kubespray release that last installed or upgraded the cluster. */
  release?: string;
}

/** The effect of a run that changes only some nodes, or gives nodes different versions. */
interface NodeChange {
  versions: NodeVersions;
  /** The inventory's other nodes. */
  others: string[];
}

/** What a step gives its hosts, beyond their version. */
export interface Application {
  variables?: Record<string, string>;
  /** The step runs cluster.yml on every host. */
  isWhole?: boolean;
  /** For an upgrade, the version of each node that it would cordon. */
  upgrades?: Record<string, string>;
  /** The step removes a control plane or a member of etcd. */
  leavesStale?: boolean;
}

/** How a step changes a cluster, if it succeeds. */
export type Effect = { step: number; application?: Application } & (
  | { kind: "assume"; layout: Layout }
  | { kind: "install"; layout: Layout; release?: string; change?: NodeChange }
  | { kind: "nodes"; change: NodeChange }
  | { kind: "remove"; hosts: string[] }
  | { kind: "reset" }
);

export interface Installation {
  installed?: Installed;
  /** The unfinished operations that would change the installation, in the lane's order. */
  pending: { operation: string; effects: Effect[] }[];
}

export function afterEffects(
  before: Installed | undefined,
  effects: Effect[],
  operation?: string,
): Installed | undefined {
  return effects.reduce((installed, effect) => afterEffect(installed, effect, operation), before);
}

function afterEffect(before: Installed | undefined, effect: Effect, operation?: string): Installed | undefined {
  switch (effect.kind) {
    case "assume":
      return before ?? { ...effect.layout, operation, isAssumed: true };
    case "install": {
      const { layout, release, change } = effect;
      return { ...layout, operation, release, nodes: change && changedNodes(before, change) };
    }
    case "nodes":
      return before && { ...before, nodes: changedNodes(before, effect.change), nodesSource: sourceOf({ operation }) };
    case "remove":
      return before && withoutHosts(before, effect.hosts);
    case "reset":
      return undefined;
  }
}

function changedNodes(before: Installed | undefined, { versions, others }: NodeChange): NodeVersions {
  const untouched =
    before && (before.nodes ?? Object.fromEntries(others.map((host) => [host, before.version ?? null])));
  return { ...untouched, ...versions };
}

function withoutHosts(before: Installed, hosts: string[]): Installed {
  const gone = new Set(hosts);
  const stays = (host: string): boolean => !gone.has(host);
  return {
    ...before,
    controlPlanes: before.controlPlanes.filter(stays),
    etcd: before.etcd.filter(stays),
    removed: [...new Set([...(before.removed ?? []), ...hosts])],
    nodes: before.nodes && Object.fromEntries(Object.entries(before.nodes).filter(([host]) => stays(host))),
  };
}

/** The observed state overrides the record. The API shows neither etcd's members nor the order of hosts. */
export function asObserved(installed: Installed, { nodes = [], apiVersion: api, operation }: Observation): Installed {
  const apiVersion = plainVersion(api);
  const nodesSource = operation === undefined ? "as its API says" : `as seen in "${operation}"`;
  if (nodes.length === 0) {
    // If the version was only assumed or is unknown, the API's version is the better guess for the nodes.
    const isGuess = apiVersion && !installed.nodes && (installed.isAssumed || !installed.version);
    return { ...installed, apiVersion, ...(isGuess && { version: apiVersion, nodesSource }) };
  }
  const versions = Object.fromEntries(
    nodes.map((node) => [node.host ?? node.name, plainVersion(node.version) ?? null]),
  );
  const seen = nodes.filter(isControlPlane).flatMap(({ host }) => host ?? []);
  const inOrder = [...new Set([...installed.controlPlanes.filter((host) => seen.includes(host)), ...seen])];
  const controlPlanes = inOrder.length > 0 ? inOrder : installed.controlPlanes;
  const version = own(versions, controlPlanes[0] ?? "") ?? apiVersion;
  return { ...installed, controlPlanes, version, nodes: versions, apiVersion, nodesSource };
}

export async function readInstallation(tx: Transaction, cluster: ResourceId): Promise<Installation> {
  return (await tx.readCell<Installation>(keys.installation(cluster))) ?? { pending: [] };
}

/** Only the guard rails give an attempt effects. */
export const effectsIn = ({ frozen }: Attempt): Effect[] => (frozen.effects ?? []) as Effect[];

/** Keeps the record of what is installed, and lets later submissions take unfinished operations into account. */
export const installationListener: Listener = {
  async onQueued(tx, head) {
    const [cluster, effects] = [clusterOf(head), effectsIn(head.state.attempt)];
    if (effects.every(({ kind }) => kind === "assume")) return;
    const known = await readInstallation(tx, cluster);
    const pending = [
      ...known.pending,
      { operation: head.metadata.name, effects: effects.map((effect) => ({ ...effect, application: undefined })) },
    ];
    tx.writeCell(keys.installation(cluster), { ...known, pending });
  },

  // A step that passed counts, even if a later one failed.
  async onAttemptEnded(tx, { record, reported, isOver }) {
    const { steps } = record.state.attempt;
    const effects = effectsIn(record.state.attempt);
    if (effects.length === 0) return;
    const passed = effects.filter(({ step }) => steps[step]?.phase === "Succeeded" && !steps[step].fromAttempt);
    const observedAt = steps.findLastIndex((_, step) => reported.steps[step]?.hasObserved);
    await settleEffects(tx, clusterOf(record), { operation: record.metadata.name, passed, observedAt, isOver });
  },
};

export const installationAttachment: Attachment = {
  ...cell<Installation>(keys.installation, (installation) => ({ ...installation, pending: [] })),
  /** Shows the recorded version, unless the cluster's API is reachable and reports its own. */
  async show(tx, cluster) {
    const [{ installed }, health] = await Promise.all([readInstallation(tx, cluster), readHealth(tx, cluster)]);
    return installed?.version && !installed.isAssumed && !health?.reachable ? { version: `v${installed.version}` } : {};
  },
};

interface Settlement {
  operation: string;
  /** The effects of the steps that passed. */
  passed: Effect[];
  /** The last step after which the attempt observed the nodes, or -1. */
  observedAt: number;
  /** An operation that will be tried again stays pending. */
  isOver: boolean;
}

/** An observation that a later step has made stale is merged into the record, and then deleted. */
async function settleEffects(
  tx: Transaction,
  cluster: ResourceId,
  { operation, passed, observedAt, isOver }: Settlement,
): Promise<void> {
  const [{ installed, pending }, observation] = await Promise.all([
    readInstallation(tx, cluster),
    readObservation(tx, cluster),
  ]);
  const later = passed.filter(({ kind, step }) => kind !== "assume" && step > observedAt);
  const earlier = passed.filter((effect) => !later.includes(effect));
  const written = afterEffects(installed, earlier, operation);
  const isFolded = written && observation && (later.length > 0 || observedAt >= 0);
  const known = isFolded ? { ...asObserved(written, observation), nodesSource: sourceOf({ operation }) } : written;
  if (later.length > 0 && observation) forgetObservation(tx, cluster);
  const settled: Installation = {
    installed: afterEffects(known, later, operation),
    pending: pending.filter((entry) => !isOver || entry.operation !== operation),
  };
  tx.writeCell(keys.installation(cluster), settled.installed || settled.pending.length > 0 ? settled : undefined);
}

/** Says how a fact about the installed cluster is known, as the end of a sentence. */
export function sourceOf({ operation, isAssumed }: Pick<Installed, "operation" | "isAssumed">): string {
  if (operation === undefined) return isAssumed ? "by the cluster's own variables" : "after the step before";
  return isAssumed ? `by the cluster's definition when "${operation}" ran` : `as of "${operation}"`;
}
