import type { Chart } from "../../releases/charts/archive.ts";
import { KUBECONFIG_FILE, type ReleaseJob } from "../../releases/job.ts";
import type { StartFiles } from "../action-type.ts";
import type { HelmSources } from "./sources.ts";

const REFERRED_KUBECONFIG = "kubeconfig-ref";

export interface HelmFiles extends StartFiles {
  names: Pick<ReleaseJob, "kubeconfigFile" | "chartFile" | "layers">;
}

/** What is frozen at submission. A kept kubeconfig is not: it is fixed when the attempt starts. */
export async function filesOf(
  index: number,
  { kubeconfig, layers }: HelmSources,
  chart: Chart | undefined,
): Promise<HelmFiles> {
  const given: HelmFiles = { files: [], secrets: [], names: { kubeconfigFile: KUBECONFIG_FILE, layers: [] } };
  for (const [at, { source, isSecret, targetPath }] of layers.entries()) {
    const { file, secrets } = await source.asFile(`values-${index}-${at}`);
    given.files.push(file);
    given.secrets.push(...(isSecret ? secrets : []));
    given.names.layers.push({ file: file.name, isSecret, targetPath });
  }
  if (kubeconfig?.origin === "kubeconfRef") {
    const { file, secrets } = await kubeconfig.asFile(REFERRED_KUBECONFIG);
    given.files.push(file);
    given.secrets.push(...secrets);
    given.names.kubeconfigFile = file.name;
  }
  if (chart) {
    given.names.chartFile = `chart-${chart.sha256}`;
    given.files.push({ folder: "conf", name: given.names.chartFile, text: chart.bytes.toString("base64") });
  }
  return given;
}
