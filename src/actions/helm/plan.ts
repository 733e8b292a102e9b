import { bastionOf, findApiRoute } from "../../clusters/kubeconfig/bastion.ts";
import { KubeconfigRefused, readKubeconfig } from "../../clusters/kubeconfig/read.ts";
import type {
  ActionContext,
  ActionFault,
  ActionInput,
  PlannedAction,
  StartFiles,
} from "../../engine/steps/action-type.ts";
import { canonicalJson } from "../../model/json.ts";
import { joinWords } from "../../model/shell-words.ts";
import { frozenBastion, frozenKubeconfig, mayGetKubeconfig } from "../programs/cluster-login.ts";
import { programStep } from "../programs/program-step.ts";
import { chartOf } from "./chart.ts";
import type { Chart } from "./charts/archive.ts";
import { ChartFault } from "./charts/fault.ts";
import { actionFaults, chartFaults, helmActionOf, isAddress, usedFields } from "./fields.ts";
import { contradictionOf } from "./release/contradiction.ts";
import { strayIntegers } from "./release/integers.ts";
import type { ReleaseJob, ReleaseOptions } from "./release/job.ts";
import { preview } from "./release/preview.ts";
import { combineValues, readLayer, UnreadableValues, type ValuesLayer } from "./release/values.ts";
import type { HelmAction, HelmSpec } from "./schema.ts";
import { type FoundLayer, findSources, type HelmSources, ownerOf } from "./sources.ts";

const DEFAULT_TIMEOUT_SECONDS = 300;
const NO_KUBECONFIG = "has no kubeconfig yet. The Helm step fails unless kubeconfig.yml has left one by its turn.";

export async function planHelm(input: ActionInput<HelmSpec>, context: ActionContext): Promise<PlannedAction> {
  const action = helmActionOf(input.action);
  const faults = actionFaults(input);
  const plain = { faults, warnings: [], isReadOnly: false, converges: true };
  if (!action || !input.options) return { ...plain, script: "", command: "", files: [], scope: "cluster" };

  const { helm, unused } = usedFields(action, input.options);
  const misfits = chartFaults(action, helm);
  const sources = await findSources(helm, context);
  for (const path of strayIntegers(helm.values, helm.integers)) {
    faults.push({ field: "helm.integers", message: `"${path}" is no whole number in helm.values.` });
  }
  faults.push(...misfits, ...sources.faults, ...(await absentKubeconfigFaults(sources, context)));
  const [chart, kubeconfig, layers] = await Promise.all([
    misfits.length > 0 ? undefined : chartOf(action, helm, sources.archive, context).catch(addingFaultTo(faults)),
    sources.kubeconfig
      ?.load()
      .then((text) => readKubeconfig(text, context.settings))
      .catch(addingFaultTo(faults)),
    readLayers(sources.layers, faults),
  ]);

  const options = optionsOf(action, helm, context);
  const identity = identityOf(options, helm, chart, sources);
  const given = await filesOf(input.index, sources, chart);
  const route = await findApiRoute(context);
  const [way, bastion] = await Promise.all([frozenBastion(route), bastionOf(context, route)]);
  const job: ReleaseJob = {
    ...options,
    ...given.names,
    bastion: way.bastion,
    index: input.index,
    inputs: context.store.hash(canonicalJson(identity)).slice(0, 16),
    values: helm.values,
    dropEmptyValues: helm.dropEmptyValues,
  };
  const { script, files } = programStep("helm", input.index, job);
  const { namespace, name } = options.release;
  const author = { owner: ownerOf(context), inputs: job.inputs };
  return {
    ...plain,
    script,
    files: [...files, ...given.files, ...way.files],
    secrets: [...given.secrets, ...way.secrets],
    command: commandOf(options, chart),
    title: `${action} ${namespace}/${name}`,
    scope: [`release:${namespace}/${name}`],
    identity,
    pinned: chart && !sources.archive ? { helm: { ...input.options, version: chart.version } } : undefined,
    needs: [sources.kubeconfig, sources.archive, ...sources.layers.map(({ source }) => source)].flatMap(
      (source) => source?.neededBy ?? [],
    ),
    warnings: [
      ...(unused.length > 0 ? [`${action} has no use for helm.${unused.join(", helm.")}.`] : []),
      ...(sources.kubeconfig ? [] : [`Cluster "${context.cluster.name}" ${NO_KUBECONFIG}`]),
    ],
    findContradiction: () => contradictionOf({ ...options, author }, kubeconfig, bastion),
    async preview(how) {
      const values = combineValues(layers, helm.values, helm.dropEmptyValues);
      const request = { ...options, author: { ...author, step: "dry-run" }, chart, values };
      const found = await preview(request, kubeconfig, how, bastion);
      const refused = found.faults.map((fault) => ({ ...fault, field: `helm.${fault.field}` }));
      return { shown: { release: found.release }, faults: refused, warnings: found.warnings };
    },
  };
}

async function absentKubeconfigFaults(sources: HelmSources, context: ActionContext): Promise<ActionFault[]> {
  if (sources.kubeconfig || (await mayGetKubeconfig(context))) return [];
  const message = `needs a kubeconfig. Give the cluster "${context.cluster.name}" one, or run kubeconfig.yml on it.`;
  return [{ field: "helm", message, needsCluster: true }];
}

function addingFaultTo(faults: ActionFault[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ChartFault)
      faults.push({ field: `helm.${error.field}`, message: error.message, missing: error.missing });
    else if (error instanceof KubeconfigRefused) faults.push({ field: "helm", message: error.message });
    else throw error;
  };
}

async function readLayers(found: FoundLayer[], faults: ActionFault[]): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  for (const { field, source, ...rest } of found) {
    const layer = { ...rest, text: await source.load() };
    try {
      readLayer(layer);
      layers.push(layer);
    } catch (error) {
      if (!(error instanceof UnreadableValues)) throw error;
      faults.push({ field, message: `cannot be read: ${error.message}` });
    }
  }
  return layers;
}

function optionsOf(action: HelmAction, helm: HelmSpec, { settings }: ActionContext): ReleaseOptions {
  const name = isAddress(helm.chart) || helm.chartRef ? undefined : helm.chart?.split("/").at(-1);
  return {
    action,
    release: { namespace: helm.namespace ?? "default", name: helm.release },
    revision: helm.revision,
    integers: helm.integers?.length ? helm.integers.toSorted() : undefined,
    expects: action === "configure" ? { name, version: helm.version } : undefined,
    installIfMissing: helm.installIfMissing || undefined,
    createNamespace: helm.createNamespace || undefined,
    rollbackOnFailure: helm.rollbackOnFailure || undefined,
    timeoutSeconds: helm.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
    settings: { allowedAddresses: settings.allowedAddresses, trustKubeconfigs: settings.trustKubeconfigs },
  };
}

/** The chart is identified by its bytes, whatever its source or the spelling of its version. */
function identityOf(
  options: ReleaseOptions,
  helm: HelmSpec,
  chart: Chart | undefined,
  { layers }: HelmSources,
): object {
  return {
    ...options,
    timeoutSeconds: undefined,
    settings: undefined,
    chart: chart?.sha256,
    values: helm.values ?? {},
    layers: layers.map(({ source, targetPath }) => [source.version, targetPath]),
    dropEmptyValues: helm.dropEmptyValues || undefined,
  };
}

/** Returns the equivalent `helm` command, for display. */
function commandOf({ action, release, revision, ...options }: ReleaseOptions, chart: Chart | undefined): string {
  const verb = { configure: "upgrade", purge: "uninstall" }[action as string] ?? action;
  const flags = {
    "--keep-history": action === "uninstall",
    "--install": verb === "upgrade" && options.installIfMissing,
    "--reset-values": verb === "upgrade",
    "--create-namespace": options.createNamespace,
    "--rollback-on-failure": options.rollbackOnFailure,
  };
  const what = { configure: ["SAME-CHART"], rollback: [String(revision ?? "LAST-GOOD-REVISION")] }[action as string];
  const words = ["helm", verb, release.name, ...(chart ? [chart.name, "--version", chart.version] : (what ?? []))];
  const set = Object.entries(flags).flatMap(([flag, isSet]) => (isSet ? [flag] : []));
  return joinWords([
    ...words,
    "--namespace",
    release.namespace,
    ...set,
    "--wait",
    "--timeout",
    `${options.timeoutSeconds}s`,
  ]);
}

interface HelmFiles extends StartFiles {
  names: Pick<ReleaseJob, "kubeconfigFile" | "chartFile" | "layers">;
}

/** Returns the files that are frozen at submission. */
async function filesOf(
  index: number,
  { kubeconfig, layers }: HelmSources,
  chart: Chart | undefined,
): Promise<HelmFiles> {
  const { name, ...login } = await frozenKubeconfig(kubeconfig);
  const given: HelmFiles = { ...login, names: { kubeconfigFile: name, layers: [] } };
  for (const [at, { source, isSecret, targetPath }] of layers.entries()) {
    const { file, secrets } = await source.asFile(`values-${index}-${at}`);
    given.files.push(file);
    given.secrets = [...given.secrets, ...(isSecret ? secrets : [])];
    given.names.layers.push({ file: file.name, isSecret, targetPath });
  }
  if (chart) {
    given.names.chartFile = `chart-${chart.sha256}`;
    given.files.push({ folder: "conf", name: given.names.chartFile, text: chart.bytes.toString("base64") });
  }
  return given;
}
