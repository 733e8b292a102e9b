import type { DryRun, Finding, OperationChanges } from "../../client/index.ts";
import { describeInput } from "../../model/artifacts.ts";
import { changesSinceSuccess, nameChanges } from "../../model/changes.ts";
import { describePod } from "../../model/pod-summary.ts";
import { describeRequirements } from "../../platform/ansible/requirements.ts";
import { describeKubespray } from "../../platform/kubespray/versions.ts";
import { indent, printLine } from "./terminal.ts";

const MOST_HOSTS = 20;

export function describePlan(plan: DryRun): string {
  if (plan.steps.length === 0) return indent("Nothing would run: it is history.");
  const { hosts, lastSuccess } = plan;
  const pod = describePod(plan.pod);
  const lines = [
    plan.outcome === "unchanged" && "Nothing would run: it repeats an earlier operation.",
    `Cluster: ${plan.cluster}`,
    plan.inventoryCommit && `Inventory commit: ${plan.inventoryCommit}`,
    plan.image && `Image: ${plan.image}`,
    pod && `Pod: ${pod}`,
    ...new Set(
      plan.steps.map(({ installer }) => installer?.kubespray && `Installer: ${describeKubespray(installer.kubespray)}`),
    ),
    plan.steps.some(({ actionType }) => actionType !== "helm") && describeHosts(hosts),
    lastSuccess && changesSinceSuccess(plan),
    ...plan.diff.map(describeDiff),
    plan.artifacts && `Inputs:\n${indent(plan.artifacts.map(describeInput).join("\n"))}`,
    "Steps:",
    ...plan.steps.map(({ stage, actionType, command, hosts: reached, impact, release, requirements }, index) => {
      const details = [
        command,
        requirements && `Requirements: ${describeRequirements(requirements)}`,
        reached && describeHosts(reached),
        impact,
        release && describeRelease(release),
      ]
        .filter(Boolean)
        .join("\n");
      return indent(`${index + 1}. ${stage} (${actionType})\n${indent(details, 3)}`);
    }),
    plan.findings.length > 0 && "Findings:",
    ...plan.findings.map((finding) => indent(describeFinding(finding))),
  ];
  return indent(lines.filter(Boolean).join("\n"));
}

function describeDiff({ file, patch, note }: DryRun["diff"][number]): string {
  return indent(`${file}:\n${indent(note ?? patch.trimEnd())}`);
}

/** Returns "" if nothing has changed. */
export function describeChanges({ changes, diff, supersededBy, findings }: OperationChanges): string {
  const lines = [
    supersededBy &&
      `The later operation "${supersededBy}" has changed the cluster, so this one needs a retry to start.`,
    changes.length > 0 && `Changed since it was submitted: ${nameChanges(changes).join(", ")}`,
    ...diff.map(describeDiff),
    findings.length > 0 && "The guard rails now block it:",
    ...findings.map((finding) => indent(describeFinding(finding))),
  ];
  return lines.filter(Boolean).join("\n");
}

function describeHosts(hosts: string[]): string {
  const more = hosts.length > MOST_HOSTS ? `, and ${hosts.length - MOST_HOSTS} more` : "";
  return `Hosts (${hosts.length}): ${hosts.slice(0, MOST_HOSTS).join(", ") || "none"}${more}`;
}

function describeRelease({
  liveRevision,
  targetRevision,
  objects,
  diff,
}: NonNullable<DryRun["steps"][number]["release"]>): string {
  if (!objects) return "";
  const counts = (["Added", "Changed", "Removed"] as const).map(
    (change) => `${objects.filter((object) => object.change === change).length} ${change.toLowerCase()}`,
  );
  const from = liveRevision ? ` since revision ${liveRevision}` : "";
  const to = targetRevision ? `, back to revision ${targetRevision}` : "";
  return `Objects${from}${to}: ${counts.join(", ")}\n${diff ?? ""}`.trimEnd();
}

export function describeFinding({ code, severity, acknowledged, path, message }: Finding): string {
  return `${code} (${severity}${acknowledged ? ", acknowledged" : ""}) at ${path}\n${indent(message)}`;
}

export function blockingCodes(findings: Finding[]): string[] {
  const blocking = findings.filter(({ severity, acknowledged }) => severity === "danger" && !acknowledged);
  return [...new Set(blocking.map(({ code }) => code))];
}

/** Exits with 1 if the submission would be blocked, so that a pipeline stops at the plan. */
export function failIfBlocked(
  plans: Pick<DryRun, "findings">[],
  remedy = (codes: string): string => `add --acknowledge ${codes}`,
): void {
  const codes = blockingCodes(plans.flatMap(({ findings }) => findings)).join();
  if (!codes) return;
  process.exitCode = 1;
  printLine(`error: It would be refused. Fix it, or ${remedy(codes)}.`, process.stderr);
}
