import type { DryRun } from "../../client/index.ts";
import { indent } from "./terminal.ts";

const MOST_HOSTS = 20;

export function describePlan(plan: DryRun): string {
  const { hosts, lastSuccess, changes } = plan;
  const more = hosts.length > MOST_HOSTS ? `, and ${hosts.length - MOST_HOSTS} more` : "";
  const lines = [
    plan.outcome === "unchanged" && "Nothing would run: it repeats an earlier operation.",
    `Cluster: ${plan.cluster}`,
    plan.image && `Image: ${plan.image}`,
    `Hosts (${hosts.length}): ${hosts.slice(0, MOST_HOSTS).join(", ") || "none"}${more}`,
    lastSuccess && `Changed since ${lastSuccess} succeeded: ${changes.join(", ") || "nothing"}`,
    "Steps:",
    ...plan.steps.map(({ stage, actionType, command }, index) =>
      indent(`${index + 1}. ${stage} (${actionType})\n${indent(command, 3)}`),
    ),
  ];
  return indent(lines.filter(Boolean).join("\n"));
}
