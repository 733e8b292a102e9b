import type { Rollout, RolloutCluster, RolloutCounts, RolloutPlan } from "../../client/index.ts";
import { appendTo } from "../../model/json.ts";
import { abbreviate, listed } from "../../model/text.ts";
import { lengthOf } from "../../model/time.ts";
import { inFlags } from "../output/errors.ts";
import { describePhase, type Fields, moment, signoffFields, table } from "../output/fields.ts";
import { describeFinding } from "../output/plan.ts";
import { describeActor } from "../output/rights.ts";
import { indent } from "../output/terminal.ts";

const BAR_WIDTH = 24;
const MOST_ACTIVE = 10;

export function describeCounts({ total, ...counts }: RolloutCounts): string {
  const parts = (["succeeded", "failed", "running", "pending", "skipped", "cancelled"] as const).flatMap((name) =>
    counts[name] > 0 ? `${counts[name]} ${name}` : [],
  );
  return `${parts.join(", ")} of ${total}`;
}

function barOf({ total, succeeded, failed, running }: RolloutCounts): string {
  const widthOf = (count: number): number => Math.ceil((count * BAR_WIDTH) / Math.max(1, total));
  const bar = "#".repeat(widthOf(succeeded)).padEnd(widthOf(succeeded + failed), "x");
  return `[${bar.padEnd(widthOf(succeeded + failed + running), ">").padEnd(BAR_WIDTH, ".")}]`;
}

export function describeCluster(cluster: RolloutCluster): string {
  return `${cluster.name}: ${describePhase(cluster)}`;
}

export function failureLines({ status }: Rollout): string[] {
  return status.failures.map(({ reason, message, clusters }) => `${reason} on ${listed(clusters)}\n${indent(message)}`);
}

function timeLeft({ status: { phase, estimatedSecondsLeft } }: Rollout): string | undefined {
  return phase !== "Running" || estimatedSecondsLeft === undefined
    ? undefined
    : `about ${lengthOf(estimatedSecondsLeft)}`;
}

/** The progress display that a terminal redraws at each change. */
export function boardOf(rollout: Rollout): string[] {
  const { wave, waves, counts, clusters } = rollout.status;
  const active = clusters.filter(({ phase }) => ["Queued", "Running", "Lost"].includes(phase));
  const first = Math.max(0, Math.min(wave - 3, waves.length - 6));
  const left = timeLeft(rollout);
  return [
    `${rollout.metadata.name}: ${describePhase(rollout.status)}`,
    ...waves
      .slice(first, first + 6)
      .map((each, index) => `  wave ${first + index + 1} ${barOf(each)} ${describeCounts(each)}`),
    ...active.slice(0, MOST_ACTIVE).map((cluster) => `    ${describeCluster(cluster)}`),
    ...(active.length > MOST_ACTIVE ? [`    and ${active.length - MOST_ACTIVE} more`] : []),
    `  ${describeCounts(counts)}${left ? `; ${left} left` : ""}`,
  ];
}

export function rolloutFields(rollout: Rollout): Fields {
  const { status } = rollout;
  const work = rollout.spec.change ? ["CHANGE", "PLAN"] : ["OPERATION"];
  const rows = status.clusters.map(
    ({ name, wave = "-", phase, operation = "-", change = "-", summary = "-", reason = "-" }) => [
      name,
      `${wave}`,
      phase,
      reason,
      ...(rollout.spec.change ? [change, summary] : [operation]),
    ],
  );
  return {
    Phase: status.phase,
    Reason: status.reason,
    Message: status.message,
    "Submitted by": describeActor(status.submittedBy),
    Digest: status.digest,
    ...signoffFields(status),
    Wave: `${Math.min(status.wave, status.waves.length)} of ${status.waves.length}`,
    Progress: describeCounts(status.counts),
    "Time left": timeLeft(rollout),
    Ended: moment(status.endTime),
    Failures: failureLines(rollout).join("\n"),
    Clusters: table(["CLUSTER", "WAVE", "PHASE", "REASON", ...work], rows),
  };
}

function actionOf({ operation, change }: Rollout["spec"]): string {
  if (!operation) return change?.kubeVersion ? `change to ${change.kubeVersion}` : "change";
  return operation.action ?? operation.actionType;
}

export function rolloutCells({ spec, status }: Rollout): Record<string, string> {
  const { total, succeeded, skipped, failed } = status.counts;
  return {
    PHASE: status.phase,
    REASON: status.reason ?? "-",
    WAVE: `${Math.min(status.wave, status.waves.length)}/${status.waves.length}`,
    DONE: `${succeeded + skipped}/${total}`,
    FAILED: String(failed),
    ACTION: abbreviate(actionOf(spec), 32),
  };
}

/** Clusters whose changes have the same stages share a line. */
function changeLines(clusters: RolloutPlan["clusters"]): string[] {
  const groups = new Map<string, string[]>();
  for (const { name, summary, isProvisional } of clusters) {
    const text = `${summary}${isProvisional ? " (provisional until its preflight)" : ""}`;
    if (summary) appendTo(groups, text, name);
  }
  return [...groups].map(([text, names]) => indent(`${listed(names)}: ${text}`));
}

/** Describes a plan. A finding that several clusters share is printed once. */
export function describeRolloutPlan({ digest, commands, waves, clusters }: RolloutPlan): string {
  const named = (isWanted: (cluster: RolloutPlan["clusters"][number]) => boolean): string[] =>
    clusters.filter(isWanted).map(({ name }) => name);
  const [skipped, guarded] = [named(({ outcome }) => outcome === "unchanged"), named((each) => each.needsApproval)];
  const remarks = new Map<string, string[]>();
  for (const { name, errors, findings, warnings } of clusters) {
    const texts = [
      ...errors.map((fault) => `${fault.path}: ${inFlags(fault)}`),
      ...findings.map(describeFinding),
      ...warnings,
    ];
    for (const text of texts) appendTo(remarks, text, name);
  }
  const changes = changeLines(clusters);
  const lines = [
    ...waves.map((wave, index) => `Wave ${index + 1} (${wave.clusters.length}): ${listed(wave.clusters)}`),
    skipped.length > 0 && `Unchanged, so skipped (${skipped.length}): ${listed(skipped)}`,
    guarded.length > 0 && `Need approval (${guarded.length}): ${listed(guarded)}`,
    changes.length > 0 && `Changes:\n${changes.join("\n")}`,
    commands.length > 0 && `Steps:\n${commands.map((command, index) => indent(`${index + 1}. ${command}`)).join("\n")}`,
    ...[...remarks].map(([text, names]) => `On ${listed(names)}:\n${indent(text)}`),
    `Digest: ${digest}`,
  ];
  return indent(lines.filter(Boolean).join("\n"));
}
