import { tmpdir } from "node:os";
import pLimit from "p-limit";
import { connectTo } from "../../../clusters/kubeconfig/client.ts";
import { secretsInKubeconfig } from "../../../clusters/kubeconfig/read.ts";
import type { Bastion } from "../../../clusters/kubeconfig/tunnel.ts";
import type { ActionFault } from "../../../engine/steps/action-type.ts";
import { Hider } from "../../../logs/known-secrets.ts";
import { parseJson } from "../../../model/json.ts";
import { advised, type Complaint, messageOf } from "../../../model/problem.ts";
import type { KubernetesApi } from "../../../platform/kubernetes/api.ts";
import { hasStatus } from "../../../platform/kubernetes/errors.ts";
import type { Kubeconfig } from "../../../platform/kubernetes/kubeconfig.ts";
import { ChartFault } from "../charts/fault.ts";
import { objectsOf } from "../live/manifest.ts";
import { corePath } from "../live/stored.ts";
import type { ReleasePlan } from "../schema.ts";
import { applyCommand, type Live, placeChart, renderCommand } from "./commands.ts";
import { type Decision, decide, isPending, isRemoved, type Revision } from "./decide.ts";
import { diffManifests } from "./diff.ts";
import { ReleaseFailure } from "./failure.ts";
import { Helm } from "./helm-cli.ts";
import { secretsOfValues } from "./hiding.ts";
import { readHistory } from "./history.ts";
import type { ReleaseRequest } from "./job.ts";
import { openRevision } from "./session.ts";

/** Each Helm process takes about 100 MiB of the API's memory. */
const oneAtATime = pLimit(1);

interface Preview {
  release: ReleasePlan;
  /** `field` is one of spec.helm. */
  faults: ActionFault[];
  warnings: string[];
}

interface PreviewOptions {
  /** True if nothing will change the release before this step runs. */
  isNext: boolean;
  /** For a caller who may not choose the values: the diff shows only those that are known to be harmless. */
  conceals: boolean;
}

/** Says what a request would do, and changes nothing. */
export async function preview(
  request: ReleaseRequest,
  kubeconfig: Kubeconfig | undefined,
  how: PreviewOptions,
  bastion?: Bastion,
): Promise<Preview> {
  const api = kubeconfig && connectTo(kubeconfig, request.settings, bastion);
  try {
    return await new DryRun(request, kubeconfig, api, how).run();
  } finally {
    api?.close();
  }
}

class DryRun {
  readonly #request: ReleaseRequest;
  readonly #kubeconfig: Kubeconfig | undefined;
  readonly #isNext: boolean;
  readonly #conceals: boolean;
  readonly #hider = new Hider();
  readonly #found: Preview;
  /** Unset once the cluster has failed to answer. */
  #api: KubernetesApi | undefined;

  constructor(
    request: ReleaseRequest,
    kubeconfig: Kubeconfig | undefined,
    api: KubernetesApi | undefined,
    { isNext, conceals }: PreviewOptions,
  ) {
    const { release, action, chart, values } = request;
    this.#request = request;
    this.#kubeconfig = kubeconfig;
    this.#api = api;
    this.#isNext = isNext;
    this.#conceals = conceals;
    this.#found = {
      release: { ...release, action, chart: chart?.name, version: chart?.version },
      faults: [],
      warnings: [],
    };
    this.#hider.add([...secretsOfValues(values), ...(kubeconfig ? secretsInKubeconfig(kubeconfig) : [])]);
  }

  async run(): Promise<Preview> {
    const { live, decision } = await this.#observe().catch((error: unknown) => {
      this.#api = undefined;
      this.#warn(`The cluster was not compared. ${messageOf(error)}`);
      return { live: undefined, decision: undefined };
    });
    if (decision?.kind === "refuse") this.#faultIfNext(decision.field, { message: decision.message });
    const after = await this.#manifestAfter(live, decision).catch((error: unknown) => this.#noteRenderError(error));
    const isKnown = decision !== undefined && (decision.kind !== "refuse" || this.#request.chart);
    if (after !== undefined && isKnown) {
      const before = live && !isRemoved(live.ref) ? (live.stored.manifest ?? "") : "";
      const { namespace } = this.#request.release;
      Object.assign(this.#found.release, diffManifests({ before, after, namespace }, this.#hider, this.#conceals));
    }
    return this.#found;
  }

  async #observe(): Promise<{ live?: Live; decision?: Decision }> {
    const [api, request] = [this.#api, this.#request];
    if (!api) throw new Error("It has no kubeconfig yet.");
    const history = await readHistory(api, request);
    const last = history.at(-1);
    const live = last && { api, ref: last, stored: await openRevision({ api, hider: this.#hider }, last) };
    this.#found.release.liveRevision = last?.revision;
    let decision = decide(request, history);
    if (decision.kind === "repair") {
      this.#warn(
        `Revision ${last?.revision} is ${last?.status}. If its attempt has stopped, it is marked as failed first.`,
      );
      const repaired = history.map((each): Revision => (isPending(each) ? { ...each, status: "failed" } : each));
      decision = decide(request, repaired);
    }
    if (decision.kind === "install" && !request.createNamespace) await this.#checkNamespace(api);
    return { live, decision };
  }

  async #checkNamespace(api: KubernetesApi): Promise<void> {
    const { namespace } = this.#request.release;
    // An account may work in a namespace that it may not read.
    const error = await api
      .request({ path: corePath("namespaces", undefined, namespace) })
      .catch((thrown: unknown) => thrown);
    if (!hasStatus(error, 404)) return;
    this.#faultIfNext(
      "namespace",
      advised("CreateNamespace", `"${namespace}" is not in the cluster.`, "Set createNamespace."),
    );
  }

  async #manifestAfter(live: Live | undefined, decision: Decision | undefined): Promise<string | undefined> {
    const [request, { release }] = [this.#request, this.#found];
    if (request.action === "uninstall" || request.action === "purge") return keptOf(live?.stored.manifest);
    if (decision?.kind === "rollback" && live) {
      const { manifest = "", chart } = await openRevision({ api: live.api, hider: this.#hider }, decision.to);
      const { name, version } = chart?.metadata ?? {};
      Object.assign(release, { targetRevision: decision.to.revision, chart: name, version });
      return manifest;
    }
    return request.chart || decision?.kind === "upgrade" ? this.#render(live) : undefined;
  }

  #render(live: Live | undefined): Promise<string> {
    const [request, { release }] = [this.#request, this.#found];
    const { name, version } = request.chart ?? live?.stored.chart?.metadata ?? {};
    Object.assign(release, { chart: name, version });
    return oneAtATime(async () => {
      const cluster = this.#api && this.#kubeconfig && { api: this.#api, kubeconfig: this.#kubeconfig };
      const helm = await Helm.open(tmpdir(), cluster, request.settings.trustKubeconfigs);
      const asksCluster = this.#isNext && this.#found.faults.length === 0 && this.#found.warnings.length === 0;
      return render(helm, request, { live, asksCluster }).finally(() => helm.close());
    });
  }

  #noteRenderError(error: unknown): undefined {
    const message = messageOf(error);
    const reason = error instanceof ReleaseFailure ? error.reason : undefined;
    const field = reason === "InvalidValues" ? "values" : "chart";
    if (error instanceof ChartFault) this.#faultIfNext("chart", { message });
    else if (!reason || reason === "HelmMissing") this.#warn(`The API could not render its chart. ${message}`);
    // Only invalid values for a given chart are certain: the cluster or the release's chart may change before the run.
    else if (reason === "InvalidValues" && this.#request.chart) this.#fault(field, { message });
    else if (this.#api) this.#faultIfNext(field, { message });
    else this.#warn(message);
    return undefined;
  }

  /** Reports a problem with the cluster's current state: a fault if the step runs next, otherwise a warning. */
  #faultIfNext(field: string, complaint: Complaint): void {
    if (this.#isNext) this.#fault(field, complaint);
    else this.#warn(`Unless an earlier operation or step changes that, its ${field} is at fault: ${complaint.message}`);
  }

  #fault(field: string, { message, remedy, cause }: Complaint): void {
    const hide = (text: string): string => this.#hider.hide(text).slice(0, 4000);
    this.#found.faults.push({ field, message: hide(message), remedy, cause: cause && hide(cause) });
  }

  #warn(message: string): void {
    const { namespace, name } = this.#request.release;
    this.#found.warnings.push(`Release ${namespace}/${name}: ${this.#hider.hide(message).slice(0, 4000)}`);
  }
}

/** What an uninstall leaves in place. */
function keptOf(manifest = ""): string {
  const isKept = ({ annotations }: Record<string, unknown>): boolean =>
    (annotations as Record<string, unknown> | undefined)?.["helm.sh/resource-policy"] === "keep";
  const kept = objectsOf(manifest).filter(({ metadata }) => isKept(metadata));
  return kept.map((object) => `---\n${JSON.stringify(object)}\n`).join("");
}

const TIMEOUT_MS = 30_000;
/** A dry run does not create the kinds in a chart's crds/ folder, as an install does. */
const UNKNOWN_KIND = /no matches for kind|resource mapping not found/;

/**
 * Returns the manifest that a request would apply, without hooks. With `asksCluster`, it uses Helm's server-side dry
 * run, with the cluster's versions, lookups and ownership checks. Throws a `ReleaseFailure`, which may quote secrets.
 */
async function render(
  helm: Helm,
  request: ReleaseRequest,
  { live, asksCluster }: { live: Live | undefined; asksCluster: boolean },
): Promise<string> {
  const chart = await placeChart(helm, request, live);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const failure = (error: string): Error => {
    if (signal.aborted) return new Error(`It took more than ${TIMEOUT_MS / 1000} s.`);
    const reason = error.includes("specifications of the schema") ? "InvalidValues" : "HelmFailed";
    return new ReleaseFailure(reason, `Helm refuses it: ${error.replace(/^\w+ FAILED: |\s+Use --debug flag.*/gs, "")}`);
  };
  if (asksCluster) {
    const { words, input } = applyCommand(helm, request, chart, live);
    const { output, error } = await helm.run([...words, "--dry-run=server", "--output", "json"], { input, signal });
    if (error === undefined) return (parseJson(output) as { manifest?: string } | undefined)?.manifest ?? "";
    if (live || !UNKNOWN_KIND.test(error) || !chart.archive?.hasCrds) throw failure(error);
  }
  const { words, input } = renderCommand("template", request, chart);
  const flags = ["--no-hooks", "--skip-tests", ...(live ? ["--is-upgrade"] : [])];
  const { output, error } = await helm.run([...words, ...flags], { input, signal });
  if (error !== undefined) throw failure(error);
  return output;
}
