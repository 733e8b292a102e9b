import type { ReviewedStep } from "../../engine/steps/reviewer.ts";
import type { FindingCode } from "../../model/findings.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import { checkFiles, type InstallerCheck } from "../ansible/installers/check.ts";
import type { PlaybookDetails } from "../ansible/installers/installer.ts";
import { OWN_PLAYBOOKS } from "../ansible/keep/keeping.ts";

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
