// Checks a run against its installer: at submission if the installer is known, and always in the attempt.

import { membersOf } from "../../clusters/inventory/kubespray.ts";
import type { ReviewedStep } from "../../engine/steps/reviewer.ts";
import { danger, type Finding, type FindingCode, warning } from "../../model/findings.ts";
import { abbreviate } from "../../model/text.ts";
import { installs } from "../../platform/kubespray/playbooks.ts";
import {
  compareVersions,
  describeVersions,
  minorsAhead,
  nextMinor,
  plainVersion,
} from "../../platform/kubespray/versions.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { checkFiles, type InstallerCheck } from "../ansible/installers/check.ts";
import type { PlaybookDetails } from "../ansible/installers/installer.ts";
import { OWN_PLAYBOOKS } from "../ansible/keep/keeping.ts";
import type { Installed } from "./installed.ts";
import type { LifecycleRun } from "./playbook-run.ts";
import { runningVersions, targetsOf } from "./version.ts";

const OWN_CHECKSUMS = ["kubelet_checksums", "kubelet_binary_checksum"];

/** Each kube_version of the run, as it is written. */
function spellingsIn(run: LifecycleRun): string[] {
  const hosts = installs(run.lifecycle) ? [...targetsOf(run).keys()] : membersOf(run.inventory, "kube_control_plane");
  const given = hosts.map((host) => run.read(host, "kube_version"));
  const written = given.flatMap((value) => (typeof value === "string" || typeof value === "number" ? value : []));
  return [...new Set(written.map((value) => abbreviate(String(value), 40)))].slice(0, 5);
}

/** `isFinal`: no hook, variable or newer image under the same tag could make it work, so it cannot be acknowledged. */
export function offerFindings(run: LifecycleRun): (Finding & { isFinal: boolean })[] {
  const { installer, lifecycle } = run;
  const kubespray = installer?.facts?.kubespray;
  if (!installer || !kubespray || (!installs(lifecycle) && kubespray.versionPrefix === "v")) return [];
  const { kubeVersions, versionPrefix, release } = kubespray;
  const isFixed = !run.followsOwnCode && (installer.source !== "image" || installer.name.includes("@"));
  const [path, name] = [`${run.path}.action`, `Kubespray${release ? ` ${release}` : ""} in ${installer.name}`];
  const [first = ""] = membersOf(run.inventory, "kube_control_plane");
  const hasOwnChecksums = OWN_CHECKSUMS.some((variable) => run.read(first, variable) !== undefined);
  return spellingsIn(run).flatMap((spelling) => {
    const version = spelling.replace(/^v/, "");
    const isTooOld = compareVersions(version, kubeVersions.at(-1) ?? version) < 0;
    const isOffered = kubeVersions.includes(version) || (!installs(lifecycle) && !isTooOld);
    const spelt = `${name} spells versions ${versionPrefix ? "with" : "without"} a "v": write ${versionPrefix}${version}.`;
    const offer = `${name} offers Kubernetes ${describeVersions(kubeVersions, versionPrefix)}.`;
    const found = [
      plainVersion(spelling) &&
        spelling !== versionPrefix + version && {
          ...danger("VersionMisspelt", path, `kube_version is ${spelling}, and ${spelt}`),
          isFinal: isFixed,
        },
      !isOffered && {
        ...danger("VersionNotOffered", path, `kube_version is ${spelling}, and ${offer}`),
        isFinal: isFixed && !hasOwnChecksums,
      },
    ];
    return found.flatMap((finding) => finding || []);
  });
}

/** Each release of Kubespray migrates only what the one before it left. */
export function skippedRelease({ installer, lifecycle, path }: LifecycleRun, { release: last }: Installed): Finding[] {
  const release = installer?.facts?.kubespray?.release;
  if (!release || !last || !installs(lifecycle) || minorsAhead(release, last) < 2) return [];
  const message = `Kubespray ${last} last ran on this cluster, and this is ${release}. It supports no skipped release: upgrade with ${nextMinor(last)} first.`;
  return [warning("InstallerSkipped", `${path}.action`, message)];
}

/** `installed` is the fallback if the attempt cannot reach the cluster. */
export function versionCheckOf(run: LifecycleRun, installed: Installed | undefined): InstallerCheck["version"] {
  const targets = installs(run.lifecycle) ? targetsOf(run) : new Map<string, never>();
  const spellings = spellingsIn(run);
  if (![...targets.values()].some(({ isDefault }) => isDefault)) return { spellings, isInstalled: targets.size > 0 };
  const controlPlanes = membersOf(run.inventory, "kube_control_plane");
  const running = [...(installed ? runningVersions(run, installed) : [])];
  const versionsOf = (nodes: typeof running): string[] => [...new Set(nodes.flatMap(([, version]) => version ?? []))];
  const byDefault = {
    isUpgrade: run.lifecycle === "upgrade-cluster.yml",
    reachesControlPlanes: controlPlanes.every((host) => targets.has(host)),
    nodes: versionsOf(running),
    controlPlanes: versionsOf(running.filter(([host]) => controlPlanes.includes(host))),
  };
  return { spellings, isInstalled: true, byDefault };
}

export interface GuardedStep extends Omit<ReviewedStep, "action">, PlaybookDetails {
  actionType: string;
  action: string;
  words: string[];
  /** The step runs a script or the user's own playbook, which may edit the installer. */
  isOwnCode: boolean;
}

/** What one of Kubespray's playbooks asks of its installer. */
export interface VersionCheck {
  step: number;
  playbook: string;
  version: InstallerCheck["version"];
}

/**
 * Returns the files that check the installer in the attempt, since it may be unknown now or change by then. Each check
 * runs at the earliest playbook possible, so that no hook touches a host for a run that cannot work.
 */
export function installerCheckFiles(
  steps: GuardedStep[],
  versionChecks: VersionCheck[],
  acknowledged: FindingCode[],
): LaunchFile[] {
  // A failure hook may never run, so it must not keep the other steps from running.
  const after = (step: number, isLast: (earlier: GuardedStep, index: number) => boolean): number =>
    steps[step]?.stage === "failureHook" ? step : steps.slice(0, step).findLastIndex(isLast) + 1;
  const presence = steps.flatMap(({ actionType, action: playbook, installer, isOwnCode }, step): InstallerCheck[] => {
    const isFound = installer?.source === "folder" && installer.facts?.playbooks.includes(playbook);
    if (!installer || actionType !== "playbook" || isFound || isOwnCode || OWN_PLAYBOOKS.has(playbook)) return [];
    return [{ step, from: after(step, (earlier) => earlier.isOwnCode), playbook }];
  });
  const versions = versionChecks.flatMap(({ step, playbook, version }): InstallerCheck[] => {
    const { installer, root } = steps[step] ?? {};
    if (installer?.source === "folder" && !installer.facts?.kubespray) return [];
    const mayMatter = ({ actionType }: GuardedStep, index: number): boolean =>
      actionType === "shell" || (Boolean(version?.byDefault) && versionChecks.some((other) => other.step === index));
    return [{ step, from: root ? step : after(step, mayMatter), playbook, root, version }];
  });
  const sendsFacts = steps.some(({ installer }) => installer?.source === "image");
  const checks = [...presence, ...versions];
  return sendsFacts || checks.length > 0 ? checkFiles({ checks, acknowledged, sendsFacts }) : [];
}
