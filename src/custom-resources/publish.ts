// Gives one of kubean's clusters the kubeconfRef and the preCheckRef that its playbooks would have given it.

import type { V1ConfigMap } from "@kubernetes/client-node";
import { keptPrechecks, type Precheck, readPrecheck } from "../clusters/kept/precheck.ts";
import type { Kept } from "../clusters/kept/record.ts";
import { keptKubeconfigs, keptKubeconfigText } from "../clusters/kubeconfig/kept.ts";
import { isObject } from "../model/json.ts";
import { conflict } from "../model/problem.ts";
import type { Wire } from "../platform/kubernetes/api.ts";
import { unlessNotFound } from "../platform/kubernetes/errors.ts";
import { toYaml } from "../platform/yaml/yaml-output.ts";
import type { Kind } from "../store/kind.ts";
import type { Transaction } from "../store/transaction.ts";
import { auditObject, type Context, editLink, linkOf } from "./context.ts";
import { FIELD_MANAGER, type KubeObject, type Tracked } from "./object.ts";
import { KEPT_SUFFIXES } from "./request.ts";

const LABEL = "clusterops.io/kept-for";

interface Publication {
  field: keyof typeof KEPT_SUFFIXES;
  kept: Kind<Kept>;
  /** The sort of object that holds it, if any. */
  holder: "secret" | "configmap" | "none";
  load(tx: Transaction): Promise<Record<string, string>>;
}

/** In the shape of kubean's precheck.yml, whose values are all text, with Python's booleans. */
function inKubeanForm({ items, time }: Precheck): object {
  const word = (value: boolean | undefined): string | undefined =>
    value === undefined ? value : value ? "True" : "False";
  const hosts = items.map(({ name, os, kernel, clockSkewSeconds: skew, problems, ...host }) => {
    const [, NAME, VERSION_ID] = /^(.*) (\S+)$/.exec(os ?? "") ?? [];
    const facts = {
      ping_connection: word(!problems.some(({ code }) => code === "Unreachable")),
      os_type: os && { NAME, VERSION_ID },
      existing_k8s_service: word(host.hasKubelet),
      existing_docker: word(host.hasDocker),
      dual_stack_network: word(host.hasIpv6),
      os_kernel_version_output: kernel,
      os_kernel_version: kernel?.split("-")[0],
      pkg_mgr: host.packageManager,
      os_family: host.osFamily,
      architecture: host.arch,
      node_timestamp: skew === undefined ? undefined : String(Math.floor(Date.parse(time) / 1000) + skew),
      timezone: host.timeZone,
    };
    return [name, facts] as const;
  });
  return Object.fromEntries(hosts);
}

/** Returns the object as it then is. */
export async function publishKept(context: Context, tracked: Tracked, object: KubeObject): Promise<KubeObject> {
  const withKubeconfig = await publish(context, tracked, object, {
    field: "kubeconfRef",
    kept: keptKubeconfigs,
    holder: context.config.publishKubeconfigs,
    load: async (tx) => ({ config: (await keptKubeconfigText(tx, tracked.id)) ?? "" }),
  });
  return publish(context, tracked, withKubeconfig, {
    field: "preCheckRef",
    kept: keptPrechecks,
    holder: "configmap",
    async load(tx) {
      const precheck = await readPrecheck(tx, tracked.id);
      return { kubean_data_temp_cache: await toYaml(precheck ? inKubeanForm(precheck) : {}) };
    },
  });
}

async function publish(context: Context, tracked: Tracked, given: KubeObject, what: Publication): Promise<KubeObject> {
  const { api, engine } = context;
  const { field, kept, holder } = what;
  const [namespace] = engine.settings.objectRights?.kubeanSources ?? [];
  const reference = { namespace, name: `${tracked.id.name}-${KEPT_SUFFIXES[field]}` };
  const collectionOf = (sort: string): string => `/api/v1/namespaces/${namespace}/${sort}s`;
  const { uid } = given.metadata;
  const named = given.spec?.[field];
  const isNamed = isObject(named) && named.name === reference.name && named.namespace === namespace;
  let object = given;

  // The calls to Kubernetes are within the transaction, so that one with older data is followed by one with newer.
  const isPublished = await engine.store.transact(async (tx) => {
    const [link, head] = await Promise.all([linkOf(context, tracked, tx), tx.read(kept, tracked.id)]);
    const [was, wanted] = [
      link?.published?.[field],
      head && holder !== "none" ? `${holder} ${uid} ${head.state.time}` : undefined,
    ];
    if (was === wanted) return wanted !== undefined;
    const [oldHolder] = was?.split(" ") ?? [];
    if (!wanted && isNamed && object === given) object = await tracked.merge(object, { spec: { [field]: null } });
    if (oldHolder && (!wanted || oldHolder !== holder))
      await api
        .request({ method: "DELETE", path: `${collectionOf(oldHolder)}/${reference.name}` })
        .catch(unlessNotFound);
    if (wanted) {
      const data = await what.load(tx);
      const content = holder === "secret" ? { stringData: data } : { data };
      await put(context, tracked, { collection: collectionOf(holder), name: reference.name, uid, isNamed }, content);
      tx.afterCommit(
        () => void auditObject(context, tracked, "publishKept", `${holder} ${namespace}/${reference.name}`),
      );
    }
    await editLink(tx, tracked, uid, (now) => ({ ...now, published: { ...now.published, [field]: wanted } }));
    return wanted !== undefined;
  });
  const isUnset = !isObject(named) || !named.name;
  return isPublished && isUnset ? tracked.merge(object, { spec: { [field]: reference } }) : object;
}

async function put(
  { api }: Context,
  { kind, id }: Tracked,
  { collection, name, uid, isNamed }: { collection: string; name: string; uid: string; isNamed: boolean },
  content: object,
): Promise<void> {
  const path = `${collection}/${name}`;
  const known = (await api.request<Wire<V1ConfigMap>>({ path }).catch(unlessNotFound))?.metadata;
  if (known && known.labels?.[LABEL] !== id.name && !isNamed)
    throw conflict("NameTaken", `${path.replace("/api/v1/", "")} is not this cluster's, so it is not overwritten.`);
  const ownerReferences = [{ apiVersion: `${kind.group}/${kind.version}`, kind: kind.kind, name: id.name, uid }];
  const body = { metadata: { name, labels: { [LABEL]: id.name }, ownerReferences }, ...content };
  await api.request({
    ...(known ? { method: "PUT", path } : { method: "POST", path: collection }),
    query: FIELD_MANAGER,
    body,
  });
}
