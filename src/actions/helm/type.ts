import { clusters } from "../../clusters/kind.ts";
import { keptKubeconfigText } from "../../clusters/kubeconfig/kept.ts";
import { AUTHOR_FILE, type AuthorFile, KUBECONFIG_FILE } from "../../releases/job.ts";
import type { LaunchFile } from "../../runners/runner.ts";
import type { ActionType } from "../action-type.ts";
import { ownerOf } from "./author.ts";
import { helmActionOf, usedFields } from "./fields.ts";
import { planHelm } from "./plan.ts";
import { findSources } from "./sources.ts";

export const helmType: ActionType = {
  plan: planHelm,
  tools: ["node", "helm"],
  ignoresHosts: true,

  async versionsOf(spec, context) {
    const action = helmActionOf(spec.action);
    if (!action || !spec.helm) return {};
    const { kubeconfig, archive, layers } = await findSources(usedFields(action, spec.helm).helm, context);
    return {
      kubeconfig: kubeconfig?.origin === "kubeconfRef" ? kubeconfig.version : undefined,
      chart: archive?.version,
      values: layers.map(({ source }) => source.version).join() || undefined,
    };
  },

  async filesAtStart(context) {
    const { tx, cluster, operationUid } = context;
    const author: AuthorFile = { owner: ownerOf(context), operation: operationUid.replaceAll("-", "") };
    const files: LaunchFile[] = [{ folder: "conf", name: AUTHOR_FILE, text: JSON.stringify(author) }];
    const hasReference = (await tx.read(clusters, cluster))?.state.kubeconfRef !== undefined;
    const kept = hasReference ? undefined : await keptKubeconfigText(tx, cluster);
    if (kept === undefined) return { files, secrets: [] };
    return { files: [...files, { folder: "auth", name: KUBECONFIG_FILE, text: kept }], secrets: [kept] };
  },
};
