import type { AttemptStatus, Automation, Cluster, Host, Operation, StepStatus } from "../../client/index.ts";
import { describeKept } from "../../model/artifacts.ts";
import { nameChanges } from "../../model/changes.ts";
import { describeNodes, nodeStateOf } from "../../model/nodes.ts";
import { describePod } from "../../model/pod-summary.ts";
import { describeRequirements } from "../../platform/ansible/requirements.ts";
import { toYaml } from "../../platform/yaml/yaml-output.ts";
import { changeFields } from "../changes/display.ts";
import type { Context } from "../context.ts";
import type { AnyResource } from "../kinds.ts";
import { rolloutFields } from "../rollouts/display.ts";
import { firingRow, sourceRows } from "./automation.ts";
import { describePhase, elapsed, type Fields, formatFields, moment, pairs, signoffFields, table } from "./fields.ts";
import { HOST_HEADINGS, hostRow, hostSummary, taskLine } from "./hosts.ts";
import { notifierFields } from "./notifier.ts";
import { adviceOnReservation } from "./progress.ts";
import { describeActor, tokenFields } from "./rights.ts";

export async function describe(context: Context, resource: AnyResource): Promise<string> {
  const { name, namespace, labels, annotations, creationTimestamp, deletionTimestamp } = resource.metadata;
  const fields: Fields = {
    Name: name,
    Namespace: namespace,
    Labels: pairs(labels).join(", "),
    Annotations: pairs(annotations).join("\n"),
    Created: moment(creationTimestamp),
    Deleting: moment(deletionTimestamp),
    ...(await ownFieldsOf(context, resource)),
  };
  return formatFields(fields);
}

export async function describeHost(host: Host): Promise<string> {
  const { name, address, port, user, groups, status, check, checkTime, hostKey, node, variables } = host;
  return formatFields({
    Name: name,
    Address: address,
    Port: port,
    User: user,
    Groups: groups.map((group) => group.name).join(", "),
    Status: status,
    Node: node && [node.name, node.version, nodeStateOf(node), ...node.roles].join(", "),
    Checked: check && `${moment(checkTime)}, by ${check.operation}`,
    Message: [check?.message ?? [], check?.warnings ?? []].flat().join(" "),
    "Pinned key": hostKey?.keys.map(({ fingerprint }) => fingerprint).join(", "),
    "Presented key": check?.presentedKey?.fingerprint,
    Facts: await yamlOf(check?.facts),
    Variables: await yamlOf(variables),
  });
}

async function yamlOf(mapping: object = {}): Promise<string | undefined> {
  return Object.keys(mapping).length > 0 ? toYaml(mapping) : undefined;
}

async function ownFieldsOf(context: Context, resource: AnyResource): Promise<Fields> {
  if (resource.kind === "ClusterOperation")
    return { ...operationFields(context, resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "ClusterChange")
    return { ...changeFields(context, resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Rollout") return { ...rolloutFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Token") return tokenFields(resource);
  if (resource.kind === "Notifier") return { ...notifierFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Cluster")
    return { ...clusterFields(resource), ...factFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Automation") return { ...automationFields(resource), Spec: await toYaml(resource.spec) };
  if (resource.kind === "Manifest") return { Spec: await yamlOf(resource.spec), Status: await yamlOf(resource.status) };
  if (resource.kind === "LocalArtifactSet") return { Spec: await yamlOf(resource.spec) };
  if (resource.kind === "Secret") return { Type: resource.type, Keys: Object.keys(resource.data).join(", ") };
  return { Data: await yamlOf(resource.data), "Binary keys": Object.keys(resource.binaryData ?? {}).join(", ") };
}

/** Says what an operation kept, and how to get it. Returns "" if it kept nothing. */
export function artifactsLine({ suggest }: Context, { metadata: { name, namespace }, status }: Operation): string {
  const kept = describeKept(status, status.attempts);
  return kept && `${kept}. To download: ${suggest(["artifacts", name, "--dir", name], namespace)}`;
}

function operationFields(context: Context, operation: Operation): Fields {
  const { spec, status } = operation;
  return {
    Cluster: spec.cluster,
    "Submitted by": describeActor(status.submittedBy),
    Phase: status.phase,
    Reason: status.reason,
    Message: status.message,
    Next: adviceOnReservation(context, operation),
    Attempt: status.attempt,
    "Place in line": status.queuePosition,
    Task: taskLine(status),
    "Last output": moment(status.progress?.lastOutputTime),
    Started: moment(status.startTime),
    Ended: moment(status.endTime),
    Image: status.image,
    Job: status.jobRef && `${status.jobRef.namespace}/${status.jobRef.name}`,
    Digest: status.digest,
    "Inventory commit": status.inventoryCommit,
    ...signoffFields(status),
    "Changed since": nameChanges(status.changes).join(", "),
    "Superseded by": status.supersededBy,
    Steps: table(["STAGE", "PHASE", "EXIT", "DURATION", "ACTION"], status.steps.map(stepRow)),
    Artifacts: artifactsLine(context, operation),
    Requirements: describeRequirements(status.steps.flatMap(({ requirements = [] }) => requirements)),
    "Limited to": status.limits && "the hosts that an earlier attempt did not finish",
    "Hosts in all": hostSummary(status),
    Hosts: table(HOST_HEADINGS, (status.hosts ?? []).map(hostRow)),
    "Slowest tasks": table(
      ["SECONDS", "TASK"],
      (status.slowestTasks ?? []).map(({ seconds, task }) => [seconds.toFixed(1), task]),
    ),
    "Earlier attempts": table(["ATTEMPT", "PHASE", "REASON", "DURATION", "MESSAGE"], status.attempts.map(attemptRow)),
  };
}

function clusterFields({ spec, status }: Cluster): Fields {
  const { latestOperation, lastSuccess, follow } = status;
  return {
    Phase: status.phase,
    Running: status.running.join(", "),
    Queued: status.queued,
    Change: status.change,
    "Window opens": status.windowOpensAt,
    Following: follow && describePhase(follow),
    Pod: describePod(spec.pod),
    Operations: status.operations,
    Latest: latestOperation && `${latestOperation.name} (${latestOperation.phase})`,
    "Last success": lastSuccess && `${lastSuccess.name}, ${moment(lastSuccess.endTime)}`,
  };
}

function factFields({ status }: Cluster): Fields {
  const { version, reachable, probe, nodes, conditions, kubeconfig, credentials, precheck } = status;
  const expiries = Object.entries(probe?.certificates ?? {}).map(([name, time]) => {
    const days = Math.floor((Date.parse(time) - Date.now()) / 86_400_000);
    return [name, time, days < 0 ? "EXPIRED" : String(days)];
  });
  return {
    Version: version,
    Reachable: probe && `${reachable ? "yes" : "no"}, as of ${moment(probe.time)}`,
    Cause: probe?.message,
    Certificates: table(["OF", "EXPIRES", "DAYS LEFT"], expiries),
    Nodes: nodes && describeNodes(nodes),
    Conditions: conditionTable(conditions),
    "Inventory commit": status.inventoryGit?.commit,
    Kubeconfig: kubeconfig && `${kubeconfig.server}, from ${kubeconfig.operation}`,
    Credentials: credentials?.files.join(", "),
    Precheck:
      precheck &&
      `${precheck.failed} failed and ${precheck.warned} warned of ${precheck.hosts}, in ${precheck.operation}`,
  };
}

function automationFields(automation: Automation): Fields {
  const { owner, recentFirings } = automation.status;
  return {
    Owner: owner.token ? `${owner.user}, with the token ${owner.token}` : owner.user,
    Conditions: conditionTable(automation.status.conditions),
    "Event sources": table(["NAME", "PATH OR NEXT", "STOPPED"], sourceRows(automation)),
    Firings: table(["TIME", "SOURCE", "TEMPLATE", "OUTCOME", "OPERATION", "MESSAGE"], recentFirings.map(firingRow)),
  };
}

function conditionTable(conditions: (Cluster | Automation)["status"]["conditions"]): string {
  const rows = conditions.map(({ type, status, reason, message }) => [type, status, reason, message]);
  return table(["TYPE", "STATUS", "REASON", "MESSAGE"], rows);
}

function stepRow({ stage, phase, fromAttempt, exitCode, startTime, endTime, action, commit }: StepStatus): string[] {
  const outcome = fromAttempt ? `${phase} (attempt ${fromAttempt})` : phase;
  const duration = endTime || phase === "Running" ? elapsed(startTime, endTime) : "-";
  return [stage, outcome, String(exitCode ?? "-"), duration, commit ? `${action} at ${commit.slice(0, 12)}` : action];
}

function attemptRow({ attempt, phase, reason = "-", startTime, endTime, message = "" }: AttemptStatus): string[] {
  return [String(attempt), phase, reason, elapsed(startTime, endTime), message];
}
