// A simulated cluster, as the files of one folder. The tests and the stand-in ansible-playbook both read and write them.
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export interface SimulatedNode {
  /** With no "v". */
  version: string;
  address: string;
  isControlPlane?: boolean;
  isCordoned?: boolean;
  isNotReady?: boolean;
  /** How often kubeadm has renewed its certificates. */
  renewals?: number;
}

export interface World {
  nodes: Record<string, SimulatedNode>;
  /** The address of each member, by host. */
  etcd: Record<string, string>;
  /** Hosts that have lost their power. */
  dead: string[];
  fullDisks: string[];
  /** Whether each workload is ready, by a name such as "Deployment shop/web". A snapshot holds these. */
  workloads: Record<string, boolean>;
  /** The disruption budgets that allow no eviction. */
  budgets: { name: string; nodes: string[]; isPermanent: boolean }[];
  deprecatedApis: { name: string; removedIn: string }[];
  /** The versions whose files the mirror lacks. */
  missingDownloads: string[];
}

/** One call of ansible-playbook. The silent observe.yml is not recorded. */
export interface Run {
  id: string;
  /** Such as "upgrade-cluster.yml" or "health.yml". */
  playbook: string;
  /** Differs for each attempt of each operation. */
  attempt: string;
  /** Those that it acts on: the removed ones, the limit, or else all. */
  hosts: string[];
  /** Those given with -e. */
  variables: Record<string, unknown>;
  /** The inventory that it was given: each group's hosts, and each host's own variables. */
  groups: Record<string, string[]>;
  hostVariables: Record<string, Record<string, unknown> & { ansible_host?: string }>;
  /** Absent while it runs, and if it was killed. */
  outcome?: "passed" | "failed";
  isHeld?: boolean;
}

/** Applies to the next run that matches, and only to that one. */
export interface Rule {
  playbook: string;
  host?: string;
  version?: string;
  /** The run waits until the rule's file is gone. */
  holds?: boolean;
  failure?: string;
}

export function writeWhole(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, text);
  renameSync(`${path}.${process.pid}`, path);
}

export function readWorld(folder: string): World {
  const path = join(folder, "world.json");
  if (existsSync(path)) return JSON.parse(readFileSync(path, "utf8"));
  const lists = { dead: [], fullDisks: [], budgets: [], deprecatedApis: [], missingDownloads: [] };
  return { nodes: {}, etcd: {}, workloads: {}, ...lists };
}

/** There is no lock, so a test edits a world only while no playbook runs on it, or one is held. */
export function editWorld(folder: string, edit: (world: World) => unknown): void {
  const world = readWorld(folder);
  try {
    edit(world);
  } finally {
    writeWhole(join(folder, "world.json"), JSON.stringify(world));
  }
}

export function noteRun(folder: string, run: Partial<Run> & Pick<Run, "id">): void {
  mkdirSync(folder, { recursive: true });
  appendFileSync(join(folder, "runs.jsonl"), `${JSON.stringify(run)}\n`);
}

export function readRuns(folder: string): Run[] {
  const path = join(folder, "runs.jsonl");
  const runs = new Map<string, Run>();
  for (const line of existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : []) {
    const part = JSON.parse(line) as Run;
    runs.set(part.id, { ...runs.get(part.id), ...part });
  }
  return [...runs.values()];
}

export function isReady({ nodes, dead }: World, name: string): boolean {
  return !dead.includes(name) && !nodes[name]?.isNotReady;
}

export function hasQuorum({ etcd, dead }: World): boolean {
  const members = Object.keys(etcd);
  return members.filter((host) => !dead.includes(host)).length > members.length / 2;
}

/** What the cluster's API shows, in Kubernetes' own shapes. Undefined if it does not answer. */
export function apiOf(world: World) {
  const nodes = Object.entries(world.nodes);
  const [, plane] = nodes.find(([name, node]) => node.isControlPlane && !world.dead.includes(name)) ?? [];
  if (!plane || !hasQuorum(world)) return undefined;
  return {
    version: `v${plane.version}`,
    addons: [],
    nodes: nodes.map(([name, node]) => ({
      metadata: { name, labels: node.isControlPlane ? { "node-role.kubernetes.io/control-plane": "" } : {} },
      spec: { unschedulable: node.isCordoned ?? false },
      status: {
        addresses: [{ address: node.address }],
        conditions: [{ type: "Ready", status: isReady(world, name) ? "True" : "Unknown" }],
        nodeInfo: { kubeletVersion: `v${node.version}` },
      },
    })),
  };
}
