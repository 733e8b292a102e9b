// Compares a cluster's observed state with what a Kubespray playbook should have left.
import type { Observation } from "../../clusters/health/nodes.ts";
import type { Health } from "../../clusters/health/schema.ts";
import { listed } from "../../model/text.ts";
import { installs } from "../../platform/kubespray/playbooks.ts";
import { compareVersions, minorsAhead, plainVersion } from "../../platform/kubespray/versions.ts";
import { layoutOf } from "./installed.ts";
import { resetsAll } from "./playbook-rules.ts";
import type { LifecycleRun } from "./playbook-run.ts";
import { targetsOf } from "./version.ts";

interface Evidence {
  observation?: Observation;
  /** Set only if the probe was made after the run. */
  probe?: Health;
}

/** Returns why the run's result no longer holds, if the evidence shows that. */
export function contradictionOf(run: LifecycleRun, { observation = {}, probe }: Evidence): string | undefined {
  if (run.lifecycle === "reset.yml" && resetsAll(run)) {
    return probe?.reachable ? "the cluster's API answers again" : nodesLeft(run, observation);
  }
  if (probe?.reachable === false) return "the cluster's API does not answer";
  return installs(run.lifecycle) ? nodesAmiss(run, observation) : nodesLeft(run, observation);
}

function nodesLeft({ hosts = [] }: LifecycleRun, { nodes = [] }: Observation): string | undefined {
  const removed = new Set(hosts);
  const left = nodes.flatMap(({ host }) => (host !== undefined && removed.has(host) ? host : []));
  return left.length > 0 ? `the cluster lists ${listed(left)} among its nodes` : undefined;
}

function nodesAmiss(run: LifecycleRun, { nodes, apiVersion, downAddons = [] }: Observation): string | undefined {
  const targets = targetsOf(run);
  const byHost = new Map(nodes?.map((node) => [node.host, node]));
  const amiss = [...(nodes ? targets : [])].flatMap(([host, { version: wanted }]) => {
    const node = byHost.get(host);
    if (!node) return `${host} is no node`;
    const running = plainVersion(node.version);
    if (wanted && running && compareVersions(running, wanted) !== 0) return `${host} runs ${running}`;
    return node.ready ? [] : `${host} is not Ready`;
  });
  const [served, leader] = [plainVersion(apiVersion), targets.get(layoutOf(run.inventory).controlPlanes[0] ?? "")];
  if (served && leader?.version && minorsAhead(served, leader.version) !== 0) amiss.push(`its API runs ${served}`);
  amiss.push(...downAddons.map((name) => `${name} has no pod available`));
  return amiss.length > 0 ? listed(amiss) : undefined;
}
