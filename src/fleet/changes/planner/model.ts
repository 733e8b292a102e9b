// What the planner takes and gives. Versions have no "v".

import type { LifecycleOptions } from "../../../actions/lifecycle/schema.ts";
import type { Members } from "../../../clusters/inventory/members.ts";
import type { Finding, FindingCode } from "../../../model/findings.ts";
import type { Fault } from "../../../model/problem.ts";
import type { ChangeSpec } from "../spec.ts";

/** A host that is part of the cluster: a node, a member of etcd, or both. */
export interface Member {
  host: string;
  /** Its node's name. Absent if it is only a member of etcd. */
  node?: string;
  /** The older of its kubelet's and its API server's. */
  version?: string;
  isControlPlane: boolean;
  isEtcd: boolean;
  peerUrl?: string;
  /** Its node is Ready, it takes the login, and its member of etcd is healthy. */
  isAlive: boolean;
  isReady?: boolean;
  /** Its node's IP addresses. */
  addresses?: string[];
  isCordoned?: boolean;
  /** An upgrade to this version failed on it. */
  interruptedAt?: string;
  /** The fingerprint of the variables that it was last given. */
  variables?: string;
}

export interface ObservedCluster {
  members: Member[];
  /** Nodes that no inventory of the cluster has listed. A change leaves them alone. */
  strangers: { node: string; version?: string; isControlPlane: boolean }[];
  /** How many members of etcd are no known host. */
  unknownEtcdMembers: number;
  /** The hosts that Kubespray last ran with as the first of their groups. */
  first: { controlPlane?: string; etcd?: string };
  /** The hosts' configuration is not that of the present members. */
  isStale: boolean;
  /** The Kubespray release that last ran. */
  release?: string;
}

export interface Definition {
  /** In the inventory's order. `nodes` includes the control planes. */
  nodes: string[];
  controlPlanes: string[];
  etcd: string[];
  groups: ReadonlyMap<string, readonly string[]>;
  /** By host, its node's name, where kube_override_hostname sets one. */
  nodeNames: ReadonlyMap<string, string>;
  /** By host, the fingerprint of its variables. */
  variables: ReadonlyMap<string, string>;
  kubeVersion?: string;
}

/** What one installer can install. */
export interface Offer {
  /** Absent for the cluster's own installer. */
  image?: string;
  release?: string;
  /** Absent if they are not known. It is then trusted with any version that a person names. */
  kubeVersions?: readonly string[];
  defaultKubeVersion?: string;
  versionPrefix: "v" | "";
  /** It is an image that has never run, so the preflight will learn its versions. */
  isUnread?: boolean;
}

export const STAGE_TYPES = [
  "Preflight",
  "Snapshot",
  "Install",
  "AddNodes",
  "Upgrade",
  "RemoveNodes",
  "RenewCertificates",
  "Restore",
] as const;

export type StageType = (typeof STAGE_TYPES)[number];

/** One run of a Kubespray playbook. */
export interface KubesprayRun {
  playbook: "cluster.yml" | "scale.yml" | "upgrade-cluster.yml" | "remove-node.yml";
  limit?: string[];
  variables: Record<string, string | number | boolean>;
  /** The guard rails' findings that the plan has provided for. */
  acknowledge: FindingCode[];
}

export interface PlannedStage {
  type: StageType;
  hosts: string[];
  version?: string;
  /** Absent for the cluster's own installer. */
  image?: string;
  reason: string;
  /** It installs a cluster where there is none. */
  isNew?: boolean;
  /** It upgrades the first control plane. */
  isFirstControlPlane?: boolean;
  /** For a restore: the nodes that belong to the cluster, whatever the snapshot holds. */
  keepsNodes?: string[];
  run?: KubesprayRun;
  /** How the stage's inventory differs from the definition's. */
  members?: Members;
  /** What the health gate expects afterwards, with the inventory of that time. */
  gate?: { expected: LifecycleOptions; members?: Members };
}

export interface PlanRequest extends Pick<ChangeSpec, "kubeVersion" | "via" | "batchSize" | "renewCertificates"> {
  restores?: boolean;
}

export interface StagePlan {
  stages: PlannedStage[];
  /** The version that the cluster ends at, if it is known. */
  kubeVersion?: string;
  /** The stages stop short, since the installer's versions are not known before the preflight. */
  isIncomplete?: boolean;
  /** Set if etcd would be without a quorum for a while, which no order of the stages avoids. */
  quorumRisk?: Finding;
  /** Why there is no plan. */
  fault?: Fault;
}

/** Thrown within the planner, which returns it as the plan's fault. */
export class Unplannable extends Error {
  readonly fault: Fault;

  constructor(code: string, path: string, message: string) {
    super(message);
    this.fault = { code, path, message };
  }
}

/** Thrown within the planner when the next stage depends on an installer that is unread. */
export class UnreadInstaller extends Error {}
