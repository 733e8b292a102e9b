// What Kubespray's runs have given each host, and what they left half-way. A cluster's API shows neither.

import { readObservation } from "../../clusters/health/observed.ts";
import { membersOf, withKubesprayGroups } from "../../clusters/inventory/kubespray.ts";
import type { Variables } from "../../clusters/inventory/membership.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { Listener } from "../../engine/engine.ts";
import { RESOLVED } from "../../engine/record/outcome.ts";
import { clusterOf } from "../../engine/record/record.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson, own } from "../../model/json.ts";
import { Recent } from "../../model/recent.ts";
import { installs } from "../../platform/kubespray/playbooks.ts";
import { toJson } from "../../platform/yaml/yaml-values.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Transaction } from "../../store/transaction.ts";
import { type Application, type Effect, effectsIn } from "./installed.ts";
import type { LifecycleRun } from "./playbook-run.ts";
import { targetsOf } from "./version.ts";

export interface Applied {
  /** By host, the fingerprint of the variables that it was last given. */
  variables?: Record<string, string>;
  /** The hosts' configuration is not that of the present members, until cluster.yml has run on all of them. */
  isStale?: boolean;
  /** The hosts of upgrades that failed, with the version that each was to get. Unless certain, only a cordon tells. */
  interrupted?: Record<string, { version: string; isCertain: boolean }>;
}

/** These say how to log in or how to run, and not what a host should be. The version is compared by itself. */
const NO_SETTING = /^(?:ansible_|clusterops_|drain_|upgrade_node_|(?:kube_version|serial|node|ignore_assert_errors)$)/;

/** The fingerprint of a host that may have got only a part of its variables. */
const UNKNOWN = "";
const DIGITS = 12;

const fingerprints = new Recent<Map<string, string>>(16);

/**
 * Hashes each node's variables, but for the `ignored` ones. It does not matter where the inventory sets them.
 * `version` must change whenever the inventory does.
 */
export function fingerprintsOf(
  store: Pick<Store, "hash">,
  { inventory, version }: { inventory: ResolvedInventory; version: string },
  ignored = NO_SETTING,
): Map<string, string> {
  return fingerprints.get(`${version} ${ignored}`, () => {
    // Hosts share most layers, so each variable is hashed once. A host's fingerprint is the sum of its own.
    const hashed = new Map<Variables, [string, number][]>();
    const hashOf = (name: string, value: unknown): number =>
      Number.parseInt(store.hash(canonicalJson([name, toJson(value)])).slice(0, DIGITS), 16);
    const hashesIn = (layer: Variables): [string, number][] => {
      const hashes =
        hashed.get(layer) ??
        [...layer].flatMap(([name, value]): [string, number][] =>
          ignored.test(name) ? [] : [[name, hashOf(name, value)]],
        );
      hashed.set(layer, hashes);
      return hashes;
    };
    const whole = withKubesprayGroups(inventory);
    const fingerprintOf = (host: string): string => {
      const hashes = new Map(whole.layersOf(host).flatMap(hashesIn)).values();
      return [...hashes].reduce((sum, hash) => (sum + hash) % 16 ** DIGITS, 0).toString(16);
    };
    return new Map(membersOf(inventory, "k8s_cluster", "etcd").map((host) => [host, fingerprintOf(host)]));
  });
}

/** `variables` has the fingerprint of every node of the run's inventory. */
export function applicationOf(run: LifecycleRun, variables: Map<string, string>, cordoned: string[]): Application {
  const { lifecycle, inventory, hosts = [] } = run;
  const [reached, leading] = [new Set(hosts), membersOf(inventory, "kube_control_plane", "etcd")];
  if (!installs(lifecycle)) return { leavesStale: leading.some((host) => reached.has(host)) };
  const isGiven = (host: string): boolean =>
    reached.has(host) && !(lifecycle === "scale.yml" && leading.includes(host));
  const given = [...variables].filter(([host]) => isGiven(host));
  const upgrades = [...targetsOf(run)].flatMap(([host, { version }]) =>
    version && !cordoned.includes(host) ? [[host, version] as const] : [],
  );
  return {
    variables: Object.fromEntries(given),
    isWhole: lifecycle === "cluster.yml" && given.length === variables.size,
    upgrades: lifecycle === "upgrade-cluster.yml" ? Object.fromEntries(upgrades) : undefined,
  };
}

export async function readApplied(tx: Transaction, cluster: ResourceId): Promise<Applied> {
  return (await tx.readCell<Applied>(keys.applied(cluster))) ?? {};
}

export function writeApplied(tx: Transaction, cluster: ResourceId, applied: Applied | undefined): void {
  tx.writeCell(keys.applied(cluster), applied);
}

export function afterSuccess(before: Applied, effect: Effect): Applied {
  if (effect.kind === "reset") return {};
  const { variables, isWhole, upgrades, leavesStale } = effect.application ?? {};
  const gone = new Set(effect.kind === "remove" ? effect.hosts : []);
  const without = <Value>(record: Record<string, Value> = {}, ended = {}): Record<string, Value> =>
    Object.fromEntries(Object.entries(record).filter(([host]) => !gone.has(host) && !Object.hasOwn(ended, host)));
  return {
    variables: { ...without(before.variables), ...variables },
    isStale: leavesStale || (before.isStale && !isWhole),
    interrupted: without(before.interrupted, upgrades && variables),
  };
}

interface Failure {
  /** The step upgraded only a change's batch. Any other may have ended well on most of its nodes. */
  isCertain: boolean;
  /** The hosts that were cordoned after the step, if it saw the nodes. */
  cordoned?: string[];
}

export function afterFailure(
  before: Applied,
  { kind, application }: Effect,
  { isCertain, cordoned }: Failure,
): Applied {
  const { isWhole, leavesStale, upgrades, variables = {} } = application ?? {};
  // A host may have half of the new variables, even if the definition is then put back. A worker may have half joined.
  const isMixed = ([host, given]: [string, string]): boolean => {
    const had = own(before.variables, host);
    return had === undefined ? kind === "nodes" && !upgrades : had !== given;
  };
  const mixed = Object.entries(variables).filter(isMixed);
  const left = Object.entries(upgrades ?? {}).filter(([host]) => isCertain || (cordoned?.includes(host) ?? true));
  return {
    variables: { ...before.variables, ...Object.fromEntries(mixed.map(([host]) => [host, UNKNOWN])) },
    isStale: before.isStale || isWhole || leavesStale,
    interrupted: {
      ...before.interrupted,
      ...Object.fromEntries(left.map(([host, version]) => [host, { version, isCertain }])),
    },
  };
}

export const appliedListener: Listener = {
  async onAttemptEnded(tx, { record, reported }) {
    const { attempt } = record.state;
    // An attempt that left no result may have been in any of its steps.
    const mayHaveRun = attempt.resultUnknown || attempt.reason === RESOLVED;
    const hasRun = ({ kind, step }: Effect): boolean => {
      const { phase = "Skipped", stage, fromAttempt } = attempt.steps[step] ?? {};
      return kind !== "assume" && !fromAttempt && (phase !== "Skipped" || (mayHaveRun && stage !== "failureHook"));
    };
    const effects = effectsIn(attempt).filter(hasRun);
    if (effects.length === 0) return;
    const cluster = clusterOf(record);
    let applied = await readApplied(tx, cluster);
    for (const effect of effects) {
      const seen = reported.steps[effect.step]?.hasObserved ? (await readObservation(tx, cluster))?.nodes : undefined;
      const cordoned = seen?.flatMap((node) => (node.cordoned ? (node.host ?? []) : []));
      applied =
        attempt.steps[effect.step]?.phase === "Succeeded"
          ? afterSuccess(applied, effect)
          : afterFailure(applied, effect, { isCertain: attempt.change !== undefined, cordoned });
    }
    writeApplied(tx, cluster, applied);
  },
};
