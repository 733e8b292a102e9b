import { type Caller, hasGrant } from "../../access/rights.ts";
import { blocks } from "../../model/findings.ts";
import { canonicalJson, type JsonObject } from "../../model/json.ts";
import { type Fault, invalid } from "../../model/problem.ts";
import { joinWords, splitWords } from "../../model/shell-words.ts";
import { abbreviate } from "../../model/text.ts";
import { argumentsMasking } from "../../platform/secrets/mask-arguments.ts";
import type { Transaction } from "../../store/transaction.ts";
import type { Engine } from "../engine.ts";
import { lastSuccessIn, readLane, readLaneState, type Success } from "../lanes/lane.ts";
import { diffSinceSuccess } from "../lanes/last-inputs.ts";
import { changesBetween, installerVersionOf } from "../planning/inputs.ts";
import { type Plan, plan } from "../planning/plan.ts";
import { clusterOf, isFinished, operations } from "../record/record.ts";
import { type Hook, type OperationSpec, stepsOf } from "../record/spec.ts";
import type { OperationRecord } from "../record/state.ts";
import type { DryRun } from "../record/status.ts";
import { isDestructive, typeOf } from "../steps/catalog.ts";
import { conflicts } from "../steps/scope.ts";
import type { Submission, Submitted } from "./submission.ts";
import { submitWithin } from "./submit.ts";

export function dryRun(engine: Engine, submission: Submission): Promise<DryRun> {
  return rehearse(engine, async (tx) =>
    describeSubmission(engine, tx, submission, await submitWithin(engine, tx, { ...submission, dryRun: true })),
  );
}

/** Does all that a real request does, in a transaction that is thrown away. */
export function rehearse<Result>({ store }: Engine, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
  return store.transact(() => work(store.view()));
}

/** Shows what a submission did within a transaction that will not be committed. */
export async function describeSubmission(
  engine: Engine,
  tx: Transaction,
  { request, caller }: Pick<Submission, "request" | "caller">,
  { head, outcome, warnings, plan: made }: Submitted,
): Promise<DryRun> {
  const { namespace } = request;
  const isNameTaken = hasTakenName(request, outcome);
  if (head.state.isHistory) return { ...describeHistory({ head, outcome, warnings }), isNameTaken };
  const spec = made || head.state.pruned ? request.spec : await tx.readBody(operations, head.metadata);
  const planned = made ?? (await plan(engine, tx, namespace, spec));
  const lastSuccess = lastSuccessIn(await readLaneState(tx, clusterOf(head)), planned.scope);
  const reach = planned.review.steps.map(({ hosts }) => hosts);
  const isNew = outcome === "created";
  // Only a new operation gets findings: a repeat does not run, and would be flagged for its own earlier effects.
  const findings = isNew ? planned.review.findings : [];
  const reached = new Set(reach.flatMap((hosts) => hosts ?? []));
  const context = { store: engine.store, tx, cluster: clusterOf(head) };
  const previews = isNew ? await previewSteps(engine, tx, { head, plan: planned, caller }) : undefined;
  return {
    kind: "Plan",
    name: (isNew ? request : head).metadata.name,
    cluster: head.state.cluster,
    outcome: findings.some(blocks) ? "blocked" : outcome,
    isNameTaken,
    digest: planned.digest,
    inventoryCommit: planned.inventoryCommit,
    image: planned.runsOn.image,
    pod: planned.pod.shown,
    commands: planned.steps.map((step) => step.command),
    steps: planned.steps.map(({ stage, actionType, title, command, shown }, index) => ({
      stage,
      actionType,
      action: title,
      command,
      hosts: reach[index],
      ...shown,
      ...planned.review.steps[index]?.shown,
      ...previews?.shown[index],
    })),
    artifacts: planned.shownArtifacts,
    hosts: reach.some(Boolean) ? planned.hosts.filter((host) => reached.has(host)) : planned.hosts,
    isDestructive: isDestructive(engine.actions, spec),
    findings,
    warnings: [...new Set([...warnings, ...planned.warnings, ...(previews?.warnings ?? [])])],
    lastSuccess: lastSuccess?.name,
    ...(lastSuccess ? await changesSince(engine, tx, lastSuccess, { namespace, spec, planned }) : { changes: [] }),
    diff:
      planned.scope === "cluster"
        ? await diffSinceSuccess(context, planned, (part) => hasGrant(caller, part, namespace))
        : [],
  };
}

function hasTakenName({ metadata }: Submission["request"], outcome: Submitted["outcome"]): true | undefined {
  return (outcome === "unchanged" && metadata.name !== undefined) || undefined;
}

function describeHistory({ head: { metadata, state }, outcome, warnings }: Omit<Submitted, "shown">): DryRun {
  const nothing = { commands: [], steps: [], hosts: [], findings: [], changes: [], diff: [] };
  const { digest } = state.attempt.frozen;
  return { kind: "Plan", name: metadata.name, cluster: state.cluster, outcome, digest, warnings, ...nothing };
}

interface Previews {
  /** Extra dry-run fields, by step. */
  shown: (JsonObject | undefined)[];
  warnings: string[];
}

/** The part of a dry run that asks the cluster. Throws a 422 for what is sure to fail. */
async function previewSteps(
  engine: Engine,
  tx: Transaction,
  { head, plan, caller }: { head: OperationRecord; plan: Plan; caller: Caller },
): Promise<Previews> {
  const previews: Previews = { shown: [], warnings: [] };
  if (!plan.steps.some((step) => step.preview)) return previews;
  const faults: Fault[] = [];
  let isNext = !(await waitsForAnother(engine, tx, head));
  for (const step of plan.steps) {
    const { grant } = typeOf(engine.actions, step);
    const conceals = grant !== undefined && !hasGrant(caller, grant, head.metadata.namespace);
    const found = await step.preview?.({ isNext, conceals });
    previews.shown.push(found?.shown);
    previews.warnings.push(...(found?.warnings ?? []));
    faults.push(...(found?.faults ?? []).map(({ field, ...fault }) => ({ path: `${step.path}.${field}`, ...fault })));
    isNext &&= step.isReadOnly;
  }
  if (faults.length > 0) throw invalid(faults);
  return previews;
}

async function waitsForAnother({ store }: Engine, tx: Transaction, head: OperationRecord): Promise<boolean> {
  const { namespace } = head.metadata;
  const { scope, dependencies } = head.state;
  const before = await Promise.all(dependencies.map(({ name }) => tx.read(operations, { namespace, name })));
  if (before.some((record) => record && !isFinished(record))) return true;
  const lane = await store.heads(operations, await readLane(store, clusterOf(head)));
  return lane.some(({ state }) => conflicts(state.scope, scope));
}

/** How a plan differs from the cluster's last success: in what it would run, and in its inputs. */
async function changesSince(
  engine: Engine,
  tx: Transaction,
  success: Success,
  { namespace, spec, planned }: { namespace: string; spec: OperationSpec; planned: Plan },
): Promise<Pick<DryRun, "changes" | "lastAction">> {
  // An installer's version is that of what the named playbooks use, so it compares only for the same playbooks.
  const inputsWith = (installer: string | undefined): string[] =>
    changesBetween(success.inputs, { ...planned.inputs, installer });
  const id = { namespace, name: success.name };
  const state = (await tx.read(operations, id))?.state;
  // The operation may have been deleted, and its name reused.
  const isKept = state && !state.pruned && state.attempt.phase === "Succeeded" && state.cluster === spec.cluster;
  if (!isKept) {
    const inputs = inputsWith((success.digest === planned.digest ? planned : success).inputs.installer);
    return { changes: [...withoutRecord(success, planned, inputs), ...inputs], lastAction: success.action };
  }
  const [then, shown] = await Promise.all([tx.readBody(operations, id), tx.readShown(operations, id)]);
  const inputs = inputsWith(await installerVersionOf(engine, tx, then));
  const action = state.attempt.steps.find(({ stage }) => stage === "main")?.action;
  const lastAction = abbreviate(
    `${action} ${joinWords(splitWords(argumentsMasking.conceal(shown.extraArgs ?? [])))}`,
    200,
  );
  const [before, after] = [partsOf(then), partsOf(spec)];
  const work = Object.keys(after).filter((part) => canonicalJson(before[part]) !== canonicalJson(after[part]));
  // The same branch or version range can resolve differently later.
  const isSameSpec = work.length === 0 && canonicalJson(then.vars ?? {}) === canonicalJson(spec.vars ?? {});
  const hasMoved = isSameSpec && inputs.length === 0 && state.attempt.frozen.digest !== planned.digest;
  return { changes: [...work, ...(hasMoved ? ["spec"] : []), ...inputs], lastAction };
}

/** Compares with a pruned or deleted success, of which only the title and the digest remain. */
function withoutRecord({ action, digest }: Success, planned: Plan, inputs: string[]): string[] {
  if (action !== undefined && action !== planned.steps.find(({ stage }) => stage === "main")?.title) return ["action"];
  return inputs.length === 0 && digest !== planned.digest ? ["spec"] : [];
}

function partsOf(spec: OperationSpec): Record<string, unknown> {
  const split = ({ actionType, action, actionSource = "builtin", extraArgs, ...options }: Hook): object => ({
    action: [actionType, action, actionSource],
    arguments: splitWords(extraArgs),
    options: { ...options, rerunOnRetry: undefined },
  });
  const steps = stepsOf(spec).map(({ stage, action }) => ({ stage, ...split(action) }));
  const { stage: _stage, ...main } = steps.find(({ stage }) => stage === "main") ?? {};
  return { ...main, otherSteps: steps.filter(({ stage }) => stage !== "main") };
}
