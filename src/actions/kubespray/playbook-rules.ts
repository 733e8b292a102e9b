import type { ObservedNode } from "../../clusters/health/nodes.ts";
import { membersOf } from "../../clusters/inventory/kubespray.ts";
import { asWarnings, type Finding } from "../../model/findings.ts";
import { installs } from "../../platform/kubespray/playbooks.ts";
import { type Effect, type Installed, layoutOf } from "./installed.ts";
import { skippedRelease } from "./installer.ts";
import { changedEtcd, changedFirstHosts, removedFirstHosts, scaledMembers, troubledNodes } from "./members.ts";
import type { LifecycleRun } from "./playbook-run.ts";
import { targetsOf, versionFindings } from "./version.ts";

/** Returns the problems with running a Kubespray playbook on a cluster in the given state. */
export function kubesprayFindings(run: LifecycleRun, installed: Installed, nodes: ObservedNode[]): Finding[] {
  return [...stateFindings(run, installed), ...skippedRelease(run, installed), ...troubledNodes(run, nodes)];
}

/** Whether only the cluster's definition says that there is a cluster at all. */
export function isGuess({ isAssumed, nodesSource }: Installed): boolean {
  return isAssumed === true && nodesSource === undefined;
}

function stateFindings(run: LifecycleRun, installed: Installed): Finding[] {
  const { path, hosts = [] } = run;
  const wanted = layoutOf(run.inventory);
  const order = (): Finding[] => changedFirstHosts(installed, wanted, "spec.cluster");
  const removal = (): Finding[] => {
    const members = wanted.etcd.filter((host) => !installed.removed?.includes(host));
    const staying = members.filter((host) => !hosts.includes(host));
    const field = `${path}.extraArgs`;
    return [...removedFirstHosts(wanted, hosts, field), ...changedEtcd(members, staying, field)];
  };
  const installation = (): Finding[] => [
    ...order(),
    ...versionFindings(run, installed),
    ...changedEtcd(installed.etcd, wanted.etcd, "spec.cluster"),
  ];
  switch (run.lifecycle) {
    case "cluster.yml":
      // This may be the first install, in which case differences from an earlier definition are only warnings.
      if (!isGuess(installed)) return installation();
      return installed.operation === undefined ? [] : asWarnings(installation());
    case "upgrade-cluster.yml":
      return installation();
    case "scale.yml":
      return [
        ...order(),
        ...versionFindings(run, installed),
        ...scaledMembers(installed, wanted, hosts, `${path}.action`),
      ];
    case "remove-node.yml":
      return [...order(), ...removal()];
    case "reset.yml":
      return resetsAll(run) ? [] : removal();
    case "recover-control-plane.yml":
      return versionFindings(run, installed);
  }
}

export function resetsAll({ hosts, inventory }: LifecycleRun): boolean {
  return !hosts || membersOf(inventory, "kube_control_plane").every((host) => hosts.includes(host));
}

export function effectsOf(run: LifecycleRun): Effect[] {
  const { lifecycle, hosts, step } = run;
  if (run.isPartial || !hosts) return [];
  if (lifecycle === "reset.yml" && resetsAll(run)) return [{ step, kind: "reset" }];
  if (!installs(lifecycle)) return hosts.length > 0 ? [{ step, kind: "remove", hosts }] : [];
  return [installationOf(run)];
}

function installationOf(run: LifecycleRun): Effect {
  const { lifecycle, step, inventory } = run;
  const layout = layoutOf(inventory);
  const targets = targetsOf(run);
  const versions = Object.fromEntries([...targets].map(([host, { version }]) => [host, version ?? null]));
  const change = { versions, others: membersOf(inventory, "k8s_cluster").filter((host) => !targets.has(host)) };
  const [first] = layout.controlPlanes;
  if (lifecycle === "scale.yml" || (first !== undefined && !targets.has(first))) return { step, kind: "nodes", change };
  const version = targets.get(first ?? "")?.version;
  const isUniform = change.others.length === 0 && [...targets.values()].every((target) => target.version === version);
  const release = run.installer?.facts?.kubespray?.release;
  return { step, kind: "install", layout: { ...layout, version }, release, change: isUniform ? undefined : change };
}
