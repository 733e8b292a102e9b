import { clusters } from "../clusters/kind.ts";
import type { ClusterPod } from "../clusters/pod/schema.ts";
import type { ClusterSpec } from "../clusters/schema.ts";
import { canonicalJson, childPath, type JsonObject, own } from "../model/json.ts";
import type { Fault } from "../model/problem.ts";
import { isNonRoot } from "../runners/kubernetes/pod-security.ts";
import type { Change, Permit } from "../sources/definition.ts";
import { configMaps, type SourceBody } from "../sources/kinds.ts";
import type { Kind } from "../store/kind.ts";
import { needsGrant, referenceFaults } from "./references.ts";
import { type Caller, describePlace, forbidden, hasGrant, may, type Need, requireRight } from "./rights.ts";
import { EVERY_NAMESPACE, type Grant } from "./schema.ts";

/** The grant that lets an operator change each field. Any other field needs an admin. */
const CLUSTER_FIELDS: Partial<Record<keyof ClusterSpec, Grant>> = {
  inventory: "inventory",
  inventoryFiles: "inventory",
  inventoryBinaryFiles: "inventory",
  hostsConfRef: "inventory",
  knownHosts: "inventory",
  vars: "variables",
  varsConfRef: "variables",
  image: "image",
};

const CONFIG_MAP_KEYS: Record<string, Grant> = { "hosts.yml": "inventory", "group_vars.yml": "variables" };

/** The fields of a cluster's spec, or the keys of a ConfigMap, that the caller may not change. */
export function closedAmong(keys: string[], caller: Caller, kind: Kind, namespace: string): string[] {
  if (may(caller, { role: "admin" }, namespace)) return [];
  const grants: Record<string, Grant> = kind === clusters ? CLUSTER_FIELDS : kind === configMaps ? CONFIG_MAP_KEYS : {};
  return keys.filter((key) => {
    const grant = own(grants, key);
    return !grant || !hasGrant(caller, grant, namespace);
  });
}

/** Who may try to edit this kind. Not every operator: "unchanged" would confirm a guess at a masked value. */
export function editorsOf(kind: Kind): Need {
  if (kind === clusters) return { role: "admin", orGrants: ["inventory", "variables", "image"] };
  return kind === configMaps ? { role: "admin", orGrants: ["inventory", "variables"] } : { role: "admin" };
}

/** Checks a write of a cluster, a ConfigMap or any other user-written kind against the caller's rights. */
export function permitOf(caller: Caller, kind: Kind): Permit {
  return {
    namespace: (namespace) => requireRight(caller, editorsOf(kind), namespace),
    change: (change) => requireMayChange(caller, kind, change),
  };
}

function requireMayChange(caller: Caller, kind: Kind, change: Change<unknown>): void {
  const { namespace } = change.id;
  const [before, after] = [change.stored, change.body] as [JsonObject | undefined, JsonObject];
  if (!before || change.isRelabelled) requireRight(caller, { role: "admin" }, namespace);
  // Only a cluster's changed references are checked: whoever can edit it could already use the others.
  const referring = kind === clusters ? changedFields(before, after) : after;
  const ofFields = may(caller, { role: "admin" }, namespace) ? [] : operatorFaults(caller, kind, change);
  const ofPod = kind === clusters ? podFaults(caller, (before as ClusterSpec)?.pod, (after as ClusterSpec).pod) : [];
  const faults = ofFields.length > 0 ? ofFields : [...ofPod, ...referenceFaults(caller, referring, "spec", namespace)];
  if (faults.length > 0) throw forbidden(faults);
}

/** A removed field appears with the value undefined. */
function changedFields(before: JsonObject = {}, after: JsonObject = {}): JsonObject {
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => canonicalJson(own(before, key)) !== canonicalJson(own(after, key)),
  );
  return Object.fromEntries(changed.map((key) => [key, own(after, key)]));
}

function operatorFaults(caller: Caller, kind: Kind, { id: { namespace }, stored, body }: Change<unknown>): Fault[] {
  const faultsOf = (changed: JsonObject, root: string, grants: Record<string, Grant>): Fault[] =>
    Object.keys(changed).flatMap((key) => {
      const [path, grant] = [childPath(root, key), own(grants, key)];
      if (!grant) return [{ path, message: `needs the role admin ${describePlace(namespace)}.` }];
      return hasGrant(caller, grant, namespace) ? [] : [{ path, message: needsGrant(grant, namespace) }];
    });
  if (kind === clusters)
    return faultsOf(changedFields(stored as JsonObject, body as JsonObject), "spec", CLUSTER_FIELDS);
  const [{ data: dataBefore, ...before }, { data, ...after }] = [stored as SourceBody, body as SourceBody];
  return [
    ...faultsOf(changedFields(dataBefore, data), "data", CONFIG_MAP_KEYS),
    ...faultsOf(changedFields(before, after), "", {}),
  ];
}

// All teams' pods run in one Kubernetes namespace, which also holds every attempt's Secrets.
const NODES = "it chooses among the nodes of all teams' Jobs, and so the networks that a step reaches";
const OBJECTS = "it uses objects of the namespace that all teams' Jobs share";

/** Why each field reaches beyond the cluster's own namespace. The references in `env` are checked like any other. */
const POD_REASONS: Record<Exclude<keyof ClusterPod, "env">, string> = {
  nodeSelector: NODES,
  tolerations: NODES,
  affinity: NODES,
  priorityClassName: "it can evict other teams' Jobs",
  imagePullSecrets: OBJECTS,
  serviceAccountName: OBJECTS,
  volumes: OBJECTS,
  volumeMounts: OBJECTS,
  securityContext: "it does more than name a user that is not root",
};

/** The admin who chooses a cluster's image must be able to say who its user is. */
function onlyConfines(context: ClusterPod["securityContext"]): boolean {
  return !context || (isNonRoot(context) === true && context.fsGroup === undefined && !context.seccompProfile);
}

/** Only changed fields count, so a team can still edit a cluster whose pod someone else has set up. */
function podFaults(caller: Caller, before: ClusterPod = {}, after: ClusterPod = {}): Fault[] {
  if (may(caller, { role: "admin" }, EVERY_NAMESPACE)) return [];
  return (Object.keys(POD_REASONS) as (keyof typeof POD_REASONS)[])
    .filter((field) => canonicalJson(before[field]) !== canonicalJson(after[field]))
    .filter(
      (field) => field !== "securityContext" || ![before.securityContext, after.securityContext].every(onlyConfines),
    )
    .map((field) => ({
      path: `spec.pod.${field}`,
      message: `needs the role admin in every namespace, since ${POD_REASONS[field]}.`,
    }));
}
