// Keeps our work apart from kubean's: from its operator while that is alive, and from its Jobs until they end.

import type { V1Deployment, V1Job, V1Lease, V1Pod } from "@kubernetes/client-node";
import type { Gate } from "../engine/engine.ts";
import { RECHECK_MS } from "../engine/running/decide.ts";
import { DEFAULT_NAMESPACE, formatId, type ResourceId } from "../model/envelope.ts";
import type { KubernetesApi, Wire } from "../platform/kubernetes/api.ts";
import { hasStatus, unlessNotFound } from "../platform/kubernetes/errors.ts";
import type { Cause } from "../runners/runner.ts";

const LEASE = {
  path: "/apis/coordination.k8s.io/v1/leases",
  query: { fieldSelector: "metadata.name=kubean-controller" },
};
const DEPLOYMENT = { path: "/apis/apps/v1/deployments", query: { fieldSelector: "metadata.name=kubean" } };

/** For a clock that differs from the operator's. */
const SKEW_MS = 5000;

function isHeld({ spec: { holderIdentity, renewTime = "", leaseDurationSeconds = 15 } = {} }: Wire<V1Lease>): boolean {
  return Boolean(holderIdentity) && Date.now() < Date.parse(renewTime) + leaseDurationSeconds * 1000 + SKEW_MS;
}

/** An operator that is restarting has no lease, but will be back. */
function hasPods({ spec, status }: Wire<V1Deployment>): boolean {
  return Boolean(spec?.replicas || status?.replicas);
}

async function findOperator(api: KubernetesApi): Promise<Cause | undefined> {
  try {
    const [leases, deployments] = await Promise.all([
      api.list<Wire<V1Lease>>(LEASE),
      api.list<Wire<V1Deployment>>(DEPLOYMENT),
    ]);
    const found = deployments.items.find(hasPods) ?? leases.items.find(isHeld);
    const message = `kubean's operator is alive in the namespace "${found?.metadata?.namespace}". Nothing starts from its kinds until it is stopped.`;
    return found && { reason: "KubeanIsRunning", message };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { reason: "KubeanUnknown", message: `Cannot tell whether kubean's operator is alive. ${error.message}` };
  }
}

export interface JobRef {
  namespace: string;
  name: string;
}

export interface JobState {
  phase: "Running" | "Succeeded" | "Failed" | "Missing";
  endTime?: string;
}

/** A Job that has failed or was deleted still runs until its pods have ended. */
export async function stateOfJob(api: KubernetesApi, { namespace, name }: JobRef): Promise<JobState> {
  const place = `namespaces/${encodeURIComponent(namespace)}`;
  const job = await api
    .request<Wire<V1Job>>({ path: `/apis/batch/v1/${place}/jobs/${encodeURIComponent(name)}` })
    .catch(unlessNotFound);
  const end = job?.status?.conditions?.find(
    ({ type, status }) => status === "True" && ["Complete", "Failed", "Suspended"].includes(type),
  );
  if (job && !end) return { phase: "Running" };
  const query = { labelSelector: `job-name=${name}`, fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };
  // Kubernetes refuses a Job whose name does not fit in that label.
  const pods = name.length > 63 ? [] : (await api.list<V1Pod>({ path: `/api/v1/${place}/pods`, query })).items;
  if (pods.length > 0) return { phase: "Running" };
  if (!end) return { phase: "Missing" };
  return { phase: end.type === "Complete" ? "Succeeded" : "Failed", endTime: end.lastTransitionTime };
}

/** Each worker has its own, which it fills from its own watches. */
export class Takeover {
  /** Why nothing may start from kubean's kinds. */
  operator: Cause | undefined;
  /** False until kubean's objects have been listed, or their kinds are known not to be installed. */
  isInformed = false;
  /** The names of kubean's Cluster objects. */
  readonly clusters = new Set<string>();
  /** Jobs that are not this service's and may be running, by the object that names each. */
  readonly jobs = new Map<string, { cluster: ResourceId; job: JobRef }>();
  readonly #api: KubernetesApi;
  readonly #onChange: () => void;

  constructor(api: KubernetesApi, onChange: () => void) {
    this.#api = api;
    this.#onChange = onChange;
  }

  async lookForOperator(): Promise<Cause | undefined> {
    const found = await findOperator(this.#api);
    const hasChanged = found?.message !== this.operator?.message;
    this.operator = found;
    if (hasChanged) this.#onChange();
    return found;
  }

  /** It holds all of a cluster's operations, since one from the API would overlap with kubean's just as well. */
  readonly gate: Gate = async ({ record, now, isAdmitting }) => {
    const cause = await this.#causeAgainst(
      { namespace: record.metadata.namespace, name: record.state.cluster },
      isAdmitting,
    );
    return cause && { ...cause, until: now + RECHECK_MS.changing };
  };

  async #causeAgainst(cluster: ResourceId, isAdmitting: boolean): Promise<Cause | undefined> {
    if (cluster.namespace === DEFAULT_NAMESPACE) {
      if (!this.isInformed) return { reason: "KubeanUnknown", message: "kubean's objects have not been read yet." };
      const operator = this.clusters.has(cluster.name) && (isAdmitting ? await this.lookForOperator() : this.operator);
      if (operator) return operator;
    }
    const { job } = [...this.jobs.values()].find((held) => formatId(held.cluster) === formatId(cluster)) ?? {};
    return (
      job && { reason: "WaitingForLane", message: `It waits for the Job ${formatId(job)}, which began elsewhere.` }
    );
  }
}
