// Where a cluster can go. It uses only what is stored, so it needs neither the cluster nor its definition's sources.

import { readInstallation } from "../../actions/kubespray/installed.ts";
import { readObservation } from "../../clusters/health/observed.ts";
import { requireCluster } from "../../clusters/kind.ts";
import type { Engine } from "../../engine/engine.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { compareVersions, plainVersion } from "../../platform/kubespray/versions.ts";
import type { Transaction } from "../../store/transaction.ts";
import { installersFor } from "../changes/offers.ts";
import { type Member, type Offer, Unplannable } from "../changes/planner/model.ts";
import { hopTowards, installerFor, isBehind } from "../changes/planner/versions.ts";
import type { ClusterInstaller } from "./installers.ts";
import type { ClusterVersion, ClusterVersions } from "./schema.ts";

export interface Running {
  /** Of its nodes and its API, oldest first. */
  versions: string[];
  /** The Kubespray release that last ran. */
  release?: string;
}

export async function readVersions(engine: Engine, tx: Transaction, id: ResourceId): Promise<ClusterVersions> {
  const cluster = await requireCluster(tx, id);
  const [running, installers] = await Promise.all([readRunning(tx, id), installersFor(engine, tx, cluster)]);
  return {
    running: running.versions,
    installers: installers.map(({ name, manifest, isOffline, offer: { image, release, kubeVersions } }) => ({
      name,
      isOwn: image === undefined,
      manifest,
      release,
      kubeVersions: kubeVersions && [...kubeVersions],
      isOffline,
    })),
    items: versionsFrom(running, installers),
  };
}

async function readRunning(tx: Transaction, id: ResourceId): Promise<Running> {
  const [{ installed }, observation] = await Promise.all([readInstallation(tx, id), readObservation(tx, id)]);
  const { nodes = [], apiVersion } = observation ?? {};
  // A change leaves alone the nodes that are no hosts of the inventory.
  const own = nodes.some(({ host }) => host) ? nodes.filter(({ host }) => host) : nodes;
  const isGuess = installed?.isAssumed && apiVersion !== undefined;
  const recorded = installed?.nodes ? Object.values(installed.nodes) : [isGuess ? undefined : installed?.version];
  const found = [...(own.length > 0 ? own.map(({ version }) => version) : recorded), apiVersion];
  const versions = new Set(found.flatMap((version) => plainVersion(version) ?? []));
  return { versions: [...versions].sort(compareVersions), release: installed?.release };
}

/** Every version that an installer lists, and the one that the cluster runs. No message names the version itself. */
export function versionsFrom(running: Running, installers: ClusterInstaller[]): ClusterVersion[] {
  const newest = running.versions.at(-1);
  // A change trusts an unread installer until its preflight. Here, only a way that is known counts.
  const offers = installers.flatMap(({ offer }) => (offer.kubeVersions ? offer : []));
  const isUnread = installers.some(({ offer }) => offer.isUnread);
  const itemOf = (version: string): ClusterVersion => {
    const refused = (reason: ClusterVersion["reason"], message: string): ClusterVersion => {
      return { version, isReachable: false, hops: [], reason, message };
    };
    if (newest && compareVersions(version, newest) < 0) {
      return refused("VersionDowngraded", `The cluster has nodes at ${newest}, and Kubespray cannot downgrade.`);
    }
    const isWithheld =
      installers.some(({ listed }) => listed.includes(version)) &&
      !offers.some(({ kubeVersions }) => kubeVersions?.includes(version));
    if (isWithheld && running.versions.join() !== version) {
      return refused("VersionNotHeld", "The site is offline, and no LocalArtifactSet holds it.");
    }
    try {
      return { version, isReachable: true, hops: hopsTo(version, running, offers) };
    } catch (error) {
      if (!(error instanceof Unplannable)) throw error;
      const unread = "The way depends on the cluster's own image, which has never run and has no Manifest.";
      return isUnread ? refused("InstallerUnread", unread) : refused("VersionNotOffered", error.message);
    }
  };
  const all = new Set([...installers.flatMap(({ listed }) => listed), ...running.versions.slice(-1)]);
  return [...all].sort(compareVersions).map(itemOf);
}

function hopsTo(goal: string, running: Running, offers: Offer[]): ClusterVersion["hops"] {
  const hops: ClusterVersion["hops"] = [];
  const take = (version: string): void => {
    const { image, release } = installerFor(
      offers,
      version,
      (hops.at(-1) ?? running).release,
      running.versions.includes(version),
    );
    hops.push({ version, image, release });
  };
  const nodes = running.versions.map(
    (version): Member => ({ host: version, version, isControlPlane: false, isEtcd: false, isAlive: true }),
  );
  if (nodes.length === 0) take(goal);
  for (;;) {
    const next = hopTowards(nodes, goal, { offers })?.version;
    if (next === undefined) return hops;
    take(next);
    for (const node of nodes) if (isBehind(node, next)) node.version = next;
  }
}
