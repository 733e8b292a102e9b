// Which versions a cluster passes through, and which installer brings each.

import { compareVersions, describeVersions, minorsAhead, nextMinor } from "../../../platform/kubespray/versions.ts";
import { type Member, type Offer, Unplannable, UnreadInstaller } from "./model.ts";

export function newestOf(versions: readonly (string | undefined)[]): string | undefined {
  return [...new Set(versions)]
    .filter((version) => version !== undefined)
    .sort(compareVersions)
    .at(-1);
}

export function oldestOf(versions: readonly (string | undefined)[]): string | undefined {
  return [...new Set(versions)].filter((version) => version !== undefined).sort(compareVersions)[0];
}

const offeredIn = (offers: Offer[]): string[] => [...new Set(offers.flatMap(({ kubeVersions = [] }) => kubeVersions))];

const isOfferedBy = ({ kubeVersions }: Offer, version: string | undefined): boolean =>
  version === undefined || (kubeVersions?.includes(version) ?? true);

export function isOffered(offers: Offer[], version: string | undefined): boolean {
  return offers.some((offer) => isOfferedBy(offer, version));
}

function notOffered(offers: Offer[], path: string, need: string): Unplannable {
  const offered = offeredIn(offers);
  const known =
    offered.length > 0 ? `The installers offer ${describeVersions(offered)}.` : "No installer lists its versions.";
  return new Unplannable("VersionNotOffered", path, `${need} ${known}`);
}

/** `minor` is such as 1.33. `running` is the answer if it is of that minor version, and nothing newer is offered. */
export function newestOffered(offers: Offer[], minor: string, path: string, running?: string): string {
  if (offers.some(({ isUnread }) => isUnread)) throw new UnreadInstaller();
  const newest = newestOf([...offeredIn(offers), running].filter((each) => each && minorsAhead(each, minor) === 0));
  if (!newest)
    throw notOffered(offers, path, `The cluster needs a version of Kubernetes ${minor}, which no installer offers.`);
  return newest;
}

/** The version itself if an installer offers it, or else the next that one does. */
export function nearestOffered(offers: Offer[], version: string | undefined): string | undefined {
  if (version === undefined || isOffered(offers, version)) return version;
  const offered = offeredIn(offers);
  return oldestOf(offered.filter((each) => compareVersions(each, version) > 0)) ?? newestOf(offered);
}

/**
 * Each release of Kubespray migrates only what the one before it left. So of the installers that offer a version, the
 * best neither goes back from `lastRelease` nor skips one. Among those it is the cluster's own, or else the oldest.
 * With `isBegun`, the version is that of a hop which `lastRelease` has begun, and should end.
 */
export function installerFor(
  offers: Offer[],
  version: string | undefined,
  lastRelease: string | undefined,
  isBegun = false,
): Offer {
  const isListed = ({ kubeVersions, isUnread }: Offer): boolean => kubeVersions !== undefined || isUnread === true;
  const ahead = ({ release }: Offer): number => (release && lastRelease ? minorsAhead(release, lastRelease) : 0);
  const [best] = offers
    .filter((offer) => isOfferedBy(offer, version))
    .sort((a, b) => {
      const prefer = (isSo: (offer: Offer) => boolean): number => Number(isSo(b)) - Number(isSo(a));
      return (
        prefer(isListed) ||
        prefer((offer) => ahead(offer) >= 0) ||
        prefer((offer) => ahead(offer) <= (isBegun ? 0 : 1)) ||
        prefer(({ image }) => image === undefined) ||
        compareVersions(a.release ?? "0.0", b.release ?? "0.0") * (ahead(a) < 0 ? -1 : 1)
      );
    });
  if (!best)
    throw notOffered(offers, "spec.kubeVersion", `The plan needs an installer that offers Kubernetes ${version}.`);
  return best;
}

/** Whether an upgrade to `version` has work to do on a node. */
export function isBehind({ version: running, interruptedAt }: Member, version: string): boolean {
  const order = running === undefined ? 1 : compareVersions(running, version);
  return order < 0 || (order === 0 && interruptedAt !== undefined);
}

/** A node whose upgrade failed may already report the new version, but does not count as having reached it. */
const isUnfinished = ({ version, interruptedAt }: Member): boolean =>
  version !== undefined && version === interruptedAt;

/** How many minor versions a node must go. kubeadm goes one at a time. */
const distance = (node: Member, to: string): number =>
  minorsAhead(to, node.version ?? to) + (isUnfinished(node) ? 1 : 0);

export interface Hop {
  version: string;
  /** The nodes that it upgrades. There is at least one. */
  due: Member[];
}

interface Choices {
  via?: string[];
  offers: Offer[];
}

/** Returns the next hop towards `goal`, or undefined if every node is there. Half-way through a hop, it is its rest. */
export function hopTowards(nodes: Member[], goal: string, { via = [], offers }: Choices): Hop | undefined {
  const behind = nodes.filter((node) => isBehind(node, goal));
  if (behind.length === 0) return undefined;
  const last = behind.reduce((one, other) => (distance(other, goal) > distance(one, goal) ? other : one));
  // A node whose upgrade failed on the way out of a version may have newer programs already, and must not go back to it.
  const hasLeft = ({ version: running, interruptedAt }: Member, version: string): boolean =>
    version !== goal && running === version && compareVersions(interruptedAt ?? version, version) > 0;
  const dueFor = (version: string): Member[] =>
    behind.filter((node) => isBehind(node, version) && !hasLeft(node, version));
  const named = [...via.filter((version) => compareVersions(version, goal) < 0).sort(compareVersions), goal].find(
    (version) => distance(last, version) <= 1 && dueFor(version).length > 0,
  );
  if (named && via.includes(named) && !isOffered(offers, named))
    throw notOffered(offers, "spec.via", `No installer offers Kubernetes ${named}.`);
  if (named) return { version: named, due: dueFor(named) };
  const version = stepFrom(last, nodes, offers);
  // A worker that has this minor version already is not drained for a patch on the way.
  return { version, due: dueFor(version).filter((node) => node.isControlPlane || distance(node, version) > 0) };
}

/** The version that other nodes have of the next minor version, or else its newest. */
function stepFrom(last: Member, nodes: Member[], offers: Offer[]): string {
  const { version: running = "" } = last;
  const minor = isUnfinished(last) ? running.split(".", 2).join(".") : nextMinor(running);
  const there = nodes.filter(({ version }) => version && minorsAhead(version, minor) === 0);
  const newestAmong = (members: Member[]): string | undefined => newestOf(members.map(({ version }) => version));
  const begun = newestAmong(there);
  if (begun && isOffered(offers, begun)) return begun;
  return newestOffered(offers, minor, "spec.via", newestAmong(there.filter(isUnfinished)));
}
