// Kubernetes' version skew policy, node by node.
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import { danger, type Finding, warning } from "../../model/findings.ts";
import { own } from "../../model/json.ts";
import { listed } from "../../model/text.ts";
import { compareVersions, minorsAhead, nextMinor, plainVersion } from "../../platform/kubespray/versions.ts";
import { type Installed, sourceOf } from "./installed.ts";
import type { LifecycleRun } from "./playbook-run.ts";

/** How many minor versions a kubelet may be behind the API server. */
export const KUBELET_LAG = 3;
const API = "its API server";

interface Target {
  /** Absent if the version cannot be determined. */
  version?: string;
  /** No kube_version is set, so the installer chooses. */
  isDefault: boolean;
}

/** The version that a run would give each node that it changes. */
export function targetsOf(run: LifecycleRun): Map<string, Target> {
  const reached = new Set(run.hosts);
  const nodes = membersOf(run.inventory, run.lifecycle === "scale.yml" ? "kube_node" : "k8s_cluster");
  const targetOf = (host: string): Target => {
    const given = run.read(host, "kube_version");
    const isDefault = given === undefined && !run.hasUnreadVariables;
    return {
      version: isDefault ? run.installer?.facts?.kubespray?.defaultKubeVersion : plainVersion(given),
      isDefault,
    };
  };
  return new Map(nodes.filter((host) => reached.has(host)).map((host) => [host, targetOf(host)]));
}

/** Returns the version of each node that is believed to exist. */
export function runningVersions({ inventory }: LifecycleRun, installed: Installed): Map<string, string | undefined> {
  if (installed.nodes) return new Map(Object.entries(installed.nodes).map(([host, is]) => [host, is ?? undefined]));
  const removed = new Set(installed.removed);
  const nodes = membersOf(inventory, "k8s_cluster").filter((host) => !removed.has(host));
  return new Map(nodes.map((host) => [host, installed.version]));
}

/** Nodes that go from one version to another. */
interface Move {
  names: string[];
  from: string;
  to: string;
  isDefault: boolean;
}

export function versionFindings(run: LifecycleRun, installed: Installed): Finding[] {
  const [path, targets, running] = [`${run.path}.action`, targetsOf(run), runningVersions(run, installed)];
  const moves = movesOf(run, installed, targets);
  const jumps = moves.flatMap((move) => {
    const isWhole = move.names.length >= running.size;
    const subject = isWhole ? "The cluster runs" : `${listed(move.names)} ${move.names.length > 1 ? "run" : "runs"}`;
    const source = move.names.includes(API) ? "as it says" : (installed.nodesSource ?? sourceOf(installed));
    const wanted = move.isDefault ? `no kube_version is set, so the installer would bring` : "kube_version is";
    const change = `${subject.replace(/^its/, "Its")} Kubernetes ${move.from}, ${source}, and ${wanted} ${move.to}.`;
    return judgeMove(move, change, run);
  });
  const dangers = jumps.filter(({ severity }) => severity === "danger");
  if (dangers.length > 0) return dangers.slice(0, 5);
  const skews = skewFindings(run, installed, targets);
  if (skews.some(({ severity }) => severity === "danger")) return skews;
  const unknown = run.lifecycle === "upgrade-cluster.yml" ? unknownVersion(installed, targets, running) : undefined;
  return [...jumps.slice(0, 5), ...skews, ...(unknown ? [warning("VersionUnknown", path, unknown)] : [])];
}

/** A host that is not a node yet starts from the control plane's version. */
function movesOf(run: LifecycleRun, installed: Installed, targets: Map<string, Target>): Move[] {
  const moves = new Map<string, Move>();
  const add = (name: string, from: string | null | undefined, { version: to, isDefault }: Target): void => {
    if (!from || !to) return;
    const move = moves.get(`${from} ${to}`) ?? { names: [], from, to, isDefault };
    if (name !== API || move.names.length === 0) move.names.push(name);
    moves.set(`${from} ${to}`, move);
  };
  for (const [host, target] of targets) {
    const known = own(installed.nodes, host);
    add(host, known === undefined ? installed.version : known, target);
  }
  const leader = installed.controlPlanes
    .concat(membersOf(run.inventory, "kube_control_plane"))
    .find((host) => targets.has(host));
  const target = leader === undefined ? undefined : targets.get(leader);
  if (target) add(API, installed.apiVersion, target);
  return [...moves.values()];
}

/** kubeadm upgrades one minor version at a time, and never goes back. */
function judgeMove({ from, to, isDefault }: Move, change: string, run: LifecycleRun): Finding[] {
  const [path, minors, order] = [`${run.path}.action`, minorsAhead(to, from), compareVersions(to, from)];
  const isUpgrade = run.lifecycle === "upgrade-cluster.yml";
  if (order === 0) return [];
  if (isDefault && !isUpgrade) {
    const prefix = run.installer?.facts?.kubespray?.versionPrefix ?? "";
    return [danger("VersionUnpinned", path, `${change} Set kube_version to ${prefix}${from}, or upgrade first.`)];
  }
  if (minors > 1) {
    return [
      danger("VersionSkipped", path, `${change} Upgrade one minor version at a time: to ${nextMinor(from)} first.`),
    ];
  }
  if (order < 0) {
    const advice = `Kubespray cannot downgrade. Set kube_version to ${from} or later.`;
    return [(minors < 0 ? danger : warning)("VersionDowngraded", path, `${change} ${advice}`)];
  }
  if (minors === 0 || isUpgrade) return [];
  const advice = `${run.playbook} does not drain nodes as it changes them. Run upgrade-cluster.yml first.`;
  return [warning("VersionOutsideUpgrade", path, `${change} ${advice}`)];
}

/** Finds the violations of the skew policy that the run would cause. */
function skewFindings(run: LifecycleRun, installed: Installed, targets: Map<string, Target>): Finding[] {
  const before = runningVersions(run, installed);
  const after = new Map([...before, ...[...targets].map(([host, { version }]) => [host, version] as const)]);
  const planes = new Set([...installed.controlPlanes, ...membersOf(run.inventory, "kube_control_plane")]);
  // On a control plane that is also a worker, scale.yml changes the kubelet but not the API server.
  const changesServers = run.lifecycle !== "scale.yml" && [...planes].some((host) => targets.has(host));
  const servers = [...planes].map((host) => (changesServers ? after : before).get(host));
  const sorted = [...servers, changesServers ? undefined : installed.apiVersion]
    .flatMap((version) => version ?? [])
    .sort(compareVersions);
  const [oldest, newest] = [sorted[0], sorted.at(-1)];
  if (!oldest || !newest) return [];

  const among = (isSo: (host: string, version: string) => boolean): string[] =>
    [...after].flatMap(([host, version]) => (version && isSo(host, version) ? `${host} (${version})` : []));
  const isWorker = (host: string): boolean => targets.has(host) && !(changesServers && planes.has(host));
  const ahead = among((host, version) => isWorker(host) && minorsAhead(version, oldest) > 0);
  const newer =
    ahead.length > 0 ? ahead : among((host, version) => isWorker(host) && compareVersions(version, oldest) > 0);
  const behind = among(
    (host, version) =>
      changesServers && !targets.has(host) && minorsAhead(newest, version) > (planes.has(host) ? 1 : KUBELET_LAG),
  );
  const path = `${run.path}.action`;
  const policy = `Control planes may differ by one minor version, and a worker may be ${KUBELET_LAG} behind them.`;
  const tooNew = `${listed(newer)} would be newer than a control plane, which runs ${oldest}. Upgrade every control plane first.`;
  const tooOld = `${listed(behind)} would be too far behind ${newest}. ${policy} Upgrade those first.`;
  return [
    ...(newer.length > 0 ? [(ahead.length > 0 ? danger : warning)("VersionSkew", path, tooNew)] : []),
    ...(behind.length > 0 ? [danger("VersionSkew", path, tooOld)] : []),
  ];
}

function unknownVersion(
  installed: Installed,
  targets: Map<string, Target>,
  running: Map<string, string | undefined>,
): string | undefined {
  const wanted = [...targets.values()].map(({ version }) => version);
  const unknown = [...targets.keys()].filter((host) => running.has(host) && !running.get(host));
  // With no history, kube_version names the target, so it cannot also prove the current version.
  const isCircular =
    installed.isAssumed && !installed.operation && !installed.nodesSource && wanted.includes(installed.version);
  const whose =
    unknown.length < running.size && !isCircular
      ? `the version of ${listed(unknown)}`
      : "the cluster's present version";
  const gap = wanted.includes(undefined) ? "kube_version names no version" : `${whose} is not known`;
  const isUnknown = wanted.includes(undefined) || unknown.length > 0 || isCircular;
  return isUnknown ? `Nothing checked that this upgrade skips no minor version, since ${gap}.` : undefined;
}
