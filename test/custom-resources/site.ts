// A real API server with our definitions, and a service that serves them. Its clusters are simulated.
import { afterAll, beforeAll, expect } from "vitest";
import { CUSTOM_KINDS } from "../../src/custom-resources/kinds.ts";
import { collectionPathOf } from "../../src/custom-resources/object.ts";
import { KubernetesApi, PATCH_TYPES } from "../../src/platform/kubernetes/api.ts";
import { type StandInRig, startStandIn } from "../fleet/changes/stand-in.ts";
import { eventually } from "../support/beacon.ts";
import { type ControlPlane, startControlPlane } from "../support/control-plane.ts";
import { runCli } from "../support/process.ts";

export const SOURCES = "kubean-system";
export const TEAM = "team-a";

export const kubean = (kind: string, name: string, spec: object, metadata = {}) => ({
  apiVersion: "kubean.io/v1alpha1",
  kind,
  metadata: { name, ...metadata },
  spec,
});

export const own = (kind: string, name: string, spec: object, metadata = {}) => ({
  apiVersion: "clusterops.io/v1",
  kind,
  metadata: { name, namespace: TEAM, ...metadata },
  spec,
});

export const core = (kind: string, name: string, content: object, namespace = SOURCES) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace },
  ...content,
});

export const inSources = (name: string) => ({ namespace: SOURCES, name });

/** The two ConfigMaps and the cluster, as kubean's users write them. */
export function kubeanCluster(
  name: string,
  { hosts = "all: {hosts: {node1: {}}}", vars = "colour: blue", metadata = {} } = {},
) {
  const spec = { hostsConfRef: inSources(`${name}-hosts`), varsConfRef: inSources(`${name}-vars`) };
  return [
    core("ConfigMap", `${name}-hosts`, { data: { "hosts.yml": hosts } }),
    core("ConfigMap", `${name}-vars`, { data: { "group_vars.yml": vars } }),
    kubean("Cluster", name, spec, metadata),
  ] as const;
}

type Manifest = { apiVersion: string; kind: string; metadata: { name: string; namespace?: string } };

const GROUPS: Record<string, string> = { v1: "/api/v1" };

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Manifest) {
  const custom = CUSTOM_KINDS.find((each) => each.kind === kind && apiVersion.startsWith(each.group));
  if (custom) return collectionPathOf(custom, namespace);
  return `${GROUPS[apiVersion] ?? `/apis/${apiVersion}`}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
}

const pathOf = (manifest: Manifest) => `${collectionOf(manifest)}/${manifest.metadata.name}`;

/** Each resync reads all the definitions, which are large. */
export function useSite({ resyncSeconds = 10 } = {}) {
  let api: KubernetesApi;
  const merge = (path: string, body: object) =>
    api.request({ method: "PATCH", path, body, contentType: PATCH_TYPES.merge });
  const site = {
    plane: undefined as unknown as ControlPlane,
    rig: undefined as unknown as StandInRig,
    /** These go straight to the API, since each kubectl takes a tenth of a second or more. */
    async create(...manifests: Manifest[]) {
      for (const body of manifests) await api.request({ method: "POST", path: collectionOf(body), body });
    },
    get: (manifest: Manifest) => api.request<Record<string, never>>({ path: pathOf(manifest) }),
    remove: (manifest: Manifest) =>
      api.request({ method: "DELETE", path: pathOf(manifest), query: { propagationPolicy: "Background" } }),
    patch: (manifest: Manifest, body: object) => merge(pathOf(manifest), body),
    setStatus: (manifest: Manifest, status: object) => merge(`${pathOf(manifest)}/status`, { status }),
    annotate: (manifest: Manifest, name: string, value: string | null) =>
      site.patch(manifest, { metadata: { annotations: { [`clusterops.io/${name}`]: value } } }),
    apply: (manifests: readonly object[], ...flags: string[]) =>
      site.plane.kubectl(
        ["apply", "-f", "-", ...flags],
        JSON.stringify({ apiVersion: "v1", kind: "List", items: manifests }),
      ),
    wait: (manifest: Manifest, condition: string) =>
      site.plane.kubectl(["wait", "-f", "-", `--for=${condition}`, "--timeout=150s"], JSON.stringify(manifest)),
    has: (manifest: Manifest, wanted: object, timeout?: number) =>
      eventually(async () => {
        const object = await site.get(manifest);
        expect(object, JSON.stringify(object.status)).toMatchObject(wanted);
        return object;
      }, timeout),
    reaches: async (manifest: Manifest, status: object, timeout?: number) =>
      (await site.has(manifest, { status }, timeout)).status,
    /** Each of its conditions, as "status reason". */
    async conditions(manifest: Manifest) {
      const { status } = await site.get(manifest);
      const conditions = status.standardConditions ?? status.conditions;
      return Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status} ${reason}`]));
    },
    async events({ metadata: { name, namespace = "default" } }: Manifest) {
      const query = { fieldSelector: `involvedObject.name=${name}` };
      const { items } = await api.list<Record<string, string>>({
        path: `/api/v1/namespaces/${namespace}/events`,
        query,
      });
      return items.map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
    },
    /** The service's own API, for the namespace of our own kinds. */
    inTeam: (method: string, path: string, body?: object) =>
      site.rig.call(method, `/namespaces/${TEAM}${path}`, { body }),
  };

  beforeAll(async () => {
    const [plane, { stdout }] = await Promise.all([startControlPlane(), runCli(["crds"])]);
    site.plane = plane;
    const env = { KUBECONFIG: plane.kubeconfigPath };
    api = await KubernetesApi.fromEnvironment(env);
    const namespaces = [SOURCES, TEAM, "team-b"].map((name) => ({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name },
    }));
    await site.create(...namespaces);
    // The service starts first, as it may in a new installation.
    const flags = `--custom-resources --source-namespaces ${SOURCES} --custom-resource-namespaces ${TEAM}`;
    site.rig = await startStandIn(
      [...flags.split(" "), "--ignore-image", "--resync-seconds", String(resyncSeconds)],
      env,
    );
    await plane.kubectl(["apply", "-f", "-"], stdout);
    await plane.kubectl(["wait", "--for=condition=Established", "crds", "--all"]);
  }, 300_000);
  afterAll(async () => {
    await site.rig?.stop();
    api?.close();
    await site.plane?.stop();
  });
  return site;
}

export type Site = ReturnType<typeof useSite>;
