import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { connectTo } from "../../clusters/kubeconfig/client.ts";
import { secretsInKubeconfig } from "../../clusters/kubeconfig/read.ts";
import { Hider } from "../../logs/known-secrets.ts";
import type { KubernetesApi } from "../../platform/kubernetes/api.ts";
import { bastionIn, kubeconfigOf } from "../programs/kubeconfig.ts";
import { report, runProgram } from "../programs/program.ts";
import { readChart } from "./charts/archive.ts";
import { readLatestRevision } from "./live/stored.ts";
import { Helm } from "./release/helm-cli.ts";
import { secretsOfValues } from "./release/hiding.ts";
import { AUTHOR_FILE, type AuthorFile, type ReleaseJob, type ReleaseRequest } from "./release/job.ts";
import { perform } from "./release/run.ts";
import { asFailure } from "./release/session.ts";
import { combineValues } from "./release/values.ts";

const { AUTH_DIR = "", CONF_DIR = "" } = process.env;
const hider = new Hider();

const say = (text: string): void => console.log(hider.hide(text));

async function requestOf({
  chartFile,
  layers,
  values,
  dropEmptyValues,
  index,
  inputs,
  ...options
}: ReleaseJob): Promise<ReleaseRequest> {
  const { owner, operation } = JSON.parse(await readFile(join(CONF_DIR, AUTHOR_FILE), "utf8")) as AuthorFile;
  const read = await Promise.all(
    layers.map(async (layer) => ({ ...layer, text: await readFile(join(AUTH_DIR, layer.file), "utf8") })),
  );
  const packed = chartFile && Buffer.from(await readFile(join(CONF_DIR, chartFile), "utf8"), "base64");
  return {
    ...options,
    author: { owner, step: `${operation}-${index}`, inputs },
    chart: packed ? await readChart(packed) : undefined,
    values: combineValues(read, values, dropEmptyValues),
  };
}

async function reportState(api: KubernetesApi, { release }: ReleaseJob): Promise<void> {
  const stored = await readLatestRevision(api, release);
  const { name = "", version = "" } = stored?.chart?.metadata ?? {};
  const found = stored && { revision: stored.version, chart: name, version };
  report("outputs", { status: stored?.info.status ?? "absent", ...found });
  const state = stored ? `${stored.info.status}, at revision ${stored.version} of ${name} ${version}` : "absent";
  say(`The release ${release.namespace}/${release.name} is ${state}.`);
}

async function carryOut(job: ReleaseJob, abort: AbortSignal): Promise<void> {
  const [request, kubeconfig] = [await requestOf(job), await kubeconfigOf(job)];
  hider.add([...secretsOfValues(request.values), ...secretsInKubeconfig(kubeconfig)]);
  const api = connectTo(kubeconfig, job.settings, bastionIn(job));
  const helm = await Helm.open(AUTH_DIR, { kubeconfig, api }, job.settings.trustKubeconfigs);
  const chart = request.chart ? `, with ${request.chart.name} ${request.chart.version}` : "";
  say(`Helm ${helm.version}: ${job.action} ${job.release.namespace}/${job.release.name}${chart}`);
  const progress = (task: string): void => report("progress", { task: hider.hide(task) });
  const deadline = Date.now() + job.timeoutSeconds * 1000;
  const failure = await perform({ api, helm, hider, deadline, abort, say, progress }, request).catch(asFailure);
  await helm.close();
  // This report is optional, so an error in it does not change the outcome.
  if (failure?.reason !== "ClusterUnreachable") await reportState(api, job).catch(() => undefined);
  api.close();
  if (failure) throw failure;
}

runProgram<ReleaseJob>(async (job, abort) => {
  report("outputs", { release: job.release.name, namespace: job.release.namespace });
  try {
    await carryOut(job, abort);
    return 0;
  } catch (error) {
    const { reason, message } = asFailure(error);
    say(message);
    report("failure", { reason, message: hider.hide(message) });
    return 1;
  }
});
