import { randomBytes } from "node:crypto";
import { CUSTOM_KINDS, type CustomKind } from "../../custom-resources/kinds.ts";
import { readStatusSchema } from "../../custom-resources/object.ts";
import { isAllowed } from "../../platform/kubernetes/access-review.ts";
import type { KubernetesApi } from "../../platform/kubernetes/api.ts";
import { hasStatus } from "../../platform/kubernetes/errors.ts";
import { jobOf } from "../../runners/kubernetes/manifests.ts";
import { GATE, type Job } from "../../runners/kubernetes/marks.ts";
import type { Config } from "../../service/config.ts";
import { attempting, type Diagnosis, expecting } from "../../service/diagnosis.ts";
import { jobNamespaceOf, objectRightsOf, openKubernetes, sourceNamespacesOf } from "../../service/kubernetes.ts";
import { podSettingsOf } from "../../service/runners.ts";
import type { Shutdown } from "../../service/shutdown.ts";

interface Right {
  group: string;
  resource: string;
  verbs: string[];
}

/** Every Kubernetes permission that a worker needs in the Job namespace. */
export const RUNNER_RIGHTS: Right[] = [
  { group: "batch", resource: "jobs", verbs: ["create", "get", "list", "patch", "delete"] },
  { group: "", resource: "pods", verbs: ["create", "list", "watch", "patch", "delete"] },
  { group: "", resource: "pods/log", verbs: ["get"] },
  { group: "", resource: "pods/exec", verbs: ["get", "create"] },
  { group: "", resource: "secrets", verbs: ["create", "get", "delete"] },
  { group: "", resource: "events", verbs: ["list"] },
];

/** Every Kubernetes permission that the API needs in each source namespace. */
const SOURCE_RIGHTS: Right[] = ["configmaps", "secrets"].map((resource) => ({ group: "", resource, verbs: ["get"] }));

const OLDEST_MINOR = 30;
const REACH = "Set KUBECONFIG to a cluster that this machine reaches, or run in a pod with a service account.";

export function checkKubernetes(config: Config, isApiOnly: boolean, shutdown: Shutdown): Promise<Diagnosis[]> {
  return attempting(REACH, async () => {
    const api = await openKubernetes(config, shutdown);
    if (!api) return [];
    const { gitVersion } = await api.request<{ gitVersion: string }>({ path: "/version", timeoutMs: 5000 });
    const checks = sourceNamespacesOf(config, api).flatMap((namespace) => checkRights(api, namespace, SOURCE_RIGHTS));
    if (config.runner === "kubernetes" && !isApiOnly) {
      const namespace = jobNamespaceOf(config, api);
      checks.unshift(
        Promise.resolve([checkVersion(gitVersion)]),
        attempting("Fix the rights below, or the policy that the message names.", () =>
          checkJob(api, namespace, config),
        ),
        ...checkRights(api, namespace, RUNNER_RIGHTS),
      );
    }
    const objects = isApiOnly ? undefined : objectRightsOf(config, api);
    if (objects) checks.push(...CUSTOM_KINDS.map((kind) => checkKind(api, kind, objects.namespaces)));
    return (await Promise.all(checks)).flat();
  });
}

function checkVersion(version: string): Diagnosis {
  const [, major = 0, minor = 0] = (/^v(\d+)\.(\d+)/.exec(version) ?? []).map(Number);
  return expecting(major > 1 || minor >= OLDEST_MINOR, `Kubernetes is ${version}.`, {
    finding: `Kubernetes ${version} is too old for scheduling gates to be relied on.`,
    remedy: `Run the Jobs on Kubernetes 1.${OLDEST_MINOR} or later.`,
  });
}

function checkRights(api: KubernetesApi, namespace: string, rights: Right[]): Promise<Diagnosis[]>[] {
  return rights.map(({ group, resource, verbs }) =>
    attempting("Let the account create selfsubjectaccessreviews, as every account may by default.", async () => {
      const [plural, subresource] = resource.split("/");
      const asked = { namespace, group, resource: plural, subresource };
      const answers = await Promise.all(verbs.map((verb) => isAllowed(api, { ...asked, verb })));
      const lacking = verbs.filter((_, index) => !answers[index]);
      const rule = JSON.stringify({ apiGroups: [group], resources: [resource], verbs: lacking });
      return [
        expecting(lacking.length === 0, `The account may ${verbs.join(", ")} ${resource} in "${namespace}".`, {
          finding: `The account may not ${lacking.join(", ")} ${resource} in "${namespace}".`,
          remedy: `Add this rule to its Role there: ${rule}`,
        }),
      ];
    }),
  );
}

function checkKind(api: KubernetesApi, kind: CustomKind, namespaces: string[]): Promise<Diagnosis[]> {
  const { group, path: resource } = kind;
  return attempting(`Let the account get the definition ${kind.resource}.`, async () => {
    if (!(await readStatusSchema(api, kind))) {
      const remedy = `To serve it, run: clusterops crds --group ${group} | kubectl apply --server-side -f -`;
      return [{ level: "warning", finding: `The definition ${kind.resource} is not installed.`, remedy }];
    }
    const needs = [
      ...["get", "list", "watch", "patch"].map((verb) => ({ verb })),
      { verb: "patch", subresource: "status" },
    ];
    const asked = (kind.isKubean ? [undefined] : namespaces).flatMap((namespace) =>
      needs.map((need) => isAllowed(api, { namespace, group, resource, ...need })),
    );
    return [
      expecting((await Promise.all(asked)).every(Boolean), `The account may serve ${kind.resource}.`, {
        finding: `The account may not serve ${kind.resource}.`,
        remedy: "Let it get, list, watch and patch them, and patch their status, wherever they are served.",
      }),
    ];
  });
}

/** Dry-runs a real Job to check that the namespace accepts it, and that nothing drops its scheduling gate. */
async function checkJob(api: KubernetesApi, namespace: string, config: Config): Promise<Diagnosis[]> {
  const id = `doctor-${randomBytes(5).toString("hex")}`;
  const ref = { id, cluster: { namespace: "default", name: "doctor" }, operation: "doctor" };
  const launch = { ref, image: config.defaultImage ?? "doctor", files: [], steps: [], nonce: "" };
  const settings = { installation: "doctor", stopGraceSeconds: config.stopGraceSeconds, pod: podSettingsOf(config) };
  const path = `/apis/batch/v1/namespaces/${namespace}/jobs`;
  let job: Job;
  try {
    job = await api.request<Job>({
      method: "POST",
      path,
      query: { dryRun: "All" },
      body: jobOf(launch, [id], settings),
    });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    const remedy = `Run "kubectl create namespace ${namespace}", or name another with --job-namespace.`;
    return [{ level: "error", finding: `The Job namespace "${namespace}" does not exist.`, remedy }];
  }
  const isGated = job.spec?.template.spec?.schedulingGates?.some(({ name }) => name === GATE) === true;
  return [
    { level: "ok", finding: `The Job namespace "${namespace}" takes our Jobs.` },
    expecting(isGated, "Kubernetes keeps a Job's scheduling gate.", {
      finding: "Kubernetes drops a Job's scheduling gate, so an attempt could start twice.",
      remedy: "Enable the PodSchedulingReadiness feature gate, or keep the webhook that rewrites Jobs from ours.",
    }),
  ];
}
