// What Kubespray's runs have given each host, and what they left half-way. A cluster's API shows neither.

import { readObservation } from "../../clusters/health/observed.ts";
import { membersOf, withKubesprayGroups } from "../../clusters/inventory/kubespray.ts";
import type { Variables } from "../../clusters/inventory/membership.ts";
import type { ResolvedInventory } from "../../clusters/inventory/resolve.ts";
import type { Listener } from "../../engine/engine.ts";
import { clusterOf } from "../../engine/record/record.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { canonicalJson, mapValues } from "../../model/json.ts";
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

const fingerprints = new Recent<Map<string, string>>(16);

/** Hashes each node's variables, but for the `ignored` ones. `version` must change whenever the inventory does. */
export function fingerprintsOf(
  store: Store,
  { inventory, version }: { inventory: ResolvedInventory; version: string },
  ignored = NO_SETTING,
): Map<string, string> {
  return fingerprints.get(`${version} ${ignored}`, () => {
    const hashes = new Map<Variables, string>();
    const hashOf = (layer: Variables): string => {
      const settings = (): Variables => new Map([...layer].filter(([name]) => !ignored.test(name)));
      const hash = hashes.get(layer) ?? (settings().size > 0 ? store.hash(canonicalJson(toJson(settings()))) : "");
      hashes.set(layer, hash);
      return hash;
    };
    const whole = withKubesprayGroups(inventory);
    const hosts = membersOf(inventory, "k8s_cluster", "etcd");
    return new Map(hosts.map((host) => [host, store.hash(whole.layersOf(host).map(hashOf).join("")).slice(0, 10)]));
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

function afterSuccess(before: Applied, effect: Effect): Applied {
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

export const appliedListener: Listener = {
  async onAttemptEnded(tx, { record, reported }) {
    const { attempt } = record.state;
    const effects = effectsIn(attempt).filter(
      ({ kind, step }) => kind !== "assume" && !attempt.steps[step]?.fromAttempt,
    );
    if (effects.length === 0) return;
    const cluster = clusterOf(record);
    let applied = await readApplied(tx, cluster);
    for (const effect of effects) {
      const phase = attempt.steps[effect.step]?.phase;
      if (phase === "Succeeded") applied = afterSuccess(applied, effect);
      if (phase !== "Failed" && phase !== "Cancelled") continue;
      const { isWhole, leavesStale, upgrades = {}, variables = {} } = effect.application ?? {};
      // A worker that has joined may still lack the rest of its configuration.
      const joining = effect.kind === "nodes" && !effect.application?.upgrades ? mapValues(variables, () => "") : {};
      const seen = reported.steps[effect.step]?.hasObserved ? (await readObservation(tx, cluster))?.nodes : undefined;
      const cordoned = seen && new Set(seen.flatMap((node) => (node.cordoned ? [node.host] : [])));
      // A change's stage upgrades only its own batch. Any other run may have ended on most of its nodes.
      const isCertain = attempt.change !== undefined;
      const left = Object.entries(upgrades).filter(([host]) => isCertain || (cordoned?.has(host) ?? true));
      const interrupted = Object.fromEntries(left.map(([host, version]) => [host, { version, isCertain }]));
      const isStale = applied.isStale || isWhole || leavesStale;
      applied = {
        variables: { ...joining, ...applied.variables },
        isStale,
        interrupted: { ...applied.interrupted, ...interrupted },
      };
    }
    writeApplied(tx, cluster, applied);
  },
};
