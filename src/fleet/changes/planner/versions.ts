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

function notOffered(offers: Offer[], path: string, need: string): Unplannable {
  const offered = offeredIn(offers);
  const known =
    offered.length > 0 ? `The installers offer ${describeVersions(offered)}.` : "No installer lists its versions.";
  return new Unplannable("VersionNotOffered", path, `${need} ${known}`);
}

/** `minor` is such as 1.33. */
export function newestOffered(offers: Offer[], minor: string, path: string): string {
  if (offers.some(({ isUnread }) => isUnread)) throw new UnreadInstaller();
  const newest = newestOf(offeredIn(offers).filter((version) => minorsAhead(version, minor) === 0));
  if (!newest)
    throw notOffered(offers, path, `The cluster needs a version of Kubernetes ${minor}, which no installer offers.`);
  return newest;
}

/**
 * The cluster's own installer if it can, or else the oldest release, since each migrates only what the one before left.
 * It goes back to a release older than `lastRelease` only if no other has the version.
 */
export function installerFor(offers: Offer[], version: string | undefined, lastRelease: string | undefined): Offer {
  const listing = offers.filter(
    ({ kubeVersions }) => version === undefined || (kubeVersions?.includes(version) ?? true),
  );
  const rankOf = ({ image, release, kubeVersions, isUnread }: Offer): number =>
    (kubeVersions || isUnread ? 0 : 4) +
    (release && lastRelease && minorsAhead(release, lastRelease) < 0 ? 2 : 0) +
    (image === undefined ? 0 : 1);
  const [best] = listing.toSorted(
    (a, b) => rankOf(a) - rankOf(b) || compareVersions(a.release ?? "0.0", b.release ?? "0.0"),
  );
  if (!best)
    throw notOffered(offers, "spec.kubeVersion", `The plan needs an installer that offers Kubernetes ${version}.`);
  return best;
}

/** Whether an upgrade to `version` has work to do on a node. */
export function isBehind({ version: running, interruptedAt }: Member, version: string): boolean {
  const order = running === undefined ? 1 : compareVersions(running, version);
  return order < 0 || (order === 0 && interruptedAt !== undefined);
}

/** Returns the version of the next hop towards `goal`, or undefined if every node is there. */
export function nextHop(
  nodes: Member[],
  goal: string,
  { via = [], offers }: { via?: string[]; offers: Offer[] },
): string | undefined {
  const behind = nodes.filter((node) => isBehind(node, goal));
  const oldest = oldestOf(behind.map(({ version }) => version));
  if (oldest === undefined) return undefined;
  const isNext = (version: string): boolean =>
    minorsAhead(version, oldest) <= 1 &&
    compareVersions(version, goal) <= 0 &&
    behind.some((node) => isBehind(node, version));
  // A node that has the new kubelet may still lack the rest of that upgrade.
  const unfinished = behind.flatMap(({ version, interruptedAt }) =>
    interruptedAt && version === interruptedAt ? interruptedAt : [],
  );
  const named = oldestOf(
    [...via.filter((version) => compareVersions(version, oldest) > 0), ...unfinished].filter(isNext),
  );
  if (named) return named;
  if (minorsAhead(goal, oldest) <= 1) return goal;
  // A hop that some nodes have made is finished at their version.
  const begun = newestOf(
    nodes.map(({ version }) => (version && minorsAhead(version, oldest) === 1 ? version : undefined)),
  );
  const isOffered = offers.some(({ kubeVersions }) => begun && (kubeVersions?.includes(begun) ?? true));
  if (begun && isOffered) return begun;
  const newest = newestOffered(offers, nextMinor(oldest), "spec.via");
  return newestOf([newest, begun]);
}
