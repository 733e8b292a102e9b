import type { ActionFault, ActionInput } from "../../engine/steps/action-type.ts";
import { didYouMean } from "../../model/suggest.ts";
import { abbreviate } from "../../model/text.ts";
import { HELM_ACTIONS, type HelmAction, type HelmSpec } from "./schema.ts";

const APPLYING: HelmAction[] = ["install", "upgrade", "configure"];

/** The actions that use each field. Every action uses the fields that are not listed. */
const USED_BY: Partial<Record<keyof HelmSpec, HelmAction[]>> = {
  chart: APPLYING,
  repository: APPLYING,
  secretRef: APPLYING,
  plainHttp: APPLYING,
  chartRef: APPLYING,
  version: APPLYING,
  values: APPLYING,
  integers: APPLYING,
  valuesFrom: APPLYING,
  dropEmptyValues: APPLYING,
  createNamespace: APPLYING,
  rollbackOnFailure: APPLYING,
  installIfMissing: ["install", "upgrade"],
  revision: ["rollback"],
};

export function helmActionOf(action: string | undefined): HelmAction | undefined {
  return HELM_ACTIONS.find((known) => known === action);
}

/** People keep one manifest and change its action, so a field that the action does not use is ignored. */
export function usedFields(action: HelmAction, given: HelmSpec): { helm: HelmSpec; unused: string[] } {
  const isUsed = ([field]: [string, unknown]): boolean => USED_BY[field as keyof HelmSpec]?.includes(action) ?? true;
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  const unused = set.filter((entry) => !isUsed(entry)).map(([field]) => field);
  return { helm: Object.fromEntries(set.filter(isUsed)) as HelmSpec, unused };
}

export function isAddress(chart: string | undefined): boolean {
  return chart?.includes("://") === true;
}

export function actionFaults({ action, spec, options, words }: ActionInput): ActionFault[] {
  const faults: ActionFault[] = [];
  if (!helmActionOf(action)) {
    const message = `"${abbreviate(action, 80)}" is not one of ${HELM_ACTIONS.join(", ")}.`;
    faults.push({ field: "action", message: message + didYouMean(action, [...HELM_ACTIONS]) });
  }
  if (!options) faults.push({ field: "helm", message: "is required, with at least a release." });
  if (words.length > 0) faults.push({ field: "extraArgs", message: "does not go with helm. Use the fields of helm." });
  if ((spec.actionSource ?? "builtin") !== "builtin") {
    faults.push({
      field: "actionSource",
      message: "does not go with helm. For a chart in a ConfigMap, use helm.chartRef.",
    });
  }
  return faults;
}

/** Checks that the fields that name the chart fit together. */
export function chartFaults(action: HelmAction, { chart, repository, chartRef }: HelmSpec): ActionFault[] {
  const fault = (field: string, message: string): ActionFault[] => [{ field: `helm.${field}`, message }];
  const needsChart = action === "install" || action === "upgrade";
  if (chartRef && repository) return fault("repository", "cannot stand beside a chart from a ConfigMap. Keep one.");
  if (isAddress(chart) && (repository ?? chartRef)) {
    return fault("chart", `is an address, so it cannot stand beside ${repository ? "repository" : "chartRef"}.`);
  }
  if (chartRef || isAddress(chart)) return [];
  if (chart === undefined) return needsChart || repository ? fault("chart", "is required.") : [];
  if (repository || !needsChart) return [];
  const message = "is required, unless chart is an address or chartRef names a ConfigMap.";
  return [{ field: "helm.repository", message, remedy: "GiveRepository", cause: "is required." }];
}
