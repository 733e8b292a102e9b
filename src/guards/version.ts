import { coerce, lt } from "semver";
import { danger, type Finding, warning } from "./finding.ts";

export interface KnownVersion {
  version: string;
  /** How it is known, as the end of a sentence. */
  source: string;
}

/** kubeadm upgrades one minor version at a time, and never goes back. */
export function changedVersion(
  known: KnownVersion,
  wanted: string,
  { playbook, path }: { playbook: string; path: string },
): Finding[] {
  const [from, to] = [coerce(known.version), coerce(wanted)];
  if (!from || !to) return [];
  const change = `The cluster runs Kubernetes ${known.version}, ${known.source}, and kube_version is ${wanted}.`;
  const minors = (to.major - from.major) * 1000 + to.minor - from.minor;
  if (minors > 1) {
    const advice = `Upgrade one minor version at a time: to ${from.major}.${from.minor + 1} first.`;
    return [danger("VersionSkipped", path, `${change} ${advice}`)];
  }
  // A version without a patch number says nothing about patches.
  const havePatches = [known.version, wanted].every((version) => version.split(".").length === 3);
  if (minors < 0 || (havePatches && lt(to, from))) {
    const advice = `Kubespray cannot downgrade. Set kube_version to ${known.version} or later.`;
    return [(minors < 0 ? danger : warning)("VersionDowngraded", path, `${change} ${advice}`)];
  }
  if (minors === 0 || playbook === "upgrade-cluster.yml") return [];
  const advice = `${playbook} does not drain nodes as it changes them. Run upgrade-cluster.yml first.`;
  return [warning("VersionOutsideUpgrade", path, `${change} ${advice}`)];
}

export function unknownVersion(known: KnownVersion | undefined, path: string): Finding {
  const gap = known ? "kube_version names no version" : "the cluster's present version is not known";
  return warning("VersionUnknown", path, `Nothing checked that this upgrade skips no minor version, since ${gap}.`);
}
