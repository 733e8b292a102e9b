import type { Automation, Client, Cluster, ClusterChange, Operation, Resource, Rollout } from "../../client/index.ts";
import type { ResourceId } from "../../model/envelope.ts";
import { degradationOf, holdOf } from "../automations/state.ts";
import { awaitsApproval } from "../changes/state.ts";

export interface Fleet {
  clusters: Cluster[];
  running: Operation[];
  /** Operations that are lost, outdated, or waiting for a person. */
  stalled: Operation[];
  recent: Operation[];
  /** Those that are unfinished. */
  changes: ClusterChange[];
  rollouts: Rollout[];
  /** Held after a restore, or degraded. */
  automations: Automation[];
  resourceVersion: string;
  time: number;
}

/** What changes phase between two list calls appears in both. */
function distinct<Item extends Resource>(items: Item[]): Item[] {
  return [...new Map(items.map((item) => [item.metadata.uid, item])).values()];
}

export async function loadFleet(
  { automations, changes, clusters, operations, rollouts }: Client,
  signal: AbortSignal,
): Promise<Fleet> {
  const each = async <Item>(
    collection: { list: (options: object) => Promise<{ items: Item[] }> },
    ...selectors: string[]
  ): Promise<Item[]> =>
    (await Promise.all(selectors.map((fieldSelector) => collection.list({ fieldSelector, signal })))).flatMap(
      ({ items }) => items,
    );
  const { items: recent, resourceVersion } = await operations.list({ signal });
  const [all, running, stalled, unfinished, waves, troubled] = await Promise.all([
    clusters.listAll({ signal }),
    each(operations, "phase=Running", "phase=Starting", "phase=Stopping"),
    each(
      operations,
      "phase=Lost",
      "phase=Queued,reason in (AwaitingApproval,Restored)",
      "phase=Failed,reason=Outdated",
    ),
    each(changes, "phase=Halted", "phase=Running", "phase=Paused"),
    each(rollouts, "phase=Halted", "phase=Running", "phase=Paused"),
    each(automations, "reason=Restored", "degraded=True,reason notin (Restored,Paused)"),
  ]);
  return {
    clusters: all,
    running: distinct(running),
    stalled,
    recent,
    changes: distinct(unfinished),
    rollouts: waves,
    automations: troubled,
    resourceVersion,
    time: Date.now(),
  };
}

export interface Need {
  word: string;
  tone: "bad" | "warn";
  plural: "operations" | "clusters" | "changes" | "rollouts" | "automations";
  id: ResourceId;
  cluster?: string;
  message: string;
  time?: string;
}

const EXPIRY_NOTICE_MS = 30 * 86_400_000;

function expiresSoon({ status: { certificateExpiry } }: Cluster, now: number): boolean {
  return certificateExpiry !== undefined && Date.parse(certificateExpiry) - now < EXPIRY_NOTICE_MS;
}

function needsOf(cluster: Cluster, recent: Operation[], now: number): Need[] {
  const { metadata, status } = cluster;
  const { latestOperation: latest, certificateExpiry = "" } = status;
  const own = { plural: "clusters", id: metadata } as const;
  const needs: Need[] = [];
  if (latest?.phase === "Failed" && latest.reason !== "Outdated") {
    const id = { namespace: metadata.namespace, name: latest.name };
    const known = recent.find(({ metadata: { namespace, name } }) => namespace === id.namespace && name === id.name);
    needs.push({
      word: "Failed",
      tone: "bad",
      plural: "operations",
      id,
      cluster: metadata.name,
      message: known?.status.message ?? latest.reason ?? "",
      time: latest.endTime,
    });
  }
  if (status.reachable === false)
    needs.push({ ...own, word: "Unreachable", tone: "bad", message: status.probe?.message ?? "" });
  const illness = status.conditions.find((condition) => condition.type === "Healthy" && condition.status === "False");
  if (illness)
    needs.push({ ...own, word: "Unhealthy", tone: "bad", message: illness.message, time: illness.lastTransitionTime });
  if (expiresSoon(cluster, now)) {
    const hasExpired = Date.parse(certificateExpiry) < now;
    const message = `A certificate ${hasExpired ? "expired" : "expires"} on ${certificateExpiry.slice(0, 10)}. Run renew-certs.yml.`;
    needs.push({ ...own, word: "Certificate", tone: hasExpired ? "bad" : "warn", message, time: certificateExpiry });
  }
  return needs;
}

function needsOfFollower({ metadata: id, status: { follow } }: Cluster): Need[] {
  if (follow?.phase !== "Stopped" && follow?.phase !== "Blocked") return [];
  return [{ word: "Not following", tone: "warn", plural: "clusters", id, message: follow.message ?? "" }];
}

function needsOfAutomation(automation: Automation): Need[] {
  const hold = holdOf(automation);
  const condition = hold ?? degradationOf(automation);
  if (!condition) return [];
  const { message, lastTransitionTime: time } = condition;
  const own = { plural: "automations", id: automation.metadata, message, time } as const;
  return [hold ? { ...own, word: "Restored", tone: "warn" } : { ...own, word: "Degraded", tone: "bad" }];
}

function needsOfChange({ metadata: id, spec: { cluster }, status }: ClusterChange): Need[] {
  const { phase, reason, message = "", stages } = status;
  const own = {
    plural: "changes",
    id,
    cluster,
    message,
    time: stages.findLast(({ endTime }) => endTime)?.endTime,
  } as const;
  if (phase === "Halted") return [{ ...own, word: phase, tone: "bad" }];
  if (awaitsApproval(status)) return [{ ...own, word: "Awaits approval", tone: "warn" }];
  return reason === "Restored" ? [{ ...own, word: reason, tone: "warn" }] : [];
}

/** A change is retried and approved as a whole, so its operations are not listed for that. */
function isCoveredBy(changes: ClusterChange[], { plural, id, word }: Need): boolean {
  const isOwn = ({ metadata, status }: ClusterChange): boolean =>
    metadata.namespace === id.namespace && status.stages.some(({ operations }) => operations.includes(id.name));
  return plural === "operations" && (word === "Failed" || word === "Awaits approval") && changes.some(isOwn);
}

/** The worst first. A failure counts until something later has been submitted to its cluster. */
export function whatNeedsAPerson(fleet: Fleet): Need[] {
  const { clusters, stalled, recent, changes, rollouts, automations, time: now } = fleet;
  const needs: Need[] = [
    ...stalled.map(({ metadata: id, spec, status: { phase, reason, message = "", queueTime } }): Need => {
      const word = phase === "Lost" ? phase : reason === "AwaitingApproval" ? "Awaits approval" : (reason ?? phase);
      return {
        word,
        tone: phase === "Lost" ? "bad" : "warn",
        plural: "operations",
        id,
        cluster: spec.cluster,
        message,
        time: queueTime,
      };
    }),
    ...rollouts.flatMap(({ metadata: id, status: { phase, reason, message = "" } }): Need[] => {
      if (phase === "Halted") return [{ word: phase, tone: "bad", plural: "rollouts", id, message }];
      return reason === "Restored" ? [{ word: reason, tone: "warn", plural: "rollouts", id, message }] : [];
    }),
    ...changes.flatMap(needsOfChange),
    ...automations.flatMap(needsOfAutomation),
    ...clusters.flatMap(needsOfFollower),
    ...clusters.flatMap((cluster) => needsOf(cluster, recent, now)),
  ];
  return needs.filter((need) => !isCoveredBy(changes, need)).sort((a, b) => a.tone.localeCompare(b.tone));
}
