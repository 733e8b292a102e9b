import type { V1Node } from "@kubernetes/client-node";
import { connectTo } from "../../clusters/kubeconfig/client.ts";
import { messageOf } from "../../model/problem.ts";
import { abbreviate } from "../../model/text.ts";
import type { KubernetesApi, Wire } from "../../platform/kubernetes/api.ts";
import { hasStatus } from "../../platform/kubernetes/errors.ts";
import { pause } from "../../platform/time/pause.ts";
import { ReleaseFailure } from "../helm/release/failure.ts";
import { bastionIn, type ClusterLogin, kubeconfigOf } from "../programs/kubeconfig.ts";
import { report, runProgram } from "../programs/program.ts";

export interface NodeCheckJob extends ClusterLogin {
  timeoutSeconds: number;
}

const POLL_MS = 2000;

interface NodeReadiness {
  /** Absent when all is well. */
  reason?: string;
  message: string;
}

async function readNodes(api: KubernetesApi, signal: AbortSignal): Promise<NodeReadiness> {
  const { items } = await api.list<Wire<V1Node>>({ path: "/api/v1/nodes", signal });
  const unready = items.flatMap(({ metadata, status }) => {
    const ready = status?.conditions?.find(({ type }) => type === "Ready");
    return ready?.status === "True" ? [] : `${metadata?.name} (${ready?.reason ?? "it has not reported"})`;
  });
  if (items.length > 0 && unready.length === 0) return { message: `All ${items.length} node(s) are Ready.` };
  const named = `${unready.length} of ${items.length} nodes are not Ready: ${unready.join(", ")}`;
  return { reason: "NodesNotReady", message: items.length > 0 ? abbreviate(named, 1000) : "The cluster has no nodes." };
}

function readinessOfError(error: unknown): NodeReadiness {
  const reason = hasStatus(error, 401, 403) ? "ClusterForbidden" : "ClusterUnreachable";
  return { reason: error instanceof ReleaseFailure ? error.reason : reason, message: messageOf(error) };
}

/** Errors are retried too, since an API server that has just been upgraded may be down for a while. */
async function awaitNodes(job: NodeCheckJob, abort: AbortSignal): Promise<NodeReadiness> {
  const api = connectTo(await kubeconfigOf(job), job.settings, bastionIn(job));
  const deadline = Date.now() + job.timeoutSeconds * 1000;
  for (let said = ""; ; await pause(Math.min(POLL_MS, deadline - Date.now()), abort)) {
    const readiness = await readNodes(api, abort).catch(readinessOfError);
    if (!readiness.reason || abort.aborted || Date.now() >= deadline) return readiness;
    if (readiness.message === said) continue;
    said = readiness.message;
    console.log(`Waiting. ${said}`);
    report("progress", { task: said });
  }
}

runProgram<NodeCheckJob>(async (job, abort) => {
  const readiness = await awaitNodes(job, abort).catch(readinessOfError);
  console.log(readiness.message);
  if (readiness.reason) report("failure", readiness);
  return readiness.reason ? 1 : 0;
});
