import type { AttemptStatus, Cluster, Operation, StepStatus } from "../../client/index.ts";
import type { AnyResource } from "../kinds.ts";
import { toYaml } from "./data.ts";
import { Table } from "./table.ts";
import { indent } from "./terminal.ts";
import { elapsed } from "./time.ts";

/** A field with no value is left out, and one of several lines becomes a section. */
type Fields = Record<string, string | number | undefined>;

export async function describe(resource: AnyResource): Promise<string> {
  const { name, namespace, labels, annotations, creationTimestamp, deletionTimestamp } = resource.metadata;
  const fields: Fields = {
    Name: name,
    Namespace: namespace,
    Labels: pairs(labels).join(", "),
    Annotations: pairs(annotations).join("\n"),
    Created: moment(creationTimestamp),
    Deleting: moment(deletionTimestamp),
    ...(await ownFieldsOf(resource)),
  };
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");
  const lines = present.map(([label, value]) =>
    String(value).includes("\n") ? `${label}:\n${indent(String(value))}` : `${`${label}:`.padEnd(14)} ${value}`,
  );
  return lines.join("\n");
}

async function ownFieldsOf(resource: AnyResource): Promise<Fields> {
  if (resource.kind === "ClusterOperation") return { ...operationFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Cluster") return { ...clusterFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Secret") return { Type: resource.type, Keys: Object.keys(resource.data).join(", ") };
  return { Data: await toYaml(resource.data), "Binary keys": Object.keys(resource.binaryData ?? {}).join(", ") };
}

function operationFields({ spec, status }: Operation): Fields {
  return {
    Cluster: spec.cluster,
    Phase: status.phase,
    Reason: status.reason,
    Message: status.message,
    Attempt: status.attempt,
    "Place in line": status.queuePosition,
    Task: status.progress?.task,
    "Last output": moment(status.progress?.lastOutputTime),
    Started: moment(status.startTime),
    Ended: moment(status.endTime),
    Image: status.image,
    Job: status.jobRef && `${status.jobRef.namespace}/${status.jobRef.name}`,
    Digest: status.digest,
    "Changed since": status.changes.join(", "),
    Steps: table(["STAGE", "PHASE", "EXIT", "DURATION", "ACTION"], status.steps.map(stepRow)),
    "Earlier attempts": table(["ATTEMPT", "PHASE", "REASON", "DURATION", "MESSAGE"], status.attempts.map(attemptRow)),
  };
}

function clusterFields({ status }: Cluster): Fields {
  const { latestOperation, lastSuccess } = status;
  return {
    Phase: status.phase,
    Running: status.running.join(", "),
    Queued: status.queued,
    Operations: status.operations,
    Latest: latestOperation && `${latestOperation.name} (${latestOperation.phase})`,
    "Last success": lastSuccess && `${lastSuccess.name}, ${moment(lastSuccess.endTime)}`,
  };
}

function stepRow({ stage, phase, fromAttempt, exitCode, startTime, endTime, action }: StepStatus): string[] {
  const outcome = fromAttempt ? `${phase} (attempt ${fromAttempt})` : phase;
  const duration = endTime || phase === "Running" ? elapsed(startTime, endTime) : "-";
  return [stage, outcome, String(exitCode ?? "-"), duration, action];
}

function attemptRow({ attempt, phase, reason = "-", startTime, endTime, message = "" }: AttemptStatus): string[] {
  return [String(attempt), phase, reason, elapsed(startTime, endTime), message];
}

function table(headings: string[], rows: string[][]): string {
  return rows.length > 0 ? new Table().format([headings, ...rows]) : "";
}

function pairs(record: Record<string, string> = {}): string[] {
  return Object.entries(record).map(([key, value]) => `${key}=${value}`);
}

function moment(time: string | undefined): string | undefined {
  return time && `${time} (${elapsed(time)} ago)`;
}
