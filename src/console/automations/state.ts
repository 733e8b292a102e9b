import { parseDocument } from "yaml";
import type { Automation, FindingCode, Firing } from "../../client/index.ts";
import { acknowledging } from "../forms/manifest.ts";

type Condition = Automation["status"]["conditions"][number];

/** Returns the condition that marks an automation as held by a restore, if there is one. */
export function holdOf({ status }: Automation): Condition | undefined {
  return status.conditions.find(({ type, reason }) => type === "Ready" && reason === "Restored");
}

export function degradationOf({ status }: Automation): Condition | undefined {
  return status.conditions.find((condition) => condition.type === "Degraded" && condition.status === "True");
}

/** A roll-out that ran to its end has still failed where its clusters did. */
export function resultWordOf({ phase, reason }: NonNullable<Firing["result"]>): string {
  return reason === "SomeFailed" ? "Failed" : phase;
}

/** Whether some template's last run to end has failed. */
function isFailing({ status }: Automation): boolean {
  const last = new Map<string, string>();
  for (const { template, result } of status.recentFirings.toReversed()) {
    const word = result && resultWordOf(result);
    if (word && ["Succeeded", "Failed", "Halted", "Lost"].includes(word)) last.set(template, word);
  }
  return [...last.values()].some((word) => word !== "Succeeded");
}

const WORK_PATHS = [["operation"], ["change"], ["rollout", "operation"], ["rollout", "change"]];

export function acknowledgingInTemplates(manifest: string, codes: FindingCode[]): string {
  if (codes.length === 0) return manifest;
  const { spec } = (parseDocument(manifest).toJS() ?? {}) as Partial<Automation>;
  const templates = Array.isArray(spec?.templates) ? spec.templates : [];
  return acknowledging(
    manifest,
    templates.flatMap((_, index) => WORK_PATHS.map((path) => ["spec", "templates", index, ...path])),
    codes,
  );
}

export function stateOf(automation: Automation): string {
  if (holdOf(automation)) return "Restored";
  if (automation.spec.paused) return "Paused";
  if (degradationOf(automation)) return "Degraded";
  if (isFailing(automation)) return "Failing";
  const ready = automation.status.conditions.find(({ type }) => type === "Ready");
  return ready?.status === "True" ? "Ready" : (ready?.reason ?? "New");
}
