import { asWarnings, type Finding } from "./finding.ts";
import { type Effect, type Installed, sourceOf } from "./installed.ts";
import { type Layout, layoutOf } from "./layout.ts";
import { changedEtcd, changedFirstHosts, removedFirstHosts, scaledControlPlanes } from "./members.ts";
import type { PlaybookRun } from "./playbook-run.ts";
import { changedVersion, type KnownVersion, unknownVersion } from "./version.ts";

const INSTALLING = ["cluster.yml", "upgrade-cluster.yml", "recover-control-plane.yml"];

/** They go by name, so that an installer's own copy, or one in a ConfigMap, is held to the same rules. */
export const CHANGING_PLAYBOOKS = [...INSTALLING, "scale.yml", "remove-node.yml", "reset.yml"];

export interface Before {
  installed: Installed;
  /** What the cluster's API last answered. */
  observedVersion?: string;
}

/** What is wrong with running one of Kubespray's playbooks on a cluster in that state. */
export function kubesprayFindings(run: PlaybookRun, before: Before): Finding[] {
  const { playbook, path, hosts = [] } = run;
  const { installed } = before;
  const wanted = layoutOf(run.inventory);
  const definition = (): Finding[] => [
    ...changedFirstHosts(installed, wanted, "spec.cluster"),
    ...(playbook === "remove-node.yml" ? [] : versionFindings(run, wanted, before)),
  ];
  const removal = (): Finding[] => {
    const members = wanted.etcd.filter((host) => !installed.removed?.includes(host));
    const staying = members.filter((host) => !hosts.includes(host));
    const field = `${path}.extraArgs`;
    return [...removedFirstHosts(wanted, hosts, field), ...changedEtcd(members, staying, field)];
  };
  const installation = (): Finding[] => [...definition(), ...changedEtcd(installed.etcd, wanted.etcd, "spec.cluster")];
  switch (playbook) {
    case "cluster.yml":
      // It may be the first install, and then what the definition once said binds nothing.
      if (!installed.isAssumed || before.observedVersion) return installation();
      return installed.operation === undefined ? [] : asWarnings(installation());
    case "upgrade-cluster.yml":
      return installation();
    case "scale.yml":
      return [...definition(), ...scaledControlPlanes(installed, wanted, hosts, `${path}.action`)];
    case "remove-node.yml":
      return [...definition(), ...removal()];
    case "reset.yml":
      return resetsAll(run, wanted) ? [] : removal();
    default:
      return [];
  }
}

function versionFindings({ playbook, path }: PlaybookRun, { version }: Layout, before: Before): Finding[] {
  const known = knownVersionOf(before);
  const field = `${path}.action`;
  // With no history, the variables that name the target cannot vouch for the start too.
  const isCircular = before.installed.isAssumed && !before.installed.operation && !before.observedVersion;
  if (known && version && !(isCircular && known.version === version)) {
    return changedVersion(known, version, { playbook, path: field });
  }
  return playbook === "upgrade-cluster.yml" ? [unknownVersion(version ? undefined : known, field)] : [];
}

/** Our own record comes first: after an upgrade that failed half-way, the API is ahead of the nodes. */
function knownVersionOf({ installed, observedVersion }: Before): KnownVersion | undefined {
  const { version, isAssumed } = installed;
  if (observedVersion && (isAssumed || !version)) return { version: observedVersion, source: "as its API says" };
  return version === undefined ? undefined : { version, source: sourceOf(installed) };
}

function resetsAll({ hosts }: PlaybookRun, { controlPlanes }: Layout): boolean {
  return !hosts || controlPlanes.every((host) => hosts.includes(host));
}

export function effectsOf(run: PlaybookRun, step: number): Effect[] {
  const { playbook, hosts } = run;
  if (run.isPartial || !hosts || !CHANGING_PLAYBOOKS.includes(playbook)) return [];
  const layout = layoutOf(run.inventory);
  if (INSTALLING.includes(playbook)) {
    const [first] = layout.controlPlanes;
    return first === undefined || hosts.includes(first) ? [{ step, kind: "install", layout }] : [];
  }
  if (playbook === "reset.yml" && resetsAll(run, layout)) return [{ step, kind: "reset" }];
  const members = [...new Set([...layout.controlPlanes, ...layout.etcd])].filter((host) => hosts.includes(host));
  return playbook === "scale.yml" || members.length === 0 ? [] : [{ step, kind: "remove", hosts: members }];
}
