import { chmod, mkdtemp } from "node:fs/promises";
import type { V1Secret, V1Service } from "@kubernetes/client-node";
import { expect } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { removeFolder } from "../../support/folder.ts";
import { createNamespace, deleteNamespace, kubectl, listIn } from "../../support/testbed.ts";
import { CHART, helm } from "./helm.ts";
import { IMAGE } from "./image.ts";

/** The testbed has no provisioner, so each claim that the chart will make gets a volume beforehand. */
async function reserveVolume(namespace: string, claim: string) {
  const folder = await mkdtemp("/var/tmp/clusterops-volume-");
  await chmod(folder, 0o777);
  const spec = {
    capacity: { storage: "20Gi" },
    accessModes: ["ReadWriteOnce"],
    hostPath: { path: folder },
    claimRef: { namespace, name: claim },
  };
  const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: claim }, spec };
  await kubectl(["create", "-f", "-"], JSON.stringify(volume));
  return async () => {
    await kubectl(["delete", "persistentvolume", claim, "--wait=false"]);
    await removeFolder(folder);
  };
}

/** A place on the testbed for one release, under the strictest pod security standard. */
export async function prepareRelease() {
  const namespace = await createNamespace();
  const name = `clusterops-${namespace}`;
  const jobNamespace = `${name}-jobs`;
  await kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"]);
  const claims = [`data-${name}-redis-0`, `${name}-archive`];
  const removals = await Promise.all(claims.map((claim) => reserveVolume(namespace, claim)));
  const small = { replicas: 1, resources: { requests: { cpu: "10m" } } };
  const values = {
    image: IMAGE,
    jobs: { defaultImage: "testbed.local/base:1" },
    api: small,
    worker: small,
    archive: { resources: small.resources },
    redis: { image: `${IMAGE.repository}:${IMAGE.tag}`, cpu: "10m", memoryMiB: 256 },
  };
  const get = async <Item extends V1Secret | V1Service>(plural: string, wanted: string) =>
    (await listIn<Item>(namespace, plural)).find(({ metadata }) => metadata?.name === wanted) ??
    expect.unreachable(`There is no ${wanted} among the ${plural}.`);
  const readKeys = async () => (await get<V1Secret>("secrets", `${name}-keys`)).data;
  const readLogin = async () => ({
    url: `http://${(await get<V1Service>("services", name)).spec.clusterIP}:8080`,
    token: atob((await readKeys())["admin-token"] ?? ""),
  });

  return {
    name,
    namespace,
    jobNamespace,
    readKeys,
    deploy: (...flags: string[]) =>
      helm(["upgrade", "--install", name, CHART, "-n", namespace, "--wait", "--timeout=170s", ...flags], values),
    uninstall: () => helm(["uninstall", name, "-n", namespace, "--wait", "--timeout=170s"]),
    connect: async () => new Client(await readLogin()),
    async download(operation: string, path: string) {
      const { url, token } = await readLogin();
      const headers = { authorization: `Bearer ${token}` };
      return (await fetch(`${url}/api/v1/operations/${operation}/artifacts/${path}`, { headers })).text();
    },
    async remove() {
      await kubectl(["-n", namespace, "delete", "deployments,statefulsets", "--all", "--wait=false"]);
      await deleteNamespace(namespace);
      await deleteNamespace(jobNamespace);
      await Promise.all(removals.map((remove) => remove()));
    },
  };
}

export type Release = Awaited<ReturnType<typeof prepareRelease>>;
