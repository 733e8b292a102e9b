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

/** Where something is published, and whether the cluster's spec names that place. */
interface Place {
  namespace: string;
  name: string;
  isNamed: boolean;
}

const collectionOf = (holder: string, { namespace }: Place): string => `/api/v1/namespaces/${namespace}/${holder}s`;

async function publish(context: Context, tracked: Tracked, given: KubeObject, what: Publication): Promise<KubeObject> {
  const { engine } = context;
  const [{ field, kept, holder }, { uid }] = [what, given.metadata];
  const [namespace = ""] = engine.settings.objectRights?.kubeanSources ?? [];
  const reference = { namespace, name: `${tracked.id.name}-${KEPT_SUFFIXES[field]}` };
  const named = isObject(given.spec?.[field]) ? given.spec[field] : {};
  const place = { ...reference, isNamed: named.name === reference.name && named.namespace === namespace };
  let object = given;

  // The calls to Kubernetes are within the transaction, so that one with older data is followed by one with newer.
  const isPublished = await engine.store.transact(async (tx) => {
    const [link, head] = await Promise.all([linkOf(context, tracked, tx), tx.read(kept, tracked.id)]);
    const was = link?.published?.[field];
    const wanted = head && holder !== "none" ? `${holder} ${uid} ${head.state.time}` : undefined;
    if (was === wanted) return wanted !== undefined;
    if (!wanted && place.isNamed && object === given) object = await tracked.merge(object, { spec: { [field]: null } });
    await removeUnless(context, place, was, wanted && holder);
    const isWritten = wanted !== undefined && (await put(context, tracked, tx, { ...what, ...place, uid }));
    const published = isWritten ? wanted : undefined;
    if (published !== was)
      await editLink(tx, tracked, uid, (now) => ({ ...now, published: { ...now.published, [field]: published } }));
    return isWritten;
  });
  return isPublished && !named.name ? tracked.merge(object, { spec: { [field]: reference } }) : object;
}

/** Removes what was published, unless the same holder is about to be overwritten. */
async function removeUnless({ api }: Context, place: Place, was: string | undefined, holder?: string): Promise<void> {
  const [old] = was?.split(" ") ?? [];
  if (old && old !== holder)
    await api.request({ method: "DELETE", path: `${collectionOf(old, place)}/${place.name}` }).catch(unlessNotFound);
}

/** Returns false if the place holds a Secret of the user's, which the cluster refers to. */
async function put(
  context: Context,
  tracked: Tracked,
  tx: Transaction,
  what: Publication & Place & { uid: string },
): Promise<boolean> {
  const [{ api }, { kind, id }, { holder, namespace, name, isNamed, uid }] = [context, tracked, what];
  const [collection, label] = [collectionOf(holder, what), `${holder} ${namespace}/${name}`];
  const known = (await api.request<Wire<V1ConfigMap>>({ path: `${collection}/${name}` }).catch(unlessNotFound))
    ?.metadata;
  const isForeign = known && known.labels?.[LABEL] !== id.name;
  if (isForeign && !isNamed)
    throw conflict("NameTaken", `The ${label} is not this cluster's, so it is not overwritten.`);
  // A ConfigMap that the cluster names is the one that kubean left.
  if (isForeign && holder === "secret") return false;
  const ownerReferences = [{ apiVersion: `${kind.group}/${kind.version}`, kind: kind.kind, name: id.name, uid }];
  const metadata = { name, labels: { [LABEL]: id.name }, ownerReferences };
  const body = { metadata, [holder === "secret" ? "stringData" : "data"]: await what.load(tx) };
  const call = known
    ? ({ method: "PUT", path: `${collection}/${name}` } as const)
    : ({ method: "POST", path: collection } as const);
  await api.request({ ...call, query: FIELD_MANAGER, body });
  tx.afterCommit(() => void auditObject(context, tracked, "publishKept", label));
  return true;
}
