import { API_VERSION, formatId, type ResourceId } from "../model/envelope.ts";
import { canonicalJson, childPath, isObject } from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import { type Fault, notFound } from "../model/problem.ts";
import { readKnownHosts } from "../platform/ssh/host-keys.ts";
import type { Definition } from "../sources/definition.ts";
import type { Stored } from "../store/kind.ts";
import type { Transaction } from "../store/transaction.ts";
import { inventoryFaults, placeholderFaults, withinText } from "./checks.ts";
import { asAnsibleInventory } from "./inventory/convert.ts";
import { folderFaults } from "./inventory/folder.ts";
import { clusterMasking } from "./masking.ts";
import type { ClusterPod } from "./pod/schema.ts";
import { type ClusterRequest, type ClusterSpec, clusterRequestSchema } from "./schema.ts";

/** The spec, with hashes for the parts that may be large or secret. */
export interface ClusterState
  extends Omit<ClusterSpec, "inventory" | "inventoryFiles" | "inventoryBinaryFiles" | "vars" | "knownHosts"> {
  hasKnownHosts?: true;
  inventoryHash?: string;
  inventoryFilesHash?: string;
  inventoryBinaryFilesHash?: string;
  varsHash?: string;
  /** Stands for the values in `pod.env`, which are left out here. */
  envHash?: string;
}

const ALTERNATIVES = [
  ["inventory", "hostsConfRef"],
  ["vars", "varsConfRef"],
] as const;

/** What inventoryGit takes the place of. */
const IN_GIT = ["inventory", "hostsConfRef", "inventoryFiles", "inventoryBinaryFiles"] as const;

const filesIn = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});

function specFaults(spec: Record<string, unknown>): Fault[] {
  const doubled = ALTERNATIVES.filter(([inline, reference]) => spec[inline] !== undefined && spec[reference]);
  return [
    ...doubled.map(([inline, reference]) => ({
      path: childPath("spec", reference),
      message: `cannot stand beside spec.${inline}. Keep one.`,
    })),
    ...IN_GIT.filter((field) => spec.inventoryGit && spec[field] !== undefined).map((field) => ({
      path: childPath("spec", field),
      message: "cannot stand beside spec.inventoryGit. Edit the inventory in its repository, or remove inventoryGit.",
    })),
    ...(typeof spec.inventory === "string" ? inventoryFaults(spec.inventory, "spec.inventory", "the inventory") : []),
    ...folderFaults({
      inventoryFiles: filesIn(spec.inventoryFiles),
      inventoryBinaryFiles: filesIn(spec.inventoryBinaryFiles),
    }),
    ...(typeof spec.knownHosts === "string"
      ? withinText(readKnownHosts(spec.knownHosts).faults, "spec.knownHosts", "the keys")
      : []),
    ...placeholderFaults(spec.vars, "spec.vars"),
  ];
}

function hashOfFiles(files: Record<string, string>, hash: (text: string) => string): string | undefined {
  return Object.keys(files).length > 0 ? hash(canonicalJson(files)) : undefined;
}

function summarizePod(
  pod: ClusterPod | undefined,
  hash: (text: string) => string,
): Pick<ClusterState, "pod" | "envHash"> {
  if (!pod?.env) return { pod };
  const values = Object.fromEntries(pod.env.map(({ name, value }) => [name, value]));
  const env = pod.env.map(({ name, valueFrom }) => ({ name, valueFrom }));
  return { pod: { ...pod, env }, envHash: hash(canonicalJson(values)) };
}

export const clusterTerms = {
  /** Finds the clusters that take their hosts or variables from this ConfigMap. */
  hostsIn: (configMap: ResourceId): string => `hosts-in:${formatId(configMap)}`,
  following: "following",
};

export const clusters: Definition<ClusterRequest, ClusterState, ClusterSpec> = {
  kind: "Cluster",
  plural: "clusters",
  apiVersion: API_VERSION,
  requestSchema: clusterRequestSchema,
  fields: {
    "spec.paused": { values: ["true", "false"], read: ({ state }) => String(state.paused ?? false) },
    "spec.follow": { values: ["true", "false"], read: ({ state }) => String(state.follow ?? false) },
  },
  terms: ({ metadata, state }) => [
    ...(state.follow ? [clusterTerms.following] : []),
    ...new Set(
      [state.hostsConfRef, state.varsConfRef].flatMap((ref) =>
        ref ? clusterTerms.hostsIn({ namespace: ref.namespace ?? metadata.namespace, name: ref.name }) : [],
      ),
    ),
  ],
  masking: clusterMasking,
  asRequest(stored, { spec = {} }) {
    const replaced = ALTERNATIVES.filter((pair) => pair.some((field) => spec[field] !== undefined)).flat();
    const moved = spec.inventoryGit ? IN_GIT : [];
    const others = [...replaced, ...moved].filter((field) => spec[field] === undefined);
    return { spec: { ...stored, ...Object.fromEntries(others.map((field) => [field, undefined])) } };
  },
  bodyOf({ spec = {} }, stored, restoring) {
    const unmasked = clusterMasking.restore(spec, stored, "spec", restoring);
    if (restoring.faults.length > 0) return unmasked;
    const body = { ...unmasked, inventory: unmasked.inventory && asAnsibleInventory(unmasked.inventory) };
    restoring.faults.push(...specFaults(body).slice(0, LIMITS.faults));
    return body;
  },
  furtherFaults: (value) => (isObject(value) && isObject(value.spec) ? specFaults(value.spec) : []),
  summarize: ({ inventory, inventoryFiles = {}, inventoryBinaryFiles = {}, vars, knownHosts, ...rest }, hash) => ({
    ...rest,
    ...summarizePod(rest.pod, hash),
    hasKnownHosts: knownHosts ? true : undefined,
    inventoryHash: inventory === undefined ? undefined : hash(inventory),
    inventoryFilesHash: hashOfFiles(inventoryFiles, hash),
    inventoryBinaryFilesHash: hashOfFiles(inventoryBinaryFiles, hash),
    varsHash: vars && hash(canonicalJson(vars)),
  }),
};

export async function requireCluster(tx: Transaction, id: ResourceId): Promise<Stored<ClusterState>> {
  const cluster = await tx.read(clusters, id);
  if (!cluster) throw notFound(clusters.kind, id);
  return cluster;
}
