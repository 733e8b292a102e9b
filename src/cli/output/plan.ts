import type { DryRun, Finding } from "../../client/index.ts";
import { indent, printLine } from "./terminal.ts";

const MOST_HOSTS = 20;

export function describePlan(plan: DryRun): string {
  const { hosts, lastSuccess, changes } = plan;
  const lines = [
    plan.outcome === "unchanged" && "Nothing would run: it repeats an earlier operation.",
    `Cluster: ${plan.cluster}`,
    plan.image && `Image: ${plan.image}`,
    describeHosts(hosts),
    lastSuccess && `Changed since ${lastSuccess} succeeded: ${changes.join(", ") || "nothing"}`,
    ...plan.diff.map(({ file, patch, note }) => indent(`${file}:\n${indent(note ?? patch.trimEnd())}`)),
    "Steps:",
    ...plan.steps.map(({ stage, actionType, command, hosts: reached }, index) => {
      const details = reached ? `${command}\n${describeHosts(reached)}` : command;
      return indent(`${index + 1}. ${stage} (${actionType})\n${indent(details, 3)}`);
    }),
    plan.findings.length > 0 && "Findings:",
    ...plan.findings.map((finding) => indent(describeFinding(finding))),
  ];
  return indent(lines.filter(Boolean).join("\n"));
}

function describeHosts(hosts: string[]): string {
  const more = hosts.length > MOST_HOSTS ? `, and ${hosts.length - MOST_HOSTS} more` : "";
  return `Hosts (${hosts.length}): ${hosts.slice(0, MOST_HOSTS).join(", ") || "none"}${more}`;
}

function describeFinding({ code, severity, acknowledged, path, message }: Finding): string {
  return `${code} (${severity}${acknowledged ? ", acknowledged" : ""}) at ${path}\n${indent(message)}`;
}

/** A pipeline that plans first must stop where the submission would. */
export function failIfBlocked(plans: DryRun[]): void {
  const blocking = plans.flatMap(({ findings }) => findings).filter((f) => f.severity === "danger" && !f.acknowledged);
  if (blocking.length === 0) return;
  process.exitCode = 1;
  const codes = [...new Set(blocking.map(({ code }) => code))].join();
  printLine(`error: It would be refused. Mend it, or add --acknowledge ${codes}.`, process.stderr);
}
