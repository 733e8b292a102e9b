// The kinds that are served as custom resources, and what Kubernetes calls them.

import { artifactSetKind, clusterKind, manifestKind, notifierKind } from "../service/kinds/definitions.ts";
import { automationKind, changeKind, rolloutKind } from "../service/kinds/fleet.ts";
import type { ResourceKind } from "../service/kinds/kind.ts";
import { operationKind } from "../service/kinds/operations.ts";

const KUBEAN_GROUP = "kubean.io";
const OWN_GROUP = "clusterops.io";

/** A printer column: its heading, its path, and its type unless that is text. */
export type Column = [name: string, jsonPath: string, type?: "integer" | "date"];

interface Described {
  served: ResourceKind;
  description: string;
  columns: Column[];
  /** Fields of the API's status that are left out. They are large, or would cause a write when nothing has happened. */
  omitted?: string[];
}

export interface CustomKind extends Described {
  kind: string;
  group: string;
  version: string;
  /** The plural, as it stands in a path. */
  path: string;
  /** Such as clusters.kubean.io. */
  resource: string;
  shortNames: string[];
  isKubean: boolean;
}

const CLUSTER: Described = {
  served: clusterKind,
  description: "A Kubernetes cluster: its hosts, its variables and its logins. Deleting this object changes no host.",
  columns: [
    ["Version", ".status.version"],
    ["Phase", ".status.phase"],
    ["Nodes", ".status.nodes.total", "integer"],
  ],
  omitted: ["probe"],
};

const OPERATION: Described = {
  served: operationKind,
  description: "A playbook, a script or a Helm action on one cluster. It runs at most once under its name.",
  columns: [
    ["Cluster", ".spec.cluster"],
    ["Action", ".status.action"],
    ["Phase", ".status.phase"],
  ],
  omitted: ["progress", "hosts", "slowestTasks", "attempts", "queuePosition", "changes", "supersededBy"],
};

const MANIFEST: Described = {
  served: manifestKind,
  description: "The versions that one installer image offers.",
  columns: [["Kubespray", ".spec.kubesprayVersion"]],
};

const ARTIFACT_SET: Described = {
  served: artifactSetKind,
  description: "The versions that an offline site holds.",
  columns: [["Kubespray", ".spec.kubespray"]],
};

const CHANGE: Described = {
  served: changeKind,
  description: "Takes a cluster from what it is to what its definition says. It runs at most once under its name.",
  columns: [
    ["Cluster", ".spec.cluster"],
    ["Version", ".status.kubeVersion"],
    ["Phase", ".status.phase"],
  ],
};

const ROLLOUT: Described = {
  served: rolloutKind,
  description: "An operation or a change on many clusters, in waves. It runs at most once under its name.",
  columns: [
    ["Phase", ".status.phase"],
    ["Succeeded", ".status.counts.succeeded", "integer"],
    ["Total", ".status.counts.total", "integer"],
  ],
  omitted: ["estimatedSecondsLeft"],
};

const AUTOMATION: Described = {
  served: automationKind,
  description: "Submits operations, changes or roll-outs on a calendar or a webhook.",
  columns: [["Next", ".status.nextFiring"]],
};

const NOTIFIER: Described = {
  served: notifierKind,
  description: "Sends events to a webhook or to Slack.",
  columns: [
    ["Type", ".spec.type"],
    ["Phase", ".status.phase"],
  ],
};

function named(described: Described, group: string, path: string, shortNames: string[]): CustomKind {
  const isKubean = group === KUBEAN_GROUP;
  const [{ kind }, version] = [described.served.kind, isKubean ? "v1alpha1" : "v1"];
  return { ...described, kind, group, version, path, resource: `${path}.${group}`, shortNames, isKubean };
}

/**
 * kubectl prefers clusterops.io where both groups have a name, which would break the scripts of kubean's users. So
 * kubean's names are only short names here, and lose to its own.
 */
export const CUSTOM_KINDS: CustomKind[] = [
  named(CLUSTER, KUBEAN_GROUP, "clusters", ["kcl"]),
  named(OPERATION, KUBEAN_GROUP, "clusteroperations", ["kop"]),
  named(MANIFEST, KUBEAN_GROUP, "manifests", ["kmf"]),
  named(ARTIFACT_SET, KUBEAN_GROUP, "localartifactsets", ["kas"]),
  named(CLUSTER, OWN_GROUP, "fleetclusters", ["fcl", "cluster", "clusters"]),
  named(OPERATION, OWN_GROUP, "fleetoperations", ["fop", "clusteroperation", "clusteroperations"]),
  named(MANIFEST, OWN_GROUP, "fleetmanifests", ["manifest", "manifests"]),
  named(ARTIFACT_SET, OWN_GROUP, "fleetartifactsets", ["localartifactset", "localartifactsets"]),
  named(CHANGE, OWN_GROUP, "clusterchanges", ["change", "changes"]),
  named(ROLLOUT, OWN_GROUP, "rollouts", ["fro"]),
  named(AUTOMATION, OWN_GROUP, "automations", ["auto"]),
  named(NOTIFIER, OWN_GROUP, "notifiers", ["ntf"]),
];

export const isCluster = ({ served }: CustomKind): boolean => served === clusterKind;
export const isOperation = ({ served }: CustomKind): boolean => served === operationKind;

/** kubean keeps the history of operations in a cluster's `conditions`, so the usual ones go beside it. */
export function conditionsFieldOf(kind: CustomKind): string {
  return kind.isKubean && isCluster(kind) ? "standardConditions" : "conditions";
}
