import type { CoreV1Event } from "@kubernetes/client-node";
import pLimit from "p-limit";
import type { Logger } from "pino";
import { type KubernetesApi, PATCH_TYPES, type Wire } from "../../platform/kubernetes/api.ts";
import { hasStatus, unlessNotFound } from "../../platform/kubernetes/errors.ts";
import { Mirror } from "../../platform/kubernetes/mirror.ts";
import type { Handle } from "../runner.ts";
import { type Job, LABELS, labelValue, type Pod } from "./marks.ts";

type Plural = "jobs" | "pods" | "secrets" | "events";

const MS_BETWEEN_LISTS_PER_POD = 100;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/** Drops unused fields, since a watch caches thousands of pods. `delete` would make each object larger. */
function trim(pod: Pod): void {
  const { metadata, spec, status } = pod;
  if (metadata) metadata.managedFields = undefined;
  if (spec) {
    const { nodeName, schedulingGates, activeDeadlineSeconds } = spec;
    const containers = spec.containers.map(({ name, resources }) => ({ name, resources }));
    const initContainers = spec.initContainers?.map(({ name, restartPolicy }) => ({ name, restartPolicy }));
    pod.spec = { nodeName, schedulingGates, activeDeadlineSeconds, containers, initContainers };
  }
  for (const container of status?.containerStatuses ?? []) container.volumeMounts = undefined;
}

/** One installation's Jobs, pods and Secrets in one namespace. Changing an object that is gone is not an error. */
export class Objects {
  readonly api: KubernetesApi;
  readonly namespace: string;
  readonly #installation: string;
  readonly #selector: string;
  readonly #mirrors = new Set<Mirror<Pod>>();
  /** Limits pod reads. Without a watch every attempt reads at once, which would keep the watch from reconnecting. */
  readonly #inTurn = pLimit(4);
  #jobsListTime = 0;

  constructor(api: KubernetesApi, namespace: string, installation: string) {
    this.api = api;
    this.namespace = namespace;
    this.#installation = labelValue(installation);
    this.#selector = `${LABELS.installation}=${this.#installation}`;
  }

  path(plural: Plural, name?: string): string {
    const group = plural === "jobs" ? "/apis/batch/v1" : "/api/v1";
    return `${group}/namespaces/${this.namespace}/${plural}${name === undefined ? "" : `/${encodeURIComponent(name)}`}`;
  }

  isOurs(job: Job): boolean {
    return job.metadata?.labels?.[LABELS.installation] === this.#installation;
  }

  readJob(id: string): Promise<Job | undefined> {
    return this.api.request<Job>({ path: this.path("jobs", id) }).catch(unlessNotFound);
  }

  async listJobs(): Promise<Pick<Job, "metadata">[]> {
    const call = { path: this.path("jobs"), query: { labelSelector: this.#selector }, accept: METADATA_ONLY };
    this.#jobsListTime = Date.now();
    return (await this.api.list<Job>(call, ({ metadata }) => delete metadata?.managedFields)).items;
  }

  /** Returns no Jobs if they were listed recently. The interval grows with the pod count, to keep the cost level. */
  async listJobsIfDue(podCount: number): Promise<Pick<Job, "metadata">[]> {
    return Date.now() - this.#jobsListTime < podCount * MS_BETWEEN_LISTS_PER_POD ? [] : this.listJobs();
  }

  /** Lists one attempt's pods, or all. Without a `name`, the API server reads every pod in the namespace. */
  async listPods(id?: string, name?: string): Promise<Pod[]> {
    const labelSelector = id === undefined ? this.#selector : `${this.#selector},${LABELS.attempt}=${id}`;
    const query = { labelSelector, fieldSelector: name && `metadata.name=${name}` };
    return (await this.api.list<Pod>({ path: this.path("pods"), query })).items;
  }

  /** Returns one attempt's cached pods, or all. Returns undefined unless a watch is running and current. */
  cachedPods(id?: string): Pod[] | undefined {
    return [...this.#mirrors].map((mirror) => mirror.get(id)).find(Boolean);
  }

  cachedPod({ ref, instance }: Handle): Pod | undefined {
    return this.cachedPods(ref.id)?.find((pod) => pod.metadata?.uid === instance);
  }

  async readPod(handle: Handle): Promise<Pod | undefined> {
    const pods = await this.listPods(handle.ref.id, this.cachedPod(handle)?.metadata?.name);
    return pods.find((pod) => pod.metadata?.uid === handle.instance);
  }

  /** The cache may lag, so only Kubernetes itself can say that the pod is missing. */
  async findPod(handle: Handle): Promise<Pod | undefined> {
    return this.cachedPod(handle) ?? this.#inTurn(() => this.cachedPod(handle) ?? this.readPod(handle));
  }

  async watchPods(onChange: (pod: Pod) => void, logger: Logger, signal: AbortSignal): Promise<void> {
    const keyOf = (pod: Pod): string => pod.metadata?.labels?.[LABELS.attempt] ?? "";
    const path = this.path("pods");
    const mirror = new Mirror({ api: this.api, path, labelSelector: this.#selector, logger, keyOf, trim, onChange });
    this.#mirrors.add(mirror);
    await mirror.run(signal).finally(() => this.#mirrors.delete(mirror));
  }

  /** Returns why the Job controller could not create a pod, if known. The API server scans every event for this. */
  async readRefusal(jobUid: string): Promise<string | undefined> {
    const query = { fieldSelector: `involvedObject.uid=${jobUid},reason=FailedCreate` };
    const { items } = await this.api.list<Wire<CoreV1Event>>({ path: this.path("events"), query });
    return items.toSorted((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? "")).at(-1)?.message;
  }

  async patch<Target extends Pod | Job>(
    plural: "jobs" | "pods",
    target: Target,
    type: keyof typeof PATCH_TYPES,
    body: unknown,
  ): Promise<Target | undefined> {
    const path = this.path(plural, target.metadata?.name ?? "");
    return this.api
      .request<Target>({ method: "PATCH", path, contentType: PATCH_TYPES[type], body })
      .catch(unlessNotFound);
  }

  /** With a UID, a newer object of the same name is not deleted. */
  async delete(plural: Plural, { name = "", uid }: Pod["metadata"] = {}, gracePeriodSeconds?: number): Promise<void> {
    const body = { propagationPolicy: "Background", preconditions: { uid }, gracePeriodSeconds };
    await this.api.request({ method: "DELETE", path: this.path(plural, name), body }).catch((error: unknown) => {
      if (!hasStatus(error, 404, 409)) throw error;
    });
  }
}
