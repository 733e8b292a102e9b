// The rights of custom resources. Kubernetes does not say who wrote an object, so each acts under its own name.

import { DEFAULT_NAMESPACE } from "../model/envelope.ts";
import type { Binding, Grant } from "./schema.ts";

/** A custom resource in Kubernetes. kubean's have no namespace. */
export interface ObjectId {
  /** Such as clusters.kubean.io. */
  resource: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface ObjectRights {
  /** Where objects of our own kinds are served. */
  namespaces: string[];
  /** Where the references of kubean's kinds may point. */
  kubeanSources: string[];
  grants: Grant[];
}

/** What the audit trail records of an object. */
export const OBJECT_ACTIONS = ["applyObject", "retryObject", "cancelObject", "deleteObject", "publishKept"] as const;

/** These ask for work, and define nothing. */
const OPERATORS = ["ClusterOperation", "ClusterChange", "Rollout"];

/** Such as rollouts.clusterops.io/team-a/upgrade, or clusters.kubean.io/edge. */
export function formatObject({ resource, namespace, name }: Omit<ObjectId, "kind">): string {
  return [resource, namespace, name].filter(Boolean).join("/");
}

/** Returns no binding for an object that is not served. */
export function bindingsOf({ kind, namespace }: ObjectId, rights: ObjectRights | undefined): Binding[] {
  if (!rights || (namespace && !rights.namespaces.includes(namespace))) return [];
  const { grants, kubeanSources } = rights;
  const namespaces = namespace ? [namespace] : [...new Set([DEFAULT_NAMESPACE, ...kubeanSources])];
  return [OPERATORS.includes(kind) ? { role: "operator", namespaces, grants } : { role: "admin", namespaces }];
}
