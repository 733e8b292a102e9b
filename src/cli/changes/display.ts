import type { ChangePlan, ClusterChange } from "../../client/index.ts";
import type { Context } from "../context.ts";
import { inFlags } from "../output/errors.ts";
import { describePhase, type Fields, moment, signoffFields } from "../output/fields.ts";
import { blockingCodes, describeFinding } from "../output/plan.ts";
import { describeActor } from "../output/rights.ts";
import { indent } from "../output/terminal.ts";
import { currentOf, listStages, listTitles, numbered } from "./stages.ts";

type Suggesting = Pick<Context, "suggest">;
type Status = ClusterChange["status"];

const PROVISIONAL =
  "The plan is provisional: the cluster or its installer has not been seen yet. The preflight plans the rest again.";

function section(heading: string, text: string): string {
  return text && `${heading}:\n${indent(text)}`;
}

function linesOf(lines: (string | false | undefined)[]): string {
  return lines.filter(Boolean).join("\n");
}

/** Says what cannot be undone, such as "It removes node4.", or returns "". */
function lossesIn({ stages }: Pick<ChangePlan, "stages">): string {
  const removed = new Set(stages.flatMap(({ type, hosts }) => (type === "RemoveNodes" ? hosts : [])));
  return linesOf([
    removed.size > 0 && `It removes ${[...removed].join(", ")} from the cluster.`,
    stages.some(({ type }) => type === "Restore") &&
      "It restores etcd, so the cluster loses all that was written since the snapshot.",
  ]);
}

export function describeChangePlan(plan: ChangePlan): string {
  const { cluster, outcome, kubeVersion, stages, findings, errors, warnings } = plan;
  const hasImages = stages.some(({ image }) => image);
  const lines = [
    `Cluster: ${cluster}`,
    kubeVersion && `${stages.length > 0 ? "Ends at" : "Version"}: ${kubeVersion}`,
    outcome === "unchanged" && "Nothing would run: the cluster is as its definition says.",
    stages.length > 0 && `Installer: the cluster's${hasImages ? ", unless a stage names another" : ""}`,
    section(`Stages (${stages.length})`, listStages(numbered(stages))),
    section("Findings", findings.map(describeFinding).join("\n")),
    section("Errors", errors.map((fault) => `${fault.path}: ${inFlags(fault)}`).join("\n")),
    ...warnings,
    errors.length === 0 && plan.isProvisional && PROVISIONAL,
    lossesIn(plan),
    plan.needsApproval && "It needs another person's approval, for which it waits after the preflight.",
    errors.length === 0 && stages.length > 0 && `Digest: ${plan.digest}`,
  ];
  return indent(linesOf(lines));
}

export function headlineOf({ metadata, status }: ClusterChange): string {
  return `${metadata.name}: ${describePhase(status)}`;
}

/** Says where a change that has halted, or was cancelled, has left its cluster. */
export function describeProgress({ stages, cordoned = [], editsNeeded = [], findings }: Status): string {
  const work = numbered(stages).filter(({ type }) => type !== "Preflight");
  const current = currentOf(stages);
  const [done, left] = [
    work.filter(({ phase, isApplied }) => phase === "Succeeded" || isApplied),
    work.filter(({ number, isApplied }) => number > current && !isApplied),
  ];
  return linesOf([
    section("Done", listTitles(done)) || "Done: nothing",
    section("Not done", listTitles(left)),
    cordoned.length > 0 && `Cordoned by it, and perhaps still so: ${cordoned.join(", ")}`,
    section("Edits needed", editsNeeded.join("\n")),
    section("Findings", findings.map(describeFinding).join("\n")),
  ]);
}

/** Returns what a person can type to make the change go on, or "" if it needs nobody. */
export function nextStepOf({ suggest }: Suggesting, { metadata: { name, namespace }, status }: ClusterChange): string {
  const { phase, reason, operation = "" } = status;
  const command = (...words: string[]): string => suggest(words, namespace);
  if (phase === "Halted") {
    const own = (verb: string, ...flags: string[]): string => command("change", verb, name, ...flags);
    const codes = blockingCodes(status.findings).join();
    return linesOf([
      reason === "PlanChanged"
        ? `To go on with this plan: ${own("resume", "--wait")}`
        : `Once it is fixed: ${own("retry", "--wait")}`,
      codes && `To go ahead anyway: ${own("retry", "--acknowledge", codes, "--wait")}`,
      `To give it up: ${own("cancel")}`,
    ]);
  }
  if (phase === "Paused") return `It waits for: ${command("change", "resume", name)}`;
  if (phase === "Cancelled" && operation) return `Its operation has not ended yet: ${command("wait", operation)}`;
  if (phase !== "Running") return "";
  if (reason === "AwaitingApproval") return `It waits for: ${command("approve", `change/${name}`)}`;
  if (reason === "OutsideMaintenanceWindow")
    return `To go on now, an admin can run: ${command("override-window", `change/${name}`, "--comment", "WHY")}`;
  return reason === "OperationLost"
    ? `Once you know that it has stopped, say how it ended: ${command("resolve", operation, "--outcome", "Failed")} (or Succeeded)`
    : "";
}

export function listProgress({ stages }: Status): string {
  return listStages(numbered(stages), { showsProgress: true });
}

export function changeFields(context: Suggesting, change: ClusterChange): Fields {
  const { spec, status } = change;
  const isAhead = status.endTime === undefined;
  return {
    Cluster: spec.cluster,
    Phase: status.phase,
    Reason: status.reason,
    Message: status.message,
    "Submitted by": describeActor(status.submittedBy),
    "Roll-out": status.rollout,
    Digest: status.digest,
    ...signoffFields(status),
    "Ends at": status.kubeVersion,
    Operation: status.operation,
    Cordoned: status.cordoned?.join(", "),
    "Edits needed": status.editsNeeded?.join("\n"),
    Ended: moment(status.endTime),
    Stages: listProgress(status),
    Findings: status.findings.map(describeFinding).join("\n"),
    Note: isAhead ? linesOf([status.isProvisional && PROVISIONAL, lossesIn(status)]) : undefined,
    Next: nextStepOf(context, change),
  };
}

export function changeCells({ spec, status }: ClusterChange): Record<string, string> {
  const { phase, reason = "-", kubeVersion = "-", stages, endTime } = status;
  const current = currentOf(stages);
  return {
    CLUSTER: spec.cluster,
    PHASE: phase,
    REASON: reason,
    VERSION: kubeVersion,
    DONE: `${current}/${stages.length}`,
    STAGE: (!endTime && stages[current]?.type) || "-",
  };
}
